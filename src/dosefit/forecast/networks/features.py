"""What the networks see at an origin. The constants only bring each input to about 1 in size."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dosefit.core.arrays import Floats
from dosefit.forecast.history import earlier_amounts, earlier_glucose
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Record, Series, grid
from dosefit.record.metrics import is_below
from dosefit.record.units import INSTANT_MIN, MIN_PER_DAY, MIN_PER_H

_HABIT_DAYS = 28
MEMORY_MIN = (_HABIT_DAYS + 2) * MIN_PER_DAY
"""Nothing older than this reaches the inputs."""

_RECENT_LAGS_MIN = np.array([0.0, 5, 10, 15, 20, 25, 30, 60])
_OLDER_LAGS_MIN = np.array([30.0, 40, 50, 60, 75, 90, 105, 120, 150, 180, 240, 300, 360])
_DOSE_LAGS_MIN = np.array([0.0, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360])
_BASAL_LAGS_MIN = np.array([0.0, 15, 30, 60, 120, 180, 360])
_WINDOWS_MIN = np.array([60.0, 360, MIN_PER_DAY, 14 * MIN_PER_DAY])
_HABIT_OFFSETS_MIN = np.array([-120.0, -60, -30, 0, 30, 60, 90, 120, 180, 240])
_SLOT_MIN = 15.0


class Features(NamedTuple):
    values: Floats
    """A row for each origin."""
    directions: Floats
    """For each column: 1 if it may only raise the forecast, -1 if only lower it, else 0."""
    input_noise_sd: Floats
    """Noise for training. Without it, slow inputs let a network learn single days by heart."""


def features(record: Record, origins_min: Floats) -> Features:
    readings = record.sensor_mmol_l()
    bolus_size_u, basal_u_per_h, logging = _usual_doses(record, origins_min)
    carbs_g = earlier_amounts(partial(grid.totals, food_g(record)), origins_min, _DOSE_LAGS_MIN)
    groups = [  # columns, direction, input_noise_sd
        (_recent_glucose(readings, origins_min), 0, 0),
        (_older_glucose(readings, origins_min), 0, 0.3),
        (_time_of_day(record, origins_min), 0, 0),
        (_variability(readings, origins_min), 0, 0.7),
        (_habits(record, readings, origins_min, bolus_size_u), 0, 1.3),
        (logging, 0, 1.3),
        (_recent_insulin(record, origins_min, bolus_size_u, basal_u_per_h), -1, 0),
        ([2 * np.arcsinh(carbs_g / 25)], 1, 0),
    ]
    blocks = [np.column_stack(columns) for columns, _, _ in groups]
    traits = np.array([group[1:] for group in groups], dtype=np.float64)
    return Features(np.hstack(blocks), *traits.repeat([b.shape[1] for b in blocks], axis=0).T)


def _recent_glucose(readings: Series, origins_min: Floats) -> list[Floats]:
    glucose = earlier_glucose(readings, origins_min, _RECENT_LAGS_MIN)
    now, slopes = glucose[:, :1], -np.diff(glucose[:, :-1]) / 5
    latest = readings.t_min.searchsorted(origins_min)[:, None] - np.arange(3)
    gaps_min = np.diff(readings.t_min, prepend=-np.inf)[np.maximum(latest, 0)]
    return [
        (now - 8) / 3,
        3 * np.log(now / 8),
        np.tanh(now - 4.5),
        2 * np.arcsinh(10 * slopes),
        np.arcsinh(40 * np.diff(slopes[:, :5])),
        (now - glucose[:, -2:]) / 2,
        np.log(gaps_min.clip(4, 120) / 5),  # a 1-minute sensor passes for a 5-minute one
    ]


def _older_glucose(readings: Series, origins_min: Floats) -> list[Floats]:
    slopes = -np.diff(earlier_glucose(readings, origins_min, _OLDER_LAGS_MIN))
    slopes /= np.diff(_OLDER_LAGS_MIN)
    two_hours = earlier_glucose(readings, origins_min, np.arange(0.0, 121, 10))
    rises = (two_hours[:, :1] - two_hours) / 2
    return [2 * np.arcsinh(10 * slopes), rises[:, -1], rises.min(axis=1), rises.max(axis=1)]


def _recent_insulin(
    record: Record, origins_min: Floats, bolus_size_u: Floats, usual_u_per_h: Floats
) -> list[Floats]:
    bolus_u = earlier_amounts(partial(grid.bolus_u, record.bolus_u), origins_min, _DOSE_LAGS_MIN)
    basal = partial(grid.basal_u, record.basal_u_per_h)
    rate_u_per_h = earlier_amounts(basal, origins_min, _BASAL_LAGS_MIN)
    rate_u_per_h *= MIN_PER_H / np.diff(_BASAL_LAGS_MIN)
    extra = (usual_u_per_h > 0) * (rate_u_per_h - usual_u_per_h) / (usual_u_per_h + 0.2)
    return [2 * np.arcsinh(2 * bolus_u / bolus_size_u), np.arcsinh(np.nan_to_num(extra))]


def _time_of_day(record: Record, origins_min: Floats) -> list[Floats]:
    angle = 2 * np.pi / MIN_PER_DAY * record.clock.minute_of_day(origins_min)
    return [wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)]


def _variability(readings: Series, origins_min: Floats) -> list[Floats]:
    """Level, swings, sensor noise and how well a trend has held, over an hour to two weeks."""
    t_min = readings.t_min[readings.t_min.searchsorted(origins_min[0] - _WINDOWS_MIN[-1]) :]
    g, g_5, g_10, g_15, g_30 = earlier_glucose(readings, t_min, np.array([0.0, 5, 10, 15, 30])).T
    step, last_step, rise, last_rise = g - g_5, g_5 - g_10, g - g_15, g_15 - g_30
    streams = [np.ones_like(g), g, g**2, 1.0 * is_below(g), abs(step - last_step)]
    streams += [step**2 + last_step**2, 2 * step * last_step]
    streams += [rise**2 + last_rise**2, 2 * rise * last_rise]
    count, level, square, low, noise, steps, steps_held, rises, rises_held = _trailing_sums(
        t_min, streams, origins_min, _WINDOWS_MIN
    )
    mean = level / count
    return [
        (mean[:, 1:] - 8) / 3,
        np.log(square / count - mean**2 + 0.3)[:, 1:] / 2 - 0.5,
        3 * np.sqrt(low / count),
        np.log(noise / count + 0.02) + 2,
        np.log(rises / count + 0.05) / 2,
        3 * (steps_held + 0.1) / (steps + 0.2) - 1.5,
        3 * (rises_held + 0.5) / (rises + 1) - 1.5,
        np.minimum(np.log(count * 5 / _WINDOWS_MIN)[:, :2], 0),
    ]


def _habits(
    record: Record, readings: Series, origins_min: Floats, bolus_size_u: Floats
) -> list[Floats]:
    """The glucose, boluses and food of earlier days, between offsets from this time of day."""
    first_min = (origins_min[0] // MIN_PER_DAY - _HABIT_DAYS - 1) * MIN_PER_DAY
    days = int((origins_min[-1] - first_min) // MIN_PER_DAY) + 1
    edges_min = first_min + np.arange(0, days * MIN_PER_DAY + 1, _SLOT_MIN)
    glucose = grid.means(readings, edges_min)
    rise = np.diff(glucose, prepend=np.nan)
    slots = [~np.isnan(glucose), glucose - 8, rise, abs(rise), glucose < 4.5]
    slots += [grid.bolus_u(record.bolus_u, edges_min), grid.totals(food_g(record), edges_min)]
    kept = ~record.is_excluded(edges_min[:-1])
    by_day = (kept * np.nan_to_num(slots)).reshape(len(slots), days, -1).cumsum(axis=1)
    by_day[:, _HABIT_DAYS:] -= by_day[:, :-_HABIT_DAYS].copy()
    yesterday_min = origins_min - MIN_PER_DAY + _HABIT_OFFSETS_MIN[:, None]
    count, *sums = (
        np.diff(np.interp(yesterday_min, edges_min[1:], stream.cumsum()).T) for stream in by_day
    )
    # Four made-up quiet days keep the first few real ones from counting as a habit.
    count += 4 * np.diff(_HABIT_OFFSETS_MIN) / _SLOT_MIN
    level, rises, swings, lows, bolus_u, carbs_g = sums / count
    return [
        level[:, [3, 5, 8]],
        5 * rises,
        5 * swings[:, 2:6] - 2,
        10 * lows[:, [4, 7]],
        np.arcsinh(20 * bolus_u[:, :7] / bolus_size_u),
        np.arcsinh(0.4 * carbs_g[:, :7]),
    ]


def _usual_doses(record: Record, origins_min: Floats) -> tuple[Floats, Floats, list[Floats]]:
    """The size of a usual bolus, the usual basal rate, and how much this person logs.

    They leave out the doses that are still acting, which must reach the networks only one way.
    """
    spans_min = np.array([1, _HABIT_DAYS]) * MIN_PER_DAY
    ends_min = origins_min - _DOSE_LAGS_MIN[-1]
    sums = partial(_trailing_sums, ends_min=ends_min, spans_min=spans_min)
    bolus, food = record.bolus_u, food_g(record)
    total_u, squares = sums(bolus.t_min, [bolus.values, bolus.values**2])
    # Weighted by dose, so that automatic microboluses count little; one of 5 U is the prior.
    size_u = (squares[:, 1:] + 25) / (total_u[:, 1:] + 5)
    (total_g,) = sums(food.t_min, [food.values])
    first_min = (ends_min[0] - spans_min[-1]) // MIN_PER_H * MIN_PER_H
    hours_min = grid.even_edges(first_min, ends_min[-1], MIN_PER_H)
    hourly_u = grid.basal_u(record.basal_u_per_h, hours_min)
    pumped = ~np.isnan(hourly_u) & record.has_pump
    worn = grid.counts(record.glucose_mmol_l, hours_min) > 0
    basal_u, pumped_h, worn_h = sums(hours_min[1:], [np.nan_to_num(hourly_u), pumped, worn])
    days = np.maximum(worn_h / 24, 1)
    logging = [
        np.arcsinh(total_u / size_u / days) - 1,
        np.arcsinh(total_g / 50 / days) - 1,
        np.log(days[:, 1]) / 2 - 1,
        pumped_h[:, 0] / 24,
    ]
    return size_u, (basal_u / np.maximum(pumped_h, 1))[:, 1:], logging


def _trailing_sums(
    t_min: Floats, streams: Sequence[ArrayLike], ends_min: Floats, spans_min: Floats
) -> Floats:
    """Each stream's sum over each span up to each end. Shape (streams, ends, spans)."""
    running = np.zeros((len(streams), len(t_min) + 1))
    np.cumsum(np.array(streams), axis=1, out=running[:, 1:])
    last = t_min.searchsorted(ends_min + INSTANT_MIN)[:, None]
    first = t_min.searchsorted(ends_min[:, None] + INSTANT_MIN - spans_min)
    return running[:, last] - running[:, first]
