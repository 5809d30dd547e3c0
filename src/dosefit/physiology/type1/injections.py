"""Long-acting injections: the logged ones, and the usual ones where the log is silent.

A missing entry is seldom a missed dose, so a dose counts as missed only if it is logged as 0.
"""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY

# After so many days or weeks, the depots hold nearly nothing of a dose.
_LEAD_PERIODS = 10
# In days or weeks: a longer gap lacks an injection, and a shorter one is the same day's.
_LONGEST_GAP, _SAME_PERIOD = 1.5, 0.75


@dataclass(frozen=True)
class UsualInjections:
    """One typical day's or week's injections, which repeat."""

    doses_u: Series
    period_min: float
    insulins: tuple[Insulin, ...]

    @property
    def u_per_day(self) -> float:
        return float(self.doses_u.values.sum() * MIN_PER_DAY / self.period_min)


def usual_injections(record: Record) -> UsualInjections | None:
    """Those of the day with the median total. None if no long-acting insulin is logged."""
    doses = record.long_acting_u[record.long_acting_u.values > 0]
    if not len(doses):
        return None
    period_min = MIN_PER_DAY * (7 if long_acting_insulin(record.long_acting_insulin).weekly else 1)
    ends = doses.t_min.searchsorted(doses.t_min + _SAME_PERIOD * period_min)
    running_u = np.append(0, doses.values.cumsum())
    first = (running_u[ends] - running_u[:-1]).argsort(kind="stable")[(len(doses) - 1) // 2]
    typical = doses[first : ends[first]]
    return UsualInjections(typical, period_min, _insulins(record, typical))


def assumed_injections(record: Record, start_min: float, end_min: float) -> dict[Insulin, Series]:
    """The usual injections that fall in a gap of the log, before it or after it.

    None is assumed while a pump delivers: its user may have injected for only part of the record.
    """
    if not (usual := usual_injections(record)):
        return {}
    period_min, pattern = usual.period_min, usual.doses_u
    first, last = (np.array([start_min, end_min]) - pattern.t_min[0]) // period_min
    t_min = pattern.t_min + period_min * np.c_[first - _LEAD_PERIODS : last + 1]
    logged_min = np.r_[-np.inf, record.long_acting_u.t_min, np.inf]
    after = logged_min.searchsorted(t_min)
    since_min, until_min = t_min - logged_min[after - 1], logged_min[after] - t_min
    missing = since_min + until_min > _LONGEST_GAP * period_min
    missing &= np.minimum(since_min, until_min) > period_min / len(pattern) / 2
    if record.has_pump:
        between_doses = since_min + until_min < _LEAD_PERIODS * period_min
        missing &= between_doses & ~(record.basal_u_per_h.held_at(t_min) > 0)
    doses_u = np.broadcast_to(pattern.values, t_min.shape)
    assumed = {}
    for insulin in dict.fromkeys(usual.insulins):
        chosen = missing & [kind == insulin for kind in usual.insulins]
        assumed[insulin] = Series(t_min[chosen], doses_u[chosen])
    return assumed


def long_acting_absorbed_u(record: Record, edges_min: Floats) -> Floats:
    """In each bin, of the logged and the assumed injections, each by its own insulin."""
    doses = list(assumed_injections(record, edges_min[0], edges_min[-1]).items())
    kinds = _insulins(record, record.long_acting_u)
    for insulin in dict.fromkeys(kinds):
        doses.append((insulin, record.long_acting_u[np.array([kind is insulin for kind in kinds])]))
    return sum((absorbed_u(*pair, edges_min) for pair in doses), np.zeros(len(edges_min) - 1))


def _insulins(record: Record, doses: Series) -> tuple[Insulin, ...]:
    names = [record.long_acting_at(t_min) for t_min in doses.t_min.tolist()]
    by_name = {name: long_acting_insulin(name) for name in set(names)}
    return tuple(by_name[name] for name in names)
