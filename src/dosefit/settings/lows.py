"""Where a person's lows fall, counted from their readings with no model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.units import MIN_PER_H
from dosefit.settings import limits
from dosefit.settings.schedules import Block


@dataclass(frozen=True)
class Lows:
    recent: Series
    """1 for each low reading and 0 for each other, since the reviewed weeks began."""
    percent_by_hour: Floats
    """The higher of the whole record's and the reviewed weeks'."""

    @classmethod
    def count(cls, record: Record, since_min: float) -> Self:
        sensor = record.sensor_mmol_l()
        hour = (record.clock.minute_of_day(sensor.t_min) // MIN_PER_H).astype(np.int64)
        low, recent = is_below(sensor.values), sensor.t_min >= since_min

        def percent(chosen: Bools | slice) -> Floats:
            readings = np.bincount(hour[chosen], minlength=24).clip(1)
            return 100 * np.bincount(hour[chosen], low[chosen], 24) / readings

        by_hour = np.maximum(percent(slice(None)), percent(recent))
        return cls(Series(sensor.t_min, low.astype(np.float64))[recent], by_hour)

    @property
    def overall_percent(self) -> float:
        return 100 * float(self.recent.values.mean())

    def worst_hour_percent(self, block: Block) -> float:
        return float(self.percent_by_hour[block.with_following(int(limits.BASAL_ACTS_H))].max())

    def after_percent(self, boluses_min: Floats) -> float:
        """Of the readings from an hour after each of these boluses until it has acted."""
        t_min = self.recent.t_min - MIN_PER_H
        since_min = t_min - Series(boluses_min, boluses_min).held_at(t_min)
        after = since_min < (limits.BOLUS_ACTS_H - 1) * MIN_PER_H
        return 100 * float(self.recent.values[after].mean()) if after.any() else 0.0
