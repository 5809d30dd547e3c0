"""Delivered basal, rebuilt from what pumps log. Rates are in U/h and NaN where unknown."""

from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record import Clock, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

PULSE_MIN = 5.0
"""Closed loops decide on a dose this often."""


def steps(t_min: Floats, values: Floats) -> Series:
    """A step function from entries in any order; of several at one time the last holds."""
    order = t_min.argsort(kind="stable")
    series = Series(t_min[order], values[order])
    return series[np.diff(series.t_min, append=np.inf) > 1e-6]


def joined(parts: Sequence[Series]) -> Series:
    return steps(*np.hstack([(part.t_min, part.values) for part in parts]))


def changes(rates: Series) -> Series:
    """The same function without the steps that change nothing."""
    before = np.append(-np.inf, rates.values[:-1])[: len(rates)]
    return rates[(rates.values != before) & ~(np.isnan(rates.values) & np.isnan(before))]


def segments(
    start_min: Floats, duration_min: Floats | float, values: Floats, bridge_min: float = 0.0
) -> Series:
    """Values that last for a duration, or until the next starts; NaN between them.

    A gap of up to `bridge_min` is rounding in the log, and the value runs on through it.
    """
    end_min = start_min + duration_min
    order = np.lexsort((values, end_min, start_min))
    start_min, end_min, values = start_min[order], end_min[order], values[order]
    ends = end_min + bridge_min < np.append(start_min[1:], np.inf)
    kept = np.column_stack([np.ones_like(ends), ends & np.isfinite(end_min)])
    t_min = np.column_stack([start_min, end_min])[kept]
    return steps(t_min, np.column_stack([values, np.full(len(values), np.nan)])[kept])


def pulses(t_min: Floats, dose_u: Floats, every_min: float = PULSE_MIN) -> Series:
    """Small doses, each spread over the minutes until the next is due; NaN where one is missing."""
    t_min, slot = np.unique(t_min, return_inverse=True)
    if not len(t_min):
        return Series()
    gap_min = np.diff(t_min, append=np.inf)
    duration_min = np.where(gap_min < 1.5 * every_min, gap_min, every_min).clip(0.4 * every_min)
    rates = np.bincount(slot, dose_u) / duration_min * MIN_PER_H
    # Doses in quick succession overlap, and their rates add.
    edges_min = np.append(t_min, t_min + duration_min)
    sums = [
        steps(np.sort(edges_min), np.append(x, -x)[edges_min.argsort()].cumsum())
        for x in (np.nan_to_num(rates), 1.0 * ~np.isnan(rates))
    ]
    known = np.where(sums[1].values > 0, sums[0].values.round(8).clip(0), np.nan)
    return changes(Series(sums[0].t_min, known))


def daily(minute_of_day: Floats, rates: Floats, clock: Clock, start: float, end: float) -> Series:
    """A daily schedule on the wall clock, laid out from minute `start` up to `end`."""
    days = np.arange(start // MIN_PER_DAY - 1, end // MIN_PER_DAY + 2) * MIN_PER_DAY
    due_min = clock.from_wall((days[:, None] + minute_of_day).ravel())
    t_min = np.unique(np.concatenate([[start], due_min, clock.offsets_min.t_min]))
    t_min = t_min[(t_min >= start) & (t_min < end)]
    order = minute_of_day.argsort(kind="stable")
    slot = minute_of_day[order].searchsorted(clock.minute_of_day(t_min + 1e-4), side="right") - 1
    return Series(t_min, rates[order][slot])


def overlay(*layers: Series) -> Series:
    """At each time, the last of the layers that is known."""
    t_min = np.unique(np.concatenate([layer.t_min for layer in layers]))
    values = np.full(len(t_min), np.nan)
    for layer in layers:
        held = layer.held_at(t_min)
        values = np.where(np.isnan(held), values, held)
    return changes(steps(t_min, values))


def scaled(rates: Series, factors: Series) -> Series:
    """The rates times the factors, where there is one. Nothing times an unknown rate is nothing."""
    t_min = np.union1d(rates.t_min, factors.t_min)
    factor = np.nan_to_num(factors.held_at(t_min), nan=1.0)
    return changes(steps(t_min, np.where(factor == 0, 0.0, rates.held_at(t_min) * factor)))


def unknown_during(rates: Series, start_min: Floats, end_min: Floats) -> Series:
    t_min = np.unique(np.concatenate([rates.t_min, start_min, end_min]))
    begun, ended = (np.sort(t).searchsorted(t_min, side="right") for t in (start_min, end_min))
    known = Series(t_min, np.where(begun > ended, np.nan, rates.held_at(t_min)))
    return changes(known[np.isfinite(t_min)])
