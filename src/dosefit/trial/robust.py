"""The default dose method as a strategy. It calls the estimator that users call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pydantic

from dosefit.dosing import DoseResult, estimate_dose
from dosefit.dosing.prescription import WEIGHT_RANGE_KG
from dosefit.record import Record, Series
from dosefit.trial.conduct import time_of_day
from dosefit.trial.morning import Estimate, Morning, Prescription


@pydantic.dataclasses.dataclass
class Robust:
    """A refusal leaves the dose as it was."""

    follow_up: Literal["sensor", "meter", "plan"] = "sensor"
    """Estimate anew each morning from the sensor or from finger-sticks, or keep the first plan."""
    daily_for_days: Annotated[int, pydantic.Field(ge=0)] | None = None
    """After so many days, estimate weekly and follow each estimate's plan in between."""
    pump: bool = True
    """Whether to begin with the scenario's pump study. Without one, the weight is given."""

    @property
    def uses_pump(self) -> bool:
        return self.pump

    def prescribe(self, morning: Morning) -> Prescription:
        if not morning.day:
            self._plans = [_Plan(None, 0.0) for _ in morning.last_dose_u]
        results, due = [], self._estimates_on(morning.day) and morning.injects_today
        for person, plan in enumerate(self._plans):
            if due or not plan.is_made:
                results.append(self._estimate(morning, person))
                self._plans[person] = _Plan(results[-1], morning.last_dose_u[person])
            else:
                plan.follow(morning.fasting_mmol_l[person, -1])
        dose_u = np.array([plan.dose_u for plan in self._plans])
        return Prescription(dose_u, None if morning.day else estimates_of(results))

    def _estimates_on(self, day: int) -> bool:
        daily = self.daily_for_days is None or day <= self.daily_for_days
        return self.follow_up != "plan" and (daily or day % 7 == 0)

    def _estimate(self, morning: Morning, person: int) -> DoseResult:
        record, injections = morning.record(person), morning.regimen.injections
        weight_kg = float(np.clip(morning.weight_kg[person], *WEIGHT_RANGE_KG))
        return estimate_dose(
            record if self.pump and not morning.day else self._as_kept(record),
            weight_kg=None if self.pump else weight_kg,
            new_to_insulin=True,
            inject_at=None if len(record.long_acting_u) else time_of_day(injections[-1]),
        )

    def _as_kept(self, record: Record) -> Record:
        """Without the sensor after the pump study, or without the finger-sticks."""
        if self.follow_up == "sensor":
            return replace(record, meter_mmol_l=Series())
        rates = record.basal_u_per_h
        worn_min = -np.inf, rates.t_min[-1] if len(rates) else -np.inf
        return replace(
            record,
            glucose_mmol_l=record.glucose_mmol_l.between(*worn_min),
            out_of_range=record.out_of_range.between(*worn_min),
        )


def estimates_of(results: Sequence[DoseResult]) -> Estimate:
    intervals_u = np.array([result.interval_u_per_day or (np.nan, np.nan) for result in results])
    return Estimate(np.array([r.maintenance_u_per_day for r in results], float), *intervals_u.T)


class _Plan:
    """One person who follows a printed plan by finger-sticks."""

    def __init__(self, result: DoseResult | None, last_dose_u: float) -> None:
        self._steps, self._days_at_step = list((result and result.plan) or ()), 0
        self.is_made = bool(self._steps)
        self.dose_u = self._steps[0].dose_u_per_day if self._steps else last_dose_u

    def follow(self, fasting_mmol_l: float) -> None:
        if not self._steps:
            return
        step, *later = self._steps
        self._days_at_step += 1
        due = later and self._days_at_step >= later[0].day - step.day
        if fasting_mmol_l < step.cut_below_mmol_l:
            self._steps, self.dose_u = [], step.cut_to_u_per_day
        elif due and fasting_mmol_l >= step.hold_below_mmol_l:
            self._steps, self._days_at_step, self.dose_u = later, 0, later[0].dose_u_per_day
