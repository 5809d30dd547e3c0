"""The alerts that need the regimen: on injections, and on how the titration is going."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from dosefit.core.results import Alert
from dosefit.dosing.history.injections import Dose, Kind
from dosefit.dosing.history.situation import Situation
from dosefit.dosing.safety import limits
from dosefit.dosing.safety.alerts import MOST_OF_A_KIND, notes_alert
from dosefit.dosing.titration import plan
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY

_IRREGULAR = {
    Kind.MISSED: "No injection is logged for {when}. If it was missed, do not take a double dose.",
    Kind.LATE: "The {units:g} U of {when} came late. The usual dose and time go on.",
    Kind.MOVED: "The {units:g} U of {when} came early. The usual dose and time go on.",
    Kind.EXTRA: "The {units:g} U of {when} is an extra injection, and no part of the usual dose.",
    Kind.SUSPECT: (
        "The {units:g} U of {when} is far from the usual {usual:g} U, and does not count as a "
        "change. Correct it if it is mistyped. {advice}"
    ),
}
_IF_STOPPED = "If insulin was taken, log it. If not, ask a clinician before starting again."
_BY_PRESCRIPTION = "This answer goes by the prescription. Find out which is right before using it."
_REVIEW = "More basal insulin is not the remedy: review the treatment with a clinician."
_LEAST_FALL_MMOL_L, MANY_MISSED_SHARE = 1.5, 0.15


def of(now: Situation, if_notes_read_u: Sequence[float] | None) -> Iterator[Alert]:
    record, show = now.record, now.record.unit.show
    first_min = now.low_days_ago_min(limits.CUT_WITHIN_DAYS)
    if now.low_mornings_min and (t_min := now.low_mornings_min[-1][-1]) >= first_min:
        message = f"The three mornings up to {record.clock.when(t_min)[:10]} averaged under "
        message += f"{show(limits.LOW_MORNINGS_MMOL_L)}, which is close to a low."
        yield Alert(code="low_mornings", message=message)
    old = [
        low for one in now.injections for low in one.lows if low.age_days > limits.CUT_WITHIN_DAYS
    ]
    if ages_days := [low.age_days for low in old if not low.was_cut]:
        message = f"Glucose was low {min(ages_days):.0f} days before the record ends, and the dose "
        yield Alert(code="low_without_cut", message=message + "has not been cut since.")
    if if_notes_read_u is not None:
        then = plan.describe(now, if_notes_read_u) if any(if_notes_read_u) else "none"
        yield notes_alert(now.unread_notes, record, f" The dose would then be {then}.")
    yield from _injections(now)

    if fall_mmol_l := now.overnight_fall_mmol_l:
        message = f"Glucose falls by about {show(fall_mmol_l)} from bedtime to morning. That is a "
        message += "sign of enough or too much basal insulin, with high glucose after meals."
        yield Alert(code="overnight_fall", message=f"{message} {_REVIEW}")
    elif by_day_mmol_l := now.high_days_mmol_l:
        message = f"Mornings are good, but glucose averages {show(by_day_mmol_l)} by day. Basal "
        message += "insulin has done what it can."
        yield Alert(code="high_days", message=f"{message} {_REVIEW}")
    if now.usual_u >= now.very_high_dose_u - now.injections[-1].pen_step_u:
        whom = (
            ""
            if now.prescription.weight_kg
            else f" for a weight of {limits.ASSUMED_WEIGHT_KG:g} kg"
        )
        message = (
            f"{now.usual_u:g} U is a very high dose{whom}. Review the whole treatment and the "
        )
        message += "injection technique before any further rise. To allow one, give `most_u`."
        yield Alert(code="very_high_dose", message=message)
    if now.therapy.route == "pen":
        yield from _stuck(now)


def _injections(now: Situation) -> Iterator[Alert]:
    record, therapy = now.record, now.therapy
    for usual, last in now.unlike_prescription:
        logged = "no amount" if math.isnan(last.units) else f"{last.units:g} U"
        yield Alert(
            code="unlike_prescription",
            message=f"The prescription is {usual.units:g} U of {usual.insulin}, but the diary has "
            f"{logged} of {last.insulin} at {record.clock.when(last.t_min)}. {_BY_PRESCRIPTION}",
        )
    since = now.prescription.since
    first_min = (
        record.clock.day_start_min(since) + therapy.days * MIN_PER_DAY if since else -math.inf
    )
    for usual, slot in zip(therapy.regimen.injections, therapy.slots, strict=False):
        if slot.last_taken_min == -math.inf and (record.long_acting_u.t_min >= first_min).any():
            yield Alert(
                code="unlike_prescription",
                message=f"The prescription has {usual.units:g} U of {usual.insulin} at "
                f"{usual.time_of_day}, but the diary has no such injection. {_BY_PRESCRIPTION}",
            )
    if now.pump_has_stopped:
        message = f"No basal insulin is logged since {record.clock.when(therapy.pump_until_min)}."
        yield Alert(code="injections_stopped", message=f"{message} {_IF_STOPPED}")
    if therapy.route == "none" and therapy.earlier:
        t_min, units, _ = therapy.earlier[-1]
        message = (
            f"The last injection was {units:g} U at {record.clock.when(t_min)}, so this is a new "
        )
        yield Alert(code="injections_stopped", message=f"{message}start. {_IF_STOPPED}")
    doses = therapy.doses_since(now.days_ago_min(max(7, 2 * therapy.days)))
    if (missed := therapy.missed_at_end) * therapy.days > len(therapy.slots):
        last_min = therapy.last_taken_min
        message = (
            f"Injections seem to have stopped: none is logged since {record.clock.when(last_min)}"
        )
        message += (
            f", {(now.screened.now_min - last_min) / MIN_PER_DAY:.0f} days before the record "
        )
        yield Alert(code="injections_stopped", message=f"{message}ends. {_IF_STOPPED}")
        doses = doses[:-missed]
    prescribed_u = now.prescription.current_dose.values()
    irregular = [
        dose
        for dose in reversed(doses)
        if dose.kind in _IRREGULAR
        and not (dose.kind is Kind.SUSPECT and dose.units in prescribed_u)
    ]
    for dose in irregular[:MOST_OF_A_KIND]:
        yield Alert(code="irregular_dose", message=_irregular(dose, record))


def _irregular(dose: Dose, record: Record) -> str:
    at = record.clock.when(dose.t_min)
    if math.isnan(dose.units):
        return f"The injection of {at} has no amount. Add it."
    advice = "If it was really taken, watch for lows and call a clinician."
    if dose.units < dose.usual_u:
        advice = "If it is the new dose, keep to it and not to this answer."
    elif long_acting_insulin(dose.insulin).weekly:
        advice = f"If it was a loading dose, it is not to be repeated. {advice}"
    return _IRREGULAR[dose.kind].format(
        when=at, units=dose.units, usual=dose.usual_u, advice=advice
    )


def _stuck(now: Situation) -> Iterator[Alert]:
    """Each of the last weeks was well above the target, and the last is little better."""
    weeks = int(limits.STUCK_WEEKS)
    edges_min = now.days_ago_min(7 * weeks) + 7 * MIN_PER_DAY * np.arange(weeks + 1) + 1
    means_mmol_l = grid.means(now.fasting.mornings, edges_min)
    high_mmol_l = now.prescription.target_mmol_l + limits.STUCK_MMOL_L
    first, *_, last = means_mmol_l.tolist()
    if (means_mmol_l <= high_mmol_l).any() or not last > first - _LEAST_FALL_MMOL_L:
        return
    doses = now.therapy.doses_since(edges_min[0])
    missed = sum(dose.kind is Kind.MISSED for dose in doses)
    before_u = sum(slot.usual_u_at(edges_min[0]) for slot in now.therapy.slots)
    most_u = now.prescription.most_u
    if missed >= MANY_MISSED_SHARE * len(doses) > 0:
        why = f"{missed} of {len(doses)} injections were missed or not logged."
    elif any(one.lows for one in now.injections):
        why = "Lows have held the dose down, so look for their cause."
    elif now.usual_u >= min(most_u or math.inf, now.very_high_dose_u):
        why = "The dose is as high as it may go."
    elif now.usual_u <= before_u:
        why = "The dose has not been raised in that time."
    else:
        why = (
            f"The dose has gone from {before_u:g} U to {now.usual_u:g} U, to little effect so far."
        )
    show = now.record.unit.show
    message = f"Fasting glucose has stayed above the target for {weeks} weeks, and averaged "
    yield Alert(code="stuck_above_target", message=f"{message}{show(last)} in the last. {why}")
