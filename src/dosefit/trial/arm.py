"""One batch of people through one arm: the pump study, then a prescription every morning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dosefit.arrays import Floats
from dosefit.dosing.rules import Estimate, Morning, Prescription, Strategy
from dosefit.errors import InputError
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY
from dosefit.simulation import Integrator, People, Pump, Simulation
from dosefit.simulation.engine import START_MIN
from dosefit.simulation.settings import STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.scenario import Scenario

MOST_DOSE_U = 1000.0
"""A higher prescription is given as this, which is an overdose for anyone."""


def run_study(scenario: Scenario, people: People, pump: Pump, room_hours: int) -> Simulation:
    """The people at the end of the pump study, with room to live that long in all."""
    simulation = Simulation(people, scenario, pump, room_hours)
    simulation.meals = scenario.pump_meals or scenario.meals
    simulation.run(pump.study_hours[1])
    simulation.meals = scenario.meals
    return simulation


class ArmRun:
    """Day d runs from 07:00 on the d-th day after the start."""

    def __init__(self, scenario: Scenario, people: People, strategy: Strategy) -> None:
        self._scenario, self._strategy, self.people = scenario, strategy, people
        uses_pump = getattr(strategy, "uses_pump", False)
        self._first_day = scenario.pump_days if uses_pump else 0
        self.first_injection_day = self._first_day
        self.estimate: Estimate | None = None
        self.prescribed_u = np.zeros((len(people), scenario.days))
        self.injected_u = np.zeros_like(self.prescribed_u)
        self._fasting_mmol_l = np.full((len(people), scenario.days), np.nan)

        # A pump that never starts shares the study's compiled code.
        pump: Pump = scenario.pump if uses_pump else Integrator(hours=0)
        self.simulation = run_study(scenario, people, pump, 24 * scenario.days)
        self.study_steps = [hours * STEPS_PER_H for hours in pump.study_hours]

    def record(self, person: int) -> Record:
        """With the finger-sticks, which begin after the first prescription."""
        record = self.simulation.record(person)
        days = np.flatnonzero(~np.isnan(self._fasting_mmol_l[person]))
        if not len(days):
            return record
        meter = Series(START_MIN + MIN_PER_DAY * days, self._fasting_mmol_l[person, days])
        return replace(record, meter_mmol_l=meter)

    def days(self) -> Iterator[int]:
        """Live on to the trial's end, pausing before each day."""
        simulation, habits, draws = self.simulation, self._scenario.adherence, self.people.draws
        days = self._scenario.days
        log_sd = np.sqrt(np.log1p(habits.injection_cv**2))
        absorbed = np.exp(log_sd * draws.normal("absorbed", days) - log_sd**2 / 2)
        taken = draws.uniform("missed dose", days) > habits.missed_doses
        meter_gain = np.exp(habits.meter_cv * draws.normal("meter", days))
        meter_gain[draws.uniform("missed reading", days) < habits.missed_readings] = np.nan

        for day in range(self._first_day, days):
            yield day
            # A study that ends before 07:00 is judged then; its dose waits for the morning.
            wait_hours = 24 * (day - simulation.step / STEPS_PER_DAY)
            if day > self._first_day or not day:
                glucose_mmol_l = simulation.glucose_mmol_l[:, simulation.step]
                self._fasting_mmol_l[:, day] = (glucose_mmol_l * meter_gain[:, day]).round(1)
            dose_u, by_pump = self._prescribe(day)
            simulation.run(wait_hours)
            if by_pump:
                self.first_injection_day += day == self.first_injection_day
                simulation.run(24, basal_u_per_h=dose_u[:, None] / 24)
            else:
                self.injected_u[:, day] = dose_u * taken[:, day]
                simulation.inject(self.injected_u[:, day], absorbed[:, day])
                simulation.run(24)

    def _prescribe(self, day: int) -> tuple[Floats, bool]:
        morning = Morning(
            day=day - self._first_day,
            fasting_mmol_l=self._fasting_mmol_l[:, self._first_day : day + 1].copy(),
            last_dose_u=self.prescribed_u[:, max(0, day - 1)].copy(),
            weight_kg=self.people.parameters.weight_kg.copy(),
            record=self.record,
        )
        answer = self._strategy.prescribe(morning)
        answer = answer if isinstance(answer, Prescription) else Prescription(answer)
        dose_u = np.asarray(answer.dose_u, float)
        if dose_u.shape not in ((), (len(self.people),)) or not (dose_u >= 0).all():
            raise InputError(
                "bad_strategy",
                f"{type(self._strategy).__name__}.prescribe gave no usable doses on its day "
                f"{morning.day}. Return one for each person, none negative or NaN.",
            )
        self.estimate = self.estimate or answer.estimate
        self.prescribed_u[:, day] = np.minimum(dose_u, MOST_DOSE_U)
        return self.prescribed_u[:, day], answer.by_pump
