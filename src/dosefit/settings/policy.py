"""The rules that every suggestion must pass. They hold no model, and come last.

A change is a factor on the insulin that a setting gives. Each rule allows a range of factors, and
where two disagree, the one that allows less insulin wins.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.record import GlucoseUnit
from dosefit.settings import limits
from dosefit.settings.schedules import Setting


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known about one block of one setting."""

    setting: Setting
    current: Floats
    """The setting in each of the block's hours."""
    best_factor: float
    chance_of_more: float
    """That more insulin is better than less."""
    low_percent: float
    """Of the readings in the worst hour that this insulin acts on, or after these boluses."""
    overall_low_percent: float
    glucose_mmol_l: float | None
    """The median when fasting, or four hours after these boluses."""
    use: float
    """The usual bolus, as a share of what the setting gives. 1 if that cannot be told."""
    daily_u: float
    drop_mmol_l_per_u: float
    """The most that one unit lowers this person's glucose."""


class Range(NamedTuple):
    least: float = 0.0
    most: float = math.inf

    def clip(self, factor: float) -> float:
        return min(max(factor, self.least), self.most)


_ANY, _NO_MORE = Range(), Range(most=1)


def weak_evidence(e: Evidence) -> Range:
    return Range(
        least=0 if 1 - e.chance_of_more >= limits.CHANCE_FOR_LESS else 1,
        most=math.inf if e.chance_of_more >= limits.CHANCE_FOR_MORE else 1,
    )


def lows_follow(e: Evidence) -> Range:
    return _NO_MORE if e.low_percent > limits.MOST_LOW_PERCENT else _ANY


def frequent_lows(e: Evidence) -> Range:
    return _NO_MORE if e.overall_low_percent > limits.MOST_LOW_PERCENT else _ANY


def fasting_in_range(e: Evidence) -> Range:
    """Highs that follow food, logged or not, are no reason for more basal."""
    in_range = (e.glucose_mmol_l or 0) <= limits.FASTING_MMOL_L
    return _NO_MORE if e.setting.is_background and in_range else _ANY


def setting_not_followed(e: Evidence) -> Range:
    """The highs may come from smaller boluses than the setting gives, or from an older setting."""
    return _NO_MORE if e.use < limits.LEAST_USE else _ANY


def correction_floor(e: Evidence) -> Range:
    """A factor under the drop from one unit overshoots, so it is raised whatever the evidence."""
    if e.setting is not Setting.CORRECTION:
        return _ANY
    lowest = float(e.current.min())
    by_daily_units = max(1.0, lowest * e.daily_u / limits.LEAST_CORRECTION)
    by_drop = max(lowest / e.drop_mmol_l_per_u, 1 / (1 + limits.LARGEST_CHANGE))
    return Range(most=min(by_daily_units, by_drop))


def largest_change(e: Evidence) -> Range:
    """Neither the setting nor the insulin that it gives moves by more."""
    most = 1 + limits.LARGEST_CHANGE
    return Range(1 - limits.LARGEST_CHANGE if e.setting.is_background else 1 / most, most)


RULES: tuple[Callable[[Evidence], Range], ...] = (
    lows_follow,
    frequent_lows,
    fasting_in_range,
    setting_not_followed,
    correction_floor,
    weak_evidence,
    largest_change,
)


def allowed(e: Evidence) -> Range:
    ranges = [rule(e) for rule in RULES]
    most = min(one.most for one in ranges)
    return Range(min(max(one.least for one in ranges), most), most)


def limited_by(e: Evidence) -> tuple[str, ...]:
    """The rules that kept the suggestion from the best estimate."""
    reached = allowed(e).clip(e.best_factor)
    if reached == e.best_factor:
        return ()
    return tuple(rule.__name__ for rule in RULES if rule(e).clip(e.best_factor) == reached)


def suggest(e: Evidence, factor: float, unit: GlucoseUnit) -> Floats:
    """The block's new values: near `factor`, within every rule, and in steps that devices take."""
    within = allowed(e)
    factor = within.clip(factor)
    if abs(factor - 1) < limits.SMALLEST_CHANGE:
        return e.current
    furthest = e.setting.scaled(e.current, within.most if factor > 1 else within.least)
    low, high = np.minimum(e.current, furthest), np.maximum(e.current, furthest)
    step = device_step(e.setting, e.current, unit)
    lowest, highest = np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9)
    steps = np.round(e.setting.scaled(e.current, factor) / step).clip(lowest, highest)
    return np.where(lowest <= highest, (steps * step).round(10), e.current)


def first_correction_mmol_l_per_u(
    daily_u: float, drop_mmol_l_per_u: float, unit: GlucoseUnit
) -> Floats:
    """For someone whose own factor is unknown."""
    factor = np.full(24, max(limits.FIRST_CORRECTION / daily_u, drop_mmol_l_per_u))
    step = device_step(Setting.CORRECTION, factor, unit)
    return (np.ceil(factor / step) * step).round(10)


def device_step(setting: Setting, values: Floats, unit: GlucoseUnit) -> Floats:
    match setting:
        case Setting.BASAL:
            return np.select([values < 0.25, values < 1], [0.01, 0.025], 0.05)
        case Setting.LONG_ACTING:
            return np.where(values < 10, 0.5, 1.0)
        case Setting.CARB_RATIO:
            return np.where(values < 10, 0.1, 0.5)
    return np.full_like(values, 1 / unit.per_mmol_l if unit is GlucoseUnit.MG_DL else 0.1)
