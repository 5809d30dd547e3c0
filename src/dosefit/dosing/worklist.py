"""Whom a clinic should look at first, and why. It goes by the results alone.

`REASONS` is in order of urgency. Ties go by the next reason, and then by the height of last week's
fasting glucose above the target.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from dosefit.core.results import Refusal, alerts_and_cause
from dosefit.dosing.result import DoseResult
from dosefit.dosing.safety.alerts import MANY_MISSED_SHARE
from dosefit.record import GlucoseUnit

# Most urgent first. Most are the codes of alerts. Only the app knows `no_entries` and `visit_due`.
REASONS = {
    "very_low_glucose": "Dangerously low glucose",
    "very_high_glucose": "Very high glucose",
    "no_basal_insulin": "Hours without basal insulin",
    "recent_lows": "Recent lows",
    "low_mornings": "Mornings close to a low",
    "later_lows": "Lows after the chosen period",
    "low_without_cut": "An earlier low, with no cut since",
    "unread_notes": "Unread notes",
    "refused": "No dose",
    "unlike_prescription": "The diary disagrees with the prescription",
    "option_conflict": "An option contradicts the file",
    "overruled_column": "An option overrules this person's own column",
    "injections_stopped": "Insulin seems to have stopped",
    "stale_record": "The record is out of date",
    "no_entries": "No entries yet",
    "missed_doses": "Missed injections",
    "irregular_dose": "Irregular injections",
    "future_dose": "A dose is dated in the future",
    "suspect_rate": "A pump rate looks mistyped",
    "other_unit": "A reading seems to be in the other unit",
    "stray_row": "An entry's date looks wrong",
    "flat_sensor": "The sensor seems stuck",
    "stuck_above_target": "Stuck above the target",
    "overnight_fall": "Basal insulin has done what it can: glucose falls a long way overnight",
    "high_days": "Basal insulin has done what it can: good mornings, high days",
    "very_high_dose": "Basal insulin has done what it can: the dose is very high",
    "other_alert": "Another alert to read",
    "visit_due": "Due for a visit",
}
_RANKS = {code: rank for rank, code in enumerate(REASONS)}


class WorklistEntry(NamedTuple):
    position: int
    """Among the results as they were given, from 0."""
    source: str
    reasons: dict[str, str]
    """In words, by their codes, most urgent first. Empty if nothing needs attention."""
    next_dose: str


def worklist(
    results: Iterable[DoseResult | Refusal], unit: GlucoseUnit | None = None
) -> list[WorklistEntry]:
    """Everyone, by `urgency`. Glucose is in each record's own unit, unless `unit` is given."""
    given = list(results)
    entries = (entry_of(result, unit, position) for position, result in enumerate(given))
    return sorted(entries, key=lambda entry: urgency(entry.reasons, given[entry.position]))


def entry_of(
    result: DoseResult | Refusal, unit: GlucoseUnit | None = None, position: int = 0
) -> WorklistEntry:
    reasons = _reasons(
        result, unit or (result.record.unit if result.record else GlucoseUnit.MMOL_L)
    )
    return WorklistEntry(position, result.source, reasons, next_dose(result, reasons))


def urgency(reasons: Iterable[str], result: DoseResult | Refusal | None) -> tuple[list[int], float]:
    """Sorts by the most urgent reason, then the next, then the height above the target."""
    above_mmol_l = 0.0
    if (
        isinstance(result, DoseResult)
        and (since := result.since_last_visit)
        and result.target_mmol_l
    ):
        above_mmol_l = (
            since.last_week_fasting_mmol_l or result.target_mmol_l
        ) - result.target_mmol_l
    return [*sorted(_RANKS[code] for code in reasons), len(_RANKS)], -above_mmol_l


def _reasons(result: DoseResult | Refusal, unit: GlucoseUnit) -> dict[str, str]:
    codes = [alert.code if alert.code in REASONS else "other_alert" for alert in result.alerts]
    reasons = {code: REASONS[code] for code in codes}
    if result.status == "refused":
        reasons["refused"] = _why_refused(alerts_and_cause(result)[1])
    if isinstance(result, Refusal):
        return {code: reasons[code] for code in REASONS if code in reasons}
    if since := result.since_last_visit:
        missed, due = since.missed_doses, since.doses_due
        if missed and (missed >= MANY_MISSED_SHARE * due or "irregular_dose" in reasons):
            reasons["missed_doses"] = f"Missed {missed} of {due} injections"
            reasons.pop("irregular_dose", None)
        if "stuck_above_target" in reasons and since.last_week_fasting_mmol_l:
            reasons["stuck_above_target"] += f", at {unit.show(since.last_week_fasting_mmol_l)}"
    if "stale_record" in reasons and result.today and result.data_end:
        days = (result.today - result.data_end.date()).days
        reasons["stale_record"] = f"No entry for {days} days" if days > 0 else "Dates in the future"
    return {code: reasons[code] for code in REASONS if code in reasons}


def _why_refused(message: str) -> str:
    """A message begins with the cause, and goes on to the remedy."""
    cause = re.split(r"\.(?: |$)", message.strip(), maxsplit=1)[0]
    return f"{REASONS['refused']}. {cause}"


def next_dose(result: DoseResult | Refusal, reasons: Collection[str] = ()) -> str:
    if isinstance(result, Refusal) or result.start_u_per_day is None:
        return "none"
    if "stale_record" in reasons:
        return "none for today"
    if not result.start_u_per_day:
        return "no insulin"
    now, before = (
        " + ".join(f"{one.units:g}" for one in injections or ())
        for injections in (result.injections, result.usual_injections)
    )
    dose = f"{now or f'{result.start_u_per_day:g}'} U"
    dose += " a week" * ((result.days_between_injections or 1) > 1)
    if not before:
        return dose
    return f"{dose} (as before)" if now == before else f"{dose} (was {before})"
