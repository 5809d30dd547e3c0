"""What a titration strategy is told each morning, and what it answers.

A strategy is any class with a `prescribe` method. A trial makes one instance for each batch of
people, and calls it every morning.

A class with `reads_before_dinner = True` gets that reading with one injection too. It is taken at
18:00, or with the first food or injection from 16:00 on. It is in the record and can cut a dose,
but is not counted among the confirmed lows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.record import Record

_EACH_MORNING = Regimen((Injection(7 * 60, 1.0, "glargine"),))


def mean_of_taken(readings: Floats, lost_degrees: int = 0) -> Floats:
    """Along the last axis. As `np.nanmean`, but silent where there are too few."""
    count = (~np.isnan(readings)).sum(axis=-1) - lost_degrees
    return np.nansum(readings, axis=-1) / np.where(count > 0, count, np.nan)


class Lows(NamedTuple):
    """Finger-sticks under 3.9 mmol/L."""

    person: Ints
    """The position in the batch."""
    minute_of_day: Ints


@dataclass(frozen=True)
class Morning:
    """What a clinic could know of a batch of people before today's injection."""

    day: int
    """0 on the strategy's first morning."""
    fasting_mmol_l: Floats
    """[people, day + 1] finger-sticks, today's last. NaN is a missed one."""
    last_dose_u: Floats
    """The daily dose as it stands, without rises that were not taken; 0 on the first morning."""
    weight_kg: Floats
    record: Callable[[int], Record]
    """The whole record so far of the person at that position in the batch."""
    regimen: Regimen = _EACH_MORNING
    """The arm's insulin and times, at 1 U a day. A weekly injection is 7 times the daily dose."""
    injects_today: bool = True
    """Whether an injection is due before 07:00 tomorrow."""
    felt_lows_mmol_l: Floats | None = None
    """Like `fasting_mmol_l`: the lowest reading for symptoms in the day up to each morning."""
    before_dinner_mmol_l: Floats | None = None
    """Likewise, so yesterday's is the last. None in an arm that does not take them."""
    last_doses_u: Floats | None = None
    """[people, injections]: `last_dose_u` by injection, in the order of the regimen."""
    new_lows: Lows | None = None
    """Of any kind of finger-stick since yesterday's fasting one, today's included."""
    record_by_meter: Callable[[int], Record] | None = None
    """Like `record`, for someone who wears no sensor after the pump study."""
    today: date = date.min
    """On the records' clock."""

    def mean(self, days: int) -> Floats:
        """Of the last days' finger-sticks; NaN, which fails every comparison, if there is none."""
        return mean_of_taken(self.fasting_mmol_l[:, -days:])

    def median(self, days: int) -> Floats:
        ordered = np.sort(self.fasting_mmol_l[:, -days:], axis=1)  # NaN comes last
        taken = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
        middle = np.take_along_axis(ordered, np.hstack([(taken - 1) // 2, taken // 2]), axis=1)
        return middle.mean(axis=1)

    def lowest(self, days: int) -> Floats:
        return np.fmin.reduce(self.fasting_mmol_l[:, -days:], axis=1)

    def lowest_of_any(self, days: int) -> Floats:
        """Of the fasting finger-sticks, those before dinner and those taken for symptoms."""
        kinds = self.fasting_mmol_l, self.before_dinner_mmol_l, self.felt_lows_mmol_l
        recent = np.hstack([kind[:, -days:] for kind in kinds if kind is not None])
        return np.fmin.reduce(recent, axis=1)


class Estimate(NamedTuple):
    """Of each person's lasting daily dose. NaN where there is none."""

    dose_u: Floats
    low_u: Floats | None = None
    high_u: Floats | None = None


class Decision(NamedTuple):
    """For a strategy that has more to say than today's injections."""

    dose_u: Floats
    """Per day: [people], which the arm's `split` divides, or [people, injections]."""
    estimate: Estimate | None = None
    """A trial scores the first one against the truth."""
    by_pump: bool = False
    """Spread today's dose over 24 hours on the pump."""


class Strategy(Protocol):
    """If its `uses_pump` is true it begins after the scenario's pump study, and else at once."""

    def prescribe(self, morning: Morning) -> Floats | Decision: ...
