"""What the user says about an input, checked once."""

import functools
import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from dosefit.core.errors import InputError
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record import Clock, Series
from dosefit.record.units import MIN_PER_DAY

DATE_ORDERS = ("dmy", "mdy", "ymd")
_ZONE_RULES_DAYS = range(0, 130 * 365, 7)  # from 1970 on; no zone changes twice in a week


@dataclass(frozen=True)
class Options:
    zone: Clock = field(default_factory=Clock)
    date_order: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    insulin: str | None = None
    long_acting: str | None = None
    insulin_as_written: str = ""
    long_acting_as_written: str = ""


def checked_options(
    timezone: str | None = None,
    date_order: str | None = None,
    columns: Mapping[str, str] | None = None,
    insulin: str | None = None,
    long_acting: str | None = None,
) -> Options:
    if date_order and date_order.lower() not in DATE_ORDERS:
        raise InputError("bad_option", f"`date_order` {date_order}: use dmy, mdy or ymd.")
    zone = named_zone(timezone) if timezone else Clock()
    if zone is None:
        raise InputError(
            "unknown_timezone", f"{timezone!r} is no time zone. Use a name such as Europe/Berlin."
        )
    return Options(
        zone,
        date_order.lower() if date_order else None,
        columns or {},
        fast_insulin(insulin).name if insulin else None,
        long_acting_insulin(long_acting).name if long_acting else None,
        insulin or "",
        long_acting or "",
    )


@functools.lru_cache(maxsize=32)
def named_zone(name: str) -> Clock | None:
    """A fixed offset such as +02:00, or a tz database zone in any case (Loop writes ETC/GMT+5)."""
    if fixed := re.fullmatch(r"(?:UTC)?([+-])(0?\d|1[0-4]):([0-5]\d)", name):
        minutes_east = float(f"{fixed[1]}{int(fixed[2]) * 60 + int(fixed[3])}")
        return Clock(Series(np.zeros(1), np.array([minutes_east])))
    key = _zone_names().get(name.strip().lower())
    if key is None:
        return None
    zone = ZoneInfo(key)

    def offset_min(t_min: int) -> float:
        offset = datetime.fromtimestamp(t_min * 60, zone).utcoffset() or timedelta()
        return offset / timedelta(minutes=1)

    samples = [day * int(MIN_PER_DAY) for day in _ZONE_RULES_DAYS]
    offsets = list(map(offset_min, samples))
    changes = {0: offsets[0]}
    for step in np.flatnonzero(np.diff(offsets)):
        minutes, new = range(samples[step], samples[step + 1] + 1), offsets[step + 1]
        changes[minutes[bisect_left(minutes, True, key=lambda t: offset_min(t) == new)]] = new
    return Clock(Series(np.array(list(changes), float), np.array(list(changes.values()))))


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
