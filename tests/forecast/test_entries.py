"""The forecast responds to what is logged. The truth is the planted person's."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from response.planted import glucose_change, planted

from dosefit import InputError, Record, fit_forecaster
from dosefit.forecast.networks.outputs import Outlook
from dosefit.forecast.usual import Excess, with_excess
from dosefit.physiology.type1 import MODEL
from dosefit.record import Series

DAY, AT_3_H = 1440, 6
NIGHT_MIN, AFTERNOON_MIN = 9 * DAY + 150, 8 * DAY + 16 * 60


@pytest.fixture(scope="module")
def person():
    return planted(10, per_u=4.0)


@pytest.fixture(scope="module")
def fitted(person):
    return fit_forecaster(person.until(8 * DAY))


def at(fitted, record, t_min):
    return replace(fitted, record=record.until(t_min)), record.clock.to_datetime


def true_change(insulin_u=0.0, carbs_g=0.0, steps=36):
    """So many steps after an amount, or after the first of a list of amounts."""
    insulin, carbs = (np.append(x, np.zeros(99))[: steps + 1] for x in (insulin_u, carbs_g))
    return glucose_change(insulin, carbs, 4.0)


def test_a_logged_night_bolus_warns_like_the_what_if_and_goes_on_warning(fitted, person):
    now, time = at(fitted, person, NIGHT_MIN)
    asked = now.forecast(bolus_u=4).forecast[-1].p_low
    assert now.forecast().forecast[-1].p_low < 0.1 < 0.6 < asked
    assert now.add(time(NIGHT_MIN - 10), bolus_u=4).forecast().forecast[-1].p_low > 0.85 * asked
    waiting = now.add(time(NIGHT_MIN + 2), bolus_u=4)
    before = waiting.forecast()
    after = waiting.add(time(NIGHT_MIN + 5), before.last_glucose_mmol_l).forecast()
    assert after.forecast[-1].p_low == pytest.approx(before.forecast[-1].p_low, abs=0.05)
    assert after.alerts[0].code == "risk_of_low"
    assert "4 U of bolus insulin at 02:32, with no food logged" in after.alerts[0].message


def after_a_habitual_bolus(person, meal):
    """The results for it as logged and as a what-if, in someone who never logs food.

    The meals are moved to about 02:30, 07:30 and 13:30, and glucose shows them.
    """
    shifted = {
        name: replace(log, t_min=log.t_min - 300)
        for name in ("glucose_mmol_l", "bolus_u", "basal_u_per_h")
        for log in [getattr(person, name)]
    }
    record = replace(person, carbs_g=Series(), **shifted)
    bolus_min = record.bolus_u.t_min[meal - 3]
    forecaster = fit_forecaster(record.until(bolus_min - 5))
    usual_u, time = np.median(record.bolus_u.values), record.clock.to_datetime(bolus_min - 5)
    return forecaster.add(time, bolus_u=usual_u).forecast(), forecaster.forecast(bolus_u=usual_u)


def test_habit_explains_a_bolus_away_but_not_on_the_path_with_no_action(person):
    logged, asked = after_a_habitual_bolus(person, meal=2)
    assert logged.forecast[-1].glucose_mmol_l > asked.forecast[-1].glucose_mmol_l + 2
    assert logged.more_dangerous == "if_no_action"
    assert logged.if_no_action[-1].p_low > logged.forecast[-1].p_low + 0.15


def test_at_night_even_a_habitual_bolus_keeps_its_risk_and_its_place_in_the_band(person):
    logged, asked = (result.forecast[-1] for result in after_a_habitual_bolus(person, meal=0))
    assert logged.glucose_mmol_l > asked.glucose_mmol_l + 2
    assert logged.p_low > 0.75 * asked.p_low > 0.4
    assert logged.low < asked.glucose_mmol_l


def test_with_no_action_a_logged_entry_is_a_what_if(fitted, person):
    now, time = at(fitted, person, AFTERNOON_MIN)
    entry = {"bolus_u": 2, "carbs_g": 10, "basal_u_per_h": 0.5}
    logged = now.add(time(AFTERNOON_MIN), **entry).forecast().if_no_action
    for asked, point in zip(now.forecast(**entry).if_no_action, logged, strict=True):
        assert asked.glucose_mmol_l == pytest.approx(point.glucose_mmol_l, abs=0.02)
        assert asked.p_low == pytest.approx(point.p_low, abs=0.02)


@pytest.mark.parametrize(
    ("what_if", "truth"),
    [
        ({"bolus_u": 2}, true_change(2)),
        ({"carbs_g": 30}, true_change(carbs_g=30)),
        ({"basal_u_per_h": 0}, true_change(np.full(37, -1 / 12))),
        ({"basal_u_per_h": 3, "basal_minutes": 60}, true_change(np.full(12, 2 / 12))),
    ],
)
def test_what_ifs_move_both_paths_as_they_move_the_planted_person(fitted, person, what_if, truth):
    now, _ = at(fitted, person, NIGHT_MIN)
    plain, asked = now.forecast(), now.forecast(**what_if)
    for path in "forecast", "if_no_action":
        after, before = (getattr(result, path)[AT_3_H].glucose_mmol_l for result in (asked, plain))
        assert after - before == pytest.approx(truth[-1], rel=0.3)


def changed(person, start_min, **amounts):
    """The readings with the planted person's response added."""
    readings = person.glucose_mmol_l
    change = np.zeros(len(readings))
    change[start_min // 5 :][:73] = true_change(**amounts, steps=72)
    return Series(readings.t_min, readings.values + change)


def assert_both_paths_hold(result, truth_mmol_l):
    for path in result.forecast, result.if_no_action:
        assert path[AT_3_H].low < truth_mmol_l < path[AT_3_H].high
        assert path[AT_3_H].glucose_mmol_l > result.last_glucose_mmol_l + 2


def test_a_stopped_pump_is_forecast_to_stay_stopped(fitted, person):
    stop_min = NIGHT_MIN - 120
    readings = changed(person, stop_min, insulin_u=np.full(73, -1 / 12))
    rates = Series(np.array([0.0, stop_min]), np.array([1.0, 0]))
    now, _ = at(fitted, replace(person, glucose_mmol_l=readings, basal_u_per_h=rates), NIGHT_MIN)
    result = now.forecast()
    assert_both_paths_hold(result, readings.values[NIGHT_MIN // 5 + 36])
    assert [alert.code for alert in result.alerts] == ["no_basal_insulin", "risk_of_high"]
    assert "no basal since 00:30" in result.alerts[1].message


def test_a_lack_of_basal_raises_an_alert_before_glucose_is_very_high(fitted, person):
    now, time = at(fitted, person, NIGHT_MIN)
    result = now.add(time(NIGHT_MIN), basal_u_per_h=0.3).forecast()
    assert max(p.glucose_mmol_l for p in (*result.forecast, *result.if_no_action)) < 13.9
    assert [alert.code for alert in result.alerts] == ["risk_of_high"]
    assert not now.forecast().alerts


def test_uncertain_digestion_of_a_meal_is_no_risk_of_a_low(fitted, person):
    draws = fitted.model.draws.copy()
    draws[:, MODEL.positions["digestion_noise"]] = 0.6
    careless = replace(fitted, model=replace(fitted.model, draws=draws))
    now, time = at(careless, person, NIGHT_MIN)
    result = now.add(time(NIGHT_MIN - 10), carbs_g=100).forecast()
    assert result.if_no_action[-1].p_low < 0.02
    assert result.cause == "100 g of carbs at 02:20, with no bolus logged"


def test_the_band_holds_an_unusual_effect_where_the_networks_expect_a_steep_return():
    networks = Outlook(*np.full((5, 1, 8), np.reshape([5, 4, 6, 0.1, 0.9], (5, 1, 1))))
    excess = np.zeros((3, 3, 1, 8))
    excess[:, 0] = np.reshape([7, 0.5, 0.5], (3, 1, 1))
    assert (with_excess(networks, Excess(*excess), 1.5, np.array([16.0])).high >= 23).all()


def test_food_without_insulin_is_forecast_to_act(fitted, person):
    readings = changed(person, NIGHT_MIN - 10, carbs_g=50)
    now, time = at(fitted, replace(person, glucose_mmol_l=readings), NIGHT_MIN)
    result = now.add(time(NIGHT_MIN - 10), carbs_g=50).forecast()
    assert_both_paths_hold(result, readings.values[NIGHT_MIN // 5 + 36])
    assert "50 g of carbs at 02:20, with no bolus logged" in result.alerts[0].message


@pytest.mark.parametrize(("last_u", "sign"), [(90, -1), (0, 1), (None, 1)])
def test_an_extra_or_missed_long_acting_dose_counts_even_after_a_refit(person, last_u, sign):
    t_min = DAY * np.arange(9.0) + 18 * 60
    usual = replace(
        person.until(NIGHT_MIN),
        basal_u_per_h=Series(),
        long_acting_u=Series(t_min, np.full(9, 24.0)),
    )
    doses = usual.long_acting_u[:8] if last_u is None else Series(t_min, np.r_[[24.0] * 8, last_u])
    before, after = (
        fit_forecaster(record).forecast() for record in (usual, replace(usual, long_acting_u=doses))
    )
    for path in "forecast", "if_no_action":
        now, then = (getattr(result, path)[-1].glucose_mmol_l for result in (after, before))
        assert sign * (now - then) > 1
    assert sign > 0 or "more long-acting insulin than usual" in after.alerts[0].message


def test_a_typing_error_is_kept_out_of_the_fit_but_not_out_of_the_forecast(person):
    record, time = person.until(NIGHT_MIN), person.clock.to_datetime
    clean = fit_forecaster(record)
    mistyped = clean.add(time(3 * DAY), bolus_u=99).add(time(NIGHT_MIN - 20), bolus_u=99)
    refitted = fit_forecaster(mistyped.record)
    assert refitted.forecast().forecast[-1].p_low > 0.9
    np.testing.assert_allclose(refitted.model.usual.table, clean.model.usual.table, atol=1)


def test_a_new_user_is_warned_of_a_night_bolus():
    t_min = np.arange(0.0, 151, 5)
    new = fit_forecaster(Record(glucose_mmol_l=Series(t_min, np.full(len(t_min), 6.5))))
    result = new.add(new.record.clock.to_datetime(140), bolus_u=8).forecast()
    assert min(result.forecast[-1].p_low, result.if_no_action[-1].p_low) > 0.6
    quiet = new.forecast().if_no_action[AT_3_H]
    assert (
        quiet.high - quiet.low > 4
    )  # with the priors' noise, it held half of a real person's readings
    with pytest.raises(InputError, match=r"present rate.*ketones"):
        new.forecast(basal_u_per_h=0)


@pytest.mark.parametrize(("age_min", "status"), [(5, "ok"), (180, "refused")])
def test_a_live_site_is_judged_against_the_clock(age_min, status):
    last = datetime.now(UTC) - timedelta(minutes=age_min)
    t_min = last.timestamp() // 60 - np.arange(60.0, -1, -5)
    record = Record(glucose_mmol_l=Series(t_min, np.full(13, 7.0)), source="https://site.example")
    assert fit_forecaster(record).forecast().status == status
    assert fit_forecaster(record, until=last).forecast().status == "ok"
    assert fit_forecaster(replace(record, source="file.csv")).forecast().status == "ok"
