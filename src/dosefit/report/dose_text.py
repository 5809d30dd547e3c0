"""What the clinician is told of a dose, in the terminal and on the page alike."""

from collections.abc import Sequence

from dosefit.dosing.result import DoseResult, PlannedInjection
from dosefit.dosing.safety import policy
from dosefit.record import GlucoseUnit
from dosefit.record.units import LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report import titration_text
from dosefit.report.section import Fact, Table, counted, words

_RULES = {rule.name: rule.says for rule in policy.RULES}
_RULES["three_quarters"] = "The dose stays within three quarters of the estimate, as asked."


def _days(result: DoseResult) -> int:
    return result.days_between_injections or 1


def _product(result: DoseResult, one: PlannedInjection) -> str:
    return f"of {result.brand or one.insulin} at {one.time_of_day or 'the usual time'}"


def regimen(result: DoseResult) -> str:
    """What was taken to be the regimen, and from where."""
    if result.usual_injections:
        named = " and ".join(
            f"{i.units:g} U {_product(result, i)}" for i in result.usual_injections
        )
        often = "once a week" if _days(result) > 1 else "each day"
        source = "as prescribed" if result.regimen_from == "prescription" else "from the diary"
        return f"Regimen so far, {source}: {named}, {often}."
    usual_u = round(result.usual_u_per_day or 0, 1)
    if not usual_u:
        return "Regimen so far: no basal insulin."
    source = "the pump's log" if result.regimen_from == "pump" else "the record"
    return f"Regimen so far, from {source}: {usual_u:g} U of basal insulin a day."


def _changes_u(result: DoseResult) -> list[float]:
    """Of each injection. Empty if there were none before."""
    now, before = result.injections or (), result.usual_injections
    if len(now) != len(before):
        return []
    return [new.units - old.units for new, old in zip(now, before, strict=True)]


def is_stale(result: DoseResult) -> bool:
    return any(alert.code == "stale_record" for alert in result.alerts)


def verdict(result: DoseResult) -> str:
    if result.method == "paper":
        return "Paper's estimate"
    if is_stale(result):
        return "Not for today"
    if not result.start_u_per_day:
        return "No insulin"
    if not (changes_u := _changes_u(result)):
        return "Start" if result.regimen_from in ("none", "pump") else "Dose"
    rises, falls = max(changes_u) > 0, min(changes_u) < 0
    return "Change" if rises and falls else "Raise" if rises else "Lower" if falls else "Keep"


def next_doses(result: DoseResult) -> list[Fact]:
    if not result.start_u_per_day:
        return []
    if not result.injections:  # saved by version 0.1.0
        dose = f"{result.start_u_per_day:g} U"
        return [Fact("Next dose", dose, f"of {result.long_acting_insulin}")]
    doses, changes_u = [], _changes_u(result)
    label = f"Next dose as of {result.data_end:%Y-%m-%d}" if is_stale(result) else "Next dose"
    for position, one in enumerate(result.injections):
        detail = _product(result, one)
        if len(result.injections) == 1:
            detail += f" on {result.next_injection_at:%a %Y-%m-%d}"
            detail += ", then once a week" * (_days(result) > 1)
        if changes_u and (change_u := changes_u[position]):
            detail += f", {'up' if change_u > 0 else 'down'} from {one.units - change_u:g} U"
        elif changes_u:
            detail += ", as before"
        doses.append(Fact(label, f"{one.units:g} U", detail))
    return doses


def headline(result: DoseResult, unit: GlucoseUnit) -> str:
    if result.method == "paper":
        dose, target = f"{result.estimate_u_per_day:.1f} U", unit.show(result.target_mmol_l or 0)
        return f"The paper's method gives {dose} a day for a fasting glucose of {target}."
    lines = [f"{dose.label}: {dose.value} {dose.detail}." for dose in next_doses(result)]
    return "\n".join(lines) or "No basal insulin is advised now."


def reasons(result: DoseResult) -> list[str]:
    """Why the next dose is what it is."""
    changes_u, tables = _changes_u(result), result.sheet.tables if result.sheet else ()
    said = [
        f"Glucose {titration_text.READINGS[table.reading]} is above its target."
        for table, change_u in zip(tables, changes_u, strict=False)
        if change_u > 0
    ]
    said += [_RULES.get(name, f"The limit is {words(name)}.") for name in result.limited_by]
    if changes_u and not said and result.status != "fallback":
        lower = min(changes_u) < 0
        said = [
            "The readings show that less will do." if lower else "The readings ask for no change."
        ]
    if result.sheet and result.plan and result.plan[0].route == "pump":
        said.append(f"Before any injection: {result.plan[0].instruction}")
    if result.sheet and result.regimen_from == "pump":
        said.append("Stop the pump's basal at the first injection.")
    return said + [f"There is no estimate. {result.message}"] * (result.status == "fallback")


def since_last_visit(result: DoseResult, unit: GlucoseUnit) -> tuple[str, list[Fact]]:
    """A title, and its figures."""
    end = f"record ends on {result.data_end:%Y-%m-%d}"
    if (since := result.since_last_visit) is None:
        return f"The {end}.", []

    def glucose(label: str, mmol_l: float | None, detail: str) -> Fact:
        return Fact(label, unit.show(mmol_l) if mmol_l else "No reading", detail, bool(mmol_l))

    target = f"the target is {unit.show(result.target_mmol_l or 0)}"
    mornings = counted(since.fasting_readings, "morning")
    severe = f"{since.very_lows} of them severe or under {unit.show(VERY_LOW_MMOL_L)}"
    facts = [
        glucose("Fasting, last week", since.last_week_fasting_mmol_l, target),
        glucose("Fasting, whole period", since.mean_fasting_mmol_l, f"the mean of {mornings}"),
        Fact(
            "Lows", str(since.lows), severe if since.very_lows else f"under {unit.show(LOW_MMOL_L)}"
        ),
    ]
    if since.doses_due:
        facts.append(Fact("Missed doses", str(since.missed_doses), f"of {since.doses_due} due"))
    return f"Since {since.start:%Y-%m-%d} (the {end})", facts


def estimate(result: DoseResult, unit: GlucoseUnit) -> str:
    """A fallback repeats its dose as the estimate, which must not be shown as one."""
    if result.method == "paper":
        return "The method gives no interval, so its uncertainty is not known."
    if result.status == "fallback" or not result.interval_u_per_day:
        return ""
    doses_u_per_day = result.estimate_u_per_day or 0, *result.interval_u_per_day
    middle, low, high = (f"{_days(result) * dose:.0f}" for dose in doses_u_per_day)
    return (
        f"In time, about {middle} U a {'week' if _days(result) > 1 else 'day'} may hold fasting "
        f"glucose at {unit.show(result.target_mmol_l or 0)} (90 % interval {low} to {high} U). "
        "This is an estimate, and not a dose to take."
    )


def tables(result: DoseResult, unit: GlucoseUnit) -> Sequence[Table]:
    if result.sheet is None:
        return [_plan(result, unit)] * bool(result.start_u_per_day)
    found, several = [], len(result.sheet.tables) > 1
    for number, table in enumerate(result.sheet.tables, 1):
        which = f"{table.time_of_day} injection" if table.time_of_day else f"injection {number}"
        reach = f"up to {table.most_u:g} U" if titration_text.can_rise(table) else "no rise"
        low = f"under {unit.show(LOW_MMOL_L)}" + " before the next injection" * several
        found.append(
            Table(
                f"Until the next visit{f', {which}' * several}: {reach}",
                [titration_text.heading(table, unit), "Dose"],
                titration_text.lines(table, unit),
                titration_text.rules(table, result.sheet.valid_days, unit, low),
                half_width=several,
            )
        )
    return found


def _plan(result: DoseResult, unit: GlucoseUnit) -> Table:
    """Of a result that was saved before there were sheets."""
    if not (steps := result.plan):
        return Table("The plan", [], [])
    hold, cut = unit.show(steps[0].hold_below_mmol_l), unit.show(steps[0].cut_below_mmol_l)
    in_all = " a day in all" * (len(result.injections or ()) > 1)
    rows = [
        [str(s.day), s.instruction, f"{round(_days(result) * s.cut_to_u_per_day, 1):g} U{in_all}"]
        for s in steps
    ]
    caption = f"Step up only while fasting glucose is {hold} or more. " * (len(steps) > 1)
    caption += f"After any reading under {cut}, treat it, cut the dose as shown, and hold. "
    caption += "Run this again with the new readings before each change."
    return Table("The plan", ["From day", "What to do", "After a low"], rows, caption)


def notes(result: DoseResult) -> list[str]:
    return [*filter(None, [result.suggested_reading]), *result.notes]
