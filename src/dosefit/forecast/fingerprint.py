"""Numbers that change whenever the population's networks need training again."""

from dataclasses import astuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.ensemble import HIDDEN_UNITS, POPULATION_SCHEDULE, unit_directions
from dosefit.forecast.features import features
from dosefit.forecast.outputs import DIRECTIONS, Loss, outcomes
from dosefit.record import Boluses, Record, Series
from dosefit.record.units import MIN_PER_DAY


def fingerprint() -> Floats:
    """The inputs and the loss on a made-up week, the networks' shape and their training."""
    t_min = np.arange(0, 7 * MIN_PER_DAY, 5.0)
    wave, meals_min = np.sin(t_min / 97) + np.sin(t_min / 41), t_min[::53]
    record = Record(
        glucose_mmol_l=Series(t_min, 8 + 2.3 * wave),
        basal_u_per_h=Series(t_min, 1 + wave / 3),
        bolus_u=Boluses.at_once(meals_min, 4 + wave[::53]),
        carbs_g=Series(meals_min, np.where(wave[::53] > 0, 30, np.nan)),
    )
    origins_min = t_min[-120:-60:12]
    inputs, loss = features(record, origins_min), Loss(outcomes(record.glucose_mmol_l, origins_min))
    slope = loss.slope(np.zeros((len(origins_min), len(DIRECTIONS))), np.arange(len(origins_min)))
    schedule = np.array(astuple(POPULATION_SCHEDULE))
    parts = [*inputs, slope, *unit_directions(HIDDEN_UNITS), schedule]
    return np.concatenate([np.ravel(part) for part in parts])
