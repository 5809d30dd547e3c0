from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit import InputError, Record, fit_forecaster
from dosefit.forecast import Forecaster, ForecastResult, backtest_predictions
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.storage import population
from dosefit.record import Boluses, Series
from dosefit.response import CURVE_MIN


def rising(result):
    """Every figure, signed so that it must rise with food and fall with insulin."""
    return np.array(
        [[p.glucose_mmol_l, p.low, p.high, -p.p_low, p.p_high] for p in result.forecast]
    )


def time_after(record, minutes):
    return record.clock.to_datetime(record.span_min[1] + minutes)


def earlier(forecaster, readings):
    t_min = forecaster.record.glucose_mmol_l.t_min[-1 - readings]
    return replace(forecaster, record=forecaster.record.until(t_min))


@given(
    back=st.integers(0, 1500), dose=st.floats(0, 30), more=st.floats(0, 30), food=st.floats(0, 200)
)
def test_what_ifs_have_the_right_sign(forecaster, back, dose, more, food):
    ask = earlier(forecaster, back).forecast
    middle = rising(ask(bolus_u=dose, carbs_g=food))
    assert (rising(ask(bolus_u=dose + more, carbs_g=food)) <= middle).all()
    assert (rising(ask(bolus_u=dose, carbs_g=food + more)) >= middle).all()


@given(back=st.integers(0, 1500), ago_min=st.integers(-20, 355), amount=st.floats(0.1, 30))
def test_logged_entries_have_the_right_sign(forecaster, back, ago_min, amount):
    before = earlier(forecaster, back)
    time, usual = time_after(before.record, -ago_min), rising(before.forecast())
    assert (rising(before.add(time, bolus_u=amount).forecast()) <= usual).all()
    assert (rising(before.add(time, carbs_g=5 * amount).forecast()) >= usual).all()


def test_the_sign_survives_a_refit(record, forecaster):
    dosed = forecaster.add(time_after(record, -45), bolus_u=0.5).record
    change = rising(fit_forecaster(dosed).forecast()) - rising(forecaster.forecast())
    assert (change <= 0).all()
    assert change[3, 0] < 0


def test_a_what_if_is_the_persons_curve(forecaster):
    result = forecaster.forecast(bolus_u=0.5)
    curve = forecaster.model.curves.insulin_mmol_l_per_u
    assert result.without_what_if == forecaster.forecast().forecast
    for asked, plain in zip(result.forecast, result.without_what_if, strict=True):
        drop = 0.5 * np.interp(asked.minutes, CURVE_MIN, curve)
        assert asked.glucose_mmol_l - plain.glucose_mmol_l == pytest.approx(drop, abs=1e-4)
        assert asked.insulin_mmol_l - plain.insulin_mmol_l == pytest.approx(drop, abs=1e-4)
        assert asked.drift_mmol_l == pytest.approx(plain.drift_mmol_l, abs=1e-4)


def test_a_large_logged_bolus_without_food_warns_of_a_low(record, forecaster):
    result = forecaster.add(time_after(record, 0), bolus_u=15).forecast()
    assert result.forecast[-1].p_low > 0.8
    assert result.forecast[-1].glucose_mmol_l < 3.9


@given(back=st.integers(0, 1500), dose=st.floats(0, 10))
def test_a_forecast_agrees_with_itself(forecaster, back, dose):
    result = earlier(forecaster, back).forecast(bolus_u=dose)
    assert ForecastResult.model_validate_json(result.model_dump_json()) == result
    assert (np.diff(rising(result)[:, 3]) <= 0).all()
    for p in result.forecast:
        assert p.low <= p.glucose_mmol_l <= p.high
        assert p.p_low >= 0.5 or p.glucose_mmol_l > 3.88
        parts = p.insulin_mmol_l + p.carbs_mmol_l + p.drift_mmol_l
        assert result.last_glucose_mmol_l + parts == pytest.approx(p.glucose_mmol_l, abs=1e-4)


def test_readings_added_one_by_one_give_the_backtests_forecasts(record):
    split_min = record.span_min[1] - 60
    expected = backtest_predictions(record, record.clock.to_datetime(split_min)).outlook
    past = record.until(split_min - 1)
    live = Forecaster(PersonalModel.fitted(past, population()), past)
    entries = record.to_frame().query(f"time >= '{record.clock.to_datetime(split_min)}'")
    forecasts = []
    for row in entries[["time", "glucose_mmol_l", "bolus_u", "carbs_g", "basal_u_per_h"]].iloc:
        live = live.add(**row.dropna())
        forecasts.append([p.glucose_mmol_l for p in live.forecast().forecast])
    np.testing.assert_allclose(forecasts, expected.glucose_mmol_l, atol=1e-4)


def test_stale_and_thin_data_is_refused(record, forecaster):
    assert forecaster.forecast(time_after(record, 30)).status == "ok"
    assert forecaster.forecast(time_after(record, 31)).reason == "stale_data"
    assert forecaster.add(time_after(record, 90), carbs_g=20).forecast().reason == "stale_data"
    assert forecaster.add(time_after(record, 300), 6.0).forecast().reason == "too_little_data"
    assert fit_forecaster(Record()).forecast().reason == "too_little_data"
    with pytest.raises(InputError, match="has seen data after"):
        forecaster.forecast(time_after(record, -5))


@pytest.mark.parametrize("entry", [{"glucose_mmol_l": 120}, {"bolus_u": -1}, {"carbs_g": np.nan}])
def test_impossible_entries_are_refused(record, forecaster, entry):
    with pytest.raises(InputError):
        forecaster.add(time_after(record, 5), **entry)


@pytest.mark.parametrize("step_min", [1, 5, 15])
def test_a_new_person_without_logs_gets_a_sane_forecast(step_min):
    t_min = 29_000_000 + np.arange(0.0, 181, step_min)

    def at_30_min(start, slope):
        glucose = Series(t_min, start + slope * np.maximum(t_min - t_min[-1] + 60, 0))
        result = fit_forecaster(Record(glucose_mmol_l=glucose)).forecast()
        assert "population's forecast" in " ".join(result.notes)
        return result.forecast[1]

    steady, falling = at_30_min(7, 0), at_30_min(8.5, -0.07)
    assert steady.glucose_mmol_l == pytest.approx(7, abs=0.5)
    assert steady.p_low < 0.02
    assert falling.p_low > 0.4
    assert at_30_min(6, 0.07).glucose_mmol_l > 10.5


def test_an_extended_bolus_counts_what_is_still_to_come(record, forecaster):
    start = np.array([record.span_min[1] - 1])
    slow = replace(forecaster.record, bolus_u=Boluses(start, np.array([2.0]), np.array([60.0])))
    none = replace(forecaster.record, bolus_u=Boluses())
    parts = [
        replace(forecaster, record=r).forecast().forecast[-1].insulin_mmol_l for r in (slow, none)
    ]
    drop = 2 * np.interp(210, CURVE_MIN, forecaster.model.curves.insulin_mmol_l_per_u)
    assert parts[0] - parts[1] == pytest.approx(drop, rel=0.05)


def test_a_live_site_is_judged_against_today_unless_the_period_is_past(forecaster):
    record = forecaster.record.until(forecaster.record.span_min[0] + 600)
    site = replace(record, source="https://example.invalid")
    last = record.clock.to_datetime(record.span_min[1])
    soon, later = last + timedelta(minutes=10), last + timedelta(hours=2)

    def is_stale(record, **options):
        return fit_forecaster(record, **options).forecast().status == "refused"

    assert is_stale(site) and is_stale(site, today=later)
    assert is_stale(site, until=later + timedelta(days=1), today=later)
    assert not is_stale(site, today=soon) and not is_stale(site, until=soon, today=later)
    assert not is_stale(record, today=later)
