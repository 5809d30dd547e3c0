"""Exports that were opened and saved again give the same record, or say what is wrong."""

import csv
import re
import zipfile
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import made_up

from dosefit import read
from dosefit.readers.inspection import inspect_record
from dosefit.readers.tables import dates

CHANGES = {
    "upper case": lambda row: [cell.upper() for cell in row],
    "spaces": lambda row: [f"{cell} " if cell else "" for cell in row],
    "reversed": lambda row: row[::-1],
    "one more column": lambda row: [*row[:2], "x", *row[2:]],
}
WRITERS = ("plain", "clarity", "libreview", "carelink", "tandem", "xdrip", "diabetes_m", "juggluco")
WRITERS += ("mysugr",)


def unpacked(name, folder):
    path = getattr(made_up, name)(made_up.person(0.3), folder)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
        path.unlink()
    return sorted(folder.rglob("*.?sv"))


def saved_again(path, change):
    lines = path.read_text().splitlines()
    rows = list(csv.reader(lines, delimiter=max(",;\t", key=lines[-1].count)))
    width = max(map(len, rows))
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows(change(row + [""] * (width - len(row))) for row in rows)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", WRITERS)
def test_the_same_record(tmp_path, name, change):
    paths = unpacked(name, tmp_path)
    before = read(tmp_path)
    for path in paths:
        saved_again(path, CHANGES[change])
    assert read(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("carelink", "Bolus Volume Delivered"),
        ("tandem", "Insulin Delivered"),
        ("tandem", "Readings"),
        ("juggluco", "Label"),
        ("carelink", "Bolus Source"),
        ("xdrip", "BOLUS"),
        ("diabetes_m", "carb_bolus"),
    ],
)
def test_a_section_that_lost_its_column_is_refused(tmp_path, refusal, name, title):
    for path in unpacked(name, tmp_path):
        path.write_text(path.read_text().replace(title, "Something"))
    assert refusal(read, tmp_path).reason == "missing_column"


@pytest.mark.parametrize(
    ("name", "title"), [("carelink", "BWZ Carb Input"), ("tandem", "Carb Size"), ("xdrip", "CH_GR")]
)
def test_a_lost_column_of_carbs_is_noted(tmp_path, name, title):
    for path in unpacked(name, tmp_path):
        path.write_text(path.read_text().replace(title, "Something"))
    assert any("column for carbs is missing" in note for note in read(tmp_path).notes)


def test_libreview_without_its_insulin_column_has_unknown_doses(tmp_path):
    (path,) = unpacked("libreview", tmp_path)
    saved_again(path, lambda row: row[:7] + row[8:])
    assert inspect_record(read(path)).bolus_u is None


def test_a_column_added_to_glooko_in_an_unknown_language_is_refused(tmp_path, refusal):
    (path,) = (p for p in unpacked("glooko", tmp_path) if "bolus" in p.name)
    saved_again(path, lambda row: [*row[:5], row[3], *row[5:]])
    assert refusal(read, tmp_path).reason == "missing_column"


@pytest.mark.parametrize("duration", ["0:30:00", "12:30:00 AM", "0,0208333333", "half an hour"])
def test_carelinks_durations_as_a_spreadsheet_saves_them(tmp_path, refusal, duration):
    temp = {"temp": 50, "temp_type": "Percent", "temp_duration": duration}
    pump = [("2024-05-14T10:00:00", {"rate": 2}), ("2024-05-14T10:10:00", temp)]
    sensor = [(f"2024-05-14T{hour}:00:00", {"glucose": 120}) for hour in (10, 11)]
    path = made_up.carelink_file(tmp_path, pump, sensor)
    if duration == "half an hour":
        assert refusal(read, path).reason == "bad_number"
    else:
        assert inspect_record(read(path)).basal_u == 1.5


def test_unix_times_that_a_spreadsheet_rounded_are_not_used(sheet):
    rows = (f"2024-05-14T10:{minute}0:00.000Z,1.71568E+12,120,Flat,x" for minute in range(3))
    assert np.diff(sheet(*rows).glucose_mmol_l.t_min).tolist() == [10, 10]


def test_a_date_without_its_time_is_not_midnight(tmp_path, refusal):
    (path,) = unpacked("xdrip", tmp_path)
    path.write_text(path.read_text().replace(";08:35;", ";;"))
    assert refusal(read, path).reason == "bad_time"


def test_a_file_saved_as_utf_16_is_not_skipped(tmp_path, refusal):
    amounts, _ = unpacked("juggluco", tmp_path)
    amounts.write_text(amounts.read_text(), encoding="utf-16")
    assert "UTF-16" in refusal(read, tmp_path).message


@pytest.mark.parametrize(
    ("name", "word", "prefix"), [("glooko", "", "my_"), ("tandem", "EGV", "copy")]
)
def test_renamed_files_give_the_same_record(tmp_path, name, word, prefix):
    paths = unpacked(name, tmp_path)
    before = read(tmp_path)
    for path in paths:
        path.write_text(path.read_text().replace(word, "Sensor") if word else path.read_text())
        path.rename(path.with_stem(f"{prefix}{path.stem} (1)"))
    assert read(tmp_path) == before


def test_an_export_that_yields_nothing_is_noted(tmp_path):
    unpacked("clarity", tmp_path)
    made_up.apple_file(tmp_path, [])
    assert "The apple-health export holds no readings, insulin or food." in read(tmp_path).notes


def test_a_row_that_repeats_the_units_changes_nothing(sheet):
    rows = "2024-05-14 04:00,6", "2024-05-14 14:00,7"
    assert sheet("time,glucose_mmol_l", ",mmol/L", *rows) == sheet("time,glucose_mmol_l", *rows)


def test_an_empty_tandem_bolus_is_not_zero(tmp_path):
    (path,) = (p for p in unpacked("tandem", tmp_path) if "Bolus" in p.name)
    path.write_text(path.read_text().replace(",4.5,4.5,", ",,4.5,", 1))
    assert inspect_record(read(tmp_path)).bolus_u is None


def test_a_file_of_doses_in_no_known_format_is_not_skipped(tmp_path, refusal):
    unpacked("clarity", tmp_path)
    (tmp_path / "pens.csv").write_text("Insulin log\n2024-05-13,20\n")
    assert "pens.csv" in refusal(read, tmp_path).message


@pytest.mark.parametrize("unit", ["мг/дл", "毫克/分升", "מג/דל"])
def test_libreview_in_other_scripts(tmp_path, refusal, unit):
    (path,) = unpacked("libreview", tmp_path)
    before = read(path)
    titles = [
        re.sub("mg/dL", unit, re.sub(r"^[^/]*?(?= m|$)", "ж", t))
        for t in made_up.LIBRE_HEADER.split(",")
    ]
    path.write_text(path.read_text().replace(made_up.LIBRE_HEADER, ",".join(titles)))
    assert read(path) == before
    saved_again(path, lambda row: [*row[:6], "", *row[6:]])
    assert "moved or added" in refusal(read, path).message


def test_claritys_low_in_an_unknown_language(sheet):
    values = ("70", "48", "Alacsony", "45")
    rows = [f"{i},2024-05-14T10:{i}0:00,EGV,,,,G7,{v},,,,,{i},1" for i, v in enumerate(values)]
    assert inspect_record(sheet(made_up.CLARITY_HEADER, *rows)).low_markers == 1


FORMS = (
    "%Y-%m-%dT%H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%b %d, %Y %I:%M:%S %p",
    "%Y%m%dT%H%M%S",
    "%Y年%m月%d日 %p%I:%M:%S",
)


@given(st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)), min_size=1), st.randoms())
def test_times_in_any_mix_of_forms_are_those_of_the_standard_library(moments, chance):
    texts = [moment.strftime(chance.choice(FORMS)) for moment in moments]
    texts = [text.replace("日 AM", "日 午前").replace("日 PM", "日 午後") for text in texts]
    seconds = np.array(moments, "datetime64[s]").astype(float)
    assert dates.parse(texts, "dmy").wall_min * 60 == pytest.approx(seconds, abs=1e-3, rel=0)
