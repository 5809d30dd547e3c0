import json

import numpy as np
import pandas as pd
import pytest
from readers import made_up

from dosefit import read
from dosefit.cli.terminal import section_for, section_text
from dosefit.readers.inspection import Inspection, inspect_record
from dosefit.record import Record, Series
from dosefit.report.answers.inspect import tables
from dosefit.report.section import View


@pytest.fixture
def export(tmp_path):
    return made_up.nightscout(made_up.person(), tmp_path)


def test_text_is_in_the_persons_unit_and_time(dosefit, export):
    run = dosefit("inspect", export)
    assert run.status == 0
    assert "289 readings from 2024-05-13 08:00+02:00" in run.out
    assert "70 to 180 mg/dL" in run.out
    assert "3.9 to 10.0 mmol/L" in dosefit("inspect", export, "--units", "mmol").out


def test_json_reads_back_and_one_failure_stops_nobody(dosefit, export, tmp_path):
    (tmp_path / "bad.csv").write_text("time,glucose_mmol_l,bolus_u\n2024-05-14 10:00,5,-1\n")
    run = dosefit("inspect", tmp_path / "bad.csv", export, "--json")
    refused, answered = run.out.splitlines()
    assert (run.status, json.loads(refused)["reason"]) == (2, "impossible_value")
    assert "bad.csv, row 2" in run.err
    assert Inspection.model_validate_json(answered) == inspect_record(read(export))


def test_convert_writes_an_ordinary_csv(dosefit, export, tmp_path):
    assert dosefit("convert", export, "--out", tmp_path / "out.csv").status == 0
    assert pd.read_csv(tmp_path / "out.csv")["bolus_u"].sum() == 22.5
    assert read(tmp_path / "out.csv") == read(export)


def test_convert_never_overwrites_its_input(dosefit, export):
    before = (export / "entries.json").read_bytes()
    assert dosefit("convert", export, "--out", export / "entries.json").status == 2
    assert (export / "entries.json").read_bytes() == before


def test_a_diary_shows_its_readings_and_lows():
    sticks = Series(np.array([180.0, 420, 1620, 1860, 2500]), np.array([3.1, 8, 1.1, 33.3, 3.9]))
    mistyped = Series(np.array([3000.0]), np.array([2.8]))
    record = Record(meter_mmol_l=sticks, other_unit_mmol_l=mistyped)
    result = inspect_record(record)
    assert result.mean_meter_mmol_l == 5
    lows, *_, by_day, _ = tables(result, View(record, record.unit, 0))
    assert [value for _, value in lows.rows] == ["3.1", "LO", "2.8 (typed in the other unit)"]
    assert by_day.rows[1] == ["1970-01-02", "03:00 LO, 07:00 HI, 17:40 3.9"]
    assert "3 under 3.9" in section_text("", section_for(result))
