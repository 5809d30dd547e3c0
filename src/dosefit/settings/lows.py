"""Where a person's lows fall, counted from their readings with no model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.arrays import Floats, Ints
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.remarks import reported_lows
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.settings import limits
from dosefit.settings.schedules import Block


@dataclass(frozen=True)
class Lows:
    recent: Series
    """The readings since the reviewed weeks began, whether or not the logs were kept."""
    recent_wall_h: Ints
    """Whole hours on the person's clock, counted from a midnight."""
    serious_min: Floats
    """The times of the last days' serious lows, by sensor or finger-stick."""
    serious_hours: Ints
    percent_by_hour: Floats
    """The higher of the whole record's and the reviewed weeks'."""
    earlier_percent_by_hour: Floats
    """Of the last fortnight, if the chosen period leaves part of it out. Else 0."""

    @classmethod
    def count(cls, record: Record, since_min: float) -> Self:
        sensor = record.sensor_mmol_l()
        wall_h = _wall_h(record, sensor.t_min)
        recent = sensor.t_min >= since_min
        by_hour = np.maximum(
            _low_percent(sensor.values, wall_h % 24, 24),
            _low_percent(sensor.values[recent], wall_h[recent] % 24, 24),
        )
        serious_min = _serious_lows_min(sensor[recent], _with_reported_lows(record))
        return cls(
            sensor[recent],
            wall_h[recent],
            serious_min,
            _wall_h(record, serious_min) % 24,
            by_hour,
            _with_earlier_percent(record, sensor.t_min),
        )

    @property
    def overall_percent(self) -> float:
        return 100 * float(is_below(self.recent.values).mean())

    def after_basal(self, block: Block) -> tuple[float, bool]:
        """The percent of lows in the worst hour that it acts on, and whether one was serious."""
        hours = block.with_following(int(limits.BASAL_ACTS_H))
        return float(self.percent_by_hour[hours].max()), bool(hours[self.serious_hours].any())

    def after_boluses(self, boluses_min: Floats) -> tuple[float, bool]:
        """The same for the hours since these boluses. A low in the first is none of theirs."""
        hours, latest = int(limits.BOLUS_ACTS_H) - 1, Series(boluses_min, boluses_min)
        since_h, serious_since_h = (
            (t_min - latest.held_at(t_min)) // MIN_PER_H
            for t_min in (self.recent.t_min - MIN_PER_H, self.serious_min - MIN_PER_H)
        )
        after = since_h < hours
        percent = _low_percent(self.recent.values[after], since_h[after].astype(np.int64), hours)
        return float(percent.max()), bool((serious_since_h < hours).any())

    def earlier_percent(self, block: Block) -> float:
        """In the worst hour that this block's insulin can act on."""
        acts_h = limits.BASAL_ACTS_H if block.setting.is_background else limits.BOLUS_ACTS_H
        return float(self.earlier_percent_by_hour[block.with_following(int(acts_h))].max())

    def dip_share(self, block: Block) -> float:
        return block.share_of_days(self.recent_wall_h, self.recent.values < limits.DIP_MMOL_L)


def _wall_h(record: Record, t_min: Floats) -> Ints:
    return (record.clock.wall_min(t_min) // MIN_PER_H).astype(np.int64)


def _with_earlier_percent(record: Record, chosen_min: Floats) -> Floats:
    whole, first_min = record.with_earlier, chosen_min[-1] - limits.RECENT_LOW_DAYS * MIN_PER_DAY
    if whole is None:
        return np.zeros(24)
    sensor = whole.sensor_mmol_l().between(first_min, np.inf)
    left_out = is_below(sensor.values[sensor.t_min < chosen_min[0]]).any()
    return left_out * _low_percent(sensor.values, _wall_h(whole, sensor.t_min) % 24, 24)


def _low_percent(mmol_l: Floats, group: Ints, groups: int) -> Floats:
    """To be safe, 70 mg/dL counts here, though the consensus metrics leave it out."""
    readings = np.bincount(group, minlength=groups).clip(1)
    return 100 * np.bincount(group, mmol_l < LOW_MMOL_L, groups) / readings


def _with_reported_lows(record: Record) -> Series:
    """The finger-sticks, and the lows that are written only in a remark."""
    lows = [(low.t_min, 0.0 if low.severe else low.mmol_l) for low in reported_lows(record)]
    pairs = zip(record.meter_mmol_l.t_min, record.meter_mmol_l.values, strict=True)
    return Series(*np.array(sorted([*pairs, *lows])).reshape(-1, 2).T)


def _serious_lows_min(sensor: Series, meter: Series) -> Floats:
    """A reading stands for the usual step, so one is enough from a 15-minute sensor or a meter."""
    since_min = sensor.t_min[-1] - limits.SERIOUS_LOW_DAYS * MIN_PER_DAY
    low, low_on_meter = (
        is_below(one.values, VERY_LOW_MMOL_L) & (one.t_min >= since_min) for one in (sensor, meter)
    )
    episode, step_min = (~low).cumsum(), np.median(np.diff(sensor.t_min)).round()
    low &= np.bincount(episode, low)[episode] * step_min >= limits.SERIOUS_LOW_MIN
    return np.union1d(sensor.t_min[low], meter.t_min[low_on_meter])
