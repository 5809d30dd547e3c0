"""Values at times."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Series:
    """Values at ascending times, in minutes on the record's `Clock`."""

    t_min: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.t_min)

    def __eq__(self, other: object) -> bool:
        """Equal but for the rounding of a trip through text."""
        return (
            type(other) is type(self)
            and len(other) == len(self)
            and all(
                np.allclose(ours, theirs, rtol=0, atol=1e-6, equal_nan=True)
                for ours, theirs in zip(self._columns(), other._columns(), strict=True)
            )
        )

    def __getitem__(self, rows: slice | Bools | Ints) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    def _columns(self) -> list[Floats]:
        return list(vars(self).values())

    def between(self, start_min: float, end_min: float) -> Self:
        """The entries from `start_min` to `end_min`, both included."""
        t_min = self.t_min
        if not len(t_min) or (start_min <= t_min.item(0) and t_min.item(-1) <= end_min):
            return self
        first = self.t_min.searchsorted(start_min)
        return self[first : self.t_min.searchsorted(end_min, side="right")]

    def in_force(self, start_min: float, end_min: float) -> Self:
        """The entries that hold at some time of that span, or else the first."""
        first, last = self.t_min.searchsorted([start_min, end_min], side="right").tolist()
        return self[max(first - 1, 0) : max(last, 1)]

    def held_at(self, t_min: Floats) -> Floats:
        """The latest value at or before each time; NaN before the first."""
        if not len(self):
            return np.full(np.shape(t_min), np.nan)
        rows = self.t_min.searchsorted(t_min, side="right") - 1
        return np.where(rows < 0, np.nan, self.values[rows])


@dataclass(frozen=True, eq=False)
class Boluses(Series):
    """Doses in U, each spread evenly over `duration_min` from its time (0: given at once)."""

    duration_min: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def at_once(cls, t_min: Floats, dose_u: Floats) -> Self:
        return cls(t_min, dose_u, np.zeros(len(t_min)))
