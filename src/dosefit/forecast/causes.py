"""The entries that still act, and which of them move glucose, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from dosefit.forecast.effects import ACTING_MIN
from dosefit.forecast.history import INSTANT_MIN
from dosefit.forecast.result import Entry
from dosefit.forecast.what_if import WhatIf
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY

FALL, RISE = -1, 1
_NOTABLE_MMOL_L = 1.0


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


def describe_causes(
    effects_mmol_l: dict[str, float],
    record: Record,
    origin_min: float,
    entries: Sequence[Entry],
    what_if: WhatIf,
) -> dict[int, str]:
    """Of a `FALL` and of a `RISE`. Empty where no entry has a notable effect."""
    return {
        sign: "; ".join(_causes(sign, effects_mmol_l, record, origin_min, entries, what_if))
        for sign in (FALL, RISE)
    }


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
