"""Each rule and limit of the safety policy, on both sides of its edge.

Unless a test says otherwise, fasting glucose is 13 mmol/L, so the model always wants more insulin.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dosing.cases import (
    at,
    diary,
    plus,
    pump_frame,
    pump_record,
    series,
    with_boluses,
    with_events,
    with_injections,
    with_sensor,
    with_sticks,
)

from dosefit import Record, estimate_dose
from dosefit.dosing import alerts, policy
from dosefit.dosing.injections import Kind
from dosefit.dosing.limits import TABLE
from dosefit.record import Series


def next_dose(record, **options):
    result = estimate_dose(record, **options)
    return result.start_u_per_day, *result.limited_by


@pytest.mark.parametrize(
    ("usual_u", "highest_u"), [(2, 4), (10, 14), (20, 24), (30, 36), (39, 46), (60, 68)]
)
def test_a_rise_is_four_units_or_a_fifth_and_never_over_eight_or_double(usual_u, highest_u):
    assert next_dose(diary(usual_u)) == (highest_u, "largest_step")


@pytest.mark.parametrize(("weekly_u", "highest_u"), [(70, 90), (150, 180), (400, 450)])
def test_a_weekly_rise_is_seven_times_that_in_steps_of_ten(weekly_u, highest_u):
    result = estimate_dose(diary(weekly_u, insulin="icodec", days=28, every=7))
    assert (result.injections[0].units, result.days_between_injections) == (highest_u, 7)
    assert 7 * result.start_u_per_day == pytest.approx(highest_u)
    assert {step.day % 7 for step in result.plan} == {1}


def test_a_weekly_rise_that_is_logged_once_counts_as_part_of_the_next_step():
    def next_u(*doses):
        return estimate_dose(diary(list(doses), 16.0, "icodec", every=7)).injections[0].units

    assert [next_u(200, 200, 200, last) for last in (210, 240)] == [240, 240]
    assert next_u(200, 200, 240, 240) == 280
    assert next_u(260, 260, 260, 200) == 240


def test_each_step_says_what_to_inject_and_when():
    def first_steps(record, **options):
        return [step.instruction for step in estimate_dose(record, **options).plan[:2]]

    assert first_steps(diary(30), max_step_u=2, check_on_pump=True) == [
        "Inject 32 U of glargine at 22:00 each day.",
        "Raise to 34 U of glargine at 22:00 each day.",
    ]
    weekly = diary(200, insulin="icodec", days=28, every=7)
    assert first_steps(weekly, max_step_u=0) == ["Inject 200 U of icodec at 22:00, once a week."]
    assert first_steps(diary([0, 0, 0], 6.0))[0].startswith("Do not start")
    assert first_steps(pump_record())[0].endswith("Stop the pump's basal at the first injection.")
    checked = estimate_dose(pump_record(), check_on_pump=True)
    assert f"at {checked.maintenance_u_per_day / 24:.2f} U/h" in checked.plan[0].instruction
    assert [step.day for step in checked.plan[:2]] == [1, 2]


def test_max_step_lowers_every_rise_and_raises_none():
    assert next_dose(diary(30), max_step_u=20) == (36, "largest_step")
    assert next_dose(diary(30), max_step_u=0) == (30, "largest_step")
    plan = estimate_dose(diary(30), max_step_u=2).plan
    assert [step.dose_u_per_day for step in plan[:3]] == [32, 34, 36]
    weekly = diary(200, insulin="icodec", days=28, every=7)
    assert estimate_dose(weekly, max_step_u=10).injections[0].units == 210


@pytest.mark.parametrize(("insulin", "days"), [("nph", 2), ("glargine", 3), ("degludec", 4)])
def test_a_rise_waits_for_the_insulins_steady_state(insulin, days):
    early = estimate_dose(diary([26] * 8 + [30] * (days - 1), insulin=insulin))
    assert (early.start_u_per_day, *early.limited_by) == (30, "wait_for_steady_state")
    assert [step.day for step in early.plan[:2]] == [1, 2]
    due = estimate_dose(diary([26] * 8 + [30] * days, insulin=insulin))
    assert due.start_u_per_day == 36
    assert [step.day for step in due.plan[:2]] == [1, 1 + days]


def test_a_missed_day_and_a_new_insulin_do_not_count_towards_steady_state():
    assert next_dose(diary([26] * 8 + [30, None, 30]))[0] == 30
    assert next_dose(diary([30] * 8 + [None] * 2 + [30] * 2)) == (30, "wait_for_steady_state")
    assert next_dose(diary([30] * 8 + [None] + [30] * 2))[0] == 36
    switched = diary(30, insulin="degludec")
    others = dict.fromkeys(switched.long_acting_u.t_min[:-2].tolist(), "glargine")
    assert next_dose(replace(switched, other_long_acting=others)) == (30, "wait_for_steady_state")


def test_the_whole_wait_comes_after_any_other_hold():
    record = with_sensor(diary([26] * 8 + [30] * 2), dips=[(1, 15, 20, 3.5)])
    assert [step.day for step in estimate_dose(record).plan[:2]] == [1, 4]


def test_mealtime_insulin_keeps_changes_within_15_percent():
    assert next_dose(with_boluses(diary(40))) == (46, "largest_step")
    assert next_dose(with_boluses(diary(2))) == (2.5, "largest_step")
    assert next_dose(with_boluses(diary(40, 4.5))) == (34, "largest_fall")
    assert next_dose(plus(diary(40), "bolus_u", (1, 12, 4), (7, 3, 4)))[0] == 48


def test_premix_rises_by_a_tenth_and_only_with_daytime_readings():
    record = diary(28, insulin="NovoMix 30")  # the basal part of 40 U
    assert next_dose(record) == (40, "premix_unmeasured")
    assert next_dose(with_sticks(record, (4, 12, 9), (1, 10.5, 9))) == (40, "premix_unmeasured")
    assert next_dose(with_sticks(record, (3, 11, 9))) == (44, "largest_step")


def test_the_labels_maximum():
    assert next_dose(diary(48, insulin="Xultophy")) == (50, "label_maximum")
    assert next_dose(diary(690, insulin="icodec", days=28, every=7))[0] == pytest.approx(100)


def test_without_a_low_the_dose_falls_by_a_fifth_at_most():
    assert next_dose(diary(40, 4.5)) == (32, "largest_fall")
    assert next_dose(diary(11, 4.5)) == (9, "largest_fall")


def test_a_dose_that_holds_glucose_a_little_under_the_target_is_kept():
    assert next_dose(diary(40, 5.21)) == (40, "keep_usual_dose")
    assert next_dose(diary(40, 5.19))[0] < 38
    assert next_dose(diary(40, 6.3), target_mmol_l=7)[0] < 38


def test_a_cut_is_named_even_if_the_dose_would_have_fallen_as_far():
    assert next_dose(with_sticks(diary(28, 4.6), (0, 3, 3.0))) == (23, "cut_after_low")


def test_a_dose_that_causes_no_low_is_not_worn_down_by_caution():
    record = diary(40, 7.6, hour=7.2)
    assert next_dose(record) == (40, "keep_usual_dose")
    dipping = with_sensor(record, 7.6, dips=[(1, 16, 20, 3.5)])
    assert next_dose(dipping)[0] < 40


@pytest.mark.parametrize("hour", [22, 3, 7, 9.9, 15])
def test_a_low_finger_stick_cuts_the_dose(hour):
    assert next_dose(with_sticks(diary(40), (2, hour, 3.8))) == (34, "cut_after_low")
    assert next_dose(with_sticks(diary(40), (4, hour, 3.9)))[0] >= 40


@pytest.mark.parametrize(
    ("hour", "mmol_l", "dose_u"),
    [(22, 3.8, 34), (9.9, 3.8, 34), (15, 2.9, 34), (21.9, 3.0, 40), (10, 3.0, 40)],
)
def test_with_boluses_a_mild_low_by_day_only_stops_a_rise(hour, mmol_l, dose_u):
    assert next_dose(with_sticks(with_boluses(diary(40)), (2, hour, mmol_l)))[0] == dose_u


@pytest.mark.parametrize(
    ("usual_u", "cut_u"),
    [(100, 85), (40, 34), (18, 15), (15, 12), (14, 12), (10, 8.5), (4, 3.5), (2, 1.5)],
)
def test_a_cut_is_10_to_20_percent_where_a_pen_allows(usual_u, cut_u):
    result = estimate_dose(with_sticks(diary(usual_u), (0, 3, 2.5)))
    assert result.start_u_per_day == result.maintenance_u_per_day == cut_u
    assert estimate_dose(diary(usual_u), max_step_u=0).plan[0].cut_to_u_per_day == cut_u


def test_a_cut_never_ends_on_nothing_nor_on_more():
    assert next_dose(with_sticks(diary(0.5), (0, 3, 2.5)))[0] == 0.5
    assert next_dose(with_sticks(diary(0.3), (0, 3, 2.5)))[0] == 0.3


def test_a_low_cuts_for_seven_days_and_stops_rises_for_fourteen():
    def after(days_ago, hour):
        return next_dose(with_sticks(diary(40, days=21), (days_ago, hour, 2.8)))

    assert after(7, 8) == (34, "cut_after_low")
    assert after(7, 6) == after(14, 8) == (40, "below_dose_of_low")
    assert after(14, 6) == (48, "largest_step")


def test_the_cut_is_made_once_and_from_the_dose_of_the_low():
    def after(doses):
        return next_dose(with_sticks(diary([40] * 8 + doses), (len(doses), 3, 2.8)))[0]

    assert after([36] * 4) == 36
    assert after([30] * 4) == 30
    assert after([36.5] * 4) == after([44] * 4) == 34


def test_the_dose_of_a_low_is_not_reached_again_for_two_weeks():
    result = estimate_dose(with_sticks(diary([40] * 8 + [34] * 10), (10, 3, 2.8)))
    assert (result.start_u_per_day, result.maintenance_u_per_day) == (39, 39)
    assert result.limited_by == ("below_dose_of_low",)


def test_of_several_lows_the_one_on_the_lowest_dose_counts():
    record = with_sticks(diary([30] * 8 + [34] * 4), (5, 3, 2.8), (1, 3, 2.8))
    assert next_dose(record)[0] == 25
    record = with_sticks(diary([40] * 4 + [36] * 3 + [30] * 8), (12, 3, 2.8), (9, 3, 2.8))
    assert next_dose(record)[0] == 35


@pytest.mark.parametrize(("last_u", "next_u"), [(28, 28), (15, 15), (14, 51), (150, 51)])
def test_after_a_low_a_large_cut_is_taken_as_meant(last_u, next_u):
    assert next_dose(with_sticks(diary([60] * 9 + [last_u]), (1, 3, 2.3)))[0] == next_u


def test_a_large_cut_of_a_weekly_insulin_is_taken_as_meant():
    record = diary([280] * 3 + [70], insulin="icodec", every=7)
    assert estimate_dose(with_sticks(record, (1, 3, 2.3))).injections[0].units == 70


def test_the_dose_of_a_low_is_that_of_the_regimen_at_the_time():
    def after(mornings, evenings):
        injected = [(12 - n, 7.5, u) for n, u in enumerate(mornings) if u]
        return next_dose(with_sticks(with_injections(diary(evenings), *injected), (6, 3, 2.8)))[0]

    assert after([0] * 7 + [20] * 5, [40] * 7 + [20] * 5) == 34
    assert after([20] * 6 + [0] * 6, [20] * 6 + [32] * 6) == 32


def test_a_low_grows_old_only_while_glucose_is_read():
    record = with_sticks(diary(40), (2, 3, 2.8))
    filled_in = with_injections(record, *[(-n, 22, 40) for n in range(10)])
    misdated = with_injections(with_sticks(record, (-9, 7, 13), (-10, 7, 13)), (-9, 22, 40))
    for result in map(estimate_dose, (filled_in, misdated)):
        assert (result.start_u_per_day, result.alerts[0].code) == (34, "very_low_glucose")


def test_a_low_from_before_the_first_logged_dose_counts():
    assert next_dose(with_sticks(diary([40] * 3), (5, 3, 2.8)))[0] == 34


def test_a_chosen_period_cannot_hide_a_low():
    assert next_dose(with_sticks(diary(40), (6, 3, 2.8)).window(last="4d"))[0] == 34


@pytest.mark.parametrize(
    ("dips", "dose_u"),
    [
        ([(5, 3, 45, 3.5)], 34),
        ([(5, 3, 40, 3.5)], 48),
        ([(5, 21.5, 45, 3.5)], 34),
        ([(5, 14, 120, 3.5)], 34),
        ([(5, 14, 115, 3.5)], 48),
        ([(5, 3, 25, 3.5), (5, 3 + 35 / 60, 10, 3.5)], 34),
        ([(5, 3, 25, 3.5), (5, 3 + 40 / 60, 10, 3.5)], 48),
        ([(5, 14, 15, 2.9), (3, 14, 15, 2.9)], 34),
        ([(5, 14, 15, 2.9), (4, 14, 15, 3.5), (3, 14, 15, 2.9)], 34),
        ([(5, 14, 15, 2.9), (3, 14, 15, 3.0)], 48),
        ([(5, 14, 15, 3.0), (3, 14, 15, 2.9)], 48),
        ([(5, 14, 15, 2.9), (3, 14, 20, 3.5), (3, 14, 10, 2.9)], 48),
        ([(10, 15, 15, 2.9), (3, 14, 15, 2.9)], 34),
        ([(10, 13, 15, 2.9), (3, 14, 15, 2.9)], 48),
        ([(2, 8, 15, 3.5)], 40),
        ([(2, 8, 10, 3.5)], 48),
        ([(2, 6, 15, 3.5)], 48),
    ],
)
def test_sensor_lows_count_by_depth_length_and_repetition(dips, dose_u):
    assert next_dose(with_sensor(diary(40), dips=dips))[0] == dose_u


def test_a_pair_of_sensor_lows_stops_rises_until_the_later_is_two_weeks_old():
    dips = [(20, 14, 15, 2.9), (14, 14, 15, 2.9)]
    assert next_dose(with_sensor(diary(40, days=22), dips=dips, days=22))[0] == 40


def test_a_sensor_that_reads_every_quarter_hour_and_one_that_says_low():
    assert next_dose(with_sensor(diary(40), dips=[(5, 3, 45, 3.5)], every_min=15))[0] == 34
    assert next_dose(with_sensor(diary(40), dips=[(5, 3, 30, 3.5)], every_min=15))[0] == 48
    assert next_dose(with_sensor(diary(40), dips=[(1, 14, 14, 3.5)], every_min=1))[0] == 48
    assert next_dose(with_sensor(diary(40), dips=[(1, 14, 15, 3.5)], every_min=1))[0] == 40
    one_of_each = with_sensor(diary(40), dips=[(1, 14, 15, 3.5)], every_min=15)
    assert next_dose(plus(one_of_each, "out_of_range", (1, 14.3, -1)))[0] == 40
    marks = [(days, 14 + n / 12, -1) for days in (5, 3) for n in range(3)]
    assert next_dose(plus(with_sensor(diary(40)), "out_of_range", *marks))[0] == 34


def test_a_finger_stick_overrules_only_a_mild_sensor_low():
    def checked(minutes, hour, mmol_l=5.0):
        record = with_sensor(with_boluses(diary(40)), dips=[(1, 12, minutes, 3.5)])
        return next_dose(with_sticks(record, (1, hour, mmol_l)))

    assert checked(20, 12.25)[0] == checked(20, 11.7)[0] == 46
    assert checked(20, 11.6) == checked(20, 12.3) == checked(20, 12.1, 3.8) == (40, "recent_low")
    assert checked(130, 12.25)[0] == 34
    deep = with_sensor(with_boluses(diary(40)), dips=[(1, 12, 20, 2.4)])
    assert next_dose(with_sticks(deep, (1, 12.25, 5.0))) == (40, "recent_low")


def test_three_mornings_near_a_low_cut_the_dose_once():
    def after(mornings, doses=()):
        fasting = [13] * 10 + mornings + [13] * len(doses)
        return estimate_dose(diary([40] * 12 + list(doses), fasting))

    assert after([4.3, 4.4, 4.4]).alerts[0].code == "low_mornings"
    cut = after([4.3, 4.4, 4.4], [40] * 6)
    assert (cut.start_u_per_day, cut.alerts[0].code) == (34, "low_mornings")
    assert after([4.4, 4.4, 4.4], [40] * 6).start_u_per_day == 48
    assert after([4.3, 4.4, 4.4], [40] * 13).start_u_per_day == 40
    assert not after([4.3, 4.4, 4.4], [40] * 8).alerts
    eased = diary([40] * 12 + [34] * 6, [13] * 11 + [4.2] * 3 + [13] * 5)
    assert next_dose(eased)[0] == 34


@pytest.mark.parametrize(
    ("usual_u", "weight_kg", "morning", "bedtime", "stops"),
    [
        (44, None, 12, 16.1, True),
        (44, None, 12, 15.8, False),
        (41, None, 12, 16.1, True),
        (40, None, 12, 16.1, False),
        (44, 90, 12, 16.1, False),
        (30, None, 12, 18.0, True),
        (30, None, 12, 17.8, False),
        (24, None, 12, 18.0, True),
        (23, None, 12, 18.0, False),
        (23, None, 7.8, 12.0, True),
        (23, None, 7.9, 12.0, False),
        (44, None, 8, 10.9, True),
        (44, None, 8, 10.7, False),
    ],
)
def test_a_large_overnight_fall_stops_rises(usual_u, weight_kg, morning, bedtime, stops):
    record = with_sticks(diary(usual_u, morning), (1, 21.5, bedtime), (6, 24.5, bedtime))
    result = estimate_dose(record, weight_kg=weight_kg)
    assert ("overnight_fall" in [alert.code for alert in result.alerts]) == stops
    assert (result.maintenance_u_per_day == usual_u) == stops


def test_one_night_or_an_old_one_shows_no_overnight_fall():
    assert next_dose(with_sticks(diary(44), (1, 22.5, 21)))[0] == 52
    assert next_dose(with_sticks(diary(44), (1, 22.5, 21), (9, 22.5, 21)))[0] == 52
    assert next_dose(with_sticks(diary(44), (1, 19.5, 21), (2, 19.5, 21)))[0] == 52
    late_dinners = [(days, 23, 60, 20.0) for days in range(1, 8)]
    assert next_dose(with_sensor(diary(44), dips=late_dinners)) == (44, "overnight_fall")


@pytest.mark.parametrize(
    ("doses", "extra", "holds"),
    [
        ([30] * 9 + [None], [], True),
        ([30] * 9 + [None, 30], [], False),
        ([30] * 9 + [None], [(0, 6, 30)], True),
        ([30] * 9, [(0, 6, 30)], True),
        ([30] * 9, [(3, 9, 10)], True),
        ([30] * 9, [(3, 6, 10)], False),
        ([30] * 9 + [82, 30, 30], [], True),
        ([30] * 9 + [82, 30, 30, 30], [], False),
    ],
)
def test_irregular_doses_stop_a_rise_for_a_while(doses, extra, holds):
    record = with_injections(diary(doses), *extra)
    assert next_dose(record) == ((30, "irregular_doses") if holds else (36, "largest_step"))


@pytest.mark.parametrize(("hour", "holds"), [(6, True), (2, False)])
def test_a_missed_injection_stops_a_rise_for_28_hours_from_when_it_was_due(hour, holds):
    record = diary([30] * 9 + [None], 18.0, hour=hour)
    assert ("irregular_doses" in next_dose(with_injections(record, (0, hour, 30)))) == holds


def test_an_injection_is_not_moved_and_raised_at_once():
    assert next_dose(diary(30), inject_at="17:55") == (30, "irregular_doses")
    assert next_dose(diary(30), inject_at="18:00")[0] == 36


def test_a_step_is_smaller_where_a_steep_response_could_make_it_too_much():
    record = diary([0] * 5 + [8] * 3 + [12] * 6, [13] * 6 + [11] * 3 + [9] * 6, "degludec")
    assert 12 < estimate_dose(record).start_u_per_day < 16


def test_a_doubtful_entry_stops_a_rise_for_three_days():
    assert next_dose(plus(diary(30), "other_unit_mmol_l", (3, 8, 9))) == (30, "doubtful_entry")
    assert next_dose(plus(diary(30), "other_unit_mmol_l", (3, 6, 9)))[0] == 36


def test_a_rise_needs_a_fasting_reading_in_the_last_three_days():
    def unread(days):
        return with_sticks(diary(30, [13] * 10 + [None] * days), (0, 6 + 0.9, 13)).until(at(0, 3))

    evening = [(1, 23, 13)]
    assert next_dose(with_sticks(unread(4), *evening)) == (30, "no_fasting_reading")
    assert next_dose(with_sticks(unread(3), *evening))[0] == 36
    rates = series([(at(days_ago, 7), 0.5) for days_ago in range(10)])
    pumping = replace(with_sticks(unread(4), *evening), basal_u_per_h=rates, long_acting_u=Series())
    assert next_dose(pumping) == (12, "no_fasting_reading")


def test_mornings_near_the_target_or_one_under_the_range_stop_a_rise():
    assert next_dose(diary(30, [13] * 12 + [6.6, 6.9, 7.2])) == (30, "fasting_at_target")
    assert next_dose(diary(30, [13] * 12 + [6.8, 7.1, 7.4]))[0] > 30
    assert next_dose(diary(30, [13] * 13 + [4.3, 13])) == (30, "fasting_at_target")
    assert next_dose(diary(30, [13] * 13 + [4.4, 13]))[0] == 36
    assert estimate_dose(diary(30), target_mmol_l=7).plan[0].hold_below_mmol_l == 8.2


def test_the_first_dose_keeps_to_the_label():
    record = diary([0, 0, 0], 20.0)
    assert next_dose(record) == (10, "first_dose")
    assert next_dose(record, weight_kg=40) == (8, "first_dose")
    assert next_dose(record, weight_kg=150)[0] > 10
    for insulin in ("icodec", "Xultophy"):
        named = replace(record, long_acting_insulin=insulin)
        assert next_dose(named, weight_kg=120)[0] == pytest.approx(10)


def test_nobody_is_started_on_insulin_in_range_or_after_a_low():
    assert next_dose(diary([0, 0, 0], 7.1)) == (0, "no_insulin_needed")
    assert next_dose(diary([0, 0, 0], 7.4))[0] > 0
    assert next_dose(diary([0, 0, 0], 7.9), target_mmol_l=8)[0] == 0
    assert next_dose(with_sticks(diary([0] * 12), (2, 3, 2.8)))[0] == 0
    assert next_dose(with_sticks(diary([0] * 12), (10, 3, 2.8))) == (0, "below_dose_of_low")


def test_three_quarters_is_never_undone():
    for record in (pump_record(), diary(40, 6.5), with_boluses(diary(40, 5.5))):
        result = estimate_dose(record, three_quarters=True)
        assert 0.7 < result.maintenance_u_per_day / result.estimate_u_per_day <= 0.75
        assert "three_quarters" in result.limited_by


def test_coming_off_the_pump():
    def flat(rate, **body):
        return pump_frame(gain=0, start_u_per_h=rate, hours=72, **body)

    weak = flat(1 / 6, untreated=16, true_dose_u=100)
    assert next_dose(Record.from_frame(weak)) == (8, "coming_off_pump")
    assert next_dose(Record.from_frame(weak), max_step_u=3)[0] == 7
    bolusing = with_events(flat(1 / 3, untreated=16, true_dose_u=100), "bolus_u", 1, 1, 25, 49)
    assert next_dose(Record.from_frame(bolusing))[0] == 9

    result = estimate_dose(pump_record())
    assert result.usual_u_per_day < result.start_u_per_day + 1
    peak_u = result.maintenance_u_per_day / 1.25
    assert result.start_u_per_day <= max(peak_u + 1, result.usual_u_per_day)
    assert result.start_u_per_day < result.maintenance_u_per_day


def test_the_first_injection_of_a_peaked_insulin_is_smaller():
    record = pump_record(hours=24)
    flat, peaked = (
        estimate_dose(replace(record, long_acting_insulin=n)) for n in ("icodec", "nph")
    )
    assert "coming_off_pump" in peaked.limited_by
    assert peaked.start_u_per_day <= peaked.maintenance_u_per_day / 1.5 < flat.start_u_per_day


def test_near_the_target_the_first_injection_is_less_than_the_pump_gave():
    record = pump_record(gain=0, start_u_per_h=1.5, hours=72, untreated=14, true_dose_u=40)
    assert 28 <= estimate_dose(record).start_u_per_day < 36
    last_min = record.span_min[1]
    stopped = series([(record.span_min[0], 1.5), (last_min - 600, 0)])
    assert next_dose(replace(record, basal_u_per_h=stopped)) == (28, "uncertain_response")


def test_the_fall_from_a_pump_is_half_at_most():
    record = pump_record(gain=0, start_u_per_h=1, hours=72, untreated=6.5, true_dose_u=12)
    assert next_dose(record, target_mmol_l=10) == (12, "largest_fall")


@pytest.mark.parametrize(("hours", "holds"), [(11.5, False), (12.5, True)])
def test_a_pump_that_has_stopped_is_not_gone_beyond(hours, holds):
    frame = pump_frame(gain=0, start_u_per_h=0.5, hours=85, untreated=16, true_dose_u=100)
    record = Record.from_frame(with_events(frame, "carbs_g", 50, 5, 29, 53, 77))
    first_min, last_min = record.span_min
    rates = Series(np.array([first_min, last_min - 60 * hours]), np.array([0.5, 0]))
    result = estimate_dose(replace(record, basal_u_per_h=rates))
    assert (result.start_u_per_day == 12) == holds
    assert ("injections_stopped" in [alert.code for alert in result.alerts]) == holds


def test_a_low_on_the_pump_holds_down_the_injections_after_it():
    rates = series([(at(9, 7), 1.0), (at(4, 22), 0.0)])
    record = replace(with_sticks(diary([24] * 4, [13] * 10), (5, 3, 2.8)), basal_u_per_h=rates)
    assert next_dose(record)[0] == 20
    assert next_dose(replace(record, long_acting_u=diary([28] * 4).long_acting_u))[0] == 20
    premixed = replace(record, long_acting_insulin="NovoMix 30")  # 24 U of basal are in 34 U
    assert next_dose(premixed)[0] == 29


def test_the_manual_has_every_rule_limit_and_alert():
    page = (Path(__file__).parents[2] / "docs/safety-policy.md").read_text()
    rules = [rule.name for rule in policy.RULES]
    assert re.findall(r"^\| `(\w+)` \|", page.split("## The rules")[1], re.M)[: len(rules)] == rules
    assert all(f"`{code}`" in page for code in (*alerts.ORDER, *Kind))
    rows = [f"| {limit.name} | {limit.value:g} {limit.unit} | {limit.source} |" for limit in TABLE]
    assert page.split("| Limit | Value | Source |")[1].strip().splitlines()[1:] == rows
