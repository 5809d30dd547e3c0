"""The default dose method as a strategy. It calls the estimator that users call."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import pydantic

from dosefit.dosing import DoseResult
from dosefit.dosing.advice import Advice
from dosefit.dosing.estimate import advice_for
from dosefit.dosing.prescription import WEIGHT_RANGE_KG, Prescription
from dosefit.dosing.regimen import Regimen
from dosefit.dosing.robust import result_of
from dosefit.record import Record
from dosefit.trial.strategies.morning import Decision, Estimate, Morning
from dosefit.trial.strategies.tables import Follower

_USUAL_SHEET_DAYS = 28
_REFUSED = DoseResult(source="", status="refused", method="robust")


@pydantic.dataclasses.dataclass
class Robust:
    """An estimate at each visit, and its sheet in between.

    A refusal leaves the dose and the sheet as they were.
    """

    follow_up: Literal["sensor", "meter", "plan"] = "sensor"
    """Visits see the sensor and the finger-sticks, or only those; or there is but one visit."""
    visit_every_days: Annotated[int, pydantic.Field(ge=1, le=180)] | None = None
    """By default 1; 7 after `daily_for_days`; and with "plan", the sheet is made for 28."""
    daily_for_days: Annotated[int, pydantic.Field(ge=0)] | None = None
    pump: bool = True
    """Whether to begin with the scenario's pump study. Without one, the weight is given."""

    @property
    def uses_pump(self) -> bool:
        return self.pump

    def visits(self, days: int, regimen: Regimen) -> int:
        """In a trial of that length."""
        day = visits = 0
        while day < days and not (visits and self.follow_up == "plan"):
            day, visits = day + self._days_to_next_visit(day, regimen), visits + 1
        return visits

    def prescribe(self, morning: Morning) -> Decision:
        assert morning.last_doses_u is not None
        if not morning.day:
            self._follower = Follower(len(morning.last_dose_u), morning.regimen)
            self._waiting, self._visit_day = list(range(len(morning.last_dose_u))), 0
        doses_u = self._follower.doses_u(morning)
        if morning.day < self._visit_day:
            return Decision(doses_u)

        days = self._days_to_next_visit(morning.day, morning.regimen)
        # Nobody reads a sheet if the next injection has a visit of its own.
        reads_sheet = days > morning.regimen.days_between_injections or self.follow_up == "plan"
        results, refused = [], []
        for person in self._waiting:
            record, told = self._case(morning, person, days)
            advice = advice_for(record, told, morning.today)
            if not morning.day:
                results.append(result_of(advice) if advice else _REFUSED)
            if advice:
                doses_u[person] = self._doses_u(advice, morning)
                self._follower.hand_out(person, advice.sheet if reads_sheet else None, morning.day)
            else:
                doses_u[person] = morning.last_doses_u[person]
                refused.append(person)
        if self.follow_up == "plan":  # they come back only until they have an answer
            self._waiting, days = refused, morning.regimen.days_between_injections
        self._visit_day = morning.day + days
        return Decision(doses_u, None if morning.day else estimates_of(results))

    def _days_to_next_visit(self, day: int, regimen: Regimen) -> int:
        """Visits fall on days with an injection."""
        if self.follow_up == "plan":
            days = self.visit_every_days or _USUAL_SHEET_DAYS
        elif self.daily_for_days is None:
            days = self.visit_every_days or 1
        elif day < self.daily_for_days:
            days = 1
        else:
            every_days = self.visit_every_days or 7
            days = every_days - day % every_days
        between = regimen.days_between_injections
        return between * math.ceil(days / between)

    def _case(
        self, morning: Morning, person: int, next_visit_days: int
    ) -> tuple[Record, Prescription]:
        """The record as that person kept it, and what the clinician tells dosefit."""
        kept = morning.record if self.follow_up == "sensor" else morning.record_by_meter
        assert kept is not None
        record, (least_kg, most_kg) = kept(person), WEIGHT_RANGE_KG
        times = [injection.time_of_day for injection in morning.regimen.injections]
        weight_kg = min(max(least_kg, morning.weight_kg.item(person)), most_kg)
        told = {
            "new_to_insulin": True,
            "inject_at": () if len(record.long_acting_u) else times,
            "weight_kg": None if self.pump else weight_kg,
            "next_visit_days": next_visit_days,
        }
        return record, Prescription.of(told, "bad_scenario")

    def _doses_u(self, advice: Advice, morning: Morning) -> list[float]:
        regimen, doses_u = advice.now.therapy.regimen, [0.0] * len(morning.regimen.injections)
        injections = self._follower.injections_of([one.time_of_day for one in regimen.injections])
        for injection, units in zip(injections, advice.next_u, strict=True):
            doses_u[injection] += units / regimen.days_between_injections
        return doses_u


def estimates_of(results: Sequence[DoseResult]) -> Estimate:
    intervals_u = np.array([result.interval_u_per_day or (np.nan, np.nan) for result in results])
    return Estimate(np.array([r.maintenance_u_per_day for r in results], float), *intervals_u.T)
