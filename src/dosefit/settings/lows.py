"""Where a person's lows fall, counted from their readings with no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record import Record, Series
from dosefit.record.lows import Low, serious_lows
from dosefit.record.metrics import cgm_metrics, is_below, minutes_of_each
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.settings import limits
from dosefit.settings.schedules import HOURS, Block


@dataclass(frozen=True)
class Lows:
    """For the rules, which count more than the replayed days. To be safe, 70 mg/dL is low."""

    recent: Series
    """The readings of the last fortnight and the reviewed weeks, even where no log was kept."""
    recent_wall_h: Ints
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
            return percent_by_hour(of, readings, readings.values < LOW_MMOL_L)

        serious = serious_lows(whole, fortnight_min)
        fresh_min = sensor.t_min[-1] - limits.FRESH_LOW_DAYS * MIN_PER_DAY
        return cls(
            recent,
            wall_h(record, recent.t_min),
            serious,
            _hours_around(serious, whole),
            any(low.end_min >= fresh_min for low in serious),
            np.max([by_hour(record, readings) for readings in (sensor, recent, learned)], axis=0),
            left_out * by_hour(whole, all_recent),
        )

    @cached_property
    def overall_percent(self) -> float:
        return cgm_metrics(self.recent).low_percent

    def after_boluses(self, boluses_min: Floats) -> float:
        return percent_after(boluses_min, self.recent, self.recent.values < LOW_MMOL_L)

    def dip_share(self, block: Block) -> float:
        return block.share_of_days(self.recent_wall_h, self.recent.values < limits.DIP_MMOL_L)


def wall_h(record: Record, t_min: Floats) -> Ints:
    """Whole hours on the person's clock, counted from a midnight."""
    return (record.clock.wall_min(t_min) // MIN_PER_H).astype(np.int64)


def percent_by_hour(record: Record, readings: Series, low: Bools) -> Floats:
    return _percent_by(wall_h(record, readings.t_min) % 24, readings, low, 24)


def _percent_by(group: Ints, readings: Series, low: Bools, groups: int) -> Floats:
    """Of the time, so that a faster sensor weighs no more."""
    minutes = minutes_of_each(readings.t_min)
    low_min, all_min = (np.bincount(group, x, groups)[:groups] for x in (low * minutes, minutes))
    return 100 * low_min / all_min.clip(1e-9)


def in_worst_hour(percent_by_hour: Floats, block: Block) -> float:
    """Of those that this block's insulin can act on."""
    acts_h = limits.BASAL_ACTS_H if block.setting.is_background else limits.BOLUS_ACTS_H
    return float(percent_by_hour[block.with_following(int(acts_h))].max())


def percent_after(boluses_min: Floats, readings: Series, low: Bools) -> float:
    """In the worst of the hours since these boluses. A low in the first is none of theirs."""
    hours, earlier_min = int(limits.BOLUS_ACTS_H) - 1, readings.t_min - MIN_PER_H
    since_h = (earlier_min - Series(boluses_min, boluses_min).held_at(earlier_min)) // MIN_PER_H
    return float(_percent_by(np.fmin(since_h, hours).astype(np.int64), readings, low, hours).max())


def _hours_around(lows: list[Low], record: Record) -> Bools:
    hours = np.zeros(24, dtype=bool)
    for low in lows:
        first, last = wall_h(record, np.array([low.start_min, low.end_min]))
        first, last = first - limits.BEFORE_SERIOUS_LOW_H, last + limits.AFTER_SERIOUS_LOW_H
        hours |= ((HOURS - first) % 24 <= last - first) | (low.seen_by == "note")
    return hours
