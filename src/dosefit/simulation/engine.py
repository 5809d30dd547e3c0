"""A batch of people living through time, and the records that their devices keep."""

from collections.abc import Iterable

import numpy as np

from dosefit.compiled import Value
from dosefit.core.arrays import Floats, Ints
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions
from dosefit.simulation.days.daily_life import RegularDays, ReplayedDays
from dosefit.simulation.days.lifelike import LifelikeDays
from dosefit.simulation.draws import fill_with_normals
from dosefit.simulation.lanes import LANES, InputEvents, copy_by_person, in_lanes
from dosefit.simulation.logs import Logs
from dosefit.simulation.physiology import SlowChanges
from dosefit.simulation.pumps import Pump
from dosefit.simulation.sensor import WEAR_DAYS
from dosefit.simulation.settings import (
    START_MINUTE_OF_DAY,
    STEP_MIN,
    STEPS_PER_DAY,
    STEPS_PER_H,
)
from dosefit.simulation.step import Layout, at_rest, compile_step, first_constants, shared_inputs

_EARLIEST_DINNER_MIN, _BEFORE_DINNER_MIN = 16 * 60, 18 * 60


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
        days = -(-steps // STEPS_PER_DAY)
        self._days = _days_for(people, conditions, days)
        self.slow_changes = SlowChanges(people, conditions.physiology, days, run_in_days)
        # Zeros take no memory until they are written, so a pump that never runs costs none.
        self.glucose_mmol_l, self.readings_mmol_l = np.zeros((2, len(people), steps + 1))
        self.basal_u_per_h, self.bolus_u = np.zeros((2, len(people), steps))
        self._run_in_steps = run_in_days * STEPS_PER_DAY
        self._pump_on_step = self._run_in_steps + pump.study_hours[0] * STEPS_PER_H
        self._first_recorded = 0 if run_in_days else self._pump_on_step
        self._logs, self._logged_step, self._sensed_step = Logs(len(people), steps), -1, -1
        self._served: list[tuple[Ints, Floats]] = []
        self._felt_lows = np.zeros((2, 0), np.int64)  # the person and the step of each
        self._fast_share = long_acting_insulin(conditions.long_acting).fast_share
        self._planned: list[InputEvents] = []
        self._today: list[InputEvents] = []
        self._overnight: list[InputEvents] = []

        constants = first_constants(people.body, conditions, self._days)
        constants |= self.slow_changes.constants(0)
        x, around = at_rest(people, self._days, constants)
        around |= self.slow_changes.states()
        memory, parameters = pump.memory(people), vars(people.parameters)
        kinds = people.body, type(pump), type(self._days), conditions.physiology.opposes_lows
        self._layout = Layout(*kinds, len(x), *map(tuple, (around, memory, parameters, constants)))
        self._state = in_lanes([*x, *around.values(), *memory.values()], len(people))
        self._parameters = in_lanes([*parameters.values(), *constants.values()], len(people))
        self._keys = np.resize(people.draws.keys("noise"), (len(self._state), LANES))
        self.glucose_mmol_l[:, 0] = around["glucose"]
        self.readings_mmol_l[:, 0] = around["reading"]

    @property
    def fasting_mmol_l(self) -> Floats:
        """[people, mornings]: true glucose at 07:00, or under real days the planted level."""
        mornings = self.glucose_mmol_l[:, ::STEPS_PER_DAY]
        return mornings / self._days.shape_at_start(slice(mornings.shape[1]))

    def inject(
        self, dose_u: Value, absorbed: Value = 1.0, *, after_min: Value = 0, logged: Value = True
    ) -> None:
        """Give long-acting or premixed insulin. If `logged`, the record shows the whole dose."""
        dose_u, absorbed, after_min, logged = (
            np.full(len(self.people), given)[:, None]
            for given in (dose_u, absorbed, after_min, logged)
        )
        steps = self.step + np.round(after_min / STEP_MIN).astype(np.int64)
        slow_u = dose_u * (1.0 - self._fast_share)
        self._planned.append(InputEvents("injected_u", steps, slow_u * absorbed))
        self._logs.injections.add(steps, slow_u, (dose_u > 0) & logged)
        if self._fast_share:
            self._planned.append(InputEvents("bolus_u", steps, dose_u * self._fast_share))

    def measure_fasting(self, meter_gain: Value = 1.0) -> Floats:
        """Take and log a finger-stick before breakfast, at 07:00. A gain of NaN is a missed one."""
        day = self.step // STEPS_PER_DAY
        early_steps, shape = self._days.before_breakfast(day)
        level = self.glucose_mmol_l[:, self.step] / self._days.shape_at_start(day)
        shown: Floats = (level * shape * meter_gain).round(1)
        steps = np.reshape(self.step - early_steps, (-1, 1))
        self._logs.add_meter_readings(steps, shown[:, None])
        return shown

    def measure_before_dinner(
        self, meter_gain: Floats, injections_min: Iterable[float] = ()
    ) -> tuple[Ints, Floats]:
        """Log a finger-stick on the day that has just been run, and give its steps and values.

        It is taken at 18:00, or with the first food or injection (by minute of the day) from 16:00.
        """
        due_min = [minute for minute in injections_min if minute >= _EARLIEST_DINNER_MIN]
        first, last = (
            int(minute - START_MINUTE_OF_DAY) // STEP_MIN
            for minute in (_EARLIEST_DINNER_MIN, min([_BEFORE_DINNER_MIN, *due_min]))
        )
        steps = np.full(len(self.people), last)
        for food in self._today:
            if food.name in ("eaten_g", "logged_g"):
                dinner = (food.amounts != 0) & (food.steps >= first)
                steps = np.minimum(steps, food.steps.min(axis=1, where=dinner, initial=last))
        steps += self.step - STEPS_PER_DAY
        shown = (self.glucose_mmol_l[np.arange(len(steps)), steps] * meter_gain).round(1)
        self._logs.add_meter_readings(steps[:, None], shown[:, None])
        self._logs.before_dinner.add(steps[:, None], 1.0, ~np.isnan(shown)[:, None])
        return steps, shown

    def measure_felt_lows(self, meter_gain: Floats) -> tuple[Ints, Ints, Floats]:
        """Log a finger-stick for each low felt since the last call: whose, when, and its value."""
        (person, steps), self._felt_lows = self._felt_lows, self._felt_lows[:, :0]
        shown = (self.glucose_mmol_l[person, steps] * meter_gain[person]).round(1)
        if len(person):
            own = person == np.arange(len(self.people))[:, None]
            # Two minutes on, so that it never shares its time with the fasting one.
            self._logs.add_meter_readings(steps + 2 / STEP_MIN, np.where(own, shown, np.nan))
        return person, steps, shown

    def run(
        self,
        hours: float,
        *,
        basal_u_per_h: Value = None,
        bolus_u: Value = None,
        unlogged_carbs_g: Value = None,
    ) -> None:
        """Simulate further. The further inputs broadcast against [people, steps of this run]."""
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

    def record(self, person: int, sensor_until_step: int | None = None) -> Record:
        """What the devices and the diary of the person at that position hold by now."""
        sensed_step = self.step if sensor_until_step is None else sensor_until_step
        # Only on demand, since most titration rules never ask for a record.
        if self._sensed_step < sensed_step:
            self._log_sensor(sensed_step)
        if self._logged_step < self.step:
            self._log_insulin_and_food()
        source = f"person-{self.people.draws.numbers[person]}"
        return self._logs.record(person, self.step, sensed_step, self.conditions, source)

    def records(self) -> list[Record]:
        return [self.record(person) for person in range(len(self.people))]

    def _log_sensor(self, last_step: int) -> None:
        read = slice(max(self._sensed_step + 1, self._first_recorded), last_step + 1)
        steps = np.arange(read.start, read.stop)
        stored = self._days.stored(steps, self._first_recorded)
        self._logs.add_readings(steps, self.readings_mmol_l[:, read], stored)
        self._sensed_step = last_step

    def _log_insulin_and_food(self) -> None:
        given = slice(max(self._logged_step, self._pump_on_step), self.step)
        steps = np.arange(given.start, given.stop)
        self._logs.add_deliveries(steps, self.basal_u_per_h[:, given], self.bolus_u[:, given])
        for steps, grams in self._served:
            self._logs.meals.add(steps, grams, (grams != 0) & (steps >= self._first_recorded))
        self._served, self._logged_step = [], self.step

    def _run_within_day(self, end: int, inputs: dict[str, Floats]) -> None:
        day, into_day = divmod(self.step, STEPS_PER_DAY)
        if day and not into_day:
            self._begin_day(day)
        columns = self._layout.own
        own = np.zeros((len(self._state), end - self.step, len(columns), LANES))
        fill_with_normals(own, len(self._days.noises), self._keys, self.step)
        traces = self._days.traces(day)
        inputs |= {name: values[:, into_day:][:, : own.shape[1]] for name, values in traces.items()}
        for name, values in inputs.items():
            own[:, :, columns.index(name)] = in_lanes(values.T, len(self.people))
        self._today = self._days.events(self.meals, day)
        for events in self._overnight:
            events.add_to(own, columns, STEPS_PER_DAY + into_day)
        for events in self._today:
            events.add_to(own, columns, into_day)
            if events.name == "logged_g":
                self._log_meals(events.steps + day * STEPS_PER_DAY, events.amounts, end)
        for injections in self._planned:
            injections.add_to(own, columns, self.step)
        self._planned = [planned for planned in self._planned if planned.steps.max() >= end]

        shared = shared_inputs(self.step, end, self._run_in_steps)
        outputs = compile_step(self._layout)(self._state, self._parameters, shared, own)
        kept = self.glucose_mmol_l, self.readings_mmol_l, self.basal_u_per_h, self.bolus_u
        for column, (trace, at_its_end) in enumerate(zip(kept, (1, 1, 0, 0), strict=True)):
            copy_by_person(outputs, column, trace, self.step + at_its_end)
        if self._layout.opposes_lows and (felt := outputs[:, :, -1]).any():
            block, since, lane = felt.nonzero()
            lows = np.array([block * LANES + lane, self.step + since])
            self._felt_lows = np.hstack([self._felt_lows, lows[:, lows[0] < len(self.people)]])
        self.step = end

    def _begin_day(self, day: int) -> None:
        self._overnight = [events for events in self._today if events.rise_steps is not None]
        changed = self._days.changes_on(day)
        if not day % WEAR_DAYS:
            changed |= self._days.sensor(day // WEAR_DAYS)
        if self.slow_changes.changing:
            level = self.glucose_mmol_l[:, self.step] / self._days.shape_at_start(day)
            changed |= self.slow_changes.constants(day, level)
        if changed:
            rows = [self._layout.parameter_row(name) for name in changed]
            self._parameters[:, rows] = in_lanes(changed.values(), len(self.people))

    def _log_meals(self, steps: Ints, logged_g: Floats, end: int) -> None:
        due = (steps >= self.step) & (steps < end) & (logged_g != 0)
        self._served.append((steps, np.where(due, logged_g if self.meals.counted else np.nan, 0.0)))


def _days_for(people: People, conditions: Conditions, days: int) -> RegularDays:
    if people.real_days:
        return ReplayedDays(people, conditions, people.real_days, days)
    return (LifelikeDays if conditions.lifestyle == "lifelike" else RegularDays)(people, conditions)


def simulate(people: People, conditions: Conditions, pump: Pump, hours: float) -> Simulation:
    """People after so many hours on that pump."""
    simulation = Simulation(people, conditions, pump, hours)
    simulation.run(hours)
    return simulation
