"""The period of a record that `since`, `until` and `last` choose, and `exclude`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Self

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.options import UNUSED_EXCLUSION
from dosefit.record.clock import END_OF_DAY, Clock
from dosefit.record.metrics import is_below
from dosefit.record.series import Boluses, Series
from dosefit.record.units import INSTANT_MIN, MIN_PER_DAY, MIN_PER_H

if TYPE_CHECKING:
    from dosefit.record.record import Record

Moment = str | date | datetime
Periods = Moment | Iterable[Moment | tuple[Moment, Moment]] | None

_MINUTES_IN = {"min": 1.0, "h": MIN_PER_H, "d": MIN_PER_DAY, "w": 7 * MIN_PER_DAY}
_LENGTH = re.compile(r"(\d+(?:\.\d+)?) *(min(?:utes?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)")
_MOST_STRAY_READINGS = 5
_RECENT_DAYS = 14


@dataclass(frozen=True, order=True)
class Excluded:
    """A period that nothing is learned from, with both of its ends. Its lows still count."""

    start_min: float
    end_min: float

    def label(self, clock: Clock) -> str:
        """As the option takes it: dates for whole days, and else times on the person's clock."""
        start, end = map(clock.to_datetime, (self.start_min, self.end_min))
        whole = start.time() == time.min and end.time() == END_OF_DAY
        form = "%Y-%m-%d" if whole else "%Y-%m-%dT%H:%M"
        return "..".join(dict.fromkeys([f"{start:{form}}", f"{end:{form}}"]))


def joined(periods: Iterable[Excluded]) -> tuple[Excluded, ...]:
    """In order of time, with those that touch or overlap as one."""
    apart: list[Excluded] = []
    for period in sorted(periods):
        if apart and period.start_min <= apart[-1].end_min + 10 * INSTANT_MIN:
            apart[-1] = Excluded(apart[-1].start_min, max(apart[-1].end_min, period.end_min))
        else:
            apart.append(period)
    return tuple(apart)


def within(periods: Sequence[Excluded], t_min: Floats) -> Bools:
    """Whether each time lies in one of the `joined` periods."""
    edges_min = [(p.start_min - INSTANT_MIN, p.end_min + INSTANT_MIN) for p in periods]
    return np.ravel(edges_min).searchsorted(t_min) % 2 == 1


@dataclass(frozen=True)
class Window:
    since: datetime | None = None
    until: datetime | None = None
    last_min: float | None = None
    exclude: tuple[tuple[datetime, datetime], ...] = ()

    @classmethod
    def parse(
        cls,
        since: Moment | None,
        until: Moment | None,
        last: str | timedelta | None,
        exclude: Periods = (),
    ) -> Self:
        """A date without a time stands for that whole day, at either end."""
        if since is not None and last is not None:
            raise InputError("bad_option", "`since` and `last` both set the start. Give only one.")
        return cls(
            None if since is None else parse_moment(since, "`since`", time.min),
            None if until is None else parse_moment(until, "`until`", END_OF_DAY),
            None if last is None else _minutes(last),
            tuple(map(_ends, [exclude] if isinstance(exclude, str | date) else exclude or ())),
        )

    def of(self, record: "Record") -> "Record":
        """The record's part in this window, with a note on what that leaves out."""
        if self.exclude:
            part = replace(self, exclude=()).of(self._with_exclusions(record))
            part.to_learn_from()  # refuses if nothing is left
            return part
        if self == Window():
            return record
        start_min, end_min = self._span_min(record)
        so_far = record.until(end_min + INSTANT_MIN)
        part = replace(_from(so_far, start_min), with_earlier=so_far.with_earlier or so_far)
        part = replace(part, with_later=record.with_later or (record if self.until else None))
        if not _glucose(part):
            raise NoAnswerError(
                "empty_window",
                f"{record.source} has no reading in the chosen period. Its readings run from "
                f"{_period(record)}: change `since`, `until` or `last`.",
            )
        if record.has_pump and not part.has_pump:  # unknown until its first rate, and not zero
            unknown = Series(np.array(part.span_min[:1]), np.array([np.nan]))
            part = replace(part, basal_u_per_h=unknown)
        clock = record.clock.during(
            np.max(record.clock.offsets_min.t_min[:1], initial=start_min), end_min
        )
        return replace(part, clock=clock, notes=(_note(record, part, start_min), *record.notes))

    def _with_exclusions(self, record: "Record") -> "Record":
        """A period without a reading is most often a mistyped date, so a note names it."""
        periods, notes = list(record.excluded), []
        for ends in self.exclude:
            period = Excluded(*map(record.clock.to_minutes, ends))
            if any(within([period], series.t_min).any() for series in _glucose(record)):
                periods.append(period)
            else:
                notes.append(f"{UNUSED_EXCLUSION} {period.label(record.clock)}.")
        excluded = joined(periods)
        earlier = record.with_earlier and replace(record.with_earlier, excluded=excluded)
        notes += record.notes
        return replace(record, excluded=excluded, with_earlier=earlier, notes=tuple(notes))

    def _span_min(self, record: "Record") -> tuple[float, float]:
        """Both ends are included. `last` counts back from `until`, or from the last reading."""
        start_min = record.clock.to_minutes(self.since) if self.since else -math.inf
        end_min = record.clock.to_minutes(self.until) if self.until else math.inf
        if start_min > end_min:
            raise InputError("bad_option", "`since` is later than `until`. Swap them.")
        if self.last_min:
            from_min = end_min if self.until else _last_reading_min(record)
            start_min = from_min - self.last_min + 2 * INSTANT_MIN
        return start_min, end_min


def _from(record: "Record", start_min: float) -> "Record":
    """Insulin that is being delivered at `start_min` counts from then on."""
    streams = record.streams_between(start_min - INSTANT_MIN, math.inf)
    rates, boluses = record.basal_u_per_h, record.bolus_u
    start_min = float(np.round(start_min * 60) / 60)  # a whole second, for the plain table
    if len(streams["basal_u_per_h"]) < len(rates):
        t_min = np.append(start_min, rates.t_min[rates.t_min > start_min])
        streams["basal_u_per_h"] = Series(t_min, rates.held_at(t_min))
    later = streams["bolus_u"]
    earlier = boluses[: len(boluses) - len(later)]
    left_min = np.minimum(earlier.t_min - start_min, 0) + earlier.duration_min
    running, left_min = earlier[left_min > 0], left_min[left_min > 0]
    streams["bolus_u"] = Boluses(
        np.append(np.full(len(running), start_min), later.t_min),
        np.append(running.values * left_min / running.duration_min, later.values),
        np.append(left_min, later.duration_min),
    )
    kept_min = set(streams["long_acting_u"].t_min.tolist())
    others = {t_min: name for t_min, name in record.other_long_acting.items() if t_min in kept_min}
    remarks = tuple(remark for remark in record.remarks if remark.t_min >= start_min - INSTANT_MIN)
    return replace(record, **streams, other_long_acting=others, remarks=remarks)


def _glucose(record: "Record") -> list[Series]:
    return [series for series in (record.sensor_mmol_l(), record.meter_mmol_l) if len(series)]


def _last_reading_min(record: "Record") -> float:
    sensor, meter = record.sensor_mmol_l(), record.meter_mmol_l
    ends_min = [last_dense_time_min(sensor.t_min)] if len(sensor) else []
    return max([*ends_min, *meter.t_min[-1:]])


def _period(record: "Record") -> str:
    return " to ".join(record.clock.when(t_min) for t_min in record.span_min)


def _note(whole: "Record", part: "Record", start_min: float) -> str:
    kept, given = (sum(map(len, _glucose(record))) for record in (part, whole))
    before_min = start_min - _RECENT_DAYS * MIN_PER_DAY, start_min - 2 * INSTANT_MIN
    lows = sum(is_below(series.between(*before_min).values).sum() for series in _glucose(whole))
    note = f"Only the chosen period is used: {kept:,} of {given:,} readings, {_period(part)}."
    if lows:
        note += f" Low readings left out in the {_RECENT_DAYS} days before it: {lows}."
    return note


def last_dense_time_min(t_min: Floats) -> float:
    """The last of a sensor's times, but for a few stray ones that lie days after the others."""
    recent_min = t_min[-_MOST_STRAY_READINGS - 2 :]
    gaps = np.flatnonzero(np.diff(recent_min) > MIN_PER_DAY)
    return float(recent_min[gaps[0] if len(gaps) and gaps[0] > 0 else -1])


def parse_moment(value: Moment, option: str, time_of_day: time) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.combine(date.fromisoformat(text), time_of_day)
        return datetime.fromisoformat(text)
    except ValueError:
        message = f"{option} {text}: write it as 2025-03-14 or 2025-03-14T08:30."
        raise InputError("bad_option", message) from None


def _ends(period: Moment | tuple[Moment, Moment]) -> tuple[datetime, datetime]:
    given = period.split("..") if isinstance(period, str) else period
    ends: list[Moment] = [*given] if isinstance(given, list | tuple) else [given]
    if len(ends) not in (1, 2) or "" in ends:
        message = f"`exclude` {period}: write it as 2025-03-14 or 2025-03-14..2025-03-16."
        raise InputError("bad_option", message)
    start = parse_moment(ends[0], "`exclude`", time.min)
    end = parse_moment(ends[-1], "`exclude`", END_OF_DAY)
    if start.replace(tzinfo=start.tzinfo or end.tzinfo) >= end.replace(
        tzinfo=end.tzinfo or start.tzinfo
    ):
        message = f"`exclude` {period}: give a date, or FROM..TO with the earlier one first."
        raise InputError("bad_option", message)
    return start, end


def _minutes(length: str | timedelta) -> float:
    minutes = 0.0
    if isinstance(length, timedelta):
        minutes = length / timedelta(minutes=1)
    elif parts := _LENGTH.fullmatch(str(length).strip().lower()):
        minutes = float(parts[1]) * next(
            n for u, n in _MINUTES_IN.items() if parts[2].startswith(u)
        )
    if not minutes > 0:
        raise InputError("bad_option", f"`last` {length}: give a length such as 14d, 36h or 2w.")
    return minutes
