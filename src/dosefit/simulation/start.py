"""The step's constants and states when a simulation begins."""

from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.body import Body, Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions
from dosefit.simulation.days import RegularDays
from dosefit.simulation.sensor import error_variance


def first_constants(body: Body, conditions: Conditions, days: RegularDays) -> dict[str, Value]:
    fast, long = fast_insulin(conditions.insulin), long_acting_insulin(conditions.long_acting)
    return {
        "fast_1_min": fast.first_depot_min,
        "fast_2_min": fast.second_depot_min,
        "long_1_min": long.first_depot_min,
        "long_2_min": long.second_depot_min,
        "late_share": 0.0 if body.needs_insulin else conditions.type2_action.late_share,
        "late_min": conditions.type2_action.late_by_hours * MIN_PER_H / 2,
        "lag_min": conditions.sensor.lag_min,
        **days.constants(),
        **days.sensor(0),
    }


def at_rest(
    people: People, days: RegularDays, constants: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """The body's states, and those around it: depots in U, the liver's drift, the sensor."""
    c = SimpleNamespace(**constants)
    drift, error = people.draws.normal("start", 2).T
    drift, error = c.drift_sd * drift, np.sqrt(error_variance(c)) * error
    rate: Value = 0.0
    glucose: Value = FASTING_TARGET_MMOL_L
    if people.body.needs_insulin:
        rate = people.true_dose_u_per_day / MIN_PER_DAY
    else:
        liver = days.liver_at_start(drift)
        glucose = people.body.steady_glucose_mmol_l(people.parameters, Inputs(0, 0, liver))
    around = SimpleNamespace(
        fast_1=rate * c.fast_1_min,
        fast_2=rate * c.fast_2_min,
        long_1=0.0,
        long_2=0.0,
        late_1=0.0,
        late_2=0.0,
        drift=drift,
        tissue=glucose,
        error=error,
        last_error=error,
        glucose=glucose * days.shape_at_start(0),
        **days.states(glucose),
    )
    now = SimpleNamespace(sensor_age_days=0.0, compression=0.0)
    around.reading = days.reading(around, c, now)
    return list(people.body.resting(glucose, people.parameters, rate)), vars(around)
