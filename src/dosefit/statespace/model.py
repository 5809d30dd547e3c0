"""How a model is declared: dx = f(x, u, p) dt + sigma dw, observed as y = h(x, u, p) + v."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value
from dosefit.core.arrays import Bools, Floats, Ints

Named = SimpleNamespace
"""States, inputs or parameters, as attributes."""


@dataclass(frozen=True)
class Parameter:
    """A fit works on the logarithm of a `positive` parameter, and on any other as it is."""

    name: str
    unit: str
    default: float
    """Where a fit starts, and the median of the prior."""
    source: str
    symbol: str = ""
    free: bool = False
    """Whether a fit estimates it, unless told otherwise."""
    prior_sd: float = math.inf
    """Of the normal prior, on the scale of the fit. Infinite for maximum likelihood."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    positive: bool = True


@dataclass(frozen=True, eq=False)
class Model:
    """The functions are plain equations in the sense of `dosefit.compiled.tracing`.

    Only the `noisy_states` have a covariance, so the drift of the `exact_states` must not depend
    on them. Drift and start list the exact states first.
    """

    exact_states: tuple[str, ...]
    noisy_states: tuple[str, ...]
    inputs: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    start: Callable[[Named], tuple[Sequence[Value], Sequence[Sequence[Value]]]]
    """p -> the first state, and the covariance of its noisy part."""
    drift: Callable[[Named, Named, Named], Sequence[Value]]
    """x, u, p -> f."""
    jacobian: Callable[[Named, Named, Named], Sequence[Sequence[Value]]]
    """x, u, p -> df/dx among the noisy states."""
    diffusion: Callable[[Named, Named, Named], Sequence[Value]]
    """x, u, p -> the diagonal of sigma sigma^T."""
    observe: Callable[[Named, Named, Named], tuple[Value, Sequence[Value], Value]]
    """x, u, p -> h, dh/dx over the noisy states, and the variance R of v."""
    tail_dof: float = math.inf
    """If finite, innovations follow Student's t with these degrees of freedom, against outliers."""

    @property
    def states(self) -> tuple[str, ...]:
        return self.exact_states + self.noisy_states

    @cached_property
    def positions(self) -> dict[str, int]:
        return {parameter.name: i for i, parameter in enumerate(self.parameters)}

    @cached_property
    def _defaults(self) -> Floats:
        return np.array([parameter.default for parameter in self.parameters], dtype=np.float64)

    def values(self, settings: Mapping[str, float] | None = None) -> Floats:
        """The defaults as one vector, with `settings` in place of some."""
        values = self._defaults.copy()
        for name, value in (settings or {}).items():
            values[self.positions[name]] = value
        return values

    def named(self, values: Floats) -> Named:
        """A vector of parameters, or one row of draws for each, by name."""
        return name_values(tuple(self.positions), list(values))


def name_values(names: Sequence[str], values: Sequence[Value]) -> Named:
    return Named(**dict(zip(names, values, strict=True)))


@dataclass(frozen=True)
class FreeParameters:
    """On the scale on which they are searched and sampled."""

    names: tuple[str, ...]
    positions: Ints
    positive: Bools
    precision: Floats
    lower: Floats
    upper: Floats

    def to_scale(self, values: Floats) -> Floats:
        z = values[self.positions]
        return np.log(z, out=z, where=self.positive)

    def to_values(self, z: Floats, fixed: Floats) -> Floats:
        """Whole parameter vectors, one for each row of `z`."""
        values = fixed[np.newaxis].repeat(len(z), axis=0)
        values[:, self.positions] = np.exp(z, out=z.copy(), where=self.positive)
        return values


@functools.cache
def free_parameters(model: Model, names: tuple[str, ...] | None) -> FreeParameters:
    """The named parameters, or for None those that the model declares free."""
    if names is None:
        names = tuple(parameter.name for parameter in model.parameters if parameter.free)
    positions = np.array([model.positions[name] for name in names], dtype=np.int64)
    chosen = [model.parameters[position] for position in positions]
    with np.errstate(divide="ignore"):
        lower, upper = np.transpose(
            [np.log(np.maximum(p.bounds, 0)) if p.positive else p.bounds for p in chosen]
        ).copy()
    positive = np.array([p.positive for p in chosen])
    precision = np.array([p.prior_sd**-2.0 for p in chosen])
    return FreeParameters(names, positions, positive, precision, lower, upper)
