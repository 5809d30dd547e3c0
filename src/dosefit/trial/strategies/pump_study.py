"""The strategies that rest on a pump study.

The paper's gives `fraction` of its estimate, in `steps` equal steps, each after `step_days` of
mornings above 5.8 mmol/L. `check_on_pump` first tries it for a day, and if the pump paused, goes on
with 80 % of what was delivered. `model` has the settings of the fit.
"""

from dataclasses import field
from typing import Annotated

import numpy as np
import pydantic

from dosefit.core.arrays import Floats
from dosefit.core.errors import NoAnswerError
from dosefit.dosing.history import pump
from dosefit.dosing.paper import bare_dose_u_per_day
from dosefit.physiology import fasting
from dosefit.record import Record
from dosefit.record.units import FASTING_RANGE_MMOL_L, FASTING_TARGET_MMOL_L, MIN_PER_DAY
from dosefit.trial.strategies import rules
from dosefit.trial.strategies.morning import Decision, Estimate, Morning
from dosefit.trial.strategies.rules import Days


def _records(morning: Morning) -> list[Record]:
    return [morning.record(person) for person in range(len(morning.last_dose_u))]


def _delivered_u(record: Record) -> float:
    return pump.day_before_u(record.basal_u_per_h, record.span_min[1])


@pydantic.dataclasses.dataclass
class Paper:
    """Engell et al. 2022 without guards, and the precautions that its discussion proposes."""

    uses_pump = True
    fraction: Annotated[float, pydantic.Field(gt=0, le=1)] = 1.0
    steps: Days = 1
    """Equal steps up to the dose. Each waits for `step_days` of mornings above the target."""
    step_days: Days = 3
    check_on_pump: bool = False
    """Give the dose by pump for a day first, and inject 80 % of that day's insulin if it paused."""
    model: dict[str, Annotated[float, pydantic.Field(gt=0)]] = field(default_factory=dict)
    """Settings of the fasting model, such as its noise levels."""

    def __post_init__(self) -> None:
        if unknown := self.model.keys() - fasting.MODEL.positions:
            known = ", ".join(fasting.MODEL.positions)
            raise ValueError(f"The model has no {unknown.pop()!r}. Use {known}")

    def prescribe(self, morning: Morning) -> Decision:
        if not morning.day:
            estimate_u = self.fraction * np.array([self._estimate_u(r) for r in _records(morning)])
            self._dose_u, self._step = np.nan_to_num(estimate_u), np.ones_like(estimate_u)
            first_u = self._dose_u if self.check_on_pump else self._dose_u / self.steps
            return Decision(first_u, Estimate(estimate_u), self.check_on_pump)
        if morning.day == self.check_on_pump:
            self._dose_u = np.array(list(map(self._checked_u, _records(morning), self._dose_u)))
        elif (morning.day - self.check_on_pump) % self.step_days == 0:
            above = morning.lowest(self.step_days) > FASTING_TARGET_MMOL_L
            self._step = np.minimum(self._step + above, self.steps)
        return Decision(self._dose_u * self._step / self.steps)

    def _estimate_u(self, record: Record) -> float:
        try:
            return bare_dose_u_per_day(record, settings=self.model)
        except NoAnswerError:
            return np.nan

    @staticmethod
    def _checked_u(record: Record, dose_u: float) -> float:
        end_min = record.span_min[1]
        readings = record.sensor_mmol_l().between(end_min - MIN_PER_DAY, end_min).values
        return 0.8 * _delivered_u(record) if readings.min() < FASTING_RANGE_MMOL_L[0] else dose_u


@pydantic.dataclasses.dataclass
class UnitForUnit:
    """Inject what the pump gave in its last 24 hours, then go on by the ADA rule."""

    uses_pump = True

    def prescribe(self, morning: Morning) -> Floats | Decision:
        if morning.day:
            return rules.Ada().prescribe(morning)
        dose_u = np.floor([_delivered_u(record) for record in _records(morning)])
        return Decision(dose_u, Estimate(dose_u))


@pydantic.dataclasses.dataclass
class PumpOnly:
    uses_pump = True

    def prescribe(self, morning: Morning) -> Floats:
        return np.zeros_like(morning.last_dose_u)
