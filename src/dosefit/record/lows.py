"""The one definition of a low, whether a sensor, a finger-stick or a note shows it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.results import Alert
from dosefit.record.metrics import EVENT_MIN, SLOWEST_SENSOR_MIN, events, is_below
from dosefit.record.record import Record
from dosefit.record.remarks import quoted, reported_lows
from dosefit.record.series import Series
from dosefit.record.units import METER_RANGE_MMOL_L, MIN_PER_H, VERY_LOW_MMOL_L

SeenBy = Literal["sensor", "meter", "note"]

STICK_CHECK_MIN = 20
_FOLLOWED_WITHIN_MIN, _GRID_MIN = 12.5, 5
_NOTED_WITHIN_MIN = 12 * MIN_PER_H
_STEPS_IN_A_STRETCH, _MOST_NAMED = 63, 3
_RAISE_NO_DOSE = (
    "Tell the clinic, and raise no dose around that time of day until the cause is known."
)


class Low(NamedTuple):
    """A finger-stick under 3.9 mmol/L, 15 minutes of a sensor under it, or a note of a low."""

    start_min: float
    """A note has the time of its row, which may not be the low's."""
    last_min: float
    lowest_min: float
    mmol_l: float
    """The lowest reading. NaN if a note gives no number."""
    seen_by: SeenBy
    very_low: bool
    """Under 3.0 mmol/L, on a sensor for 15 minutes in all, or noted as severe."""
    minutes: float = 0.0
    overruled: bool = False
    """A sensor's low during which a finger-stick was not low."""
    note: str = ""

    @property
    def by_sensor(self) -> bool:
        return self.seen_by == "sensor"

    @property
    def end_min(self) -> float:
        return self.start_min + self.minutes


def find_lows(record: Record, first_min: float = -np.inf) -> list[Low]:
    """In order of time. A low that is seen in two ways is there twice."""
    lows = _on_sensor(record, first_min)
    for sticks in filter(len, (record.meter_mmol_l, record.other_unit_mmol_l)):
        lows += _one_by_one(sticks.between(first_min, np.inf), "meter")
    for t, mmol_l, severe, text in reported_lows(record):
        if t >= first_min:
            lows.append(Low(t, t, t, mmol_l, "note", severe or mmol_l < VERY_LOW_MMOL_L, note=text))
    return sorted(lows, key=_start_min)


def _one_by_one(readings: Series, seen_by: SeenBy) -> Iterator[Low]:
    for row in is_below(readings.values).nonzero()[0].tolist():
        t, very_low = readings.t_min.item(row), is_below(readings.values[row], VERY_LOW_MMOL_L)
        yield Low(t, t, t, readings.values.item(row), seen_by, bool(very_low))


def _on_sensor(record: Record, first_min: float) -> list[Low]:
    """Each reading stands for one interval, and a low ends after 15 minutes back in range."""
    sensor = record.sensor_mmol_l().between(first_min, np.inf)
    if not (is_low := is_below(sensor.values)).any():
        return []
    t_min, mmol_l = sensor.t_min[is_low], sensor.values[is_low]
    each_min = _intervals_min(record.glucose_mmol_l.between(first_min, np.inf).t_min, t_min)
    apart = t_min[1:] - t_min[:-1] > EVENT_MIN + each_min[1:] - 1
    firsts = np.flatnonzero(np.append(True, apart))
    lasts = np.append(firsts[1:], len(t_min)) - 1
    minutes = (t_min[lasts] - t_min[firsts] + each_min[lasts]).round()
    very_low = np.add.reduceat(each_min * is_below(mmol_l, VERY_LOW_MMOL_L), firsts) > EVENT_MIN - 1
    lowest = np.lexsort((mmol_l, np.append(0, apart.cumsum())))[firsts]
    # A finger-stick in range, during the low or just before it, speaks against the sensor.
    fine_min = record.meter_mmol_l.t_min[~is_below(record.meter_mmol_l.values)]
    before_min = t_min[firsts] - STICK_CHECK_MIN
    overruled = fine_min.searchsorted(t_min[lasts], "right") > fine_min.searchsorted(before_min)
    columns = *t_min[np.array([firsts, lasts, lowest])], mmol_l[lowest], very_low, minutes
    rows = zip(*(x[minutes >= EVENT_MIN].tolist() for x in (*columns, overruled)), strict=True)
    return [Low(start, last, at, g, "sensor", *more) for start, last, at, g, *more in rows]


def _intervals_min(sensor_min: Floats, t_min: Floats) -> Floats:
    """The sensor's usual step at each time, or at its end if that is longer.

    It is the median of a stretch of steps, counted back from the end, since sensors are changed.
    """
    if len(sensor_min) < 2:
        return np.full(len(t_min), SLOWEST_SENSOR_MIN)
    steps_min, count = np.diff(sensor_min)[::-1], min(len(sensor_min) - 1, _STEPS_IN_A_STRETCH)
    stretches = steps_min[: len(steps_min) // count * count].reshape(-1, count)
    usual_min = np.sort(stretches)[:, count // 2].clip(max=SLOWEST_SENSOR_MIN)
    own = (len(steps_min) - sensor_min.searchsorted(t_min)) // count
    return np.maximum(usual_min.take(own, mode="clip"), usual_min[0])


def distinct_lows(record: Record, since_min: float = -np.inf) -> list[Low]:
    """Each low once, for a review, and with the sensor's readings that may hide one."""
    found, lows = find_lows(record), list[Low]()
    measured = [low for low in found if low.seen_by != "note"]
    for low in sorted([*measured, *_one_by_one(_doubtful(record), "sensor")], key=_start_min):
        if lows and _goes_on(lows[-1], low):
            lows[-1] = _joined(lows[-1], low)
        else:
            lows.append(low)
    starts_min, ends_min, mmol_l = np.reshape(
        [(low.start_min, low.end_min, low.mmol_l) for low in lows], (-1, 3)
    ).T
    for note in (low for low in found if low.seen_by == "note"):
        # A note may be written hours later. It is news if no reading was as low as it says.
        same = (starts_min - MIN_PER_H < note.start_min) & ~(note.mmol_l < mmol_l)
        if note.very_low or not (same & (note.start_min < ends_min + _NOTED_WITHIN_MIN)).any():
            lows.append(note)
    return sorted((low for low in lows if low.end_min >= since_min), key=_start_min)


def _goes_on(last: Low, low: Low) -> bool:
    if last.seen_by == low.seen_by == "meter":
        return low.start_min - last.end_min < MIN_PER_H
    # A sensor's spell brings its own start, which must not hide much earlier finger-sticks.
    from_min = last.start_min if low.minutes and not last.by_sensor else last.end_min
    return low.start_min - from_min < EVENT_MIN


def _joined(last: Low, low: Low) -> Low:
    """A sensor's spell keeps its own times, but lasts until the last very low reading."""
    whole = low if low.minutes and not (last.by_sensor and last.minutes) else last
    extends = low.minutes or low.very_low or not whole.by_sensor
    end_min = max(whole.end_min, low.end_min) if extends else whole.end_min
    lowest = min(last, low, key=lambda one: one.mmol_l)
    return whole._replace(
        minutes=end_min - whole.start_min,
        lowest_min=lowest.lowest_min,
        mmol_l=lowest.mmol_l,
        very_low=last.very_low or low.very_low,
    )


def _doubtful(record: Record) -> Series:
    """The last reading, each Low, and those under 3.0 that may have lasted 15 minutes unseen."""
    sensor = record.sensor_mmol_l()
    between = events(sensor, VERY_LOW_MMOL_L)
    edges_min = np.c_[between.start_min - _GRID_MIN, between.end_min].ravel()
    counts = np.diff(sensor.t_min, append=np.inf) > _FOLLOWED_WITHIN_MIN
    counts |= edges_min.searchsorted(sensor.t_min) % 2 == 1  # between a start and its end
    counts &= is_below(sensor.values, VERY_LOW_MMOL_L)
    return sensor[counts | np.isin(sensor.t_min, [*record.out_of_range.t_min, *sensor.t_min[-1:]])]


def serious_lows(record: Record, since_min: float) -> list[Low]:
    return [low for low in distinct_lows(record, since_min) if low.very_low]


def serious_low_alerts(
    record: Record,
    lows: Sequence[Low],
    advice: str = _RAISE_NO_DOSE,
) -> list[Alert]:
    if not lows:
        return []
    message = f"Glucose was dangerously low: {listed(lows, record)}. {advice}"
    return [Alert(code="very_low_glucose", message=message)]


def later_low_alerts(record: Record) -> list[Alert]:
    """Of the lows that `until` leaves out."""
    if (whole := record.with_later) is None:
        return []
    after_min = max([record.span_min[1], *(note.t_min for note in record.remarks[-1:])]) + 0.01
    if not (later := distinct_lows(whole, after_min)):
        return []
    times = "once, at" if len(later) == 1 else f"{len(later)} times, last at"
    lows = f"low {times} {whole.clock.when(later[-1].start_min)}"
    if serious := [low for low in later if low.very_low]:
        lows = f"dangerously low: {listed(serious, record)}"
    message = (
        f"After the chosen period, glucose was {lows}. This answer does not count that, so run "
        "it without `until` before any change."
    )
    return [Alert(code="later_lows", message=message)]


def _start_min(low: Low) -> float:
    return low.start_min


def listed(lows: Sequence[Low], record: Record) -> str:
    """The latest first, and the lowest whenever it was."""
    whole = record.with_later or record.with_earlier or record

    def one(low: Low) -> str:
        when = whole.clock.when(low.start_min)
        if low.seen_by == "note":
            return f"{quoted(low.note)} on {when[:10]}"
        shown = "LO" if low.mmol_l <= METER_RANGE_MMOL_L[0] else record.unit.show(low.mmol_l)
        if low.seen_by == "meter":
            mistyped = low.start_min in whole.other_unit_mmol_l.t_min
            return f"{shown} at {when} on a finger-stick{' (typed in the other unit)' * mistyped}"
        under = "under " * (low.lowest_min in whole.out_of_range.t_min)
        lasting = f", low for {low.minutes:.0f} minutes" * bool(low.minutes)
        return f"{under}{shown} at {when} on the sensor{lasting}"

    lowest = min(reversed(lows), key=lambda low: low.mmol_l if low.mmol_l > 0 else 0)
    others = [low for low in lows if low is not lowest][1 - _MOST_NAMED :]
    named = sorted([lowest, *others], key=_start_min, reverse=True)
    more = len(lows) - len(named)
    return "; ".join(map(one, named)) + f"; and {more} more" * bool(more)
