"""The scenario's meals as people really eat them: moved, resized, skipped, and joined by snacks."""

from types import SimpleNamespace

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.draws import Draws
from dosefit.simulation.lanes import InputEvents
from dosefit.simulation.meals import Meals
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_DAY, STEPS_PER_H

# Assumptions. Hours are from 07:00.
_SKIPPED = 0.03
_SNACKS, _SNACK_CHANCE, _SNACK_HOURS, _SNACKS_LOGGED = 3, 0.4, (2, 16), 0.3
_SLOW_ODDS, _SLOW_RISE_STEPS, _SLOW_FALL_STEPS = 0.3, 1.5 * STEPS_PER_H, 3.5 * STEPS_PER_H
_MORNING_STEPS = 3 * STEPS_PER_H
_USUAL_TIME_SD_MIN, _MOST_MEALS = 0.5 * MIN_PER_H, 12


def _in_parts(columns: Floats, parts: int) -> Floats:
    """As `np.split` along the columns, which is many times slower."""
    return columns.reshape(len(columns), parts, -1).swapaxes(0, 1)


class IrregularMeals:
    """`fit` holds the fitted values."""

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
