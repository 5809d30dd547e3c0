import numpy as np
import pytest

from dosefit.record import GlucoseUnit, Record, Series
from dosefit.settings.lows import Lows
from dosefit.settings.schedules import Block, Setting

NIGHT = Block(Setting.BASAL, 21, 24)


def lows(*spans, days=10, step_min=5, since_day=0):
    """Readings of 8, but for each (day, hour, minutes, value)."""
    t_min = np.arange(0.0, days * 1440, step_min)
    values = np.full(len(t_min), 8.0)
    for day, hour, minutes, value in spans:
        start_min = 1440 * day + 60 * hour
        values[(start_min <= t_min) & (t_min < start_min + minutes)] = value
    return Lows.count(Record(glucose_mmol_l=Series(t_min, values)), 1440 * since_day)


@pytest.mark.parametrize(("hour", "percent"), [(20, 0), (21, 5), (0, 5), (1, 5), (2, 0)])
def test_lows_count_against_basal_in_its_hours_and_two_more(hour, percent):
    assert lows((3, hour, 30, 3.5)).after_basal(NIGHT) == (percent, False)


@pytest.mark.parametrize(("hour", "percent"), [(12, 0), (13, 5), (16, 5), (17, 0)])
def test_lows_count_against_a_bolus_from_one_to_five_hours_on(hour, percent):
    noons_min = 720 + 1440 * np.arange(10.0)
    assert lows((3, hour, 30, 3.5)).after_boluses(noons_min) == (percent, False)


def test_an_hour_counts_by_the_worse_of_the_whole_record_and_the_recent_weeks():
    assert lows((1, 22, 60, 3.5), since_day=5).after_basal(NIGHT)[0] == 10
    assert lows((7, 22, 60, 3.5), since_day=5).after_basal(NIGHT)[0] == 20


def test_70_mg_dl_counts_as_low_and_3_9_mmol_l_does_not():
    assert lows((3, 22, 60, 70 / GlucoseUnit.MG_DL.per_mmol_l)).after_basal(NIGHT)[0] == 10
    assert lows((3, 22, 60, 3.9)).after_basal(NIGHT)[0] == 0


@pytest.mark.parametrize(
    ("span", "step_min", "serious"),
    [
        ((7, 1, 15, 2.9), 5, True),
        ((7, 1, 10, 2.9), 5, False),
        ((7, 1, 14, 2.9), 1, False),
        ((7, 1, 5, 2.9), 15, True),
        ((7, 1, 15, 3.1), 5, False),
        ((6, 23, 15, 2.9), 5, False),
        ((8, 12, 15, 2.9), 5, False),
    ],
)
def test_a_serious_low_is_15_minutes_under_3_in_the_last_3_days(span, step_min, serious):
    found = lows(span, step_min=step_min)
    assert found.after_basal(NIGHT)[1] is serious
    assert found.after_boluses(22 * 60 + 1440 * np.arange(10.0))[1] is serious


@pytest.mark.parametrize(
    ("hour", "value", "share"), [(4, 5.1, 0.3), (8, 5.1, 0.3), (4, 5.2, 0), (3, 5, 0), (9, 5, 0)]
)
def test_dips_are_counted_by_day_while_the_basal_acts(hour, value, share):
    dips = [(day, hour, 30, value) for day in (1, 2, 5)]
    assert lows(*dips).dip_share(Block(Setting.BASAL, 3, 6)) == share
