"""The continuous-discrete extended Kalman filter. Equation numbers are those of Engell 2022."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from dosefit.compiled import ZERO, Scan, Value, where
from dosefit.core.arrays import Floats
from dosefit.statespace.data import FIRST_INPUT, Data
from dosefit.statespace.model import Model, Named, name_values

# The scan's outputs at each row. Its last state is the running cost.
PREDICTED, VARIANCE = range(2)


def _update(
    model: Model, x: Value, P: Value, y: Value, observed: Value, u: Named, p: Named
) -> tuple[Value, Value, Value, Value, Value]:
    """Equations 4 to 7 and one term of 14. Without a reading, the gain and the term are 0."""
    y_hat, slope, R = model.observe(name_values(model.states, x), u, p)
    C = _sparse(slope)
    e = y - y_hat
    PC = P @ C
    Re = C @ PC + R
    if math.isinf(nu := model.tail_dof):
        cost = (math.log(2 * math.pi) + np.log(Re) + e**2 / Re) / 2
        Re_trusted = Re
    else:
        scale = math.lgamma(nu / 2) - math.lgamma((nu + 1) / 2) + math.log(nu * math.pi) / 2
        cost = scale + (np.log(Re) + (nu + 1) * np.log(1 + e**2 / Re / nu)) / 2
        Re_trusted = (nu * Re + e**2) / nu  # a reading far from its prediction counts as noisier
    K = PC * observed / Re_trusted
    x = x + np.append([0.0] * len(model.exact_states), K * e)
    # With one reading at a time and this gain, Joseph's form (7) multiplies out to this.
    return x, _symmetric(P - np.outer(K, PC)), y_hat, Re, observed * cost


def _predict(
    model: Model, x: Value, P: Value, dt: Value, u: Named, p: Named
) -> tuple[Value, Value]:
    """Equations 8 to 10, in one Runge-Kutta step.

    The step is taken on the transition matrix F, dF/dt = A F, and 8b is solved through it. Taken
    on P itself, a long step can turn a variance negative.
    """

    def f_and_A(x: Value) -> tuple[Value, Value]:
        at = name_values(model.states, x)
        return np.array(model.drift(at, u, p), object), _sparse(model.jacobian(at, u, p))

    f1, A1 = f_and_A(x)
    f2, A2 = f_and_A(x + f1 * (dt / 2))
    f3, A3 = f_and_A(midway := x + f2 * (dt / 2))
    f4, A4 = f_and_A(x + f3 * dt)
    identity = _sparse(np.eye(len(P)))
    dF2 = A2 @ (identity + A1 * (dt / 2))
    dF3 = A3 @ (identity + dF2 * (dt / 2))
    dF4 = A4 @ (identity + dF3 * dt)
    F = identity + (A1 + 2 * (dF2 + dF3) + dF4) * (dt / 6)
    F_half = (identity + F) * 0.5 + (A4 - F @ A1) * (dt / 8)  # from the middle to the end
    # Simpson's rule over the noise that enters at the start, middle and end of the step.
    diffusion = np.array(model.diffusion(name_values(model.states, midway), u, p), dtype=object)
    Q = _sparse(np.diag(diffusion)) * (dt / 6)
    P = F @ (P + Q) @ F.T + Q + F_half @ (4 * Q) @ F_half.T
    return x + (f1 + 2 * (f2 + f3) + f4) * (dt / 6), P


def _sparse(entries: Value) -> Value:
    """A matrix or vector whose literal zeros cost nothing in products."""
    marked = np.frompyfunc(lambda entry: ZERO if np.isscalar(entry) and entry == 0 else entry, 1, 1)
    return marked(np.array(entries, dtype=object))


def _symmetric(matrix: Value) -> Value:
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


@functools.cache
def filter_scan(model: Model) -> Scan:
    """The filter's step over one row: take in its reading, then predict to the next row."""
    n_states, n_noisy = len(model.states), len(model.noisy_states)
    lower = np.tril_indices(n_noisy)

    def step(
        held: list[Value], values: list[Value], row: list[Value], _: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        is_first, observed, y, dt = row[:FIRST_INPUT]
        u = name_values(model.inputs, row[FIRST_INPUT:])
        p = name_values(tuple(model.positions), values)
        x0, P0 = model.start(p)
        first = [*x0, *np.array(P0, dtype=object)[lower], 0.0]
        held = [where(is_first, a, b) for a, b in zip(first, held, strict=True)]
        x, P = np.array(held[:n_states]), np.zeros((n_noisy, n_noisy), dtype=object)
        P[lower] = held[n_states:-1]
        x, P, y_hat, Re, cost = _update(model, x, _symmetric(P), y, observed, u, p)
        x, P = _predict(model, x, P, dt, u, p)
        return [*x, *P[lower], held[-1] + cost], [y_hat, Re]

    return Scan(
        step,
        states=n_states + len(lower[0]) + 1,
        parameters=len(model.parameters),
        shared=FIRST_INPUT + len(model.inputs),
        # A fit needs one lane, and one more for each free parameter's derivative.
        lanes=4 if sum(parameter.free for parameter in model.parameters) < 4 else 8,
    )


@dataclass(frozen=True)
class Filtered:
    """The filter's results, with one row for each parameter vector."""

    model: Model
    predicted: Floats
    """The reading expected at each knot, from the readings before it."""
    variance: Floats
    last: Floats
    """The scan's state after the last knot."""

    @property
    def cost(self) -> Floats:
        """The negative log-likelihood, equation 14."""
        return self.last[:, -1]

    @property
    def last_state(self) -> Floats:
        return self.last[:, : len(self.model.states)]

    @property
    def last_variance(self) -> Floats:
        """Of each noisy state."""
        first, count = len(self.model.states), len(self.model.noisy_states)
        return self.last[:, [first + i * (i + 3) // 2 for i in range(count)]]


def run_filter(model: Model, data: Data, values: Floats) -> Filtered:
    """Filter the data once for each row of `values`."""
    values = np.array(values, np.float64, ndmin=2)
    check_shapes(model, data, values)
    scan, count, steps = filter_scan(model), len(values), len(data.rows)
    blocks, lanes = -(-count // scan.lanes), scan.lanes
    in_lanes = values.take(np.arange(blocks * lanes).reshape(blocks, lanes), axis=0, mode="clip")
    state, no_own = (
        np.zeros((blocks, scan.sizes["state"], lanes)),
        np.empty((blocks, steps, 0, lanes)),
    )
    outputs = scan(state, in_lanes.swapaxes(1, 2).copy(), data.rows, no_own)
    predicted, variance = outputs.transpose(2, 0, 3, 1).reshape(2, blocks * lanes, steps)[:, :count]
    last = state.swapaxes(1, 2).reshape(blocks * lanes, -1)[:count]
    return Filtered(model, predicted, variance, last)


def check_shapes(model: Model, data: Data, values: Floats) -> None:
    """Compiled code would read past the end of an array of another shape."""
    if (inputs := data.rows.shape[1] - FIRST_INPUT) != len(model.inputs):
        raise ValueError(f"The model takes {len(model.inputs)} inputs, and the data has {inputs}.")
    if values.shape[-1] != len(model.parameters):
        raise ValueError(f"The model has {len(model.parameters)} parameters. Give as many values.")
