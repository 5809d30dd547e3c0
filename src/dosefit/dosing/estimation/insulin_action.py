"""The basal insulin that acts on glucose in each hour, as a daily dose."""

import functools
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.dosing.history.injections import Kind
from dosefit.dosing.history.therapy import Therapy
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.physiology.depots import LATE_BY_H, LATE_SHARE
from dosefit.physiology.hourly_depots import acting_by_hour, lagged
from dosefit.physiology.insulins import Insulin, fast_insulin, long_acting_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

# Glucose trails the insulin in the blood by something between these, which the record may show.
_QUICK_LAG_H, _SLOW_LAG_H = 1.5, 6.5
_USUAL_LAG_H = (_QUICK_LAG_H + _SLOW_LAG_H) / 2
_MOST_TIMES_USUAL = 3
_CERTAIN, _DOUBTFUL, _EARLIER = range(3)


class Action(NamedTuple):
    """In U a day, for each hour."""

    quick: Floats
    slow: Floats
    """The insulin that was surely taken, at the shortest and at the longest lag."""
    doubtful: Floats
    """What may have been taken besides: missed or mistyped doses, and holes in a pump's log."""
    earlier: Floats
    """What would be acting if the first logged dose had been taken before the log began."""


def insulin_action(record: Record, therapy: Therapy, edges_min: Floats) -> Action:
    hours = len(edges_min) - 1
    absorbed, first_min = np.zeros((3, hours)), np.inf
    sources = _injected(therapy, edges_min)
    if therapy.pump_until_min > -np.inf:
        sources.append(_pumped(record, edges_min))
    for source in sorted(sources, key=lambda source: source.first_min):
        given = source.given_u_per_day
        if first_min == np.inf and not therapy.known_start:
            given[_EARLIER, : edges_min.searchsorted(source.first_min)] = source.first_u_per_day
        first_min = source.first_min
        absorbed += acting_by_hour(given, source.insulin)
    (quick,), (slow,) = (lagged(absorbed[:1], h / 2, h / 2) for h in (_QUICK_LAG_H, _SLOW_LAG_H))
    return Action(quick, slow, *lagged(absorbed[1:], _USUAL_LAG_H / 2, _USUAL_LAG_H / 2))


class _Source(NamedTuple):
    insulin: Insulin
    given_u_per_day: Floats
    first_min: float
    first_u_per_day: float


def _injected(therapy: Therapy, edges_min: Floats) -> list[_Source]:
    """One source for each insulin."""
    rows: dict[str, list[tuple[float, float, float]]] = {}
    for t_min, units, name in therapy.earlier:
        if units > 0:  # while a pump goes on, an injection may be a slip of the pen
            rows.setdefault(name, []).append((t_min, units * (therapy.route != "pump"), units))
    for slot in therapy.slots:
        for t_min, units, name, kind, usual_u in slot.doses:
            if units == usual_u:
                rows.setdefault(name, []).append((t_min, units, units))
            elif t_min > -np.inf:
                rows.setdefault(name, []).append((t_min, *_taken_u(units, usual_u, kind)))
    sources = []
    for name, doses in rows.items():
        insulin, (t_min, least_u, most_u) = long_acting_insulin(name), np.array(doses).T
        given = np.zeros((3, len(edges_min) + 1))
        hours = edges_min.searchsorted(t_min, side="right")
        np.add.at(given[_CERTAIN], hours, 24 * least_u)
        np.add.at(given[_DOUBTFUL], hours, 24 * (most_u - least_u))
        first_min, days = float(t_min.min()), insulin.days_between
        first_u = least_u[t_min < first_min + 0.75 * MIN_PER_DAY].sum() / days
        # Daily injections up to the first logged one deliver as if they had stopped midway.
        sources.append(
            _Source(insulin, given[:, 1:-1].copy(), first_min - days * MIN_PER_DAY / 2, first_u)
        )
    return sources


def _taken_u(units: float, usual_u: float, kind: Kind) -> tuple[float, float]:
    """The least and the most that may really have been injected."""
    if not units > 0:
        return 0.0, usual_u
    believable_u = min(units, _MOST_TIMES_USUAL * usual_u)
    if kind is Kind.SUSPECT:
        return min(units, usual_u), max(believable_u, usual_u)
    return (units if units == believable_u else 0.0), believable_u


def _pumped(record: Record, edges_min: Floats) -> _Source:
    rates = record.basal_u_per_h
    unknown = np.isnan(rates.values)
    given = np.zeros((3, len(edges_min) - 1))
    known = Series(rates.t_min, np.where(unknown, 0, rates.values))
    given[_CERTAIN] = 24 * grid.basal_u(known, edges_min)
    if unknown.any():
        held = Series(rates.t_min, unknown * rates[~unknown].held_at(rates.t_min))
        given[_DOUBTFUL] = 24 * grid.basal_u(held, edges_min)
    given[np.isnan(given)] = 0
    first = int(unknown.argmin())
    return _Source(
        fast_insulin(record.insulin), given, rates.t_min[first], 24 * rates.values[first]
    )


def daily_exposure(regimen: Regimen) -> Floats:
    """The insulin that acts in each hour from midnight on a steady regimen, over its mean."""
    weights = [one.units or 1.0 for one in regimen.injections]  # equal, before the first dose
    parts = (w * exposure(one) for w, one in zip(weights, regimen.injections, strict=True))
    return sum(parts, np.zeros(24)) / sum(weights)


def exposure(injection: Injection) -> Floats:
    """The same for one injection by itself."""
    return _exposure(injection.insulin, injection.hour)


@functools.cache
def _exposure(name: str, hour: int) -> Floats:
    insulin = long_acting_insulin(name)
    if insulin.weekly:
        return np.ones(24)
    given = np.zeros((1, 24 * 30))
    given[0, hour::24] = 24
    return lagged(acting_by_hour(given, insulin), _USUAL_LAG_H / 2, _USUAL_LAG_H / 2)[0, -24:]


def delay_days(insulin: Insulin) -> float:
    """The mean time from an injection to its effect on glucose."""
    depots_h = (insulin.first_depot_min + insulin.second_depot_min) / MIN_PER_H
    return (depots_h + LATE_SHARE * LATE_BY_H + _USUAL_LAG_H) / 24
