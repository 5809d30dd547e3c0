"""From the logs of one person's files to one Record, with overlaps counted once."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.logs import basal, injections, schedules
from dosefit.readers.logs.entries import SAME_EVENT_MIN, SourceEntries, at_times_of, joined, repeats
from dosefit.readers.logs.log import SourceLog, is_concentrated
from dosefit.readers.tables.cells import words
from dosefit.readers.tables.times import UTC_CLOCK
from dosefit.record import Boluses, Clock, GlucoseUnit, Record, Remark, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

T = TypeVar("T")
MAX_SPAN_YEARS = 25
_STRAY_GAP_MIN, _STRAY_ENTRIES = 300 * MIN_PER_DAY, 5
_READINGS = ("glucose_mmol_l", "out_of_range", "meter_mmol_l")
_TYPED = ("meter_mmol_l", "other_unit_mmol_l")
_SAME_READING_MMOL_L = 0.06  # what rounding to either unit can change
_TIMED_BY_HAND = (*_TYPED, "bolus_u", "carbs_g")
_SAME_TIME_OF_DAY_MIN = 3 * MIN_PER_H
_AMOUNTS = ("bolus_u", "unsized_doses", "carbs_g")
_MOST_U_PER_DAY = {"boluses": 600.0, "long-acting insulin": 600.0, "pump basal": 300.0}
_EDITED = "Amounts that differ between two files, taken from the fuller: {}."
_LEAST_KNOWN_MIN = 6 * MIN_PER_H


def merge(logs: Sequence[SourceLog], source: str) -> Record:
    people = {(log.format, words(log.person)) for log in logs if log.person}
    if len(people) > len(dict(people)):
        raise several_people(source)
    notes: Counter[str] = Counter()
    names = (*_READINGS, "other_unit_mmol_l", *_AMOUNTS)
    clock = persons_clock(logs)
    streams = {name: _merged_stream(logs, name, notes) for name in names}
    streams["long_acting_u"], times_known = injections.merged(logs, clock, notes)
    streams = _without_strays(streams, notes)
    if not any(len(streams[name]) for name in _READINGS):
        raise InputError(
            "no_glucose",
            f"{source} holds no glucose readings. Put the sensor's export in one folder with it, "
            "or name a sheet's column with `columns` glucose_mg_dl=NAME or glucose_mmol_l=NAME.",
        )
    t_min = np.concatenate([entries.t_min for entries in streams.values()])
    if np.ptp(t_min) > MAX_SPAN_YEARS * 365.25 * MIN_PER_DAY:
        first, last = (clock.to_datetime(t).date() for t in (t_min.min(), t_min.max()))
        message = f"{source} runs from {first} to {last}, over {MAX_SPAN_YEARS} years."
        raise InputError("too_large", f"{message} Look for a mistyped year.")
    if clock is UTC_CLOCK:
        notes["The input does not say where the person was: times of day are UTC (`timezone`)."] = 1
    rates = _near(merged_basal(logs), t_min.min(), t_min.max())
    t_min = np.append(t_min, rates.t_min)
    series = {name: Series(entries.t_min, entries.values) for name, entries in streams.items()}
    readings, marks = series["glucose_mmol_l"], series["out_of_range"]
    options = logs[0].options
    logs = sorted(logs, key=lambda log: -log.count("glucose_mmol_l"))
    injected = injections.named_and_split(streams["long_acting_u"], logs, notes)
    boluses = _one_per_time(joined([streams["bolus_u"], injected.fast_parts_u]), "bolus_u")
    fast_names = (options.insulin, *(log.insulin for log in logs), injected.fast_insulin)
    if len(rates):
        _refuse_concentrated(logs, source)
    last_min = max(streams[name].t_min[-1] for name in _READINGS if len(streams[name]))
    meter = series["meter_mmol_l"]
    notes = sum((log.notes for log in logs), Counter[str]()) + notes
    settings = [s for log in logs for s in log.pump_settings]
    record = Record(
        glucose_mmol_l=readings,
        out_of_range=marks[~np.isin(marks.t_min, readings.t_min)],
        meter_mmol_l=meter,
        after_meal=_marked(meter, [t for log in logs for t in log.after_meal_min]),
        before_dinner=_marked(meter, [t for log in logs for t in log.before_dinner_min]),
        remarks=_remarks(logs, clock, t_min.min(), last_min),
        brand=injected.brand,
        prescribed={key: value for log in logs for key, value in log.prescribed.items()},
        conflicts=tuple(filter(None, (injected.conflict, _fast_insulin_conflict(logs)))),
        basal_u_per_h=rates,
        other_unit_mmol_l=series["other_unit_mmol_l"],
        bolus_u=Boluses(boluses.t_min, boluses.values, boluses.detail),
        long_acting_u=injected.long_acting_u,
        unsized_doses=series["unsized_doses"],
        carbs_g=series["carbs_g"],
        clock=clock.during(t_min.min(), t_min.max()),
        insulin=_first(*fast_names) or "rapid",
        long_acting_insulin=injected.latest,
        other_long_acting=injected.others,
        injection_times_known=times_known,
        pump_settings=schedules.latest(settings + schedules.shown_by_rates(rates)),
        unit=_first(*(log.unit for log in logs)) or GlucoseUnit.MMOL_L,
        source=source,
        person=_first(*(log.person and log.person.casefold() for log in logs)),
        format="+".join(sorted({log.format for log in logs})),
        notes=tuple(text.replace("{}", str(count)) for text, count in notes.items() if count),
    )
    _check_daily_totals(record)
    return record


def _marked(meter: Series, marked_min: list[float]) -> Series:
    """The times of the finger-sticks at these times. Another file's copy may be a little off."""
    if not marked_min:
        return Series()
    marks_min = np.sort(marked_min)
    first, last = (marks_min.searchsorted(meter.t_min + s * SAME_EVENT_MIN) for s in (-1, 1))
    exact = np.isin(meter.t_min, marks_min)
    moved = (last > first) & ~np.isin(marks_min[first.clip(max=len(marks_min) - 1)], meter.t_min)
    t_min = np.unique(meter.t_min[exact | moved])
    return Series(t_min, np.ones(len(t_min)))


def _remarks(
    logs: Sequence[SourceLog], clock: Clock, first_min: float, last_min: float
) -> tuple[Remark, ...]:
    """Each once. One that has no usable time of its own is no later than the last reading."""
    found = set()
    for (t_min, text), assumed in (remark for log in logs for remark in log.remarks):
        if not first_min - _STRAY_GAP_MIN < t_min < last_min + _STRAY_GAP_MIN:
            t_min = first_min if t_min < first_min else last_min
        if assumed and 0 < t_min - last_min <= clock.minute_of_day(np.array([t_min]))[0]:
            t_min = last_min
        found.add(Remark(round(t_min * 60_000) / 60_000, text))  # as the plain table holds it
    return tuple(sorted(found))


def _fast_insulin_conflict(logs: Sequence[SourceLog]) -> str | None:
    option, in_file = logs[0].options.insulin, _first(*(log.insulin for log in logs))
    if not option or in_file in (None, option):
        return None
    return (
        f"`insulin` names {option} insulin, but the file names {in_file} insulin. It is read as "
        f"{option}: check which is in use."
    )


def _refuse_concentrated(logs: Sequence[SourceLog], source: str) -> None:
    option = logs[0].options.insulin_as_written
    if name := option if is_concentrated(option) else _first(*(log.concentrated for log in logs)):
        raise InputError(
            "concentrated_insulin",
            f"{source} is from a pump, and {name[:40]!r} is a concentrated insulin. A pump counts "
            "100 U in a mL, so its units may be half of what was given, or less. Give a table in "
            "true units, and name the insulin without its strength.",
        )


def _first(*candidates: T | None) -> T | None:
    return next(filter(None, candidates), None)


def _without_strays(
    streams: dict[str, SourceEntries], notes: Counter[str]
) -> dict[str, SourceEntries]:
    t_min = np.concatenate([entries.t_min for entries in streams.values()])
    lone_min = t_min[strays(t_min)]
    if not len(lone_min):
        return streams
    notes["Entries dropped for a date over 300 days from all others: {}."] += len(lone_min)
    return {name: entries[~np.isin(entries.t_min, lone_min)] for name, entries in streams.items()}


def _near(rates: Series, start_min: float, end_min: float) -> Series:
    """Without the rates from so long before or after the record that their date is in doubt."""
    near = rates.between(start_min - _STRAY_GAP_MIN, end_min + _STRAY_GAP_MIN)
    all_in_doubt = len(rates) and not len(near)
    return Series(np.array([start_min]), np.array([np.nan])) if all_in_doubt else near


def several_people(source: str) -> InputError:
    return InputError(
        "several_people",
        f"{source} holds the files of several people. Give each person's file or folder as a "
        "path of its own.",
    )


def persons_clock(logs: Sequence[SourceLog]) -> Clock:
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
    if not len(ordered) or ordered[-1] - ordered[0] <= _STRAY_GAP_MIN:
        return np.zeros(len(t_min), bool)
    starts_min = ordered[np.diff(ordered, prepend=-np.inf) > _STRAY_GAP_MIN]
    group = starts_min.searchsorted(t_min, side="right")
    sizes = np.bincount(group, minlength=1)
    return (sizes[group] <= _STRAY_ENTRIES) & (sizes[group] * 4 < sizes.max())


def stream(logs: Sequence[SourceLog], name: str) -> SourceEntries:
    """All the logs' entries of one kind, in order of time."""
    return joined([part for log in logs for part in log.streams[name]])


def _one_per_time(entries: SourceEntries, name: str) -> SourceEntries:
    """Boluses and meals at one time add, and sensor readings average. Finger-sticks all stay."""
    if (entries.t_min[1:] - entries.t_min[:-1] > 1e-6).all():
        return entries
    first = np.diff(entries.t_min, prepend=-np.inf) > 1e-6
    first |= np.diff(entries.detail, prepend=-1) != 0
    if name in ("unsized_doses", *_TYPED):
        first |= np.diff(entries.values, prepend=-1) != 0
    if name in ("out_of_range", "unsized_doses", *_TYPED):
        return entries[first]
    slot, known = first.cumsum() - 1, ~np.isnan(entries.values)
    total, count = np.bincount(slot, np.nan_to_num(entries.values)), np.bincount(slot, known)
    values = total / count if name in _READINGS else np.where(count > 0, total, np.nan)
    return SourceEntries(entries.t_min[first], values, entries.detail[first])


def _merged_stream(logs: Sequence[SourceLog], name: str, notes: Counter[str]) -> SourceEntries:
    parts = []
    if not any(log.count(name) for log in logs):
        return SourceEntries()
    for log in logs:
        entries = stream([log], name)
        parts.append((_one_per_time(entries, name), log.times_assumed and name in _TIMED_BY_HAND))
        if name == "glucose_mmol_l":
            averaged = len(entries) - len(parts[-1][0])
            notes["Readings averaged with another at the same time: {}."] += averaged
    kept: list[SourceEntries] = []
    # Of two copies of an entry, the one whose time was written is kept.
    for part, assumed in sorted(parts, key=lambda pair: (pair[1], -len(pair[0]))):
        if not len(part):
            continue
        within_min = _SAME_TIME_OF_DAY_MIN if assumed else SAME_EVENT_MIN
        start_min, end_min = part.t_min[0] - within_min, part.t_min[-1] + within_min
        near = [old for old in kept if old.t_min[0] <= end_min and old.t_min[-1] >= start_min]
        if not near:
            kept.append(part)
            continue
        merged = joined(near)
        if name in _TYPED:
            repeated = repeats(part, merged, within_min, _SAME_READING_MMOL_L)
        elif name in _READINGS:
            repeated = _repeated_readings(part, merged)
        else:
            repeated = repeats(part, merged, within_min)
            if repeated.any() and not assumed and name != "unsized_doses":
                # These are two accounts of one log, so an entry at the same time was edited.
                edited = ~repeated & at_times_of(part, merged[~np.isnan(merged.values)])
                notes[_EDITED] += int(edited.sum())
                repeated |= edited
        if name == "glucose_mmol_l" and _disagree(part[repeated], merged):
            raise InputError(
                "several_people",
                f"The files beside {logs[0].name} give different glucose at the same times. Give "
                "each person a path of their own; if this is one person, check `timezone`.",
            )
        notes[injections.TWO_FILES] += int(repeated.sum())
        if not repeated.all():
            kept.append(part[~repeated])
    return _one_per_time(joined(kept), name)


def _repeated_readings(new: Series, old: Series) -> Bools:
    first, last = (old.t_min.searchsorted(new.t_min + s * SAME_EVENT_MIN) for s in (-1, 1))
    return (last > first) & (new.t_min > old.t_min[0] - 0.9) & (new.t_min < old.t_min[-1] + 0.9)


def _disagree(new: Series, old: Series) -> bool:
    """Whether readings at the same times differ more than two sensors on one body do."""
    ratios = new.values / np.interp(new.t_min, old.t_min, old.values)
    return len(new) >= 6 and bool(np.quantile(np.abs(np.log(ratios)), 0.75) > 0.25)


def merged_basal(logs: Sequence[SourceLog]) -> Series:
    """A rate that is merely held past the end of its file yields to every other file."""
    pumps = [log for log in logs if len(log.basal_u_per_h)]
    pumps.sort(key=lambda log: log.basal_u_per_h.t_min[0])
    if len(pumps) < 2:
        return pumps[0].basal_u_per_h if pumps else Series()
    ends_min = [
        max(s.t_min.max() for s in (log.basal_u_per_h, *chain(*log.streams.values())) if len(s))
        for log in pumps
    ]
    layers = [log.basal_u_per_h for log in pumps]
    for index in np.flatnonzero(np.less(ends_min, max(ends_min))):
        held_min = np.array([ends_min[index] + 3 * basal.PULSE_MIN])
        layers[index] = basal.unknown_during(layers[index], held_min, np.array([np.inf]))
    return basal.overlay(*layers)


def _check_daily_totals(record: Record) -> None:
    """Part of a day on the pump counts at its mean rate, if it is 6 h or the whole record."""
    injections, rates = record.long_acting_u, record.basal_u_per_h
    names = list(map(record.long_acting_at, injections.t_min.tolist()))
    days_of = {name: long_acting_insulin(name).days_between for name in set(names)}
    daily_u = injections.values / [days_of[name] for name in names]
    doses = {"boluses": record.bolus_u, "long-acting insulin": Series(injections.t_min, daily_u)}
    if len(rates):
        edges_min = np.concatenate([record.span_min, rates.t_min, np.arange(*record.span_min, 60)])
        edges_min = np.unique(edges_min.clip(*record.span_min))
        basal_u = grid.basal_u(rates, edges_min)
        known_min = np.diff(edges_min) * ~np.isnan(basal_u)
        days = record.clock.wall_min(edges_min[:-1]) // MIN_PER_DAY
        day = np.unique(days, return_inverse=True)[1]
        least_min = np.clip(known_min.sum(), MIN_PER_H, _LEAST_KNOWN_MIN)
        share = np.bincount(day, known_min).clip(least_min)[day] / MIN_PER_DAY
        doses["pump basal"] = Series(edges_min[:-1], np.nan_to_num(basal_u) / share)
    for name, given in doses.items():
        if given.values.sum() <= _MOST_U_PER_DAY[name]:
            continue
        days = (record.clock.wall_min(given.t_min) // MIN_PER_DAY).astype(int)
        totals_u = np.bincount(days - days.min(), given.values)
        for over in np.flatnonzero(totals_u > _MOST_U_PER_DAY[name]):
            raise InputError(
                "impossible_value",
                f"{record.source}, on {(days.min() + over).astype('M8[D]')}: "
                f"{totals_u[over]:.0f} U a day of {name} is not believable (up to "
                f"{_MOST_U_PER_DAY[name]:g} is read). Look for a dose that was logged as a rate, "
                "repeated on every row, or in another unit.",
            )
