"""The sensor's own readings on the replayed days. Every observed figure comes from these alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.physiology.type1 import BIN_MIN, Diary
from dosefit.record import Record, Series
from dosefit.record.metrics import CgmMetrics, cgm_metrics, is_below
from dosefit.record.units import MIN_PER_H
from dosefit.settings.lows import percent_after, percent_by_hour, wall_h
from dosefit.settings.schedules import Block

FASTING_AFTER_H = BOLUS_SHOWS_H = 4
_FEWEST_FASTING_DAYS = 3
_NEAR_MIN = 7.5


@dataclass(frozen=True)
class Observed:
    record: Record
    readings: Series

    @classmethod
    def during(cls, diary: Diary, record: Record) -> Self:
        sensor, used_min = record.to_learn_from().sensor_mmol_l(), diary.t_min[diary.used]
        apart_min = abs(used_min[_nearest(used_min, sensor.t_min)] - sensor.t_min)
        return cls(record, sensor[apart_min < BIN_MIN - 0.01])

    @cached_property
    def metrics(self) -> CgmMetrics:
        return cgm_metrics(self.readings)

    @property
    def low(self) -> Bools:
        return is_below(self.readings.values)

    @cached_property
    def low_percent_by_hour(self) -> Floats:
        return percent_by_hour(self.record, self.readings, self.low)

    def low_percent_after(self, boluses_min: Floats) -> float:
        return percent_after(boluses_min, self.readings, self.low)

    def near(self, t_min: Floats, mmol_l: Floats | None = None) -> Floats:
        """The nearest reading to each time, or its entry in `mmol_l`. NaN if none is near."""
        nearest = _nearest(self.readings.t_min, t_min)
        values = self.readings.values if mmol_l is None else mmol_l
        close = abs(self.readings.t_min[nearest] - t_min) <= _NEAR_MIN
        return np.where(close, values[nearest], np.nan)

    def after_boluses_mmol_l(self, boluses_min: Floats) -> float | None:
        later = self.near(boluses_min + BOLUS_SHOWS_H * MIN_PER_H)
        return None if np.isnan(later).all() else float(np.nanmedian(later))

    def fasting_mmol_l(self, block: Block) -> float | None:
        """The median in the block's hours, of the readings long after any logged food."""
        t_min, food_min = self.readings.t_min, self.record.carbs_g.t_min
        fed = t_min - Series(food_min, food_min).held_at(t_min) < FASTING_AFTER_H * MIN_PER_H
        hour = wall_h(self.record, t_min)
        chosen = block.hours[hour % 24] & ~fed
        if len(np.unique(hour[chosen] // 24)) < _FEWEST_FASTING_DAYS:
            return None
        return float(np.median(self.readings.values[chosen]))


def _nearest(times_min: Floats, t_min: Floats) -> Ints:
    return ((times_min[1:] + times_min[:-1]) / 2).searchsorted(t_min)
