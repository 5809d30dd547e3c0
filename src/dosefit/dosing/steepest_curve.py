"""The worst dose-response curve that the next injection allows for.

In some people secretion stops near the target, and below that glucose falls much faster. No reading
from above the bend shows it, so the posterior cannot allow for it. On this curve

    dose that is too much = 0.87 x (insulin tried + 1.2 U) / fallen^0.29

where `fallen` is the share of the way from untreated glucose to 4.4 mmol/L that is behind. The
numbers were set on simulated titrations of the Dalla Man cohort, whose bend is the sharpest.
"""

from typing import NamedTuple, Self

import numpy as np

from dosefit.dosing.posterior import DosePosterior
from dosefit.record.units import FASTING_RANGE_MMOL_L

TOO_LOW_MMOL_L = FASTING_RANGE_MMOL_L[0]
_MARGIN, _OFFSET_U, _POWER, _LEAST_FALLEN = 0.87, 1.2, 0.29, 0.02
_PUMP_SHARE = 0.92
_SHARE_ON_ITS_WAY = 0.45
"""Of the insulin that is injected but does not act yet, this much counts as tried."""
_HIGHEST_START_MMOL_L, _HIGHEST_START_UNWATCHED_MMOL_L = 15.0, 16.5
"""A fall from higher still does not count, or the dose would stop rising at very high glucose."""


class SteepestCurve(NamedTuple):
    untreated_mmol_l: float
    latest_mmol_l: float
    acting_u: float

    @classmethod
    def through(cls, posterior: DosePosterior, watched_by_day: bool) -> Self:
        """Through this person's untreated and latest fasting glucose."""
        acting_u = posterior.acting_u_per_day
        mmol_l = np.sort(posterior.glucose_mmol_l(np.array([[0], [acting_u]]), every=4))
        untreated_mmol_l, latest_mmol_l = mmol_l[:, mmol_l.shape[1] // 2].tolist()
        most_mmol_l = _HIGHEST_START_MMOL_L if watched_by_day else _HIGHEST_START_UNWATCHED_MMOL_L
        return cls(min(untreated_mmol_l, most_mmol_l), latest_mmol_l, acting_u)

    def too_much_u(self, steady_u: float) -> float:
        """`steady_u` is what the usual dose will come to at the hour of the reading."""
        tried_u = self.acting_u + _SHARE_ON_ITS_WAY * max(0, steady_u - self.acting_u)
        fallen = (self.untreated_mmol_l - self.latest_mmol_l) / self._whole_way_mmol_l
        return _MARGIN * (tried_u + _OFFSET_U) / min(1, max(fallen, _LEAST_FALLEN)) ** _POWER

    def first_injection_u(self) -> float:
        """A pump's last rate has acted only for hours, so it counts for less."""
        return _PUMP_SHARE * self.too_much_u(self.acting_u)

    def last_rise_mmol_l(self, exposure: float) -> float:
        """The fasting glucose, read at that exposure, below which no rise is safe."""
        fallen = min(1, _MARGIN * exposure) ** (1 / _POWER)
        return self.untreated_mmol_l - fallen * self._whole_way_mmol_l

    @property
    def _whole_way_mmol_l(self) -> float:
        return max(self.untreated_mmol_l - TOO_LOW_MMOL_L, 0.1)
