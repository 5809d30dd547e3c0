"""What the clinician's report of a dose says and draws."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from report import sheets

from dosefit import estimate_dose, load_results, read, write_sheet
from dosefit.dosing.result import PlannedInjection, SinceLastVisit
from dosefit.record import GlucoseUnit, Series

CURVE, CHART = "Fasting glucose against dose", "Fasting glucose and dose"
# Written by `dose --json` at that commit, the last before there were sheets. Never write it again.
SAVED = load_results(Path(__file__).with_name("stored") / "doses-3c1a085.json")


def usual(units):
    return [PlannedInjection(time_of_day="22:00", units=units, insulin="glargine")]


def test_the_report_goes_from_the_regimen_to_the_table(report):
    since = SinceLastVisit(
        start=datetime(2026, 8, 5),
        fasting_readings=25,
        mean_fasting_mmol_l=9.1,
        last_week_fasting_mmol_l=8.2,
        lows=3,
        very_lows=1,
        doses_due=28,
        missed_doses=2,
    )
    keys = {"usual_injections": usual(24), "since_last_visit": since, "brand": "Lantus"}
    text = report(sheets.result(alerts=["high_days"], **keys)).text
    parts = [
        "Regimen so far, from the diary: 24 U of Lantus at 22:00",
        "About high_days.",
        "Raise Next dose: 26 U of Lantus at 22:00 on Wed 2026-09-02, up from 24 U",
        "Fasting, last week 8.2 mmol/L",
        "Fasting, whole period 9.1 mmol/L",
        "Lows 3 1 of them severe",
        "Missed doses 2 of 28 due",
        "up to 44 U",
        "over 7.4 add 4 units",
        "about 977 U a day",
        "(90 % interval 966 to 988 U)",
    ]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({}, "Keep Next dose: 26 U"),
        ({"usual_injections": usual(30)}, "Lower Next dose: 26 U"),
        ({"usual_injections": [], "regimen_from": "none"}, "no basal insulin. Start Next dose"),
        ({"regimen_from": "prescription"}, "Regimen so far, as prescribed"),
        ({"alerts": ["stale_record"]}, "Not for today Next dose as of 2026-09-02"),
        ({"start_u_per_day": 0, "sheet": None}, "No basal insulin is advised"),
    ],
)
def test_the_answer_says_what_kind_it_is(report, keys, says):
    assert says in report(sheets.result(**keys)).text


def test_a_weekly_dose_is_shown_by_the_week(report):
    text = report(sheets.KINDS["icodec"]).text
    assert "Next dose: 140 U of Awiqli at 22:00 on Wed 2026-09-02, then once a week" in text
    assert f"about {7 * 977} U a week" in text


def test_the_chart_has_the_mornings_the_target_and_the_next_dose(examples, report):
    record = replace(read(examples / "type2-pen.csv"), unit=GlucoseUnit.MG_DL)
    result = estimate_dose(record, target_mmol_l=6.5, today=sheets.last_day(record))
    page = report(result)
    assert page.trace(CHART, "Fasting target")["y"] == pytest.approx([117.1] * 2, abs=0.1)
    mornings = page.trace(CHART, "Fasting")["y"]
    assert mornings == pytest.approx(18.016 * record.meter_mmol_l.values, abs=0.1)
    assert page.trace(CHART, "Next dose")["y"] == [result.start_u_per_day]
    assert page.trace(CURVE, "Estimate")["x"] == pytest.approx(result.estimate_u_per_day)
    assert "mmol" not in page.text


def test_a_fallback_does_not_look_like_an_estimate(type2, report):
    low = Series(type2.glucose_mmol_l.t_min[-30:-29], np.array([2.8]))
    result = estimate_dose(replace(type2, meter_mmol_l=low), today=sheets.last_day(type2))
    page = report(result)
    assert result.status == "fallback"
    assert "There is no estimate" in page.text
    assert page.text.index("dangerously low") < page.text.index("Next dose")
    assert page.trace(CHART, "Low")["y"] == pytest.approx(2.8)
    assert "90 % interval" not in page.text
    assert CURVE not in page.figures


@pytest.mark.parametrize("result", SAVED, ids=lambda result: Path(result.source).stem)
def test_a_result_from_before_sheets_shows_its_plan_but_gives_no_page(result, report):
    page = report(result)
    assert all(f"Next dose: {one.units:g} U" in page.text for one in result.injections)
    assert all(part.instruction in page.text for part in result.plan)
    assert all(alert.message in page.text for alert in result.alerts)
    assert "None" not in page.text
    assert report([result, result]).text.count("Worklist") == 1
    write_sheet(page.path, result)
    assert page.text.startswith("No dose sheet")
