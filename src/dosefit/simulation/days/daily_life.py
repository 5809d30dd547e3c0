"""How people spend their days: on regular meals, or as real people did."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from dosefit.compiled import Value
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions, Meals
from dosefit.simulation.days.real import RealDays
from dosefit.simulation.lanes import InputEvents
from dosefit.simulation.sensor import reading_mmol_l
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_DAY

_REGULAR_NOISE = {
    "drift_sd": 0.04,
    "drift_hours": 12.0,
    "dawn_rise": 0.08,
    "error_sd_mmol_l": 0.4,
    "error_memory_min": 30.0,
}


class Forcing(NamedTuple):
    """What one step of the day does to the body."""

    liver: Value
    """The factor on its output, before the dawn rise."""
    rises_mmol_l: Sequence[Value]
    """Added to glucose in each minute."""


class RegularDays:
    """The scenario's meals, disturbances and sensor. Other kinds of day override parts of this."""

    noises: tuple[str, ...] = (
        *(f"noise_{k}" for k in range(STEP_MIN)),
        "liver_noise",
        "sensor_noise",
    )
    """The step's inputs that are standard normal."""
    inputs: tuple[str, ...] = ()
    """Its further inputs, which `events` or `traces` fill."""

    def __init__(
        self, people: People, conditions: Conditions, usual: Mapping[str, float] = _REGULAR_NOISE
    ) -> None:
        self._draws, self._conditions = people.draws, conditions
        given = (*conditions.disturbances, *conditions.sensor)
        self._noise = SimpleNamespace(**{**usual, **{k: v for k, v in given if v is not None}})

    def constants(self) -> dict[str, Value]:
        given = self._noise
        return {
            "glucose_noise": given.glucose_noise,
            "drift_sd": given.drift_sd,
            "drift_kept": np.exp(-STEP_MIN / (given.drift_hours * MIN_PER_H)),
            "dawn_rise": 2 * given.dawn_rise * self._draws.uniform("dawn")[:, 0],
        }

    def changes_on(self, day: int) -> dict[str, Value]:
        """The constants that are new that day."""
        return {}

    def sensor(self, number: int) -> dict[str, Value]:
        return self._conditions.sensor.draw(self._draws, number, self._noise)

    def states(self, glucose: Value) -> dict[str, Value]:
        return {}

    def liver_at_start(self, drift: Value) -> Value:
        return 1 + drift

    def events(self, meals: Meals, day: int) -> list[InputEvents]:
        return meals.serve(self._draws, day) if meals.at_hours else []

    def traces(self, day: int) -> Mapping[str, Floats]:
        """[people, steps of that day]"""
        return {}

    def stored(self, steps: Ints, first_recorded: int) -> Bools:
        """[people, steps]: whether the sensor keeps its reading."""
        every = self._conditions.sensor.stored_every_min // STEP_MIN
        return np.tile((steps - first_recorded) % every == 0, (len(self._draws.numbers), 1))

    def shape_at_start(self, day: int | slice) -> Value:
        """The ratio of glucose to the body's own at 07:00."""
        return 1.0

    def before_breakfast(self, day: int) -> tuple[Value, Value]:
        """How many steps before that day's 07:00 the fasting reading is taken, and that ratio."""
        return 0, 1.0

    # Plain equations for the compiled step: `s` holds states, `c` constants and `now` inputs.
    @staticmethod
    def disturb(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Forcing:
        noises = [getattr(now, f"noise_{minute}") for minute in range(STEP_MIN)]
        return Forcing(1 + s.drift, [c.glucose_noise * noise for noise in noises])

    @staticmethod
    def true_glucose(
        glucose: Value, s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace
    ) -> Value:
        """From the body's own."""
        return glucose

    @staticmethod
    def reading(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Value:
        return reading_mmol_l(s.tissue, s.error, now.sensor_age_days, c)


class ReplayedDays(RegularDays):
    """Real days, which bring their own meals, drift, sensor errors and gaps."""

    noises = ("liver_noise", "sensor_noise")
    inputs = ("shape",)

    def __init__(self, people: People, conditions: Conditions, real: RealDays, days: int) -> None:
        super().__init__(people, conditions)
        self._days, self._rows = real.days, real.rows(people.draws, days + 1)

    def constants(self) -> dict[str, Value]:
        return dict.fromkeys(super().constants(), 0.0)

    def events(self, meals: Meals, day: int) -> list[InputEvents]:
        carbs_g = self._days.carbs_g[self._rows[:, day]]
        most = (carbs_g != 0).sum(axis=1).max()
        steps = np.argsort(carbs_g == 0, axis=1, kind="stable")[:, :most]
        return [InputEvents("logged_g", steps, np.take_along_axis(carbs_g, steps, axis=1))]

    def traces(self, day: int) -> Mapping[str, Floats]:
        return {"shape": self._days.shape[self._rows[:, day], 1:]}

    def stored(self, steps: Ints, first_recorded: int) -> Bools:
        day, into_day = np.divmod(np.maximum(steps - 1, 0), STEPS_PER_DAY)
        return self._days.read[self._rows[:, day], into_day] & (steps > 0)

    def shape_at_start(self, day: int | slice) -> Value:
        return self._days.shape[self._rows[:, day], 0]

    def before_breakfast(self, day: int) -> tuple[Value, Value]:
        rows = self._rows[:, day]
        return self._days.early_steps[rows], self._days.fasting_shape[rows]

    @staticmethod
    def disturb(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Forcing:
        return Forcing(1.0, [0.0] * STEP_MIN)

    @staticmethod
    def true_glucose(
        glucose: Value, s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace
    ) -> Value:
        return glucose * now.shape

    @staticmethod
    def reading(s: SimpleNamespace, c: SimpleNamespace, now: SimpleNamespace) -> Value:
        # Dividing by the record's own level removed the real sensor's gain error, so one is added.
        return reading_mmol_l(s.glucose, 0.0, now.sensor_age_days, c)
