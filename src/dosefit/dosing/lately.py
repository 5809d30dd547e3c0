"""What the latest readings say, which overrules any model."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.record import Record, Series
from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H

_NIGHT_MIN = 6 * MIN_PER_H
_BREAKFAST_BY_MIN = 10 * MIN_PER_H
_LOW_LASTS_MIN = 15
_STEEPEST_DAWN_MMOL_L = 1.0


@dataclass(frozen=True)
class Lately:
    low_at_night: bool
    """15 minutes under 3.9 or a mean under 4.4 from 00:00 to 06:00, or a low morning stick."""
    low_in_last_day: bool
    near_low_in_last_day: bool
    """Under the fasting range."""
    fasting_mmol_l: float | None
    """The latest morning's: the sensor's mean from 06:00 to 07:00, or the first finger-stick."""


def lately(record: Record, end_min: float) -> Lately:
    sensor = record.sensor_mmol_l().between(end_min - 2 * MIN_PER_DAY, end_min)
    meter = record.meter_mmol_l.between(end_min - 2 * MIN_PER_DAY, end_min)
    since_midnight_min = record.clock.minute_of_day(np.array([end_min]))[0]
    low_at_night, fasting = False, []
    # A record that ends during a night is judged on that night and on the one before.
    for days_ago in range(1 + (since_midnight_min < _NIGHT_MIN)):
        midnight_min = end_min - since_midnight_min - days_ago * MIN_PER_DAY
        dawn_min = midnight_min + _NIGHT_MIN
        night = sensor.between(midnight_min, dawn_min)
        sticks = meter.between(midnight_min, midnight_min + _BREAKFAST_BY_MIN)
        readings = night.values if len(night) else sticks.between(midnight_min, dawn_min).values
        low_at_night |= _has_low(night, sticks) or _mean(readings) < FASTING_RANGE_MMOL_L[0]
        early = _mean(sensor.between(dawn_min - 2 * MIN_PER_H, dawn_min).values)
        late = _mean(sensor.between(dawn_min, dawn_min + MIN_PER_H).values)
        # Nearest to breakfast is best, unless so steep a rise shows that it has been eaten.
        by_sensor = late if late < early + _STEEPEST_DAWN_MMOL_L else early
        fasting += [by_sensor, _mean(sticks.values[:1])]
    day_min = end_min - MIN_PER_DAY, end_min
    last_day = sensor.between(*day_min), meter.between(*day_min)
    return Lately(
        low_at_night=low_at_night,
        low_in_last_day=_has_low(*last_day),
        near_low_in_last_day=_has_low(*last_day, under_mmol_l=FASTING_RANGE_MMOL_L[0]),
        fasting_mmol_l=next((value for value in fasting if not np.isnan(value)), None),
    )


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan


def _has_low(sensor: Series, sticks: Series, *, under_mmol_l: float = LOW_MMOL_L) -> bool:
    if (sticks.values < under_mmol_l).any():
        return True
    low_readings = np.count_nonzero(sensor.values < under_mmol_l)
    if not low_readings:
        return False
    interval_min = np.median(np.diff(sensor.t_min)) if len(sensor) > 1 else _LOW_LASTS_MIN
    return bool(low_readings * interval_min > _LOW_LASTS_MIN - 0.5)
