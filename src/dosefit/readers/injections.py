"""From logged basal injections to a Record's: each with its own insulin, and premixes split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Bools
from dosefit.physiology.insulins import DEFAULT_LONG_ACTING, LONG_ACTING, long_acting_insulin
from dosefit.readers.entries import UNNAMED, SourceEntries, joined
from dosefit.readers.log import SourceLog
from dosefit.record import Series
from dosefit.record.units import MIN_PER_DAY

_SECOND_MIN = 1 / 60


@dataclass(frozen=True)
class Injections:
    long_acting_u: Series
    fast_parts_u: SourceEntries
    latest: str | None
    others: dict[float, str]
    fast_insulin: str | None


def of_one_log(log: SourceLog) -> SourceEntries:
    """Injections of one insulin at one time add, as the halves of a large dose do.

    They stay apart where the time may be shared by mistake, as when a date was not advanced.
    """
    entries = joined(log.streams["long_acting_u"])
    if name := log.options.long_acting or log.long_acting_insulin:
        renamed = (entries.detail == UNNAMED) | bool(log.options.long_acting)
        detail = np.where(renamed, _place(name), entries.detail)
        entries = joined([SourceEntries(entries.t_min, entries.values, detail)])
    if log.written_by_dosefit or not len(entries):
        return entries
    entries = entries[~_stand_for_empty_cells(entries, log)]
    first = np.diff(entries.t_min, prepend=-np.inf) > 1e-6
    first |= np.diff(entries.detail, prepend=np.inf) != 0
    doubtful = (np.diff(entries.values, prepend=np.inf) == 0) | (not log.injection_times_known)
    for name in ("meter_mmol_l", "glucose_mmol_l"):
        read_min = joined(log.streams[name]).t_min
        doubtful |= np.isin(entries.t_min, read_min[1:][np.diff(read_min) == 0])
    log.note("Injections at the time of another, kept apart: {}.", (doubtful & ~first).sum())
    first |= doubtful
    total_u = np.bincount(first.cumsum() - 1, entries.values).astype(float)
    return SourceEntries(entries.t_min[first], total_u, entries.detail[first])


def _stand_for_empty_cells(entries: SourceEntries, log: SourceLog) -> Bools:
    """The zeros of a table that writes 0 on every row without an injection."""
    zero = entries.values == 0
    days = log.clock.wall_min(entries.t_min) // MIN_PER_DAY
    _, first, day = np.unique(days, return_index=True, return_inverse=True)
    crowded = (np.bincount(day, zero) > 0) & (np.bincount(day) > 1)
    if crowded.mean() <= 0.5:
        return np.zeros_like(zero)
    if zero.all() and not len(log.basal_u_per_h):
        zero[first] = False  # one a day still says that no insulin was taken
    return zero


def named_and_split(
    entries: SourceEntries, logs: Sequence[SourceLog], notes: Counter[str]
) -> Injections:
    named = entries.detail != UNNAMED
    if not named.any():
        names = (logs[0].options.long_acting, *(log.long_acting_insulin for log in logs))
        series = Series(entries.t_min, entries.values)
        return Injections(series, SourceEntries(), next(filter(None, names), None), {}, None)
    shares = np.array([insulin.fast_share for insulin in LONG_ACTING])
    places = entries.detail.astype(int)
    # An injection without a name is of the basal insulin named before it, but never of a premix.
    plain = np.flatnonzero(named & (shares[places] == 0))
    before = (plain.searchsorted(np.flatnonzero(~named)) - 1).clip(0)
    places[~named] = places[plain[before]] if len(plain) else _place(DEFAULT_LONG_ACTING)
    # An insulin is looked up by its time, so a second one at that time comes a second later.
    tied = np.diff(entries.t_min, prepend=-np.inf) < 1e-6
    changes = (tied & (np.diff(places, prepend=0) != 0)).cumsum()
    t_min = entries.t_min + _SECOND_MIN * (changes - changes[~tied][(~tied).cumsum() - 1])
    order = t_min.argsort(kind="stable")
    t_min, places, dose_u = t_min[order], places[order], entries.values[order]
    fast_u = (dose_u * shares[places]).round(8)
    notes["Premixed injections split into their fast and their basal part: {}."] += int(
        np.count_nonzero(fast_u)
    )
    insulins = [LONG_ACTING[place] for place in places]
    for insulin in dict.fromkeys(i for i in insulins if i.combined_with):
        notes[f"A dose step of {insulin.name} counts as 1 U of {insulin.insulin_alone}."] = 1
    latest = insulins[-1].name
    return Injections(
        Series(t_min, (dose_u - fast_u).round(8)),
        SourceEntries(t_min, fast_u, np.zeros(len(t_min)))[fast_u > 0],
        latest,
        {t: i.name for t, i in zip(t_min.tolist(), insulins, strict=True) if i.name != latest},
        next((i.fast_part for i in reversed(insulins) if i.fast_part), None),
    )


def _place(name: str) -> int:
    return LONG_ACTING.index(long_acting_insulin(name))
