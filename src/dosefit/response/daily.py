"""The day's course: the background, and rhythms in sensitivity and ratio."""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import Diary, Type1Fit, model
from dosefit.physiology.type1.fitting import tolerance
from dosefit.physiology.type1.inputs import day_angle
from dosefit.physiology.type1.model import BACKGROUND, RHYTHMS
from dosefit.record.units import MIN_PER_H
from dosefit.statespace import Named, fit

HOURS = np.arange(24.0)
# How long after it is taken, on average, insulin or food does its work.
_INSULIN_DELAY_MIN, _FOOD_DELAY_MIN = 150, 100
# A rhythm must pass the 1 % level of chi-squared (2 df) with standard errors this much wider.
_CHI_SQUARED, _SE_INFLATION = 9.21, 1.5
_CONFOUNDING = 0.15  # unlogged food is eaten by day, and so mimics a rhythm


def _clock(delay_min: float = 0) -> dict[str, Floats]:
    angle = day_angle(HOURS * MIN_PER_H + delay_min)
    return {"sin": np.sin(angle), "cos": np.cos(angle)}


def background_mmol_l_per_h(p: Named) -> Floats:
    return model.background_rate(Named(**_clock()), p) * MIN_PER_H


def basal_given_u_per_h(diary: Diary) -> Floats | None:
    known = diary.used & ~diary.basal_unknown
    hour = diary.hour[known]
    bins, given_u = np.bincount(hour, minlength=24), (diary.basal_u + diary.long_acting_u)[known]
    return np.bincount(hour, given_u) / bins * 12 if bins.all() and given_u.any() else None


@dataclass(frozen=True)
class Rhythm:
    """By hour: the factor on a figure's average, and the SD of its logarithm."""

    factor: Floats
    log_sd: Floats


def find_rhythms(fitted: Type1Fit) -> tuple[Rhythm | None, Rhythm | None]:
    """Of sensitivity and of the carb ratio; None where the record does not show one."""
    first = fitted.mode
    free = RHYTHMS + BACKGROUND
    second = fit(
        model.MODEL,
        first.data,
        vars(first.parameters),
        free=free,
        tolerance=tolerance(fitted.diary),
    )
    amplitudes = np.array([getattr(second.parameters, name) for name in RHYTHMS])
    covariance = np.linalg.pinv(second.information)[:4, :4] * _SE_INFLATION**2
    covariance += (_CONFOUNDING * fitted.estimate.misfit) ** 2 * np.eye(4)
    insulin, food = (
        np.c_[*_clock(delay).values()] for delay in (_INSULIN_DELAY_MIN, _FOOD_DELAY_MIN)
    )

    def rhythm(waves: Floats) -> Rhythm | None:
        log_factor, spread = waves @ amplitudes, waves @ covariance @ waves.T
        pair = [0, 6]  # two hours a quarter of a day apart fix a daily wave
        weighed = np.linalg.lstsq(spread[np.ix_(pair, pair)], log_factor[pair])[0]
        if log_factor[pair] @ weighed < _CHI_SQUARED:
            return None
        return Rhythm(np.exp(log_factor), np.sqrt(spread.diagonal()))

    return rhythm(np.c_[insulin, 0 * food]), rhythm(np.c_[insulin, -food])
