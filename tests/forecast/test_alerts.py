"""When a forecast raises an alert, and what it learns from."""

from dataclasses import replace

import numpy as np
import pytest
from settings.planted import START_MIN, person

from dosefit import Record, backtest, fit_forecaster
from dosefit.core.results import Alert
from dosefit.forecast import Forecaster, backtest_predictions
from dosefit.forecast.alerts import FALL, RISE
from dosefit.forecast.alerts import alerts as alerts_of
from dosefit.forecast.networks.features import features
from dosefit.forecast.networks.outputs import HORIZONS_MIN
from dosefit.forecast.paths import Paths
from dosefit.forecast.result import ForecastPoint
from dosefit.record import Boluses, Series
from dosefit.record.pump import PumpSettings

DAY = 1440
NOW_MIN = START_MIN + 9 * DAY + 180
PUMP, PEN = (person(days=10, pen=pen).until(NOW_MIN) for pen in (False, True))


def path(p_1_h, p_4_h):
    level = {"glucose_mmol_l": 6, "low": 4, "high": 8, "p_high": 0}
    parts = dict.fromkeys(("insulin_mmol_l", "carbs_mmol_l", "drift_mmol_l"), 0)
    chances = np.interp(HORIZONS_MIN, [0, 60, 240], [0, p_1_h, p_4_h])
    return tuple(
        ForecastPoint(minutes=minutes, p_low=p_low, **level, **parts)
        for minutes, p_low in zip(HORIZONS_MIN, chances, strict=True)
    )


@pytest.mark.parametrize(
    ("chances", "limit", "adds_insulin", "usual_p_low"),
    [
        (lambda p: (p, 0.3, 0.3), 0.02, False, 0.001),
        (lambda p: (p, 0.3, 0.3), 0.035, False, 0.035),
        (lambda p: (p, 0.3, 0.3), 0.05, False, 0.4),
        (lambda p: (0.06, p, 0), 0.1, False, 0.03),
        (lambda p: (0, p, 0), 0.5, False, 0.03),
        (lambda p: (0, 0, p), 0.9, False, 0.03),
        (lambda p: (0, p, 0), 0.2, True, 0.03),
        (lambda p: (0, 0, p), 0.2, True, 0.03),
    ],
)
def test_each_limit_of_the_low_alert_is_where_the_manual_says(
    chances, limit, adds_insulin, usual_p_low
):
    def raised(chance):
        soon, usual, no_action = chances(chance)
        paths = Paths(path(soon, usual), path(0, no_action), None, {}, False, adds_insulin)
        return [a.code for a in alerts_of(paths, {FALL: "", RISE: ""}, usual_p_low, [])]

    assert (raised(0.99 * limit), raised(1.01 * limit)) == ([], ["risk_of_low"])


@pytest.mark.parametrize(("chance", "first"), [(0.6, "risk_of_low"), (0.15, "no_basal_insulin")])
def test_only_a_likely_low_comes_before_hours_without_basal(chance, first):
    paths = Paths(path(0.1, chance), path(0, 0), None, {}, False, False)
    no_basal = [Alert(code="no_basal_insulin", message="")]
    alerts = alerts_of(paths, {FALL: "", RISE: ""}, 0.03, no_basal)
    assert (len(alerts), alerts[0].code) == (2, first)


@pytest.fixture(scope="module")
def fitted():
    return fit_forecaster(PUMP)


def codes(result):
    return [alert.code for alert in result.alerts]


@pytest.mark.parametrize("logged", [False, True])
def test_a_bolus_alerts_at_a_chance_that_would_otherwise_be_information(fitted, logged):
    time = PUMP.clock.to_datetime(NOW_MIN)
    for dose_u in np.arange(0.1, 2, 0.05):
        dosed = fitted.add(time, bolus_u=dose_u) if logged else fitted
        result = dosed.forecast(bolus_u=0 if logged else dose_u)
        if max(result.forecast[-1].p_low, result.if_no_action[-1].p_low) > 0.21:
            break
    assert result.forecast[3].p_low < 0.02
    assert result.forecast[-1].p_low < 0.5
    assert result.if_no_action[-1].p_low < 0.9
    assert codes(result) == ["risk_of_low"]


def test_the_next_hour_is_judged_by_this_persons_own_days(fitted):
    often_low = fit_forecaster(person(1.3, days=10, treats_under=3.5))
    assert fitted.model.usual_p_low < 0.05 < often_low.model.usual_p_low


def ketones(fitted, record, **what_if):
    """The message on missing basal insulin. Glucose is the same whatever the insulin."""
    alerts = replace(fitted, record=record).forecast(**what_if).alerts
    message = "".join(alert.message for alert in alerts if alert.code == "no_basal_insulin")
    assert not message or "ketones" in message
    return message


def pump(*hours_ago_and_rates, loop=False):
    """1 U/h, and then these changes. A loop has stopped for an hour on each earlier day."""
    earlier = [(24 * d + h, 1 - h) for d in range(8, 0, -1) for h in (1, 0)] * loop
    hours, rates = np.transpose([(216, 1), *earlier, *hours_ago_and_rates])
    return replace(PUMP, basal_u_per_h=Series(NOW_MIN - 60.0 * hours, 1.0 * rates))


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize(
    ("rate", "minutes", "says"),
    [
        (0, 240, "would give no basal insulin for 4 hours from 2024-01-10 03:00"),
        (0, 120, "for 2 hours from"),
        (0, 600, "for 10 hours from"),
        (0.05, 120, "hardly any"),
        (0.2, 240, "hardly any"),
        (0, 90, None),
        (0.2, 180, None),
        (0.3, 600, None),
    ],
)
def test_a_what_if_of_a_stopped_pump_names_ketones(fitted, loop, rate, minutes, says):
    message = ketones(fitted, pump(loop=loop), basal_u_per_h=rate, basal_minutes=minutes, bolus_u=3)
    assert says in message if says else not message


def test_a_stop_is_taken_to_last_unless_this_pump_often_stops(fitted):
    assert "has given no basal insulin since 2024-01-10 02:42" in ketones(fitted, pump((0.3, 0)))
    assert not ketones(fitted, pump((0.3, 0), (-0.5, 1)))
    assert not ketones(fitted, pump((1.5, 0), loop=True))
    flagged = PumpSettings(as_of_min=NOW_MIN, closed_loop=True)
    assert not ketones(fitted, replace(pump((1.5, 0)), pump_settings=flagged))
    assert "since 2024-01-10 01:00" in ketones(fitted, pump((3, 4), (2, 0), loop=True))


def test_a_brief_restart_does_not_hide_a_long_stop(fitted):
    assert ketones(fitted, pump((2.2, 0), (1, 1), (0.9, 0), loop=True))
    assert "for 5.5 hours" in ketones(fitted, pump((6, 0), (0.5, 1)))
    assert not ketones(fitted, pump((8, 0), (2, 1)))
    assert not ketones(fitted, pump((6, np.nan)))


def test_many_small_boluses_or_an_injection_replace_the_pumps_basal_and_a_few_do_not(fitted):
    stopped = pump((3, 0), loop=True)
    for count, dose_u, warns in (3, 2.0, True), (30, 0.1, False):
        boluses = Boluses.at_once(
            np.linspace(NOW_MIN - 180, NOW_MIN, count), np.full(count, dose_u)
        )
        assert bool(ketones(fitted, replace(stopped, bolus_u=boluses))) == warns
    injection = Series(np.array([NOW_MIN - 360]), np.array([24.0]))
    assert not ketones(fitted, replace(stopped, long_acting_u=injection))


def pen(*logs):
    """Each log has a dose a day, and is (hours since its last entry, doses, the oldest first)."""
    entries = [(NOW_MIN - 60 * h - DAY * d, u) for h, log in logs for d, u in enumerate(log[::-1])]
    return replace(PEN, long_acting_u=Series(*np.transpose(sorted(entries)) * 1.0))


WEEK = [24] * 7


@pytest.mark.parametrize(
    ("logs", "says"),
    [
        ([(5, WEEK)], None),
        ([(26, WEEK)], None),
        ([(28, WEEK)], "28 hours after 2024-01-08 23:00, so a dose may have been missed"),
        ([(100, WEEK)], None),
        ([(100, [*WEEK, 0])], "is 0 U"),
        ([(28, [24]), (200, [24])], "may have been missed"),
        ([(0, [*WEEK, 0])], "dose at 2024-01-10 03:00 is 0 U"),
        ([(5, [*WEEK, 2])], "is 2 U"),
        ([(5, [*WEEK, 12])], None),
        ([(5, [0]), (200, [24])], "is 0 U"),
        ([(5, [0])], "is 0 U"),
        ([(5, [*WEEK, 0]), (4, [24])], None),
        ([(5, [*WEEK, 0, 24])], None),
        ([(5, [*WEEK, 0]), (17, WEEK)], "is 0 U"),
        ([(5, [0] * 7), (17, WEEK)], None),
        ([(14, WEEK), (26, WEEK)], None),
        ([(16, WEEK), (28, WEEK)], "may have been missed"),
    ],
)
def test_a_long_acting_dose_that_is_0_or_overdue_names_ketones(fitted, logs, says):
    message = ketones(fitted, pen(*logs))
    assert says in message if says else not message


def test_no_injection_is_missed_on_a_running_pump_or_by_someone_who_takes_no_insulin(fitted):
    assert not ketones(fitted, replace(pen((28, WEEK)), basal_u_per_h=PUMP.basal_u_per_h))
    assert not ketones(fitted, replace(pen((5, [0, 0])), bolus_u=Boluses()))
    weekly = Series(NOW_MIN - DAY * np.array([13.0, 6]), np.full(2, 140.0))
    assert not ketones(fitted, replace(PEN, long_acting_u=weekly, long_acting_insulin="icodec"))


def test_what_may_hide_a_danger_is_an_alert(fitted):
    unsized = replace(PUMP, unsized_doses=Series(np.array([NOW_MIN - 30]), np.zeros(1)))
    assert "unsized_dose" in codes(replace(fitted, record=unsized).forecast())
    high = replace(PUMP, out_of_range=Series(np.array([NOW_MIN + 5]), np.ones(1)))
    assert "sensor_out_of_range" in codes(replace(fitted, record=high).forecast())
    new = fit_forecaster(Record(glucose_mmol_l=PUMP.glucose_mmol_l[-30:]))
    assert "mostly_prior" in codes(new.forecast(bolus_u=1))
    assert "mostly_prior" not in codes(new.forecast()) + codes(fitted.forecast(bolus_u=1))
    assert "short_test" in codes(backtest(PUMP, "2024-01-09"))
    assert "short_test" not in codes(backtest(PUMP, "2024-01-06"))


def test_an_unsure_sensitivity_widens_a_what_if_and_is_an_alert(fitted):
    tied = Boluses.at_once(PUMP.carbs_g.t_min, PUMP.carbs_g.values / 16)
    unsure = fit_forecaster(replace(PUMP, bolus_u=tied))
    assert unsure.model.curves.personal
    assert unsure.model.error_factor > 1.1 * fitted.model.error_factor
    assert "mostly_prior" in codes(unsure.forecast(bolus_u=0.1))


def test_a_childs_small_bolus_acts_as_an_adults_larger_one(fitted):
    """The same glucose on a fifth of the insulin and food."""
    fifths = {
        name: replace(log, values=log.values / 5)
        for name in ("basal_u_per_h", "bolus_u", "carbs_g")
        for log in [getattr(PUMP, name)]
    }
    child, time = fit_forecaster(replace(PUMP, **fifths)), PUMP.clock.to_datetime(NOW_MIN)
    for adults, childs in (
        (fitted.forecast(bolus_u=1.5), child.forecast(bolus_u=0.3)),
        (fitted.add(time, bolus_u=1.5).forecast(), child.add(time, bolus_u=0.3).forecast()),
    ):
        assert "risk_of_low" in codes(childs)
        for name in "forecast", "if_no_action":
            expected, point = getattr(adults, name)[-1], getattr(childs, name)[-1]
            assert point.glucose_mmol_l == pytest.approx(expected.glucose_mmol_l, abs=0.5)
            assert point.p_low == pytest.approx(expected.p_low, abs=0.1)


def ill(record, *days):
    readings = record.glucose_mmol_l
    on_those_days = np.isin((readings.t_min - START_MIN) // DAY + 1, days)
    values = np.where(on_those_days, 2 * readings.values, readings.values)
    return replace(record, glucose_mmol_l=Series(readings.t_min, values))


def test_excluded_days_are_not_learned_from_but_a_forecast_starts_from_them(tmp_path):
    days = ["2024-01-04", "2024-01-09..2024-01-10"]
    well, unwell = (fit_forecaster(r.window(exclude=days)) for r in (PUMP, ill(PUMP, 4, 9, 10)))
    assert replace(unwell, record=well.record).forecast() == well.forecast()
    assert unwell.model.usual_p_low == well.model.usual_p_low
    result = unwell.forecast()
    assert result.last_glucose_mmol_l == 2 * PUMP.glucose_mmol_l.values[-1]
    assert result.excluded_days == tuple(days)
    unwell.save(tmp_path / "mine.npz")
    assert Forecaster.load(tmp_path / "mine.npz").forecast() == result
    nothing_left = fit_forecaster(PUMP.window(exclude=["2024-01-01..2024-01-09"])).forecast()
    assert (nothing_left.status, nothing_left.personal_forecast) == ("ok", False)


def test_excluded_days_make_no_habit():
    eaten = replace(PUMP.carbs_g, values=PUMP.carbs_g.values.copy())
    eaten.between(START_MIN + 3 * DAY, START_MIN + 4 * DAY).values[:] *= 3
    noon_min = np.array([START_MIN + 8.5 * DAY])
    habits = np.flatnonzero(features(PUMP, noon_min).input_noise_sd == 1.3)[:-6]  # less the totals
    for days, same in ([], False), (["2024-01-04"], True):
        usual, feast = (
            features(r.window(exclude=days), noon_min).values[0, habits]
            for r in (PUMP, replace(PUMP, carbs_g=eaten))
        )
        assert np.allclose(usual, feast) == same


def test_no_method_of_a_backtest_learns_from_excluded_days_and_they_are_still_scored():
    class Mean:
        def fit(self, record):
            self.mean = record.glucose_mmol_l.values.mean()

        def predict(self, record, minutes):
            return self.mean

    days = ["2024-01-03..2024-01-04", "2024-01-09"]
    well, unwell = (
        backtest_predictions(r.window(exclude=days), "2024-01-09", models={"mean": Mean}).to_frame()
        for r in (PUMP, ill(PUMP, 3))
    )
    assert well.origin[0] == "2024-01-09T00:00:00"
    for column in "ridge_mmol_l", "mean_mmol_l":
        np.testing.assert_allclose(well[column], unwell[column], atol=1e-4)
