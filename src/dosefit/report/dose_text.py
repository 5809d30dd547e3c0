"""What is said of a dose, in the terminal and on the page alike."""

from dosefit.dosing import policy
from dosefit.dosing.result import DoseResult
from dosefit.record import GlucoseUnit
from dosefit.report.section import Fact, Table, words

_RULES = {rule.name: rule.says for rule in policy.RULES}


def alerts(result: DoseResult) -> list[str]:
    return [alert.message for alert in result.alerts]


def headline(result: DoseResult, unit: GlucoseUnit) -> str:
    if result.method == "paper":
        dose, target = f"{result.estimate_u_per_day:.1f} U", unit.show(result.target_mmol_l or 0)
        return f"The paper's method gives {dose} a day for a fasting glucose of {target}."
    if not result.start_u_per_day:
        return "No basal insulin is advised now."
    if not result.injections:  # saved by version 0.1.0
        return f"Next injection: {result.start_u_per_day:g} U of {result.long_acting_insulin}."
    named = " and ".join(one.in_words() for one in result.injections)
    if len(result.injections) > 1:
        return f"Next injections: {named}."
    weekly = ", then once a week" * (result.days_between_injections != 1)
    return f"Next injection: {named} on {result.next_injection_at:%Y-%m-%d}{weekly}."


def reasons(result: DoseResult) -> list[str]:
    """Why the next dose is what it is."""
    fallback = [f"There is no estimate. {result.message}"] if result.status == "fallback" else []
    return [
        _RULES.get(name, f"It is limited by the rule {words(name)}.") for name in result.limited_by
    ] + fallback


def facts(result: DoseResult, unit: GlucoseUnit) -> list[Fact]:
    days = result.days_between_injections or 1
    period = "a week" if days > 1 else "a day"
    target = f"for a fasting glucose of {unit.show(result.target_mmol_l or 0)}"

    def dose(label: str, u_per_day: float | None, detail: str, digits: int = 1) -> Fact:
        return Fact(label, f"{round(days * (u_per_day or 0), digits):g} U", f"{period}{detail}")

    usual = dose("Usual dose", result.last_day_basal_u, "")
    end = Fact("Record ends", f"{result.data_end:%Y-%m-%d}", f"at {result.data_end:%H:%M}")
    if result.method == "paper":
        unknown = Fact("Uncertainty", "Not known", "the method gives no interval", known=False)
        return [dose("Estimate", result.estimate_u_per_day, f" {target}"), unknown, usual, end]
    rows = [dose("Next dose", result.start_u_per_day, ""), usual]
    if result.status == "fallback":
        # The result repeats the fallback dose as its estimate, which must not be shown as one.
        return [*rows, Fact("Dose needed", "Not known", target, known=False), end]
    detail = f" {target}; 90 % interval {interval(result)}"
    return [
        *rows,
        dose("Maintenance", result.maintenance_u_per_day, ", where this plan ends"),
        dose("Estimate", result.estimate_u_per_day, detail, digits=0),
        end,
    ]


def interval(result: DoseResult) -> str:
    low_u, high_u = result.interval_u_per_day or (0, 0)
    days = result.days_between_injections or 1
    return f"{days * low_u:.0f} to {days * high_u:.0f} U"


def plan(result: DoseResult, unit: GlucoseUnit) -> Table:
    steps, days = result.plan or (), result.days_between_injections or 1
    if not (steps and result.start_u_per_day):
        return Table("The plan", [], [[step.instruction] for step in steps])
    hold, cut = unit.show(steps[0].hold_below_mmol_l), unit.show(steps[0].cut_below_mmol_l)
    in_all = " a day in all" * (len(result.injections or ()) > 1)
    rows = [
        [str(step.day), step.instruction, f"{round(days * step.cut_to_u_per_day, 1):g} U{in_all}"]
        for step in steps
    ]
    caption = f"Step up only while fasting glucose is {hold} or more. " * (len(steps) > 1)
    caption += f"After any reading under {cut}, treat it, cut the dose as shown, and hold. "
    caption += "Run this again with the new readings before each change."
    return Table("The plan", ["From day", "What to do", "After a low"], rows, caption)


def notes(result: DoseResult) -> list[str]:
    return [*filter(None, [result.suggested_reading]), *result.warnings]
