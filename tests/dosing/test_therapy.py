"""Reading the regimen from a diary."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    answer,
    at,
    diary,
    during_study,
    highest,
    named,
    plus,
    pump_record,
    series,
    situation,
    switched,
    twice_daily,
    weekly,
    with_injections,
    with_sticks,
)

from dosefit import InputError
from dosefit.core.errors import NoAnswerError
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.record.pump import PumpSettings

UNCLEAR = ("unclear_regimen",)


def read_as(record, **prescribed):
    """The usual dose a day and each kind of the last week that is not usual, or why not."""
    try:
        now = situation(record, **prescribed)
    except NoAnswerError as error:
        return (error.reason,)
    doses = now.therapy.doses_since(now.days_ago_min(7 * now.therapy.days))
    return now.therapy.regimen.u_per_day, *(dose.kind for dose in doses if dose.kind != "usual")


def regimen(record, **prescribed):
    usual = situation(record, **prescribed).therapy.regimen.injections
    return [(one.time_of_day, one.units, one.insulin) for one in usual]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ([36], (36, "change")),
        ([37], (30, "suspect")),
        ([37] * 2, UNCLEAR),
        ([60] * 3, UNCLEAR),
        ([60] * 4, (60, "change")),
        ([60, 60, 68, 68], (68, "change", "change")),
        ([60] * 4 + [30], UNCLEAR),
        ([34, 24], (24, "change", "change")),
        ([34, 34, 24], UNCLEAR),
        ([37, 82], (30, "suspect", "suspect")),
        ([36, 42], (36, "change", "suspect")),
        ([36] * 4 + [42], (42, "change", "change")),
        ([23], (23, "change")),
        ([22], UNCLEAR),
        ([8], UNCLEAR),
        ([7], (30, "suspect")),
        ([3, 3], UNCLEAR),
        ([12] * 4, (12, "change")),
        ([24, 19], UNCLEAR),
        ([24, 30], (30, "change", "change")),
        ([12, 12, 30], (30, "suspect", "suspect")),
        ([None], (30, "missed")),
        ([0], (30, "missed")),
        ([None, 60], (30, "missed", "suspect")),
    ],
)
def test_a_new_dose_is_believed_within_a_step_or_after_four_days(last, expected):
    assert read_as(diary([30] * 9 + last)) == expected


def test_a_mistyped_first_dose_does_not_set_the_regimen():
    assert read_as(diary([82, 28, 28])) == (28, "suspect")
    assert read_as(diary([82, 28]))[0] == read_as(diary([28, 82]))[0] == 28
    assert read_as(diary([0, 0, 0, 31])) == UNCLEAR
    assert read_as(diary([0, 0, 0, 30])) == (30,)


@pytest.mark.parametrize(
    ("doses", "more", "expected", "time", "next_day"),
    [
        ([30] * 9 + [None], [(0, 2, 30)], (30,), "22:00", 0),
        ([30] * 9 + [None], [(0, 2.1, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None], [(0, 13.9, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None], [(0, 14.1, 30)], (30, "late"), "22:00", 1),
        ([30] * 9 + [None, 30], [(1, 7.5, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None] * 2, [(1, 8, 30), (0, 8, 30)], (30, "late", "late"), "22:00", 0),
        ([30] * 9, [(0, 8, 30)], (30, "moved"), "22:00", 1),
        ([30] * 9, [(0, 8, 12)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(1, 8, 30)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(0, 1, 30)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(1, 22.5, 30)], (30, "extra"), "22:00", 0),
    ],
)
def test_timing(doses, more, expected, time, next_day):
    record = with_injections(diary(doses), *more)
    result = answer(record)
    assert read_as(record) == expected
    assert result.injections[0].time_of_day == time
    assert record.clock.to_minutes(result.next_injection_at) == at(-next_day, int(time[:2]))


def test_an_injection_is_missed_once_it_is_four_hours_overdue():
    record = diary([30] * 9 + [None]).until(at(1, 12))
    assert read_as(with_sticks(record, (0, 1.9, 13))) == (30,)
    assert read_as(with_sticks(record, (0, 2.1, 13))) == (30, "missed")


@pytest.mark.parametrize(("days", "time"), [(3, "22:00"), (4, "08:00")])
def test_an_injection_moves_to_a_new_time_after_four_days(days, time):
    record = with_injections(
        diary([30] * 9 + [None] * days), *[(n + 1, 8, 30) for n in range(days)]
    )
    assert regimen(record) == [(time, 30, "glargine")]


def test_a_large_dose_in_two_shots_is_one_injection_unless_it_may_be_entered_twice():
    def split(first_u, second_u, hour=22.5):
        return with_injections(diary(first_u), *[(n + 1, hour, second_u) for n in range(14)])

    assert read_as(split(41, 40)) == (81,)
    assert read_as(split(41, 39)) == read_as(split(41, 40, 22.55)) == UNCLEAR
    assert read_as(split(50, 50)) == UNCLEAR
    assert read_as(split(50, 50), current_dose={"22:00": 100}) == (100,)


def test_an_injection_without_an_amount_is_suspect():
    record = replace(diary([30] * 9 + [None]), unsized_doses=series([(at(1, 22), 1)]))
    assert read_as(record) == (30, "suspect")
    assert "has no amount" in answer(record).alerts[0].message


def test_each_of_a_days_injections_is_named_with_its_own_insulin():
    record = twice_daily([24] * 8, [16] * 8, "glargine")
    mornings = dict.fromkeys(record.long_acting_u.t_min[::2].tolist(), "nph")
    result = answer(replace(record, other_long_acting=mornings), max_step_u=0)
    assert named(result) == [("07:30", 24, "nph"), ("22:00", 16, "glargine")]
    assert record.clock.to_minutes(result.next_injection_at) == at(0, 7.5)
    with pytest.raises(InputError, match="has 2 injections a day"):
        answer(record, inject_at="22:00")


def test_a_regimen_is_scaled_in_proportion():
    regimen = Regimen((Injection(420, 12, "nph"), Injection(1320, 8, "nph")))
    assert [one.units for one in regimen.scaled_to(30).injections] == [18, 12]


def test_a_weekly_step_is_believed_only_up_to_the_largest_rise():
    assert read_as(diary([140] * 3 + [170], insulin="icodec", every=7))[1:] == ("change",)
    assert read_as(diary([140] * 3 + [180], insulin="icodec", every=7))[1:] == ("suspect",)


def test_three_injections_a_day():
    lunches = [(n + 1, 12.5, 8) for n in range(8)]
    assert read_as(with_injections(twice_daily([16] * 8, [12] * 8), *lunches)) == (36,)


def test_a_missed_or_doubled_half_leaves_the_regimen_as_it_was():
    assert read_as(twice_daily([24] * 7 + [None], [16] * 8)) == (40, "missed")
    assert read_as(twice_daily([24] * 7 + [None], [16] * 7 + [40])) == (40, "missed", "suspect")


@pytest.mark.parametrize("days", range(1, 8))
def test_a_switch_between_once_and_twice_daily_never_adds_the_two_up(days):
    to_once = twice_daily([20] * 8 + [None] * days, [20] * 8 + [40] * days)
    to_twice = twice_daily([None] * 8 + [20] * days, [40] * 8 + [20] * days)
    for record, injections in ((to_once, 1), (to_twice, 2)):
        if days > 4 or read_as(record) != UNCLEAR:
            assert read_as(record)[0] == 40
        assert days <= 4 or len(regimen(record)) == injections


@pytest.mark.parametrize(("days", "usual_u"), [(4, 40), (5, 20)])
def test_an_injection_is_dropped_once_it_is_left_out_for_over_four_days(days, usual_u):
    assert read_as(twice_daily([20] * 20 + [None] * days, [20] * (20 + days)))[0] == usual_u


def test_a_chosen_period_does_not_change_the_regimen():
    record = diary([30] * 9 + [82])
    assert read_as(record.window(last="2d")) == read_as(record) == (30, "suspect")


def test_twice_daily_injections_have_stopped_after_four_whole_days():
    for mornings, stopped in (([20] * 9 + [None] * 3, False), ([20] * 8 + [None] * 4, True)):
        sticks = [(n, 7, 6.0) for n in range(5)]
        record = with_sticks(twice_daily(mornings, [20] * 8 + [None] * 4), *sticks)
        assert (answer(record).reason == "injections_stopped") == stopped


def test_twice_daily_times_may_wander_by_an_hour_or_two():
    wander = [0, 0.9, -0.7, 0.4, -0.9, 0.8, -0.3, 0.6]
    rows = [(n + 1, hour + h, u) for n, h in enumerate(wander) for hour, u in ((8, 24), (19, 16))]
    assert read_as(with_injections(diary([None] * 8), *rows)) == (40,)


def test_joining_two_entries_loses_no_other():
    result = answer(with_injections(diary([90, 90, 50]), (1, 22.1, 40)))
    assert [one.units for one in result.recent_injections] == [90, 90, 90]


def with_last_as(record, insulin):
    return replace(record, other_long_acting={record.long_acting_u.t_min[-1]: insulin})


def entered_again(usual_u, again_u, *days_ago):
    return with_injections(diary(usual_u), *[(days, 22.1, again_u) for days in days_ago])


@pytest.mark.parametrize(
    ("record", "refused"),
    [
        (entered_again(30, 30, 1), False),
        (entered_again(30, 30, 1, 4), False),
        (with_injections(diary([30] * 12 + [None, 30]), (1, 22.1, 30), (4, 22.1, 30)), False),
        (entered_again(30, 30, 1, 4, 6), True),
        (entered_again(40, 40, *range(1, 15)), True),
        (entered_again(41, 40, *range(1, 15)), False),
        (with_last_as(entered_again(50, 40, *range(1, 15)), "nph"), True),
        (with_sticks(twice_daily([20] * 9 + [None], [20] * 9 + [24]), (0, 12, 13)), False),
        (twice_daily([20] * 7 + [None] * 3, [20] * 9 + [24]), True),
        (twice_daily([20] * 9 + [24], [20] * 9 + [24]), False),
        (twice_daily([10] * 9 + [14], [10] * 9 + [14]), True),
        (twice_daily([10] * 9 + [14] * 2, [10] * 9 + [14] * 2), False),
        (entered_again(30, 30, 5, 6, 7), False),
        (entered_again(30, 30, 4, 6, 7), True),
        (with_sticks(twice_daily([20] * 9 + [None], [20] * 10), (0, 12, 13)), False),
        (twice_daily([20] * 9 + [None], [20] * 9 + [22]), False),
        (with_injections(diary([60] * 9 + [26]), (1, 8, 34), (0, 7, 34)), True),
        (with_last_as(twice_daily([20] * 8, [20] * 8), "glargine"), True),
        (with_last_as(diary(30), "NovoMix 30"), True),
    ],
)
def test_a_diary_that_could_mean_two_regimens_is_refused(record, refused):
    assert (read_as(record) == UNCLEAR) == refused


@pytest.mark.parametrize("slip", range(8))
def test_a_slip_of_am_and_pm_does_not_move_an_injection(slip):
    rows = [(n, hour, units) for n in range(1, 9) for hour, units in ((8.1, 24), (18, 16))]
    days_ago, hour, units = rows[slip]
    rows[slip] = days_ago, (hour + 12) % 24, units
    result = answer(with_injections(diary([None] * 8), *rows), max_step_u=0)
    assert named(result) == [("08:05", 24, "glargine"), ("18:00", 16, "glargine")]


def test_injections_take_over_from_a_pump_whose_log_has_no_closing_zero():
    rates = series([(at(12, 7), 1.0), (at(10, 7), 1.1)])
    record = with_sticks(replace(diary([14] * 7), basal_u_per_h=rates), (0, 12, 13))
    assert read_as(record) == (14,)


@pytest.mark.parametrize(
    ("days", "fasting", "refused"), [(4, 6, True), (3, 6, False), (5, 8, False)]
)
def test_a_dose_without_which_glucose_is_at_target_is_not_started_again(days, fasting, refused):
    record = with_sticks(diary([60] * 9 + [None] * days, fasting), (0, 6.9, fasting))
    assert (answer(record).reason == "injections_stopped") == refused


@pytest.mark.parametrize(
    ("late_days", "kinds", "next_in_days"),
    [(1.9, (), 5.1), (2.1, ("late",), 4.9), (3.5, ("late",), 10.5)],
)
def test_a_late_weekly_injection(late_days, kinds, next_in_days):
    record = diary([140, 140, 140, None], insulin="icodec", every=7)
    record = with_injections(record, (7 - late_days, 22, 140))
    assert read_as(record) == (20, *kinds)
    next_min = record.clock.to_minutes(answer(record).next_injection_at)
    assert (next_min - at(7 - late_days, 22)) / 1440 == pytest.approx(next_in_days, abs=0.2)


@pytest.mark.parametrize(("first_u", "expected"), [(24, (24,)), (25, UNCLEAR)])
def test_the_first_injection_after_a_pump_is_believed_up_to_twice_its_basal(first_u, expected):
    record = during_study(pump_record(72, 0, 0.5), "long_acting_u", first_u, 63)
    first_min = record.span_min[0]
    rates = series([(first_min, 0.5), (first_min + 65 * 60, 0)])
    assert read_as(replace(record, basal_u_per_h=rates)) == expected


def test_an_injection_while_the_pump_goes_on_is_not_the_regimen():
    assert read_as(during_study(pump_record(72, 0, 0.5), "long_acting_u", 20, 59)) == (12,)


def test_a_diary_without_times():
    record = replace(diary(30, 16.0), injection_times_known=False)
    assert regimen(record) == [(None, 30, "glargine")]
    assert regimen(record, inject_at="08:00") == [("08:00", 30, "glargine")]
    assert highest(record, inject_at="08:00") == (36, "largest_step")


def test_injections_that_have_stopped():
    result = answer(diary([40] * 5 + [None] * 13))
    assert (result.start_u_per_day, result.alerts[0].code) == (40, "injections_stopped")
    assert answer(diary([40] * 5 + [None] * 2)).alerts[0].code == "injections_stopped"
    assert answer(diary([40] * 5 + [None])).alerts[0].code == "irregular_dose"
    long_ago = diary([40] * 5 + [None] * 14)
    assert answer(long_ago).reason == "unknown_basal"
    assert answer(long_ago, new_to_insulin=True).regimen_from == "none"
    assert answer(diary([40] * 5 + [0] * 14)).regimen_from == "none"


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (diary([None] * 5), "unknown_basal"),
        (plus(diary([None] * 5), "unsized_doses", (1, 22, 1)), "unknown_basal"),
        (diary(70, insulin="icodec"), "weekly_insulin"),
        (diary(70, insulin=None, days=28, every=7), "weekly_insulin"),
        (replace(pump_record(), long_acting_insulin="NovoMix 30"), "premixed_insulin"),
        (diary([0], [None, 13]), "too_little_glucose"),
    ],
)
def test_refusals(record, reason):
    result = answer(record)
    assert (result.status, result.reason, result.start_u_per_day) == ("refused", reason, None)


def test_automated_delivery_is_refused():
    record = during_study(pump_record(72), "bolus_u", 4, 1, 6, 25, 30, 49)
    assert answer(record).status == "estimated"
    t_min = record.basal_u_per_h.t_min
    chasing = series(zip(t_min, 1 + np.sin(t_min / 50), strict=True))
    assert answer(replace(record, basal_u_per_h=chasing)).reason == "automated_delivery"
    flagged = replace(record, pump_settings=PumpSettings(as_of_min=t_min[-1], closed_loop=True))
    assert answer(flagged).reason == "automated_delivery"
    assert answer(replace(pump_record(72), basal_u_per_h=chasing)).reason != "automated_delivery"


@pytest.mark.parametrize("insulin", ["NovoMix 30", "nph"])
@pytest.mark.parametrize("doses_u", [(21, 7), (14, 14)])
def test_the_first_days_of_a_diary_never_lose_one_of_two_injections(insulin, doses_u):
    for logged in itertools.product([False, True], repeat=6):
        if any(logged[::2]) and any(logged[1::2]):
            halves = ([u * taken or None for taken in logged[n::2]] for n, u in enumerate(doses_u))
            record = twice_daily(*halves, insulin)
            assert read_as(record) == UNCLEAR or len(regimen(record)) == 2


@pytest.mark.parametrize("insulin", ["NovoMix 30", "glargine"])
def test_the_first_days_of_a_diary_never_make_two_injections_of_one(insulin):
    for days, slipped, hours in itertools.product([2, 3, 4], range(4), [-12, 9, 12]):
        rows = [(n + 1, 20 + hours * (n == slipped), 21) for n in range(days)]
        record = with_injections(diary([None] * 5, insulin=insulin), *rows)
        assert read_as(record) == UNCLEAR or len(regimen(record)) == 1


def test_an_evening_and_a_morning_of_a_premix_are_two_injections_if_they_differ():
    def usual(morning_u):
        return read_as(twice_daily([None, morning_u], [7, None], "NovoMix 30").until(at(1, 12)))

    assert (usual(14), usual(7)) == ((30,), UNCLEAR)


def test_an_injections_time_is_the_middle_of_its_usual_ones():
    hours = [21, 21.5, 15, 21.25, 21.5, 21, 22.75]
    record = with_injections(
        diary([None] * 8), *[(7 - n, hour, 30) for n, hour in enumerate(hours)]
    )
    assert regimen(record) == [("21:15", 30, "glargine")]


@pytest.mark.parametrize(("first", "second"), [(2.5, 14.5), (11, 23.75), (12, 25)])
def test_the_night_may_hold_an_injection_and_the_later_goes_by_fasting(first, second):
    wander = [0, 0.9, -0.7, 0.4, -0.9, 0.8, -0.3, 0.6]
    rows = [
        (n + 1, hour + h, u)
        for n, h in enumerate(wander)
        for hour, u in ((first, 24), (second, 16))
    ]
    units = [units for _, units, _ in regimen(with_injections(diary([None] * 8), *rows))]
    assert units == ([16, 24] if first < 3 else [24, 16])


def test_a_second_injection_is_counted_on_whole_days():
    added = twice_daily([None] * 9 + [10] * 4, [20] * 13)
    assert len(regimen(added)) == 2
    begun_at_night = twice_daily([None, 10, 10], [20] * 3)
    assert len(regimen(with_injections(begun_at_night, (0, 7.5, 10)))) == 2


@pytest.mark.parametrize("insulin", ["NovoMix 30", "glargine"])
def test_after_four_days_a_late_injection_is_only_late(insulin):
    record = with_injections(diary([14, 14, None, 16.8], insulin=insulin), (1, 8, 14))
    assert (len(regimen(record)), read_as(record)[1]) == (1, "late")


def test_only_a_premix_is_taken_to_be_twice_daily_from_one_evening_and_morning():
    assert read_as(twice_daily([None, 14], [7, None], "glargine").until(at(1, 12))) == UNCLEAR


def test_a_distant_weekly_dose_is_believed_the_second_time():
    assert read_as(weekly([140] * 3 + [280] * 2))[0] == 40


def test_a_weekly_insulin_that_is_logged_twice_in_several_weeks_is_unclear():
    again = [(days, 22.2, 140) for days in (21, 28, 35)]
    assert read_as(with_injections(weekly([140] * 7), *again)) == UNCLEAR


def test_a_new_insulin_beside_another_injection_is_unclear_even_at_the_same_dose():
    assert read_as(switched(twice_daily([20] * 8, [20] * 8, "detemir"), "nph", last=2)) == UNCLEAR


def test_an_injection_that_is_a_little_overdue_is_still_the_next():
    record = diary(30, hour=6).until(at(1, 12))
    now = situation(with_sticks(record, (0, 7, 13)), inject_at="05:00")
    assert now.therapy.next_injection_min == at(0, 5)


def test_a_diary_without_times_has_its_injections_at_the_prescribed_one():
    record = replace(diary(30), injection_times_known=False)
    assert situation(record, current_dose={"08:00": 30}).therapy.last_taken_min == at(1, 8)


def test_a_pump_log_of_zeros_says_that_no_insulin_is_taken():
    def route(*rates):
        steps = series((at(20 - n, 7), rate) for n, rate in enumerate(rates))
        result = answer(replace(diary([None] * 20), basal_u_per_h=steps))
        return result.regimen_from or result.reason

    assert route(0) == "none"
    assert route(0, np.nan) == route(1, 0) == "unknown_basal"


def test_a_pumps_basal_is_shared_between_two_first_injections():
    assert [one[:2] for one in regimen(pump_record(72, 0, 1), inject_at=["08:00", "20:00"])] == [
        ("08:00", 12),
        ("20:00", 12),
    ]


def test_several_slips_in_a_short_diary_make_no_second_injection():
    slips = with_injections(diary([34, 34, 34, 34, None]), (3, 12, 17), (2, 10, 34))
    assert read_as(slips) == UNCLEAR


def test_assumed_times_are_whole_hours():
    record = replace(twice_daily([24] * 8, [16] * 8), injection_times_known=False)
    assert [time for time, _, _ in regimen(record)] == ["07:00", "22:00"]
    assert any("are assumed" in note for note in answer(record).notes)


def test_a_weekly_injection_keeps_its_day_after_one_that_was_late():
    record = with_injections(weekly([140, 140, 140, None]), (4, 22, 140))
    assert situation(record).therapy.next_injection_min == at(0, 22)


def test_an_injections_time_is_that_of_the_largest_group():
    hours = [22, 22, 22, 8, 8.5, 14, 15]
    record = with_injections(
        diary([30] * 7 + [None] * 7), *[(7 - n, h, 30) for n, h in enumerate(hours)]
    )
    assert regimen(record, inject_at=[])[0][0] == "22:00"


def test_a_morning_that_only_a_heading_gives_is_kept():
    record = replace(diary(30, hour=7.1), injection_times_known=False)
    assert regimen(record) == [("07:00", 30, "glargine")]
    assert highest(record, inject_at="22:00")[:2] == (30, "irregular_doses")


def test_a_new_start_after_injections_that_stopped_is_an_alert():
    result = answer(diary([40] * 5 + [0] * 15))
    assert "was 40 U" in {a.code: a.message for a in result.alerts}["injections_stopped"]
