"""From logged basal injections to a Record's: each with its own insulin, and premixes split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Bools, Ints
from dosefit.physiology.insulins import (
    DEFAULT_LONG_ACTING,
    LONG_ACTING,
    brand_in,
    insulin_in,
    long_acting_insulin,
)
from dosefit.readers.logs.entries import UNNAMED, SourceEntries, joined, repeats
from dosefit.readers.logs.log import SourceLog
from dosefit.record import Clock, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

TWO_FILES = "Entries that are in two files, counted once: {}."
_SECOND_MIN = 1 / 60
_DAY_STARTS_MIN = 4 * MIN_PER_H  # an injection after midnight is the evening's
_SAME_INJECTION_MIN = 6 * MIN_PER_H


@dataclass(frozen=True)
class Injections:
    long_acting_u: Series
    fast_parts_u: SourceEntries
    latest: str | None
    others: dict[float, str]
    fast_insulin: str | None
    brand: str | None
    conflict: str | None


def _of_one_log(log: SourceLog) -> SourceEntries:
    """Injections of one insulin at one time add, as the halves of a large dose do.

    They stay apart where the time may be shared by mistake, as when a date was not advanced.
    """
    entries = joined(log.streams["long_acting_u"])
    if log.long_acting_insulin:
        unnamed = entries.detail == UNNAMED
        detail = np.where(unnamed, _place(log.long_acting_insulin), entries.detail)
        entries = joined([SourceEntries(entries.t_min, entries.values, detail)])
    if log.written_by_dosefit:
        return entries
    if not entries.values.all():
        entries = entries[~_stand_for_empty_cells(entries, log)]
    first = np.diff(entries.t_min, prepend=-np.inf) > 1e-6
    if first.all():
        return entries
    first |= np.diff(entries.detail, prepend=np.inf) != 0
    doubtful = (np.diff(entries.values, prepend=np.inf) == 0) | (not log.injection_times_known)
    for name in ("meter_mmol_l", "glucose_mmol_l"):
        read_min = joined(log.streams[name]).t_min
        doubtful |= np.isin(entries.t_min, read_min[1:][np.diff(read_min) == 0])
    log.note("Injections at the time of another, kept apart: {}.", (doubtful & ~first).sum())
    first |= doubtful
    total_u = np.bincount(first.cumsum() - 1, entries.values).astype(float)
    return SourceEntries(entries.t_min[first], total_u, entries.detail[first])


def merged(
    logs: Sequence[SourceLog], clock: Clock, notes: Counter[str]
) -> tuple[SourceEntries, bool]:
    """The injections of all files, each once, and whether their times are known.

    Two files that both keep the injections keep the same ones, whatever times they give them.
    """
    found = [(log, _of_one_log(log)) for log in logs if log.count("long_acting_u")]
    found.sort(key=lambda pair: (not pair[0].injection_times_known, -len(pair[1])))
    if len(found) < 2:
        known = all(log.injection_times_known for log in logs)
        return (found[0][1] if found else SourceEntries()), known
    kept, known = found[0][1], found[0][0].injection_times_known
    for log, new in found[1:]:
        old_days, new_days = (
            (clock.wall_min(part.t_min) - _DAY_STARTS_MIN) // MIN_PER_DAY for part in (kept, new)
        )
        shared = np.intersect1d(old_days, new_days)
        keep_old, keep_new = np.ones(len(kept), bool), np.ones(len(new), bool)
        # One export may end where one starts, unless they differ on an injection at one time.
        edited = np.isin(new.t_min, kept.t_min) & ~repeats(new, kept)
        if len(shared) < 2 and log.injection_times_known and not edited.any():
            keep_new, shared = ~repeats(new, kept, _SAME_INJECTION_MIN), shared[:0]
        for day in shared:
            old_rows, new_rows = np.flatnonzero(old_days == day), np.flatnonzero(new_days == day)
            old_rows, new_rows = _of_one_insulin(kept, old_rows, new, new_rows)
            if _is_kept_instead(new[new_rows], kept[old_rows], log):
                keep_old[old_rows] = False
            else:
                keep_new[new_rows] = False
            for ours, rows, theirs in (
                (kept, old_rows, new.detail[new_rows]),
                (new, new_rows, kept.detail[old_rows]),
            ):
                unnamed = rows[ours.detail[rows] == UNNAMED]
                ours.detail[unnamed] = theirs.max(initial=UNNAMED)
        notes[TWO_FILES] += int((~keep_old).sum() + (~keep_new).sum())
        known &= log.injection_times_known or not keep_new.any()
        kept = joined([kept[keep_old], new[keep_new]])
    return kept, known


def _of_one_insulin(
    old: SourceEntries, old_rows: Ints, new: SourceEntries, new_rows: Ints
) -> tuple[Ints, Ints]:
    """Without the injections of an insulin that only one file names, unless the doses are equal."""

    def shared(ours: SourceEntries, theirs: SourceEntries) -> Bools:
        alike = np.isin(ours.detail, theirs.detail) | np.isin(ours.values, theirs.values)
        return alike | (ours.detail == UNNAMED) | (UNNAMED in theirs.detail)

    ours, theirs = old[old_rows], new[new_rows]
    return old_rows[shared(ours, theirs)], new_rows[shared(theirs, ours)]


def _is_kept_instead(new: SourceEntries, old: SourceEntries, log: SourceLog) -> bool:
    """Of two accounts of a day, the fuller one. Where they disagree, the one with less insulin."""
    new_u, old_u = (Counter(part.values.round(2).tolist()) for part in (new, old))
    if new_u <= old_u or old_u <= new_u or np.isclose(new.values.sum(), old.values.sum()):
        return len(new) > len(old)
    doses = [" + ".join(f"{units:g}" for units in part.values) for part in (old, new)]
    text = f"Two files disagree on this day's basal insulin: {doses[0]} U and {doses[1]} U."
    log.add_remarks(old.t_min[:1], np.array([text], object))
    return bool(new.values.sum() < old.values.sum())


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
    entries, conflict = _with_option(entries, logs)
    named = entries.detail != UNNAMED
    if not named.any():
        in_file = next(filter(None, (log.long_acting_insulin for log in logs)), None)
        name, conflict = _chosen(in_file, logs)
        series = Series(entries.t_min, entries.values)
        return Injections(series, SourceEntries(), name, {}, None, _brand(name, logs), conflict)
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
    premixed = int(np.count_nonzero(fast_u))
    notes["Premixed injections split into their fast and their basal part: {}."] += premixed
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
        _brand(latest, logs),
        conflict,
    )


def _with_option(
    entries: SourceEntries, logs: Sequence[SourceLog]
) -> tuple[SourceEntries, str | None]:
    """`long_acting` names the unnamed injections, and those of the latest insulin in the file."""
    option, detail = logs[0].options.long_acting, entries.detail
    if not option or not len(entries):
        return entries, None
    latest = None if detail[-1] == UNNAMED else LONG_ACTING[int(detail[-1])].name
    name, conflict = _chosen(latest, logs)
    detail = np.where(np.isin(detail, (UNNAMED, detail[-1])), _place(name or option), detail)
    return SourceEntries(entries.t_min, entries.values, detail), conflict


def _chosen(in_file: str | None, logs: Sequence[SourceLog]) -> tuple[str | None, str | None]:
    """The insulin, and the sentence that says so if `long_acting` contradicts the file."""
    options = logs[0].options
    if not in_file or options.long_acting in (None, in_file):
        return options.long_acting or in_file, None
    ours, theirs = long_acting_insulin(options.long_acting), long_acting_insulin(in_file)
    for exact, plain in ((ours, theirs), (theirs, ours)):
        if exact.variant_of == plain.name and exact.pen_step_u > plain.pen_step_u:
            return exact.name, None  # one of them only leaves out which pen it is
    # An option must not hide the other drug of a combination.
    used = theirs if theirs.combined_with else ours
    return used.name, (
        f"`long_acting` names {_brand(ours.name, logs) or ours.name}, but the file names "
        f"{_brand(in_file, logs) or in_file}. The injections are read as {used.name}: check "
        "which product is in use."
    )


def _brand(name: str | None, logs: Sequence[SourceLog]) -> str | None:
    """The latest words for this insulin. A brand in the file goes before a drug's name."""
    in_files = sorted((pair for log in logs for pair in log.brands), reverse=True)
    texts = (logs[0].options.long_acting_as_written, *(text for _, text in in_files))
    brands = [brand_in(t) for t in texts if (insulin := insulin_in(t)) and insulin.name == name]
    return min(filter(None, brands), key=lambda brand: brand.lower() == name, default=None)


def _place(name: str) -> int:
    return LONG_ACTING.index(long_acting_insulin(name))
