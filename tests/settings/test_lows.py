import numpy as np
import pytest

from dosefit.record import GlucoseUnit, Record, Series
from dosefit.settings.readings import Lows, in_worst_hour
from dosefit.settings.schedules import Block, Setting

NIGHT = Block(Setting.BASAL, 21, 24)


def lows(*spans, days=10, step_min=5, since_day=0):
    """Readings of 8, but for each (day, hour, minutes, value)."""
    t_min = np.arange(0.0, days * 1440, step_min)
    values = np.full(len(t_min), 8.0)
    for day, hour, minutes, value in spans:
        start_min = 1440 * day + 60 * hour
        values[(start_min <= t_min) & (t_min < start_min + minutes)] = value
    return Lows.count(Record(glucose_mmol_l=Series(t_min, values)), 1440 * since_day, t_min[-1])


@pytest.mark.parametrize(("hour", "percent"), [(20, 0), (21, 5), (0, 5), (1, 5), (2, 0)])
def test_lows_count_against_basal_in_its_hours_and_two_more(hour, percent):
    assert in_worst_hour(lows((3, hour, 30, 3.5)).percent_by_hour, NIGHT) == percent


@pytest.mark.parametrize(("hour", "percent"), [(12, 0), (13, 5), (16, 5), (17, 0)])
def test_lows_count_against_a_bolus_from_one_to_five_hours_on(hour, percent):
    noons_min = 720 + 1440 * np.arange(10.0)
    assert lows((3, hour, 30, 3.5)).recent.low_percent_after(noons_min) == percent


def test_an_hour_counts_by_the_worse_of_the_whole_record_and_the_recent_weeks():
    assert lows((1, 22, 60, 3.5), days=40, since_day=20).percent_by_hour[22] == 2.5
    assert lows((27, 22, 60, 3.5), days=40, since_day=20).percent_by_hour[22] == 5


def test_70_mg_dl_counts_as_low_and_3_9_mmol_l_does_not():
    assert lows((3, 22, 60, 70 / GlucoseUnit.MG_DL.per_mmol_l)).percent_by_hour[22] == 10
    assert lows((3, 22, 60, 3.9)).percent_by_hour[22] == 0


@pytest.mark.parametrize(
    ("span", "step_min", "serious"),
    [
        ((7, 1, 15, 2.9), 5, True),
        ((7, 1, 10, 2.9), 5, False),
        ((7, 1, 9, 2.9), 1, False),
        ((7, 1, 5, 2.9), 15, True),
        ((7, 1, 15, 3.1), 5, False),
        ((19, 23.9, 10, 2.9), 5, True),
        ((5, 23, 15, 2.9), 5, False),
    ],
)
def test_a_serious_low_is_15_minutes_under_3_or_not_known_to_be_shorter(span, step_min, serious):
    assert len(lows(span, days=20, step_min=step_min).serious) == serious


@pytest.mark.parametrize(("day", "fresh"), [(6, False), (7, True)])
def test_a_serious_low_bars_the_6_hours_before_it_and_the_4_after(day, fresh):
    found = lows((day, 2.5, 60, 2.6))
    assert np.flatnonzero(found.serious_hours).tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 20, 21, 22, 23]
    assert found.fresh == fresh


@pytest.mark.parametrize(
    ("hour", "value", "share"), [(4, 5.1, 0.3), (8, 5.1, 0.3), (4, 5.2, 0), (3, 5, 0), (9, 5, 0)]
)
def test_dips_are_counted_by_day_while_the_basal_acts(hour, value, share):
    dips = [(day, hour, 30, value) for day in (1, 2, 5)]
    assert lows(*dips).recent.dip_share(Block(Setting.BASAL, 3, 6)) == share
