"""What each release stored still opens, whole. The write_stored scripts say how it was written."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from dosefit import load_result, read, write_report
from dosefit.forecast import Forecaster
from dosefit.readers import write_table
from dosefit.readers.inspection import inspect_record
from dosefit.trial import load_scenario

STORED = Path(__file__).with_name("stored")
CLASSES = {
    "backtest": "BacktestResult",
    "design": "DesignResult",
    "dose": "DoseResult",
    "dose-fallback": "DoseResult",
    "dose-paper": "DoseResult",
    "dose-refused": "DoseResult",
    "forecast": "ForecastResult",
    "inspect": "Inspection",
    "refusal": "Refusal",
    "response": "ResponseResult",
    "thesis": "ThesisResult",
    "trial": "TrialResult",
    "0.2.0/design": "DesignResult",
    "0.2.0/dose": "DoseResult",
    "0.2.0/dose-fallback": "DoseResult",
    "0.2.0/dose-pump": "DoseResult",
    "0.2.0/dose-refused": "DoseResult",
    "0.2.0/forecast": "ForecastResult",
    "0.2.0/inspect": "Inspection",
    "0.2.0/replay": "ReplayResult",
    "0.2.0/settings": "SettingsResult",
    "0.2.0/trial": "TrialResult",
}


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in leaves(item, (*place, key)).items()}


def lost(stored, opened):
    """The stored values that the opened model lacks or has changed. It may have more."""
    now = leaves(opened.model_dump(mode="json"))
    return {place: value for place, value in leaves(stored).items() if now.get(place, ...) != value}


@pytest.mark.parametrize("name", CLASSES)
def test_a_result_opens_whole_and_can_be_reported(name, tmp_path):
    result = load_result(path := STORED / f"{name}.json")
    assert type(result).__name__ == CLASSES[name]
    assert lost(json.loads(path.read_text()), result) == {}
    write_report(tmp_path / "report.html", result)
    assert len(repr(result)) < 2000
    assert len(result._repr_html_()) < 300_000
    if result.status != "refused" and name not in ("0.2.0/replay", "0.2.0/settings"):
        result.to_frame()


@pytest.mark.parametrize("name", ["designed.toml", "0.2.0/designed.toml"])
def test_a_designed_scenario_opens_whole(name):
    path = STORED / name
    assert lost(tomllib.loads(path.read_text()), load_scenario(path)) == {}


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_a_plain_table_opens_whole_and_can_be_replaced(name, tmp_path):
    record = read(STORED / name)
    stored = json.loads((STORED / "inspect.json").read_text())
    kept = "readings", "start", "end", "low_markers", "high_markers", "meter_readings", "bolus_u"
    kept += "known_basal_u", "unknown_basal", "long_acting_u", "carbs_g", "unsized_meals"
    kept += "insulin", "long_acting_insulin", "mean_glucose_mmol_l"
    assert lost({key: stored[key] for key in kept}, inspect_record(record)) == {}
    np.testing.assert_equal([record.bolus_u.values, record.bolus_u.duration_min], [[4], [90]])
    write_table(record, shutil.copy(STORED / name, tmp_path), replace=True)  # it has no checksum
    assert read(tmp_path / name) == record


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_a_plain_table_of_version_2_opens_whole(name):
    record = read(STORED / "0.2.0" / name)
    stored = json.loads((STORED / "0.2.0/inspect.json").read_text())
    del stored["format_version"], stored["source"], stored["notes"]
    assert lost(stored, inspect_record(record)) == {}
    assert (record.injection_times_known, record.remarks) == (False, ())
    assert set(record.other_long_acting.values()) == {"detemir"}


def test_a_forecaster_of_format_2_forecasts_as_it_did():
    now = Forecaster.load(STORED / "0.2.0/forecaster.npz").forecast(bolus_u=1)
    then = load_result(STORED / "0.2.0/forecast.json")
    values = ([step.glucose_mmol_l for step in result.forecast] for result in (now, then))
    np.testing.assert_allclose(*values, atol=0.01)
    # The other path is the type 1 model's, which has changed since and is fitted again.
    values = ([step.glucose_mmol_l for step in result.if_no_action] for result in (now, then))
    np.testing.assert_allclose(*values, atol=0.5)
    assert "outdated_forecaster" in [alert.code for alert in now.alerts]


def test_results_of_format_1_gain_their_kind_and_notes():
    kinds = {name: load_result(STORED / f"{name}.json").kind for name in CLASSES}
    named = {name: name.rpartition("/")[2].partition("-")[0] for name in CLASSES}
    assert kinds == named | {"thesis": "response", "refusal": None}
    dose = load_result(STORED / "dose.json")
    assert dose.notes[0].startswith("Meals that seem not to be logged")
    assert dose.usual_u_per_day == pytest.approx(10.996, abs=1e-3)
