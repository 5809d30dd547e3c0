"""A record's lows, whether the sensor, a finger-stick or a note shows them, and their alerts."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from dosefit.core.results import Alert
from dosefit.record.metrics import EVENT_MIN, events, is_below, minutes_of_each
from dosefit.record.record import Record
from dosefit.record.remarks import reported_lows
from dosefit.record.units import LOW_MMOL_L, METER_RANGE_MMOL_L, MIN_PER_H, VERY_LOW_MMOL_L

SeenBy = Literal["sensor", "meter", "note"]

_FOLLOWED_WITHIN_MIN, _GRID_MIN = 12.5, 5
_VERY_LOW_IN_ALL_MIN = 30
_NOTED_WITHIN_MIN = 12 * MIN_PER_H
_MOST_NAMED, _LONGEST_QUOTE = 3, 200


class Low(NamedTuple):
    start_min: float
    end_min: float
    lowest_min: float
    mmol_l: float
    """The lowest reading. NaN if a note gives no number."""
    seen_by: SeenBy
    """A note has the time of its row, which may not be the low's."""
    serious: bool
    note: str = ""


def all_lows(record: Record, since_min: float = -np.inf) -> list[Low]:
    """The sensor's consensus events and the lows outside them, each once and in order of time."""
    lows: list[Low] = []
    for low in sorted([*_events(record, LOW_MMOL_L), *_single(record)], key=_start_min):
        last = lows[-1] if lows else None
        reach_min = MIN_PER_H if last and last.seen_by == low.seen_by == "meter" else EVENT_MIN
        if last is None or low.start_min - last.end_min >= reach_min:
            lows.append(low)
            continue
        whole = low if low.end_min > low.start_min else last  # an event keeps its own times
        lowest = min(last, low, key=lambda one: one.mmol_l)
        lows[-1] = whole._replace(
            end_min=whole.end_min if whole.seen_by == "sensor" else low.end_min,
            lowest_min=lowest.lowest_min,
            mmol_l=lowest.mmol_l,
            serious=last.serious or low.serious,
        )
    measured = np.reshape([(low.start_min, low.end_min, low.mmol_l) for low in lows], (-1, 3)).T
    for low in _noted(record):
        same = (measured[0] - MIN_PER_H < low.start_min) & ~(low.mmol_l < measured[2])
        same &= low.start_min < measured[1] + _NOTED_WITHIN_MIN
        if not (same & is_below(measured[2], VERY_LOW_MMOL_L) if low.serious else same).any():
            lows.append(low)
    return sorted((low for low in lows if low.end_min >= since_min), key=_start_min)


def serious_lows(record: Record, since_min: float) -> list[Low]:
    """Those under 3.0 mmol/L or noted as severe, in order of time."""
    lows = list(_events(record, VERY_LOW_MMOL_L))
    # Glucose that keeps crossing 3.0 mmol/L makes no event under it, however long it does so.
    for others in (_events(record, LOW_MMOL_L), _single(record)):
        spans = np.reshape([low[:2] for low in lows], (-1, 2)) + np.array([-_GRID_MIN, _GRID_MIN])
        lows += [
            low
            for low in others
            if low.serious
            and not (
                low.seen_by == "sensor"
                and ((spans[:, 0] <= low.end_min) & (low.start_min < spans[:, 1])).any()
            )
        ]
    lows += [low for low in _noted(record) if low.serious]
    return sorted((low for low in lows if low.end_min >= since_min), key=_start_min)


def serious_low_alerts(record: Record, serious: Sequence[Low]) -> list[Alert]:
    if not serious:
        return []
    message = (
        f"Glucose was dangerously low: {_listed(serious, record)}. Tell the clinic, and raise "
        "no dose around that time of day until the cause is known."
    )
    return [Alert(code="serious_low", message=message)]


def later_low_alerts(record: Record) -> list[Alert]:
    """Of the lows that `until` leaves out."""
    if (whole := record.with_later) is None:
        return []
    after_min = max([record.span_min[1], *(note.t_min for note in record.remarks[-1:])]) + 0.01
    if serious := serious_lows(whole, after_min):
        lows = f"dangerously low: {_listed(serious, record)}"
    elif later := all_lows(whole, after_min):
        times = "once, at" if len(later) == 1 else f"{len(later)} times, last at"
        lows = f"low {times} {whole.clock.when(later[-1].start_min)}"
    else:
        return []
    message = (
        f"After the chosen period, glucose was {lows}. This answer does not count that, so run "
        "it without `until` before any change."
    )
    return [Alert(code="later_lows", message=message)]


def _start_min(low: Low) -> float:
    return low.start_min


def _events(record: Record, threshold_mmol_l: float) -> Iterator[Low]:
    sensor = record.sensor_mmol_l()
    found = events(sensor, threshold_mmol_l)
    very_low_min = minutes_of_each(sensor.t_min) * is_below(sensor.values, VERY_LOW_MMOL_L)
    for start_min, end_min in zip(found.start_min.tolist(), found.end_min.tolist(), strict=True):
        first, last = sensor.t_min.searchsorted([start_min - _GRID_MIN, end_min + _GRID_MIN])
        at = first + sensor.values[first : max(last, first + 1)].argmin()
        serious = very_low_min[first:last].sum() >= _VERY_LOW_IN_ALL_MIN
        serious |= threshold_mmol_l == VERY_LOW_MMOL_L
        lowest = float(sensor.t_min[at]), float(sensor.values[at])
        yield Low(start_min, end_min, *lowest, "sensor", bool(serious))


def _single(record: Record) -> Iterator[Low]:
    """The readings that count by themselves. Where none soon follows, a low may have gone on."""
    sensor = record.sensor_mmol_l()
    counts = np.diff(sensor.t_min, append=np.inf) > _FOLLOWED_WITHIN_MIN
    counts &= is_below(sensor.values, VERY_LOW_MMOL_L)
    counts |= np.isin(sensor.t_min, [*record.out_of_range.t_min, *sensor.t_min[-1:]])
    streams = sensor[counts], record.meter_mmol_l, record.other_unit_mmol_l
    for readings in streams:
        low = readings[is_below(readings.values)]
        serious = is_below(low.values, VERY_LOW_MMOL_L).tolist()
        for t, mmol_l, very in zip(low.t_min.tolist(), low.values.tolist(), serious, strict=True):
            yield Low(t, t, t, mmol_l, "sensor" if readings is streams[0] else "meter", very)


def _noted(record: Record) -> Iterator[Low]:
    for t, mmol_l, severe, text in reported_lows(record):
        yield Low(t, t, t, mmol_l, "note", severe or mmol_l < VERY_LOW_MMOL_L, text)


def _listed(lows: Sequence[Low], record: Record) -> str:
    """The latest first, and the lowest whenever it was."""
    whole = record.with_later or record.with_earlier or record

    def one(low: Low) -> str:
        when = whole.clock.when(low.start_min)
        if low.seen_by == "note":
            return f'see the note "{low.note[:_LONGEST_QUOTE]}" of {when[:10]}'
        shown = "LO" if low.mmol_l == METER_RANGE_MMOL_L[0] else record.unit.show(low.mmol_l)
        if low.seen_by == "meter":
            mistyped = low.start_min in whole.other_unit_mmol_l.t_min
            return f"{shown} on a finger-stick at {when}{' (typed in the other unit)' * mistyped}"
        shown = "under " * (low.lowest_min in whole.out_of_range.t_min) + shown
        if minutes := low.end_min - low.start_min:
            return f"{shown} on the sensor, in a spell of {minutes:.0f} minutes from {when}"
        return f"{shown} on the sensor at {when}"

    lowest = min(reversed(lows), key=lambda low: 0 if low.seen_by == "note" else low.mmol_l)
    others = [low for low in lows if low is not lowest][1 - _MOST_NAMED :]
    named = sorted([lowest, *others], key=_start_min, reverse=True)
    more = len(lows) - len(named)
    return "; ".join(map(one, named)) + f"; and {more} more" * bool(more)
