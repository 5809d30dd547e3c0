"""The optimiser: Fisher scoring, damped as by Levenberg and Marquardt, within bounds.

It runs inside one kernel because a pass of the filter takes about as long as a few NumPy calls.
Derivatives are forward differences between lanes, so one pass yields all of them.
"""

import math

import numpy as np

from dosefit.compiled import Scan, kernel, run_scan, side_by_side, subroutine
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.statespace.data import IS_OBSERVED, READING
from dosefit.statespace.filter import PREDICTED, VARIANCE
from dosefit.statespace.model import FreeParameters

CONVERGED, STALLED, TOO_MANY_PASSES, NOT_FINITE = range(4)
MOST_PASSES = 200
_PATIENCE = 20
"""A search has stalled if so many passes together gain less than the tolerance."""
_NUDGE = 1e-7
_LONGEST_STEP = 1.0
_HELD = 1e30


_Arrays = tuple[Floats, ...]


def minimise(
    scan: Scan, rows: Floats, start: Floats, free: FreeParameters, dof: float, tolerance: float
) -> tuple[int, int, float, _Arrays]:
    """Find the least cost. Returns how it stopped, the passes that it took, and there the
    likelihood's cost and the arrays: parameters, `z`, information matrix and filter's outputs."""
    n, steps, lanes = len(free.names), len(rows), scan.lanes
    found = start.copy(), free.to_scale(start), np.zeros((n, n)), np.zeros((2, steps))
    state, in_lanes = np.zeros((scan.sizes["state"], lanes)), np.empty((len(start), lanes))
    outputs, columns = np.empty((n // lanes + 1, steps, 2, lanes)), np.empty((n + 2, 2, steps))
    room = state, in_lanes, outputs, columns, np.zeros((5, n)), np.empty((n, n))
    prior = free.positions, free.positive, free.precision, free.lower, free.upper
    with side_by_side():
        stop, passes, cost = _search(scan.address, rows, 1 / dof, tolerance, prior, found, room)
    is_finite = np.isfinite(np.vdot(found[2], found[2]))
    return stop if is_finite else NOT_FINITE, passes, cost, found


@kernel
def _search(
    address: int,
    rows: Floats,
    inverse_dof: float,
    tolerance: float,
    prior: tuple[Ints, Bools, Floats, Floats, Floats],
    found: _Arrays,
    room: _Arrays,
) -> tuple[int, int, float]:
    """`found` follows the best point so far, and `room` is for working."""
    positions, positive, precision, lower, upper = prior
    values, z, information, unnudged = found
    state, in_lanes, outputs, columns, vectors, system = room
    n, prior_mean, trial, gradient = len(z), vectors[0], vectors[1], vectors[2]
    for_steps = lower, upper, vectors[3], vectors[4], system
    for i in range(n):
        prior_mean[i] = trial[i] = z[i]
    best, best_likelihood, damping, promised = np.inf, np.inf, 1e-3, np.inf
    last_gain_at, best_then = 0, np.inf
    for passes in range(1, MOST_PASSES + 1):
        likelihood = cost = np.inf
        for block in range(len(outputs)):
            _fill_lanes(in_lanes, block, values, trial, positions, positive)
            run_scan(address, (state, in_lanes, rows, rows, outputs[block]))  # it has no own inputs
            if block == 0:
                likelihood = cost = state[-1, 0]
                for i in range(n):
                    cost += precision[i] * (trial[i] - prior_mean[i]) ** 2 / 2
                if not cost < best:
                    break
        improved = cost < best
        if improved:
            damping *= 0.2 if best - cost > promised / 2 else 2.0
            best, best_likelihood = cost, likelihood
            _score(rows, outputs, inverse_dof, gradient, information, unnudged, columns)
            for i in range(n):
                z[i] = trial[i]
                values[positions[i]] = math.exp(z[i]) if positive[i] else z[i]
                gradient[i] += precision[i] * (z[i] - prior_mean[i])
                information[i, i] += precision[i]
        elif passes == 1 or damping > 1e4:
            return NOT_FINITE if passes == 1 else STALLED, passes, best_likelihood
        else:
            damping = max(8 * damping, 1e-7)
        # A new best point is first judged by a step without damping.
        for damped in range(0 if improved else 1, 2):
            promised = _step(
                z, gradient, information, damping if damped else 1e-9, trial, for_steps
            )
            if not damped and promised < tolerance:
                return CONVERGED, passes, best_likelihood
        if best < best_then - tolerance:
            last_gain_at, best_then = passes, best
        elif passes - last_gain_at >= _PATIENCE:
            return STALLED, passes, best_likelihood
    return TOO_MANY_PASSES, MOST_PASSES, best_likelihood


@subroutine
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
            in_lanes[positions[i], lane] = math.exp(nudged) if positive[i] else nudged


@subroutine
def _score(
    rows: Floats,
    outputs: Floats,
    inverse_dof: float,
    gradient: Floats,
    information: Floats,
    unnudged: Floats,
    columns: Floats,
) -> None:
    """The cost's gradient and expected Hessian, for normal or Student innovations."""
    n, steps, lanes, q = len(gradient), len(rows), outputs.shape[3], inverse_dof
    # Each row adds two residuals, for its mean and its variance. The first n `columns` are their
    # derivatives.
    residuals, scales = columns[n], columns[n + 1]
    mean_weight, variance_weight = math.sqrt((1 + q) / (1 + 3 * q)), math.sqrt(0.5 / (1 + 3 * q))
    for k in range(steps):
        unnudged[PREDICTED, k] = outputs[0, k, PREDICTED, 0]
        unnudged[VARIANCE, k] = outputs[0, k, VARIANCE, 0]
        residuals[0, k], scales[0, k] = rows[k, READING], rows[k, IS_OBSERVED]
    for k in range(steps):  # on contiguous copies, so that the roots and quotients are vectorised
        inverse_sd = 1 / math.sqrt(unnudged[VARIANCE, k])
        e = (residuals[0, k] - unnudged[PREDICTED, k]) * inverse_sd
        trust = (1 + q) / (1 + q * e * e)
        residuals[PREDICTED, k] = -trust * e / mean_weight
        residuals[VARIANCE, k] = (1 - trust * e * e) / 2 / variance_weight
        per_nudge = scales[0, k] * inverse_sd / _NUDGE
        scales[PREDICTED, k] = per_nudge * mean_weight
        scales[VARIANCE, k] = per_nudge * variance_weight * inverse_sd
    for i in range(n):
        block, lane = divmod(i + 1, lanes)
        for part in range(2):
            for k in range(steps):
                change = outputs[block, k, part, lane] - unnudged[part, k]
                columns[i, part, k] = change * scales[part, k]
        for j in range(-1, i + 1):
            total, other = 0.0, n if j < 0 else j
            for part in range(2):
                for k in range(steps):
                    total += columns[i, part, k] * columns[other, part, k]
            if j < 0:
                gradient[i] = total
            else:
                information[i, j] = information[j, i] = total


@subroutine
def _step(
    z: Floats, gradient: Floats, information: Floats, damping: float, trial: Floats, rest: _Arrays
) -> float:
    """Put the damped Newton step from `z` in `trial`, and return the fall in cost it promises."""
    n, (lower, upper, step, stopped, system) = len(z), rest
    for i in range(n):
        step[i] = 0.0
        stopped[i] = z[i] <= lower[i] if gradient[i] > 0 else z[i] >= upper[i]
    _solve(gradient, information, damping, stopped, step, system)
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
        _solve(gradient, information, damping, stopped, step, system)
        for i in range(n):
            if not stopped[i]:
                move = min(max(step[i], -_LONGEST_STEP), _LONGEST_STEP)
                trial[i] = min(max(z[i] + move, lower[i]), upper[i])
    return promised


@subroutine
def _solve(
    gradient: Floats,
    information: Floats,
    damping: float,
    stopped: Floats,
    step: Floats,
    system: Floats,
) -> None:
    """The damped Newton step of each parameter, given `step` for those that a bound has stopped."""
    n = len(step)
    for i in range(n):
        for j in range(n):
            system[i, j] = information[i, j]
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
