"""A person's response curves: paired runs of the fitted model, averaged over the record."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import NoAnswerError
from dosefit.record import Record
from dosefit.response import model
from dosefit.response.diary import BIN_MIN, read_diary
from dosefit.response.figures import CURVE_MIN
from dosefit.response.kernels import FOOD_KERNELS, insulin_kernels
from dosefit.response.learning import BINS_PER_STEP, learn
from dosefit.response.trust import weigh
from dosefit.statespace import Data, Named
from dosefit.statespace.data import FIRST_INPUT

_MOMENTS = 48
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Curves:
    """The change in glucose at `CURVE_MIN` after a dose or a meal, all else unchanged."""

    insulin_mmol_l_per_u: Floats
    """Never positive."""
    carbs_mmol_l_per_g: Floats
    """Never negative."""
    personal: bool
    """False for the population's curves."""


def learn_curves(record: Record) -> Curves:
    """The person's own curves, or the population's where the record supports none."""
    try:
        learned = learn(read_diary(record), record.insulin)
    except NoAnswerError:
        return population_curves(record.insulin)
    drop, rise = paired_runs(learned.fit.data, weigh(learned).values, learned.insulin_kernels)
    return Curves(-drop[0].mean(axis=0), rise[0].mean(axis=0), personal=True)


def population_curves(insulin: str = "rapid") -> Curves:
    """Those of someone who takes about 40 U a day."""
    values = model.MODEL.values()
    steady = np.full(1, model.MODEL.named(values).mean_glucose)
    at_rest = Data.at_knots(np.zeros(1), steady, *np.zeros((len(model.INPUTS), 1)))
    drop, rise = paired_runs(at_rest, values, insulin_kernels(insulin))
    return Curves(-drop[0, 0], rise[0, 0], personal=False)


def paired_runs(data: Data, values: Floats, kernels: Floats) -> tuple[Floats, Floats]:
    """The drop from 1 U more and the rise from 1 g more, as [parameter vectors, moments, lags]."""
    read = np.flatnonzero(~np.isnan(data.readings))
    # Golden steps cover the record evenly without falling in step with the time of day.
    moments = read[(np.arange(_MOMENTS) * _GOLDEN % 1 * len(read)).astype(int)]
    lags = np.arange(len(CURVE_MIN) - 1)
    rows = np.minimum(np.c_[moments] + lags // BINS_PER_STEP, len(data.rows) - 1)
    u = Named(**{name: data.rows[rows, i] for i, name in enumerate(model.INPUTS, FIRST_INPUT)})
    p = model.MODEL.named(np.atleast_2d(values).T[..., np.newaxis, np.newaxis])
    gain = model.gains(p)
    above_mean = np.interp(rows, read, data.readings[read]) - p.mean_glucose

    dosed = Named(**vars(u))
    for name, kernel in zip(model.numbered("insulin", len(kernels)), kernels, strict=True):
        setattr(dosed, name, getattr(u, name) + kernel[lags] / BIN_MIN)
    lowering, pull = model.insulin_rates(u, p, gain)
    more_lowering, more_pull = model.insulin_rates(dosed, p, gain)
    falling = np.maximum(more_lowering - lowering + (more_pull - pull) * above_mean, 0)
    rising = np.concatenate(gain.food_mmol_l_per_g, axis=-1) @ FOOD_KERNELS[:, lags] / BIN_MIN
    return _integrate(falling, more_pull), _integrate(rising, pull)


def _integrate(rate: Floats, pull: Floats) -> Floats:
    """Solve dx/dt = rate - pull x from x = 0."""
    faded = np.cumsum(pull * BIN_MIN, axis=-1)
    x = np.cumsum(rate * BIN_MIN * np.exp(faded - pull * BIN_MIN / 2), axis=-1) * np.exp(-faded)
    return np.pad(x, [(0, 0), (0, 0), (1, 0)])
