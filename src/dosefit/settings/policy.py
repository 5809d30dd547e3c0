"""The safety policy: named rules that every suggestion must pass. They hold no model.

A change is a factor on the insulin that a setting gives. Each rule allows a range of factors, and
where two disagree, the one that allows less insulin wins. The rounded suggestion is then
replayed as a whole, and stepped back toward no change until it passes. docs/settings.md has more.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.metrics import CgmMetrics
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
    observed_low_percent: float = 0.0
    """The same, on the replayed days alone."""
    overall_low_percent: float
    earlier_low_percent: float = 0.0
    """As `low_percent`, with the recent days that the chosen period or `exclude` leaves out."""
    serious_low: bool
    """Whether the last fortnight had a serious low around these hours."""
    fresh_low: bool = False
    """Whether the last days had one, at any hour."""
    dip_share: float
    """Of the days, those on which glucose neared a low in these hours."""
    treated_share: float
    """And those on which it then rose with no logged food."""
    glucose_mmol_l: float | None
    """The median when fasting, replayed without unlogged food, or 4 hours after these boluses."""
    observed_mmol_l: float | None = None
    """The same, as the sensor read it."""
    smallest_step: float = 0.0
    """That the device can make, as a share of the setting."""
    background_in_doubt: bool = False
    boluses: int | None
    """None for basal and long-acting insulin."""
    use: float
    """The usual bolus, as a share of what the setting gives. 1 if that cannot be told."""
    daily_u: float
    drop_mmol_l_per_u: float
    """The most that one unit lowers this person's glucose."""
    stepped_back: tuple[str, float] | None = None
    """The rule by which the replay of all changes together set this one's factor, and to what."""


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
    return _no_more(e.serious_low or e.fresh_low)


def _near_lows(e: Evidence) -> Range:
    """Someone who eats before each low has no low readings, but the dips show."""
    return _no_more(e.setting is Setting.BASAL and e.dip_share > limits.MOST_DIP_SHARE)


def _treated_lows(e: Evidence) -> Range:
    return _no_more(e.setting is Setting.BASAL and e.treated_share > limits.MOST_TREATED_SHARE)


def _is_high(e: Evidence, mmol_l: float | None) -> bool:
    least = limits.FASTING_MMOL_L if e.setting.is_background else limits.AFTER_BOLUS_MMOL_L
    return (mmol_l or 0) > least


def _in_range(e: Evidence) -> Range:
    """A peak after food, logged or not, is no reason for more if glucose comes back by itself."""
    return _no_more(not (_is_high(e, e.glucose_mmol_l) or _is_high(e, e.observed_mmol_l)))


def _explained_highs(e: Evidence) -> Range:
    return _no_more(_is_high(e, e.observed_mmol_l) and not _is_high(e, e.glucose_mmol_l))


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


def _smallest_step(e: Evidence) -> Range:
    """So that the other blocks do not count on a change that cannot be made."""
    return Range(1, 1) if e.smallest_step > limits.LARGEST_CHANGE + 1e-9 else Range()


def _stepped_back(rule: str, e: Evidence) -> Range:
    name, factor = e.stepped_back or ("", 1)
    return Range(factor, factor) if name == rule else Range()


def _largest_injection_rise(e: Evidence) -> Range:
    if e.setting is not Setting.LONG_ACTING:
        return Range()
    return Range(most=1 + limits.LARGEST_INJECTION_RISE_U / float(e.current[0]))


def _largest_change(e: Evidence) -> Range:
    """Neither the setting nor the insulin that it gives moves by more."""
    most = 1 + limits.LARGEST_CHANGE
    return Range(1 - limits.LARGEST_CHANGE if e.setting.is_background else 1 / most, most)


RULES = (
    Rule("serious_low", _serious_low, "a recent serious low"),
    Rule("lows_follow", _lows_follow, "lows follow these hours"),
    Rule("frequent_lows", _frequent_lows, "too many lows overall"),
    Rule("earlier_lows", _earlier_lows, "lows on days that were left out"),
    Rule("near_lows", _near_lows, "glucose often nears a low"),
    Rule("treated_lows", _treated_lows, "lows seem to be treated"),
    Rule("in_range", _in_range, "glucose is not high enough"),
    Rule("explained_highs", _explained_highs, "food may explain the highs"),
    Rule("doubtful_basal", lambda e: _no_more(e.background_in_doubt), "the basal is in doubt"),
    Rule("few_boluses", _few_boluses, "too few boluses to judge"),
    Rule("ratio_not_followed", _ratio_not_followed, "boluses are under this ratio"),
    Rule("correction_floor", _correction_floor, "a lower factor could overshoot"),
    Rule("weak_evidence", _weak_evidence, "the evidence is weak"),
    Rule("replayed_lows", partial(_stepped_back, "replayed_lows"), "more would bring lows"),
    Rule("replayed_risk", partial(_stepped_back, "replayed_risk"), "limited by the replayed risk"),
    Rule("smallest_step", _smallest_step, "the device's step is too large"),
    Rule("largest_injection_rise", _largest_injection_rise, "one step at a time"),
    Rule("largest_change", _largest_change, "at most a fifth at a time"),
)


def allowed(e: Evidence) -> Range:
    if e.stepped_back:
        return _stepped_back(e.stepped_back[0], e)
    ranges = [rule.allows(e) for rule in RULES]
    most = min(one.most for one in ranges)
    return Range(min(max(one.least for one in ranges), most), most)


def is_withheld_cut(e: Evidence) -> bool:
    """Where lows may be headed off with food, which the replay holds as it was."""
    dropped = e.stepped_back is not None and e.best_factor < 1
    dips = e.dip_share > limits.MOST_DIP_SHARE or e.treated_share > limits.MOST_TREATED_SHARE
    return dropped and dips and e.setting.is_background


def limited_by(e: Evidence, factor: float) -> tuple[str, ...]:
    """The rules that kept `factor`, the best within them, from the best estimate."""
    if e.stepped_back:
        return (e.stepped_back[0],)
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
    replay: Callable[[list[Floats]], CgmMetrics],
) -> tuple[list[Evidence], list[Floats]]:
    """Each block's values, exactly as they were last replayed and passed.

    All rises are halved, and then dropped, while their replay has more lows. While it has a higher
    risk, so is the one change that does most harm.
    """
    factors = np.array([allowed(e).clip(f) for e, f in zip(evidence, factors, strict=True)])
    before = replay([e.current for e in evidence])
    added_percent = before.low_percent + limits.MOST_ADDED_LOW_PERCENT
    most_percent = np.clip(added_percent, limits.FEW_LOWS_PERCENT, limits.MOST_LOW_PERCENT)
    lows_first = _over_goal(before) or any(e.fresh_low for e in evidence)

    def tried(limited: list[Evidence]) -> _Trial:
        values = [suggest(e, f, accepted[e.setting]) for e, f in zip(limited, factors, strict=True)]
        return _Trial(limited, values, replay(values))

    def back(trial: _Trial, blocks: list[int], rule: str) -> _Trial:
        limited = list(trial.evidence)
        for i in blocks:
            factor = 1.0 if limited[i].stepped_back else (1 + factors[i]) / 2
            limited[i] = replace(limited[i], stepped_back=(rule, factor))
        return tried(limited)

    trial = tried(list(evidence))
    while changed := [i for i, e in enumerate(evidence) if (trial.values[i] != e.current).any()]:
        rises = [i for i in changed if factors[i] > 1]
        if rises and trial.metrics.low_percent > most_percent:
            trial = back(trial, rises, "replayed_lows")
            continue
        if _risk(trial.metrics) <= _risk(before):
            break
        options = {i: back(trial, [i], "replayed_risk") for i in changed}
        if lows_first:
            options = {i: one for i, one in options.items() if _can_spare(trial, one, i)}
        if not options:
            break
        trial = min(options.values(), key=lambda one: _risk(one.metrics))
    return trial.evidence, trial.values


class _Trial(NamedTuple):
    evidence: list[Evidence]
    values: list[Floats]
    metrics: CgmMetrics


def _risk(metrics: CgmMetrics) -> float:
    """The glycemia risk index. It stops at 100, where the low and high indices still tell."""
    return metrics.gri + (metrics.gri >= 100) * (metrics.lbgi + metrics.hbgi)


def _over_goal(metrics: CgmMetrics) -> bool:
    too_many = metrics.low_percent > limits.MOST_LOW_PERCENT
    return too_many or metrics.very_low_percent > limits.MOST_VERY_LOW_PERCENT


def _can_spare(trial: _Trial, smaller: _Trial, block: int) -> bool:
    """Whether a block's change can shrink where lows come first, and may cost some highs."""
    e, was, now = trial.evidence[block], trial.metrics, smaller.metrics
    more_lows = now.low_percent > was.low_percent or now.very_low_percent > was.very_low_percent
    last_cut = e.fresh_low and e.serious_low and (smaller.values[block] == e.current).all()
    return _risk(now) <= _risk(was) and not (more_lows and (last_cut or _over_goal(now)))


def first_correction_mmol_l_per_u(
    daily_u: float, drop_mmol_l_per_u: float, used_mmol_l_per_u: float | None, accepted: Floats
) -> float:
    """For someone whose own factor is unknown: never stronger than their corrections show."""
    factor = max(limits.FIRST_CORRECTION / daily_u, drop_mmol_l_per_u, used_mmol_l_per_u or 0)
    return float(accepted.take(accepted.searchsorted(factor - 1e-9), mode="clip"))
