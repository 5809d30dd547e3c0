"""From today's insulin to the maintenance dose, in steps that can each be taken back."""

import math

from dosefit.dosing.history import Regimen
from dosefit.dosing.result import PlanStep
from dosefit.physiology.insulins import Insulin
from dosefit.record.units import LOW_MMOL_L

CUT_SHARE = 0.85
"""What is left of the dose after a low. Guidelines cut 10 to 20 %, and rounding takes some."""
HOLD_BELOW_MMOL_L = 5.0
TITRATION_STEP_U = 2.0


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
    start_u: float,
    maintenance_u: float,
    regimen: Regimen,
    insulin: Insulin,
    *,
    with_boluses: bool,
    check_on_pump: bool = False,
) -> list[PlanStep]:
    plan, day = [], 1
    if check_on_pump and regimen.on_pump:
        text = (
            f"Run the pump at {maintenance_u / 24:.2f} U/h for 24 hours, and stop it at any low. "
            "Then estimate again with that day included."
        )
        plan.append(_step(day, maintenance_u, text).model_copy(update={"route": "pump"}))
        day += 1
    plan.append(_step(day, start_u, _first_instruction(start_u, regimen, insulin)))
    if start_u == regimen.basal_u_per_day:  # the wait for this dose has begun already
        day -= min(regimen.days_at_dose, insulin.steady_days - 1)
    dose_u = start_u
    while 0 < dose_u < maintenance_u:
        highest_u = highest_next_u(dose_u, from_pump=False, with_boluses=with_boluses)
        day += insulin.steady_days
        dose_u = min(rounded_down(highest_u), maintenance_u)
        plan.append(_step(day, dose_u, f"Raise to {dose_u:g} U once a day."))
    return plan


def with_ordinary_titration(plan: list[PlanStep], insulin: Insulin) -> list[PlanStep]:
    last, days = plan[-1], max(3, insulin.steady_days)
    text = (
        f"From here on, add {TITRATION_STEP_U:g} U every {days} days while fasting glucose is "
        "above the target range, or estimate again as readings come in."
    )
    return [*plan, _step(last.day + days, last.dose_u_per_day, text)]


def _first_instruction(dose_u: float, regimen: Regimen, insulin: Insulin) -> str:
    if dose_u == 0:
        return "Take no basal insulin, and go on reading fasting glucose."
    if regimen.on_pump:
        return f"Inject {dose_u:g} U of {insulin.name} once a day. Stop the pump at the first one."
    return f"Inject {dose_u:g} U of {insulin.name} a day, at the usual time."


def _step(day: int, dose_u: float, instruction: str) -> PlanStep:
    return PlanStep(
        day=day,
        route="injection",
        dose_u_per_day=dose_u,
        hold_below_mmol_l=HOLD_BELOW_MMOL_L,
        cut_below_mmol_l=LOW_MMOL_L,
        cut_to_u_per_day=rounded_down(CUT_SHARE * dose_u),
        instruction=instruction,
    )
