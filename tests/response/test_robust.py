from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from response.planted import lag, planted, truth

from dosefit import InputError, fit_response, read
from dosefit.physiology.type1 import fit_type1
from dosefit.physiology.type1.fitting import population_values
from dosefit.record import Boluses, Record, Series
from dosefit.response import ResponseResult
from dosefit.response.curves import CSF, ISF, RATIO, fitted_curves, resting_curves


def assert_recovers(result, true, within):
    for key, value in true.items():
        low, high = getattr(result, f"{key}_interval")
        assert getattr(result, key) == pytest.approx(value, rel=within), key
        assert low < value < high, key


@pytest.mark.parametrize("feedback", [0, 0.2])
@pytest.mark.parametrize("per_u", [4.0, 6.0])
def test_recovers_planted_figures_far_from_the_prior(per_u, feedback):
    result = fit_response(planted(per_u=per_u, feedback=feedback))
    assert_recovers(result, truth(per_u), within=0.2)
    assert not {ISF, CSF, RATIO} & set(result.mostly_prior)


def test_times_of_action_match_the_planted_insulin():
    # Lags of 60, 60 and 45 minutes peak at about 105 minutes, and are 90 % spent at about 290.
    result = fit_response(planted(28))
    assert_recovers(result, {"insulin_peak_min": 105, "insulin_duration_min": 290}, within=0.3)


def test_a_fifteen_minute_sensor_with_gaps_gives_the_same():
    record = planted()
    t_min = record.glucose_mmol_l.t_min
    thinned = record.glucose_mmol_l[(t_min % 15 == 5) & (t_min % 4000 > 500)]
    assert_recovers(fit_response(replace(record, glucose_mmol_l=thinned)), truth(), within=0.25)


def test_one_ratio_leaves_the_sensitivities_to_the_prior_and_says_so():
    result = fit_response(planted(one_ratio=True))
    assert {ISF, CSF} <= set(result.mostly_prior)
    assert RATIO not in result.mostly_prior
    assert result.carb_ratio_g_per_u == pytest.approx(truth()[RATIO], rel=0.2)
    low, high = result.isf_mmol_l_per_u_interval
    assert high / low > 3
    (alert,) = result.alerts
    assert alert.code == "mostly_prior"
    assert "one ratio" in alert.message


def test_a_child_far_more_sensitive_than_the_prior_is_inside_the_interval(shared):
    result = fit_response(read(shared / "type1/small-doses.csv"))
    low, high = result.isf_mmol_l_per_u_interval
    assert low < 6.8 < high
    assert result.isf_mmol_l_per_u > 0.7 * 6.8


@pytest.mark.parametrize("scale", [0.25, 4])
def test_small_and_large_doses_give_the_same_curve_in_their_own_units(scale):
    record = planted()
    rates, bolus = record.basal_u_per_h, record.bolus_u
    scaled = replace(
        record,
        basal_u_per_h=Series(rates.t_min, scale * rates.values),
        bolus_u=Boluses.at_once(bolus.t_min, scale * bolus.values),
    )
    assert_recovers(fit_response(scaled), {ISF: truth()[ISF] / scale}, within=0.2)


def test_swings_beyond_the_sensors_range_are_not_taken_for_smaller_ones():
    record = planted()
    t_min, glucose = record.glucose_mmol_l.t_min, record.glucose_mmol_l.values + 9
    whole, cut = (
        fit_response(replace(record, glucose_mmol_l=Series(t_min, np.minimum(glucose, top))))
        for top in (99, 22.2)
    )
    assert (glucose > 22.2).mean() > 0.1
    assert cut.csf_mmol_l_per_g == pytest.approx(whole.csf_mmol_l_per_g, rel=0.08)


def test_a_restless_record_keeps_a_wide_interval_however_many_days_it_has():
    record = planted(60)
    sensor, rng = record.glucose_mmol_l, np.random.default_rng(0)
    unexplained = lag(lag(rng.normal(0, 14, len(sensor)), 150), 15)
    restless = Series(sensor.t_min, sensor.values + 3 + unexplained)
    result = fit_response(replace(record, glucose_mmol_l=restless))
    low, high = result.isf_mmol_l_per_u_interval
    assert ISF not in result.mostly_prior
    assert low < truth()[ISF] < high
    assert high / low > 2.1  # the likelihood and the misfit alone give 1.9


def test_an_unknown_daily_total_is_an_alert():
    assert not fit_response(planted()).alerts
    result = fit_response(replace(planted(), basal_u_per_h=Series()))
    assert [alert.code for alert in result.alerts] == ["daily_insulin_unknown"]


@pytest.mark.parametrize("method", ["robust", "thesis"])
def test_excluded_days_do_not_move_the_curves(method):
    record, days = planted(), "1970-01-05..1970-01-08"
    t_min, glucose = record.glucose_mmol_l.t_min, record.glucose_mmol_l.values
    ill = (t_min >= 4 * 1440) & (t_min < 8 * 1440)
    other = replace(record, glucose_mmol_l=Series(t_min, np.where(ill, 24 - glucose, glucose)))
    well, excluded = (fit_response(one.window(exclude=[days]), method) for one in (record, other))
    assert excluded.curves == well.curves
    assert (round(excluded.days), excluded.excluded_days) == (10, (days,))
    assert fit_response(other, method).csf_mmol_l_per_g < 0.85 * well.csf_mmol_l_per_g


def test_a_rhythm_is_reported_only_where_there_is_one():
    assert fit_response(planted(28)).by_hour.isf_mmol_l_per_u is None
    day = fit_response(planted(28, rhythm=0.35)).by_hour
    for band in day.isf_mmol_l_per_u, day.carb_ratio_g_per_u:
        assert abs(np.argmax(band.value) - 6) <= 3


def test_the_background_follows_a_dawn_rise():
    # The planted wave peaks at 06:00, and glucose's own return makes the rise that causes it lead.
    result = fit_response(planted(28, dawn=0.01))
    rise = np.array(result.by_hour.background_mmol_l_per_h.value)
    assert 0.8 < np.ptp(rise) < 2.5
    assert abs(rise.argmax() - 4) <= 3


def test_without_counted_carbs_there_is_no_carb_figure():
    record = planted()
    unsized = Series(record.carbs_g.t_min, record.carbs_g.values * np.nan)
    for carbs in unsized, Series():
        result = fit_response(replace(record, carbs_g=carbs))
        assert result.csf_mmol_l_per_g is result.carb_ratio_g_per_u_interval is None
        assert result.curves.carbs_mmol_l_per_g is None
        assert any("grams" in note for note in result.notes)


def test_the_result_survives_json_and_gives_frames():
    result = fit_response(planted(4))
    assert ResponseResult.model_validate_json(result.model_dump_json()) == result
    assert result.to_frame().loc[0, "insulin_mmol_l_per_u"] == 0
    assert len(result.by_hour.to_frame()) == 24


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    insulin=st.sampled_from(["rapid", "ultra-rapid", "regular"]),
    dose_scale=st.sampled_from([0.01, 1, 50]),
    flipped=st.booleans(),
)
def test_curves_are_right_signed_whatever_the_record_says(seed, insulin, dose_scale, flipped):
    record = planted(3, seed)
    glucose, bolus = record.glucose_mmol_l, record.bolus_u
    record = replace(
        record,
        glucose_mmol_l=Series(glucose.t_min, 20 - glucose.values) if flipped else glucose,
        bolus_u=Boluses.at_once(bolus.t_min, bolus.values * dose_scale),
        insulin=insulin,
    )
    curves = fit_response(record).curves
    for band, sign in (curves.insulin_mmol_l_per_u, -1), (curves.carbs_mmol_l_per_g, 1):
        assert (sign * np.array([band.low, band.value, band.high]) >= 0).all()
        assert (np.diff([band.low, band.value, band.high], axis=0) >= 0).all()


def test_the_forecasts_curves_are_those_of_the_result():
    record = planted(5)
    curves, shown = fitted_curves(fit_type1(record)), fit_response(record).curves
    expected = shown.insulin_mmol_l_per_u.value
    np.testing.assert_allclose(curves.insulin_mmol_l_per_u, expected, atol=1e-4)


def test_the_populations_curves_follow_the_insulin_and_the_background_dose():
    def drop(**fields):
        return -resting_curves(population_values(Record(**fields))).insulin_mmol_l_per_u

    assert drop().max() == pytest.approx(38 / 40, rel=0.1)
    assert drop(insulin="regular").argmax() > drop().argmax()
    child = drop(long_acting_u=Series(np.zeros(1), np.array([5.0])))
    assert child.max() == pytest.approx(38 / 10, rel=0.2)


def test_refusals():
    record = planted(3)
    flat = Series(record.glucose_mmol_l.t_min, np.full(len(record.glucose_mmol_l), 6.0))
    for reason, changed in {
        "too_little_data": record.until(1500),
        "no_insulin": replace(record, bolus_u=Boluses()),
        "flat_glucose": replace(record, glucose_mmol_l=flat),
    }.items():
        for method in "robust", "thesis":
            assert fit_response(changed, method).reason == reason
    with pytest.raises(InputError, match="at most"):
        fit_response(Record(glucose_mmol_l=Series(np.array([0, 1e7]), np.ones(2))))
    with pytest.raises(InputError, match="Only the method thesis"):
        fit_response(record, kernels=5)


def test_a_real_closed_loop_record_is_plausible(shared):
    result = fit_response(read(shared / "data/azt1d/CGM Records/Subject 13"))
    assert 0.8 < result.isf_mmol_l_per_u < 5
    assert result.carb_ratio_g_per_u == pytest.approx(11, rel=0.3)  # the pump's own
