"""The lows of the last weeks. They are read before screening, since a doubtful low still counts."""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.dosing.safety import limits
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.record import BELOW_RANGE, SENSOR_RANGE_MMOL_L
from dosefit.record.remarks import reported_lows
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L

_LONGEST_INTERVAL_MIN = 15.0


class Low(NamedTuple):
    """A finger-stick under 3.9 mmol/L, 15 minutes of a sensor under it, or a note of a low."""

    t_min: float
    nadir_mmol_l: float
    """NaN if a note gives no number."""
    by_sensor: bool
    at_night: bool
    """At night or before breakfast."""
    very_low: bool
    """Under 3.0 mmol/L; on a sensor, for at least 15 minutes."""
    minutes: float = 0.0
    overruled: bool = False
    """A sensor event during which a finger-stick was not low."""
    note: str | None = None
    """The words that report it. Their time is that of their row, and may not be the low's."""


def recent_lows(record: Record, now_min: float) -> list[Low]:
    """In order of time, back to the oldest that can bear on today's dose."""
    first_min = now_min - (limits.NO_RISE_DAYS + limits.REPEATED_LOW_DAYS) * MIN_PER_DAY
    lows = _sensor_events(record, first_min)
    for sticks in (record.meter_mmol_l, record.other_unit_mmol_l):
        if len(sticks) and (low := is_below(sticks.values) & (sticks.t_min >= first_min)).any():
            t_min, mmol_l = sticks.t_min[low], sticks.values[low]
            nights = _at_night(record, t_min, t_min)
            very_low = is_below(mmol_l, VERY_LOW_MMOL_L).tolist()
            rows = zip(t_min.tolist(), mmol_l.tolist(), nights, very_low, strict=True)
            lows += [Low(t, nadir, False, night, very) for t, nadir, night, very in rows]
    for noted in reported_lows(record):
        very = noted.severe or noted.mmol_l < VERY_LOW_MMOL_L
        if noted.t_min >= first_min:
            lows.append(Low(noted.t_min, noted.mmol_l, False, True, very, note=noted.text))
    return sorted(lows, key=lambda low: low.t_min)


def _at_night(record: Record, start_min: Floats, end_min: Floats) -> list[bool]:
    hours = record.clock.minute_of_day(np.array([start_min, end_min])) / MIN_PER_H
    start, end = (hours >= limits.NIGHT_FROM_HOUR) | (hours < limits.NIGHT_UNTIL_HOUR)
    return (start | end).tolist()


def _sensor_events(record: Record, first_min: float) -> list[Low]:
    sensor = record.glucose_mmol_l.between(first_min, np.inf)
    marks = record.out_of_range.between(first_min, np.inf)
    low, under_range_min = sensor[is_below(sensor.values)], marks.t_min[marks.values == BELOW_RANGE]
    if not len(low) + len(under_range_min):
        return []
    t_min = np.concatenate([low.t_min, under_range_min])
    mmol_l = np.concatenate([low.values, np.full(len(under_range_min), SENSOR_RANGE_MMOL_L[0])])
    order = t_min.argsort()
    t_min, mmol_l = t_min[order], mmol_l[order]

    # Each reading stands for one interval, and an event ends after 15 minutes back in range.
    interval_min = _interval_min(sensor)
    apart = t_min[1:] - t_min[:-1] > limits.SENSOR_LOW_MIN + interval_min - 1
    firsts = np.concatenate([[0], apart.nonzero()[0] + 1])
    starts_min, ends_min = t_min[firsts], np.maximum.reduceat(t_min, firsts)
    very_low_min = interval_min * np.add.reduceat(is_below(mmol_l, VERY_LOW_MMOL_L), firsts)
    fine_min = record.meter_mmol_l.t_min[~is_below(record.meter_mmol_l.values)]
    checks = fine_min.searchsorted(ends_min, side="right") - fine_min.searchsorted(
        starts_min - limits.STICK_CHECK_MIN
    )
    events = zip(
        starts_min.tolist(),
        np.minimum.reduceat(mmol_l, firsts).tolist(),
        [True] * len(firsts),
        _at_night(record, starts_min, ends_min),
        (very_low_min > limits.SENSOR_LOW_MIN - 1).tolist(),
        (ends_min - starts_min + interval_min).round().tolist(),
        (checks > 0).tolist(),
        strict=True,
    )
    return [low for low in starmap(Low, events) if low.minutes >= limits.SENSOR_LOW_MIN]


def _interval_min(sensor: Series) -> float:
    t_min = sensor.t_min[-64:]
    gaps_min = np.sort(t_min[1:] - t_min[:-1])
    usual_min = gaps_min[len(gaps_min) // 2] if len(gaps_min) else _LONGEST_INTERVAL_MIN
    return min(float(usual_min), _LONGEST_INTERVAL_MIN)
