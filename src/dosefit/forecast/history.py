"""Looking back from an origin, and forward to what then happened.

An origin is the time of a reading. Looking back uses nothing that is later than the origin.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

import numpy as np

from dosefit.core.arrays import Floats, nearest
from dosefit.core.errors import InputError
from dosefit.record import Clock, Record, Series
from dosefit.record.units import INSTANT_MIN

MATCH_MIN = 2.5
"""A reading this close to a horizon is that horizon's outcome."""

Stream = TypeVar("Stream", bound=Series)


def minutes_of(time: datetime | str, clock: Clock) -> float:
    try:
        return clock.to_minutes(
            time if isinstance(time, datetime) else datetime.fromisoformat(time)
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            "bad_time", f"{time!r} is no time. Write it as 2025-03-14T08:30."
        ) from error


def since(record: Record, start_min: float) -> Record:
    """The record from `start_min` on. Each stream keeps one earlier entry, as a rate is held."""
    streams: dict[str, Any] = {
        name: stream[int(stream.t_min.searchsorted(start_min)) - 1 :]
        for name, stream in vars(record).items()
        if isinstance(stream, Series) and len(stream) and stream.t_min[0] < start_min
    }
    return replace(record, **streams)


def inserted(stream: Stream, t_min: float, value: float) -> Stream:
    """With one more entry. A bolus is given at once."""
    place = stream.t_min.searchsorted(t_min, side="right")
    columns = zip(vars(stream).values(), (t_min, value, 0.0), strict=False)
    return type(stream)(*(np.concatenate([x[:place], [new], x[place:]]) for x, new in columns))


def earlier_glucose(readings: Series, origins_min: Floats, lags_min: Floats) -> Floats:
    """Shape (origins, lags). As each origin is a reading, no later one enters the interpolation."""
    return np.interp(origins_min - lags_min[:, None], readings.t_min, readings.values).T


def earlier_amounts(
    on_grid: Callable[[Floats], Floats], origins_min: Floats, lags_min: Floats
) -> Floats:
    """What was given between each lag and the next, the origin itself included; NaN if unknown.

    `on_grid` gives the amounts between ascending edges, as the functions of `record.grid` do.
    """
    edges_min = origins_min[:, None] + INSTANT_MIN - lags_min
    if not len(origins_min):
        return edges_min[:, 1:]
    if len(origins_min) == 1:  # a live forecast, for which the sorting would be most of the work
        return on_grid(edges_min[0, ::-1])[None, ::-1]
    # Asked for an index, NumPy merges the sorted run of each lag, which is faster than sorting.
    edges_min, _, places = np.unique(edges_min.T, return_index=True, return_inverse=True)
    amounts = on_grid(edges_min)
    unknown = np.isnan(amounts)
    known, unknowns = (
        -np.diff(np.append(0.0, values.cumsum())[places.T])
        for values in (np.where(unknown, 0.0, amounts), unknown)
    )
    return np.where(unknowns > 0, np.nan, known)


def later_glucose(readings: Series, origins_min: Floats, horizons_min: Floats) -> Floats:
    """The measured reading at each horizon, or NaN. Shape (origins, horizons)."""
    wanted_min = origins_min[:, None] + horizons_min
    rows = nearest(readings.t_min, wanted_min)
    matched = abs(readings.t_min[rows] - wanted_min) <= MATCH_MIN
    return np.where(matched, readings.values[rows], np.nan)


def later_any(marks: Series, origins_min: Floats, horizons_min: Floats) -> Floats:
    """Whether any reading within each horizon is marked 1; NaN where the sensor was mostly off.

    Watched means a reading every 20 minutes on average, whatever the readings were: keeping
    a half-watched span only when it held a low would overstate the risk.
    """
    first = marks.t_min.searchsorted(origins_min, side="right")[:, None]
    last = marks.t_min.searchsorted(origins_min[:, None] + horizons_min + INSTANT_MIN)
    running = np.append(0.0, marks.values.cumsum())
    watched = last - first >= np.maximum(horizons_min // 20, 1)
    return np.where(watched, running[last] > running[first], np.nan)
