"""Food that was never logged, and the times when the person was fasting."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dosefit.core.arrays import Bools, Floats
from dosefit.physiology.type1 import Diary
from dosefit.physiology.type1.intake import BINS_PER_H
from dosefit.physiology.type1.uncertainty import Type1Estimate
from dosefit.settings.habits import lone_corrections

# `infer_unexplained` shrinks what it finds.
_UNDERESTIMATE = 1.33
_DIGESTING_H = (0.5, 2.5)
_TREATED_UNDER_MMOL_L = 5.8
# An hour's unlogged food ends a fast, or counts as a treatment, if it would need the average
# insulin of so many minutes.
_SNACK_MIN, _TREATMENT_MIN = 30, 10
_FASTING_AFTER_H = (3, 6)


@dataclass(frozen=True)
class Food:
    """For each bin of the diary."""

    unlogged_g: Floats
    treatments_g: Floats
    """The part that was eaten at or near a low."""
    treated: Bools
    """Whether the last hour's treatments are more than sensor noise would give."""
    fasting: Floats
    """From 0 just after food to 1."""

    @classmethod
    def from_unexplained(cls, diary: Diary, unexplained_g: Floats, estimate: Type1Estimate) -> Self:
        # A rise from just before a logged meal on is that meal's, however it was counted.
        unlogged_g = _UNDERESTIMATE * unexplained_g * (_sum_near(diary.food_g, *_DIGESTING_H) == 0)
        glucose = np.pad(diary.filled_mmol_l, (BINS_PER_H // 2, BINS_PER_H // 4), "edge")
        lowest = sliding_window_view(glucose, 3 * BINS_PER_H // 4 + 1).min(axis=1)
        treatments_g = unlogged_g * (lowest < _TREATED_UNDER_MMOL_L)
        p = estimate.parameters
        g_per_min = p.mean_insulin * p.expected_ratio
        snack_g = _SNACK_MIN * g_per_min
        treated = _sum_near(treatments_g, 0, 1) > _TREATMENT_MIN * g_per_min
        ate = (diary.food_g > 0) | (_sum_near(unlogged_g - treatments_g, 0, 1) > snack_g)
        ate |= (diary.bolus_u * p.expected_ratio > snack_g) & ~lone_corrections(diary)
        bins = np.arange(len(ate))
        since_h = (bins - np.maximum.accumulate(bins * ate)) / BINS_PER_H
        return cls(unlogged_g, treatments_g, treated, np.interp(since_h, _FASTING_AFTER_H, [0, 1]))


def _sum_near(amounts: Floats, ahead_h: float, back_h: float) -> Floats:
    ahead, back = round(ahead_h * BINS_PER_H), round(back_h * BINS_PER_H)
    return np.convolve(amounts, np.ones(ahead + back))[ahead : ahead + len(amounts)]
