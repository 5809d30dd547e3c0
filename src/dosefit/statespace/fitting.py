"""Fitting a model: maximum likelihood (equation 13 of Engell 2022), or with priors their mode.

The innovations then check the fit, and the posterior says how sure it is.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from dosefit.compiled import side_by_side
from dosefit.core.arrays import Floats
from dosefit.core.results import Frozen
from dosefit.statespace import scoring
from dosefit.statespace.data import Data
from dosefit.statespace.filter import (
    PREDICTED,
    VARIANCE,
    Filtered,
    check_shapes,
    filter_scan,
    run_filter,
)
from dosefit.statespace.model import FreeParameters, Model, Named, free_parameters

_LIMIT_SE = 3.0
_PROPOSAL_DOF = 12
_LEAST_POSSIBLE_DRAWS = 16
_LEAST_EFFECTIVE_SHARE = 0.12


class Stop(StrEnum):
    CONVERGED = "converged"
    AT_BOUND = "at_bound"
    STALLED = "stalled"
    TOO_MANY_PASSES = "too_many_passes"
    NOT_FINITE = "not_finite"


_STOPS = Stop.CONVERGED, Stop.STALLED, Stop.TOO_MANY_PASSES, Stop.NOT_FINITE  # by scoring's code


@dataclass(frozen=True)
class Fit:
    model: Model
    data: Data
    free: FreeParameters
    start: Floats
    """All parameters before the fit; for the free ones, the medians of their priors."""
    values: Floats
    information: Floats
    """The expected Hessian of cost and prior, on the scale of the fit."""
    cost: float
    """The negative log-likelihood."""
    stop: Stop
    passes: int
    at_bound: tuple[str, ...]
    predicted: Floats
    variance: Floats

    @cached_property
    def parameters(self) -> Named:
        return Named(**dict(zip(self.model.positions, self.values.tolist(), strict=True)))

    @property
    def innovations(self) -> Floats:
        """Each reading's prediction error, in standard deviations."""
        errors = (self.data.readings - self.predicted) / np.sqrt(self.variance)
        return errors[~np.isnan(errors)]


def fit(
    model: Model,
    data: Data,
    settings: Mapping[str, float] | None = None,
    *,
    free: tuple[str, ...] | None = None,
    tolerance: float = 1e-7,
) -> Fit:
    """Fit the `free` parameters until a Newton step promises less than `tolerance` in cost.

    `settings` replace defaults. The kernel runs without the interpreter's lock, so
    `dosefit.compiled.map_in_threads` fits a batch of people on all cores.
    """
    chosen, start = free_parameters(model, free), model.values(settings)
    check_shapes(model, data, start)
    scan, dof = filter_scan(model), model.tail_dof
    code, passes, cost, found = scoring.minimise(scan, data.rows, start, chosen, dof, tolerance)
    values, z, information, outputs = found
    pinned = ((z <= chosen.lower) | (z >= chosen.upper)).nonzero()[0].tolist()
    return Fit(
        model=model,
        data=data,
        free=chosen,
        start=start,
        values=values,
        information=information,
        cost=cost,
        stop=Stop.AT_BOUND if code == scoring.CONVERGED and len(pinned) else _STOPS[code],
        passes=passes,
        at_bound=tuple(chosen.names[i] for i in pinned),
        predicted=outputs[PREDICTED],
        variance=outputs[VARIANCE],
    )


class InnovationChecks(Frozen):
    """Whether the prediction errors look as the model says: centred, of unit size, white."""

    count: int
    mean: float
    sd: float
    lag_1_correlation: float
    failed: tuple[str, ...]
    """Which of `bias`, `size` and `autocorrelation` are over three standard errors off."""


def check_innovations(innovations: Floats) -> InnovationChecks:
    count, mean = len(innovations), float(np.add.reduce(innovations)) / len(innovations)
    centred = np.subtract(innovations, mean)
    squares, products = float(centred.dot(centred)), float(centred[1:].dot(centred[:-1]))
    sd, correlation = math.sqrt(squares / count), products / squares if squares else 0.0
    misfits = {"bias": mean, "size": (sd - 1) * math.sqrt(2), "autocorrelation": correlation}
    limit = _LIMIT_SE / math.sqrt(count)
    return InnovationChecks(
        count=count,
        mean=mean,
        sd=sd,
        lag_1_correlation=correlation,
        failed=tuple(name for name, misfit in misfits.items() if abs(misfit) > limit),
    )


@dataclass(frozen=True)
class Posterior:
    values: Floats
    """One parameter vector a row."""
    weights: Floats
    """They sum to 1."""
    filtered: Filtered

    @property
    def effective_draws(self) -> float:
        return float(1 / (self.weights @ self.weights))


@functools.cache
def _standard_draws(count: int, dimensions: int) -> tuple[Floats, Floats]:
    """Student draws and their log densities. Always the same, so that a result is repeatable."""
    from scipy import stats  # slow to load, and no command needs it

    cube = stats.qmc.Halton(dimensions + 1, seed=0).random(count)
    scales = np.sqrt(_PROPOSAL_DOF / stats.chi2.ppf(cube[:, :1], _PROPOSAL_DOF))
    draws = stats.norm.ppf(cube[:, 1:]) * scales
    squares = (draws**2).sum(axis=1)
    return draws, -(_PROPOSAL_DOF + dimensions) / 2 * np.log1p(squares / _PROPOSAL_DOF)


def sample_posterior(fit: Fit, draws: int = 256) -> Posterior | None:
    """By importance sampling. None if the fit is so poor that hardly any draw is possible.

    The Hessian alone misses skew, and that unknown noise levels widen everything else. Weighted
    draws from a heavier-tailed copy of its normal approximation recover both.
    """
    if fit.stop == Stop.NOT_FINITE:
        return None
    free = fit.free
    standard, log_proposal = _standard_draws(draws, len(free.names))
    z = free.to_scale(fit.values) + standard @ np.linalg.inv(np.linalg.cholesky(fit.information))
    values = free.to_values(z, fit.values)
    with side_by_side():
        filtered = run_filter(fit.model, fit.data, values)
    log_prior = -((z - free.to_scale(fit.start)) ** 2) @ free.precision / 2
    log_weights = log_prior - filtered.cost - log_proposal
    possible = np.isfinite(log_weights) & ((z >= free.lower) & (z <= free.upper)).all(axis=1)
    if possible.sum() < _LEAST_POSSIBLE_DRAWS:
        return None
    log_weights = np.where(possible, log_weights, -np.inf)
    # A few lucky draws must not pass for a narrow posterior, so such weights are flattened.
    for power in 0.8 ** np.arange(40):
        weights = np.exp(power * (log_weights - log_weights.max()))
        posterior = Posterior(values, weights / weights.sum(), filtered)
        if posterior.effective_draws > _LEAST_EFFECTIVE_SHARE * draws:
            break
    return posterior
