"""Telling the usual injections of a diary from the late, missed, extra and mistyped ones."""

from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.compiled import Value, kernel
from dosefit.dosing.limits import (
    LARGE_CHANGE,
    LEAST_MEANT_SHARE,
    ON_TIME_H,
    ON_TIME_WEEKLY_DAYS,
    SAME_INJECTION_MIN,
    SUSPECT_LOW_SHARE,
)
from dosefit.dosing.regimen import largest_rise_u_per_day
from dosefit.record import Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_MOST_A_DAY = 3
_PATTERN_DAYS = 4
_MOST_TIMES_USUAL = 3


class Kind(StrEnum):
    USUAL = "usual"
    LATE = "late"
    MOVED = "moved"
    MISSED = "missed"
    EXTRA = "extra"
    CHANGE = "change"
    SUSPECT = "suspect"


KINDS = tuple(Kind)
_USUAL, _LATE, _MOVED, _MISSED, _EXTRA, _CHANGE, _SUSPECT = map(float, range(len(KINDS)))


@dataclass(frozen=True, eq=False)
class Entries(Series):
    """Injections as logged, in the units of the pen. NaN has no amount."""

    insulin: Floats = field(default_factory=lambda: np.empty(0))
    """A position in the record's list of insulins."""

    def merged(self) -> "Entries":
        """Two entries within minutes are one injection: a split dose, or one entered twice."""
        together = self.t_min[1:] - self.t_min[:-1] <= SAME_INJECTION_MIN
        if not together.any():
            return self
        (firsts,) = np.append(True, ~together).nonzero()
        units = np.add.reduceat(self.values, firsts)
        return Entries(self.t_min[firsts], units, self.insulin[firsts])


class Dose(NamedTuple):
    """An injection, or the lack of one."""

    t_min: float
    units: float
    insulin: str
    kind: Kind
    usual_u: float

    @property
    def is_doubtful_cut(self) -> bool:
        """Far under the usual dose, but not so far that a digit must be missing."""
        least_u = LEAST_MEANT_SHARE * self.usual_u
        return self.kind is Kind.SUSPECT and least_u <= self.units < self.usual_u


class Slot(NamedTuple):
    """The injections of one time of day, missed ones included, as columns."""

    t_min: Floats
    units: Floats
    insulin: Floats
    kind: Floats
    """A position in `KINDS`."""
    usual_u: Floats
    """What is usually injected at this time of day, from each injection on."""
    least_u: Floats
    most_u: Floats
    """What may really have been taken."""
    on_schedule_min: Floats
    """The last three times that have set the schedule since it last moved."""
    due_min: float
    taken_at_dose: int
    """How many times the usual dose has been taken since it last changed."""
    last_taken_min: float


def by_time_of_day(entries: Entries) -> list[Entries]:
    """The entries of each of the day's injections.

    With n injections a day, every nth comes a day later. The n for which that held most often in
    the last days wins, so one late, moved or extra injection never adds to the regimen.
    """
    t_min = entries.t_min[-_MOST_A_DAY * (_PATTERN_DAYS + 1) :].tolist()
    tolerance_min = ON_TIME_H * MIN_PER_H
    first_min = t_min[-1] - _PATTERN_DAYS * MIN_PER_DAY + tolerance_min
    recent = [i for i, t in enumerate(t_min) if t > first_min]

    def repeats(n: int) -> list[int]:
        later = [i for i in recent if i >= n]
        return [i for i in later if abs(t_min[i] - t_min[i - n] - MIN_PER_DAY) < tolerance_min]

    count = max(range(1, _MOST_A_DAY + 1), key=lambda n: len(repeats(n)) / n)
    if count == 1:
        return [entries]
    centres_min = _commonest_times_min([t for t in t_min if t > first_min - MIN_PER_DAY], count)
    apart_min = clock_difference_min(entries.t_min[:, None], np.array(centres_min))
    nearest = abs(apart_min).argmin(axis=1)
    return [entries[nearest == slot] for slot in np.unique(nearest)]


def _commonest_times_min(t_min: list[float], count: int) -> list[float]:
    """The times of day with the most entries near them, so that a slip of AM and PM is none."""

    def near(centre_min: float) -> list[float]:
        reach_min = ON_TIME_H * MIN_PER_H / 2
        return [t for t in t_min if abs(clock_difference_min(t, centre_min)) <= reach_min]

    centres_min: list[float] = []
    while t_min and len(centres_min) < count:
        group = max(map(near, reversed(t_min)), key=len)
        centres_min.append(group[0] + median(clock_difference_min(t, group[0]) for t in group))
        t_min = [t for t in t_min if t not in group]
    return centres_min


def clock_difference_min(t_min: Value, reference_min: Value) -> Value:
    """How much later in the day, from -12 to 12 hours."""
    return (t_min - reference_min + MIN_PER_DAY / 2) % MIN_PER_DAY - MIN_PER_DAY / 2


def classify(
    entries: Entries, days: int, now_min: float, before: tuple[float, float] | None
) -> Slot:
    """Classify the injections of one time of day, due every so many `days`.

    `before` is the dose that the therapy before them leads one to expect, and the most that is
    believed of a single entry.
    """
    firsts_u = sorted(entries.values[entries.values > 0][:3].tolist()) or [0.0]
    usual_u, believed_u = firsts_u[(len(firsts_u) - 1) // 2], 0.0
    if before and not 0 < usual_u <= before[1]:
        usual_u, believed_u = before
    columns, *rest = _classify(
        entries.t_min, entries.values, entries.insulin, days, now_min, usual_u, believed_u
    )
    return Slot(*columns, *rest)


@kernel
def _on_time_min(days: int) -> float:
    return ON_TIME_H * MIN_PER_H if days == 1 else ON_TIME_WEEKLY_DAYS * MIN_PER_DAY


@kernel
def _timing(t_min: float, due_min: float, next_min: float, usual_size: bool, days: int) -> float:
    """`next_min` is the time of the injection after this one, and infinite if there is none."""
    period_min, tolerance_min = days * MIN_PER_DAY, _on_time_min(days)
    if t_min > due_min + tolerance_min:
        return _MOVED if abs(next_min - t_min - period_min) < tolerance_min else _LATE
    if t_min >= due_min - tolerance_min:
        return _USUAL
    if t_min < due_min - period_min + tolerance_min or next_min <= due_min + tolerance_min:
        return _EXTRA
    return _MOVED if usual_size or next_min < np.inf else _EXTRA


@kernel
def _within_a_step(dose_u: float, of_u: float, days: int) -> bool:
    step_u = days * largest_rise_u_per_day(of_u / days)
    return SUSPECT_LOW_SHARE * of_u <= dose_u <= of_u + step_u + 1e-6


@kernel
def _is_believed(units: Floats, usual_u: float, believed_u: float, days: int) -> bool:
    """Whether the first of these doses is near the usual one, or has been taken again since."""
    if _within_a_step(units[0], usual_u, days) or usual_u < units[0] <= believed_u:
        return True
    times = 3 if units[0] > LARGE_CHANGE * usual_u else 2
    for later_u in units[1:times]:
        if not (
            _within_a_step(later_u, units[0], days) and _within_a_step(units[0], later_u, days)
        ):
            return False
    return len(units) >= times


@kernel
def _taken_u(units: float, usual_u: float, kind: float) -> tuple[float, float]:
    """The least and the most that may really have been injected."""
    if kind == _MISSED or np.isnan(units):
        return 0.0, usual_u
    believable_u = min(units, _MOST_TIMES_USUAL * usual_u)
    if kind == _SUSPECT:
        return min(units, usual_u), max(believable_u, usual_u)
    return (units if units == believable_u else 0.0), believable_u


@kernel
def _classify(
    t_min: Floats,
    units: Floats,
    insulin: Floats,
    days: int,
    now_min: float,
    usual_u: float,
    believed_u: float,
) -> tuple[Floats, Floats, float, int, float]:
    period_min, tolerance_min = days * MIN_PER_DAY, _on_time_min(days)
    rows, on_schedule_min = [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)][:0], [0.0][:0]
    due_min, usual_insulin, taken = t_min[0], insulin[0], 0
    for i in range(len(t_min) + 1):
        missed_until_min = now_min - tolerance_min
        if i < len(t_min):
            missed_until_min = t_min[i] + tolerance_min - period_min
        if due_min + period_min < missed_until_min:
            taken = 0  # after two misses running, the insulin has to build up again
        while due_min < missed_until_min:
            rows.append(
                (due_min, 0.0, usual_insulin, _MISSED, usual_u, *_taken_u(0, usual_u, _MISSED))
            )
            due_min += period_min
        if i == len(t_min):
            break

        next_min = t_min[i + 1] if i + 1 < len(t_min) else np.inf
        kind = _timing(t_min[i], due_min, next_min, units[i] == usual_u, days)
        if next_min <= due_min + tolerance_min and units[i] != usual_u == units[i + 1]:
            kind = _EXTRA  # of two that are on time, the one of the usual size is the usual one
        if kind == _LATE:
            due_min += period_min
        elif kind != _EXTRA:
            if kind == _MOVED:
                on_schedule_min.clear()
            on_schedule_min.append(t_min[i])
            due_min = t_min[i] + period_min

        if kind != _EXTRA:
            if units[i] == usual_u and insulin[i] == usual_insulin:
                believed_u, taken = 0.0, taken + 1
            elif _is_believed(units[i:], usual_u, believed_u, days):
                # Going straight back to the dose before needs no proof: this one may be the slip.
                believed_u, usual_u, usual_insulin, taken = usual_u, units[i], insulin[i], 1
                kind = _CHANGE if kind == _USUAL else kind
            else:
                kind = _SUSPECT
        rows.append(
            (t_min[i], units[i], insulin[i], kind, usual_u, *_taken_u(units[i], usual_u, kind))
        )
    return np.array(rows).T.copy(), np.array(on_schedule_min[-3:]), due_min, taken, t_min[-1]
