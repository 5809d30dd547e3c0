"""What counts as a low, and what the policy allows after one. Fasting glucose is else 13 mmol/L."""

from dataclasses import replace

import pytest
from dosing.cases import (
    TODAY,
    alerts_of,
    answer,
    at,
    diary,
    during_study,
    each_allowed,
    highest,
    highest_on_sheet,
    plus,
    pump_record,
    series,
    situation,
    twice_daily,
    weekly,
    with_boluses,
    with_injections,
    with_notes,
    with_sensor,
    with_sticks,
)

from dosefit.dosing.safety.policy import cut_u

CUT = 34, "stays_down", "cut_after_low"


@pytest.mark.parametrize("hour", [22, 3, 7, 9.9, 15])
def test_a_low_finger_stick_cuts_the_dose(hour):
    assert highest(with_sticks(diary(40), (2, hour, 3.8))) == CUT
    assert highest(with_sticks(diary(40), (4, hour, 3.9)))[0] >= 40


@pytest.mark.parametrize(
    ("hour", "mmol_l", "dose_u"),
    [(22, 3.8, 34), (9.9, 3.8, 34), (15, 2.9, 34), (21.9, 3.0, 40), (10, 3.0, 40)],
)
def test_with_boluses_a_mild_low_by_day_only_stops_a_rise(hour, mmol_l, dose_u):
    assert highest(with_sticks(with_boluses(diary(40)), (2, hour, mmol_l)))[0] == dose_u


@pytest.mark.parametrize(
    ("usual_u", "left_u"),
    [(100, 85), (40, 34), (18, 15), (15, 12), (14, 12), (10, 8), (7, 6), (4, 3), (2, 1)],
)
def test_a_cut_is_10_to_20_percent_where_a_pen_allows(usual_u, left_u):
    record = with_sticks(diary(usual_u), (0, 3, 2.5))
    assert highest(record)[0] == highest_on_sheet(record) == cut_u(usual_u, 1) == left_u
    assert answer(record).start_u_per_day == answer(record).maintenance_u_per_day <= left_u


def test_a_cut_never_ends_on_nothing_nor_on_more():
    assert highest(with_sticks(diary(0.5), (0, 3, 2.5)))[0] == 0.5
    assert highest(with_sticks(diary(0.3), (0, 3, 2.5)))[0] == 0.3


def test_a_low_that_no_cut_has_followed_cuts_for_14_days_and_stops_rises_for_28():
    def after(days_ago, hour):
        return highest(with_sticks(diary(40, days=35), (days_ago, hour, 3.2)))

    assert after(14, 8) == CUT
    assert after(14, 6) == after(28, 8) == (40, "low_without_cut")
    assert after(28, 6) == (48, "largest_step")


def test_the_cut_is_made_once_and_from_the_dose_of_the_low():
    def after(doses):
        return highest(with_sticks(diary([40] * 8 + doses), (len(doses), 3, 2.8)))[0]

    assert after([36] * 4) == 36
    assert after([30] * 4) == 30
    assert after([36.5] * 4) == after([44] * 4) == 34
    assert after([34, 34, 40, 40]) == 34


def test_a_cut_dose_stays_down_for_a_week_and_under_that_of_the_low_for_two():
    def after(days, hour):
        return with_sticks(diary([40] * 8 + [34] * days), (days, hour, 3.2))

    assert highest(after(7, 8))[0] == highest_on_sheet(after(7, 8)) == 34
    assert highest(after(7, 6)) == highest(after(14, 8)) == (39, "below_dose_of_low")
    assert highest_on_sheet(after(14, 8)) == 39
    assert highest(after(14, 6)) == (40, "largest_step")


def test_of_several_lows_the_one_on_the_lowest_dose_counts():
    record = with_sticks(diary([30] * 8 + [34] * 4), (5, 3, 2.8), (1, 3, 2.8))
    assert highest(record)[0] == 25
    record = with_sticks(diary([40] * 4 + [36] * 3 + [30] * 8), (12, 3, 2.8), (9, 3, 2.8))
    assert highest(record)[0] == 35


@pytest.mark.parametrize(("last_u", "next_u"), [(28, 28), (15, 15), (14, 51), (150, 51)])
def test_after_a_low_a_large_cut_is_taken_as_meant(last_u, next_u):
    assert highest(with_sticks(diary([60] * 9 + [last_u]), (1, 3, 2.3)))[0] == next_u


def test_a_large_cut_is_taken_as_meant_for_two_weeks_after_a_low():
    def after(days_ago):
        return answer(with_sticks(diary([60] * 20 + [28]), (days_ago, 3, 2.3)))

    assert after(14).usual_u_per_day == 28
    assert after(15).reason == after(0).reason == "unclear_regimen"
    assert situation(with_sticks(weekly([280] * 3 + [70]), (8, 3, 2.3))).usual_u == 70


@pytest.mark.parametrize(
    ("insulin", "hour", "doses_u"),
    [
        ("nph", 3, [24, 13]),
        ("nph", 8.4, [24, 13]),
        ("nph", 8.6, [20, 16]),
        ("nph", 22.9, [20, 16]),
        ("glargine", 3, [20, 13]),
    ],
)
def test_a_low_cuts_the_injections_that_were_acting_and_holds_the_other(insulin, hour, doses_u):
    record = twice_daily([24] * 12, [16] * 12, insulin, dinner=13)
    assert each_allowed(with_sticks(record, (9, hour, 2.5))) == doses_u


def test_after_one_injection_is_cut_the_other_waits_a_week_too():
    def after(days):
        record = twice_daily([24] * 16, [16] * (16 - days) + [13] * days, dinner=13)
        return each_allowed(with_sticks(record, (days, 3, 2.5)))

    assert (after(6), after(8)) == ([24, 13], [27, 15])


def test_the_dose_of_a_low_is_that_of_the_regimen_at_the_time():
    def after(mornings, evenings):
        injected = [(12 - n, 7.5, u) for n, u in enumerate(mornings) if u]
        return highest(with_sticks(with_injections(diary(evenings), *injected), (6, 3, 2.8)))[0]

    assert after([0] * 7 + [20] * 5, [40] * 7 + [20] * 5) == 34
    assert after([20] * 6 + [0] * 6, [20] * 6 + [32] * 6) == 32


def test_a_low_grows_old_only_while_glucose_is_read():
    record = with_sticks(diary(40), (2, 3, 2.8))
    filled_in = with_injections(record, *[(-n, 22, 40) for n in range(20)])
    misdated = with_injections(with_sticks(record, (-19, 7, 13), (-20, 7, 13)), (-19, 22, 40))
    for later in (filled_in, misdated):
        result = answer(later, today="2026-07-01")
        assert (result.start_u_per_day, result.alerts[0].code) == (34, "very_low_glucose")


def test_a_low_from_before_the_first_logged_dose_counts():
    assert highest(with_sticks(diary([40] * 3), (5, 3, 2.8)))[0] == 34


def test_a_chosen_period_cannot_hide_a_low():
    assert highest(with_sticks(diary(40), (6, 3, 2.8)).window(last="4d"))[0] == 34


@pytest.mark.parametrize(
    ("dips", "dose_u"),
    [
        ([(5, 3, 60, 2.9)], 34),
        ([(5, 3, 60, 3.4)], 36),
        ([(5, 3, 55, 3.4)], 48),
        ([(5, 3, 115, 3.5)], 48),
        ([(5, 21.5, 60, 3.4)], 36),
        ([(5, 14, 120, 3.5)], 36),
        ([(5, 14, 115, 3.4)], 48),
        ([(5, 3, 25, 3.4), (5, 3 + 35 / 60, 25, 3.4)], 36),
        ([(5, 3, 25, 3.4), (5, 3 + 40 / 60, 25, 3.4)], 48),
        ([(5, 14, 15, 2.9), (3, 14, 15, 2.9)], 34),
        ([(5, 14, 15, 2.9), (4, 14, 15, 3.5), (3, 14, 15, 2.9)], 34),
        ([(5, 14, 15, 2.9), (3, 14, 15, 3.0)], 40),
        ([(5, 14, 15, 3.0), (3, 14, 15, 2.9)], 40),
        ([(5, 14, 15, 2.9), (3, 14, 20, 3.5), (3, 14, 10, 2.9)], 40),
        ([(10, 15, 15, 2.9), (3, 14, 15, 2.9)], 34),
        ([(10, 13, 15, 2.9), (3, 14, 15, 2.9)], 40),
        ([(2, 8, 15, 3.5)], 40),
        ([(2, 8, 10, 3.5)], 48),
        ([(2, 6, 15, 3.5)], 48),
    ],
)
def test_sensor_lows_count_by_depth_length_and_repetition(dips, dose_u):
    assert highest(with_sensor(diary(40), dips=dips))[0] == dose_u


def test_a_pair_of_sensor_lows_stops_rises_until_the_later_is_four_weeks_old():
    dips = [(34, 14, 15, 2.9), (28, 14, 15, 2.9)]
    assert highest(with_sensor(diary(40, days=36), dips=dips, days=36)) == (40, "low_without_cut")


def test_a_sensor_that_reads_every_quarter_hour_and_one_that_says_low():
    assert highest(with_sensor(diary(40), dips=[(5, 3, 60, 3.4)], every_min=15))[0] == 36
    assert highest(with_sensor(diary(40), dips=[(5, 3, 45, 3.4)], every_min=15))[0] == 48
    assert highest(with_sensor(diary(40), dips=[(1, 14, 14, 3.5)], every_min=1))[0] == 48
    assert highest(with_sensor(diary(40), dips=[(1, 14, 15, 3.5)], every_min=1))[0] == 40
    one_of_each = with_sensor(diary(40), dips=[(1, 14, 15, 3.5)], every_min=15)
    assert highest(plus(one_of_each, "out_of_range", (1, 14.3, -1)))[0] == 40
    marks = [(days, 14 + n / 12, -1) for days in (5, 3) for n in range(3)]
    assert highest(plus(with_sensor(diary(40)), "out_of_range", *marks))[0] == 34


def test_a_finger_stick_overrules_only_a_mild_sensor_low():
    def checked(minutes, hour, mmol_l=5.0):
        record = with_sensor(with_boluses(diary(40)), dips=[(1, 12, minutes, 3.5)])
        return highest(with_sticks(record, (1, hour, mmol_l)))

    assert checked(20, 12.25)[0] == checked(20, 11.7)[0] == 46
    assert checked(20, 11.6) == checked(20, 12.3) == checked(20, 12.1, 3.8) == (40, "recent_low")
    assert checked(130, 12.25)[0] == 36
    deep = with_sensor(with_boluses(diary(40)), dips=[(1, 12, 20, 2.4)])
    assert highest(with_sticks(deep, (1, 12.25, 5.0))) == (40, "sensor_lows", "recent_low")


def test_three_mornings_near_a_low_cut_the_dose_once():
    def after(mornings, days):
        return diary([40] * (12 + days), [13] * 10 + mornings + [13] * days)

    assert highest(after([4.3, 4.4, 4.4], 13)) == CUT
    assert highest(after([4.3, 4.4, 4.4], 27)) == (40, "low_without_cut")
    assert highest(after([4.4, 4.4, 4.4], 6))[0] == 48
    assert "low_mornings" in alerts_of(after([4.3, 4.4, 4.4], 13))
    assert "low_mornings" not in alerts_of(after([4.3, 4.4, 4.4], 15))
    assert highest(diary([40] * 12 + [34] * 6, [13] * 11 + [4.2] * 3 + [13] * 5))[0] == 34


def test_nobody_is_started_on_insulin_within_two_weeks_of_a_low():
    def after(days_ago):
        return highest(with_sticks(diary([0] * 20), (days_ago, 3, 3.2)))

    assert (after(2)[0], after(13), after(15)[0]) == (0, (0, "below_dose_of_low"), 10)


def test_a_low_on_the_pump_cuts_the_first_injection():
    assert highest(during_study(pump_record(72, 0, 1), "meter_mmol_l", 2.8, 45))[0] == 20


def test_a_low_on_the_pump_holds_down_the_injections_after_it():
    rates = series([(at(9, 7), 1.0), (at(4, 22), 0.0)])
    record = replace(with_sticks(diary([24] * 4, [13] * 10), (5, 3, 2.8)), basal_u_per_h=rates)
    assert highest(record)[0] == 20
    assert highest(replace(record, long_acting_u=diary([28] * 4).long_acting_u))[0] == 20
    premixed = replace(record, long_acting_insulin="NovoMix 30")  # 24 U of basal are in 34 U
    assert highest(premixed)[0] == 29


def test_the_last_three_mornings_near_a_low_cut_the_evenings_injection_at_once():
    record = twice_daily([24] * 8, [16] * 8, fasting=[6] * 6 + [4.3] * 3, dinner=6)
    assert each_allowed(record) == [24, 13]


def test_a_low_on_the_pump_holds_down_a_weeks_dose_of_a_weekly_insulin():
    record = with_sticks(
        with_injections(diary([None] * 9, insulin="icodec"), (4, 22, 160)), (5, 3, 2.8)
    )
    rates = series([(at(9, 7), 1.0), (at(4, 22), 0.0)])
    assert highest(replace(record, basal_u_per_h=rates))[0] == 140


def test_extra_injections_after_a_low_are_no_part_of_its_dose():
    record = with_injections(diary(40), (3, 12, 10), (2, 12, 10))
    assert highest(with_sticks(record, (6, 3, 2.8)), current_dose={"22:00": 40})[0] == 34


def test_after_a_mild_low_on_a_sensor_the_sheet_may_climb_back_after_a_week():
    record = with_sensor(diary(40), dips=[(2, 3, 120, 3.6)])
    (table,) = answer(record).sheet.tables
    assert (table.start_u, table.every_days) == (36, 7)
    assert 36 < table.most_u <= 40
    (table,) = answer(with_sensor(diary(40), dips=[(2, 3, 120, 2.9)])).sheet.tables
    assert (table.start_u, table.most_u, table.every_days) == (34, 34, 3)


@pytest.mark.parametrize(
    ("days_ago", "mmol_l", "dose_u"), [(3, 3.6, 36), (2, 3.6, 32), (3, 2.9, 30)]
)
def test_a_mild_sensor_low_soon_after_a_cut_is_the_work_of_the_dose_before(
    days_ago, mmol_l, dose_u
):
    record = with_sensor(diary([40] * 8 + [36] * 6), dips=[(days_ago, 3, 120, mmol_l)])
    assert highest(record)[0] == dose_u


def test_the_dose_of_a_severe_low_is_not_reached_again_for_four_weeks():
    def eased(days):
        return diary([40] * 8 + [34] * days)

    assert highest(with_sticks(eased(28), (28, 8, 2.9))) == (39, "below_dose_of_low")
    assert highest(with_notes(eased(20), (20, "severe hypo")), notes_read=TODAY)[0] == 39
    assert highest(with_sticks(eased(28), (28, 6, 2.9)))[0] == 40
    assert highest(with_sensor(eased(20), dips=[(20, 3, 120, 2.9)], days=28))[0] == 40
    assert highest(diary([40] * 8 + [34] * 20, [13] * 6 + [4.2] * 3 + [13] * 20))[0] == 40
    assert "2.9 mmol/L" in alerts_of(with_sticks(eased(28), (28, 8, 2.9)))["recent_lows"]
    assert "recent_lows" not in alerts_of(with_sticks(eased(28), (28, 6, 2.9)))


@pytest.mark.parametrize(
    ("days_ago", "hour", "mmol_l", "holds"),
    [
        ([7], 8, 2.9, True),
        ([7], 6, 2.9, False),
        ([3, 4, 5], 14, 3.4, True),
        ([3, 4], 14, 3.4, False),
        ([3, 4, 5], 14, 3.5, False),
    ],
)
def test_short_sensor_lows_hold_the_sheet_if_very_low_or_frequent(days_ago, hour, mmol_l, holds):
    record = with_sensor(diary(40), dips=[(days, hour, 15, mmol_l) for days in days_ago])
    assert (highest_on_sheet(record) == 40) == holds
    checked = with_sticks(record, (days_ago[0], hour, 6))
    assert (highest_on_sheet(checked) == 40) == (holds and mmol_l < 3)


def test_a_patients_own_cut_after_a_low_outlasts_an_older_prescription():
    record, told = with_sticks(diary([40] * 8 + [30] * 9), (9, 3, 3.2)), {"22:00": 40}
    assert highest(record, current_dose=told)[:2] == (30, "own_cut")
    assert highest_on_sheet(record, current_dose=told, since="2026-05-18") == 30
    assert highest(record, current_dose=told, since="2026-05-19")[0] > 30
    assert highest(diary([40] * 8 + [30] * 9), current_dose=told)[0] == 40
    assert highest(record, current_dose=told, insulin="Tresiba")[0] > 30
    assert highest(record, current_dose={"22:00": 30}) == (36, "largest_step")


def test_a_sheet_that_climbs_back_after_a_mild_sensor_low_stays_under_its_dose():
    (table,) = answer(with_sensor(diary(40), dips=[(1, 2, 130, 3.6)])).sheet.tables
    assert (table.start_u, table.most_u, table.every_days) == (36, 39, 7)
