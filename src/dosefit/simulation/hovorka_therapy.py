"""Type 1 therapy, with and without feedback, and the true responses of those who are on it."""

from collections.abc import Mapping
from copy import deepcopy
from types import SimpleNamespace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dosefit.compiled import Value, where
from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.record.units import MIN_PER_H, MMOL_PER_G
from dosefit.simulation.body import Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.engine import Simulation
from dosefit.simulation.pumps import Delivery, Pump, Signals
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_H, Number

_TARGET_MMOL_L, _MEAL_MMOL_L = 6.5, 9.0
_LEAST_STEP_U_PER_MIN = 0.002
_COVERED = 0.85  # of a meal; the rest is not absorbed, or leaves without insulin
_TREND_MIN = 15
_PAIRED_HOURS = 6

Factor = Annotated[Number, Field(ge=0, le=3)]


class _Therapy(Pump):
    """Settings come from what twice the basal rate does in each body, times these factors."""

    basal_factor: Factor = 1.0
    bolus_factor: Factor = 1.0
    correction_factor: Factor = 1.0
    """On the part of a meal's bolus that corrects the reading."""

    def memory(self, people: People) -> Mapping[str, Value]:
        body, p = people.body, people.parameters
        if not body.needs_insulin:
            raise InputError("bad_scenario", 'Type 1 therapy needs cohort.body = "hovorka".')
        basal = body.steady_insulin_u_per_min(p, _TARGET_MMOL_L)
        extra = basal + _LEAST_STEP_U_PER_MIN
        before, after = (body.rise(_MEAL_MMOL_L, p, Inputs(u)) for u in (basal, basal + extra))
        mmol_l_per_u = (before - after) / extra
        mmol_l_per_g = _COVERED * MMOL_PER_G / (p.vg * p.weight_kg)
        return {
            "basal": self.basal_factor * basal,
            "u_per_g": self.bolus_factor * mmol_l_per_g / mmol_l_per_u,
            "u_per_mmol_l": self.correction_factor / mmol_l_per_u,
        }


def _meal_bolus_u(memory: SimpleNamespace, signals: Signals) -> Value:
    correction_u = memory.u_per_mmol_l * (signals.reading_mmol_l - _TARGET_MMOL_L)
    dose_u = np.maximum(0.0, memory.u_per_g * signals.logged_carbs_g + correction_u)
    return where(signals.logged_carbs_g > 0, dose_u, 0.0)


class OpenLoop(_Therapy):
    """A flat basal rate, and a bolus for each logged meal."""

    kind: Literal["open-loop"] = "open-loop"

    @staticmethod
    def decide(memory: SimpleNamespace, signals: Signals) -> Delivery:
        return Delivery({}, memory.basal + signals.asked_u_per_min, _meal_bolus_u(memory, signals))


class ClosedLoop(_Therapy):
    """The same boluses, with a basal rate that follows where glucose is heading."""

    kind: Literal["closed-loop"] = "closed-loop"
    gain: Annotated[Number, Field(ge=0, le=2)] = 0.2
    """The share by which the rate rises for each mmol/L, up to three times the usual."""
    lookahead_min: Annotated[Number, Field(ge=0, le=120)] = 30.0

    def memory(self, people: People) -> Mapping[str, Value]:
        lead = self.lookahead_min / _TREND_MIN
        return {**super().memory(people), "gain": self.gain, "lead": lead, "lagged": _TARGET_MMOL_L}

    @staticmethod
    def decide(memory: SimpleNamespace, signals: Signals) -> Delivery:
        rise = signals.reading_mmol_l - memory.lagged
        heading = signals.reading_mmol_l + memory.lead * rise
        factor = np.minimum(np.maximum(0.0, 1 + memory.gain * (heading - _TARGET_MMOL_L)), 3.0)
        return Delivery(
            {"lagged": memory.lagged + rise * (STEP_MIN / _TREND_MIN)},
            memory.basal * factor + signals.asked_u_per_min,
            _meal_bolus_u(memory, signals),
        )


def true_responses(simulation: Simulation, every_hours: int = 7) -> tuple[Floats, Floats]:
    """The change in glucose per U after 1 U more, and per gram after 10 g more.

    Each run forks off the simulation so far, with the same meals, noise and other insulin. The
    results are [people, forks, 0 to 6 h in 5 minutes]. `simulation` must come from `simulate`.
    """
    replay = Simulation(
        simulation.people, simulation.conditions, Pump(), simulation.step * STEP_MIN / MIN_PER_H
    )

    def advance(run: Simulation, hours: int, more_u: float = 0, more_g: float = 0) -> Floats:
        steps = slice(run.step, run.step + hours * STEPS_PER_H)
        now = np.arange(hours * STEPS_PER_H) == 0
        run.run(
            hours,
            basal_u_per_h=simulation.basal_u_per_h[:, steps],
            bolus_u=simulation.bolus_u[:, steps] + more_u * now,
            unlogged_carbs_g=more_g * now,
        )
        span = slice(steps.start, steps.stop + 1)
        return run.glucose_mmol_l[:, span] - simulation.glucose_mmol_l[:, span]

    insulin, carbs = [], []
    while replay.step + (every_hours + _PAIRED_HOURS) * STEPS_PER_H <= simulation.step:
        advance(replay, every_hours)
        insulin.append(advance(deepcopy(replay), _PAIRED_HOURS, more_u=1))
        carbs.append(advance(deepcopy(replay), _PAIRED_HOURS, more_g=10) / 10)
    return np.stack(insulin, axis=1), np.stack(carbs, axis=1)
