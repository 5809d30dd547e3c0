"""Entries that are left out, and the alerts that lead an answer."""

from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    TODAY,
    alerts_of,
    answer,
    at,
    diary,
    during_study,
    highest,
    plus,
    pump_record,
    series,
    weekly,
    with_injections,
    with_sensor,
    with_sticks,
)

from dosefit import Record
from dosefit.dosing.history.screening import screen

LATER = "2026-07-01"


def screened(record):
    return screen(record, TODAY)


def codes(record, today=LATER):
    """By default from a day on which no row is in the future."""
    return [code for code in alerts_of(record, today=today) if code != "stale_record"]


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_a_mistyped_pump_rate_is_named_and_moves_no_estimate(method):
    clean = answer(pump_record(), method)
    result = answer(during_study(pump_record(), "basal_u_per_h", 8.0, 40), method)
    assert "8 U/h at 2026-03-03 23:00" in result.alerts[0].message
    assert result.estimate_u_per_day == pytest.approx(clean.estimate_u_per_day, rel=0.005)


@pytest.mark.parametrize(
    ("rates", "believed"),
    [
        ([1, 1, 1, 1, 1.69, 1, 1, 1], True),
        ([1, 1, 1, 1, 1.71, 1, 1, 1], False),
        ([1, 1, 1, 1, 1, 1, 1, 1.71], False),
        ([1, 1, 1, 1, 0.25, 1, 1, 1], True),
        ([1, 1, 1, 1, 0.24, 1, 1, 1], False),
        ([1, 1, 1, 1, 0, 1, 1, 1], True),
        ([1, 1, 3.1, 1], True),
        ([1, 1, 3.3, 1], False),
        ([0.4, 0.4, 1.2, 0.4] * 3, True),
    ],
)
def test_a_rate_is_suspect_far_from_its_neighbours_unless_the_schedule_repeats_it(rates, believed):
    steps = series((at(0, 6 - 6 * n), rate) for n, rate in enumerate(rates[::-1]))
    record = replace(with_sensor(Record(), days=4), basal_u_per_h=steps)
    assert (screened(record).record.basal_u_per_h == steps) == believed


@pytest.mark.parametrize(("minutes", "believed"), [(2, True), (4, False)])
def test_a_high_rate_is_left_alone_if_it_adds_under_a_tenth_of_a_unit(minutes, believed):
    rows = [(at(0, -n), 1.0) for n in range(12)] + [(at(0, -5) - minutes, 3.0)]
    record = replace(with_sensor(Record(), days=1), basal_u_per_h=series(rows))
    assert (screened(record).record.basal_u_per_h == series(rows)) == believed


def test_a_few_equal_readings_or_those_at_the_sensors_floor_are_no_stuck_sensor():
    assert not screened(with_sensor(diary(30), dips=[(1, 0, 500, 9.0)], every_min=60)).findings
    assert not screened(with_sensor(diary(30), dips=[(1, 0, 300, 2.22)])).findings


def test_a_misdated_day_of_the_sensor_does_not_age_a_low():
    later = [(-19, n / 4, 13 + n / 100) for n in range(20)]
    record = plus(with_sensor(diary(40), dips=[(2, 3, 60, 2.8)]), "glucose_mmol_l", *later)
    assert highest(record, current_dose={"22:00": 40})[0] == 34


def test_a_mistyped_last_rate_does_not_vouch_for_itself_a_day_later():
    steps = series((at(5 - n, 7), rate) for n, rate in enumerate([0.4, 0.6, 0.8, 10]))
    record = replace(with_sensor(Record(), days=5), basal_u_per_h=steps)
    assert answer(record).usual_u_per_day == pytest.approx(24 * 0.8)


@pytest.mark.parametrize(
    ("minutes", "value", "stuck"), [(185, 18, True), (180, 18, False), (300, 22.2, False)]
)
def test_a_stuck_sensor_is_left_out(minutes, value, stuck):
    record = with_sensor(diary(30), 8.0, dips=[(0, 2, minutes, value)])
    assert ("flat_sensor" in codes(record)) == stuck
    assert (screened(record).record.glucose_mmol_l.values.max() < 12) == stuck


def test_a_stuck_sensor_that_shows_a_low_still_cuts_the_dose():
    record = with_sensor(diary(40), dips=[(0, 2, 240, 3.2)])
    assert answer(record).start_u_per_day == 36


@pytest.mark.parametrize(("hour", "stray"), [(12.9, False), (13.1, True)])
def test_a_lone_late_sensor_reading_is_stray(hour, stray):
    record = plus(with_sensor(diary(30)), "glucose_mmol_l", (0, hour, 9))
    assert screened(record).now_min == at(0, 7 if stray else hour)
    assert ("stray_row" in codes(record)) == stray


@pytest.mark.parametrize(("hour", "stray"), [(18.9, False), (19.1, True)])
def test_a_lone_late_row_of_a_diary_is_stray(hour, stray):
    record = with_injections(with_sticks(diary(30), (-2, hour, 9)), (-2, hour + 3, 30))
    assert ("stray_row" in codes(record)) == stray


def test_a_sparse_diary_has_no_stray_row():
    assert not screened(weekly(140, [13, *[None] * 6] * 4 + [13])).findings


def test_a_row_with_a_wrong_year_neither_hides_a_low_nor_is_its_own_lost():
    record = with_sticks(diary(40), (1, 3, 2.8), (-30, 7, 13))
    assert answer(record).start_u_per_day == 34
    assert answer(with_sticks(diary(40), (-30, 7, 2.8))).start_u_per_day == 34


def test_a_low_in_the_other_unit_cuts_the_dose():
    result = answer(plus(diary(40), "other_unit_mmol_l", (0, 6, 3.0)))
    assert result.start_u_per_day == 34
    assert [alert.code for alert in result.alerts] == ["recent_lows", "other_unit"]


@pytest.mark.parametrize(
    ("row", "urgent"),
    [
        ((0, 7, 16.7), True),
        ((0, 7, 16.6), False),
        ((1, 15, 22.2), True),
        ((1, 15, 22.1), False),
        ((2, 19.1, 33.3), True),
        ((2, 18.9, 33.3), False),
    ],
)
def test_glucose_that_needs_a_clinician_today(row, urgent):
    assert codes(with_sticks(diary(30), row)) == ["very_high_glucose"] * urgent


def test_an_urgent_reading_counts_even_in_a_stray_row():
    assert codes(with_sticks(diary(30), (-5, 7, 24.5))) == ["very_high_glucose", "stray_row"]


def test_a_sensor_that_sticks_until_the_end_is_left_out_to_the_reading():
    record = with_sensor(diary(30), 8.0, dips=[(0, 3, 245, 18)])
    assert screened(record).record.glucose_mmol_l.t_min[-1] == at(0, 3) - 5
    assert "one value for 4 hours" in screened(record).findings[0].message


def test_a_sensors_high_is_urgent_too():
    record = plus(with_sensor(diary(30)), "out_of_range", (0, 1.01, 1))
    assert "HI at" in answer(record).alerts[0].message
    assert codes(with_sensor(diary(30), dips=[(0, 5, 10, 17)])) == ["very_high_glucose"]
    assert codes(with_sensor(diary(30), dips=[(1, 9, 10, 17)])) == []


def test_alerts_come_most_urgent_first_and_name_their_rows():
    record = with_sticks(diary([30] * 9 + [82]), (0, 7, 25), (3, 3, 1.1), (6, 15, 3.5), (15, 3, 2))
    result = answer(record)
    assert codes(record) == [
        *(
            "very_low_glucose",
            "very_high_glucose",
            "recent_lows",
            "low_without_cut",
            "irregular_dose",
        )
    ]
    day = np.datetime64(20_600 - 3, "D")
    assert f"low: LO at {day} 03:00 on a finger-stick. Tell" in result.alerts[0].message
    assert "82 U" in result.alerts[-1].message


def test_a_refusal_still_leads_with_urgent_glucose():
    result = answer(with_sticks(diary([None] * 5), (0, 3, 2.1)))
    assert (result.status, result.alerts[0].code) == ("refused", "very_low_glucose")
    assert result.message.startswith("Glucose was dangerously low")


def test_doses_dated_in_the_future_were_not_taken():
    record = with_injections(diary([26] * 9 + [30]), *[(-n, 22, 30) for n in range(1, 6)])
    result = answer(record)
    assert (result.start_u_per_day, result.data_end.date()) == (30, TODAY)
    assert list(alerts_of(record)) == ["future_dose"]
    assert "from 2026-05-28 22:00 on" in result.alerts[0].message
    assert "future_dose" not in codes(record)
    assert highest(with_injections(diary(30), (-1, 0, 60))) == (30, "doubtful_entry")
    assert not screened(with_injections(diary(30), (0, 23.9, 30))).findings


def test_an_injection_without_an_amount_in_the_future_was_not_taken_either():
    record = plus(diary(30), "unsized_doses", (-1, 22, 1), (-2, 22, 1))
    assert (screened(record).now_min, codes(record, TODAY)) == (at(0, 7), ["future_dose"])


def test_a_chosen_period_limits_the_readings_that_are_learned_from():
    assert screened(diary(30).window(last="3d")).record.span_min == (at(2, 7), at(0, 7))
