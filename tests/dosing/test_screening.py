"""Entries that are left out, and the alerts that lead an answer."""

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
    with_sensor,
    with_sticks,
)

from dosefit import Record, estimate_dose
from dosefit.dosing.screening import screen


def codes(record, method="robust"):
    return [alert.code for alert in estimate_dose(record, method).alerts]


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_a_mistyped_pump_rate_is_named_and_moves_no_estimate(method):
    frame = pump_frame()
    clean = estimate_dose(Record.from_frame(frame), method)
    typed = with_events(frame, "basal_u_per_h", 8.0, 40)
    result = estimate_dose(Record.from_frame(typed), method)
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
    assert (screen(record).record.basal_u_per_h == steps) == believed


@pytest.mark.parametrize(("minutes", "believed"), [(2, True), (4, False)])
def test_a_high_rate_is_left_alone_if_it_adds_under_a_tenth_of_a_unit(minutes, believed):
    rows = [(at(0, -n), 1.0) for n in range(12)] + [(at(0, -5) - minutes, 3.0)]
    record = replace(with_sensor(Record(), days=1), basal_u_per_h=series(rows))
    assert (screen(record).record.basal_u_per_h == series(rows)) == believed


def test_a_few_equal_readings_or_those_at_the_sensors_floor_are_no_stuck_sensor():
    assert not screen(with_sensor(diary(30), dips=[(1, 0, 500, 9.0)], every_min=60)).findings
    assert not screen(with_sensor(diary(30), dips=[(1, 0, 300, 2.22)])).findings


def test_a_misdated_day_of_the_sensor_does_not_age_a_low():
    later = [(-9, n / 4, 13 + n / 100) for n in range(20)]
    record = plus(with_sensor(diary(40), dips=[(2, 3, 60, 2.8)]), "glucose_mmol_l", *later)
    assert estimate_dose(record).start_u_per_day == 34


def test_a_mistyped_last_rate_does_not_vouch_for_itself_a_day_later():
    steps = series((at(5 - n, 7), rate) for n, rate in enumerate([0.4, 0.6, 0.8, 10]))
    record = replace(with_sensor(Record(), days=5), basal_u_per_h=steps)
    assert estimate_dose(record).usual_u_per_day == pytest.approx(24 * 0.8)


@pytest.mark.parametrize(
    ("minutes", "value", "stuck"), [(185, 18, True), (180, 18, False), (300, 22.2, False)]
)
def test_a_stuck_sensor_is_left_out(minutes, value, stuck):
    record = with_sensor(diary(30), 8.0, dips=[(0, 2, minutes, value)])
    assert ("flat_sensor" in codes(record)) == stuck
    assert (screen(record).record.glucose_mmol_l.values.max() < 12) == stuck


def test_a_stuck_sensor_that_shows_a_low_still_cuts_the_dose():
    record = with_sensor(diary(40), dips=[(0, 2, 240, 3.2)])
    assert estimate_dose(record).start_u_per_day == 34


@pytest.mark.parametrize(("hour", "stray"), [(12.9, False), (13.1, True)])
def test_a_lone_late_sensor_reading_is_stray(hour, stray):
    record = plus(with_sensor(diary(30)), "glucose_mmol_l", (0, hour, 9))
    assert screen(record).now_min == at(0, 7 if stray else hour)
    assert ("stray_row" in codes(record)) == stray


@pytest.mark.parametrize(("hour", "stray"), [(18.9, False), (19.1, True)])
def test_a_lone_late_row_of_a_diary_is_stray(hour, stray):
    record = with_injections(with_sticks(diary(30), (-2, hour, 9)), (-2, hour + 3, 30))
    assert ("stray_row" in codes(record)) == stray


def test_a_sparse_diary_has_no_stray_row():
    weekly = diary(140, [13, *[None] * 6] * 4 + [13], "icodec", 7, days=28, every=7)
    assert codes(weekly) == []


def test_a_row_with_a_wrong_year_neither_hides_a_low_nor_is_its_own_lost():
    record = with_sticks(diary(40), (1, 3, 2.8), (-30, 7, 13))
    assert estimate_dose(record).start_u_per_day == 34
    assert estimate_dose(with_sticks(diary(40), (-30, 7, 2.8))).start_u_per_day == 34


def test_a_low_in_the_other_unit_cuts_the_dose():
    result = estimate_dose(plus(diary(40), "other_unit_mmol_l", (0, 6, 3.0)))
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
    assert screen(record).record.glucose_mmol_l.t_min[-1] == at(0, 3) - 5
    assert "one value for 4 hours" in screen(record).findings[0].message


def test_a_sensors_high_is_urgent_too():
    record = plus(with_sensor(diary(30)), "out_of_range", (0, 1.01, 1))
    assert "HI at" in estimate_dose(record).alerts[0].message
    assert codes(with_sensor(diary(30), dips=[(0, 5, 10, 17)])) == ["very_high_glucose"]
    assert codes(with_sensor(diary(30), dips=[(1, 9, 10, 17)])) == []


def test_alerts_come_most_urgent_first_and_name_their_rows():
    record = with_sticks(diary([30] * 9 + [82]), (0, 7, 25), (3, 3, 1.1), (6, 15, 3.5), (8, 3, 2))
    result = estimate_dose(record)
    assert codes(record) == [
        *("very_low_glucose", "very_high_glucose", "recent_lows", "irregular_dose")
    ]
    day = np.datetime64(20_600 - 3, "D")
    assert f"low: LO at {day} 03:00. Tell" in result.alerts[0].message
    assert "82 U" in result.alerts[-1].message


def test_a_refusal_still_leads_with_urgent_glucose():
    result = estimate_dose(with_sticks(diary([None] * 5), (0, 3, 2.1)))
    assert (result.status, result.alerts[0].code) == ("refused", "very_low_glucose")
    assert result.message.startswith("Glucose was dangerously low")
