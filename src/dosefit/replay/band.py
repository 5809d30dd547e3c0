"""The change in glucose under another therapy, with its 90 % band.

The band holds the uncertainty of the fit and an allowance for what the model misses. It widens
where insulin or glucose goes beyond the 1st to 99th percentile of the record.
"""

from dataclasses import dataclass, fields

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import Diary, Intake, Type1Fit, glucose_change
from dosefit.physiology.type1.intake import RAPID_KERNELS, convolve
from dosefit.physiology.type1.uncertainty import Z_90
from dosefit.record.units import METER_RANGE_MMOL_L

_DRAWS, _DRAWS_AT_ONCE = 16, 8
_NOTHING = 1e-9
# Relative SDs of what the posterior misses, for insulin and for food: of the strength, and of the
# course in time, which counts against the effect's size nearby.
_STRENGTH_ERRORS, _SHAPE_ERRORS = np.array([0.15, 0.2]), np.array([0.12, 0.18])
_UNCOUNTED_FOOD_ERROR = 0.5
_LONG_ACTING_ERROR = 0.2  # its absorption is assumed, and not fitted
_SHAPE_WINDOW = np.hanning(49) / np.hanning(49).sum()  # 4 hours
# The relative SD that is added for insulin a whole usual rate beyond what the person has tried,
# and for glucose a factor of e beyond it.
_UNTRIED_ERROR = 0.5
_TRIED_QUANTILES = (0.01, 0.99)


def replayed_mmol_l(observed_mmol_l: Floats, change_mmol_l: Floats) -> Floats:
    """A replay stops where a meter shows LO or HI. The model knows nothing of such glucose."""
    least, most = METER_RANGE_MMOL_L
    ends = np.minimum(observed_mmol_l, least), np.maximum(observed_mmol_l, most)
    return (observed_mmol_l + change_mmol_l).clip(*ends)


@dataclass(frozen=True)
class Change:
    """At the start of each bin."""

    mmol_l: Floats
    low_mmol_l: Floats
    high_mmol_l: Floats
    untried: Floats
    """How far insulin or glucose is outside this person's experience; 0 inside."""


class ChangeModel:
    """Holds what all replays of one person share."""

    def __init__(self, fit: Type1Fit) -> None:
        self._values, self._draws = fit.estimate.values, fit.estimate.draws(_DRAWS)
        diary = fit.diary
        self._strength_errors = _STRENGTH_ERRORS.copy()
        if not diary.has_counted_carbs:
            self._strength_errors[1] = _UNCOUNTED_FOOD_ERROR
        self._usual_u = float(diary.insulin_u[diary.used].mean())
        self._tried_u = np.quantile(self._acting_u(diary)[diary.used], _TRIED_QUANTILES)
        self._tried_mmol_l = np.quantile(diary.sensor_mmol_l[diary.used], _TRIED_QUANTILES)

    def change(self, logged: Diary, changed: Intake, first: int) -> Change:
        """From bin `first` on. Both cover the same bins, and are the same before it."""
        span = slice(first, None)
        before, after = (
            {f.name: getattr(one, f.name)[span] for f in fields(Intake)}
            for one in (logged, changed)
        )
        # The whole change, that of insulin and that of food, whose errors do not cancel.
        parts = {}
        for name, amounts in after.items():
            alone = [before[name], amounts] if name == "food_g" else [amounts, before[name]]
            parts[name] = np.array([amounts, *alone])
        runs = glucose_change(logged, self._values, Intake(**parts), span)
        change, effects = runs[0], abs(runs[1:])
        sizes = np.maximum(effects, convolve(effects, _SHAPE_WINDOW))

        variance = np.zeros(len(change))
        for draws in np.split(self._draws, _DRAWS // _DRAWS_AT_ONCE):
            runs = glucose_change(logged, draws, Intake(**after), span)
            variance += ((runs - change) ** 2).sum(axis=0) / _DRAWS
        variance += self._strength_errors**2 @ effects**2 + _SHAPE_ERRORS**2 @ sizes**2
        if (changed.long_acting_u != logged.long_acting_u).any():
            variance += (_LONG_ACTING_ERROR * sizes[0]) ** 2
        untried = self._untried(logged, changed, first, change)
        variance += (_UNTRIED_ERROR * untried * change) ** 2
        reach = Z_90 * np.sqrt(variance) * effects.any(axis=0)
        # A change that only raises glucose cannot lower it, or the reverse.
        raising = np.r_[logged.insulin_u - changed.insulin_u, changed.food_g - logged.food_g]
        least = -np.inf if raising.min() < -_NOTHING else np.minimum(change, 0)
        most = np.inf if raising.max() > _NOTHING else np.maximum(change, 0)
        low, high = np.maximum(change - reach, least), np.minimum(change + reach, most)
        return Change(change, low, high, untried)

    def _acting_u(self, intake: Intake) -> Floats:
        more_u = intake.fast_u + intake.long_acting_u - self._usual_u
        return self._usual_u + convolve(more_u, RAPID_KERNELS[1])

    def _untried(self, logged: Diary, changed: Intake, first: int, change: Floats) -> Floats:
        def beyond(both: Floats, tried: Floats) -> Floats:
            was, would_be = both
            within = would_be.clip(np.minimum(was, tried[0]), np.maximum(was, tried[1]))
            return abs(would_be - within)

        acting_u = np.array([self._acting_u(one)[first:] for one in (logged, changed)])
        glucose = logged.filled_mmol_l[first:]
        levels = np.log([glucose, replayed_mmol_l(glucose, change)])
        insulin = beyond(acting_u, self._tried_u) / self._usual_u
        return np.minimum(insulin + beyond(levels, np.log(self._tried_mmol_l)), 1)
