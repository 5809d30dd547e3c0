"""From the logs of one person's files to one Record, with overlaps counted once."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.errors import InputError
from dosefit.readers import basal
from dosefit.readers.log import UTC_CLOCK, Log
from dosefit.record import Boluses, Clock, GlucoseUnit, Record, Series
from dosefit.record.units import MIN_PER_DAY

T = TypeVar("T")
MAX_SPAN_YEARS = 25
SAME_EVENT_MIN = 2.5
"""Two files' entries that are closer than this can be the same reading, dose or meal."""
_STRAY_GAP_MIN, _STRAY_ENTRIES = 300 * MIN_PER_DAY, 5
_READINGS = ("glucose_mmol_l", "out_of_range", "meter_mmol_l")
_AMOUNTS = ("bolus_u", "long_acting_u", "unsized_doses", "carbs_g")


def merge(logs: Sequence[Log], source: str) -> Record:
    people = {(log.format, log.person) for log in logs if log.person}
    if len(people) > len(dict(people)):
        raise several_people(source)
    notes: Counter[str] = sum((log.notes for log in logs), Counter())
    streams = _without_strays(
        {name: _merged_stream(logs, name, notes) for name in (*_READINGS, *_AMOUNTS)}, notes
    )
    if not any(len(streams[name]) for name in _READINGS):
        raise InputError(
            "no_glucose",
            f"{source} holds no glucose readings. Put the sensor's export in one folder with it, "
            "or name a sheet's column with --column glucose_mg_dl=NAME or glucose_mmol_l=NAME.",
        )
    t_min = np.concatenate([entries.t_min for entries in streams.values()])
    clock = persons_clock(logs)
    if np.ptp(t_min) > MAX_SPAN_YEARS * 365.25 * MIN_PER_DAY:
        first, last = (clock.to_datetime(t).date() for t in (t_min.min(), t_min.max()))
        message = f"{source} runs from {first} to {last}, over {MAX_SPAN_YEARS} years."
        raise InputError("too_large", f"{message} Look for a mistyped year.")
    if clock is UTC_CLOCK:
        notes["The input does not say where the person was: times of day are UTC (--timezone)."] = 1
    rates = _near(merged_basal(logs), t_min.min(), t_min.max())
    t_min = np.append(t_min, rates.t_min)
    series = {name: Series(entries.t_min, entries.values) for name, entries in streams.items()}
    readings, marks = series["glucose_mmol_l"], series["out_of_range"]
    options = logs[0].options
    logs = sorted(logs, key=lambda log: -log.count("glucose_mmol_l"))
    return Record(
        glucose_mmol_l=readings,
        out_of_range=marks[~np.isin(marks.t_min, readings.t_min)],
        meter_mmol_l=series["meter_mmol_l"],
        basal_u_per_h=rates,
        bolus_u=streams["bolus_u"],
        long_acting_u=series["long_acting_u"],
        unsized_doses=series["unsized_doses"],
        carbs_g=series["carbs_g"],
        clock=clock.during(t_min.min(), t_min.max()),
        insulin=_first(options.insulin, *(log.insulin for log in logs)) or "rapid",
        long_acting_insulin=_first(options.long_acting, *(log.long_acting_insulin for log in logs)),
        unit=_first(*(log.unit for log in logs)) or GlucoseUnit.MMOL_L,
        source=source,
        format="+".join(sorted({log.format for log in logs})),
        notes=tuple(text.replace("{}", str(count)) for text, count in notes.items() if count),
    )


def _first(*candidates: T | None) -> T | None:
    return next(filter(None, candidates), None)


def _without_strays(streams: dict[str, Boluses], notes: Counter[str]) -> dict[str, Boluses]:
    t_min = np.concatenate([entries.t_min for entries in streams.values()])
    lone_min = t_min[strays(t_min)]
    notes["Entries dropped for a date over 300 days from all others: {}."] += len(lone_min)
    return {name: entries[~np.isin(entries.t_min, lone_min)] for name, entries in streams.items()}


def _near(rates: Series, start_min: float, end_min: float) -> Series:
    """Without the rates from so long before or after the record that their date is in doubt."""
    near = rates.between(start_min - _STRAY_GAP_MIN, end_min + _STRAY_GAP_MIN)
    return (
        near if len(near) or not len(rates) else Series(np.array([start_min]), np.array([np.nan]))
    )


def several_people(source: str) -> InputError:
    return InputError(
        "several_people",
        f"{source} holds the files of several people. Give each person's file or folder as a "
        "path of its own.",
    )


def persons_clock(logs: Sequence[Log]) -> Clock:
    """The offsets of all the logs that have the person's own."""
    own = [log.clock for log in logs if log.clock.has_zone and log.clock is not UTC_CLOCK]
    if not own:
        return UTC_CLOCK if any(log.clock.has_zone for log in logs) else Clock()
    own = [clock for clock in own if not clock.inferred] or own
    own = [clock for clock in own if clock is not logs[0].options.zone] or own
    return Clock(basal.changes(basal.joined([c.offsets_min for c in own])), own[0].inferred)


def strays(t_min: Floats) -> Bools:
    """The few times that lie far from a mass of others, as a mistyped year does."""
    ordered = np.sort(t_min)
    starts_min = ordered[np.diff(ordered, prepend=-np.inf) > _STRAY_GAP_MIN]
    group = starts_min.searchsorted(t_min, side="right")
    sizes = np.bincount(group, minlength=1)
    return (sizes[group] <= _STRAY_ENTRIES) & (sizes[group] * 4 < sizes.max())


def stream(logs: Sequence[Log], name: str) -> Boluses:
    """All the logs' entries of one kind, in order of time."""
    return _joined([part for log in logs for part in log.streams[name]])


def _joined(parts: Sequence[Boluses]) -> Boluses:
    t_min, values, duration_min = (
        np.concatenate([np.empty(0), *(getattr(part, column) for part in parts)])
        for column in ("t_min", "values", "duration_min")
    )
    order = np.lexsort((values, duration_min, t_min))
    return Boluses(t_min[order], values[order], duration_min[order])


def _one_per_time(entries: Boluses, name: str) -> Boluses:
    """Amounts at one time add, and readings average."""
    first = np.diff(entries.t_min, prepend=-np.inf) > 1e-6
    first |= np.diff(entries.duration_min, prepend=-1) != 0
    if name == "unsized_doses":
        first |= np.diff(entries.values, prepend=-1) != 0
    if name in ("out_of_range", "unsized_doses"):
        return entries[first]
    slot, known = first.cumsum() - 1, ~np.isnan(entries.values)
    total, count = np.bincount(slot, np.nan_to_num(entries.values)), np.bincount(slot, known)
    values = total / count if name in _READINGS else np.where(count > 0, total, np.nan)
    return Boluses(entries.t_min[first], values, entries.duration_min[first])


def _merged_stream(logs: Sequence[Log], name: str, notes: Counter[str]) -> Boluses:
    parts = []
    for log in logs:
        entries = stream([log], name)
        parts.append(_one_per_time(entries, name))
        if name in _READINGS:
            averaged = len(entries) - len(parts[-1])
            notes["Readings averaged with another at the same time: {}."] += averaged
    kept: list[Boluses] = []
    for part in sorted(filter(len, parts), key=len, reverse=True):
        start_min, end_min = part.t_min[0] - SAME_EVENT_MIN, part.t_min[-1] + SAME_EVENT_MIN
        near = [old for old in kept if old.t_min[0] <= end_min and old.t_min[-1] >= start_min]
        if not near:
            kept.append(part)
            continue
        merged = _joined(near)
        repeated = _repeated_readings(part, merged) if name in _READINGS else repeats(part, merged)
        if name == "glucose_mmol_l" and _disagree(part[repeated], merged):
            raise InputError(
                "several_people",
                f"The files beside {logs[0].name} give different glucose at the same times. Give "
                "each person a path of their own; if this is one person, check --timezone.",
            )
        notes["Entries that are in two files, counted once: {}."] += int(repeated.sum())
        if not repeated.all():
            kept.append(part[~repeated])
    return _one_per_time(_joined(kept), name)


def _repeated_readings(new: Series, old: Series) -> Bools:
    first, last = (old.t_min.searchsorted(new.t_min + s * SAME_EVENT_MIN) for s in (-1, 1))
    return (last > first) & (new.t_min > old.t_min[0] - 0.9) & (new.t_min < old.t_min[-1] + 0.9)


def _disagree(new: Series, old: Series) -> bool:
    """Whether readings at the same times differ more than two sensors on one body do."""
    ratios = new.values / np.interp(new.t_min, old.t_min, old.values)
    return len(new) >= 6 and bool(np.quantile(np.abs(np.log(ratios)), 0.75) > 0.25)


def repeats(new: Series, old: Series, within_min: float = SAME_EVENT_MIN) -> Bools:
    """Which new amounts are already among the old. An old one stands for one new one only."""
    first, last = (old.t_min.searchsorted(new.t_min + s * within_min) for s in (-1, 1))
    repeated, taken = np.zeros(len(new), bool), set()
    for row in np.flatnonzero(last > first):
        for other in range(first[row], min(last[row], first[row] + 20)):
            unsized = np.isnan(new.values[row])  # such a meal is the same as any at its time
            if other not in taken and (unsized or abs(new.values[row] - old.values[other]) < 0.011):
                taken.add(other)
                repeated[row] = True
                break
    return repeated


def merged_basal(logs: Sequence[Log]) -> Series:
    """A rate that is merely held past the end of its file yields to every other file."""
    pumps = sorted(
        (log for log in logs if len(log.basal_u_per_h)), key=lambda log: log.basal_u_per_h.t_min[0]
    )
    if len(pumps) < 2:
        return pumps[0].basal_u_per_h if pumps else Series()
    ends_min = [
        max(s.t_min.max() for s in (log.basal_u_per_h, *chain(*log.streams.values())) if len(s))
        for log in pumps
    ]
    layers = []
    for log, end_min in zip(pumps, ends_min, strict=True):
        if end_min < max(ends_min):
            rates = log.basal_u_per_h
            held = np.array([end_min + 3 * basal.PULSE_MIN])
            layers.append(basal.unknown_during(rates, held, np.array([np.inf])))
        else:
            layers.append(log.basal_u_per_h)
    return basal.overlay(*layers)
