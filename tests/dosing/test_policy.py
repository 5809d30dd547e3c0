"""Each rule and limit of the safety policy, on both sides of its edge. Lows are in test_lows.py.

These ask the policy what it allows, so the model's tuning has no part in them.
"""

from dataclasses import replace

import pytest
from dosing.cases import (
    alerts_of,
    answer,
    at,
    diary,
    during_study,
    each_allowed,
    highest,
    highest_on_sheet,
    lowest,
    plus,
    pump_record,
    series,
    situation,
    switched,
    twice_daily,
    weekly,
    with_boluses,
    with_injections,
    with_sensor,
    with_sticks,
)

from dosefit.dosing.safety import policy
from dosefit.record import Series


@pytest.mark.parametrize(
    ("usual_u", "highest_u"), [(2, 4), (10, 14), (20, 24), (30, 36), (39, 46), (60, 68)]
)
def test_a_rise_is_four_units_or_a_fifth_and_never_over_eight_or_double(usual_u, highest_u):
    assert highest(diary(usual_u)) == (highest_u, "largest_step")


@pytest.mark.parametrize(("weekly_u", "highest_u"), [(70, 100), (200, 240), (150, 180), (400, 450)])
def test_a_weekly_rise_is_30_units_or_a_fifth_in_steps_of_ten(weekly_u, highest_u):
    assert highest(weekly(weekly_u)) == (highest_u, "largest_step")


def test_max_step_lowers_every_rise_and_raises_none():
    assert [highest(diary(30), max_step_u=u)[0] for u in (0, 2, 20)] == [30, 32, 36]
    assert highest(weekly(200), max_step_u=10)[0] == 210


def test_two_injections_share_a_step_and_the_evenings_gets_the_odd_unit():
    assert each_allowed(twice_daily([24] * 8, [16] * 8, dinner=13)) == [28, 20]
    assert each_allowed(twice_daily([20] * 8, [16] * 8, dinner=13)) == [23, 20]


def test_each_of_two_injections_goes_by_its_own_reading():
    def allowed(**readings):
        return each_allowed(twice_daily([24] * 8, [16] * 8, **readings))

    assert allowed(fasting=13) == allowed(fasting=13, dinner=6.3) == [24, 20]
    assert allowed(fasting=6.3, dinner=6.5) == [28, 16]


def test_the_first_of_three_injections_has_no_reading_and_no_part_in_a_rise():
    lunches = [(n + 1, 12.5, 8) for n in range(8)]
    record = with_injections(twice_daily([20] * 8, [12] * 8, dinner=13), *lunches)
    assert each_allowed(record) == [20, 12, 16]


@pytest.mark.parametrize(("insulin", "days"), [("nph", 3), ("glargine", 3), ("degludec", 4)])
def test_a_rise_waits_for_the_insulins_steady_state_and_three_days_at_least(insulin, days):
    early, due = (diary([26] * 8 + [30] * n, insulin=insulin) for n in (days - 1, days))
    assert highest(early) == (30, "wait_for_steady_state")
    assert highest(due) == (36, "largest_step")


def test_a_weekly_insulin_may_rise_each_week():
    assert highest(weekly([180, 180, 180, 200])) == (240, "largest_step")


@pytest.mark.parametrize(
    ("days_ago", "allowed"), [(1, (200, "wait_for_steady_state")), (4, (240, "largest_step"))]
)
def test_a_new_weekly_dose_is_not_judged_by_the_mornings_before_it(days_ago, allowed):
    rows = [(days_ago + 7 * week, 22, 180 if week else 200) for week in range(4)]
    assert highest(with_injections(diary([None] * 28, insulin="icodec"), *rows)) == allowed


def test_a_missed_day_and_a_new_insulin_do_not_count_towards_steady_state():
    assert highest(diary([26] * 8 + [30, None, 30]))[0] == 30
    assert highest(diary([30] * 8 + [None] * 2 + [30] * 2)) == (30, "wait_for_steady_state")
    assert highest(diary([30] * 8 + [None] + [30] * 2))[0] == 36
    new_insulin = switched(diary(30, insulin="degludec"), "glargine", last=3)
    assert highest(new_insulin) == (30, "wait_for_steady_state")


def test_mealtime_insulin_keeps_changes_within_15_percent():
    assert highest(with_boluses(diary(40))) == (46, "largest_step")
    assert highest(with_boluses(diary(4))) == (5, "largest_step")
    assert lowest(with_boluses(diary(40, 4.5))) == 34
    assert highest(plus(diary(40), "bolus_u", (1, 12, 4), (7, 3, 4)))[0] == 48


def test_premix_rises_by_a_tenth_and_its_fast_part_is_no_mealtime_insulin():
    record = diary(35, 4.5, insulin="NovoMix 30")  # the basal part of 50 U
    assert lowest(plus(record, "bolus_u", *[(n + 1, 22, 15) for n in range(14)])) == 40
    assert lowest(with_boluses(record)) == 43
    assert highest(diary(35, insulin="NovoMix 30")) == (55, "largest_step")


@pytest.mark.parametrize(
    ("hour", "by_dinner"), [(7.5, True), (13.5, True), (14, False), (2, False)]
)
def test_one_premix_by_day_goes_by_the_reading_before_dinner(hour, by_dinner):
    record = with_sticks(diary(35, insulin="NovoMix 30", hour=hour), (1, 17, 6))
    assert situation(record).injections[0].recent_mmol_l == ([6] if by_dinner else [13] * 3)


def test_the_labels_maximum():
    assert highest(weekly(690), weight_kg=120) == (700, "label_maximum")


def test_the_prescribed_maximum_is_shared_and_also_lowers_a_dose():
    assert highest(diary(30), most_u=33) == (33, "prescribed_maximum")
    assert highest(diary(30), most_u=20) == (20, "prescribed_maximum")
    record = twice_daily([24] * 8, [16] * 8, dinner=13)
    assert each_allowed(record, most_u=45) == [26, 19]
    assert each_allowed(record, most_u=30) == [18, 12]
    assert highest(diary(30), tables=[{"rows": [], "most_u": 25}]) == (25, "prescribed_maximum")


def test_a_very_high_dose_is_not_raised_unless_the_prescriber_allows_it():
    assert highest(diary(92)) == (96, "very_high_dose")
    assert highest(diary(110)) == (110, "very_high_dose")
    assert highest(diary(58), weight_kg=50) == (60, "very_high_dose")
    assert highest(diary(110), most_u=150) == (118, "largest_step")
    assert highest_on_sheet(weekly(200), weight_kg=50) == 420
    assert highest_on_sheet(diary(35, insulin="NovoMix 30"), weight_kg=70) == 120


def test_without_a_low_the_dose_falls_by_a_fifth_at_most():
    assert [lowest(diary(usual_u, 4.5)) for usual_u in (40, 11, 2)] == [32, 9, 2]


def test_a_fall_that_has_not_yet_acted_is_part_of_the_next():
    assert [lowest(diary([40] * 9 + [36] * days, 4.5)) for days in (1, 2, 3)] == [32, 32, 29]
    assert lowest(weekly([200, 200, 200, 180], 4.5)) == 150
    assert lowest(diary(40, 4.5), current_dose={"22:00": 30}) == 24


def test_a_dose_that_holds_glucose_a_little_under_the_target_is_kept():
    assert [lowest(diary(40, fasting)) for fasting in (5.21, 5.19)] == [40, 32]
    assert lowest(diary(40, 6.3), target_mmol_l=7) == 32
    assert lowest(with_sensor(diary(40), 7.6)) == 40
    assert lowest(with_sensor(diary(40), 7.6, dips=[(1, 16, 20, 3.5)])) == 32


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
        (23, None, 7, 12.0, False),
        (44, None, 8, 10.9, True),
        (44, None, 8, 10.7, False),
    ],
)
def test_a_large_overnight_fall_stops_rises(usual_u, weight_kg, morning, bedtime, stops):
    record = with_sticks(diary(usual_u, morning), (1, 21.5, bedtime), (6, 24.5, bedtime))
    assert (highest_on_sheet(record, weight_kg=weight_kg) == usual_u) == stops


def test_one_night_or_an_old_one_shows_no_overnight_fall():
    assert highest(with_sticks(diary(44), (1, 22.5, 21)))[0] == 52
    assert highest(with_sticks(diary(44), (1, 22.5, 21), (9, 22.5, 21)))[0] == 52
    assert highest(with_sticks(diary(44), (1, 19.5, 21), (2, 19.5, 21)))[0] == 52
    late_dinners = [(days, 23, 60, 20.0) for days in range(1, 8)]
    assert highest(with_sensor(diary(44), dips=late_dinners)) == (44, "overnight_fall")


def test_an_overnight_fall_holds_only_the_injection_that_goes_by_fasting():
    record = twice_daily([24] * 8, [16] * 8, dinner=13)
    assert each_allowed(with_sticks(record, (1, 22.5, 21), (2, 22.5, 21))) == [28, 16]


@pytest.mark.parametrize(
    ("morning", "by_day", "days_ago", "stops"),
    [
        (6.9, 10.9, (1, 3, 6), True),
        (7.1, 10.9, (1, 3, 6), False),
        (6.9, 10.7, (1, 3, 6), False),
        (6.9, 10.9, (1, 3, 8), False),
    ],
)
def test_good_mornings_with_high_days_stop_rises(morning, by_day, days_ago, stops):
    record = with_sticks(diary(40, morning), *[(days, 14, by_day) for days in days_ago])
    assert highest(record) == ((40, "high_days") if stops else (48, "largest_step"))


def test_high_days_show_on_a_sensor_too_and_do_not_hold_a_morning_injection():
    days = [(n, 10, 170, 16 + n / 10) for n in range(1, 8)]
    days += [(n, 13, 170, 17 + n / 10) for n in range(1, 8)]
    assert highest(with_sensor(diary(40), 6.8, days)) == (40, "high_days")
    assert each_allowed(twice_daily([24] * 8, [16] * 8, fasting=6.9, dinner=13)) == [28, 20]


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
    dose_u, *rules = highest(with_injections(diary(doses), *extra))
    assert (dose_u, rules[0]) == ((30, "irregular_doses") if holds else (36, "largest_step"))


@pytest.mark.parametrize(("hour", "holds"), [(6, True), (2, False)])
def test_a_missed_injection_stops_a_rise_for_28_hours_from_when_it_was_due(hour, holds):
    record = diary([30] * 9 + [None], 18.0, hour=hour)
    assert ("irregular_doses" in highest(with_injections(record, (0, hour, 30)))) == holds


def test_an_injection_is_not_moved_and_raised_at_once():
    assert highest(diary(30), inject_at="17:55") == (30, "irregular_doses")
    assert highest(diary(30), inject_at="18:00")[0] == 36


def test_a_doubtful_entry_stops_a_rise_for_three_days():
    assert highest(plus(diary(30), "other_unit_mmol_l", (3, 8, 9))) == (30, "doubtful_entry")
    assert highest(plus(diary(30), "other_unit_mmol_l", (3, 6, 9)))[0] == 36


def test_a_rise_needs_a_fasting_reading_in_the_last_three_days():
    def unread(days):
        return with_sticks(diary(30, [13] * 10 + [None] * days), (0, 6 + 0.9, 13)).until(at(0, 3))

    evening = [(1, 23, 13)]
    assert highest(with_sticks(unread(4), *evening)) == (30, "no_fasting_reading")
    assert highest(with_sticks(unread(3), *evening))[0] == 36
    rates = series([(at(days_ago, 7), 0.5) for days_ago in range(10)])
    pumping = replace(with_sticks(unread(4), *evening), basal_u_per_h=rates, long_acting_u=Series())
    assert highest(pumping) == (12, "no_fasting_reading")


def test_mornings_near_the_target_or_one_under_the_range_stop_a_rise():
    assert highest(diary(30, [13] * 12 + [6.0, 6.3, 6.8])) == (30, "fasting_at_target")
    assert highest(diary(30, [13] * 12 + [6.1, 6.4, 6.8]))[0] == 36
    assert highest(diary(30, 7.5), target_mmol_l=7) == (30, "fasting_at_target")
    assert highest(diary(30, [13] * 13 + [4.3, 13])) == (30, "fasting_at_target")
    assert highest(diary(30, [13] * 13 + [4.4, 13]))[0] == 36


def test_an_option_that_contradicts_the_file_stops_rises():
    record = replace(diary(30), conflicts=("The file names another insulin.",))
    assert (highest(record), highest_on_sheet(record)) == ((30, "option_conflict"), 30)


@pytest.mark.parametrize(
    ("insulin", "weight_kg", "first_u"),
    [
        ("glargine", None, 10),
        ("glargine", 40, 8),
        ("glargine", 110, 22),
        ("glargine", 200, 30),
        ("icodec", 120, 70),
        ("NovoMix 30", None, 10),
    ],
)
def test_the_first_dose_keeps_to_the_label(insulin, weight_kg, first_u):
    record = diary([0, 0, 0], 20.0, insulin)
    assert highest(record, weight_kg=weight_kg) == (first_u, "first_dose")
    assert 0 < sum(one.units for one in answer(record, weight_kg=weight_kg).injections) <= first_u


def test_nobody_is_started_on_insulin_in_range_or_without_a_recent_reading():
    assert highest(diary([0, 0, 0], 7.1)) == (0, "no_insulin_needed")
    assert highest(diary([0, 0, 0], 7.3))[0] == 10
    assert highest(diary([0, 0, 0], 7.9), target_mmol_l=8)[0] == 0
    assert "no_fasting_reading" in highest(diary([0] * 8, [13] * 4 + [None] * 5))


def test_coming_off_the_pump():
    weak = pump_record(72, 0, 1 / 3, untreated=16, true_dose_u=100)
    assert highest(weak) == (16, "coming_off_pump")
    assert highest(weak, max_step_u=3)[0] == 11
    assert highest(during_study(weak, "bolus_u", 1, 1, 25, 49))[0] == 9
    assert lowest(pump_record(72, 0, 1)) == 12


@pytest.mark.parametrize(("hours", "holds"), [(11.5, False), (12.5, True)])
def test_a_pump_that_has_stopped_is_not_gone_beyond(hours, holds):
    record = pump_record(85, 0, 0.5, untreated=16, true_dose_u=100)
    first_min, last_min = record.span_min
    record = replace(record, basal_u_per_h=series([(first_min, 0.5), (last_min - 60 * hours, 0)]))
    assert highest(record) == ((12, "irregular_doses") if holds else (24, "coming_off_pump"))
    assert ("injections_stopped" in alerts_of(record)) == holds


def test_the_rules_that_bind_are_named():
    def binding(record, wanted_u, in_the_end_u):
        now = situation(record, most_u=60)
        return policy.Bounds(now, now.injections[0]).binding(wanted_u, in_the_end_u)

    assert binding(diary(40), 44, 50) == []
    assert binding(diary(40), 50, 50) == ["largest_step"]
    assert binding(diary(40), 44, 70) == ["prescribed_maximum"]
    assert binding(diary(40), 30, 30) == ["keep_usual_dose"]
    assert binding(diary(40, 4.5), 20, 20) == ["largest_fall"]
    assert binding(diary(40, 4.5), 36, 36) == []
    low = with_sticks(diary(40, 4.6), (0, 3, 3.0))
    assert binding(low, 50, 50) == binding(low, 34, 34) == ["cut_after_low"]
