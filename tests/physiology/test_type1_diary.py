import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from response.planted import planted

from dosefit import fit_response
from dosefit.physiology.type1 import read_diary
from dosefit.record import Series
from dosefit.record.record import UNSIZED_BOLUS

DAY = 1440


def on_pens(days_injected, dose_u=24.0, **changes):
    t_min = DAY * np.array(days_injected, float) + 1320
    doses = Series(t_min, np.full(len(t_min), dose_u))
    return replace(planted(), basal_u_per_h=Series(), long_acting_u=doses, **changes)


def test_daily_injections_are_absorbed_in_full_from_the_first_day():
    diary = read_diary(on_pens(range(14)))
    np.testing.assert_allclose(diary.long_acting_u.reshape(14, -1).sum(axis=1), 24, rtol=1e-3)
    assert diary.background_u_per_day == pytest.approx(24, rel=1e-3)
    assert not diary.notes


def test_weekly_injections_are_no_patchy_log():
    diary = read_diary(on_pens([0, 7], 140, long_acting_insulin="icodec"))
    assert diary.background_u_per_day == pytest.approx(20, rel=0.05)
    assert not diary.notes


def test_a_patchy_log_is_filled_with_the_usual_dose():
    record = on_pens([0, 1, 5, 9])
    diary = read_diary(record)
    np.testing.assert_allclose(diary.long_acting_u.reshape(14, -1).sum(axis=1), 24, rtol=1e-3)
    assert "patchy" in diary.notes[0]
    complete = fit_response(on_pens(range(14))).isf_mmol_l_per_u
    assert fit_response(record).isf_mmol_l_per_u == pytest.approx(complete, rel=0.02)


def test_a_dose_logged_as_0_is_missed_and_a_mistyped_one_is_screened():
    record = on_pens(range(14))
    record.long_acting_u.values[4] = 0
    assert read_diary(record).long_acting_u.sum() == pytest.approx(13 * 24, rel=1e-3)
    record.long_acting_u.values[4] = 240
    diary = read_diary(record)
    assert diary.long_acting_u.sum() == pytest.approx(14 * 24, rel=1e-3)
    assert diary.days == pytest.approx(13, abs=0.01)


def over_nine_years(record):
    apart = {
        name: replace(log, t_min=log.t_min + log.t_min // (2 * DAY) * 800 * DAY)
        for name in ("glucose_mmol_l", "bolus_u", "carbs_g", "basal_u_per_h")
        for log in [getattr(record, name)]
    }
    return replace(record, **apart)


def test_years_without_readings_cost_no_bins():
    record = over_nine_years(planted(10))
    assert len(read_diary(record).t_min) <= 15 * 288
    together = fit_response(planted(10)).isf_mmol_l_per_u
    assert fit_response(record).isf_mmol_l_per_u == pytest.approx(together, rel=0.15)


@pytest.mark.parametrize("method", ["robust", "thesis"])
def test_memory_follows_the_rows_and_not_the_years_between_them(method):
    def peak_bytes(record):
        tracemalloc.start()
        assert fit_response(record, method).status == "ok"
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    apart = over_nine_years(together := planted(10))
    fit_response(together, method)  # imports and kernels
    assert peak_bytes(apart) < 2 * peak_bytes(together)


def test_unknown_basal_is_not_zero_basal():
    diary = read_diary(replace(planted(), basal_u_per_h=Series(np.array([7.0 * DAY]), np.ones(1))))
    np.testing.assert_allclose(diary.basal_u, 1 / 12)
    assert "unknown for 50%" in diary.notes[0]


def test_no_background_insulin_counts_as_drift():
    result = fit_response(replace(planted(), basal_u_per_h=Series()))
    assert result.by_hour.basal_given_u_per_h is None
    assert "drift" in result.notes[0]


def test_days_without_a_bolus_log_are_left_out():
    record = planted()
    diary = read_diary(replace(record, bolus_u=record.bolus_u.between(4 * DAY, np.inf)))
    assert diary.days == pytest.approx(10, abs=0.2)
    assert "bolus log had lapsed" in diary.notes[0]


def test_the_hours_after_a_bolus_of_unknown_size_are_left_out():
    unsized = Series(np.array([3000.0]), np.array([UNSIZED_BOLUS]))
    diary = read_diary(replace(planted(), unsized_doses=unsized))
    assert diary.t_min[~diary.used][[0, -1]].tolist() == [3000, 3355]


@pytest.mark.parametrize("stream", ["bolus_u", "carbs_g"])
def test_one_slip_of_a_finger_does_not_move_the_figures(stream):
    record = planted(7)
    expected = fit_response(record).isf_mmol_l_per_u
    getattr(record, stream).values[4] *= 100
    result = fit_response(record)
    assert result.isf_mmol_l_per_u == pytest.approx(expected, rel=0.1)
    assert "implausible size (1)" in result.notes[0]
