"""What the sensor's own readings show of each hour and bolus, with no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints, nearest
from dosefit.physiology.type1 import BIN_MIN, Diary
from dosefit.record import Record, Series
from dosefit.record.lows import Low, serious_lows
from dosefit.record.metrics import CgmMetrics, cgm_metrics, is_below, minutes_of_each
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.settings import limits
from dosefit.settings.schedules import HOURS, Block

FASTING_AFTER_H = BOLUS_SHOWS_H = 4
_FEWEST_FASTING_DAYS = 3
_NEAR_MIN = 7.5


@dataclass(frozen=True)
class Readings:
    """Some of the sensor's readings, and which of them count as low."""

    record: Record
    sensor: Series
    low: Bools

    @classmethod
    def replayed(cls, diary: Diary, record: Record) -> Self:
        """Those of the replayed days. Every observed figure comes from these alone."""
        sensor, used_min = record.to_learn_from().sensor_mmol_l(), diary.t_min[diary.used]
        apart_min = abs(used_min[nearest(used_min, sensor.t_min)] - sensor.t_min)
        sensor = sensor[apart_min < BIN_MIN - 0.01]
        return cls(record, sensor, is_below(sensor.values))

    @classmethod
    def for_rules(cls, record: Record, sensor: Series) -> Self:
        """To be safe, 70 mg/dL is low."""
        return cls(record, sensor, sensor.values < LOW_MMOL_L)

    @cached_property
    def metrics(self) -> CgmMetrics:
        return cgm_metrics(self.sensor)

    @cached_property
    def wall_h(self) -> Ints:
        return _wall_h(self.record, self.sensor.t_min)

    @cached_property
    def low_percent_by_hour(self) -> Floats:
        return self._low_percent_by(self.wall_h % 24, 24)

    def low_percent_after(self, boluses_min: Floats) -> float:
        """In the worst of the hours since these boluses. A low in the first is none of theirs."""
        hours, earlier_min = int(limits.BOLUS_ACTS_H) - 1, self.sensor.t_min - MIN_PER_H
        since_h = (earlier_min - Series(boluses_min, boluses_min).held_at(earlier_min)) // MIN_PER_H
        return float(self._low_percent_by(np.fmin(since_h, hours).astype(np.int64), hours).max())

    def _low_percent_by(self, group: Ints, groups: int) -> Floats:
        """Of the time, so that a faster sensor weighs no more."""
        minutes = minutes_of_each(self.sensor.t_min)
        low_min, all_min = (np.bincount(group, x * minutes, groups)[:groups] for x in (self.low, 1))
        return 100 * low_min / all_min.clip(1e-9)

    def dip_share(self, block: Block) -> float:
        return block.share_of_days(self.wall_h, self.sensor.values < limits.DIP_MMOL_L)

    def near(self, t_min: Floats, mmol_l: Floats | None = None) -> Floats:
        """The nearest reading to each time, or its entry in `mmol_l`. NaN if none is near."""
        rows = nearest(self.sensor.t_min, t_min)
        values = self.sensor.values if mmol_l is None else mmol_l
        close = abs(self.sensor.t_min[rows] - t_min) <= _NEAR_MIN
        return np.where(close, values[rows], np.nan)

    def after_boluses_mmol_l(self, boluses_min: Floats) -> float | None:
        later = self.near(boluses_min + BOLUS_SHOWS_H * MIN_PER_H)
        return None if np.isnan(later).all() else float(np.nanmedian(later))

    def fasting_mmol_l(self, block: Block) -> float | None:
        """The median in the block's hours, of the readings long after any logged food."""
        t_min, food_min = self.sensor.t_min, self.record.carbs_g.t_min
        fed = t_min - Series(food_min, food_min).held_at(t_min) < FASTING_AFTER_H * MIN_PER_H
        chosen = block.hours[self.wall_h % 24] & ~fed
        if len(np.unique(self.wall_h[chosen] // 24)) < _FEWEST_FASTING_DAYS:
            return None
        return float(np.median(self.sensor.values[chosen]))


@dataclass(frozen=True)
class Lows:
    """For the rules, which count more than the replayed days."""

    recent: Readings
    """The readings of the last fortnight and the reviewed weeks, even where no log was kept."""
    serious: list[Low]
    serious_hours: Bools
    """The hours of the day around them."""
    fresh: bool
    """Whether one of them was in the last days."""
    percent_by_hour: Floats
    """The highest of the whole record's, the recent readings', and those not excluded."""
    left_out_percent_by_hour: Floats
    """Of the recent days, if the chosen period or `exclude` leaves out a low of theirs."""

    @classmethod
    def count(cls, record: Record, start_min: float, end_min: float) -> Self:
        """The reviewed weeks run from `start_min` to `end_min`."""
        sensor, whole = record.sensor_mmol_l(), record.with_earlier or record
        fortnight_min = end_min - limits.RECENT_LOW_DAYS * MIN_PER_DAY
        since_min = min(start_min, fortnight_min)
        recent, all_recent = (r.sensor_mmol_l().between(since_min, np.inf) for r in (record, whole))
        learned = recent[~record.is_excluded(recent.t_min)]
        lows_min = all_recent.t_min[is_below(all_recent.values)]
        left_out = ((lows_min < sensor.t_min[0]) | record.is_excluded(lows_min)).any()

        def by_hour(of: Record, readings: Series) -> Floats:
            return Readings.for_rules(of, readings).low_percent_by_hour

        serious = serious_lows(whole, fortnight_min)
        fresh_min = sensor.t_min[-1] - limits.FRESH_LOW_DAYS * MIN_PER_DAY
        return cls(
            Readings.for_rules(record, recent),
            serious,
            _hours_around(serious, whole),
            any(low.end_min >= fresh_min for low in serious),
            np.max([by_hour(record, readings) for readings in (sensor, recent, learned)], axis=0),
            left_out * by_hour(whole, all_recent),
        )


def _wall_h(record: Record, t_min: Floats) -> Ints:
    """Whole hours on the person's clock, counted from a midnight."""
    return (record.clock.wall_min(t_min) // MIN_PER_H).astype(np.int64)


def in_worst_hour(percent_by_hour: Floats, block: Block) -> float:
    """Of those that this block's insulin can act on."""
    acts_h = limits.BASAL_ACTS_H if block.setting.is_background else limits.BOLUS_ACTS_H
    return float(percent_by_hour[block.with_following(int(acts_h))].max())


def _hours_around(lows: list[Low], record: Record) -> Bools:
    hours = np.zeros(24, dtype=bool)
    for low in lows:
        first, last = _wall_h(record, np.array([min(low.start_min, low.lowest_min), low.end_min]))
        first, last = first - limits.BEFORE_SERIOUS_LOW_H, last + limits.AFTER_SERIOUS_LOW_H
        hours |= ((HOURS - first) % 24 <= last - first) | (low.seen_by == "note")
    return hours
