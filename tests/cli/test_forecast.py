import json
import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from dosefit import read
from dosefit.forecast.result import PATH_TITLES
from dosefit.study.runner import Selection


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
    assert re.search(
        f"Last reading +{frame.glucose_mg_dl[800]:.0f} mg/dL", dosefit("forecast", path).out
    )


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


@pytest.mark.parametrize(
    ("is_site", "minutes_later", "status"),
    [(True, 10, "ok"), (True, 60, "refused"), (True, None, "refused"), (False, 60, "ok")],
)
def test_today_is_the_clock_of_a_live_site(
    dosefit, table, monkeypatch, is_site, minutes_later, status
):
    path, frame = table
    source = "https://site.example" if is_site else "file.csv"
    record = replace(read(path, last="6h"), source=source)
    monkeypatch.setattr(Selection, "read", lambda self, path: {source: record})
    now = datetime.fromisoformat(frame.time.iloc[-1]) + timedelta(minutes=minutes_later or 0)
    today = ["--today", now.isoformat()] if minutes_later else []
    result = json.loads(dosefit("forecast", path, "--json", *today).out)
    assert (result["status"], result.get("reason", "stale_data")) == (status, "stale_data")


@pytest.mark.parametrize("offset", ["", "+02:00"])
def test_every_later_reading_is_an_origin_with_its_own_timestamp(dosefit, table, offset):
    path, frame = table
    frame["time"] += offset
    frame.to_csv(path, index=False)
    out = path.with_name("predictions.csv")
    run = dosefit("backtest", path, "--train-until", frame.time[700], "--predictions", out)
    assert run.status == 0
    assert "RMSE (and MAE) in mg/dL" in run.out
    rows = pd.read_csv(out)
    assert list(rows)[:7] == [
        "source",
        "origin",
        "minutes",
        "glucose_mmol_l",
        "low",
        "high",
        "p_low",
    ]
    for minutes in (30, 60):
        assert list(rows.origin[rows.minutes == minutes]) == list(frame.time[700:])


def test_predictions_do_not_replace_an_input(dosefit, table):
    assert dosefit("backtest", table[0], "--predictions", table[0]).status == 2


def test_the_text_leads_with_the_more_dangerous_path_and_its_cause(dosefit, table):
    path, frame = table
    asked = "forecast", path, "--at", frame.time[800], "--basal", 6, "--basal-minutes", 90
    text, result = dosefit(*asked).out, json.loads(dosefit(*asked, "--json").out)
    assert "the what-if's basal rate of 6 U/h" in text.splitlines()[2]
    leading, other = sorted(PATH_TITLES, key=lambda name: text.index(f"\n{PATH_TITLES[name]}\n"))
    assert leading == result["more_dangerous"]
    assert result[leading][-1]["p_low"] > max(0.5, result[other][-1]["p_low"] - 0.01)


def test_an_own_model_and_an_own_file_are_scored(dosefit, table):
    path, _ = table
    (code := path.with_name("mine.py")).write_text("def flat(record, minutes):\n    return 7.0\n")
    out = path.with_name("theirs.csv")
    run = dosefit(
        "backtest", path, "--model", f"{code}:flat", "--horizons", 45, "--predictions", out
    )
    assert run.status == 0
    assert set(map(tuple, pd.read_csv(out)[["minutes", "flat_mmol_l"]].values)) == {(45, 7)}
    assert json.loads(dosefit("backtest", path, "--score", out, "--json").out)["own_models"] == [
        "theirs"
    ]
    assert dosefit("backtest", path, "--score", out, "--predictions", out).status == 2
    assert dosefit("backtest", path, "--model", f"{code}:absent").status == 2


def test_insulin_from_before_the_chosen_period_still_acts(dosefit, table):
    path, frame = table
    frame.loc[len(frame) - 15, "bolus_u"] = 12
    frame.to_csv(path, index=False)
    out = dosefit("forecast", path, "--last", "1h", "--units", "mmol/L").out
    assert "ALERT" in out
    assert "U of bolus insulin" in out
    assert "mg/dL" not in out


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("import no_such_module", "ModuleNotFoundError at line 1 of mine.py"),
        ("def Mine(:", "SyntaxError: invalid syntax (mine.py, line 1)"),
        ("class Mine:\n def __init__(self, size): pass", "Creating Mine raised TypeError"),
        ("class Mine:\n predict = len\n def fit(self, r): r.x", "AttributeError at line 3"),
        ("def Mine(record, minutes):\n return 1 / 0", "ZeroDivisionError at line 2 of mine.py"),
    ],
)
def test_a_fault_in_an_own_model_is_refused_with_its_line(dosefit, table, code, says):
    (model := table[0].with_name("mine.py")).write_text(code)
    run = dosefit("backtest", table[0], "--last", "6h", "--model", f"{model}:Mine")
    assert run.status == 2
    assert says in run.err
