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
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.body import Body
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions, Meals
from dosefit.simulation.days.daily_life import Forcing, RegularDays
from dosefit.simulation.draws import Draws
from dosefit.simulation.lanes import InputEvents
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
# Assumptions. Hours are from 07:00.
_SKIPPED = 0.03
_SNACKS, _SNACK_CHANCE, _SNACK_HOURS, _SNACKS_LOGGED = 3, 0.4, (2, 16), 0.3
_SLOW_ODDS, _SLOW_RISE_STEPS, _SLOW_FALL_STEPS = 0.3, 1.5 * STEPS_PER_H, 3.5 * STEPS_PER_H
_MORNING_STEPS = 3 * STEPS_PER_H
_USUAL_TIME_SD_MIN, _MOST_MEALS = 0.5 * MIN_PER_H, 12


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


def _in_parts(columns: Floats, parts: int) -> Floats:
    """As `np.split` along the columns, which is many times slower."""
    return columns.reshape(len(columns), parts, -1).swapaxes(0, 1)


class IrregularMeals:
    """The scenario's meals moved, resized, skipped and joined by snacks, by the values of `fit`."""

    def __init__(self, draws: Draws, fit: SimpleNamespace) -> None:
        self._draws, self._fit = draws, fit
        appetite, lateness, width = draws.bounded("eating", 3).T[:, :, None]
        self._response = np.exp(fit.appetite_sd * appetite)
        self._late_min, self._log_width = _USUAL_TIME_SD_MIN * lateness, fit.width_spread * width
        self._habits = fit.habit_sd * draws.normal("meal habits", _MOST_MEALS)

    def events(self, meals: Meals, day: int) -> list[InputEvents]:
        fit, count = self._fit, len(meals.at_hours)
        total = count + _SNACKS
        normal = self._draws.normal("food", 7 * total + 1, day * (7 * total + 1)).clip(-3, 3)
        timing, size, slow, miscount, misdated, rise, fall = _in_parts(normal[:, 1:], 7)
        chances = self._draws.uniform("food chances", 4 * total, day * 4 * total)
        eating, logging, snack_time, dip = _in_parts(chances, 4)
        is_meal = np.arange(total) < count

        at = np.interp(snack_time, (0, 1), _SNACK_HOURS) * STEPS_PER_H
        moved_min = self._late_min + fit.meal_time_min * timing[:, :count]
        at[:, :count] = (meals.usual_min + moved_min) / STEP_MIN
        steps, logged_at = (
            np.round(t).clip(0, STEPS_PER_DAY - 1).astype(np.int64)
            for t in (at, at + fit.log_time_min / STEP_MIN * misdated)
        )
        log_size = fit.meal_size_sd * size + fit.day_sd * normal[:, :1]
        log_size[:, :count] += self._habits[:, :count]
        usual_g = np.append(np.resize(meals.carbs_g, count), [fit.snack_g] * _SNACKS)
        grams = (
            usual_g * np.exp(log_size) * (eating < np.where(is_meal, 1 - _SKIPPED, _SNACK_CHANCE))
        )
        logged = logging < (1 - meals.unlogged) * np.where(is_meal, 1, _SNACKS_LOGGED)
        logged_g = np.round(grams * np.exp(meals.miscount_sd * miscount)) * logged

        # Part of a meal goes through the body's equations, at once or slowly. The rest is a bell
        # added to glucose, since real excursions end sooner than any body's own, often in a dip.
        acting_g = grams * self._response
        slow_g = fit.potency * acting_g / (1 + np.exp(-slow) / _SLOW_ODDS)
        slow_peak_g = 2 * slow_g / (_SLOW_RISE_STEPS + _SLOW_FALL_STEPS)
        slow_widths = (np.full_like(at, w) for w in (_SLOW_RISE_STEPS, _SLOW_FALL_STEPS))
        peak = (
            fit.peak_mmol_l_per_g * acting_g * (1 + fit.breakfast * np.exp(-steps / _MORNING_STEPS))
        )
        rise = fit.rise_min / STEP_MIN * np.exp(self._log_width + fit.width_sd * rise)
        fall = fit.fall_min / STEP_MIN * np.exp(self._log_width + fit.width_sd * fall)
        peak_at = steps + rise.astype(np.int64)
        return [
            InputEvents("logged_g", logged_at, logged_g),
            InputEvents("eaten_g", steps, fit.potency * acting_g - slow_g),
            InputEvents("eaten_g", steps, slow_peak_g, *slow_widths),
            InputEvents("excursion_mmol_l", steps, peak, rise, fall),
            InputEvents("excursion_mmol_l", peak_at, -2 * fit.dip * dip * peak, fall, fall),
        ]
