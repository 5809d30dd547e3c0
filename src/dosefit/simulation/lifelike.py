"""Days as irregular as real ones, for the built-in bodies.

Meals are irregular, the liver has good and bad days, glucose wanders from hour to hour, and the
sensor has compression lows and gaps. The values are in `lifelike.json`, which
scripts/fit_lifelike_days.py fits to real days for each body.
"""

import functools
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Value, where
from dosefit.core.arrays import Bools, Ints
from dosefit.simulation.body import Body
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions
from dosefit.simulation.days import Forcing, RegularDays
from dosefit.simulation.irregular_meals import IrregularMeals
from dosefit.simulation.lanes import InputEvents
from dosefit.simulation.meals import Meals
from dosefit.simulation.sensor import WEAR_DAYS, reading_mmol_l
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_DAY, STEPS_PER_H

FILE = Path(__file__).with_name("lifelike.json")
FORMAT_VERSION = 1
# Boluses are sized for the logged grams, so in type 1 the whole meal goes through the body.
_TYPE_1_MEALS = {"potency": 1.0, "peak_mmol_l_per_g": 0.0, "appetite_sd": 0.0, "log_time_min": 5.0}

# Assumptions, since the real days hold too few of these events to fit them. Hours are from 07:00.
_COMPRESSED_NIGHTS, _COMPRESSION_FROM, _COMPRESSION_HOURS = 0.08, (17, 21), (0.8, 2.5)
_COMPRESSION_DEPTH = 0.1, 0.45
_DAYS_WITH_A_GAP, _GAP_HOURS, _WARM_UP_HOURS = 0.05, (0.5, 6), 2
_SLOW_DRIFT_DAYS, _USUAL_LEVEL_MMOL_L = 5.0, 6.3


@functools.cache
def fitted_values() -> dict[str, dict[str, float]]:
    stored = json.loads(FILE.read_text(encoding="utf-8"))
    assert stored["format_version"] == FORMAT_VERSION
    return dict(stored["bodies"])


def _values_for(body: Body) -> dict[str, float]:
    bodies = fitted_values()
    if body.needs_insulin:
        return bodies["hovorka-type-2"] | _TYPE_1_MEALS
    return bodies.get(body.name) or bodies["igi"]


def _steps(uniform: Value, hours: tuple[float, float]) -> Ints:
    return np.asarray((hours[0] + (hours[1] - hours[0]) * uniform) * STEPS_PER_H, np.int64)


class LifelikeDays(RegularDays):
    noises = ("wander_noise", "slow_noise", "liver_noise", "sensor_noise")
    inputs = ("excursion_mmol_l", "compression")

    def __init__(self, people: People, conditions: Conditions) -> None:
        values = _values_for(people.body)
        self._fit = fit = SimpleNamespace(**values)
        super().__init__(people, conditions, values)
        self._food = IrregularMeals(people.draws, fit)
        unsteady, wander, error, slow = people.draws.bounded("traits", 4).T
        self._unsteadiness = np.exp(fit.unsteadiness_sd * unsteady)
        self._wander = np.exp(fit.wander_spread * wander + fit.wander_link * unsteady)
        self._error = np.exp(fit.error_spread * error)
        self._slow_drift_sd = fit.slow_drift_sd * self._unsteadiness
        self._first_slow_drift = self._slow_drift_sd * slow

    def constants(self) -> dict[str, Value]:
        fit, constants = self._fit, super().constants()
        slow_kept = np.exp(-1 / (_SLOW_DRIFT_DAYS * STEPS_PER_DAY))
        return constants | {
            "drift_sd": constants["drift_sd"] * self._unsteadiness,
            "slow_kept": slow_kept,
            "slow_step": self._slow_drift_sd * np.sqrt(1 - slow_kept**2),
            "wander_kept": np.exp(-STEP_MIN / fit.wander_min),
            "push_kept": np.exp(-STEP_MIN / fit.wander_smoothing_min),
            "sensed_share": min(1, 2 * STEP_MIN / (self._conditions.sensor.lag_min + STEP_MIN)),
            **self.changes_on(0),
        }

    def changes_on(self, day: int) -> dict[str, Value]:
        fit = self._fit
        by_day, at_night = self._draws.bounded("restless", 2, 2 * day).T
        return {
            "wander_awake": fit.wander_awake * self._wander * np.exp(fit.restless_day_sd * by_day),
            "wander_asleep": fit.wander_asleep
            * self._wander
            * np.exp(fit.restless_night_sd * at_night),
        }

    def states(self, glucose: Value) -> dict[str, Value]:
        return {"slow_drift": self._first_slow_drift, "sensed": glucose, "push": 0.0, "wander": 0.0}

    def liver_at_start(self, drift: Value) -> Value:
        return np.exp(drift + self._first_slow_drift)

    def sensor(self, number: int) -> dict[str, Value]:
        drawn = super().sensor(number)
        simple = self._conditions.sensor.model == "simple"
        return drawn | {"s": drawn["s"] * self._error} if simple else drawn

    def events(self, meals: Meals, day: int) -> list[InputEvents]:
        pressed, begins, lasts, depth = self._draws.uniform("compression", 4, 4 * day).T[:, :, None]
        depth = np.interp(depth, (0, 1), _COMPRESSION_DEPTH) * (pressed < _COMPRESSED_NIGHTS)
        half = np.interp(lasts, (0, 1), _COMPRESSION_HOURS) * STEPS_PER_H / 2
        compression = InputEvents(
            "compression", _steps(begins, _COMPRESSION_FROM), depth, half, half
        )
        return [compression, *(self._food.events(meals, day) if meals.at_hours else ())]

    def stored(self, steps: Ints, first_recorded: int) -> Bools:
        stored = super().stored(steps, first_recorded)
        days, into_day = np.divmod(steps, STEPS_PER_DAY)
        by_day = np.unique(days, return_index=True, return_counts=True)
        for day, first, count in zip(*by_day, strict=True):
            has_gap, begins, lasts = self._draws.uniform("gap", 3, 3 * int(day)).T
            who, today = has_gap < _DAYS_WITH_A_GAP, slice(first, first + count)
            since = into_day[today] - _steps(begins[who, None], (0, 24))
            stored[who, today] &= (since < 0) | (since >= _steps(lasts[who, None], _GAP_HOURS))
        new_sensor = (days > 0) & (days % WEAR_DAYS == 0)
        return stored & ~(new_sensor & (into_day > 0) & (into_day <= _WARM_UP_HOURS * STEPS_PER_H))

    @staticmethod
    def disturb(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Forcing:
        s.slow_drift = c.slow_kept * s.slow_drift + c.slow_step * now.slow_noise
        size = where(now.awake > 0, c.wander_awake, c.wander_asleep)
        s.push = c.push_kept * s.push + (1 - c.push_kept) * size * now.wander_noise
        s.wander = c.wander_kept * s.wander + s.push
        return Forcing(np.exp(s.drift + s.slow_drift), [0.0] * STEP_MIN)

    @staticmethod
    def true_glucose(
        glucose: Value, s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace
    ) -> Value:
        excursion = c.meal_share * now.excursion_mmol_l
        dip = np.minimum(excursion, 0.0) / _USUAL_LEVEL_MMOL_L  # as a share, so never to zero
        return glucose * np.exp(s.wander + dip) + np.maximum(excursion, 0.0)

    @staticmethod
    def reading(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Value:
        s.sensed += c.sensed_share * (s.glucose - s.sensed)
        return reading_mmol_l(s.sensed * (1 - now.compression), s.error, now.sensor_age_days, c)
