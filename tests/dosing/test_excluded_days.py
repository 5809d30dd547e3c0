"""Days of illness or sport teach nothing and raise nothing, but their lows count."""

from datetime import timedelta

import pytest
from dosing.cases import TODAY, answer, diary, pump_record, with_sticks

from dosefit import estimate_dose
from dosefit.report.answers.patient_page import why_none


def without(record, first_days_ago, last_days_ago):
    days = (TODAY - timedelta(first_days_ago), TODAY - timedelta(last_days_ago))
    return record.window(exclude=[days])


def test_the_estimate_is_that_of_a_diary_without_those_readings():
    ill = diary(30, [7.5] * 8 + [15.0] * 4 + [7.5] * 3)
    unread = diary(30, [7.5] * 8 + [None] * 4 + [7.5] * 3)
    result = answer(without(ill, 6, 3))
    assert result.estimate_u_per_day == answer(unread).estimate_u_per_day
    assert result.estimate_u_per_day != answer(ill).estimate_u_per_day
    assert result.since_last_visit == answer(ill).since_last_visit
    assert result.excluded_days


def test_a_rise_needs_a_reading_from_after_the_excluded_days():
    record = diary(30, [12.0] * 14 + [5.0])
    assert answer(without(record, 0, 0)).start_u_per_day == 30
    assert answer(without(diary(30, 12.0), 1, 1)).start_u_per_day > 30


@pytest.mark.parametrize("mornings", [[9.0, 3.2, 9.0], [4.2, 4.1, 4.3]])
def test_their_lows_and_low_mornings_still_cut_the_dose(mornings):
    result = answer(without(diary(30, [9.0] * 9 + mornings + [9.0] * 3), 5, 3))
    assert result.start_u_per_day <= 27
    assert result.limited_by == ("cut_after_low",)


def test_the_papers_method_learns_nothing_from_them():
    record = pump_record(72)
    noon = record.clock.to_datetime(record.span_min[0] + 1740)
    part = record.window(exclude=[(noon, noon + timedelta(hours=3))])
    whole, excluded, unread = (
        estimate_dose(one, "paper").estimate_u_per_day
        for one in (record, part, part.to_learn_from())
    )
    assert whole != excluded == unread


def test_a_low_after_the_chosen_period_is_named_and_no_page_is_printed():
    record = with_sticks(diary(30), (0, 3, 2.5))
    result = answer(record.window(until=TODAY - timedelta(1)))
    assert result.alerts[0].code == "later_lows"
    assert "2.5 mmol/L" in result.alerts[0].message
    assert "later low" in why_none(result)
    assert not why_none(answer(diary(30).window(until=TODAY - timedelta(1))))
