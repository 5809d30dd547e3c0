"""A pump's schedules: as an export lists them, or as its boluses and rates reveal them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import basal
from dosefit.record import Clock, PumpSettings, Series
from dosefit.record.units import MIN_PER_DAY

STEP_MIN = 30.0
"""Pumps change a setting on the hour or the half hour."""
RECENT_MIN = 14 * MIN_PER_DAY
_LOOPS = re.compile(
    r"(?i)cam ?(aps|diab)|(open|android) ?aps|loopkit|diabeloop|control.?iq|omnipod\S{0,6} ?5\b"
    r"|twiist|smartguard|\b(loop|trio|[ai]aps|freeaps|dblg\d|ilet)\b"
)
_CLOCK = re.compile(r"(?i)(?:(\d) days?, )?(\d{1,3}):(\d\d)(?::(\d\d))?(?:\s*([ap])m)?")
_SCHEDULES = ("basal_u_per_h", "carb_ratio_g_per_u", "correction_mmol_l_per_u")


def clock_minutes(text: str) -> float:
    """Of a time of day or a duration as exports write them: 1:30, 1:30:00 PM, "1 day, 1:30:00"."""
    if not (found := _CLOCK.fullmatch(text.strip())):
        return np.nan
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[:4])
    hours = hours % 12 + 12 * (found[5].lower() == "p") if found[5] else hours + 24 * days
    return hours * 60 + minutes + seconds / 60


def listed(minute_of_day: Floats, values: Floats, positive: bool = True) -> Series | None:
    """None if a step is unreadable. The day's last value runs on past midnight."""
    fits = np.isfinite(minute_of_day + values) & (values > 0 if positive else values >= 0)
    if not len(values) or not fits.all():
        return None
    steps = basal.steps(minute_of_day % MIN_PER_DAY, values)
    return basal.changes(
        basal.steps(np.append(0, steps.t_min), np.append(steps.values[-1], steps.values))
    )


def revealed(t_min: Floats, values: Floats, clock: Clock) -> Series | None:
    """From the values in use at some times. A gap is filled only if both its ends agree."""
    seen = (values > 0) & ~np.isnan(t_min)
    if not seen.any():
        return None
    recent = seen & (t_min >= t_min[seen].max() - RECENT_MIN)
    used = basal.steps(t_min[recent], values[recent])[::-1]
    slots = (clock.minute_of_day(used.t_min) // STEP_MIN).astype(int)
    day, replaced = np.full(int(MIN_PER_DAY / STEP_MIN), np.nan), set()
    last_seen = np.zeros(len(day), int)
    for age, (slot, value) in enumerate(zip(slots, used.values, strict=True)):
        if np.isnan(day[slot]) and value not in replaced:
            day[slot], last_seen[slot] = value, age
        elif day[slot] != value and not np.isnan(day[slot]):
            # The setting was changed, so this value is out of date wherever it is older than that.
            replaced.add(value)
            day[(day == value) & (last_seen > last_seen[slot])] = np.nan
    known = np.flatnonzero(~np.isnan(day))
    after = known.searchsorted(np.arange(len(day)))
    ends = day[known[after - 1]], day[known[after % len(known)]]
    day = np.where(np.isnan(day) & (ends[0] == ends[1]), ends[0], day)
    return basal.changes(Series(np.arange(0, MIN_PER_DAY, STEP_MIN, dtype=np.float64), day))


def names_a_loop(device: str) -> bool:
    """Whether the name of a device or an app is that of a closed loop."""
    return _LOOPS.search(device[:2000]) is not None


def shown_by_rates(rates: Series) -> list[PumpSettings]:
    """A closed loop, from the days on which no schedule could have given so many rates."""
    known = rates[~np.isnan(rates.values)]
    if not len(known):
        return []
    known = known[np.diff(known.values, prepend=np.nan) != 0]
    days = np.split(known.values, np.flatnonzero(np.diff(known.t_min // MIN_PER_DAY)) + 1)
    # Pulses of a fixed size make an even rate look restless, but with few values.
    looping = [len(day) > MIN_PER_DAY / STEP_MIN and len(set(day)) > 10 for day in days[-14:]]
    is_loop = 2 * sum(looping) >= len(looping)
    return [PumpSettings(as_of_min=known.t_min[-1], closed_loop=True)] if is_loop else []


def latest(settings: Sequence[PumpSettings]) -> PumpSettings | None:
    """The newest settings, with what they lack from others of the two weeks before."""
    if not settings:
        return None
    newest, *older = sorted(settings, key=lambda s: -s.as_of_min)
    for other in older:
        if other.as_of_min >= newest.as_of_min - RECENT_MIN:
            lacking = {n: getattr(other, n) for n in _SCHEDULES if getattr(newest, n) is None}
            newest = replace(newest, closed_loop=newest.closed_loop or other.closed_loop, **lacking)
    return newest
