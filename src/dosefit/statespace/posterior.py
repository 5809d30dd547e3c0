"""The posterior around a fit, by importance sampling.

The Hessian alone misses skew, and that unknown noise levels widen everything else. Weighted
draws from a heavier-tailed copy of its normal approximation recover both.
"""

import functools
from dataclasses import dataclass

import numpy as np

from dosefit.compiled import side_by_side
from dosefit.core.arrays import Floats
from dosefit.statespace.filter import Filtered, run_filter
from dosefit.statespace.fitting import Fit, Stop

_PROPOSAL_DOF = 12
_LEAST_POSSIBLE_DRAWS = 16
_LEAST_EFFECTIVE_SHARE = 0.12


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

    def mean_and_sd(self, quantity: Floats) -> tuple[Floats, Floats]:
        """Of a quantity that has one row for each draw."""
        kept = self.weights > 0  # the others may be NaN
        weights, quantity = self.weights[kept], quantity[kept]
        mean = weights @ quantity
        return mean, np.sqrt(weights @ (quantity - mean) ** 2)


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
    """None if the fit is so poor that hardly any draw around it is possible."""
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
