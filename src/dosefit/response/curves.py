"""A person's average responses, for other parts of the package to build on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from dosefit.arrays import Floats
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import fast_insulin
from dosefit.record import Record
from dosefit.response import model
from dosefit.response.diary import BIN_MIN, convolve, read_diary
from dosefit.statespace import Data, Named, fit

CURVE_MIN = np.arange(0, 481, BIN_MIN)


@dataclass(frozen=True)
class Curves:
    """The change in glucose at `CURVE_MIN` after a dose or a meal, all else unchanged."""

    insulin_mmol_l_per_u: Floats
    """Never positive."""
    carbs_mmol_l_per_g: Floats
    """Never negative."""
    personal: bool
    """False for the population's curves."""


def _kernels(shapes: tuple[tuple[float, float], ...], stretch: float = 1) -> Floats:
    shape, mean_min = np.transpose(shapes)[..., np.newaxis]
    t_min = np.maximum(np.arange(0, 1441, BIN_MIN) - BIN_MIN / 2, 0)
    return np.diff(gammainc(shape, t_min * shape / mean_min / stretch))


def _curves(p: Named, insulin: str, personal: bool) -> Curves:
    left = np.exp(-p.return_rate * (CURVE_MIN + 2.5))
    action = np.array([p.early_action, 1, p.late_action])
    food = np.array([getattr(p, name) for name in model.numbered("weight", model.FOOD_KERNELS)])
    action = action / action.sum() @ _kernels(model.INSULIN_KERNELS, _stretch(insulin))
    food = food / food.sum() @ _kernels(model.FOOD_KERNELS)
    drop, rise = (np.append(0, np.convolve(k, left)[: len(left) - 1]) for k in (action, food))
    return Curves(-p.insulin_gain * drop, p.insulin_gain / p.balance * rise, personal)


def _stretch(insulin: str) -> float:
    return (fast_insulin(insulin).first_depot_min + 40) / 95


def population_curves(insulin: str = "rapid") -> Curves:
    return _curves(model.MODEL.named(model.MODEL.values()), insulin, personal=False)


def learn_curves(record: Record) -> Curves:
    """The person's own curves, or the population's where the record supports none."""
    try:
        diary = read_diary(record)
    except NoAnswerError:
        return population_curves(record.insulin)
    if not diary.insulin_u[diary.used].any():
        return population_curves(record.insulin)

    def rate(amounts: Floats) -> Floats:
        return amounts.reshape(*amounts.shape[:-1], -1, 3).sum(axis=-1) / 15

    def centred(amounts: Floats) -> Floats:
        return amounts - amounts[diary.used].mean()

    carbs, angle = diary.carbs_g, diary.wall_min[1::3] * 2 * np.pi / 1440
    at_meal = np.convolve(carbs > 0, np.ones(19), "same") > 0
    bolus_u_per_day = diary.per_day(diary.bolus_u)
    daily_u = bolus_u_per_day + (diary.background_u_per_day or bolus_u_per_day)
    covered_u = diary.per_day(diary.bolus_u * at_meal)
    excess = (carbs > 0) * (carbs - carbs.sum() / max(1, (carbs > 0).sum()))
    food, lone = _kernels(model.FOOD_KERNELS), diary.bolus_u * ~at_meal
    glucose = diary.glucose_mmol_l[::3]
    action = _kernels(model.INSULIN_KERNELS, _stretch(record.insulin))
    data = Data.at_knots(
        diary.t_min[::3],
        glucose,
        *rate(convolve(centred(diary.insulin_u), action)),
        *rate(convolve(centred(carbs), food)),
        *rate(convolve(excess, food)),
        *(rate(carbs**2), rate(centred(lone)), rate(lone**2)),
        *(np.nan_to_num(np.clip(4.5 - glucose, 0, 1)), np.sin(angle), np.cos(angle)),
    )
    settings = {
        "insulin_gain": 130 / daily_u,
        "balance": diary.per_day(carbs) / covered_u if covered_u else 450 / daily_u,
        "mean_glucose": float(np.nanmean(glucose)),
        "mean_insulin": daily_u / 1440,
    }
    return _curves(
        fit(model.MODEL, data, settings, tolerance=0.05).parameters, record.insulin, True
    )
