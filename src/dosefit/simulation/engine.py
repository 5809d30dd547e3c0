"""A batch of people living through time, and the records that their devices keep."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.errors import InputError
from dosefit.physiology.insulins import DEFAULT_LONG_ACTING, fast_insulin, long_acting_insulin
from dosefit.record import Boluses, Record, Series
from dosefit.record.record import ABOVE_RANGE, BELOW_RANGE, SENSOR_RANGE_MMOL_L
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation import step
from dosefit.simulation.body import Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.draws import fill_with_normals
from dosefit.simulation.life import Disturbances, Meals, Servings, dawn_shape
from dosefit.simulation.pumps import Pump
from dosefit.simulation.sensor import WEAR_DAYS, Sensor, error_variance, reading_mmol_l
from dosefit.simulation.settings import (
    START_MINUTE_OF_DAY,
    STEP_MIN,
    STEPS_PER_DAY,
    STEPS_PER_H,
    Settings,
)
from dosefit.simulation.step import LANES

START_MIN = 20_094 * MIN_PER_DAY + START_MINUTE_OF_DAY  # Monday 6 January 2025


class Conditions(Settings):
    meals: Meals = Field(default_factory=Meals)
    disturbances: Disturbances = Field(default_factory=Disturbances)
    sensor: Sensor = Field(default_factory=Sensor)
    insulin: Annotated[str, AfterValidator(lambda name: fast_insulin(name).name)] = "rapid"
    long_acting: Annotated[str, AfterValidator(lambda name: long_acting_insulin(name).name)] = (
        DEFAULT_LONG_ACTING
    )


class Simulation:
    """Starts at 07:00, at rest, and has room for `hours`. `copy.deepcopy` forks it.

    `glucose_mmol_l` (true) and `readings_mmol_l` are [people, steps + 1], at 0, 5, 10... minutes;
    `basal_u_per_h` and `bolus_u` are [people, steps]. They are filled as far as `self.step`.
    """

    def __init__(self, people: People, conditions: Conditions, pump: Pump, hours: float) -> None:
        self.people, self.conditions, self.step = people, conditions, 0
        self.meals = conditions.meals
        """May be replaced between runs."""
        steps = round(hours * STEPS_PER_H)
        self._log = np.empty((4, -(-len(people) // LANES) * LANES, steps + 1))
        self._t_min = START_MIN + STEP_MIN * np.arange(steps + 1.0)
        self._first_recorded = pump.study_hours[0] * STEPS_PER_H  # the devices go on together
        self._served: list[Servings] = []
        self._injected: list[tuple[int, Floats]] = []
        self._constants = self._first_constants()
        x, around = self._at_rest()
        memory = pump.memory(people)
        groups = around, memory, vars(people.parameters), self._constants
        self._layout = step.Layout(people.body, type(pump), len(x), *map(tuple, groups))
        self._state = self._in_lanes([*x, *around.values(), *memory.values()])
        self._parameters = self._all_parameters()
        self._keys = np.resize(people.draws.keys("noise"), (len(self._state), LANES))
        self.glucose_mmol_l[:, 0], self.readings_mmol_l[:, 0] = x[0], around["reading"]

    @property
    def glucose_mmol_l(self) -> Floats:
        return self._log[0, : len(self.people)]

    @property
    def readings_mmol_l(self) -> Floats:
        return self._log[1, : len(self.people)]

    @property
    def basal_u_per_h(self) -> Floats:
        return self._log[2, : len(self.people), 1:]

    @property
    def bolus_u(self) -> Floats:
        return self._log[3, : len(self.people), 1:]

    def inject(self, dose_u: Floats, absorbed: Value = 1.0) -> None:
        """Give long-acting insulin now. The record shows `dose_u`, whatever share is `absorbed`."""
        row = self._layout.body_states + self._layout.around.index("long_1")
        self._state[:, row] += self._in_lanes([dose_u * absorbed])[:, 0]
        self._injected.append((self.step, np.full(len(self.people), dose_u, float)))

    def run(
        self,
        hours: float,
        *,
        basal_u_per_h: Value = None,
        bolus_u: Value = None,
        unlogged_carbs_g: Value = None,
    ) -> None:
        """Live on. The further inputs broadcast against [people, steps of this run]."""
        first, last = self.step, self.step + round(hours * STEPS_PER_H)
        asked = None if basal_u_per_h is None else basal_u_per_h / MIN_PER_H
        inputs = {
            column: np.broadcast_to(values, (len(self.people), last - first))
            for column, values in (
                (step.ASKED, asked),
                (step.BOLUS, bolus_u),
                (step.EATEN, unlogged_carbs_g),
            )
            if values is not None
        }
        while self.step < last:
            end = min(last, (self.step // STEPS_PER_DAY + 1) * STEPS_PER_DAY)
            today = slice(self.step - first, end - first)
            self._run_within_day(end, {c: values[:, today] for c, values in inputs.items()})
        if not (abs(self._state) < 1e9).all():
            raise InputError(
                "unstable_body",
                "A simulated person's equations blew up. Check the cohort's parameters and their "
                "units: no rate constant may be much over 1 per minute.",
            )

    def record(self, person: int) -> Record:
        """What the devices and the diary of the person at that position hold by now."""
        kept = slice(self._first_recorded, self.step)
        t_min, rates = self._t_min[kept], self.basal_u_per_h[person, kept]
        (changes,) = np.concatenate([[rates.any()], rates[1:] != rates[:-1]]).nonzero()
        (given,) = self.bolus_u[person, kept].nonzero()
        readings, out_of_range = self._stored_readings(person)
        injected = [(self._t_min[at], u[person]) for at, u in self._injected if u[person] > 0]
        return Record(
            glucose_mmol_l=readings,
            out_of_range=out_of_range,
            basal_u_per_h=Series(t_min[changes], rates[changes]),
            bolus_u=Boluses.at_once(t_min[given], self.bolus_u[person, kept][given]),
            long_acting_u=Series(*np.array(injected).T.copy()),
            carbs_g=self._logged_meals(person),
            insulin=self.conditions.insulin,
            long_acting_insulin=self.conditions.long_acting,
            source=f"person-{self.people.draws.numbers[person]}",
        )

    def records(self) -> list[Record]:
        return [self.record(person) for person in range(len(self.people))]

    def _stored_readings(self, person: int) -> tuple[Series, Series]:
        every = self.conditions.sensor.stored_every_min // STEP_MIN
        stored = slice(self._first_recorded, self.step + 1, every)
        t_min, values = self._t_min[stored], self.readings_mmol_l[person, stored]
        low, high = SENSOR_RANGE_MMOL_L
        shown = (values >= low) & (values <= high)
        sides = np.where(values[~shown] < low, BELOW_RANGE, ABOVE_RANGE)
        return Series(t_min[shown], values[shown]), Series(t_min[~shown], sides)

    def _logged_meals(self, person: int) -> Series:
        if not self._served:
            return Series()
        if len(self._served) > 1:
            self._served = [Servings(*map(np.hstack, zip(*self._served, strict=True)))]
        steps, _, logged_g = (column[person] for column in self._served[0])
        logged = (logged_g != 0) & (steps >= self._first_recorded)
        at, meal = np.unique(steps[logged], return_inverse=True)
        grams = np.bincount(meal, logged_g[logged]).astype(np.float64)
        return Series(self._t_min[at], grams)

    def _run_within_day(self, end: int, inputs: dict[int, Floats]) -> None:
        day, into_day = divmod(self.step, STEPS_PER_DAY)
        if day and not (into_day or day % WEAR_DAYS):
            self._constants |= self.conditions.sensor.draw(self.people.draws, day // WEAR_DAYS)
            self._parameters = self._all_parameters()
        own = np.zeros((len(self._state), end - self.step, step.OWN_INPUTS, LANES))
        fill_with_normals(own, step.NOISES, self._keys, self.step)
        for column, values in inputs.items():
            own[:, :, column] = self._in_lanes(values.T)
        if self.meals.at_hours:
            self._serve(own, self.meals.serve(self.people.draws, day), into_day)

        elapsed_min = STEP_MIN * np.arange(self.step, end, dtype=np.float64)
        minute_of_day = (elapsed_min + START_MINUTE_OF_DAY) % MIN_PER_DAY
        age_days = elapsed_min / MIN_PER_DAY % WEAR_DAYS
        shared = np.column_stack([elapsed_min, minute_of_day, dawn_shape(minute_of_day), age_days])
        outputs = step.compile_step(self._layout)(self._state, self._parameters, shared, own)
        by_lane = self._log.reshape(len(self._log), len(own), LANES, -1)
        by_lane[..., self.step + 1 : end + 1] = outputs.transpose(2, 0, 3, 1)
        self.step = end

    def _serve(self, own: Floats, servings: Servings, into_day: int) -> None:
        at = servings.step - into_day
        due = (at >= 0) & (at < own.shape[1])
        block, lane = np.divmod(np.nonzero(due)[0], LANES)
        for column, grams in (step.EATEN, servings.eaten_g), (step.LOGGED, servings.logged_g):
            cells = np.ravel_multi_index((block, at[due], column, lane), own.shape)
            np.add.at(own.reshape(-1), cells, grams[due])  # two meals may share a step
        shown_g = servings.logged_g if self.meals.counted else np.nan
        shown_g = np.where(due & (servings.logged_g > 0), shown_g, 0.0)
        self._served.append(Servings(at + self.step, servings.eaten_g, shown_g))

    def _first_constants(self) -> dict[str, Value]:
        conditions, draws = self.conditions, self.people.draws
        fast, long = fast_insulin(conditions.insulin), long_acting_insulin(conditions.long_acting)
        life = conditions.disturbances
        drift_kept = np.exp(-STEP_MIN / (life.drift_hours * MIN_PER_H))
        return {
            "fast_1_min": fast.first_depot_min,
            "fast_2_min": fast.second_depot_min,
            "long_1_min": long.first_depot_min,
            "long_2_min": long.second_depot_min,
            "glucose_noise": life.glucose_noise,
            "drift_kept": drift_kept,
            "drift_step": life.drift_sd * np.sqrt(1 - drift_kept**2),
            "dawn_rise": 2 * life.dawn_rise * draws.uniform("dawn")[:, 0],
            "lag_min": conditions.sensor.lag_min,
            **conditions.sensor.draw(draws, 0),
        }

    def _at_rest(self) -> tuple[list[Value], dict[str, Value]]:
        """The body's states, and those around it: depots in U, the liver's drift, the sensor."""
        people, c = self.people, SimpleNamespace(**self._constants)
        drift, error = people.draws.normal("start", 2).T
        drift = self.conditions.disturbances.drift_sd * drift
        error = np.sqrt(error_variance(c)) * error
        rate: Value = 0.0
        glucose: Value = FASTING_TARGET_MMOL_L
        if people.body.needs_insulin:
            rate = people.true_dose_u_per_day / MIN_PER_DAY
        else:
            glucose = people.body.steady_glucose_mmol_l(people.parameters, Inputs(0, 0, 1 + drift))
        return list(people.body.resting(glucose, people.parameters, rate)), {
            "fast_1": rate * c.fast_1_min,
            "fast_2": rate * c.fast_2_min,
            "long_1": 0.0,
            "long_2": 0.0,
            "drift": drift,
            "tissue": glucose,
            "error": error,
            "last_error": error,
            "reading": reading_mmol_l(glucose, error, 0.0, c),
        }

    def _all_parameters(self) -> Floats:
        return self._in_lanes([*vars(self.people.parameters).values(), *self._constants.values()])

    def _in_lanes(self, rows: Iterable[Value]) -> Floats:
        """Rows of one value or one to a person, as [blocks, rows, lanes]."""
        rows = list(rows)
        padded = np.empty((len(rows), self._log.shape[1]))
        for row, values in zip(padded, rows, strict=True):
            row[: len(self.people)] = values
        padded[:, len(self.people) :] = padded[:, :1]  # spare lanes repeat the first person
        return np.ascontiguousarray(padded.reshape(len(rows), -1, LANES).swapaxes(0, 1))


def simulate(people: People, conditions: Conditions, pump: Pump, hours: float) -> Simulation:
    """People after so many hours on that pump."""
    simulation = Simulation(people, conditions, pump, hours)
    simulation.run(hours)
    return simulation
