"""The period of a record that `--since`, `--until` and `--last` choose."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.record.clock import Clock
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

Moment = str | date | datetime

_MINUTES_IN = {"min": 1.0, "h": MIN_PER_H, "d": MIN_PER_DAY, "w": 7 * MIN_PER_DAY}
_LENGTH = re.compile(r"(\d+(?:\.\d+)?) *(min(?:utes?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)")
_INSTANT_MIN = 1e-4  # shorter than any device's tick, and longer than the rounding of a time
_MOST_STRAY_READINGS = 5


@dataclass(frozen=True)
class Window:
    since: datetime | None = None
    until: datetime | None = None
    last_min: float | None = None

    @classmethod
    def parse(
        cls, since: Moment | None, until: Moment | None, last: str | timedelta | None
    ) -> Self:
        """A date without a time stands for that whole day, at either end."""
        if since is not None and last is not None:
            raise InputError("bad_option", "--since and --last both set the start. Give only one.")
        return cls(
            None if since is None else _moment(since, "--since", time.min),
            None if until is None else _moment(until, "--until", time(23, 59, 59, 990_000)),
            None if last is None else _minutes(last),
        )

    def span_min(self, clock: Clock, last_reading_min: float) -> tuple[float, float]:
        """Both ends are included. `last` counts back from `until`, or from the last reading."""
        start_min = clock.to_minutes(self.since) - _INSTANT_MIN if self.since else -math.inf
        end_min = clock.to_minutes(self.until) + _INSTANT_MIN if self.until else math.inf
        if start_min > end_min:
            raise InputError("bad_option", "--since is later than --until. Swap them.")
        if self.last_min:
            start_min = (end_min if self.until else last_reading_min) - self.last_min + _INSTANT_MIN
        return start_min, end_min


def last_dense_time_min(t_min: Floats) -> float:
    """The last of a sensor's times, but for a few stray ones that lie days after the others."""
    recent_min = t_min[-_MOST_STRAY_READINGS - 2 :]
    gaps = np.flatnonzero(np.diff(recent_min) > MIN_PER_DAY)
    return float(recent_min[gaps[0] if len(gaps) and gaps[0] > 0 else -1])


def _moment(value: Moment, option: str, time_of_day: time) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.combine(date.fromisoformat(text), time_of_day)
        return datetime.fromisoformat(text)
    except ValueError:
        message = f"{option} {text}: write it as 2025-03-14 or 2025-03-14T08:30."
        raise InputError("bad_option", message) from None


def _minutes(length: str | timedelta) -> float:
    minutes = 0.0
    if isinstance(length, timedelta):
        minutes = length / timedelta(minutes=1)
    elif parts := _LENGTH.fullmatch(str(length).strip().lower()):
        minutes = float(parts[1]) * next(
            n for u, n in _MINUTES_IN.items() if parts[2].startswith(u)
        )
    if not minutes > 0:
        raise InputError("bad_option", f"--last {length}: give a length such as 14d, 36h or 2w.")
    return minutes
