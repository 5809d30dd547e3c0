"""Long-acting injections: the logged ones, and the usual ones where the log is silent.

A missing entry is seldom a missed dose, so a fit takes a dose as missed only if it is logged as 0.
A forecast also does if the latest dose is overdue in a log that has been complete.
"""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY

# After so many days or weeks, the depots hold nearly nothing of a dose.
_LEAD_PERIODS = 10
# In days or weeks: a longer gap lacks an injection, and a shorter one is the same day's.
_LONGEST_GAP, _SAME_PERIOD = 1.5, 0.75
_LAPSED_PERIODS = 3  # after so long without an entry, it is the log that has stopped
_LEAST_KEPT = 3


@dataclass(frozen=True)
class StandInInjections:
    """One day's or week's injections, which repeat."""

    doses_u: Series
    period_min: float
    insulins: tuple[Insulin, ...]

    @property
    def u_per_day(self) -> float:
        return float(self.doses_u.values.sum() * MIN_PER_DAY / self.period_min)


def stand_in_injections(record: Record) -> StandInInjections | None:
    """What a model assumes where the log is silent: the day with the log's median total.

    It is not the dose that the person is on now, which `dosing.history.therapy` reads.
    """
    doses = record.long_acting_taken_u()
    if not len(doses):
        return None
    period_min = _period_min(record)
    ends = doses.t_min.searchsorted(doses.t_min + _SAME_PERIOD * period_min)
    running_u = np.append(0, doses.values.cumsum())
    first = (running_u[ends] - running_u[:-1]).argsort(kind="stable")[(len(doses) - 1) // 2]
    typical = doses[first : ends[first]]
    return StandInInjections(typical, period_min, insulins_of(record, typical))


def assumed_injections(record: Record, start_min: float, end_min: float) -> dict[Insulin, Series]:
    """The usual injections that fall in a gap of the log, before it or after it.

    None is assumed while a pump delivers: its user may have injected for only part of the record.
    """
    if not (usual := stand_in_injections(record)):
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


def long_acting_absorbed_u(
    record: Record, edges_min: Floats, now_min: float | None = None
) -> Floats:
    """In each bin, of the logged and the assumed injections, each by its own insulin."""
    assumed = assumed_injections(record, edges_min[0], edges_min[-1])
    if assumed and now_min is not None and log_is_kept(record, now_min):
        last_min = record.long_acting_u.t_min[-1]
        assumed = {insulin: doses.between(-np.inf, last_min) for insulin, doses in assumed.items()}
    doses = *by_insulin(record).items(), *assumed.items()
    return sum((absorbed_u(*pair, edges_min) for pair in doses), np.zeros(len(edges_min) - 1))


def log_is_kept(record: Record, now_min: float) -> bool:
    """Whether the recent injections have no gap, and at most the latest two are missing."""
    period_min, logged_min = _period_min(record), record.long_acting_u.t_min
    recent_min = logged_min[logged_min > now_min - _LEAD_PERIODS * period_min]
    return bool(
        len(recent_min) >= _LEAST_KEPT
        and np.diff(recent_min).max() <= _LONGEST_GAP * period_min
        and now_min - recent_min[-1] < _LAPSED_PERIODS * period_min
    )


def is_being_logged(record: Record, t_min: Floats) -> Bools:
    """Whether, at each time, the log has run long enough to fill the depots and has not lapsed."""
    period_min, logged_min = _period_min(record), record.long_acting_u.t_min
    periods_ago = np.c_[[0, _LONGEST_GAP, _LAPSED_PERIODS, _LONGEST_GAP + _LAPSED_PERIODS]]
    now, earlier, lapsed, oldest = logged_min.searchsorted(
        t_min - periods_ago * period_min, "right"
    )
    return (now > lapsed) & (earlier > oldest)


def by_insulin(record: Record, doses: Series | None = None) -> dict[Insulin, Series]:
    """The logged injections, or these of them, of each insulin."""
    doses = record.long_acting_u if doses is None else doses
    if not record.other_long_acting:
        return {long_acting_insulin(record.long_acting_insulin): doses} if len(doses) else {}
    kinds = insulins_of(record, doses)
    return {one: doses[np.array([kind is one for kind in kinds])] for one in dict.fromkeys(kinds)}


def dialled_u(record: Record, doses: Series) -> Floats:
    """What the pen showed. Of a premix, a record's basal injections hold only the slow part."""
    return doses.values / [1 - insulin.fast_share for insulin in insulins_of(record, doses)]


def _period_min(record: Record) -> float:
    return MIN_PER_DAY * long_acting_insulin(record.long_acting_insulin).days_between


def insulins_of(record: Record, doses: Series) -> tuple[Insulin, ...]:
    names = [record.long_acting_at(t_min) for t_min in doses.t_min.tolist()]
    by_name = {name: long_acting_insulin(name) for name in set(names)}
    return tuple(by_name[name] for name in names)
