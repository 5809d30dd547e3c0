"""What must hold for all formats, on a person whose doses are known."""

import json
import random
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers import made_up

from dosefit import InputError, Record, read
from dosefit.readers import write_table
from dosefit.readers.inspection import inspect_record
from dosefit.readers.options import checked_options
from dosefit.readers.reading import read_documents
from dosefit.readers.sources import documents_in

every_format = pytest.mark.parametrize("write", made_up.WRITERS)
STARTS = {
    "summer": datetime(2024, 5, 13, 6, tzinfo=UTC),
    "clocks go back": datetime(2024, 10, 26, 17, tzinfo=UTC),
    "clocks go forward": datetime(2024, 3, 30, 15, tzinfo=UTC),
}


@every_format
@pytest.mark.parametrize("start", STARTS)
def test_every_unit_and_reading_is_at_its_true_time(write, start, tmp_path):
    steps = made_up.person(1, STARTS[start])
    record = read(write(steps, tmp_path), timezone=made_up.ZONE)
    result = inspect_record(record)
    assert result.format == write.__name__.replace("_", "-")
    assert record.glucose_mmol_l.t_min == pytest.approx(
        [s.utc.timestamp() / 60 for s in steps], abs=1e-4
    )
    assert record.glucose_mmol_l.values * 18.016 == pytest.approx([s.mg_dl for s in steps])
    assert record.bolus_u.t_min.tolist() == [s.utc.timestamp() / 60 for s in steps if s.bolus_u]
    assert (result.bolus_u, result.carbs_g) == (22.5, 225)
    basal_u = sum(s.basal_u_per_h / 12 for s in steps[:-1]) * (write not in made_up.WITHOUT_PUMP)
    assert result.basal_u == pytest.approx(basal_u, abs=1e-4)
    assert result.end == steps[-1].local.isoformat()
    assert sum(day.bolus_u for day in result.days) == 22.5


@every_format
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_plain_table_reads_back_equal(write, suffix, tmp_path):
    path = write(made_up.person(0.5, STARTS["clocks go back"]), tmp_path)
    record = read(path, timezone=made_up.ZONE, insulin="Fiasp", long_acting="Tresiba")
    assert (record.insulin, record.long_acting_insulin) == ("ultra-rapid", "degludec")
    write_table(record, tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}") == record
    assert Record.from_frame(record.to_frame()) == record


@every_format
def test_overlapping_exports_count_once(write, tmp_path):
    steps = made_up.person(2)
    for name, part in (("all", steps), ("parts/a", steps[:400]), ("parts/b", steps[200:])):
        (tmp_path / name).mkdir(parents=True)
        write(part, tmp_path / name)
    whole, merged = (inspect_record(read(tmp_path / name)) for name in ("all", "parts"))
    for key in ("readings", "bolus_u", "basal_u", "carbs_g", "mean_glucose_mmol_l"):
        assert getattr(merged, key) == pytest.approx(getattr(whole, key))


def uploaded(write, parts, tmp_path):
    """The record of several exports whose files all lie side by side."""
    files = []
    for number, part in enumerate(parts):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        write(part, folder)
        files += [(f"{number} {f.name}", f.read_bytes()) for f in folder.rglob("*.*")]
    return read_documents(documents_in(files), checked_options(made_up.ZONE), "uploads")


@pytest.mark.parametrize("write", [*made_up.WRITERS, made_up.mysugr])
@given(ends=st.lists(st.integers(130, 300), min_size=2, max_size=2))
@settings(max_examples=4)
def test_exports_that_overlap_in_any_way_count_no_dose_twice(write, ends, tmp_path_factory):
    steps, folder = made_up.person(1.5), tmp_path_factory.mktemp("overlaps")
    parts = steps[: max(ends) + 1], steps[min(ends) :], steps[min(ends) :]
    whole, merged = (inspect_record(uploaded(write, p, folder)) for p in ([steps], parts))
    for key in ("readings", "meter_readings", "bolus_u", "basal_u", "carbs_g"):
        assert getattr(merged, key) == pytest.approx(getattr(whole, key), abs=0.01), key


@pytest.mark.parametrize("write", [w for w in made_up.WRITERS if w is not made_up.nightscout])
def test_a_dose_that_was_edited_between_two_exports_counts_once(write, tmp_path):
    steps = made_up.person(1)
    earlier = [*steps[:67], replace(steps[67], bolus_u=5.0, carbs_g=50), *steps[68:150]]
    result = inspect_record(uploaded(write, [earlier, steps], tmp_path))
    assert (result.bolus_u, result.carbs_g) == (22.5, 225)
    assert any("differ between two files" in note for note in result.notes)


def test_an_injection_that_was_edited_between_two_exports_counts_once(tmp_path):
    for name, dose_u in (("a.csv", 26), ("b.csv", 20)):
        rows = f"time,meter_mmol_l,long_acting_u\n2024-05-14 22:00,7,{dose_u}\n"
        (tmp_path / name).write_text(rows)
    assert read(tmp_path).long_acting_u.values.tolist() == [20]


@every_format
def test_nobody_is_named(write, tmp_path, dosefit):
    path = write(made_up.person(), tmp_path)
    shown = dosefit("inspect", path).out + dosefit("inspect", path, "--json").out
    assert dosefit("convert", path, "--out", tmp_path / "out.csv").status == 0
    shown += (tmp_path / "out.csv").read_text()
    assert not [
        text for text in (made_up.NAME, made_up.BIRTH_DATE, made_up.SERIAL) if text in shown
    ]


def test_a_sensor_export_merges_with_a_pump_export(tmp_path):
    steps = made_up.person()
    made_up.clarity(steps, tmp_path)  # local times, and the same boluses typed in
    made_up.tidepool(steps[100:], tmp_path)  # UTC with offsets
    result = inspect_record(read(tmp_path))
    assert (result.format, result.readings, result.bolus_u) == ("clarity+tidepool", 289, 22.5)
    assert result.start == "2024-05-13T06:00:00+00:00"
    assert [period.minutes for period in result.unknown_basal] == [500]


def test_two_people_in_one_folder_are_refused(tmp_path, refusal):
    made_up.clarity(made_up.person(), tmp_path)
    made_up.plain(made_up.person(start=datetime(2024, 5, 13, 2, tzinfo=UTC)), tmp_path)
    assert refusal(read, tmp_path).reason == "several_people"


@pytest.mark.parametrize("write", [made_up.plain, made_up.clarity, made_up.libreview])
@given(seed=st.integers(0, 10_000))
@settings(max_examples=10)
def test_row_order_and_repeated_rows_change_nothing(write, seed, tmp_path_factory):
    path = write(made_up.person(0.3), tmp_path_factory.mktemp("rows"))
    record, lines, chance = read(path), path.read_text().splitlines(), random.Random(seed)
    top = 3 if write is made_up.libreview else 1
    rows = lines[top:] + chance.choices(lines[top:], k=40)
    chance.shuffle(rows)
    path.write_text("\n".join(lines[:top] + rows))
    assert read(path) == record


@pytest.mark.parametrize("write", [made_up.tidepool, made_up.nightscout])
@given(seed=st.integers(0, 10_000))
@settings(max_examples=10)
def test_object_order_and_repeats_change_nothing(write, seed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    record, chance = read(write(made_up.person(0.3), folder)), random.Random(seed)
    for path in folder.rglob("*.json"):
        objects = json.loads(path.read_text())
        objects += chance.choices(objects, k=40)
        chance.shuffle(objects)
        path.write_text(json.dumps(objects))
    assert read(folder) == record


JUNK = [
    "",
    "-1",
    "1e400",
    "9" * 30,
    "0",
    "x",
    '"',
    ",",
    ";",
    "\n",
    "\0",
    "null",
    "[]",
    "{}",
    "true",
]
JUNK += ["0001", "9999", "2042", ":", "NaN", "-", '"a"', "\u0663"]


def damage(text, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 1, 2, 4, 30, 10**6])
        text = text[:start] + chance.choice(JUNK) + text[end:]
    return text


def damage_fields(objects, chance):
    for item in chance.choices(objects, k=4):
        key = chance.choice(list(chance.choice(objects)))
        item[key] = chance.choice([None, -1, 0, 1e308, np.nan, "x", [], {}, True, [{}], 10**30])
    return objects


@pytest.mark.parametrize("write", [*made_up.WRITERS, made_up.mysugr])
@given(seed=st.integers(0, 2**32))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_files_are_read_or_refused(write, seed, tmp_path_factory):
    chance, folder = random.Random(seed), tmp_path_factory.mktemp("damaged")
    path = write(made_up.person(0.04), folder)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
        path.unlink()
    file = chance.choice(sorted(f for f in folder.rglob("*") if f.is_file()))
    if file.suffix == ".json" and chance.random() < 0.8:
        file.write_text(json.dumps(damage_fields(json.loads(file.read_text()), chance)))
    else:
        file.write_text(damage(file.read_text(), chance), encoding="utf-8")
    try:
        record = read(folder, timezone=chance.choice([None, made_up.ZONE]))
    except InputError as error:
        assert str(folder) in error.message
        return
    inspect_record(record).model_dump_json()
    write_table(record, folder / "out.csv")
    assert read(folder / "out.csv") == record
