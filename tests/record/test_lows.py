import numpy as np
import pytest

from dosefit import read
from dosefit.record import Record, Remark, Series
from dosefit.record.lows import distinct_lows, find_lows, serious_lows


def record(dip=(), at_min=300, sticks=(), notes=()):
    """A day at 8 mmol/L, but for the dip's readings."""
    t_min, values = np.arange(0.0, 1440, 5), np.full(288, 8.0)
    values[at_min // 5 : at_min // 5 + len(dip)] = dip
    return Record(
        glucose_mmol_l=Series(t_min, values),
        meter_mmol_l=Series(*np.reshape(sticks, (-1, 2)).T.astype(float)),
        remarks=tuple(Remark(*note) for note in notes),
    )


@pytest.mark.parametrize(("times", "serious"), [(1, 0), (2, 1)])
def test_a_quarter_of_an_hour_under_3_is_serious_even_in_short_runs(times, serious):
    assert len(serious_lows(record([2.6, 2.7, 3.1] * times), 0)) == serious


def test_a_long_serious_low_is_named_once():
    (low,) = serious_lows(record([3.5, *[2.5] * 8, 3.5]), 0)
    assert (low.start_min, low.end_min) == (300, 350)


@pytest.mark.parametrize(("at_min", "lows"), [(1430, 0), (1435, 1)])
def test_one_low_reading_counts_only_if_it_is_the_last(at_min, lows):
    assert len(distinct_lows(record([3.2], at_min))) == lows


def test_a_finger_stick_just_before_an_event_deepens_it():
    (low,) = distinct_lows(record([3.5] * 6, sticks=[(292, 2.8)]))
    assert (low.start_min, low.end_min, low.lowest_min, low.mmol_l) == (300, 330, 292, 2.8)


@pytest.mark.parametrize(
    ("note", "seen_by"),
    [
        ((480, "hypo last night"), ["sensor"]),
        ((480, "hypo 3.1"), ["sensor", "note"]),
        ((480, "severe hypo"), ["sensor", "note"]),
        ((1200, "hypo"), ["sensor", "note"]),
        ((100, "hypo"), ["note", "sensor"]),
    ],
)
def test_a_note_is_a_low_of_its_own_unless_the_readings_show_as_much(note, seen_by):
    assert [low.seen_by for low in distinct_lows(record([3.5] * 6, notes=[note]))] == seen_by


def test_a_meter_s_lowest_readings_are_kept(tmp_path):
    rows = "".join(f"2025-03-0{n}T07:00,{x}\n" for n, x in enumerate([8, 0.9, 7, 0.1, 9], 1))
    (path := tmp_path / "meter.csv").write_text(f"time,meter_mmol_l\n{rows}")
    assert [low.mmol_l for low in serious_lows(read(path), 0)] == [0.9]


def test_short_dips_that_follow_each_other_are_one_very_low_for_a_dose_and_for_a_review():
    dips = record([2.6, 2.6, 5, 2.6, 2.6, 5, 2.6, 2.6])
    assert [(low.minutes, low.very_low) for low in find_lows(dips)] == [(40, True)]
    assert serious_lows(dips, 0) == find_lows(dips)


def test_a_slow_sensor_s_low_counts_after_a_change_to_a_fast_one():
    t_min = np.r_[0:1440:15, 1440:2880].astype(float)
    changed = Record(glucose_mmol_l=Series(t_min, np.where(np.isin(t_min, [300, 2000]), 3.4, 8)))
    assert [(low.start_min, low.minutes) for low in find_lows(changed)] == [(300, 15)]


def test_a_review_counts_two_readings_under_3_that_may_hide_a_quarter_of_an_hour():
    day = record([3.05, 2.3, 2.3, 3.05]).glucose_mmol_l
    off_the_grid = Record(glucose_mmol_l=Series(day.t_min + 2.5, day.values))
    assert [low.mmol_l for low in serious_lows(off_the_grid, 0)] == [2.3]


def test_a_later_sensor_low_does_not_move_a_serious_finger_stick_to_its_own_time():
    both = record([3.5] * 6, sticks=[(200, 2.6), (250, 3.6), (295, 3.6)])
    assert [(low.start_min, low.seen_by) for low in serious_lows(both, 0)] == [(200, "meter")]


def test_a_serious_finger_stick_counts_although_its_sensor_low_ended_before_the_period():
    assert len(serious_lows(record([3.5] * 6, sticks=[(340, 2.6)]), 335)) == 1


@pytest.mark.parametrize(("step_min", "serious"), [(5, 0), (15, 1), (60, 1)])
def test_one_reading_under_3_is_serious_if_no_other_soon_follows(step_min, serious):
    t_min = np.arange(0.0, 1440, step_min)
    sparse = Record(glucose_mmol_l=Series(t_min, np.where(t_min == 300, 2.8, 8)))
    assert len(serious_lows(sparse, 0)) == serious
