"""The choice of an episode's cause among its suspects."""

from typing import NamedTuple

import numpy as np

from dosefit.episodes.background import Background
from dosefit.episodes.course import FOLLOWED_BINS, TARGET_MMOL_L, Course, within
from dosefit.episodes.result import Cause, Kind
from dosefit.episodes.suspects import NEAR_LOW_BINS, Suspect
from dosefit.physiology.type1.intake import BINS_PER_H
from dosefit.record.metrics import TIGHT_MMOL_L, is_below

_ONSET_BINS, _RISING_BINS, _REACH_BINS = 2 * BINS_PER_H, 3 * BINS_PER_H, 7 * BINS_PER_H
_LEAST_MMOL_L, _LEAST_SHARE, _MARGIN = 1.0, 0.4, 1.3
CLEAR_MMOL_L = 1.5

_EVENTS: tuple[Cause, ...] = ("late_bolus", "missed_bolus", "overtreated_low", "unlogged_food")
_DOSES: tuple[Cause, ...] = ("bolus_too_large", "stacked_corrections")
_CAUSES: dict[Kind, tuple[Cause, ...]] = {
    "high": (*_EVENTS, "bolus_too_small"),
    "low": (*_DOSES, "late_bolus"),
}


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
        needed = _LEAST_SHARE * (off - sign * TARGET_MMOL_L), _MARGIN * by_cause[second]
        # Where a log has lapsed, what it lacks says nothing. A logged dose was still taken.
        trusted = self._diary.used[first] or cause in _DOSES
        if not trusted or by_cause[cause] < max(_LEAST_MMOL_L, *needed):
            return Verdict("unknown")
        behind = (self._suspects[row] for effect, row in reversed(effects) if effect > 0)
        return Verdict(cause, tuple(one for one in behind if one.cause == cause))
