"""What a record says of the insulin taken so far."""

from dataclasses import dataclass, field

import numpy as np

from dosefit.errors import NoAnswerError
from dosefit.record import Record, Series, grid
from dosefit.record.record import LONG_ACTING
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

# Injections this close to the last one are parts of one day's dose, even if they come early.
ONE_DOSE_DAY_MIN = 18 * MIN_PER_H
_MISSED_AFTER_MIN = 36 * MIN_PER_H
# After this long without a logged injection, what the person takes is unknown.
_LONGEST_INJECTION_GAP_MIN = 3.5 * MIN_PER_DAY
# The morning's injection follows the morning's reading.
_LOGGED_LATE_MIN = 3 * MIN_PER_H
# A pump may run on for this long after the injection that replaces it.
_OVERLAP_MIN = 12 * MIN_PER_H


def known_span_min(record: Record) -> tuple[float, float]:
    """From the first to the last moment at which glucose was read and basal insulin is known.

    Pump basal may be unknown for a while in between.
    """
    first_min, last_min = record.span_min
    rates, injections = record.basal_u_per_h, record.long_acting_u
    known = ~np.isnan(rates.values)
    held_to_min = np.concatenate([rates.t_min, [np.inf]])[1:][known]
    starts_min = np.concatenate([rates.t_min[known], injections.t_min])
    ends_min = np.concatenate([held_to_min, injections.t_min + _LONGEST_INJECTION_GAP_MIN])
    with_glucose = (starts_min < last_min) & (ends_min > first_min)
    if not with_glucose.any():
        raise NoAnswerError(
            "unknown_basal",
            "No basal insulin is known while glucose was read. Add the pump's rates "
            "(basal_u_per_h) or the long-acting injections (long_acting_u); `dosefit inspect` "
            "shows what was read.",
        )
    return (
        max(first_min, float(starts_min[with_glucose].min())),
        min(last_min, float(ends_min[with_glucose].max())),
    )


@dataclass(frozen=True)
class Regimen:
    """The basal insulin that the person is on at some moment."""

    basal_u_per_day: float
    on_pump: bool
    days_at_dose: int = 0
    """On injections: for how many days this dose has been taken without a miss."""
    days_between_injections: float = 0
    day_of_injections: Series = field(default_factory=Series)
    """The last day's doses, by minute of the day."""


def regimen_at(record: Record, end_min: float) -> Regimen:
    """The basal of the last 24 hours: injections if they have replaced the pump, else the pump's.

    The two are never added, since on the day of a change-over that would count the day twice.
    """
    rates = record.basal_u_per_h
    injections = record.long_acting_u.between(-np.inf, end_min + _LOGGED_LATE_MIN)
    injections = injections[injections.values > 0]
    pump_u = pump_u_per_day(rates, end_min - MIN_PER_DAY, end_min)
    if not len(injections) or injections.t_min[-1] < end_min - _LONGEST_INJECTION_GAP_MIN - 1:
        return Regimen(pump_u, record.has_pump)

    t_min, running_u = injections.t_min, np.append(0, injections.values.cumsum())
    day_u = (running_u[1:] - running_u[t_min.searchsorted(t_min - ONE_DOSE_DAY_MIN)]).round(6)
    if pump_u_per_day(rates, min(t_min[-1] + _OVERLAP_MIN, end_min - 1), end_min) > 0:
        still_acts = t_min[-1] > end_min - MIN_PER_DAY
        return Regimen(max(pump_u, float(day_u[-1] * still_acts)), True)
    gaps_min = np.diff(t_min, append=end_min)
    breaks = np.flatnonzero((day_u != day_u[-1]) | (gaps_min > _MISSED_AFTER_MIN))
    since_min = np.append(t_min, end_min)[breaks[-1] + 1 if len(breaks) else 0]
    # The shortest of the last gaps, so that one holiday does not pass for a weekly insulin.
    between_min = gaps_min[:-1][-3:].min() if len(t_min) > 1 else gaps_min[0]
    days = max(0, round((end_min - since_min) / MIN_PER_DAY))
    last = injections.between(t_min[-1] - ONE_DOSE_DAY_MIN, np.inf)
    by_clock = Series(record.clock.minute_of_day(last.t_min), last.values)
    # On the change-over day, the injection so far may be only half of a split dose.
    return Regimen(max(float(day_u[-1]), pump_u), False, days, between_min / MIN_PER_DAY, by_clock)


def pump_u_per_day(rates: Series, start_min: float, end_min: float) -> float:
    """The mean rate over the part of that time in which it is known."""
    known = ~np.isnan(rates.values)
    steps_min = np.concatenate([rates.t_min, [end_min]]).clip(start_min, end_min)
    held_min = (steps_min[1:] - steps_min[:-1])[known]
    return float(24 * rates.values[known] @ held_min / held_min.sum()) if held_min.any() else 0.0


def last_day_basal_u(record: Record) -> float:
    """The unit-for-unit conversion: the basal insulin of the last 24 hours in which it is known."""
    return regimen_at(record, known_span_min(record)[1]).basal_u_per_day


def takes_boluses(record: Record, end_min: float) -> bool:
    """Mealtime insulin: the mark of people who may have none of their own."""
    week = record.bolus_u.between(end_min - 7 * MIN_PER_DAY, end_min)
    return bool(np.count_nonzero(week.values) > 1)


def has_patchy_injections(record: Record, start_min: float, end_min: float) -> bool:
    """Injections that were taken and not logged make insulin look weaker than it is."""
    unsized = record.unsized_doses.between(start_min, end_min).values == LONG_ACTING
    gaps_min = np.diff(record.long_acting_u.between(start_min, end_min).t_min)
    too_long = gaps_min.max(initial=0) > _LONGEST_INJECTION_GAP_MIN
    return bool(unsized.any() or (too_long and not record.has_pump))


def is_closed_loop(record: Record, start_min: float, end_min: float) -> bool:
    """Whether the pump's rate chases glucose up and down all day, as in automated delivery.

    In the public records such pumps travel 4.5 to 12 times their mean rate a day, and programmed
    ones change rate under ten times a day. A study's integrator climbs only once.
    """
    start_min = max(start_min, end_min - 7 * MIN_PER_DAY)
    days, rates = (end_min - start_min) / MIN_PER_DAY, record.basal_u_per_h
    if days < 1 or len(rates.between(start_min, end_min)) < 12 * days:
        return False
    hourly_u = grid.basal_u(rates, np.arange(start_min, end_min, MIN_PER_H))
    hourly_u = hourly_u[~np.isnan(hourly_u)]
    return bool(24 * abs(np.diff(hourly_u)).sum() > 3.5 * hourly_u.sum())
