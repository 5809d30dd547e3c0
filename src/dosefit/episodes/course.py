"""A record's glucose, replayed without its meals, its boluses and its changes of basal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, Diary, Intake, glucose_change
from dosefit.physiology.type1.intake import BINS_PER_H, BINS_PER_STEP, around
from dosefit.physiology.type1.uncertainty import Type1Estimate

FOLLOWED_BINS = 12 * BINS_PER_H
ORDINARY_MMOL_L = 6.5
"""From which a low or a high has to be explained."""
_BALANCED = slice(4 * BINS_PER_H, 6 * BINS_PER_H)
_TRIAL_G = 10.0


@dataclass(frozen=True)
class Course:
    """Arrays are by bin of the diary, and responses by bin since their cause."""

    diary: Diary
    rest_mmol_l: Floats
    """What is left: the fasting level, and all that the logs have wrong or leave out."""
    usual_basal_u: Floats
    """From the pump and from injections, at each bin's hour of the day."""
    drop_mmol_l_per_u: Floats
    rise_mmol_l_per_g: Floats
    kept: Floats
    """The share of a change in glucose that still stands."""

    @classmethod
    def replay(cls, diary: Diary, estimate: Type1Estimate) -> Self:
        p, bins = estimate.parameters, np.arange(len(diary.t_min))
        basal_u = _usual(diary.basal_u, diary.hour, diary.used & ~diary.basal_unknown)
        basal_u = np.where(diary.basal_unknown, diary.basal_u, basal_u)
        long_acting_u = _usual(diary.long_acting_u, diary.hour, diary.used)
        # The responses are those to a small dose, and to a little food, added once on every day.
        daily, trial_u = bins % BINS_PER_DAY == 0, _TRIAL_G / p.expected_ratio
        runs = Intake(
            basal_u=np.array([basal_u, diary.basal_u, diary.basal_u]),
            bolus_u=diary.bolus_u * np.c_[[0, 1, 1]] + daily * np.c_[[0, trial_u, 0]],
            long_acting_u=np.array([long_acting_u, diary.long_acting_u, diary.long_acting_u]),
            food_g=diary.food_g * np.c_[[0, 1, 1]] + daily * np.c_[[0, 0, _TRIAL_G]],
        )
        steps = glucose_change(diary, estimate.values, runs, bins_per_step=BINS_PER_STEP)
        changes = np.array([np.interp(bins, bins[::BINS_PER_STEP], run) for run in steps])
        by_day = changes[1:].reshape(2, -1, BINS_PER_DAY)[..., :FOLLOWED_BINS]
        kept = np.exp(-p.return_rate * BIN_MIN * np.arange(FOLLOWED_BINS))
        dosed, fed = (by_day - by_day[..., :1] * kept).mean(axis=1)
        rest = diary.filled_mmol_l + changes[0]
        return cls(diary, rest, basal_u + long_acting_u, -dosed / trial_u, fed / _TRIAL_G, kept)

    @property
    def ratio_g_per_u(self) -> float:
        """At which a meal and its bolus cancel."""
        drop, rise = self.drop_mmol_l_per_u, self.rise_mmol_l_per_g
        return float(drop[_BALANCED].sum() / rise[_BALANCED].sum())


def within(marked: Bools, before_bins: int, after_bins: int) -> Bools:
    """The bins from so many before a marked one to so many after it."""
    return around(marked, before_bins, after_bins) > 0


def _usual(amounts: Floats, hour: Ints, known: Bools) -> Floats:
    if not amounts.any():
        return amounts
    by_hour = (np.sort(amounts[known & (hour == h)]) for h in range(24))
    return np.array([x[len(x) // 2] if len(x) else amounts.mean() for x in by_hour])[hour]
