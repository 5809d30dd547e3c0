"""Times of day, and how a record's minutes relate to the clock on the person's wall."""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.wording import wall_time
from dosefit.record.series import Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

BEDTIME_MIN = 22 * MIN_PER_H
"""When an injection is taken to be, if nothing gives its time."""
END_OF_DAY = time(23, 59, 59, 990_000)
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")
_EPOCH = datetime(1970, 1, 1)


def minute_of_day(given: object) -> float:
    """Of H:MM, HH:MM or a `time`. Anything else is a `ValueError`."""
    text = f"{given:%H:%M}" if isinstance(given, time) else str(given)
    if not (parts := TIME_OF_DAY.fullmatch(text)):
        raise ValueError(f'{text!r:.40} is no time of day. Write it like "22:00"')
    return int(parts[1]) * MIN_PER_H + int(parts[2])


def time_of_day(minute: float) -> str:
    """HH:MM. The day's end is 24:00."""
    return "{:02}:{:02}".format(*divmod(round(minute), 60))


def clock_time(given: object) -> str:
    """A time of day as it is typed, checked and written as HH:MM."""
    return time_of_day(minute_of_day(given))


def clock_difference(later: Any, other: Any, period: float = MIN_PER_DAY) -> Any:
    """How much later in the day, up to half of it either way, also of arrays.

    For hours, `period` is 24.
    """
    return (later - other + period / 2) % period - period / 2


@dataclass(frozen=True)
class Clock:
    """Times are minutes since 1970-01-01: in UTC if the zone is known, else on the wall clock.

    `offsets_min` holds the person's offset from UTC from each time on (the first also applies
    before its time), and is empty when the zone is unknown.
    """

    offsets_min: Series = field(default_factory=Series)
    inferred: bool = field(default=False, compare=False)
    """Whether the input's own times are in UTC, and the offsets come from its settings."""

    @property
    def has_zone(self) -> bool:
        return len(self.offsets_min) > 0

    def offset_min(self, t_min: Floats) -> Floats:
        if not self.has_zone:
            return np.zeros_like(t_min)
        changes_min = self.offsets_min.t_min[1:]
        return self.offsets_min.values[changes_min.searchsorted(t_min, side="right")]

    def wall_min(self, t_min: Floats) -> Floats:
        """Minutes since 1970 as the person's own clock counts them."""
        return t_min + self.offset_min(t_min) if self.has_zone else t_min.copy()

    def minute_of_day(self, t_min: Floats) -> Floats:
        return self.wall_min(t_min) % MIN_PER_DAY

    def to_datetime(self, t_min: float) -> datetime:
        """The person's local time, with an offset only if the zone is known."""
        moment = _EPOCH + timedelta(milliseconds=round(t_min * 60_000))
        if not self.has_zone:
            return moment
        offset = timedelta(minutes=self.offset_min(np.array([t_min]))[0])
        return moment.replace(tzinfo=UTC).astimezone(timezone(offset))

    def when(self, t_min: float) -> str:
        """The local date and time, as messages give them."""
        return wall_time(self.to_datetime(t_min))

    def to_datetimes(self, t_min: Floats) -> list[datetime]:
        """`to_datetime` for many times at once."""
        offsets_min = self.offset_min(t_min)
        moments = np.rint((t_min + offsets_min) * 60_000).astype("datetime64[ms]").tolist()
        if not self.has_zone:
            return moments
        zones = {offset: timezone(timedelta(minutes=offset)) for offset in set(offsets_min)}
        return [m.replace(tzinfo=zones[o]) for m, o in zip(moments, offsets_min, strict=True)]

    def to_minutes(self, moment: datetime) -> float:
        """The inverse of `to_datetime`. A time without an offset is the person's local time."""
        wall_min = np.array([(moment.replace(tzinfo=None) - _EPOCH) / timedelta(minutes=1)])
        offset = moment.utcoffset()
        if offset is not None and self.has_zone:
            return float(wall_min[0] - offset / timedelta(minutes=1))
        return float(self.from_wall(wall_min)[0])

    def day_start_min(self, day: date) -> float:
        return self.to_minutes(datetime.combine(day, time.min))

    def from_wall(self, wall_min: Floats) -> Floats:
        """The inverse of `wall_min`, for times in the order in which they were logged.

        The hour that is repeated when clocks go back is told apart by the step back in the log.
        A time that occurs in it only once is taken as the first of the two.
        """
        if not self.has_zone:
            return wall_min.copy()
        if len(self.offsets_min) == 1:
            return wall_min - self.offset_min(wall_min)
        changes_min, offsets_min = self.offsets_min.t_min[1:], self.offsets_min.values
        before = (changes_min + offsets_min[:-1]).searchsorted(wall_min, side="right")
        after = (changes_min + offsets_min[1:]).searchsorted(wall_min, side="right")
        period = np.minimum(before, after)
        direction = -1 if np.nansum(np.sign(np.diff(wall_min))) < 0 else 1
        repeated = np.flatnonzero(after > before)
        for run in np.split(repeated, np.flatnonzero(np.diff(repeated) > 1) + 1):
            rows = run[::direction]
            period[rows[_second_pass(wall_min[rows])]] += 1
        return wall_min - offsets_min[period]

    def during(self, start_min: float, end_min: float) -> "Clock":
        """The same clock without the changes outside a span."""
        if not self.has_zone:
            return self
        changes_min = self.offsets_min.t_min[1:]
        t_min = np.append(
            start_min, changes_min[(changes_min > start_min) & (changes_min <= end_min)]
        )
        return Clock(Series(t_min, self.offset_min(t_min)), self.inferred)


def _second_pass(wall_min: Floats) -> Bools:
    """Which of a repeated hour's times, oldest first, belong to its second pass."""
    steps_min = np.diff(wall_min, prepend=-np.inf)
    back, tied = steps_min < -10, steps_min == 0
    if (steps_min >= 0).all():  # sorted by the clock: the two passes alternate
        return tied & (tied.sum() >= max(2, len(tied) // 3))
    return (back.cumsum() == 1) & (back.sum() == 1)  # shuffled rows tell nothing
