"""What each report says and draws, against the result behind it."""

from dataclasses import replace

import numpy as np
import pytest

from dosefit import fit_forecaster, fit_response, read, replay_therapy, run_trial
from dosefit.forecast.scoring.scores import ZONES, clarke_zones
from dosefit.record import GlucoseUnit
from dosefit.report.answers.backtest import ZONE_BORDERS_MG_DL, ZONE_LABELS_MG_DL


def test_the_papers_figure_marks_those_who_went_low(report):
    result = run_trial("paper-24h", people=20, settings={"pump.hours": 12})
    marked = report(result).trace("paper: person by person", "Under 3.9 on injections")["y"]
    rows = marked.reshape(result.arms[0].below_3_9, -1)
    assert np.isnan(rows).sum() == len(rows)
    assert (np.nanmin(rows, axis=1) <= 3.9).all()


def test_the_headline_does_not_crown_an_arm_that_overdoses(report):
    arms = [{"strategy": "paper"}, {"strategy": "one-unit-a-day"}]
    result = run_trial("meals-72h", people=20, settings={"arms": arms, "days_after_pump": 20})

    def arm(position, days, serious_lows):
        one = result.arms[position]
        median = one.median_days_to_target.model_copy(update={"value": days})
        figures = {"median_days_to_target": median, "reached_target": 15}
        return one.model_copy(update=figures | {"ever_below_3_0": serious_lows})

    def headline(serious_lows):
        arms = arm(0, 4, serious_lows), arm(1, 15, 0)
        return report(result.model_copy(update={"arms": arms})).text

    assert "paper reached target soonest" in headline(0)
    assert "one-unit-a-day reached target soonest" in headline(5)


def test_a_sweeps_map_has_each_point_in_its_cell(report):
    sweep = {"pump.gain": [5e-7, 1e-6, 3e-6], "pump.hours": [12, 24]}
    result = run_trial("paper-24h", people=10, settings={"sweep": sweep})
    cells = report(result).figures["Sweep: under 3.9, %"]["data"][0]["z"]
    for point in result.sweep:
        column, row = (sweep[name].index(point.settings[name]) for name in sweep)
        assert cells[row][column] == 10 * point.arms[0].below_3_9


def test_the_drawn_error_grid_is_the_one_that_scores():
    def zone(x, y):
        return ZONES[clarke_zones(np.array([x / 18.016]), np.array([y / 18.016]))[0]]

    assert all(zone(x, y) == letter for letter, x, y in ZONE_LABELS_MG_DL)
    for border in map(np.array, ZONE_BORDERS_MG_DL):
        for x, y in (border[1:] + border[:-1]) / 2:
            assert zone(x - 1, y + 1) != zone(x + 1, y - 1)


@pytest.fixture(scope="module")
def type1(examples):
    return replace(read(examples / "type1-pump.csv"), unit=GlucoseUnit.MG_DL)


def test_an_assumed_sensitivity_is_not_stated_as_found(type1, report):
    result = fit_response(type1).model_copy(update={"mostly_prior": ()})
    page, drop = report(result), 18.016 * result.isf_mmol_l_per_u
    assert "per U" not in page.text
    assert "lowers glucose by" not in page.text
    assert page.figures["After 1 U of insulin"]["data"][1]["y"].min() == pytest.approx(
        -drop, rel=0.1
    )
    assumed = report(result.model_copy(update={"mostly_prior": ("isf_mmol_l_per_u",)})).text
    assert "does not settle" in assumed


def test_the_fan_starts_at_the_reading_asked_for_and_warns_of_a_low(type1, report):
    at = type1.clock.to_datetime(type1.glucose_mmol_l.t_min[3000])
    result = fit_forecaster(type1.until(type1.glucose_mmol_l.t_min[3000])).forecast(bolus_u=15)
    page = report([(type1, result)])
    fan = page.trace("The next hours", "As usual")
    assert fan["x"][0] == page.trace("Day view", "Sensor")["x"][-1] == f"{at:%Y-%m-%dT%H:%M}"
    assert fan["y"][0] == pytest.approx(18.016 * type1.glucose_mmol_l.values[3000])
    assert fan["y"][-1] < page.trace("The next hours", "Without what-if")["y"][-1]
    assert page.trace("The next hours", "Bolus")["text"][-1] == "15 U (what-if)"
    assert "Risk of a low What if: 15 U at the last reading" in page.text


def test_a_replay_draws_each_changed_amount_beside_the_logged_ones(report, examples):
    record = read(examples / "type1-pump.csv")
    result = replay_therapy(record, "2025-01-15T18:00", bolus={"18:55": -1}, carbs={"21:00": 15})
    page = report(result)
    assert list(page.trace("The replay", "Changed, U")["hovertext"]) == ["4.89→3.89"]
    assert list(page.trace("The replay", "Changed, g")["hovertext"]) == ["0→15"]
    replayed = [point.glucose_mmol_l for point in result.trace[:50]]
    np.testing.assert_allclose(page.trace("The replay", "Replayed")["y"][:50], replayed, atol=0.01)
