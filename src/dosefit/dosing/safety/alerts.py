"""What a person must know before reading their dose, most urgent first."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from dosefit.core.results import Alert
from dosefit.dosing.history.injections import Dose, Kind
from dosefit.dosing.history.screening import Screened
from dosefit.dosing.history.situation import Situation
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.safety import limits
from dosefit.dosing.titration import plan
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, grid
from dosefit.record.lows import later_low_alerts, listed, serious_low_alerts
from dosefit.record.record import ABOVE_RANGE
from dosefit.record.remarks import Remark, quoted
from dosefit.record.units import METER_RANGE_MMOL_L, MIN_PER_DAY

ABOUT_GLUCOSE = "very_low_glucose", "very_high_glucose", "recent_lows", "low_mornings"
ORDER = (
    *ABOUT_GLUCOSE,
    *("later_lows", "low_without_cut", "unread_notes", "unlike_prescription"),
    *("option_conflict", "overruled_column"),
    *("injections_stopped", "irregular_dose", "future_dose", "suspect_rate", "other_unit"),
    *("stray_row", "flat_sensor", "overnight_fall", "high_days", "very_high_dose"),
    *("stuck_above_target", "stale_record"),
)
_MOST_OF_A_KIND = 5
_URGENT_DAYS = 1.5
_MOST_NOTES = 50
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


def in_order(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    return tuple(sorted(alerts, key=lambda alert: ORDER.index(alert.code)))


def of_record(record: Record, screened: Screened, today: date) -> list[Alert]:
    """Those that hold whatever the insulin, so that a refusal has them too. Stray rows count."""
    recent_min, earlier_min = (
        screened.lows_age_from_min - days * MIN_PER_DAY
        for days in (limits.CUT_WITHIN_DAYS, limits.SEVERE_CEILING_DAYS)
    )
    lows = [x for x in screened.lows if x.start_min >= (earlier_min if x.very_low else recent_min)]
    urgent = [low for low in lows if low.very_low and low.start_min >= recent_min]
    alerts = [*_high(record, screened.now_min), *_stale(screened, today), *later_low_alerts(record)]
    alerts += serious_low_alerts(record, urgent, "Tell a clinician today.")
    if others := [low for low in lows if not low.very_low or low.start_min < recent_min]:
        message = f"Glucose was low: {listed(others, record)}."
        alerts.append(Alert(code="recent_lows", message=message))
    alerts += [Alert(code="option_conflict", message=sentence) for sentence in record.conflicts]
    for code in dict.fromkeys(finding.code for finding in screened.findings):
        latest = [finding for finding in screened.findings if finding.code == code]
        alerts += [Alert(code=code, message=f.message) for f in latest[-_MOST_OF_A_KIND:]]
    return alerts


def overruled(record: Record, told: Prescription) -> Iterator[Alert]:
    """An option may be meant for everyone in a study, and a column for this one person."""
    if not record.prescribed:
        return
    show = record.unit.show
    parts: dict[str, tuple[str, Callable[[Any], str]]] = {
        "target_mmol_l": ("a target of", show),
        "most_u": ("a highest dose of", "{:g} U".format),
        "max_step_u": ("a largest step of", "{:g} U".format),
        "current_dose": ("a dose of", _prescribed_doses),
    }
    for key, (what, shown) in parts.items():
        values = record.prescribed.get(key), getattr(told, key)
        was, now = (None if value is None else shown(value) for value in values)
        if was and was != now:
            message = f"The table has {what} {was}, but this answer goes by {now or 'none'}."
            yield Alert(code="overruled_column", message=message)


def _prescribed_doses(doses_u: Mapping[str, float]) -> str:
    return " and ".join(f"{units:g} U at {time}" for time, units in sorted(doses_u.items()))


def notes_alert(notes: Sequence[Remark], record: Record, consequence: str = "") -> Alert:
    """Words that are repeated are quoted once, with their last day."""
    last_min = {note.text: note.t_min for note in notes}
    texts = sorted(last_min, key=last_min.__getitem__)
    dated = [f"{quoted(text)} on {record.clock.when(last_min[text])[:10]}" for text in texts]
    words = "; ".join(dated[-_MOST_NOTES:])
    if (more := len(dated) - _MOST_NOTES) > 0:
        words += f"; and {more} more, which `dosefit inspect` lists"
    message = f"The record has words that dosefit does not understand: {words}. The dose is not "
    message += "raised until someone has read them and says so with `notes_read`."
    return Alert(code="unread_notes", message=message + consequence)


def _stale(screened: Screened, today: date) -> Iterator[Alert]:
    last_day = screened.record.clock.to_datetime(screened.now_min).date()
    if (days := (today - last_day).days) >= limits.STALE_DAYS:
        message = f"This record ends on {last_day}, {days} days ago. The answer is for that day, "
        yield Alert(code="stale_record", message=message + "and is not a dose for today.")
    elif days < 0:
        message = f"This record ends on {last_day}, which is in the future. Check its dates before "
        yield Alert(code="stale_record", message=message + "using the answer.")


def _high(record: Record, now_min: float) -> Iterator[Alert]:
    first_min = now_min - _URGENT_DAYS * MIN_PER_DAY
    marks = record.out_of_range.between(first_min, np.inf)
    found = [(t_min, np.inf) for t_min in marks.t_min[marks.values == ABOVE_RANGE].tolist()]
    for readings in (record.glucose_mmol_l, record.meter_mmol_l):
        readings = readings.between(first_min, np.inf)
        if len(readings) and readings.values.max() >= limits.URGENT_FASTING_MMOL_L:
            hour = record.clock.minute_of_day(readings.t_min) / 60
            early = (hour >= 3) & (hour <= (10 if readings is record.meter_mmol_l else 7))
            urgent = np.where(early, limits.URGENT_FASTING_MMOL_L, limits.URGENT_MMOL_L)
            high = readings[readings.values >= urgent - 1e-6]
            found += zip(high.t_min.tolist(), high.values.tolist(), strict=True)
    if found:
        t_min, mmol_l = max(found, key=lambda reading: reading[::-1])
        shown = "HI" if mmol_l >= METER_RANGE_MMOL_L[1] else record.unit.show(mmol_l)
        yield Alert(
            code="very_high_glucose",
            message=f"Glucose was very high: {shown} at {record.clock.when(t_min)}. Contact a "
            "clinician today, and get urgent care for vomiting, drowsiness, fast breathing or "
            "ketones. A change of basal insulin is too slow to deal with this.",
        )


def of_therapy(now: Situation, if_notes_read_u: Sequence[float] | None) -> Iterator[Alert]:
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
        assumed = f" for a weight of {limits.ASSUMED_WEIGHT_KG:g} kg"
        whom = "" if now.prescription.weight_kg else assumed
        message = f"{now.usual_u:g} U is a very high dose{whom}. Review the whole treatment and "
        message += "the injection technique before any further rise. To allow one, give `most_u`."
        yield Alert(code="very_high_dose", message=message)
    if now.therapy.route == "pen":
        yield from _stuck(now)


def _unlike_prescription(now: Situation) -> Iterator[str]:
    """Each prescribed injection that the diary lacks, or whose last entry says otherwise."""
    record, therapy, first_min = now.record, now.therapy, now.prescribed_min
    for usual, slot in zip(therapy.regimen.injections, therapy.slots, strict=False):
        told = f"{usual.units:g} U of {usual.insulin}"
        taken = (d for d in reversed(slot.doses) if d.units and d.kind is not Kind.EXTRA)
        if now.prescription.current_dose and (last := next(taken, None)):
            differs = (usual.units, usual.insulin) != (last.units, last.insulin)
            # A new prescription is meant to differ, but not as much as an added digit does.
            is_leap = usual.units > limits.LARGEST_MULTIPLE * slot.usual_u
            # On the day of the visit, the dose so far may have been taken before it.
            from_min = first_min + MIN_PER_DAY * _repeats_an_earlier(last, slot.doses)
            if differs and (last.t_min >= from_min or is_leap):
                logged = "no amount" if math.isnan(last.units) else f"{last.units:g} U"
                logged += f" of {last.insulin} at {record.clock.when(last.t_min)}"
                yield f"is {told}, but the diary has {logged}"
        due_min = first_min + therapy.days * MIN_PER_DAY
        if slot.last_taken_min == -math.inf and (record.long_acting_u.t_min >= due_min).any():
            yield f"has {told} at {usual.time_of_day}, but the diary has no such injection"


def _repeats_an_earlier(dose: Dose, doses: Sequence[Dose]) -> bool:
    before = [(one.units, one.insulin) for one in doses if one.units and one.t_min < dose.t_min]
    return before[-1:] == [(dose.units, dose.insulin)]


def _injections(now: Situation) -> Iterator[Alert]:
    record, therapy = now.record, now.therapy
    for difference in _unlike_prescription(now):
        message = f"The prescription {difference}. {_BY_PRESCRIPTION}"
        yield Alert(code="unlike_prescription", message=message)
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
        yield _stopped(now)
        doses = doses[:-missed]
    prescribed_u = now.prescription.current_dose.values()
    irregular = [
        dose
        for dose in reversed(doses)
        if dose.kind in _IRREGULAR
        and not (dose.kind is Kind.SUSPECT and dose.units in prescribed_u)
    ]
    for dose in irregular[:_MOST_OF_A_KIND]:
        yield Alert(code="irregular_dose", message=_irregular(dose, record))


def _stopped(now: Situation) -> Alert:
    last_min, told = now.therapy.last_taken_min, now.prescription
    days = (now.screened.now_min - last_min) / MIN_PER_DAY
    gap = f"logged since {now.record.clock.when(last_min)}, {days:.0f} days before the record ends."
    if told.current_dose and not now.therapy.doses_since(now.prescribed_min):
        message = f"No injection is {gap} The prescription of {told.since} starts them again."
        return Alert(code="irregular_dose", message=message)
    message = f"Injections seem to have stopped: none is {gap} {_IF_STOPPED}"
    return Alert(code="injections_stopped", message=message)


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
