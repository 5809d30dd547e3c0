import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def table(tmp_path):
    """Three days of the example, in mg/dL."""
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/type1-pump.csv", nrows=864)
    frame["glucose_mg_dl"] = (
        frame.pop("glucose_mmol_l").replace("Low", "2.2").astype(float) * 18.016
    ).round()
    frame.to_csv(tmp_path / "person.csv", index=False)
    return tmp_path / "person.csv", frame


def test_forecast_at_a_time_is_the_forecast_of_the_record_cut_there(dosefit, table):
    path, frame = table
    at = json.loads(dosefit("forecast", path, "--at", frame.time[800], "--bolus", 1, "--json").out)
    frame.head(801).to_csv(path, index=False)
    assert json.loads(dosefit("forecast", path, "--bolus", 1, "--json").out) == at
    assert {"minutes", "glucose_mmol_l", "low", "high"} <= at["forecast"][0].keys()
    assert f"{frame.glucose_mg_dl[800]:.0f} mg/dL at" in dosefit("forecast", path).out


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["forecast", "--at", "2100-01-01T00:00"], 3, "stale_data"),
        (["forecast", "--at", "2000-01-01T00:00"], 3, "too_little_data"),
        (["forecast", "--at", "noon"], 2, "bad_time"),
        (["forecast", "--bolus", "nan"], 2, "bad_option"),
        (["forecast", "--carbs", "-5"], 2, "bad_option"),
        (["backtest", "--train-until", "2100-01-01"], 3, "nothing_to_test"),
    ],
)
def test_refusals(dosefit, table, arguments, status, reason):
    run = dosefit(*arguments, table[0], "--json")
    assert (run.status, json.loads(run.out)["reason"]) == (status, reason)


@pytest.mark.parametrize("offset", ["", "+02:00"])
def test_every_later_reading_is_an_origin_with_its_own_timestamp(dosefit, table, offset):
    path, frame = table
    frame["time"] += offset
    frame.to_csv(path, index=False)
    out = path.with_name("predictions.csv")
    run = dosefit("backtest", path, "--train-until", frame.time[700], "--predictions", out)
    assert run.status == 0
    assert "RMSE / MAE in mg/dL" in run.out
    rows = pd.read_csv(out)
    assert list(rows) == ["source", "origin", "minutes", "glucose_mmol_l", "low", "high", "p_low"]
    for minutes in (30, 60):
        assert list(rows.origin[rows.minutes == minutes]) == list(frame.time[700:])


def test_predictions_do_not_replace_an_input(dosefit, table):
    assert dosefit("backtest", table[0], "--predictions", table[0]).status == 2
