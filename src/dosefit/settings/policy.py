"""The safety policy: named rules that every suggestion must pass. They hold no model.

A change is a factor on the insulin that a setting gives. Each rule allows a range of factors, and
where two disagree, the one that allows less insulin wins. docs/settings.md lists the rules.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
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
    """Of the readings in the worst hour that this insulin acts on."""
    overall_low_percent: float
    earlier_low_percent: float = 0.0
    """As `low_percent`, with the recent days that the chosen period leaves out."""
    serious_low: bool
    """Whether one of the last days had a low under 3.0 mmol/L while this insulin acted."""
    dip_share: float
    """Of the days, those on which glucose neared a low in these hours."""
    treated_share: float
    """And those on which it then rose with no logged food."""
    glucose_mmol_l: float | None
    """The median when fasting, or four hours after these boluses."""
    boluses: int | None
    """None for basal and long-acting insulin."""
    use: float
    """The usual bolus, as a share of what the setting gives. 1 if that cannot be told."""
    daily_u: float
    drop_mmol_l_per_u: float
    """The most that one unit lowers this person's glucose."""
    most_without_lows: float = math.inf
    """The factor to which this rise was cut, so that all of them together bring few lows."""


class Range(NamedTuple):
    least: float = 0.0
    most: float = math.inf

    def clip(self, factor: float) -> float:
        return min(max(factor, self.least), self.most)


class Rule(NamedTuple):
    name: str
    allows: Callable[[Evidence], Range]
    says: str
    """What the user is told when the rule binds."""


def _no_more(applies: bool) -> Range:
    return Range(most=1) if applies else Range()


def _lows_follow(e: Evidence) -> Range:
    return _no_more(e.low_percent > limits.MOST_LOW_PERCENT)


def _frequent_lows(e: Evidence) -> Range:
    return _no_more(e.overall_low_percent > limits.MOST_LOW_PERCENT)


def _earlier_lows(e: Evidence) -> Range:
    return _no_more(e.earlier_low_percent > limits.MOST_LOW_PERCENT)


def _serious_low(e: Evidence) -> Range:
    return _no_more(e.serious_low)


def _near_lows(e: Evidence) -> Range:
    """Someone who eats before each low has no low readings, but the dips show."""
    return _no_more(e.setting is Setting.BASAL and e.dip_share > limits.MOST_DIP_SHARE)


def _treated_lows(e: Evidence) -> Range:
    return _no_more(e.setting is Setting.BASAL and e.treated_share > limits.MOST_TREATED_SHARE)


def _in_range(e: Evidence) -> Range:
    """A peak after food, logged or not, is no reason for more if glucose comes back by itself."""
    least = limits.FASTING_MMOL_L if e.setting.is_background else limits.AFTER_BOLUS_MMOL_L
    return _no_more((e.glucose_mmol_l or 0) <= least)


def _few_boluses(e: Evidence) -> Range:
    return _no_more(e.boluses is not None and e.boluses < limits.FEWEST_BOLUSES)


def _ratio_not_followed(e: Evidence) -> Range:
    """The highs may come from smaller boluses than the ratio gives, or from an older ratio."""
    return _no_more(e.use < limits.LEAST_USE)


def _correction_floor(e: Evidence) -> Range:
    """A factor under the drop from one unit overshoots, so it is raised whatever the evidence."""
    if e.setting is not Setting.CORRECTION:
        return Range()
    lowest = float(e.current.min())
    by_daily_units = max(1.0, lowest * e.daily_u / limits.LEAST_CORRECTION)
    by_drop = max(lowest / e.drop_mmol_l_per_u, _largest_change(e).least)
    return Range(most=min(by_daily_units, by_drop))


def _weak_evidence(e: Evidence) -> Range:
    return Range(
        least=0 if 1 - e.chance_of_more >= limits.CHANCE_FOR_LESS else 1,
        most=math.inf if e.chance_of_more >= limits.CHANCE_FOR_MORE else 1,
    )


def _largest_injection_rise(e: Evidence) -> Range:
    if e.setting is not Setting.LONG_ACTING:
        return Range()
    return Range(most=1 + limits.LARGEST_INJECTION_RISE_U / float(e.current[0]))


def _largest_change(e: Evidence) -> Range:
    """Neither the setting nor the insulin that it gives moves by more."""
    most = 1 + limits.LARGEST_CHANGE
    return Range(1 - limits.LARGEST_CHANGE if e.setting.is_background else 1 / most, most)


RULES = (
    Rule("lows_follow", _lows_follow, "lows follow these hours"),
    Rule("frequent_lows", _frequent_lows, "too many lows overall"),
    Rule("earlier_lows", _earlier_lows, "lows before the chosen period"),
    Rule("serious_low", _serious_low, "a recent serious low"),
    Rule("near_lows", _near_lows, "glucose often nears a low"),
    Rule("treated_lows", _treated_lows, "lows seem to be treated"),
    Rule("in_range", _in_range, "glucose is not high enough"),
    Rule("few_boluses", _few_boluses, "too few boluses to judge"),
    Rule("ratio_not_followed", _ratio_not_followed, "boluses are under this ratio"),
    Rule("correction_floor", _correction_floor, "a lower factor could overshoot"),
    Rule("weak_evidence", _weak_evidence, "the evidence is weak"),
    Rule("replayed_lows", lambda e: Range(most=e.most_without_lows), "more would bring lows"),
    Rule("largest_injection_rise", _largest_injection_rise, "one step at a time"),
    Rule("largest_change", _largest_change, "at most a fifth at a time"),
)


def allowed(e: Evidence) -> Range:
    ranges = [rule.allows(e) for rule in RULES]
    most = min(one.most for one in ranges)
    return Range(min(max(one.least for one in ranges), most), most)


def limited_by(e: Evidence, factor: float) -> tuple[str, ...]:
    """The rules that kept `factor`, the best within them, from the best estimate."""
    within = allowed(e)
    reached = within.clip(e.best_factor)
    if reached == e.best_factor or not math.isclose(within.clip(factor), reached, rel_tol=0.01):
        return ()
    return tuple(rule.name for rule in RULES if rule.allows(e).clip(e.best_factor) == reached)


def suggest(e: Evidence, factor: float, accepted: Floats) -> Floats:
    """The block's new values: near `factor`, within every rule, and among those `accepted`."""
    within = allowed(e)
    factor = within.clip(factor)
    if abs(factor - 1) < limits.SMALLEST_CHANGE:
        return e.current
    furthest = e.setting.scaled(e.current, within.most if factor > 1 else within.least)
    low, high = np.sort([e.current, furthest], axis=0)[..., None]
    possible = (low - 1e-9 <= accepted) & (accepted <= high + 1e-9)
    misses = np.where(possible, abs(accepted - np.c_[e.setting.scaled(e.current, factor)]), np.inf)
    nearest = accepted[misses.argmin(axis=1)]
    worthwhile = abs(nearest - e.current) >= limits.SMALLEST_CHANGE * e.current - 1e-9
    return np.where(possible.any(axis=1) & worthwhile, nearest, e.current)


def suggest_all(
    evidence: Sequence[Evidence],
    factors: Floats,
    accepted: Mapping[Setting, Floats],
    low_percent_under: Callable[[list[Floats]], float],
) -> tuple[list[Evidence], list[Floats]]:
    """Each block's values. Rises are halved, and then dropped, while their replay has more lows."""
    added_percent = low_percent_under([e.current for e in evidence]) + limits.MOST_ADDED_LOW_PERCENT
    most_percent = np.clip(added_percent, limits.FEW_LOWS_PERCENT, limits.MOST_LOW_PERCENT)
    for share in (1.0, 0.5, 0.0):
        cut = [
            replace(e, most_without_lows=1 + share * (factor - 1)) if share < 1 < factor else e
            for e, factor in zip(evidence, factors, strict=True)
        ]
        values = [suggest(e, f, accepted[e.setting]) for e, f in zip(cut, factors, strict=True)]
        if low_percent_under(values) <= most_percent:
            break
    return cut, values


def first_correction_mmol_l_per_u(
    daily_u: float, drop_mmol_l_per_u: float, used_mmol_l_per_u: float | None, accepted: Floats
) -> float:
    """For someone whose own factor is unknown: never stronger than their corrections show."""
    factor = max(limits.FIRST_CORRECTION / daily_u, drop_mmol_l_per_u, used_mmol_l_per_u or 0)
    return float(accepted.take(accepted.searchsorted(factor - 1e-9), mode="clip"))
