"""What differs from one insulin product to another."""

from dataclasses import replace
from datetime import timedelta

import pytest
from dosing.cases import (
    answer,
    diary,
    during_study,
    highest,
    named,
    pump_record,
    switched,
    twice_daily,
    weekly,
    with_injections,
    with_sticks,
)

from dosefit.core.errors import InputError
from dosefit.dosing import Prescription


@pytest.mark.parametrize(
    ("insulin", "step_u", "rise_u", "cut_u"),
    [("Lantus", 1, 43, 30), ("Tresiba U200", 2, 42, 30), ("Toujeo Max", 2, 42, 30)],
)
def test_doses_are_in_the_pens_own_steps(insulin, step_u, rise_u, cut_u):
    record = diary(36, insulin=insulin)
    assert (highest(record)[0], highest(with_sticks(record, (1, 3, 3)))[0]) == (rise_u, cut_u)
    (table,) = answer(record).sheet.tables
    assert table.pen_step_u == step_u
    assert not any(
        u % step_u for u in (table.start_u, table.most_u, *(r.change_u for r in table.rows))
    )


def test_premix_is_answered_in_its_own_units():
    result = answer(twice_daily([16.8] * 8, [11.2] * 8, "Novolin 70/30"), max_step_u=0)
    mix = "premixed human 70/30"
    assert named(result) == [("07:30", 24, mix), ("22:00", 16, mix)]


def test_a_basal_insulin_is_started_at_bedtime():
    assert [time for time, _, _ in named(answer(diary([0] * 5)))] == ["22:00"]


def test_premix_is_started_before_breakfast_and_dinner_or_at_the_times_given():
    record = diary([0] * 5, insulin="NovoMix 30")
    assert [one[:2] for one in named(answer(record))] == [("07:00", 5), ("18:00", 5)]
    assert [one[:2] for one in named(answer(record, inject_at="19:00"))] == [("19:00", 10)]


def test_a_pump_that_replaced_a_premix_is_followed_by_a_basal_insulin():
    record = during_study(pump_record(), "long_acting_u", 14, -10)
    record = replace(record, long_acting_insulin="NovoMix 30")
    assert [one.insulin for one in answer(record).injections] == ["glargine"]
    assert (
        answer(record, prescription=Prescription(insulin="NovoMix 30")).reason == "premixed_insulin"
    )


def test_no_dose_is_carried_from_one_product_to_another():
    smaller = switched(diary([44] * 10 + [8], insulin="degludec"), "glargine")
    assert named(answer(smaller)) == [("22:00", 8, "degludec")]
    larger = switched(diary([20] * 10 + [44], insulin="degludec"), "glargine")
    assert "changed from glargine to degludec" in answer(larger).message
    asked = answer(diary(44), prescription=Prescription(insulin="Tresiba"))
    assert (asked.reason, "carried over" in asked.message) == ("unclear_regimen", True)
    told = Prescription(insulin="Tresiba", current_dose={"22:00": 36})
    assert named(answer(diary(44), prescription=told)) == [("22:00", 36, "degludec")]


def test_a_switch_between_a_premix_and_another_insulin_begins_a_new_regimen():
    def usual(*new_u):
        days = len(new_u)
        record = twice_daily([7] * 8 + [None] * days, [7] * 8 + list(new_u), "degludec")
        result = answer(switched(record, "NovoMix 30", last=days))
        return result.reason or [one.units for one in result.usual_injections]

    assert (usual(16, 16), usual(30, 30)) == ([16], [30])
    assert usual(16) == usual(31, 31) == "unclear_regimen"


def test_a_premix_beside_another_insulin_is_no_switch():
    record = twice_daily([14] * 8, [16] * 8)
    record = with_injections(record, *[(n + 1, 13, 8) for n in range(8)])
    mornings = dict.fromkeys(record.long_acting_u.t_min[::3].tolist(), "NovoMix 30")
    result = answer(replace(record, other_long_acting=mornings))
    assert [one.units for one in result.usual_injections] == [20, 8, 16]


def to_icodec(first_u):
    return switched(
        with_injections(diary([30] * 10 + [None] * 7, insulin="icodec"), (7, 22, first_u)),
        "glargine",
    )


@pytest.mark.parametrize(("first_u", "usual_u"), [(320, 210), (400, 210), (280, 180), (220, 220)])
def test_the_loading_dose_of_a_weekly_insulin_is_not_repeated(first_u, usual_u):
    result = answer(to_icodec(first_u), max_step_u=0)
    assert named(result) == [("22:00", usual_u, "icodec")]
    assert any("loading dose" in alert.message for alert in result.alerts) == (usual_u < first_u)


def test_a_lone_weekly_dose_above_the_labels_first_may_be_a_loading_dose():
    assert answer(weekly([80])).reason == "unclear_regimen"
    assert answer(weekly([70])).usual_u_per_day == 10
    assert answer(weekly([420, 280])).usual_u_per_day == 40
    assert answer(weekly([420]), current_dose={"22:00": 280}).injections[0].units == 280


@pytest.mark.parametrize(("daily_u", "refused"), [(45, False), (46, True)])
def test_a_weekly_dose_is_not_carried_to_a_daily_insulin(daily_u, refused):
    record = with_injections(
        replace(weekly([210] * 3 + [None]), long_acting_insulin="glargine"), (1, 22, daily_u)
    )
    assert (answer(switched(record, "icodec")).reason == "unclear_regimen") == refused


@pytest.mark.parametrize("brand", ["Xultophy", "Soliqua", "Kyinsu"])
def test_a_fixed_combination_is_refused_by_name_and_with_the_alerts(brand):
    record = with_sticks(switched(diary([44] * 10 + [16], insulin=brand), "glargine"), (1, 3, 2.5))
    for result in (answer(record), answer(record, current_dose={"22:00": 16})):
        assert (result.reason, result.alerts[0].code) == ("fixed_combination", "very_low_glucose")
    assert (
        answer(diary([0] * 5), prescription=Prescription(insulin=brand)).reason
        == "fixed_combination"
    )


def test_a_fixed_combination_in_any_of_the_days_injections_is_refused_until_it_has_ended():
    record = twice_daily([16] * 8, [20] * 8)
    mornings = dict.fromkeys(record.long_acting_u.t_min[::2].tolist(), "Soliqua")
    assert answer(replace(record, other_long_acting=mornings)).reason == "fixed_combination"
    assert named(answer(switched(diary(30), "Xultophy"))) == [("22:00", 30, "glargine")]
    told = Prescription(insulin="Lantus", current_dose={"22:00": 24})
    assert answer(diary(30, insulin="Xultophy"), prescription=told).start_u_per_day == 24


def test_a_loading_dose_that_was_repeated_is_not_taken_for_the_usual_one():
    record = diary([30] * 10 + [None] * 14, insulin="icodec")
    record = switched(with_injections(record, (14, 22, 320), (7, 22, 320)), "glargine", last=2)
    assert answer(record).reason == "unclear_regimen"


def test_only_a_premixs_basal_part_is_held_against_the_insulin_before_it():
    def refused(basal_u):
        record = diary([20] * 10 + [basal_u] * 2, insulin="NovoMix 30")
        return answer(switched(record, "glargine", last=2)).reason == "unclear_regimen"

    assert (refused(29.4), refused(30.8)) == (False, True)


def test_a_fixed_combination_of_the_day_before_has_ended():
    record = with_injections(diary([30] * 9 + [None]), (1, 19, 30))
    assert answer(switched(record, "Xultophy")).usual_u_per_day == 30


@pytest.mark.parametrize(("days_ago", "refused"), [(6, True), (7, False)])
def test_a_daily_insulin_is_not_prescribed_on_top_of_this_weeks_weekly_one(days_ago, refused):
    record = with_injections(diary([None] * 14, insulin="icodec"), (days_ago, 22, 210))
    told = Prescription(insulin="Lantus", current_dose={"22:00": 30})
    assert (answer(record, prescription=told).reason == "weekly_insulin") == refused


def test_a_prescribed_loading_dose_is_not_taken_for_the_weekly_one():
    def reason(record, units):
        told = Prescription(insulin="Awiqli", current_dose={"22:00": units})
        return answer(record, prescription=told).reason

    assert (reason(diary(30), 220), reason(diary(30), 230)) == (None, "unclear_regimen")
    assert (reason(to_icodec(320), 210), reason(to_icodec(320), 320)) == (None, "unclear_regimen")
    record = diary([30] * 10 + [None] * 14, insulin="icodec")
    record = switched(with_injections(record, (14, 22, 320), (7, 22, 230)), "glargine", last=2)
    assert reason(record, 230) is None


def test_a_premix_that_begins_after_today_does_not_refuse_the_days_on_a_pump():
    later = replace(with_injections(pump_record(), (-3, 7, 14)), long_acting_insulin="NovoMix 30")
    result = answer(later)
    assert [one.insulin for one in result.injections] == ["glargine"]
    assert result.start_u_per_day <= answer(pump_record()).start_u_per_day
    assert "future_dose" in [alert.code for alert in result.alerts]


def weekly_until(days_ago, *more):
    rows = [(days_ago + 7 * week, 22, 140) for week in range(3)]
    return with_injections(diary([None] * 42, insulin="icodec"), *rows, *more)


def days_to_next(record, **keys):
    result = answer(record, prescription=Prescription(**keys))
    return (result.next_injection_at.date() - result.today).days


def test_a_weekly_injection_that_is_stated_as_missed_is_not_still_due():
    assert days_to_next(weekly_until(8)) == -1
    assert days_to_next(weekly_until(8, (2, 22, 0))) == -1
    assert days_to_next(missed := weekly_until(8, (1, 22, 0))) == 6
    assert highest(missed) == (140, "irregular_doses")


@pytest.mark.parametrize(("last_days_ago", "in_days", "due"), [(10, 0, 0), (3, 2, 2), (1, 1, 8)])
def test_a_prescribed_weekday_moves_the_next_injection_but_never_too_near_the_last(
    last_days_ago, in_days, due
):
    record = weekly_until(last_days_ago)
    weekday = f"{answer(record).today + timedelta(in_days):%A}"
    assert days_to_next(record, weekday=weekday) == due


def test_a_daily_insulin_has_no_weekday():
    with pytest.raises(InputError, match="injected daily"):
        answer(diary(30), prescription=Prescription(weekday="Monday"))
