"""Readings, doses and meals as the readers collect them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.record import Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

SAME_EVENT_MIN = 2.5
"""Two files' entries that are closer than this can be the same reading, dose or meal."""
UNNAMED = -1.0
_MOST_STICKS_A_DAY = 12


@dataclass(frozen=True, eq=False)
class SourceEntries(Series):
    detail: Floats = field(default_factory=lambda: np.empty(0))
    """A bolus's duration in minutes, or an injection's place in `LONG_ACTING` (or `UNNAMED`)."""


def joined(parts: Sequence[SourceEntries]) -> SourceEntries:
    if not parts:
        return SourceEntries()
    t_min, values, detail = np.concatenate([(p.t_min, p.values, p.detail) for p in parts], axis=1)
    order = slice(None) if (t_min[1:] > t_min[:-1]).all() else np.lexsort((values, detail, t_min))
    return SourceEntries(t_min[order], values[order], detail[order])


def usual_gap_min(t_min: Floats) -> float:
    gaps_min = np.diff(np.unique(t_min))
    return float(np.median(gaps_min)) if len(gaps_min) else MIN_PER_H


def is_sparse(t_min: Floats) -> bool:
    """Whether readings come as seldom as finger-sticks do."""
    days = len(np.unique(t_min // MIN_PER_DAY))
    return usual_gap_min(t_min) >= MIN_PER_H or (
        days > 2 and len(t_min) <= _MOST_STICKS_A_DAY * days
    )


def repeats(
    new: Series, old: Series, within_min: float = SAME_EVENT_MIN, tolerance: float = 0.011
) -> Bools:
    """Which new values are already among the old. An old one stands for one new one only."""
    first, last = (old.t_min.searchsorted(new.t_min + s * within_min) for s in (-1, 1))
    repeated, taken = np.zeros(len(new), bool), set()
    for row in np.flatnonzero(last > first):
        for other in range(first[row], min(last[row], first[row] + 20)):
            unsized = np.isnan(new.values[row])  # such a meal is the same as any at its time
            equal = unsized or abs(new.values[row] - old.values[other]) < tolerance
            if equal and other not in taken:
                taken.add(other)
                repeated[row] = True
                break
    return repeated


def at_times_of(new: SourceEntries, old: SourceEntries) -> Bools:
    """Which new entries have an old one at their time, both being extended or neither."""
    extended = old.detail > 0
    at_once, spread = (np.isin(new.t_min, old.t_min[rows]) for rows in (~extended, extended))
    return np.where(new.detail > 0, spread, at_once)
