"""Fitting a model: maximum likelihood (equation 13 of Engell 2022), or with priors their mode."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.statespace import scoring
from dosefit.statespace.data import Data
from dosefit.statespace.filter import check_shapes, filter_scan
from dosefit.statespace.model import Model, Named
from dosefit.statespace.prior import FreeParameters, free_parameters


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
    code, passes, cost, information, (predicted, variance), values, z = scoring.minimise(
        filter_scan(model), data.rows, start, chosen, 1 / model.tail_dof, tolerance
    )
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
        predicted=predicted,
        variance=variance,
    )
