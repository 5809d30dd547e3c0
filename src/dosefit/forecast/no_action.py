"""The type 1 model's path if nothing more is eaten or given, and the pump stays as it is."""

import numpy as np
from scipy.special import ndtri

from dosefit.core.arrays import Floats
from dosefit.forecast.effects import Effects
from dosefit.forecast.history import INSTANT_MIN
from dosefit.forecast.outputs import HORIZONS_MIN, Outlook
from dosefit.physiology.type1 import BIN_MIN, MODEL, Intake, read_intake
from dosefit.physiology.type1.diary import sample_sensor
from dosefit.physiology.type1.inputs import (
    BINS_PER_STEP,
    STEP_MIN,
    data_without_more_food,
    with_exact_meals,
)
from dosefit.record import Record
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_H
from dosefit.statespace import run_filter

FILTERED_MIN = 18 * MIN_PER_H
_OFFSETS_MIN = np.arange(-FILTERED_MIN, HORIZONS_MIN[-1] + STEP_MIN + 1, BIN_MIN)
_NOW = int(FILTERED_MIN / BIN_MIN)
_COLUMNS = (HORIZONS_MIN / STEP_MIN).astype(int) - 1
_NORMAL_SCORES = ndtri((np.arange(31) + 0.5) / 31)[:, None, None]
# Assumptions: the relative SD of each of the `Effects` that the fitted parameters leave out.
_SHAPE_ERRORS = np.c_[[0.2, 0.2, 0.35, 0.35]]
_FOOD_SHORTFALL = 0.4  # the largest downward SD of the food still to come, as a share of it


def no_action_outlook(
    record: Record, origin_min: float, draws: Floats, effects: Effects
) -> Outlook:
    """All entries count, however unusual. The size of their `effects` widens the band."""
    edges_min = origin_min - INSTANT_MIN + _OFFSETS_MIN
    logged = read_intake(record, edges_min, origin_min)
    usual_u = MODEL.named(draws[0]).first_insulin * BIN_MIN
    basal_u = np.where(np.isnan(logged.basal_u), usual_u, logged.basal_u)
    intake = Intake(basal_u, logged.bolus_u, logged.long_acting_u, logged.food_g)
    t_min = origin_min + _OFFSETS_MIN[:-1]
    readings = record.sensor_mmol_l().between(t_min[0] - MIN_PER_H, origin_min)
    glucose = sample_sensor(readings, t_min)
    glucose[_NOW] = readings.values[-1]
    data = data_without_more_food(intake, record.clock.wall_min(t_min), glucose, _NOW)
    filtered = run_filter(MODEL, data, draws[1:])

    ahead = slice(_NOW // BINS_PER_STEP + 1, None)
    shape_sd = np.linalg.norm(_SHAPE_ERRORS * np.vstack(effects), axis=0)
    # The filter takes errors in carb counts as symmetric, but food cannot bring less than nothing.
    if_counted_right = run_filter(MODEL, with_exact_meals(data), draws[0]).variance[:, ahead]
    above = filtered.variance[:, ahead]
    below = np.minimum(above, if_counted_right + _by_step(_FOOD_SHORTFALL * effects.food[0]) ** 2)
    sd = np.sqrt(np.where(_NORMAL_SCORES < 0, below, above) + _by_step(shape_sd) ** 2)
    paths = (filtered.predicted[:, ahead] + _NORMAL_SCORES * sd).reshape(-1, sd.shape[-1])
    ranked = np.sort(paths[:, _COLUMNS], axis=0)
    middle, low, high = ranked[(np.array([0.5, 0.05, 0.95]) * len(paths)).astype(int)]
    p_low = (np.minimum.accumulate(paths, axis=1) < LOW_MMOL_L).mean(axis=0)[_COLUMNS]
    p_high = (np.maximum.accumulate(paths, axis=1) > HIGH_MMOL_L).mean(axis=0)[_COLUMNS]
    return Outlook(*np.array([middle, low, high, p_low, p_high])[:, None]).tidied()


def _by_step(by_horizon: Floats) -> Floats:
    return np.interp(np.arange(_COLUMNS[-1] + 1), _COLUMNS, by_horizon)
