"""The free parameters of a fit, on the scale on which they are searched and sampled."""

import functools
from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.statespace.model import Model


@dataclass(frozen=True)
class FreeParameters:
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
