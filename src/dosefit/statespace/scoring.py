"""The optimiser: Fisher scoring, damped as by Levenberg and Marquardt, within bounds.

It runs inside one kernel because a pass of the filter takes about as long as a few NumPy calls.
Derivatives are forward differences between lanes, so one pass yields all of them.
"""

import functools
from collections.abc import Callable

import numpy as np

from dosefit.compiled import kernel, run_scan
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.statespace.data import IS_OBSERVED, READING
from dosefit.statespace.filter import PREDICTED, VARIANCE, filter_scan
from dosefit.statespace.model import Model

CONVERGED, STALLED, TOO_MANY_PASSES, NOT_FINITE = range(4)
MOST_PASSES = 200
_NUDGE = 1e-7
_LONGEST_STEP = 1.0
_HELD = 1e30


@functools.cache
def minimiser(
    model: Model,
) -> Callable[..., tuple[int, int, float, Floats, Floats, Floats, Floats]]:
    """A kernel that finds the least cost. It returns how it stopped, the passes it took, and there
    the likelihood's cost, the information matrix, the filter's outputs, the parameters and `z`."""
    scan = filter_scan(model)
    key, lanes, n_states = scan.key, scan.lanes, scan.sizes["state"]
    inverse_dof = 1 / model.tail_dof

    @kernel
    def minimise(
        rows: Floats,
        values: Floats,
        positions: Ints,
        positive: Bools,
        precision: Floats,
        lower: Floats,
        upper: Floats,
        tolerance: float,
    ) -> tuple[int, int, float, Floats, Floats, Floats, Floats]:
        n, blocks = len(positions), len(positions) // lanes + 1
        z, best_values = np.empty(n), values.copy()
        for i in range(n):
            z[i] = np.log(values[positions[i]]) if positive[i] else values[positions[i]]
        state = np.zeros((n_states, lanes))
        in_lanes = np.empty((len(values), lanes))
        outputs = np.empty((blocks, len(rows), 2, lanes))
        no_own_inputs = np.empty((len(rows), 0, lanes))
        prior_mean, trial = z.copy(), z.copy()
        gradient, information = np.zeros(n), np.zeros((n, n))
        best_outputs = np.zeros((2, len(rows)))
        best, best_likelihood, damping, promised = np.inf, np.inf, 1e-3, np.inf
        stop = TOO_MANY_PASSES
        for passes in range(1, MOST_PASSES + 1):
            likelihood = cost = np.inf
            for block in range(blocks):
                _fill_lanes(in_lanes, block, values, trial, positions, positive)
                run_scan(key, state, in_lanes, rows, no_own_inputs, outputs[block])
                if block == 0:
                    likelihood = cost = state[-1, 0]
                    for i in range(n):
                        cost += precision[i] * (trial[i] - prior_mean[i]) ** 2 / 2
                    if not cost < best:
                        break
            if cost < best:
                damping *= 0.2 if best - cost > promised / 2 else 2.0
                best, best_likelihood = cost, likelihood
                _score(rows, outputs, inverse_dof, gradient, information, best_outputs)
                for i in range(n):
                    z[i] = trial[i]
                    best_values[positions[i]] = np.exp(z[i]) if positive[i] else z[i]
                    gradient[i] += precision[i] * (z[i] - prior_mean[i])
                    information[i, i] += precision[i]
                if _step(z, gradient, information, 1e-9, lower, upper, trial) < tolerance:
                    stop = CONVERGED
                    break
            elif passes == 1 or damping > 1e4:
                stop = NOT_FINITE if passes == 1 else STALLED
                break
            else:
                damping = max(8 * damping, 1e-7)
            promised = _step(z, gradient, information, damping, lower, upper, trial)
        if not np.isfinite(_inner(information, information)):
            stop = NOT_FINITE
        return stop, passes, best_likelihood, information, best_outputs, best_values, z

    return minimise


@kernel
def _fill_lanes(
    in_lanes: Floats, block: int, values: Floats, z: Floats, positions: Ints, positive: Bools
) -> None:
    """Lane 0 of block 0 holds `z`; each later lane nudges one free parameter."""
    lanes = in_lanes.shape[1]
    for lane in range(lanes):
        for position in range(len(values)):
            in_lanes[position, lane] = values[position]
        for i in range(len(z)):
            nudged = z[i] + _NUDGE * (block * lanes + lane == i + 1)
            in_lanes[positions[i], lane] = np.exp(nudged) if positive[i] else nudged


@kernel
def _score(
    rows: Floats,
    outputs: Floats,
    inverse_dof: float,
    gradient: Floats,
    information: Floats,
    unnudged: Floats,
) -> None:
    """The cost's gradient and expected Hessian, for normal or Student innovations."""
    n, steps, lanes, q = len(gradient), len(rows), outputs.shape[3], inverse_dof
    # Each row adds two residuals, for its mean and its variance; these are their derivatives.
    residuals, derivatives = np.empty((2, steps)), np.empty((n, 2, steps))
    scales, errors, observed = np.empty((2, steps)), np.empty(steps), np.empty(steps)
    mean_weight, variance_weight = np.sqrt((1 + q) / (1 + 3 * q)), np.sqrt(0.5 / (1 + 3 * q))
    for k in range(steps):
        for part in range(2):
            unnudged[part, k] = outputs[0, k, part, 0]
        errors[k], observed[k] = rows[k, READING] - unnudged[PREDICTED, k], rows[k, IS_OBSERVED]
    for k in range(steps):  # on contiguous copies, so that the roots and quotients are vectorised
        inverse_sd = 1 / np.sqrt(unnudged[VARIANCE, k])
        e = errors[k] * inverse_sd
        trust = (1 + q) / (1 + q * e * e)
        residuals[PREDICTED, k] = -trust * e / mean_weight
        residuals[VARIANCE, k] = (1 - trust * e * e) / 2 / variance_weight
        per_nudge = observed[k] * inverse_sd / _NUDGE
        scales[PREDICTED, k] = per_nudge * mean_weight
        scales[VARIANCE, k] = per_nudge * variance_weight * inverse_sd
    for i in range(n):
        block, lane = divmod(i + 1, lanes)
        for part in range(2):
            for k in range(steps):
                change = outputs[block, k, part, lane] - unnudged[part, k]
                derivatives[i, part, k] = change * scales[part, k]
        gradient[i] = _inner(derivatives[i], residuals)
        for j in range(i + 1):
            information[i, j] = information[j, i] = _inner(derivatives[i], derivatives[j])


@kernel
def _inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for part in range(a.shape[0]):
        for k in range(a.shape[1]):
            total += a[part, k] * b[part, k]
    return total


@kernel
def _step(
    z: Floats,
    gradient: Floats,
    information: Floats,
    damping: float,
    lower: Floats,
    upper: Floats,
    trial: Floats,
) -> float:
    """Put the damped Newton step from `z` in `trial`, and return the fall in cost it promises."""
    n = len(z)
    step, stopped = np.zeros(n), np.zeros(n, np.bool_)
    for i in range(n):
        stopped[i] = z[i] <= lower[i] if gradient[i] > 0 else z[i] >= upper[i]
    _solve(gradient, information, damping, stopped, step)
    promised, longest = 0.0, _LONGEST_STEP
    for i in range(n):
        promised -= gradient[i] * step[i] / 2
        longest = max(longest, abs(step[i]))
    crosses = False
    for i in range(n):
        unbounded = z[i] + step[i] * _LONGEST_STEP / longest
        trial[i] = min(max(unbounded, lower[i]), upper[i])
        if trial[i] != unbounded and not stopped[i]:
            crosses = stopped[i] = True
        step[i] = trial[i] - z[i]
    if crosses and longest == _LONGEST_STEP:  # the others' steps assumed that it would go on
        _solve(gradient, information, damping, stopped, step)
        for i in range(n):
            if not stopped[i]:
                move = min(max(step[i], -_LONGEST_STEP), _LONGEST_STEP)
                trial[i] = min(max(z[i] + move, lower[i]), upper[i])
    return promised


@kernel
def _solve(
    gradient: Floats, information: Floats, damping: float, stopped: Bools, step: Floats
) -> None:
    """The damped Newton step of each parameter, given `step` for those that a bound has stopped."""
    n, system = len(step), information.copy()
    for i in range(n):
        system[i, i] += _HELD if stopped[i] else damping * (information[i, i] + 1)
        step[i] = _HELD * step[i] if stopped[i] else -gradient[i]
    # Gaussian elimination; LAPACK through Numba would cost seconds of compiling and importing.
    for i in range(n):
        for row in range(i + 1, n):
            factor = system[row, i] / system[i, i]
            step[row] -= factor * step[i]
            for column in range(i, n):
                system[row, column] -= factor * system[i, column]
    for i in range(n - 1, -1, -1):
        for column in range(i + 1, n):
            step[i] -= system[i, column] * step[column]
        step[i] /= system[i, i]
