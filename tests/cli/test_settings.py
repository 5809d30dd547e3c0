import html
import json
from pathlib import Path

import pytest

from dosefit import load_result, write_report
from dosefit.replay import ReplayResult
from dosefit.settings import SettingsResult

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = EXAMPLES / "type1-pump.csv"
REPLAY = "replay", EXAMPLE, "--from", "2025-01-19T18:00", "--bolus-factor", "0.8"


def test_settings_as_json_are_hourly_and_in_mmol_l(dosefit):
    typed = "--basal", "00:00=0.9,06:00=1", "--correction-factor", "54", "--units", "mg/dL"
    answer = json.loads(dosefit("settings", EXAMPLE, *typed, "--json").out)
    assert answer["current"]["basal_u_per_h"] == [0.9] * 6 + [1] * 18
    assert answer["current"]["correction_mmol_l_per_u"] == pytest.approx([3] * 24, abs=0.01)
    assert len(answer["suggested"]["carb_ratio_g_per_u"]) == 24


def test_settings_as_text_lead_with_the_lows_and_the_advice(dosefit):
    lines = dosefit(
        "settings", EXAMPLE, "--units", "mg/dL", "--correction-factor", "54"
    ).out.splitlines()
    assert lines[2].startswith("ALERT: Glucose was dangerously low")
    assert "under 70 mg/dL for 7.1 %" in lines[3]
    assert "suggests less insulin" in lines[6]
    assert any("insulin sensitivity of `dosefit response`" in line for line in lines)
    assert {"Basal profile, U/h", "Correction factor, mg/dL per U"} <= set(lines)


def test_the_text_is_short_and_all_adds_the_diagnostics(dosefit):
    short, whole = (dosefit("settings", EXAMPLE, *more).out for more in ((), ["--all"]))
    assert len(short.split()) < 650
    assert "--all adds: Lows and highs by cause" in short
    assert ("What to try" in short, "What to try" in whole) == (False, True)
    assert set(short.splitlines()[:-1]) < set(whole.splitlines())


def test_json_terminal_and_report_open_with_the_same_alerts(dosefit, tmp_path):
    arguments = "settings", EXAMPLE, "--basal", "1.8", "--until", "2025-01-17"
    alerts = json.loads(dosefit(*arguments, "--json").out)["alerts"]
    assert {"very_low_glucose", "later_lows", "doubtful_setting"} < {
        alert["code"] for alert in alerts
    }
    lines = dosefit(*arguments, "--report", tmp_path / "r.html").out.splitlines()
    assert lines[2 : len(alerts) + 2] == [f"ALERT: {alert['message']}" for alert in alerts]
    assert any(line.endswith("not reviewed: see the alert") for line in lines)
    top = html.unescape((tmp_path / "r.html").read_text()).partition('class="summary"')[0]
    assert all(alert["message"] in top for alert in alerts)


def test_a_replay_says_what_it_holds_fixed(dosefit):
    out = dosefit(*REPLAY, "--carbs", "21:00=15").out
    assert "with boluses at 80 % and 15 g more at 21:00" in out
    assert "would have treated a new low" in out
    assert "closed loop" in out


@pytest.mark.parametrize(
    ("arguments", "kind"), [(REPLAY, ReplayResult), (("settings", EXAMPLE), SettingsResult)]
)
def test_a_saved_result_opens_whole_and_gives_a_report(dosefit, tmp_path, arguments, kind):
    saved = tmp_path / "result.json"
    saved.write_text(dosefit(*arguments, "--json").out)
    result = load_result(saved)
    assert isinstance(result, kind)
    assert result.model_dump_json() == saved.read_text().strip()
    write_report(tmp_path / "report.html", result)
    assert "Glycemia risk index" in (tmp_path / "report.html").read_text()


def test_one_refusal_does_not_stop_the_others(dosefit, tmp_path):
    paths = EXAMPLES / "type2-pump.csv", EXAMPLE
    run = dosefit("settings", *paths, "--json", "--summary", tmp_path / "all.csv")
    assert [json.loads(line)["status"] for line in run.out.splitlines()] == ["refused", "ok"]
    assert run.status == 3
    assert "suggested_basal_u_per_h" in (tmp_path / "all.csv").read_text()


@pytest.mark.parametrize(
    "arguments", [("settings", "--basal", "fast"), ("replay", "--from", "noon")]
)
def test_a_bad_option_is_refused_before_any_file_is_read(dosefit, arguments):
    run = dosefit(*arguments, "missing.csv")
    assert run.status == 2
    assert arguments[1] in run.err
