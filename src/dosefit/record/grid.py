"""A record's streams on a time grid, with every unit of insulin kept.

A grid is an ascending array of edges, even or not. Bin i runs from edge i up to, but not
including, edge i + 1, so each function returns one value fewer than there are edges.
"""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.series import Boluses, Series
from dosefit.record.units import MIN_PER_H


def even_edges(start_min: float, end_min: float, step_min: float) -> Floats:
    """Edges from `start_min` on whose last bin holds `end_min`."""
    return start_min + step_min * np.arange((end_min - start_min) // step_min + 2)


def totals(series: Series, edges_min: Floats) -> Floats:
    """The sum of the known values in each bin."""
    bins = edges_min.searchsorted(series.t_min, side="right")
    known = np.where(np.isnan(series.values), 0.0, series.values)
    return np.bincount(bins, known, len(edges_min) + 1)[1:-1].astype(np.float64)


def counts(series: Series, edges_min: Floats) -> Floats:
    return np.diff(series.t_min.searchsorted(edges_min)).astype(np.float64)


def means(series: Series, edges_min: Floats) -> Floats:
    """The mean in each bin; NaN where there is no entry, or an unknown one."""
    firsts = series.t_min.searchsorted(edges_min)
    count = firsts[1:] - firsts[:-1]
    sums = np.add.reduceat(np.concatenate([series.values, [0.0]]), firsts)[:-1]
    return sums / np.where(count, count, np.nan)


def basal_u(rates_u_per_h: Series, edges_min: Floats) -> Floats:
    """Pump basal delivered in each bin: NaN if any of it is unknown, and 0 with no pump."""
    if not len(rates_u_per_h):
        return np.zeros(len(edges_min) - 1)
    rates_u_per_h = rates_u_per_h.in_force(edges_min[0], edges_min[-1])
    t_min, unknown = rates_u_per_h.t_min, np.isnan(rates_u_per_h.values)
    delivered_u = _integrals(t_min, np.where(unknown, 0.0, rates_u_per_h.values), edges_min)
    delivered_u /= MIN_PER_H
    delivered_u[edges_min[:-1] < t_min[0]] = np.nan
    if unknown.any():
        delivered_u[_integrals(t_min, unknown.astype(np.float64), edges_min) > 0] = np.nan
    return delivered_u


def bolus_u(boluses: Boluses, edges_min: Floats) -> Floats:
    """Bolus insulin delivered in each bin, extended boluses spread over their duration."""
    extended = boluses.duration_min > 0
    delivered_u = totals(boluses[~extended], edges_min)
    if extended.any():
        slow = boluses[extended]
        rate_u_per_min = slow.values / slow.duration_min
        t_min = np.append(slow.t_min, slow.t_min + slow.duration_min)
        order = t_min.argsort()
        running = np.append(rate_u_per_min, -rate_u_per_min)[order].cumsum()
        # Rates that cancel leave a rounding error, which must not run on as a dose.
        delivered_u += _integrals(t_min[order], np.where(running > 1e-12, running, 0), edges_min)
    return delivered_u


def _integrals(t_min: Floats, held: Floats, edges_min: Floats) -> Floats:
    """Each bin's integral of a step function that is 0 before its first step."""
    knots_min = np.concatenate([t_min, [max(t_min[-1], edges_min[-1])]])
    running = np.zeros(len(knots_min))
    (held * (knots_min[1:] - knots_min[:-1])).cumsum(out=running[1:])
    at_edges = np.interp(edges_min, knots_min, running)
    return at_edges[1:] - at_edges[:-1]
