"""Small neural networks whose outputs can move only one way with certain inputs.

Every input, hidden unit and output has a direction: it rises (+1) or falls (-1) with what raises
glucose, or is independent of it (0). A weight between two directed units must have the sign of the
product of their directions, and an independent unit takes input only from its own kind. Since
max(x, 0) never falls, the directions then hold for any input, trained on or not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dosefit.compiled import kernel
from dosefit.core.arrays import Ints

Array = NDArray[np.floating[Any]]
LossSlope = Callable[[Array, Ints], Array]
"""The derivative of each row's loss by its outputs, given the outputs and the rows' numbers."""


@dataclass(frozen=True)
class TrainingSchedule:
    steps: int
    batch: int
    rate: float
    decay: float = 0.0
    """The pull of each weight toward 0, per unit of learning rate."""


@dataclass(frozen=True, eq=False)
class Network:
    directions: tuple[Array, ...]
    """Of the inputs, each hidden layer and the outputs."""
    layers: tuple[Array, ...]
    """Weights of shape (units before + 1, units after). The last row is the bias."""

    def __call__(self, inputs: Array) -> Array:
        return _activations(self.layers, inputs)[-1]

    def bounds(self) -> list[tuple[Array, Array]]:
        """The least and the greatest value of each weight."""
        bounds = []
        for before, after in pairwise(self.directions):
            independent = np.append(before, 0)[:, None] == 0
            sign = np.outer(np.append(before, 0), after)
            none, unlimited = np.float32(0), np.float32(np.inf)
            least = np.where(independent | (sign < 0), -unlimited, none)
            bounds.append((least, np.where(independent | (sign > 0), unlimited, none)))
        return bounds

    def gradients(self, inputs: Array, slope: LossSlope, rows: Ints) -> list[Array]:
        """Of the mean loss by each layer's weights, by backpropagation."""
        *seen, outputs = _activations(self.layers, inputs)
        error = slope(outputs, rows) / len(inputs)
        gradients = []
        for depth in reversed(range(len(self.layers))):
            gradients.append(np.vstack([seen[depth].T @ error, error.sum(axis=0)]))
            if depth:
                error = error @ self.layers[depth][:-1].T
                error *= seen[depth] > 0
        return gradients[::-1]

    def trained(
        self,
        inputs: Array,
        slope: LossSlope,
        schedule: TrainingSchedule,
        rng: np.random.Generator,
        input_noise_sd: Array | None = None,
    ) -> Self:
        """A copy after Adam's steps on random batches, each clipped back into the bounds.

        `input_noise_sd` is that of the noise to add to each input, against overfitting.
        """
        network = type(self)(self.directions, tuple(w.astype(np.float32, "C") for w in self.layers))
        # For each layer, flat: its weights, Adam's two moments, and the bounds.
        states = [
            (w.ravel(), *np.zeros((2, w.size), np.float32), least.ravel(), greatest.ravel())
            for w, (least, greatest) in zip(network.layers, self.bounds(), strict=True)
        ]
        if input_noise_sd is not None:  # drawn once, as fresh noise would take as long as the step
            noise = rng.normal(0, input_noise_sd, (8 * schedule.batch, len(input_noise_sd))).astype(
                np.float32
            )
        for step in range(1, schedule.steps + 1):
            rows = rng.integers(len(inputs), size=schedule.batch)
            batch = inputs[rows]
            if input_noise_sd is not None:
                batch += noise[rng.integers(len(noise), size=schedule.batch)]
            gradients = network.gradients(batch, slope, rows)
            progress = step / (schedule.steps + 1)
            rate = schedule.rate * min(progress / 0.05, 1 - progress)
            unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            kept = 1 - rate * schedule.decay
            for gradient, state in zip(gradients, states, strict=True):
                _adam_step(gradient.ravel(), rate * unbiased, kept, *state)
        return network


@kernel
def _adam_step(
    gradient: Array,
    rate: float,
    kept: float,
    weights: Array,
    mean: Array,
    square: Array,
    least: Array,
    greatest: Array,
) -> None:
    """In place, in one pass: as NumPy calls it would take as long as the gradients."""
    step, share = np.float32(rate), np.float32(kept)
    for i in range(len(weights)):
        slope = gradient[i] + np.float32(1e-12)  # keeps idle moments out of the subnormal range
        mean[i] += np.float32(0.1) * (slope - mean[i])
        square[i] += np.float32(0.01) * (slope * slope - square[i])
        moved = weights[i] * share - step * mean[i] / (np.sqrt(square[i]) + np.float32(1e-6))
        weights[i] = min(max(moved, least[i]), greatest[i])


def _activations(layers: Sequence[Array], inputs: Array) -> list[Array]:
    values = [inputs]
    for weights in layers:
        summed = values[-1] @ weights[:-1]
        summed += weights[-1]
        values.append(summed if weights is layers[-1] else np.maximum(summed, 0, out=summed))
    return values
