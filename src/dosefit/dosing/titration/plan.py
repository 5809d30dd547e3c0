"""The quickest way by the sheet from the next dose to the maintenance dose."""

from collections.abc import Sequence

from dosefit.dosing.history.situation import Situation
from dosefit.dosing.result import PlannedInjection, PlanStep
from dosefit.dosing.safety import policy
from dosefit.dosing.titration.table import TitrationTable
from dosefit.record.units import LOW_MMOL_L


def steps(
    now: Situation, tables: Sequence[TitrationTable], maintenance_u: Sequence[float]
) -> list[PlanStep]:
    """`maintenance_u` has a dose for each table."""
    doses_u, days = [table.start_u or 0.0 for table in tables], now.therapy.days
    rising = [row.above_mmol_l or 0.0 for row in tables[-1].rows if row.change_u > 0]
    hold_below_mmol_l = min(rising, default=tables[-1].hold_below_mmol_l)

    def step(day: int, doses_u: Sequence[float], instruction: str) -> PlanStep:
        cuts_u = map(policy.cut_u, doses_u, (one.pen_step_u for one in now.injections))
        return PlanStep(
            day=day,
            route="injection",
            dose_u_per_day=sum(doses_u) / days,
            hold_below_mmol_l=hold_below_mmol_l,
            cut_below_mmol_l=LOW_MMOL_L,
            cut_to_u_per_day=sum(cuts_u) / days,
            instruction=instruction,
        )

    plan, day = [], 1
    if now.prescription.check_on_pump and now.on_pump:
        text = (
            f"Run the pump at {sum(maintenance_u) / days / 24:.2f} U/h for 24 hours, and stop it "
            "at any low. Then estimate again with that day included."
        )
        plan.append(step(day, maintenance_u, text).model_copy(update={"route": "pump"}))
        day += 1
    plan.append(step(day, doses_u, _first_instruction(now, doses_u)))
    rises_u = [max([0.0, *(row.change_u for row in table.rows)]) for table in tables]
    while True:
        next_u = [
            min(u + rise, end) for u, rise, end in zip(doses_u, rises_u, maintenance_u, strict=True)
        ]
        if sum(next_u) <= sum(doses_u):
            return plan
        day, doses_u = day + tables[-1].every_days, next_u
        plan.append(step(day, doses_u, f"Raise to {describe(now, doses_u)}."))


def injections(now: Situation, doses_u: Sequence[float]) -> list[PlannedInjection]:
    return [
        PlannedInjection(time_of_day=one.time_of_day, units=units, insulin=one.insulin)
        for one, units in zip(now.therapy.regimen.injections, doses_u, strict=True)
        if units
    ]


def describe(now: Situation, doses_u: Sequence[float]) -> str:
    named = " and ".join(one.in_words() for one in injections(now, doses_u))
    return f"{named}, once a week" if now.therapy.days > 1 else f"{named} each day"


def _first_instruction(now: Situation, doses_u: Sequence[float]) -> str:
    if not any(doses_u):
        return "Do not start basal insulin, and go on reading fasting glucose."
    inject = f"Inject {describe(now, doses_u)}."
    return f"{inject} Stop the pump's basal at the first injection." if now.on_pump else inject
