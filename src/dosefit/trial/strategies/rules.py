"""The titration rules that go by fasting finger-sticks and are not tables."""

from typing import Annotated

import numpy as np
import pydantic

from dosefit.core.arrays import Floats
from dosefit.dosing.safety.limits import CUT_SHARE, MOST_CUT_SHARE
from dosefit.dosing.safety.policy import cut_u
from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L
from dosefit.trial.strategies.morning import Morning

Units = Annotated[float, pydantic.Field(gt=0, le=100)]
Days = Annotated[int, pydantic.Field(ge=1, le=60)]
Level = Annotated[float, pydantic.Field(ge=4, le=15)]


@pydantic.dataclasses.dataclass
class Ada:
    """2 U more every three days while fasting glucose is above range; 15 % less after a low."""

    start_u: Units = 10.0
    step_u: Units = 2.0
    every_days: Days = 3
    above_mmol_l: Level = FASTING_RANGE_MMOL_L[1]

    def prescribe(self, morning: Morning) -> Floats:
        if not morning.day:
            return np.full_like(morning.last_dose_u, self.start_u)
        days, dose_u = self.every_days, morning.last_dose_u
        rise = (morning.mean(days) > self.above_mmol_l) & (
            morning.lowest_of_any(days) >= LOW_MMOL_L
        )
        next_u = dose_u + self.step_u * (rise & (morning.day % days == 0))
        had_low = morning.lowest_of_any(1) < LOW_MMOL_L
        next_u[had_low] = [_after_low_u(one) for one in dose_u[had_low].tolist()]
        return next_u


def _after_low_u(dose_u: float) -> float:
    """In whole units, unless the dose is so small that they would cut too deep."""
    whole_u = cut_u(dose_u, 1.0)
    return whole_u if whole_u >= (1 - MOST_CUT_SHARE) * dose_u - 1e-6 else (1 - CUT_SHARE) * dose_u


@pydantic.dataclasses.dataclass
class OneUnitADay(Ada):
    """As in the INSIGHT trial. Its start and target are assumptions, and the cut is the ADA's."""

    step_u: Units = 1.0
    every_days: Days = 1
    above_mmol_l: Level = 5.5


@pydantic.dataclasses.dataclass
class Stepwise:
    """Weekly, to 4 to 5 mmol/L by up to 8 U; 2 U less at once after a morning under 4."""

    every_days = 7
    start_u: Units = 10.0

    def prescribe(self, morning: Morning) -> Floats:
        if not morning.day:
            return np.full_like(morning.last_dose_u, self.start_u)
        mean = morning.mean(3)
        change_u = np.array([-4.0, -2, 0, 2, 4, 6, 8])[np.searchsorted([3.1, 4, 5, 7, 8, 9], mean)]
        change_u *= ~np.isnan(mean) & (morning.day % self.every_days == 0)
        change_u = np.where(morning.lowest(1) < 4, np.minimum(change_u, -2), change_u)
        return np.maximum(0.0, morning.last_dose_u + change_u)


@pydantic.dataclasses.dataclass
class ExtremumSeeking:
    """Krishnamoorthy's rule: step down the slope of a daily cost against the dose."""

    start_u: Units = 5.0
    gain: Units = 2.6
    dither_u: Units = 0.5
    forgetting: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.01

    def prescribe(self, morning: Morning) -> Floats:
        if morning.day:
            self._centre_u: Floats = np.maximum(0.0, self._centre_u + self._step_u(morning))
        else:
            self._centre_u = np.full_like(morning.last_dose_u, self.start_u)
            # Recursive least squares, as weighted sums of 1, u, u^2, J and uJ.
            self._sums = np.outer([1, 0, 1 / 24**2, 0, 0], np.ones_like(self._centre_u))
        return np.maximum(0.0, self._centre_u + self.dither_u * (-1) ** morning.day)

    def _step_u(self, morning: Morning) -> Floats:
        g, u = morning.fasting_mmol_l[:, -1], morning.last_dose_u
        cost = (g - 5) ** 2 + 8 * np.minimum(0, g - 5) ** 2
        updated = self.forgetting * self._sums + np.array([u**0, u, u**2, cost, u * cost])
        self._sums = n, su, suu, sj, suj = np.where(np.isnan(g), self._sums, updated)
        slope = (n * suj - su * sj) / np.maximum(n * suu - su**2, 1e-9)
        most_u = np.where((g > 4) & (g < 6), 2.0, 8.0)
        step_u = np.clip(-self.gain * slope, -most_u, most_u)
        return np.select([g > 7, g < 4.2, np.isnan(g)], [abs(step_u), -abs(step_u), 0.0], step_u)
