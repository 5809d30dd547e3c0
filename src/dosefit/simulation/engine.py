"""A batch of people living through time, and the records that their devices keep."""

from types import SimpleNamespace

import numpy as np

from dosefit.arrays import Floats, Ints
from dosefit.compiled import Value
from dosefit.errors import InputError
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.body import Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions
from dosefit.simulation.days import days_for
from dosefit.simulation.disturbances import dawn_shape
from dosefit.simulation.draws import fill_with_normals
from dosefit.simulation.lanes import add_events, copy_by_person, in_lanes
from dosefit.simulation.logs import Logs
from dosefit.simulation.meals import Servings
from dosefit.simulation.pumps import Pump
from dosefit.simulation.sensor import WEAR_DAYS, error_variance
from dosefit.simulation.settings import (
    LANES,
    START_MINUTE_OF_DAY,
    STEP_MIN,
    STEPS_PER_DAY,
    STEPS_PER_H,
)
from dosefit.simulation.step import NOISES, OUTPUTS, Layout, compile_step


class Simulation:
    """Starts at 07:00, at rest, and has room for `hours`. `copy.deepcopy` forks it.

    `glucose_mmol_l` (true) and `readings_mmol_l` are [people, steps + 1], at 0, 5, 10... minutes;
    `basal_u_per_h` and `bolus_u` are [people, steps]. They are filled as far as `self.step`.
    The pump's hours count from the end of `run_in_days`.
    """

    def __init__(
        self, people: People, conditions: Conditions, pump: Pump, hours: float, run_in_days: int = 0
    ) -> None:
        self.people, self.conditions, self.step = people, conditions, 0
        self.meals = conditions.meals
        """May be replaced between runs."""
        steps = round(hours * STEPS_PER_H)
        self._days = days_for(people, conditions, -(-steps // STEPS_PER_DAY))
        # Zeros take no memory until they are written, so a pump that never runs costs none.
        self._traces = {name: np.zeros((len(people), steps + 1)) for name in OUTPUTS}
        self._run_in_steps = run_in_days * STEPS_PER_DAY
        self._pump_on_step = self._run_in_steps + pump.study_hours[0] * STEPS_PER_H
        self._first_recorded = 0 if run_in_days else self._pump_on_step
        self._logs, self._logged_step = Logs(len(people)), -1
        self._served: list[tuple[Ints, Floats]] = []
        self._planned: list[tuple[Ints, Floats]] = []
        self._constants = self._first_constants()
        x, around = self._at_rest()
        memory = pump.memory(people)
        groups = around, memory, vars(people.parameters), self._constants
        self._layout = Layout(
            people.body, type(pump), type(self._days), len(x), *map(tuple, groups)
        )
        self._state = in_lanes([*x, *around.values(), *memory.values()], len(people))
        self._parameters = self._all_parameters()
        self._keys = np.resize(people.draws.keys("noise"), (len(self._state), LANES))
        self.glucose_mmol_l[:, 0] = x[0] * self._days.shape_at_start(0)
        self.readings_mmol_l[:, 0] = around["reading"]

    @property
    def glucose_mmol_l(self) -> Floats:
        return self._traces["glucose"]

    @property
    def readings_mmol_l(self) -> Floats:
        return self._traces["reading"]

    @property
    def basal_u_per_h(self) -> Floats:
        return self._traces["basal_u_per_h"][:, 1:]

    @property
    def bolus_u(self) -> Floats:
        return self._traces["bolus_u"][:, 1:]

    @property
    def fasting_mmol_l(self) -> Floats:
        """[people, mornings]: true glucose at 07:00, or under real days the planted level."""
        mornings = self.glucose_mmol_l[:, ::STEPS_PER_DAY]
        return mornings / self._days.shape_at_start(slice(mornings.shape[1]))

    def inject(
        self, dose_u: Value, absorbed: Value = 1.0, *, after_min: Value = 0, logged: Value = True
    ) -> None:
        """Give long-acting insulin. If `logged`, the record shows the whole of `dose_u`."""
        column = np.ones((len(self.people), 1))
        steps = self.step + np.round(column.T * after_min / STEP_MIN).T.astype(np.int64)
        dose_u = (column.T * dose_u).T
        self._planned.append((steps, (dose_u.T * absorbed).T))
        self._logs.injections.add(steps, dose_u, ((dose_u.T > 0) & logged).T)

    def measure_fasting(self, meter_gain: Value = 1.0) -> Floats:
        """Take and log a finger-stick before breakfast, at 07:00. A gain of NaN is a missed one."""
        day = self.step // STEPS_PER_DAY
        early_steps, shape = self._days.before_breakfast(day)
        level = self.glucose_mmol_l[:, self.step] / self._days.shape_at_start(day)
        shown: Floats = (level * shape * meter_gain).round(1)
        steps = np.reshape(self.step - early_steps, (-1, 1))
        self._logs.add_sticks(steps, shown[:, None])
        return shown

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
        if last >= self.glucose_mmol_l.shape[1]:
            raise ValueError("The simulation has no room for so many hours.")
        asked = None if basal_u_per_h is None else basal_u_per_h / MIN_PER_H
        given = {"asked_u_per_min": asked, "bolus_u": bolus_u, "eaten_g": unlogged_carbs_g}
        inputs = {
            name: np.broadcast_to(values, (len(self.people), last - first))
            for name, values in given.items()
            if values is not None
        }
        while self.step < last:
            end = min(last, (self.step // STEPS_PER_DAY + 1) * STEPS_PER_DAY)
            today = slice(self.step - first, end - first)
            self._run_within_day(end, {name: values[:, today] for name, values in inputs.items()})
        if not (abs(self._state) < 1e9).all():
            raise InputError(
                "unstable_body",
                "A simulated person's equations blew up. Check the cohort's parameters and their "
                "units: no rate constant may be much over 1 per minute.",
            )

    def record(self, person: int) -> Record:
        """What the devices and the diary of the person at that position hold by now."""
        if self._logged_step < self.step:
            self._update_logs()
        return self._logs.record(
            person,
            self.step,
            insulin=self.conditions.insulin,
            long_acting=self.conditions.long_acting,
            source=f"person-{self.people.draws.numbers[person]}",
        )

    def records(self) -> list[Record]:
        return [self.record(person) for person in range(len(self.people))]

    def _update_logs(self) -> None:
        """Only on demand, since most titration rules never ask for a record."""
        read = slice(max(self._logged_step + 1, self._first_recorded), self.step + 1)
        steps = np.arange(read.start, read.stop)
        stored = self._days.stored(steps, self._first_recorded)
        self._logs.add_readings(steps, self.readings_mmol_l[:, read], stored)
        given = slice(max(self._logged_step, self._pump_on_step), self.step)
        steps = np.arange(given.start, given.stop)
        self._logs.add_deliveries(steps, self.basal_u_per_h[:, given], self.bolus_u[:, given])
        for steps, grams in self._served:
            self._logs.meals.add(steps, grams, (grams != 0) & (steps >= self._first_recorded))
        self._served, self._logged_step = [], self.step

    def _run_within_day(self, end: int, inputs: dict[str, Floats]) -> None:
        day, into_day = divmod(self.step, STEPS_PER_DAY)
        if day and not (into_day or day % WEAR_DAYS):
            self._constants |= self._days.sensor(day // WEAR_DAYS)
            self._parameters = self._all_parameters()
        columns = self._layout.own
        own = np.zeros((len(self._state), end - self.step, len(columns), LANES))
        fill_with_normals(own, len(NOISES), self._keys, self.step)
        traces = self._days.traces(day)
        inputs |= {name: values[:, into_day:][:, : own.shape[1]] for name, values in traces.items()}
        for name, values in inputs.items():
            own[:, :, columns.index(name)] = in_lanes(values.T, len(self.people))
        if servings := self._days.meals(self.meals, day):
            self._serve(own, servings, day * STEPS_PER_DAY)
        for steps, absorbed_u in self._planned:
            add_events(own, columns.index("injected_u"), self.step, steps, absorbed_u)
        self._planned = [planned for planned in self._planned if planned[0].max() >= end]

        scan = compile_step(self._layout)
        outputs = scan(self._state, self._parameters, self._shared_inputs(end), own)
        for column, trace in enumerate(self._traces.values()):
            if outputs[:, :, column].any():
                copy_by_person(outputs, column, trace, self.step + 1)
        self.step = end

    def _shared_inputs(self, end: int) -> Floats:
        elapsed_min = STEP_MIN * np.arange(self.step, end, dtype=np.float64)
        minute_of_day = (elapsed_min + START_MINUTE_OF_DAY) % MIN_PER_DAY
        pump_min = elapsed_min - STEP_MIN * self._run_in_steps
        age_days = elapsed_min / MIN_PER_DAY % WEAR_DAYS
        return np.column_stack([pump_min, minute_of_day, dawn_shape(minute_of_day), age_days])

    def _serve(self, own: Floats, servings: Servings, day_step: int) -> None:
        steps = np.ascontiguousarray(servings.step + day_step)
        amounts = {"eaten_g": servings.eaten_g, "logged_g": np.nan_to_num(servings.logged_g)}
        for name, grams in amounts.items():
            column = self._layout.own.index(name)
            add_events(own, column, self.step, steps, np.ascontiguousarray(grams))
        due = (steps >= self.step) & (steps < self.step + own.shape[1]) & (servings.logged_g != 0)
        shown_g = servings.logged_g if self.meals.counted else np.nan
        self._served.append((steps, np.where(due, shown_g, 0.0)))

    def _first_constants(self) -> dict[str, Value]:
        conditions = self.conditions
        fast, long = fast_insulin(conditions.insulin), long_acting_insulin(conditions.long_acting)
        return {
            "fast_1_min": fast.first_depot_min,
            "fast_2_min": fast.second_depot_min,
            "long_1_min": long.first_depot_min,
            "long_2_min": long.second_depot_min,
            "lag_min": conditions.sensor.lag_min,
            **self._days.constants(),
            **self._days.sensor(0),
        }

    def _at_rest(self) -> tuple[list[Value], dict[str, Value]]:
        """The body's states, and those around it: depots in U, the liver's drift, the sensor."""
        people, c = self.people, SimpleNamespace(**self._constants)
        drift, error = people.draws.normal("start", 2).T
        drift, error = c.drift_sd * drift, np.sqrt(error_variance(c)) * error
        rate: Value = 0.0
        glucose: Value = FASTING_TARGET_MMOL_L
        if people.body.needs_insulin:
            rate = people.true_dose_u_per_day / MIN_PER_DAY
        else:
            glucose = people.body.steady_glucose_mmol_l(people.parameters, Inputs(0, 0, 1 + drift))
        around = SimpleNamespace(
            fast_1=rate * c.fast_1_min,
            fast_2=rate * c.fast_2_min,
            long_1=0.0,
            long_2=0.0,
            drift=drift,
            tissue=glucose,
            error=error,
            last_error=error,
        )
        now = SimpleNamespace(sensor_age_days=0.0, shape=self._days.shape_at_start(0))
        _, around.reading = self._days.observe(glucose, around, c, now)
        return list(people.body.resting(glucose, people.parameters, rate)), vars(around)

    def _all_parameters(self) -> Floats:
        rows = [*vars(self.people.parameters).values(), *self._constants.values()]
        return in_lanes(rows, len(self.people))


def simulate(people: People, conditions: Conditions, pump: Pump, hours: float) -> Simulation:
    """People after so many hours on that pump."""
    simulation = Simulation(people, conditions, pump, hours)
    simulation.run(hours)
    return simulation
