"""The days that `exclude` leaves out of what is learned. Their lows still count."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import time

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.record.clock import END_OF_DAY, Clock

_ROUNDING_MIN = 1e-4


@dataclass(frozen=True, order=True)
class Excluded:
    """A period, with both of its ends."""

    start_min: float
    end_min: float

    def label(self, clock: Clock) -> str:
        """As the option takes it: dates for whole days, and else times on the person's clock."""
        start, end = map(clock.to_datetime, (self.start_min, self.end_min))
        whole = start.time() == time.min and end.time() == END_OF_DAY
        form = "%Y-%m-%d" if whole else "%Y-%m-%dT%H:%M"
        return "..".join(dict.fromkeys([f"{start:{form}}", f"{end:{form}}"]))


def joined(periods: Iterable[Excluded]) -> tuple[Excluded, ...]:
    """In order of time, with those that touch or overlap as one."""
    apart: list[Excluded] = []
    for period in sorted(periods):
        if apart and period.start_min <= apart[-1].end_min + 10 * _ROUNDING_MIN:
            apart[-1] = Excluded(apart[-1].start_min, max(apart[-1].end_min, period.end_min))
        else:
            apart.append(period)
    return tuple(apart)


def within(periods: Sequence[Excluded], t_min: Floats) -> Bools:
    """Whether each time lies in one of the `joined` periods."""
    edges_min = [(p.start_min - _ROUNDING_MIN, p.end_min + _ROUNDING_MIN) for p in periods]
    return np.ravel(edges_min).searchsorted(t_min) % 2 == 1
