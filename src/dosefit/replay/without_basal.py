"""Hours without basal insulin, in a forecast or a replay. Only the insulin counts, never glucose.

Ketones can build while glucose still looks harmless, and no model here knows of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats, runs
from dosefit.core.results import Alert
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.injections import by_insulin, stand_in_injections
from dosefit.physiology.type1 import BIN_MIN
from dosefit.record import Record, Series, grid
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

HARDLY_ANY = 0.25
"""The share of the usual rate or dose that is too little to go on."""
LONGEST_WINDOW_MIN = 240.0
_PUMP_LIMITS = ((120.0, 0.1), (LONGEST_WINDOW_MIN, HARDLY_ANY))  # minutes, share of the usual
_BOLUS_SHARE = 0.4
_USUAL_MIN = 28 * MIN_PER_DAY
_ROUTINE_STOPS = 3
_SAME_DOSE_MIN = 180.0
_LATE_PERIODS = 1 / 8  # 3 hours for a daily insulin
_NEIGHBOURS = 28
_LAPSED_PERIODS = 3.5  # after so long without an entry, it is the log that has stopped
_ROUNDING = 1e-9
KETONES_WARNING = (
    "Without basal insulin, ketones can build within hours and lead to ketoacidosis, even while "
    "glucose is not high. If that happens, check ketones and follow the care team's plan."
)


class _Gap(NamedTuple):
    start_min: float
    end_min: float
    words: str


def no_basal_alerts(
    logged: Record, asked: Record, start_min: float, end_min: float, now_min: float = np.inf
) -> list[Alert]:
    """One alert, if `asked` has hours without basal insulin that reach into this period.

    What is usual comes from `logged`. No injection can be overdue after `now_min`.
    """
    logs = logged.basal_u_per_h, logged.bolus_u, logged.long_acting_u
    if not any((log.values > 0).any() for log in logs):  # someone who takes no insulin at all
        return []
    gaps = [
        *_pump_gaps(logged, asked, start_min, end_min, now_min),
        *_injection_gaps(logged, asked, start_min, end_min, now_min),
    ]
    if not gaps:
        return []
    longest = max(gaps, key=lambda gap: gap.end_min - gap.start_min)
    others = f" It is the longest of {len(gaps)} such times." * (len(gaps) > 1)
    return [Alert(code="no_basal_insulin", message=f"{longest.words}{others} {KETONES_WARNING}")]


def usual_u_per_h(record: Record, start_min: float, end_min: float) -> float:
    """The pump's mean known rate in that period and the 4 weeks before, or else at any time."""
    rates, first_min = record.basal_u_per_h, start_min - _USUAL_MIN
    recent = rates.in_force(first_min, end_min)
    held_min = np.diff(np.append(recent.t_min, np.inf).clip(first_min, end_min))
    for values, weights in (recent.values, held_min), (rates.values, 1):
        if (known := weights * ~np.isnan(values)).any():
            return float(np.average(np.nan_to_num(values), weights=known))
    return 0.0


def with_brief_stop_ended(record: Record, now_min: float) -> Record:
    """A stop is taken to last, unless this pump often stops for a while, as a closed loop does."""
    rates, usual = record.basal_u_per_h, usual_u_per_h(record, now_min, now_min)
    if not (len(rates) and rates.values[-1] <= HARDLY_ANY * usual):
        return record
    recent = rates.between(now_min - _USUAL_MIN, now_min)
    restarts = np.count_nonzero(np.diff(1 * (recent.values <= HARDLY_ANY * usual)) < 0)
    is_loop = record.pump_settings and record.pump_settings.closed_loop
    if not is_loop and restarts < _ROUTINE_STOPS:
        return record
    restart_min = max(now_min, rates.t_min[-1])
    restarted = Series(np.append(rates.t_min, restart_min), np.append(rates.values, usual))
    return replace(record, basal_u_per_h=restarted)


def _pump_gaps(
    logged: Record, asked: Record, start_min: float, end_min: float, now_min: float
) -> Iterator[_Gap]:
    if not asked.has_pump:
        return
    usual_u = usual_u_per_h(logged, start_min, min(end_min, now_min)) * BIN_MIN / MIN_PER_H
    edges_min = grid.even_edges(start_min - 2 * MIN_PER_DAY, end_min, BIN_MIN)
    # Unknown basal is no stop, and an injection that is only assumed makes up for none.
    given_u = np.nan_to_num(grid.basal_u(asked.basal_u_per_h, edges_min), nan=usual_u or 1.0)
    given_u += sum(absorbed_u(*doses, edges_min) for doses in by_insulin(asked).items())
    # Some loops give basal insulin as many small boluses. A few large ones do not replace it.
    small_u = np.minimum(grid.bolus_u(asked.bolus_u, edges_min), usual_u)
    lacking = np.zeros(len(given_u), bool)
    for window_min, share in _PUMP_LIMITS:
        window = np.ones(round(window_min / BIN_MIN))
        basal, bolus = (np.convolve(u, window, "valid") / len(window) for u in (given_u, small_u))
        short = (basal <= share * usual_u + _ROUNDING) & (bolus <= _BOLUS_SHARE * usual_u)
        lacking |= np.convolve(short, window) > 0
    for first, last in runs(lacking):
        if edges_min[last] < start_min:
            continue
        stopped = first + np.flatnonzero(given_u[first:last] <= HARDLY_ANY * usual_u + _ROUNDING)
        from_min, to_min = edges_min[[stopped[0], stopped[-1] + 1]]
        # A stop falls between the edges of the bins.
        changes = asked.basal_u_per_h.between(from_min - BIN_MIN, from_min + BIN_MIN)
        stops_min = changes.t_min[np.diff(changes.values, prepend=np.inf) < 0]
        from_min = stops_min[-1] if len(stops_min) else from_min
        amount = "hardly any" if np.median(given_u[stopped]) > 0.01 * usual_u else "no"
        hours, when = round((to_min - from_min) / MIN_PER_H, 1), asked.clock.when(from_min)
        lasting = f"for {hours:g} hours{' or more' * bool(to_min == edges_min[-1])}"
        if from_min < now_min <= to_min:
            words = f"has given {amount} basal insulin since {when}"
        else:
            verb = "would give" if from_min >= now_min else "gives"
            words = f"{verb} {amount} basal insulin {lasting} from {when}"
        yield _Gap(from_min, to_min, f"The pump {words}.")


def _injection_gaps(
    logged: Record, asked: Record, start_min: float, end_min: float, now_min: float
) -> Iterator[_Gap]:
    """Between one real dose and the next: from a dose of about 0, or from when one is overdue."""
    doses, usual = asked.long_acting_u, stand_in_injections(logged)
    period_min = usual.period_min if usual else MIN_PER_DAY
    least_u = HARDLY_ANY * usual.doses_u.values.min() if usual else 0.0
    taken_min = doses.t_min[doses.values > least_u + _ROUNDING]
    # Some diaries write 0 for each time of day at which no dose is due.
    zeros = np.count_nonzero(logged.long_acting_u.values == 0)
    covered_min = 0.75 * period_min if zeros >= max(3, len(doses) / 3) else _SAME_DOSE_MIN
    bounds_min = np.r_[-np.inf, taken_min, np.inf]
    first, last = bounds_min.searchsorted([start_min, end_min])
    for taken, following in pairwise(bounds_min[first - 1 : last + 1].tolist()):
        skipped = doses.between(taken + covered_min, following - _SAME_DOSE_MIN)
        if len(skipped):
            from_min, to_min = skipped.t_min[0], following
            when = asked.clock.when(from_min)
            words = f"The long-acting dose at {when} is {skipped.values[0]:.3g} U."
        elif np.isfinite(taken):
            to_min = min(following, taken + _LAPSED_PERIODS * period_min)
            until_min = min(following, now_min, end_min)
            from_min = taken + _usual_interval_min(taken_min, taken, period_min)
            from_min += _LATE_PERIODS * period_min
            if from_min > until_min:
                continue
            words = (
                f"No long-acting insulin is logged in the {(until_min - taken) / MIN_PER_H:.0f} "
                f"hours after {asked.clock.when(taken)}, so a dose may have been missed."
            )
        else:
            continue
        first_hours_min = max(from_min, start_min) + np.array([0, LONGEST_WINDOW_MIN])
        pumped = grid.basal_u(asked.basal_u_per_h, first_hours_min)[0] > 0
        if from_min <= end_min and to_min > start_min and not pumped:
            yield _Gap(from_min, to_min, words)


def _usual_interval_min(taken_min: Floats, t_min: float, period_min: float) -> float:
    """To the next dose, after the last few that were taken at about this time of day."""
    recent_min = taken_min[: taken_min.searchsorted(t_min, "right")][-_NEIGHBOURS:]
    intervals_min = np.diff(recent_min)
    apart_min = abs(clock_difference(recent_min[:-1], t_min, period_min))
    alike = intervals_min[(apart_min <= _SAME_DOSE_MIN) & (intervals_min > _SAME_DOSE_MIN)]
    return min(float(np.median(alike)), period_min) if len(alike) else period_min
