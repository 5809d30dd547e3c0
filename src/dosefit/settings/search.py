"""The changes that do best in the replay, and how sure that is.

Each reading has a cost, which follows the glycemia risk index and rises fastest toward a low. A
fasting reading also costs by its distance from the target, which tells basal from boluses. The
changes are the logs of factors on insulin at which the mean cost over the posterior is least.
Readings are far from independent, so the cost is weighed against the prior by how much the days
disagree.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1.uncertainty import Z_90
from dosefit.record.clock import clock_difference
from dosefit.record.units import LOW_MMOL_L
from dosefit.settings.replayed import BEST_MMOL_L, Replayed
from dosefit.settings.schedules import Block

Cost = tuple[tuple[float, ...], tuple[float, ...]]
"""Glucose in mmol/L, and the cost's slope there to log glucose. It is constant beyond the ends."""

_LOW_COST: Cost = (3.0, 3.9, 4.6, BEST_MMOL_L), (-3.0, -2.0, -0.2, 0.0)
_HIGH_COST: Cost = (BEST_MMOL_L, 8.5, 11.0, 14.0), (0.0, 0.3, 1.0, 1.4)
_FASTING_COST: Cost = (4.0, 6.0, 9.0), (-0.45, 0.0, 0.45)
# The percent of readings that are low, and the weight that lows then get.
_LOW_WEIGHT = (2.0, 5.0, 10.0), (0.6, 2.7, 9.0)

# Prior log SDs: of a whole setting, and of a block against the others.
_WHOLE_SD, _BLOCK_SD = 0.3, 0.12
_NEIGHBOURS_H = 3.0
_LEAST_DISPERSION = 0.1
_NEWTON_STEPS, _LONGEST_STEP, _CLOSE_ENOUGH = 20, 0.15, 0.003
_CORNER_WIDTH = 0.06
# Errors that more days do not shrink: of insulin's strength, which scales a change, and of how
# much one setting stands in for another. The second is calibrated on simulated people.
_STRENGTH_LOG_ERROR, _TRADE_OFF_SD = 0.25, 0.22


@dataclass(frozen=True)
class Optimum:
    change: Floats
    sd: Floats
    dispersion: float
    """The cost that counts as one unit of log-likelihood."""

    @property
    def chance_of_more(self) -> Floats:
        return np.array([NormalDist().cdf(z) for z in self.change / self.sd])

    @property
    def intervals(self) -> Floats:
        """90 %, a row for each block."""
        sd = np.sqrt(self.sd**2 + (_STRENGTH_LOG_ERROR * self.change) ** 2 + _TRADE_OFF_SD**2)
        return np.c_[self.change] + np.outer(sd, [-Z_90, Z_90])


def best_changes(replayed: Replayed, blocks: list[Block]) -> Optimum:
    wide = np.full(len(blocks), np.log(2))
    return _solve(replayed, blocks, -wide, wide, None)


def best_within(
    replayed: Replayed, blocks: list[Block], free: Optimum, least: Floats, most: Floats
) -> Floats:
    """Where one block may not move, the others must not count on it, nor give its insulin."""
    most = np.minimum(most, free.change.clip(0))
    return _solve(replayed, blocks, least, most, free.dispersion).change


def _solve(
    replayed: Replayed, blocks: list[Block], least: Floats, most: Floats, dispersion: float | None
) -> Optimum:
    prior = np.linalg.inv(_prior_covariance(blocks))
    change = np.zeros(len(blocks)).clip(least, most)
    for _ in range(_NEWTON_STEPS):
        by_day, curvature, corner = _derivatives(replayed, change)
        weight = dispersion or _dispersion(by_day, curvature)
        information = curvature / weight + prior
        slope = by_day.sum(axis=1) / weight + prior @ change
        step = _bounded_step(information + corner / weight, slope, least - change, most - change)
        longest = abs(step).max()
        change = change + step * _LONGEST_STEP / max(longest, _LONGEST_STEP)
        if longest < _CLOSE_ENOUGH:
            break
    variance = np.maximum(np.linalg.inv(information).diagonal(), 1 / information.diagonal())
    return Optimum(change, np.sqrt(variance), weight)


def _derivatives(replayed: Replayed, change: Floats) -> tuple[Floats, Floats, Floats]:
    """Each block's gradient on each day, and how the gradients move with the changes.

    A high from unlogged food earns more insulin nothing, but less insulin would make it worse.
    So the cost has a corner at no change, whose bend is given apart: it is no evidence.
    """
    slopes, moved = replayed.slopes, change @ replayed.slopes
    as_lived, without_food = replayed.as_lived + moved, replayed.without_unlogged_food + moved
    untreated = replayed.untreated + moved
    raised = (moved / _CORNER_WIDTH + 0.5).clip(0, 1)

    def either_side(cost: Cost) -> Floats:
        down, up = _slope_and_bend(without_food, cost), _slope_and_bend(untreated, cost)
        corner = (up[0] - down[0]).clip(0) * (abs(moved) < _CORNER_WIDTH / 2) / _CORNER_WIDTH
        return np.concatenate([down + raised * (up - down), [corner]])

    low_percent = 100 * (replayed.as_lived < np.log(LOW_MMOL_L)).mean()
    cost = either_side(_HIGH_COST) + replayed.fasting * either_side(_FASTING_COST)
    cost[:2] += np.interp(low_percent, *_LOW_WEIGHT) * _slope_and_bend(as_lived, _LOW_COST)
    gradients = np.einsum("dbt,dt->bt", slopes, cost[0]) / len(slopes)
    bends = ((slopes * cost[1:, :, None]) @ slopes.transpose(0, 2, 1)).mean(axis=1)
    firsts = np.flatnonzero(np.diff(replayed.day, prepend=-1))
    return np.add.reduceat(gradients, firsts, axis=1), bends[0], bends[1]


def _slope_and_bend(log_glucose: Floats, cost: Cost) -> Floats:
    knots, slopes = np.log(cost[0]), cost[1]
    bends = np.r_[0, np.diff(slopes) / np.diff(knots), 0]
    return np.array([np.interp(log_glucose, knots, slopes), bends[knots.searchsorted(log_glucose)]])


def _dispersion(by_day: Floats, curvature: Floats) -> float:
    """The gradient's variance over its curvature, which is 1 for a true log-likelihood."""
    spread, days = by_day - by_day.mean(axis=1, keepdims=True), by_day.shape[1]
    variance = (spread**2).sum() * days / (days - 2)
    return max(float(variance / (curvature.trace() + 1e-9)), _LEAST_DISPERSION)


def _bounded_step(hessian: Floats, slope: Floats, least: Floats, most: Floats) -> Floats:
    """Newton's step within a box. A block whose bounds meet takes that step."""
    from scipy.optimize import lsq_linear  # slow to import, and a report has no use for it

    step, free = least.copy(), least < most
    root = np.linalg.cholesky(hessian).T
    wanted = -np.linalg.solve(root.T, slope) - root[:, ~free] @ step[~free]
    if free.any():
        step[free] = lsq_linear(root[:, free], wanted, (least[free], most[free]), method="bvls").x
    return step


def _prior_covariance(blocks: list[Block]) -> Floats:
    """The blocks of a setting are mostly off together, and neighbours more so."""
    settings = np.array([block.setting for block in blocks])
    middle_h = np.array([block.from_hour + block.hours.sum() / 2 for block in blocks])
    apart_h = abs(clock_difference(np.c_[middle_h], middle_h, 24))
    own = _BLOCK_SD**2 * np.exp(-apart_h / _NEIGHBOURS_H)
    return (np.c_[settings] == settings) * (_WHOLE_SD**2 + own)
