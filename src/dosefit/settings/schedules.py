"""Settings by time of day: how they are typed, their blocks, and the values that devices take.

Basal blocks start at 00, 03, 06, 10, 16 and 21 o'clock, and the carb ratio's at 04, 11 and 16, or
an hour earlier or later if the current schedule steps there. Basal steps are 0.1 over 10 U/h, and
up to 0.5 U/h they are 0.025 or 0.01 if the current rates show such steps. No rate is cut to under
0.1 U/h, unless a current one is that low.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.record import GlucoseUnit, Series
from dosefit.record.clock import minute_of_day

HOURS = np.arange(24)
Typed = str | float | Sequence[float] | Floats
"""A number, 24 hourly numbers, or text such as `00:00=1.2,06:00=0.9`."""

_BASAL_SHOWS_H = (1, 3)
STEPS_U_PER_H = (0.05, 0.025, 0.01, 0.001, 0.1)
USUAL_STEP, _LEAST_RATE = 0.05, 0.1
# Pumps coarsen their steps as rates rise, so a fine step is only used where it is needed.
_FINE_UNDER, _COARSE_OVER, _MOST_RATE = 0.5, 10, 35
_FINEST_USED = {0.001: 0.025}


class Setting(StrEnum):
    BASAL = "basal"
    LONG_ACTING = "long_acting"
    CARB_RATIO = "carb_ratio"
    CORRECTION = "correction"

    @property
    def is_background(self) -> bool:
        return self in (Setting.BASAL, Setting.LONG_ACTING)

    def scaled(self, values: Floats, insulin_factor: float | Floats) -> Floats:
        """The values that give so many times the insulin. Ratios and factors divide a dose."""
        return values * insulin_factor if self.is_background else values / insulin_factor


NAMES = {
    Setting.BASAL: "Basal",
    Setting.LONG_ACTING: "Long-acting dose",
    Setting.CARB_RATIO: "Carb ratio",
    Setting.CORRECTION: "Correction factor",
}
Schedules = dict[Setting, Floats]
"""24 values from midnight for each known setting. The long-acting dose is repeated, in U a day."""


class Block(NamedTuple):
    """Hours of one setting that change by the same factor. They may run past midnight."""

    setting: Setting
    from_hour: int
    to_hour: int

    @property
    def hours(self) -> Bools:
        return self.with_following(0)

    @property
    def acting_hours(self) -> Bools:
        """Those in which a basal rate of this block shows in glucose."""
        first_h, last_h = _BASAL_SHOWS_H
        return np.roll(self.with_following(last_h - first_h), first_h)

    def share_of_days(self, wall_h: Ints, happened: Bools) -> float:
        """Of the days with data in the acting hours, those on which something happened in them."""
        acting = self.acting_hours[wall_h % 24]
        day = (wall_h[acting] - self.from_hour - _BASAL_SHOWS_H[0]) // 24
        return len(np.unique(day[happened[acting]])) / max(len(np.unique(day)), 1)

    def with_following(self, hours: int) -> Bools:
        length = (self.to_hour - self.from_hour) % 24 or 24
        return (HOURS - self.from_hour) % 24 < length + hours


_STARTS = {
    Setting.BASAL: (0, 3, 6, 10, 16, 21),
    Setting.LONG_ACTING: (0,),
    Setting.CARB_RATIO: (4, 11, 16),
    Setting.CORRECTION: (0,),
}


def blocks_of(setting: Setting, current: Floats | None = None) -> list[Block]:
    """A block starts an hour off its usual time if the current schedule steps there."""
    starts = list(_STARTS[setting])
    if current is not None:
        steps = current != np.roll(current, 1)
        starts = [
            h and next((near for near in (h, h - 1, h + 1) if steps[near]), h) for h in starts
        ]
    ends = *starts[1:], starts[0] or 24
    return [Block(setting, *hours) for hours in zip(starts, ends, strict=True)]


def hourly(typed: Typed, setting: Setting, option: str) -> Floats:
    """The mean in each hour."""
    try:
        if isinstance(typed, str) and "=" in typed:
            return hourly_means(_schedule(typed), setting)
        return np.broadcast_to(np.asarray(typed, dtype=np.float64), 24).copy()
    except (TypeError, ValueError):
        raise InputError(
            "bad_option",
            f"{option} {typed}: give one number, or each time once as in 00:00=1.2,06:00=0.9.",
        ) from None


def _schedule(text: str) -> Series:
    values: dict[float, float] = {}
    for entry in text.split(","):
        at, value = entry.split("=")
        if (minute := minute_of_day(at.strip())) in values:
            raise ValueError(entry)
        values[minute] = float(value)
    if not all(0 <= value < np.inf for value in values.values()):
        raise ValueError(text)
    return Series(*np.transpose(sorted(values.items())))


def hourly_means(schedule: Series, setting: Setting) -> Floats:
    """Before a schedule's first minute of the day, its last value holds."""
    by_minute = schedule.values[schedule.t_min.searchsorted(np.arange(1440), side="right") - 1]
    means = by_minute.reshape(24, 60).mean(axis=1).round(10)
    return without_means(means, schedule.values) if setting is Setting.BASAL else means


def possible_u_per_h(in_use: Floats, step_u_per_h: float | None = None) -> Floats:
    """In rising order. With no step given, it is the coarsest that holds every rate `in_use`."""
    fitting = (step for step in STEPS_U_PER_H if _on_steps(in_use, step).all())
    step = step_u_per_h or next(fitting, 0.001)
    step = _FINEST_USED.get(step, step)
    rates = (step * np.arange(1, _MOST_RATE / step + 0.5)).round(3)
    coarsest = np.select([rates > _COARSE_OVER, rates > _FINE_UNDER], [0.1, USUAL_STEP], step)
    least = in_use[in_use > 0].min(initial=_LEAST_RATE)
    return rates[_on_steps(rates, coarsest) & (rates >= least - 1e-9)]


def nearest_possible(rates: Floats, possible: Floats) -> Floats:
    """Of two that are as near, the lower."""
    return possible[abs(possible - np.c_[rates - 1e-9]).argmin(axis=1)]


def without_means(rates: Floats, given: Floats) -> Floats:
    """A rate that is only a mean of the `given` ones becomes one that the pump can give."""
    real = np.isin(rates.round(3), given.round(3))
    return np.where(real, rates, nearest_possible(rates, possible_u_per_h(rates[real])))


def _on_steps(rates: Floats, step: float | Floats) -> Bools:
    return np.asarray(abs(rates / step - np.round(rates / step)) < 1e-4)


def accepted_values(
    setting: Setting,
    unit: GlucoseUnit,
    days_between_injections: int,
    basal_u_per_h: Floats,
    basal_step_u_per_h: float | None = None,
) -> Floats:
    """What a suggestion may be, in rising order: steps coarse enough for common pumps and pens."""
    match setting:
        case Setting.BASAL:
            return possible_u_per_h(basal_u_per_h, basal_step_u_per_h)
        case Setting.LONG_ACTING if days_between_injections > 1:
            return _in_steps((10, 3500)) / days_between_injections
        case Setting.LONG_ACTING:
            return _in_steps((0.5, 10), (1, 500))
        case Setting.CARB_RATIO:
            return _in_steps((0.1, 10), (1, 200))
    if unit is GlucoseUnit.MG_DL:
        return _in_steps((1, 540)) / unit.per_mmol_l
    return _in_steps((0.1, 30))


def _in_steps(*stretches: tuple[float, float]) -> Floats:
    """Each stretch is a step, and the value up to which it holds."""
    values = np.zeros(1)
    for step, last in stretches:
        values = np.append(values, np.arange(values[-1] + step, last + step / 2, step))
    return values[1:].round(6)
