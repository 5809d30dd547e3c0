"""Where a person's lows fall, counted from their readings with no model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.arrays import Bools, Floats, Ints
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.settings import limits
from dosefit.settings.schedules import Block


@dataclass(frozen=True)
class Lows:
    recent: Series
    """The readings since the reviewed weeks began, whether or not the logs were kept."""
    recent_wall_h: Ints
    """Whole hours on the person's clock, counted from a midnight."""
    serious: Bools
    """The recent readings that are part of a serious low in the last days."""
    percent_by_hour: Floats
    """The higher of the whole record's and the reviewed weeks'."""

    @classmethod
    def count(cls, record: Record, since_min: float) -> Self:
        sensor = record.sensor_mmol_l()
        wall_h = (record.clock.wall_min(sensor.t_min) // MIN_PER_H).astype(np.int64)
        recent = sensor.t_min >= since_min
        by_hour = np.maximum(
            _low_percent(sensor.values, wall_h % 24, 24),
            _low_percent(sensor.values[recent], wall_h[recent] % 24, 24),
        )
        return cls(sensor[recent], wall_h[recent], _in_serious_low(sensor[recent]), by_hour)

    @property
    def overall_percent(self) -> float:
        return 100 * float(is_below(self.recent.values).mean())

    def after_basal(self, block: Block) -> tuple[float, bool]:
        """The percent of lows in the worst hour that it acts on, and whether one was serious."""
        hours = block.with_following(int(limits.BASAL_ACTS_H))
        serious = self.serious & hours[self.recent_wall_h % 24]
        return float(self.percent_by_hour[hours].max()), bool(serious.any())

    def after_boluses(self, boluses_min: Floats) -> tuple[float, bool]:
        """The same for the hours since these boluses. A low in the first is none of theirs."""
        t_min, hours = self.recent.t_min - MIN_PER_H, int(limits.BOLUS_ACTS_H) - 1
        since_h = (t_min - Series(boluses_min, boluses_min).held_at(t_min)) // MIN_PER_H
        after = since_h < hours
        percent = _low_percent(self.recent.values[after], since_h[after].astype(np.int64), hours)
        return float(percent.max()), bool(self.serious[after].any())

    def dip_share(self, block: Block) -> float:
        return block.share_of_days(self.recent_wall_h, self.recent.values < limits.DIP_MMOL_L)


def _low_percent(mmol_l: Floats, group: Ints, groups: int) -> Floats:
    """To be safe, 70 mg/dL counts here, though the consensus metrics leave it out."""
    readings = np.bincount(group, minlength=groups).clip(1)
    return 100 * np.bincount(group, mmol_l < LOW_MMOL_L, groups) / readings


def _in_serious_low(sensor: Series) -> Bools:
    """A reading stands for the usual step, so one is enough from a 15-minute sensor."""
    low = is_below(sensor.values, VERY_LOW_MMOL_L)
    low &= sensor.t_min >= sensor.t_min[-1] - limits.SERIOUS_LOW_DAYS * MIN_PER_DAY
    episode, step_min = (~low).cumsum(), np.median(np.diff(sensor.t_min)).round()
    return low & (np.bincount(episode, low)[episode] * step_min >= limits.SERIOUS_LOW_MIN)
