"""Reading the regimen from a diary."""

from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    at,
    diary,
    plus,
    pump_frame,
    series,
    with_events,
    with_injections,
    with_sticks,
)

from dosefit import InputError, Record, estimate_dose
from dosefit.dosing import injections
from dosefit.dosing.regimen import Injection, Regimen


def read_as(record, **options):
    """The usual dose, and the kind of each injection of the last week that is not usual."""
    result = estimate_dose(record, **options)
    return result.usual_u_per_day, *(i.kind for i in result.recent_injections if i.kind != "usual")


def named(result):
    return [(one.time_of_day, one.units, one.insulin) for one in result.injections]


def twice_daily(morning, evening, insulin="nph"):
    rows = [(n + 1, 7.5, u) for n, u in enumerate(morning[::-1]) if u]
    return with_injections(diary(evening, insulin=insulin), *rows)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ([36], (36, "change")),
        ([37], (30, "suspect")),
        ([37, 37], (37, "change")),
        ([45, 45], (45, "change")),
        ([46, 46], (30, "suspect", "suspect")),
        ([46, 46, 46], (46, "change")),
        ([37, 20], (20, "suspect", "change")),
        ([37, 82], (30, "suspect", "suspect")),
        ([15], (15, "change")),
        ([14], (30, "suspect")),
        ([8, 8], (8, "change")),
        ([16, 30], (30, "change", "change")),
        ([12, 12, 30], (12, "change", "suspect")),
        ([None], (30, "missed")),
        ([0], (30, "missed")),
        ([None, 60], (30, "missed", "suspect")),
    ],
)
def test_a_new_dose_is_believed_within_a_step_or_once_repeated(last, expected):
    assert read_as(diary([30] * 9 + last)) == expected


def test_a_mistyped_first_dose_does_not_set_the_regimen():
    assert read_as(diary([82, 28, 28])) == (28, "suspect")
    assert read_as(diary([82, 28]))[0] == read_as(diary([28, 82]))[0] == 28
    assert read_as(diary([0, 0, 0, 31])) == (10, "suspect")
    assert read_as(diary([0, 0, 0, 30])) == (30,)


@pytest.mark.parametrize(
    ("doses", "more", "expected", "time", "next_day"),
    [
        ([30] * 9 + [None], [(0, 2, 30)], (30,), "22:00", 0),
        ([30] * 9 + [None], [(0, 2.1, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None], [(0, 13.9, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None], [(0, 14.1, 30)], (30, "late"), "22:00", 1),
        ([30] * 9 + [None, 30], [(1, 7.5, 30)], (30, "late"), "22:00", 0),
        ([30] * 9 + [None] * 2, [(1, 8, 30), (0, 8, 30)], (30, "moved"), "08:00", 1),
        ([30] * 9, [(0, 8, 30)], (30, "moved"), "08:00", 1),
        ([30] * 9 + [None], [(1, 8, 20), (0, 8, 20)], (20, "moved"), "08:00", 1),
        ([30] * 9, [(0, 8, 12)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(1, 8, 30)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(0, 1, 30)], (30, "extra"), "22:00", 0),
        ([30] * 9, [(1, 22.5, 30)], (30, "suspect"), "22:00", 0),
        ([30] * 9, [(1, 22.55, 30)], (30, "extra"), "22:00", 0),
    ],
)
def test_timing(doses, more, expected, time, next_day):
    record = with_injections(diary(doses), *more)
    result = estimate_dose(record)
    assert read_as(record) == expected
    assert result.injections[0].time_of_day == time
    assert record.clock.to_minutes(result.next_injection_at) == at(-next_day, int(time[:2]))


def test_an_injection_is_missed_once_it_is_four_hours_overdue():
    record = diary([30] * 9 + [None]).until(at(1, 12))
    assert read_as(with_sticks(record, (0, 1.9, 13))) == (30,)
    assert read_as(with_sticks(record, (0, 2.1, 13))) == (30, "missed")


def test_a_dose_that_is_always_split_between_two_pens_is_one_injection():
    record = with_injections(diary(50), *[(n + 1, 22.1, 50) for n in range(14)])
    assert read_as(record) == (100,)


def test_an_injection_without_an_amount_is_suspect():
    record = replace(diary([30] * 9 + [None]), unsized_doses=series([(at(1, 22), 1)]))
    assert read_as(record) == (30, "suspect")
    assert "has no amount" in estimate_dose(record).alerts[0].message


def test_each_of_a_days_injections_is_named_with_its_own_insulin():
    record = twice_daily([24] * 8, [16] * 8, "glargine")
    mornings = dict.fromkeys(record.long_acting_u.t_min[::2].tolist(), "nph")
    result = estimate_dose(replace(record, other_long_acting=mornings), max_step_u=0)
    assert named(result) == [("07:30", 24, "nph"), ("22:00", 16, "glargine")]
    assert record.clock.to_minutes(result.next_injection_at) == at(0, 7.5)
    with pytest.raises(InputError, match="one injection a day"):
        estimate_dose(record, inject_at="22:00")


def test_a_cut_and_a_rise_are_shared_between_the_injections():
    record = with_sticks(twice_daily([24] * 8, [16] * 8), (1, 17, 13))
    assert [one.units for one in estimate_dose(record).injections] == [28, 20]
    low = with_sticks(record, (0, 3, 2.5))
    assert [one.units for one in estimate_dose(low).injections] == [21, 13]


def test_a_regimen_is_scaled_in_proportion():
    regimen = Regimen((Injection(420, 12, "nph"), Injection(1320, 8, "nph")))
    assert [one.units for one in regimen.scaled_to(30).injections] == [18, 12]


def test_a_weekly_step_is_believed_only_up_to_seven_daily_ones():
    assert read_as(diary([140] * 3 + [160], insulin="icodec", every=7))[1:] == ("change",)
    assert read_as(diary([140] * 3 + [170], insulin="icodec", every=7))[1:] == ("suspect",)


def test_three_injections_a_day():
    lunches = [(n + 1, 12.5, 8) for n in range(8)]
    assert read_as(with_injections(twice_daily([16] * 8, [12] * 8), *lunches)) == (36,)


def test_a_missed_or_doubled_half_leaves_the_regimen_as_it_was():
    assert read_as(twice_daily([24] * 7 + [None], [16] * 8)) == (40, "missed")
    assert read_as(twice_daily([24] * 7 + [None], [16] * 7 + [40])) == (40, "missed", "suspect")


@pytest.mark.parametrize("days", range(1, 7))
def test_a_switch_between_once_and_twice_daily_never_adds_the_two_up(days):
    to_once = twice_daily([20] * 8 + [None] * days, [20] * 8 + [40] * days)
    to_twice = twice_daily([None] * 8 + [20] * days, [40] * 8 + [20] * days)
    for record in (to_once, to_twice):
        result = estimate_dose(record)
        if days > 3 or result.reason != "unclear_regimen":
            assert result.usual_u_per_day == 40 if days > 3 else result.usual_u_per_day <= 40


def test_twice_daily_injections_have_stopped_after_four_whole_days():
    for mornings, stopped in (([20] * 9 + [None] * 3, False), ([20] * 8 + [None] * 4, True)):
        sticks = [(n, 7, 6.0) for n in range(5)]
        record = with_sticks(twice_daily(mornings, [20] * 8 + [None] * 4), *sticks)
        assert (estimate_dose(record).reason == "injections_stopped") == stopped


def test_twice_daily_times_may_wander_by_an_hour_or_two():
    wander = [0, 0.9, -0.7, 0.4, -0.9, 0.8, -0.3, 0.6]
    rows = [(n + 1, hour + h, u) for n, h in enumerate(wander) for hour, u in ((8, 24), (19, 16))]
    assert read_as(with_injections(diary([None] * 8), *rows)) == (40,)


def test_joining_two_entries_loses_no_other():
    result = estimate_dose(with_injections(diary([30] * 3), (1, 22.1, 30)))
    assert [one.units for one in result.recent_injections] == [30, 30, 60]


def test_a_suspect_dose_may_have_been_taken_as_the_usual_one():
    entries = injections.Entries(
        at(np.arange(4.0, 0, -1), 22), np.array([30, 30, 3, 82.0]), np.zeros(4)
    )
    slot = injections.classify(entries, 1, at(0, 7), None)
    assert (list(slot.least_u), list(slot.most_u)) == ([30, 30, 3, 30], [30, 30, 30, 82])


def with_last_as(record, insulin):
    return replace(record, other_long_acting={record.long_acting_u.t_min[-1]: insulin})


def entered_again(usual_u, again_u, *days_ago):
    return with_injections(diary(usual_u), *[(days, 22.1, again_u) for days in days_ago])


@pytest.mark.parametrize(
    ("record", "refused"),
    [
        (entered_again(30, 30, 1), False),
        (entered_again(30, 30, 1, 4), True),
        (entered_again(30, 30, 1, 5), False),
        (entered_again(40, 40, *range(1, 15)), True),
        (entered_again(41, 40, *range(1, 15)), False),
        (with_last_as(entered_again(50, 40, *range(1, 15)), "nph"), False),
        (with_sticks(twice_daily([20] * 9 + [None], [20] * 9 + [28]), (0, 12, 13)), True),
        (with_sticks(twice_daily([20] * 9 + [None], [20] * 10), (0, 12, 13)), False),
        (twice_daily([20] * 9 + [None], [20] * 9 + [22]), False),
        (with_injections(diary([60] * 9 + [26]), (1, 8, 34), (0, 7, 34)), True),
        (with_last_as(twice_daily([20] * 8, [20] * 8), "glargine"), True),
        (with_last_as(diary(30), "NovoMix 30"), True),
        (with_last_as(diary(30), "degludec"), False),
    ],
)
def test_a_diary_that_could_mean_two_regimens_is_refused(record, refused):
    assert (estimate_dose(record).reason == "unclear_regimen") == refused


@pytest.mark.parametrize("slip", range(8))
def test_a_slip_of_am_and_pm_does_not_move_an_injection(slip):
    rows = [(n, hour, units) for n in range(1, 9) for hour, units in ((8.1, 24), (18, 16))]
    days_ago, hour, units = rows[slip]
    rows[slip] = days_ago, (hour + 12) % 24, units
    result = estimate_dose(with_injections(diary([None] * 8), *rows), max_step_u=0)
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
    assert (estimate_dose(record).reason == "injections_stopped") == refused


def test_premix_is_answered_in_its_own_units():
    result = estimate_dose(twice_daily([16.8] * 8, [11.2] * 8, "Novolin 70/30"))
    assert named(result) == [
        ("07:30", 24, "premixed human 70/30"),
        ("22:00", 16, "premixed human 70/30"),
    ]


@pytest.mark.parametrize(
    ("late_days", "kinds", "next_in_days"),
    [(1.9, (), 7), (2.1, ("late",), 4.9), (3.5, ("late",), 10.5)],
)
def test_a_late_weekly_injection(late_days, kinds, next_in_days):
    record = diary([140, 140, 140, None], insulin="icodec", every=7)
    record = with_injections(record, (7 - late_days, 22, 140))
    assert read_as(record) == (20, *kinds)
    next_min = record.clock.to_minutes(estimate_dose(record).next_injection_at)
    assert (next_min - at(7 - late_days, 22)) / 1440 == pytest.approx(next_in_days, abs=0.2)


def test_the_loading_dose_of_a_weekly_insulin_is_not_repeated():
    daily = diary([30] * 10 + [None] * 7)
    record = replace(
        with_injections(daily, (7, 22, 320)),
        long_acting_insulin="icodec",
        other_long_acting=dict.fromkeys(daily.long_acting_u.t_min.tolist(), "glargine"),
    )
    assert named(estimate_dose(record)) == [("22:00", 210, "icodec")]


@pytest.mark.parametrize(("first_u", "usual_u"), [(24, 24), (25, 12)])
def test_the_first_injection_after_a_pump_is_believed_up_to_twice_its_basal(first_u, usual_u):
    frame = with_events(pump_frame(72, 0, 0.5), "long_acting_u", first_u, 63)
    frame.loc[65 * 12 :, "basal_u_per_h"] = 0
    assert read_as(Record.from_frame(frame))[0] == usual_u


def test_an_injection_while_the_pump_goes_on_is_not_the_regimen():
    frame = with_events(pump_frame(72, 0, 0.5), "long_acting_u", 20, 59)
    assert read_as(Record.from_frame(frame)) == (12,)


def test_a_diary_without_times():
    record = replace(diary(30, 16.0), injection_times_known=False)
    assert named(estimate_dose(record)) == [(None, 36, "glargine")]
    assert named(estimate_dose(record, inject_at="08:00")) == [("08:00", 36, "glargine")]


def test_injections_that_have_stopped():
    result = estimate_dose(diary([40] * 5 + [None] * 13))
    assert (result.start_u_per_day, result.alerts[0].code) == (40, "injections_stopped")
    assert estimate_dose(diary([40] * 5 + [None] * 2)).alerts[0].code == "injections_stopped"
    assert estimate_dose(diary([40] * 5 + [None])).alerts[0].code == "irregular_dose"
    long_ago = diary([40] * 5 + [None] * 14)
    assert estimate_dose(long_ago).reason == "unknown_basal"
    assert estimate_dose(long_ago, new_to_insulin=True).start_u_per_day == 10
    assert estimate_dose(diary([40] * 5 + [0] * 14)).start_u_per_day == 10


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (diary([None] * 5), "unknown_basal"),
        (plus(diary([None] * 5), "unsized_doses", (1, 22, 1)), "unknown_basal"),
        (diary(70, insulin="icodec"), "weekly_insulin"),
        (diary(70, insulin=None, days=28, every=7), "weekly_insulin"),
        (diary([0] * 5, insulin="NovoMix 30"), "premixed_insulin"),
        (diary([0], [None, 13]), "too_little_glucose"),
    ],
)
def test_refusals(record, reason):
    result = estimate_dose(record)
    assert (result.status, result.reason, result.start_u_per_day) == ("refused", reason, None)


def test_automated_delivery_is_refused():
    frame = with_events(pump_frame(hours=72), "bolus_u", 4, 1, 6, 25, 30, 49)
    assert estimate_dose(Record.from_frame(frame)).status == "estimated"
    frame["basal_u_per_h"] = 1 + np.sin(np.arange(len(frame)) / 10)
    assert estimate_dose(Record.from_frame(frame)).reason == "automated_delivery"
