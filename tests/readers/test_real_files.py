"""Real exports and public records, which are not part of the project."""

import json
import zipfile

import pandas as pd
import pytest

from dosefit import Record, read
from dosefit.readers.inspection import inspect_record


def test_inputs_with_known_answers(shared, dosefit):
    cases = sorted((shared / "exports/cases").glob("*/expected.json"))
    assert cases
    for path in cases:
        expected = json.loads(path.read_text())
        options = [f"--{k.replace('_', '-')}={v}" for k, v in expected.get("args", {}).items()]
        answer = json.loads(dosefit("inspect", path.parent, "--json", *options).out)
        for key in expected.keys() - {"why", "args", "refuse"}:
            assert answer[key] == pytest.approx(expected[key], abs=1e-3), (path.parent.name, key)


def test_further_inputs_with_known_answers(shared):
    cases = sorted((shared / "exports/more-cases").glob("*/expected.json"))
    assert cases
    for path in cases:
        expected = json.loads(path.read_text())
        column = expected.pop("args", {}).get("column")
        record = read(path.parent, columns=dict([column.split("=")]) if column else None)
        answer = inspect_record(record).model_dump()
        for key, value in expected.pop("pump_settings", {}).items():
            assert getattr(record.pump_settings, key).values == pytest.approx([value]), path
        for key, value in expected.pop("metrics", {}).items():
            assert answer["metrics"][key] == pytest.approx(value, abs=1), path
        for key in expected.keys() - {"why"}:
            assert answer[key] == pytest.approx(expected[key], abs=1e-3), (path.parent.name, key)


def test_camaps_is_a_closed_loop_also_as_the_plain_table(shared):
    record = read(shared / "exports/samples/glooko/camaps_de_synthetic.zip")
    assert record.pump_settings.closed_loop
    assert Record.from_frame(record.to_frame()).pump_settings.closed_loop


def test_every_sample_is_read_as_its_own_format(shared):
    for path in (shared / "exports/samples").glob("*/*"):
        assert read(path).format == path.parent.name


def test_daily_totals_agree_with_glookos_own(shared):
    path = shared / "exports/samples/glooko/camaps_de_synthetic.zip"
    with zipfile.ZipFile(path).open("Insulin data/insulin_data_1.csv") as stream:
        theirs = pd.read_csv(stream, skiprows=1, decimal=",")
    ours = inspect_record(read(path)).to_frame()
    assert ours["bolus_u"].tolist() == pytest.approx(theirs.iloc[:, 1].tolist(), abs=0.03)
    assert ours["basal_u"].tolist() == pytest.approx(theirs.iloc[:, 3].tolist(), abs=0.1)


def test_carelink_days_agree_with_a_plain_sum_of_its_rows(shared):
    path = shared / "exports/samples/carelink/780g_mmol_pump_only.csv"
    rows = pd.read_csv(path, sep=";", skiprows=6, decimal=",", index_col=False)
    theirs = rows.groupby("Date")["Bolus Volume Delivered (U)"].sum()
    ours = inspect_record(read(path, timezone="Europe/Oslo")).to_frame()
    theirs["2023/10/30"] += 0.65 * 85 / 60  # 85 minutes on the schedule, after an exit alarm
    total_u = (ours["bolus_u"] + ours["basal_u"]).tolist()
    assert total_u[1:-1] == pytest.approx(theirs.tolist()[1:-1], abs=0.3)


@pytest.mark.parametrize("subject", [1, 23])
def test_azt1d_basal_is_believable(shared, subject):
    days = inspect_record(read(shared / f"data/azt1d/CGM Records/Subject {subject}")).to_frame()
    assert days["basal_u"].dropna().between(2, 80).all()
    assert days["basal_u"].isna().any()


def test_every_shanghai_record_is_read(shared):
    records = [read(path) for path in shared.glob("data/shanghai/*DM/*")]
    assert sum(record.has_pump for record in records) == 23
    assert not any(len(record.unsized_doses) for record in records)
