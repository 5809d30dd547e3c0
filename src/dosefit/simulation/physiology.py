"""What a body does over months: it resists lows, regains sensitivity, and meets other drugs.

All of it is off by default, so that a cohort stays a plain test of overdose.
"""

from types import SimpleNamespace
from typing import Annotated

import numpy as np
from pydantic import Field

from dosefit.compiled import Value, where
from dosefit.core.arrays import Bools, Floats
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.body import Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.settings import STEP_MIN, Number, Settings, Share

_DEFENCE_BELOW_MMOL_L = 3.8  # glucagon and adrenaline rise at 3.6 to 3.9
_DEFENCE_LAG_MIN = 15.0
_SYMPTOMS_LOG_SD = 0.1
_TREAT_AGAIN_MIN, _NEW_EPISODE_MIN = 30.0, 180.0
_RECOVERY_HALF_DAYS = 21.0
_Fall = Annotated[Number, Field(ge=0, le=0.6)]


class OtherDrug(Settings):
    from_day: Annotated[int, Field(ge=0, le=730, strict=True)]
    fasting_fall: _Fall = 0.15
    """The share by which it would lower fasting glucose without insulin."""
    meal_fall: _Fall = 0.0
    """The share by which it lessens the glucose from food."""
    onset_days: Annotated[int, Field(ge=1, le=365, strict=True)] = 1


class Physiology(Settings):
    defence_per_h: Annotated[Number, Field(ge=0, le=20)] = 0.0
    """Glucose released in an hour, in mmol/L for each mmol/L under 3.8."""
    felt_awake: Share = 0.0
    """The share of days on which a low is felt, and treated with `treatment_g`."""
    felt_asleep: Share = 0.0
    symptoms_below_mmol_l: Annotated[Number, Field(ge=2, le=5)] = 3.1
    treatment_g: Annotated[Number, Field(ge=0, le=100)] = 15.0
    recovery: Annotated[Number, Field(ge=0, le=2)] = 0.0
    """Injected insulin gains this share of effect, times the share by which glucose has fallen."""
    other_drug: OtherDrug | None = None

    @property
    def opposes_lows(self) -> bool:
        return bool(self.defence_per_h or self.felt_awake or self.felt_asleep)


def oppose_low(
    glucose: Value, s: SimpleNamespace, c: SimpleNamespace, awake: Value
) -> tuple[Value, Value, Value]:
    """One step's equations: the glucose released a minute, the grams eaten, and a new episode."""
    wanted = c.defence_per_min * np.maximum(0.0, _DEFENCE_BELOW_MMOL_L - glucose)
    s.defence += (wanted - s.defence) * STEP_MIN / _DEFENCE_LAG_MIN
    threshold = awake * c.felt_awake_below + (1 - awake) * c.felt_asleep_below
    treats = where(glucose < threshold, s.treated_min > _TREAT_AGAIN_MIN - STEP_MIN, 0.0)
    is_new = treats * (s.treated_min > _NEW_EPISODE_MIN)
    s.treated_min = (1 - treats) * s.treated_min + STEP_MIN
    return s.defence, treats * c.treatment_g, is_new


class SlowChanges:
    """The step's constants that change from day to day. Day 0 follows the run-in."""

    def __init__(self, people: People, physiology: Physiology, days: int, run_in_days: int) -> None:
        self._people, self._physiology, self._run_in_days = people, physiology, run_in_days
        self.changing = physiology != Physiology()
        self._sensitivity, self._liver = np.ones((2, days + 1, len(people)))
        self._meal_share = np.ones(days + 1)
        if physiology.recovery or physiology.other_drug:
            self._plan_from_baseline(np.arange(days + 1) - run_in_days)
        if physiology.opposes_lows:
            own = np.exp(_SYMPTOMS_LOG_SD * people.draws.normal("symptoms"))
            chance = people.draws.uniform("feels lows", days + 1)
            self._felt_below = [
                physiology.symptoms_below_mmol_l * own * (chance < share)
                for share in (physiology.felt_awake, physiology.felt_asleep)
            ]

    def states(self) -> dict[str, Value]:
        return {"defence": 0.0, "treated_min": MIN_PER_DAY} if self._physiology.opposes_lows else {}

    def constants(self, day: int, glucose_mmol_l: Floats | None = None) -> dict[str, Value]:
        """For the day that begins at that fasting glucose."""
        physiology = self._physiology
        if physiology.recovery and glucose_mmol_l is not None:
            share = 1 - 0.5 ** (1 / _RECOVERY_HALF_DAYS)
            self._recent_mmol_l += share * (glucose_mmol_l - self._recent_mmol_l)
            fallen = np.maximum(0.0, 1 - self._recent_mmol_l / self._baseline_mmol_l)
            self._sensitivity[day] = 1 + physiology.recovery * fallen
        constants: dict[str, Value] = {
            "sensitivity": self._sensitivity[day],
            "liver": self._liver[day],
            "meal_share": self._meal_share[day],
        }
        if physiology.opposes_lows:
            constants |= {
                "defence_per_min": physiology.defence_per_h / MIN_PER_H,
                "treatment_g": physiology.treatment_g,
                "felt_awake_below": self._felt_below[0][:, day],
                "felt_asleep_below": self._felt_below[1][:, day],
            }
        return constants

    def would_settle_below(self, glucose_mmol_l: float, dose_u_per_day: Floats) -> Bools:
        """[people, days after the run-in], for the body as it was on each day."""
        days = slice(self._run_in_days, self._run_in_days + dose_u_per_day.shape[1])
        rate = dose_u_per_day.T * self._sensitivity[days] / MIN_PER_DAY
        inputs = Inputs(rate, 0.0, self._liver[days])
        return self._people.body.rise(glucose_mmol_l, self._people.parameters, inputs).T < 0

    def _plan_from_baseline(self, days: Value) -> None:
        people = self._people
        rate: Value = 0.0
        if people.body.needs_insulin:
            baseline = np.full(len(people), FASTING_TARGET_MMOL_L)
            rate = people.true_dose_u_per_day / MIN_PER_DAY
        else:
            baseline = people.steady_glucose_mmol_l(0.0)
        self._baseline_mmol_l, self._recent_mmol_l = baseline, baseline.copy()
        if drug := self._physiology.other_drug:
            # Glucose's rise is linear in the liver's output, so two points give its zero.
            lowered = baseline * (1 - drug.fasting_fall)
            without, full = (
                people.body.rise(lowered, people.parameters, Inputs(rate, 0.0, liver))
                for liver in (0.0, 1.0)
            )
            effect = np.clip((days - drug.from_day + 1) / drug.onset_days, 0, 1)
            self._liver = 1 - np.outer(effect, full / (full - without))
            self._meal_share = 1 - effect * drug.meal_fall
