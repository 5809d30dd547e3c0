"""Which of the two paths is more dangerous, and which entries make it so."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from dosefit.forecast.effects import ACTING_MIN
from dosefit.forecast.history import INSTANT_MIN
from dosefit.forecast.paths import Paths, Points
from dosefit.forecast.result import PATH_TITLES, Entry, ForecastAlert
from dosefit.forecast.what_if import WhatIf
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Record
from dosefit.record.units import HIGH_MMOL_L, MIN_PER_DAY

LIKELY_LOW = 0.2
"""The chance of a low from which a forecast raises an alert."""
VERY_HIGH_MMOL_L = 13.9
_NOTABLE_MMOL_L = 1.0
_NEGLIGIBLE_DANGER, _TIE = 0.02, 0.01

_NO_ACTION, _AS_USUAL = PATH_TITLES["if_no_action"], PATH_TITLES["forecast"]

PathName = Literal["forecast", "if_no_action"]


def more_dangerous(paths: Paths) -> PathName:
    usual, no_action = (_danger(path) for path in (paths.forecast, paths.if_no_action))
    return "if_no_action" if no_action > max(usual - _TIE, _NEGLIGIBLE_DANGER) else "forecast"


def _danger(path: Points) -> float:
    return max(path[-1].p_low, _danger_of_high(path))


def _danger_of_high(path: Points) -> float:
    """A very high peak weighs as much as a chance of a low that raises an alert."""
    over = (_peak_mmol_l(path) - HIGH_MMOL_L) / (VERY_HIGH_MMOL_L - HIGH_MMOL_L)
    return LIKELY_LOW * (over if over < 1 else np.sqrt(over))


def _peak_mmol_l(path: Points) -> float:
    return max(point.glucose_mmol_l for point in path)


def recent_entries(record: Record, origin_min: float) -> tuple[Entry, ...]:
    """The boluses and meals that still act, the last day's injections, and the basal rates."""
    rates = record.basal_u_per_h
    rates = rates[max(int(rates.t_min.searchsorted(origin_min - ACTING_MIN)) - 1, 0) :]
    changes = rates[(np.diff(rates.values, prepend=np.nan) != 0) & ~np.isnan(rates.values)]
    logs = (
        ("bolus_u", record.bolus_u, ACTING_MIN),
        ("carbs_g", food_g(record), ACTING_MIN),
        ("long_acting_u", record.long_acting_u, 1.25 * MIN_PER_DAY),
        ("basal_u_per_h", changes, np.inf),
    )
    return tuple(
        Entry(minutes=round(t_min - origin_min, 2), kind=kind, amount=amount)
        for kind, log, reach_min in logs
        for recent in [log.between(origin_min - reach_min, np.inf)]
        for t_min, amount in zip(recent.t_min.tolist(), recent.values.tolist(), strict=True)
    )


def alerts(
    paths: Paths, record: Record, origin_min: float, entries: Sequence[Entry], what_if: WhatIf
) -> tuple[ForecastAlert, ...]:
    """Of a low and of a very high glucose on either path, the more dangerous path's first."""
    named = {
        _NO_ACTION: paths.if_no_action,
        _AS_USUAL: paths.forecast,
    }

    def because(sign: int) -> str:
        causes = list(_causes(sign, paths.effects_mmol_l, record, origin_min, entries, what_if))
        return f"Cause: {'; '.join(causes) or 'the level and course of glucose, and no one entry'}."

    found = []
    opening = max(named, key=lambda name: named[name][-1].p_low + _TIE * (name == _NO_ACTION))
    if (chance := named[opening][-1].p_low) >= LIKELY_LOW:
        minutes = next(p.minutes for p in named[opening] if p.p_low >= chance / 2)
        message = (
            f"{opening}, the chance of a low within 4 hours is {min(100 * chance, 99):.0f} %, "
            f"half of it within {minutes} minutes. {because(-1)}"
        )
        found.append((chance, ForecastAlert(code="risk_of_low", message=message)))
    opening = max(named, key=lambda name: _peak_mmol_l(named[name]))
    if very_high := [p.minutes for p in named[opening] if p.glucose_mmol_l > VERY_HIGH_MMOL_L]:
        message = (
            f"{opening}, glucose is expected to be very high after {very_high[0]} minutes. "
            + because(1)
        )
        danger = _danger_of_high(named[opening])
        found.append((danger, ForecastAlert(code="risk_of_high", message=message)))
    return tuple(alert for _, alert in sorted(found, key=lambda pair: -pair[0]))


def _causes(
    sign: int,
    effects_mmol_l: dict[str, float],
    record: Record,
    origin_min: float,
    entries: Sequence[Entry],
    what_if: WhatIf,
) -> Iterator[str]:
    """What moves glucose in the direction of `sign`, the strongest first."""

    def clock(t_min: float) -> str:
        return f"{record.clock.to_datetime(t_min):%H:%M}"

    def total(kind: str, what: str, more: float) -> str:
        recent = [e for e in entries if e.kind == kind and e.minutes > -240 and e.amount]
        parts = [f"the what-if's {more:g} {what}"] * bool(more)
        if recent:
            first = clock(origin_min + recent[0].minutes)
            when = f"at {first}" if len(recent) == 1 else f"since {first}"
            parts.insert(0, f"{sum(e.amount for e in recent):.3g} {what} {when}")
        return " and ".join(parts)

    def meals() -> str:
        insulin = total("bolus_u", "U of bolus insulin", what_if.bolus_u)
        food = total("carbs_g", "g of carbs", what_if.carbs_g)
        if sign < 0:
            return f"{insulin or 'earlier boluses'}, with {food or 'no food logged'}"
        return f"{food or 'earlier food'}, with {insulin or 'no bolus logged'}"

    def basal() -> str:
        if what_if.basal_u_per_h is not None:
            return f"the what-if's basal rate of {what_if.basal_u_per_h:g} U/h"
        rates = record.basal_u_per_h.between(-np.inf, origin_min + INSTANT_MIN)
        if len(rates) and rates.values[-1] == 0:
            first = np.flatnonzero(np.append(True, rates.values != 0))[-1]
            return f"the pump has delivered no basal since {clock(rates.t_min[first])}"
        return f"{'less' if sign > 0 else 'more'} basal insulin than usual"

    def long_acting() -> str:
        last_min, last_u = record.long_acting_u.t_min[-1], record.long_acting_u.values[-1]
        hours = max(origin_min - last_min, 0) / 60
        return (
            f"{'less' if sign > 0 else 'more'} long-acting insulin than usual, the last logged "
            f"dose being {last_u:g} U, {hours:.0f} h before the reading"
        )

    sizes = {
        meals: sign * (effects_mmol_l["bolus"] + effects_mmol_l["food"]),
        basal: sign * effects_mmol_l["basal"],
        long_acting: sign * effects_mmol_l["long_acting"] * bool(len(record.long_acting_u)),
    }
    for cause in sorted(sizes, key=lambda cause: -sizes[cause]):
        if sizes[cause] >= max(_NOTABLE_MMOL_L, max(sizes.values()) / 4):
            yield cause()
