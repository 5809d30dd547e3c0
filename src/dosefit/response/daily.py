"""The day's course: the background, the basal need, and rhythms in sensitivity and ratio."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.response import model
from dosefit.response.learning import Learned, day_angle, tolerance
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


def basal_need_u_per_h(learned: Learned, p: Named) -> Floats:
    """The steady rate that would cancel each hour's fasting rise at the mean glucose."""
    gain, clock = model.gains(p), _clock(_INSULIN_DELAY_MIN)
    fasting = Named(**vars(learned.fasting), **clock)
    rise = model.food_rate(fasting, p, gain) + model.background_rate(fasting, p)

    def lowering(extra_u_per_min: Floats) -> Floats:
        steady = dict.fromkeys(model.numbered("insulin", 3), extra_u_per_min)
        return model.insulin_rates(Named(**steady, **clock), p, gain)[0]

    # Insulin is counted from its mean, and nearly linear between that and half of it.
    half = -p.mean_insulin / 2
    return (p.mean_insulin + rise * half / lowering(half)) * MIN_PER_H


def basal_given_u_per_h(learned: Learned) -> Floats | None:
    diary = learned.diary
    known = diary.used & ~diary.basal_unknown
    hour = (diary.wall_min[known] % MIN_PER_DAY // MIN_PER_H).astype(int)
    bins, given_u = np.bincount(hour, minlength=24), (diary.basal_u + diary.long_acting_u)[known]
    return np.bincount(hour, given_u) / bins * 12 if bins.all() and given_u.any() else None


@dataclass(frozen=True)
class Rhythm:
    """By hour: the factor on a figure's average, and the SD of its logarithm."""

    factor: Floats
    log_sd: Floats


def find_rhythms(learned: Learned, doubt: float) -> tuple[Rhythm | None, Rhythm | None]:
    """Of sensitivity and of the carb ratio; None where the record does not show one."""
    first = learned.fit
    free = model.RHYTHMS + model.BACKGROUND
    second = fit(
        model.MODEL,
        first.data,
        vars(first.parameters),
        free=free,
        tolerance=tolerance(learned.diary),
    )
    amplitudes = np.array([getattr(second.parameters, name) for name in model.RHYTHMS])
    covariance = np.linalg.pinv(second.information)[:4, :4] * _SE_INFLATION**2
    covariance += (_CONFOUNDING * doubt) ** 2 * np.eye(4)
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
