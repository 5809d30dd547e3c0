"""From today's insulin to the maintenance dose, in steps that can each be taken back."""

import math
from dataclasses import dataclass

from dosefit.dosing.history import Regimen
from dosefit.dosing.lately import Lately
from dosefit.dosing.result import PlanStep
from dosefit.physiology.insulins import Insulin
from dosefit.record.units import LOW_MMOL_L

CUT_SHARE = 0.85
"""What is left of the dose after a low. Guidelines cut 10 to 20 %, and rounding takes some."""
HOLD_WITHIN_MMOL_L = 1.2
"""A fasting reading this near the target leaves nothing to gain from a higher dose."""
TITRATION_STEP_U = 2.0


@dataclass(frozen=True)
class Situation:
    regimen: Regimen
    lately: Lately
    insulin: Insulin
    with_boluses: bool
    target_mmol_l: float


def rounded_down(dose_u: float) -> float:
    """To whole units, or to halves under 10 U, where a unit is a large share."""
    per_unit = 1 if dose_u >= 10 else 2
    return max(0, math.floor(dose_u * per_unit + 1e-6)) / per_unit


def highest_next_u(dose_u: float, *, from_pump: bool, with_boluses: bool) -> float:
    """How far one step may go. It never more than doubles."""
    if with_boluses:
        return min(max(1.15 * dose_u, dose_u + 0.5), 2 * dose_u)
    return 2 * dose_u if from_pump else min(dose_u + max(4, dose_u / 4), 2 * dose_u)


def steps_to(
    start_u: float, maintenance_u: float, now: Situation, *, check_on_pump: bool
) -> list[PlanStep]:
    plan, day, steady_days = [], 1, now.insulin.steady_days
    if check_on_pump and now.regimen.on_pump:
        text = (
            f"Run the pump at {maintenance_u / 24:.2f} U/h for 24 hours, and stop it at any low. "
            "Then estimate again with that day included."
        )
        plan.append(_step(day, maintenance_u, text, now).model_copy(update={"route": "pump"}))
        day += 1
    plan.append(_step(day, start_u, _first_instruction(start_u, now), now))
    if start_u == now.regimen.basal_u_per_day:  # the wait for this dose has begun already
        day -= min(now.regimen.days_at_dose, steady_days - 1)
    dose_u = start_u
    while 0 < dose_u < maintenance_u:
        highest_u = highest_next_u(dose_u, from_pump=False, with_boluses=now.with_boluses)
        day += steady_days
        dose_u = min(rounded_down(highest_u), maintenance_u)
        plan.append(_step(day, dose_u, f"Raise to {dose_u:g} U a day.", now))
    return plan


def with_ordinary_titration(plan: list[PlanStep], now: Situation) -> list[PlanStep]:
    last, days = plan[-1], max(3, now.insulin.steady_days)
    text = (
        f"From here on, add {TITRATION_STEP_U:g} U every {days} days while fasting glucose is "
        "above the target range, or estimate again as readings come in."
    )
    return [*plan, _step(last.day + days, last.dose_u_per_day, text, now)]


def _first_instruction(dose_u: float, now: Situation) -> str:
    if dose_u == 0:
        return "Take no basal insulin, and go on reading fasting glucose."
    inject = f"Inject {dose_u:g} U of {now.insulin.name}"
    if now.regimen.on_pump:
        return f"{inject} once a day. Stop the pump's basal at the first injection."
    return f"{inject} a day, at the usual times."


def _step(day: int, dose_u: float, instruction: str, now: Situation) -> PlanStep:
    return PlanStep(
        day=day,
        route="injection",
        dose_u_per_day=dose_u,
        hold_below_mmol_l=round(now.target_mmol_l + HOLD_WITHIN_MMOL_L, 2),
        cut_below_mmol_l=LOW_MMOL_L,
        cut_to_u_per_day=rounded_down(CUT_SHARE * dose_u),
        instruction=instruction,
    )
