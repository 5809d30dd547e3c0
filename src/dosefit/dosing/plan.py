"""From the next injection to the maintenance dose, in steps that each keep to the policy."""

from dosefit.dosing import policy
from dosefit.dosing.regimen import Injection
from dosefit.dosing.result import PlannedInjection, PlanStep
from dosefit.dosing.situation import Situation
from dosefit.record.units import LOW_MMOL_L


def steps(now: Situation, decision: policy.Decision) -> list[PlanStep]:
    therapy, dose_u, maintenance_u = now.therapy, decision.start_u, decision.maintenance_u
    plan, day, wait_days = [], 1, therapy.days_between_steps
    if now.options.check_on_pump and now.on_pump:
        text = (
            f"Run the pump at {maintenance_u / 24:.2f} U/h for 24 hours, and stop it at any low. "
            "Then estimate again with that day included."
        )
        plan.append(_step(now, day, maintenance_u, text).model_copy(update={"route": "pump"}))
        day += 1
    plan.append(_step(now, day, dose_u, _first_instruction(now, dose_u)))
    if decision.limited_by and decision.limited_by[-1].name == "wait_for_steady_state":
        held = [rule for rule in decision.limited_by if rule in policy.NEXT_DOSE_CEILINGS]
        day -= therapy.days_at_dose * (len(held) == 1)  # the wait has begun already
    while 0 < dose_u < maintenance_u:
        next_u = min(
            therapy.regimen.rounded_down(policy.highest_step_u(now, dose_u)), maintenance_u
        )
        if next_u <= dose_u:
            break
        day, dose_u = day + wait_days, next_u
        plan.append(_step(now, day, dose_u, f"Raise to {describe(now, dose_u)}."))
    return plan


def injections(now: Situation, dose_u: float) -> list[PlannedInjection]:
    return [
        PlannedInjection(time_of_day=time_of_day(one), units=one.units, insulin=one.insulin)
        for one in now.therapy.regimen.dialled(dose_u)
    ]


def describe(now: Situation, dose_u: float) -> str:
    named = " and ".join(one.in_words() for one in injections(now, dose_u))
    weekly = now.therapy.regimen.days_between_injections > 1
    return f"{named}, once a week" if weekly else f"{named} each day"


def time_of_day(injection: Injection) -> str | None:
    minute = injection.minute_of_day
    return None if minute is None else "{:02}:{:02}".format(*divmod(round(minute), 60))


def _first_instruction(now: Situation, dose_u: float) -> str:
    if dose_u == 0:
        return "Do not start basal insulin, and go on reading fasting glucose."
    inject = f"Inject {describe(now, dose_u)}."
    return f"{inject} Stop the pump's basal at the first injection." if now.on_pump else inject


def _step(now: Situation, day: int, dose_u: float, instruction: str) -> PlanStep:
    return PlanStep(
        day=day,
        route="injection",
        dose_u_per_day=dose_u,
        hold_below_mmol_l=round(now.hold_below_mmol_l, 2),
        cut_below_mmol_l=LOW_MMOL_L,
        cut_to_u_per_day=policy.cut_u(now, dose_u),
        instruction=instruction,
    )
