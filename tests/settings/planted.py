"""Records of a linear person whose right settings are known: 1 U/h, and a unit for each 16 g."""

import functools

import numpy as np
from response.planted import PER_DAY, STEP_MIN, lag
from response.planted import glucose_change as linear_change

from dosefit.record import Boluses, Record, Series

START_MIN = 19_723 * 1440.0  # 1 January 2024
RIGHT_RATIO = 16.0
glucose_change = functools.partial(linear_change, per_u=3.0, per_g=0.24)


def person(basal=1.0, ratio=RIGHT_RATIO, days=14, *, treats_under=0, snack_hour=None, pen=False):
    """Treatments and snacks are never logged. `basal` is a rate, or one for each hour."""
    rng, steps = np.random.default_rng(0), days * PER_DAY
    t_min, midnights = START_MIN + STEP_MIN * np.arange(steps), PER_DAY * np.arange(days)
    meals = np.add.outer(midnights, [90, 150, 222]).ravel() + rng.integers(-9, 9, 3 * days)
    eaten, bolus = np.zeros((2, steps))
    eaten[meals] = carbs = rng.integers(30, 70, len(meals))
    bolus[meals] = carbs / ratio * rng.lognormal(0, 0.12, len(meals))
    if snack_hour:
        eaten[midnights + 12 * snack_hour + rng.integers(-6, 6, days)] += 35
    rates = np.resize(np.broadcast_to(basal, 24).repeat(12), steps)
    glucose = 6.1 + lag(rng.normal(0, 0.6, steps), 15)
    glucose += glucose_change(bolus + (rates - 1) / 12, eaten)
    treatment, free = glucose_change(np.zeros(steps), 15.0 * (np.arange(steps) == 0)), 0
    while len(low := np.flatnonzero(glucose[free:] < treats_under)):
        at = free + low[0]
        glucose[at:] += treatment[: steps - at]
        free = at + 12
    injections = Series(t_min[midnights + 264], np.full(days, 24 * np.mean(basal)))
    return Record(
        glucose_mmol_l=Series(t_min, glucose.clip(2.2)),
        basal_u_per_h=Series() if pen else Series(t_min, rates),
        long_acting_u=injections if pen else Series(),
        long_acting_insulin="degludec",
        bolus_u=Boluses.at_once(t_min[meals], bolus[meals]),
        carbs_g=Series(t_min[meals], carbs.astype(float)),
    )
