"""Each meal, bolus and rise that may have moved glucose, and the choice of a cause among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.episodes.background import Background
from dosefit.episodes.course import FOLLOWED_BINS, ORDINARY_MMOL_L, Course, within
from dosefit.episodes.meals import Entry, Log, Meal
from dosefit.episodes.result import Cause, Kind
from dosefit.physiology.type1.intake import BINS_PER_H
from dosefit.record.metrics import TIGHT_MMOL_L, is_below

STACKED_BINS, NEAR_LOW_BINS = 3 * BINS_PER_H, 5 * BINS_PER_H
_HALF_HOUR = BINS_PER_H // 2
_MEAL_BINS, _SNACK_BINS = 4 * BINS_PER_H, 2 * BINS_PER_H
_LATE_BINS, _EARLIEST_BINS = _HALF_HOUR, 20
_TREATMENT_G, _LEAST_BOLUSED_G, _NEAR_LOW_MMOL_L = 15.0, 10.0, 4.4
_COUNT_WEIGHT = 60.0
"""Holds a meal to its count, in (mmol/L)^2: as much as five hours of an effect of 1 mmol/L."""
_EARLY_SHARE, _MISSING_SHARE = 0.4, 0.5
_LEAST_RISE_MMOL_L, _PLAIN_RISE_MMOL_L = 1.5, 2.5
# Set on simulated people. Only the model judges a dose's size, while the log shows a delay.
_SIZE_WEIGHT, _DELAY_WEIGHT = 0.7, 1.7
_ONSET_BINS, _RISING_BINS, _REACH_BINS = 2 * BINS_PER_H, 3 * BINS_PER_H, 7 * BINS_PER_H
_LEAST_MMOL_L, _LEAST_SHARE, _MARGIN = 1.0, 0.4, 1.3
CLEAR_MMOL_L = 1.5

_EVENTS: tuple[Cause, ...] = ("late_bolus", "missed_bolus", "overtreated_low", "unlogged_food")
_DOSES: tuple[Cause, ...] = ("bolus_too_large", "stacked_corrections")
_CAUSES: dict[Kind, tuple[Cause, ...]] = {
    "high": (*_EVENTS, "bolus_too_small"),
    "low": (*_DOSES, "late_bolus"),
}


@dataclass(frozen=True)
class Suspect:
    cause: Cause
    first: int
    effect_mmol_l: Floats
    """How much higher glucose was for it, in each of `FOLLOWED_BINS` from `first` on."""
    meal: Meal | None = None
    bolus: Entry | None = None
    """One that belongs to no meal."""


def find_suspects(course: Course, log: Log, background: Background) -> list[Suspect]:
    """In order of time."""
    food = _Food(course, log, background)
    return sorted([*food.suspects(), *_lone_boluses(course, log)], key=lambda one: one.first)


class _Food:
    def __init__(self, course: Course, log: Log, background: Background) -> None:
        self._rises = background.rises
        self._drop, self._rise = course.drop_mmol_l_per_u, course.rise_mmol_l_per_g
        self._kept, self._ratio = course.kept, course.ratio_g_per_u
        self._off = course.rest_mmol_l - background.level_mmol_l
        self._glucose = course.diary.filled_mmol_l
        self._low = is_below(self._glucose)
        self._meals = {meal.food[0].bin: meal for meal in log.meals}
        starts = {*self._meals, *(first for first, _ in self._rises), len(self._off)}
        self._next = dict(pairwise(sorted(starts)))

    def suspects(self) -> Iterator[Suspect]:
        began = {}
        for first, last in self._rises:
            if self._is_next_meal(first):
                began[self._next[first]] = first
                continue
            went = self._unexplained(first, first)[: last - first + _SNACK_BINS]
            glucose = self._glucose[first : first + len(went)]
            if (glucose - np.minimum.accumulate(glucose)).max() < _LEAST_RISE_MMOL_L:
                continue  # insulin that did less than the model expects is no sign of food
            cause: Cause = "overtreated_low" if self._from_low(first) else "unlogged_food"
            yield Suspect(cause, first, self._lasting(went).clip(0))
        for logged, meal in self._meals.items():
            if meal.is_covered:
                yield from self._bolused(meal, began.get(logged, logged))
            else:
                yield self._not_bolused(meal, logged)

    def _unexplained(self, first: int, logged: int) -> Floats:
        """How far glucose left the course that the logs set, from `first` until the next food."""
        off = self._off[first : min(self._next[logged] + 2, first + _MEAL_BINS)]
        around = self._off[max(first - 1, 0) : first + 2]
        return off - around.sum() / len(around) * self._kept[: len(off)]

    def _from_low(self, first: int) -> bool:
        """Whether a rise began at a low, or glucose has not turned down since one."""
        span = slice(max(first - _SNACK_BINS, 0), first + 4)
        if not len(lows := np.flatnonzero(self._low[span])):
            return False
        since = self._glucose[span][lows[-1] :]
        return bool(len(since) <= BINS_PER_H or since.max() - since[-1] < _LEAST_RISE_MMOL_L / 2)

    def _lasting(self, went: Floats) -> Floats:
        return np.append(went, went[-1] * self._kept[1:])[:FOLLOWED_BINS]

    def _is_next_meal(self, first: int) -> bool:
        """Whether a rise is that of a meal that was logged after it, together with its bolus."""
        logged = self._next[first]
        meal, lag = self._meals.get(logged), logged - first
        if not (meal and meal.is_covered and _LATE_BINS <= lag <= _EARLIEST_BINS):
            return False
        went = self._unexplained(first, logged)
        if self._low[max(first - BINS_PER_H, 0) : logged].any() or len(went) < lag + _HALF_HOUR:
            return False
        risen = self._glucose[logged] - self._glucose[first]
        if risen < _LEAST_RISE_MMOL_L or (lag <= BINS_PER_H and risen > _PLAIN_RISE_MMOL_L):
            return bool(risen > _PLAIN_RISE_MMOL_L)
        # Unlike a snack's, the rise that came early is missing after the entry.
        shapes = np.array([self._rise, -_delayed(self._rise, lag)])[:, : len(went)]
        early_g, missing_g = np.linalg.lstsq(shapes.T, went)[0].tolist()
        return bool(
            early_g > _EARLY_SHARE * meal.grams
            and missing_g > _MISSING_SHARE * min(early_g, meal.grams)
        )

    def _eaten_g(self, meal: Meal, first: int) -> float:
        """The meal's size as glucose shows it, up to a low, whose treatment would add to it."""
        logged = meal.food[0].bin
        went = self._unexplained(first, logged)
        if (low := self._low[first + _HALF_HOUR : first + len(went)]).any():
            went = went[: low.argmax() + _HALF_HOUR + 3]
        shape = meal.grams * self._rise[: len(went)]
        if first < logged:
            went = went - shape + _delayed(shape, logged - first)
        return meal.grams * max(1 + float(shape @ went / (shape @ shape + _COUNT_WEIGHT)), 0)

    def _not_bolused(self, meal: Meal, first: int) -> Suspect:
        """Food that may have treated or prevented a low never counts as lacking a bolus."""
        effect = meal.grams * self._rise + self._lasting(self._unexplained(first, first))
        before = slice(max(first - BINS_PER_H, 0), first + 2)
        prevents = meal.grams <= 2 * _TREATMENT_G and self._glucose[before].min() < _NEAR_LOW_MMOL_L
        if prevents or self._low[before].any():
            return Suspect("overtreated_low", first, effect - _TREATMENT_G * self._rise, meal)
        cause: Cause = "missed_bolus" if meal.grams >= _LEAST_BOLUSED_G else "unlogged_food"
        return Suspect(cause, first, effect - meal.units * self._drop, meal)

    def _bolused(self, meal: Meal, first: int) -> Iterator[Suspect]:
        eaten = first if first < meal.food[0].bin else meal.main.bin
        if (lag := meal.main_bolus.bin - eaten) >= _LATE_BINS:
            effect = _DELAY_WEIGHT * meal.units * (self._drop - _delayed(self._drop, lag))
            yield Suspect("late_bolus", eaten, effect, meal)
        eaten_g = self._eaten_g(meal, first)
        if eaten_g > meal.grams and self._low[max(first - _HALF_HOUR, 0) : first + 2].any():
            yield Suspect("overtreated_low", first, (eaten_g - meal.grams) * self._rise, meal)
            eaten_g = meal.grams
        # Neither the model's ratio nor the person's is surely right, so this is midway.
        missing_u = eaten_g * (meal.usual_u / meal.grams / self._ratio) ** 0.5 - meal.units
        # More insulin is no answer to a late bolus, or to a meal with a low before or after it.
        near_low = self._low[max(first - NEAR_LOW_BINS, 0) : first + _MEAL_BINS].any()
        if missing_u < 0:
            yield Suspect("bolus_too_large", first, _SIZE_WEIGHT * missing_u * self._drop, meal)
        elif lag < _LATE_BINS and not near_low:
            effect = _SIZE_WEIGHT * missing_u * self._ratio * self._rise
            yield Suspect("bolus_too_small", first, effect, meal)


def _lone_boluses(course: Course, log: Log) -> Iterator[Suspect]:
    """A correction is stacked if another bolus is still acting, or another correction follows."""
    glucose, drop = course.diary.filled_mmol_l, course.drop_mmol_l_per_u
    corrections = [b for b in log.lone_boluses if glucose[b.bin] > ORDINARY_MMOL_L]
    every = sorted([*log.lone_boluses, *(b for meal in log.meals for b in meal.boluses)])
    stacked = {b for a, b in pairwise(every) if b.bin - a.bin <= STACKED_BINS}
    stacked |= {a for a, b in pairwise(corrections) if b.bin - a.bin <= STACKED_BINS}
    stacked &= set(corrections)
    for bolus in log.lone_boluses:
        cause: Cause = "stacked_corrections" if bolus in stacked else "bolus_too_large"
        yield Suspect(cause, bolus.bin, -bolus.amount * drop, bolus=bolus)


def _delayed(response: Floats, lag: int) -> Floats:
    return np.append(np.zeros(lag), response)[: len(response)]


class Verdict(NamedTuple):
    cause: Cause
    suspects: tuple[Suspect, ...] = ()
    """Those that brought it about, the strongest first."""


class Judge:
    def __init__(self, course: Course, background: Background, suspects: list[Suspect]) -> None:
        self._diary, self._background, self._suspects = course.diary, background, suspects
        self._firsts = np.array([one.first for one in suspects], dtype=np.int64)
        normal = course.diary.filled_mmol_l < TIGHT_MMOL_L
        self._last_normal = np.maximum.accumulate(normal * np.arange(len(normal)))
        self._near_low = within(is_below(course.diary.filled_mmol_l), NEAR_LOW_BINS, NEAR_LOW_BINS)
        self._running = np.zeros((len(suspects), FOLLOWED_BINS + 1))
        effects = np.reshape([one.effect_mmol_l for one in suspects], (-1, FOLLOWED_BINS))
        effects.cumsum(axis=1, out=self._running[:, 1:])

    def verdict(self, kind: Kind, first: int, last: int) -> Verdict:
        """The cause that did the most in the episode's first hours, if one stands out."""
        last, sign = min(last, first + _ONSET_BINS), 1 if kind == "high" else -1
        off, basal, changed_basal = (
            sign * float(x[first:last].sum()) / (last - first)
            for x in (
                self._diary.filled_mmol_l,
                self._background.basal_mmol_l,
                self._background.changed_basal_mmol_l,
            )
        )
        earliest = first - _REACH_BINS
        if kind == "high":  # food that glucose has since come back from did not cause this rise
            earliest = max(earliest, self._last_normal[first] - _RISING_BINS)
        rows = np.arange(*self._firsts.searchsorted([earliest, first]))
        since = first - self._firsts[rows]
        sums = self._running[rows, since + last - first] - self._running[rows, since]
        effects = sorted(zip((sign * sums / (last - first)).tolist(), rows.tolist(), strict=True))
        by_cause: dict[Cause, float] = dict.fromkeys(_CAUSES[kind], 0.0)
        for effect, row in effects:
            if (cause := self._suspects[row].cause) in by_cause:
                by_cause[cause] += effect
        # A level that is always high is no reason why glucose rose just then.
        event = kind == "high" and max(by_cause[cause] for cause in _EVENTS) > CLEAR_MMOL_L
        # Nor is more basal the answer to a high with a low just before or after it.
        swing = kind == "high" and self._near_low[first]
        by_cause["basal"] = 0 if (event or swing) and changed_basal < CLEAR_MMOL_L else basal

        second, cause = sorted(by_cause, key=by_cause.__getitem__)[-2:]
        needed = _LEAST_SHARE * (off - sign * ORDINARY_MMOL_L), _MARGIN * by_cause[second]
        # Where a log has lapsed, what it lacks says nothing. A logged dose was still taken.
        trusted = self._diary.used[first] or cause in _DOSES
        if not trusted or by_cause[cause] < max(_LEAST_MMOL_L, *needed):
            return Verdict("unknown")
        behind = (self._suspects[row] for effect, row in reversed(effects) if effect > 0)
        return Verdict(cause, tuple(one for one in behind if one.cause == cause))
