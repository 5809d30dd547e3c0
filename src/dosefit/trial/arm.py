"""One batch of people through one arm: run-in, pump study, then a prescription every morning."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.dosing.regimen import Injection
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record.clock import Clock
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation import Integrator, People, Pump, Simulation
from dosefit.simulation.draws import Draws
from dosefit.simulation.settings import (
    START_MIN,
    START_MINUTE_OF_DAY,
    STEP_MIN,
    STEPS_PER_DAY,
    STEPS_PER_H,
)
from dosefit.trial.setup.conduct import Adherence, Arm
from dosefit.trial.setup.scenario import Scenario
from dosefit.trial.strategies.morning import Decision, Estimate, Lows, Morning, Strategy

MOST_DOSE_U = 1000.0
"""A higher daily prescription is given as this, which is an overdose for anyone."""


class _Taking(NamedTuple):
    """How one of the regimen's injections is taken, as [people, days]."""

    taken: Bools
    absorbed: Floats
    after_min: Floats
    """From 07:00."""
    logged: Bools


def _taking(
    injection: Injection, suffix: str, habits: Adherence, draws: Draws, days: int
) -> _Taking:
    def chance(purpose: str) -> Floats:
        return draws.uniform(purpose + suffix, days)

    cv = habits.injection_cv
    cv = long_acting_insulin(injection.insulin).injection_cv if cv == "insulin" else cv
    log_sd = np.sqrt(np.log1p(cv**2))
    due_min = ((injection.minute_of_day or 0) - START_MINUTE_OF_DAY) % MIN_PER_DAY
    late_min = MIN_PER_H * np.interp(chance("how late"), (0, 1), habits.late_hours)
    return _Taking(
        chance("missed dose") > habits.missed_doses,
        np.exp(log_sd * draws.normal("absorbed" + suffix, days) - log_sd**2 / 2),
        due_min + late_min * (chance("late dose") < habits.late_doses),
        chance("unlogged dose") > habits.unlogged_doses,
    )


class ArmRun:
    """Day d runs from 07:00 on the d-th day after the run-in, which no outcome includes."""

    def __init__(self, scenario: Scenario, people: People, arm: Arm, strategy: Strategy) -> None:
        self.scenario, self._strategy, self.people = scenario, strategy, people
        self.regimen = arm.regimen(scenario.long_acting)
        uses_pump = getattr(strategy, "uses_pump", False)
        self._first_day = scenario.pump_days if uses_pump else 0
        self.first_injection_day = self._first_day
        self.estimate: Estimate | None = None
        self.prescribed_u = np.zeros((len(people), scenario.days))
        """The daily dose that each person is on, whether or not they take it that day."""
        self.injected_u = np.zeros_like(self.prescribed_u)
        self.meter_mmol_l = np.full_like(self.prescribed_u, np.nan)
        self._felt_lows: list[tuple[Ints, Ints, Floats]] = []
        self._lowest_felt_mmol_l = np.full((len(people), scenario.days + 1), np.nan)
        self._before_dinner_mmol_l = np.full_like(self._lowest_felt_mmol_l, np.nan)
        self._new_lows: list[tuple[Ints, Ints]] = []
        self._dose_u = np.zeros(len(people))
        self._doses_u = np.zeros((len(people), len(self.regimen.injections)))
        self._split = np.array([one.units for one in self.regimen.injections])
        self._split /= self._split.sum()
        mean, sd = scenario.adherence.no_rise_below_mmol_l or (0.0, 0.0)
        self._no_rise_below_mmol_l = mean + sd * people.draws.normal("content")[:, 0]

        # A pump that never starts shares the study's compiled code.
        pump: Pump = scenario.pump if uses_pump else Integrator(hours=0)
        self.study_steps = [hours * STEPS_PER_H for hours in pump.study_hours]
        self._run_in_days = run_in_days = scenario.schedule.run_in_days
        self._start_step = run_in_days * STEPS_PER_DAY
        insulin = long_acting_insulin(self.regimen.injections[0].insulin)
        fast = insulin.fast_part if insulin.fast_part and not uses_pump else scenario.insulin
        asked = getattr(strategy, "reads_before_dinner", False)
        self._reads_before_dinner = bool(asked or len(self._split) > 1 or insulin.fast_share)
        conditions = scenario.model_copy(update={"long_acting": insulin.name, "insulin": fast})
        hours = 24 * (run_in_days + scenario.days)
        self.simulation = Simulation(people, conditions, pump, hours, run_in_days)
        # Views from the end of the run-in, which fill as the simulation goes on.
        self.glucose_mmol_l = self.simulation.glucose_mmol_l[:, self._start_step :]
        self.readings_mmol_l = self.simulation.readings_mmol_l[:, self._start_step :]
        self.basal_u_per_h = self.simulation.basal_u_per_h[:, self._start_step :]
        gains = (self._meter_gains(kind, run_in_days).T for kind in ("run-in ", "run-in dinner "))
        for fasting_gain, dinner_gain in zip(*gains, strict=True):
            self.simulation.measure_fasting(fasting_gain)
            self.simulation.run(24)
            if self._reads_before_dinner:
                self._measure_before_dinner(dinner_gain)
        self.simulation.measure_felt_lows(np.ones(len(people)))  # logged, but in no outcome
        self.simulation.meals = scenario.pump_meals or scenario.meals
        self.simulation.run(pump.study_hours[1])
        self.simulation.meals = scenario.meals
        self._sensor_until_step = self.simulation.step if uses_pump else -1

    @property
    def felt_lows(self) -> tuple[Ints, Ints, Floats]:
        """Whose each low was, its step, and the finger-stick that was taken."""
        none = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        person, steps, shown = map(np.concatenate, zip(none, *self._felt_lows, strict=True))
        return person, steps - self._start_step, shown

    @property
    def fasting_mmol_l(self) -> Floats:
        """[people, days + 1]"""
        return self.simulation.fasting_mmol_l[:, self._run_in_days :]

    def days(self) -> Iterator[int]:
        """Simulate to the trial's end, pausing before each day."""
        simulation, habits, draws = self.simulation, self.scenario.adherence, self.people.draws
        days = self.scenario.days
        takings = [
            _taking(injection, f" {number}" * bool(number), habits, draws, days)
            for number, injection in enumerate(self.regimen.injections)
        ]
        kinds = "", "symptoms ", "dinner "
        meter_gain, symptom_gain, dinner_gain = (self._meter_gains(kind, days) for kind in kinds)
        step_taken = draws.uniform("step not taken", days) > habits.steps_not_taken

        for day in range(self._first_day, days):
            yield day
            # A study that ends before 07:00 is judged then; its dose waits for the morning.
            wait_hours = 24 * (day - (simulation.step - self._start_step) / STEPS_PER_DAY)
            if day > self._first_day or not day:
                self.meter_mmol_l[:, day] = simulation.measure_fasting(meter_gain[:, day])
                self._note_lows(self.meter_mmol_l[:, day], np.zeros(len(self.people), np.int64))
            by_pump = self._prescribe(day, step_taken[:, day])
            if wait_hours:
                simulation.run(wait_hours)
            self.prescribed_u[:, day] = self._dose_u
            if by_pump:
                self.first_injection_day += day == self.first_injection_day
            elif self._injects_on(day):
                self._inject(day, takings)
            else:
                self.prescribed_u[:, day] = self.prescribed_u[:, day - 1]
            simulation.run(24, basal_u_per_h=self._dose_u[:, None] / 24 if by_pump else None)
            if self._reads_before_dinner:
                steps, shown = self._measure_before_dinner(dinner_gain[:, day])
                self._before_dinner_mmol_l[:, day + 1] = shown
                self._note_lows(shown, steps)
            if self.scenario.physiology.opposes_lows:
                self._measure_felt_lows(day, symptom_gain[:, day])

    def _measure_felt_lows(self, day: int, meter_gain: Floats) -> None:
        person, steps, shown = lows = self.simulation.measure_felt_lows(meter_gain)
        if len(person):
            self._felt_lows.append(lows)
            np.fmin.at(self._lowest_felt_mmol_l[:, day + 1], person, shown)
            self._note_lows(shown, steps, person)

    def _measure_before_dinner(self, meter_gain: Floats) -> tuple[Ints, Floats]:
        due_min = [injection.minute_of_day or 0 for injection in self.regimen.injections]
        return self.simulation.measure_before_dinner(meter_gain, due_min)

    def _note_lows(self, shown_mmol_l: Floats, steps: Ints, person: Ints | None = None) -> None:
        """Keep those under 3.9 for the next `Morning`. By default there is one for each person."""
        (low,) = (shown_mmol_l < LOW_MMOL_L).nonzero()
        if len(low):
            minute_of_day = (START_MINUTE_OF_DAY + STEP_MIN * steps[low]) % int(MIN_PER_DAY)
            self._new_lows.append((low if person is None else person[low], minute_of_day))

    def _injects_on(self, day: int) -> bool:
        return (day - self.first_injection_day) % self.regimen.days_between_injections == 0

    def _inject(self, day: int, takings: list[_Taking]) -> None:
        dialled_u = self._doses_u.T * self.regimen.days_between_injections
        for taking, dose_u in zip(takings, dialled_u, strict=True):
            taken, absorbed, after_min, logged = (column[:, day] for column in taking)
            self.injected_u[:, day] += (units := dose_u * taken)
            self.simulation.inject(units, absorbed, after_min=after_min, logged=logged)

    def _meter_gains(self, kind: str, days: int) -> Floats:
        habits, draws = self.scenario.adherence, self.people.draws
        gains = np.exp(habits.meter_cv * draws.normal(f"{kind}meter", days))
        gains[draws.uniform(f"{kind}missed reading", days) < habits.missed_readings] = np.nan
        return gains

    def _morning(self, day: int) -> Morning:
        so_far = np.s_[:, self._first_day : day + 1]
        lows, self._new_lows = self._new_lows, []
        return Morning(
            day=day - self._first_day,
            fasting_mmol_l=self.meter_mmol_l[so_far].copy(),
            last_dose_u=self._dose_u.copy(),
            weight_kg=self.people.parameters.weight_kg.copy(),
            record=self.simulation.record,
            regimen=self.regimen,
            injects_today=self._injects_on(day),
            felt_lows_mmol_l=self._lowest_felt_mmol_l[so_far].copy(),
            before_dinner_mmol_l=(
                self._before_dinner_mmol_l[so_far].copy() if self._reads_before_dinner else None
            ),
            last_doses_u=self._doses_u.copy(),
            new_lows=Lows(*map(np.concatenate, zip(*lows, strict=True))) if lows else None,
            today=Clock().to_datetime(START_MIN + STEP_MIN * self.simulation.step).date(),
            record_by_meter=partial(
                self.simulation.record, sensor_until_step=self._sensor_until_step
            ),
        )

    def _prescribe(self, day: int, step_taken: Bools) -> bool:
        """Set the dose, and say whether it is given by pump."""
        morning = self._morning(day)
        answer = self._strategy.prescribe(morning)
        answer = answer if isinstance(answer, Decision) else Decision(answer)
        dose_u = np.asarray(answer.dose_u, float)
        shapes = (), self._dose_u.shape, self._doses_u.shape
        if dose_u.shape not in shapes or not (dose_u >= 0).all():
            raise InputError(
                "bad_strategy",
                f"{type(self._strategy).__name__}.prescribe gave no usable doses on its day "
                f"{morning.day}. Return one for each person, or for each person and injection, "
                "none negative or NaN.",
            )
        self.estimate = self.estimate or answer.estimate
        if self.scenario.adherence.no_rise_below_mmol_l:
            step_taken = step_taken & ~(morning.mean(7) < self._no_rise_below_mmol_l)
        may_rise = (step_taken & self.scenario.schedule.has_visit(morning.day)) | (not morning.day)
        if dose_u.ndim == 2:
            most_u = np.where(may_rise[:, None], MOST_DOSE_U / len(self._split), self._doses_u)
            self._doses_u = np.minimum(dose_u, most_u)
            self._dose_u = self._doses_u.sum(axis=1)
        else:
            self._dose_u = np.minimum(dose_u, np.where(may_rise, MOST_DOSE_U, self._dose_u))
            self._doses_u = self._dose_u[:, None] * self._split
        return answer.by_pump
