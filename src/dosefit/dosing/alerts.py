"""What a person must know before reading their dose, most urgent first."""

from collections.abc import Iterator

import numpy as np

from dosefit.dosing import limits
from dosefit.dosing.injections import Dose, Kind
from dosefit.dosing.lows import Low
from dosefit.dosing.result import Alert
from dosefit.dosing.screening import Screened
from dosefit.dosing.situation import Situation
from dosefit.record import Record
from dosefit.record.record import ABOVE_RANGE, METER_RANGE_MMOL_L
from dosefit.record.units import MIN_PER_DAY

ABOUT_GLUCOSE = "very_low_glucose", "very_high_glucose", "recent_lows", "low_mornings"
ORDER = (
    *ABOUT_GLUCOSE,
    *("injections_stopped", "irregular_dose", "suspect_rate", "other_unit", "stray_row"),
    *("flat_sensor", "overnight_fall"),
)
_URGENT_DAYS = 1.5
_MOST_NAMED = 3
_MOST_OF_A_KIND = 5
_IRREGULAR = {
    Kind.MISSED: "No injection is logged for {when}. If it was missed, do not take a double dose.",
    Kind.LATE: "The {units:g} U of {when} came late. The usual dose and time go on.",
    Kind.MOVED: "The injection of {when} came at a new time of day, which is taken to stay.",
    Kind.EXTRA: "The {units:g} U of {when} is an extra injection, and no part of the usual dose.",
    Kind.SUSPECT: (
        "The {units:g} U of {when} is far from the usual {usual:g} U, and does not count as a "
        "change. Correct it if it is mistyped. {advice}"
    ),
}


def in_order(alerts: list[Alert]) -> tuple[Alert, ...]:
    return tuple(sorted(alerts, key=lambda alert: ORDER.index(alert.code)))


def glucose_alerts(record: Record, screened: Screened, lows: list[Low]) -> list[Alert]:
    """Those that hold whatever the insulin, so that a refusal has them too. Stray rows count."""
    week_min = screened.lows_age_from_min - limits.CUT_WITHIN_DAYS * MIN_PER_DAY
    week = [low for low in lows if low.t_min >= week_min]
    alerts = list(_high(record, screened.now_min))
    if very_low := [low for low in week if low.very_low]:
        message = f"Glucose was dangerously low: {_listed(very_low, record)}. Tell a clinician "
        alerts.append(Alert(code="very_low_glucose", message=message + "today."))
    if mild := [low for low in week if not low.very_low]:
        alerts.append(
            Alert(code="recent_lows", message=f"Glucose was low: {_listed(mild, record)}.")
        )
    for code in dict.fromkeys(finding.code for finding in screened.findings):
        latest = [finding for finding in screened.findings if finding.code == code]
        alerts += [Alert(code=code, message=f.message) for f in latest[-_MOST_OF_A_KIND:]]
    return alerts


def therapy_alerts(now: Situation) -> Iterator[Alert]:
    record, therapy = now.record, now.therapy
    week_min = now.low_days_ago_min(limits.CUT_WITHIN_DAYS)
    if now.low_mornings_min and (t_min := now.low_mornings_min[-1][-1]) >= week_min:
        message = f"The three mornings up to {_when(t_min, record)[:10]} averaged under "
        message += f"{record.unit.show(limits.LOW_MORNINGS_MMOL_L)}, which is close to a low."
        yield Alert(code="low_mornings", message=message)
    if now.pump_has_stopped:
        message = f"No basal insulin is logged since {_when(therapy.pump_until_min, record)}."
        yield Alert(code="injections_stopped", message=f"{message} {_IF_STOPPED}")

    period_days = therapy.regimen.days_between_injections
    doses = therapy.doses_since(now.days_ago_min(max(limits.CUT_WITHIN_DAYS, 2 * period_days)))
    if therapy.missed_at_end * period_days > len(therapy.slots):
        last_min = max(slot.last_taken_min for slot in therapy.slots)
        message = f"Injections seem to have stopped: none is logged since {_when(last_min, record)}"
        message += f", {(now.now_min - last_min) / MIN_PER_DAY:.0f} days before the record ends."
        yield Alert(code="injections_stopped", message=f"{message} {_IF_STOPPED}")
        doses = doses[: -therapy.missed_at_end]
    for dose in [dose for dose in reversed(doses) if dose.kind in _IRREGULAR][:_MOST_OF_A_KIND]:
        yield Alert(code="irregular_dose", message=_irregular(dose, record))

    if fall_mmol_l := now.overnight_fall_mmol_l:
        yield Alert(
            code="overnight_fall",
            message=f"Glucose falls by about {record.unit.show(fall_mmol_l)} from bedtime to "
            "morning. That is a sign of enough or too much basal insulin, with high glucose after "
            "meals. More basal insulin is not the remedy: review the treatment with a clinician.",
        )


_IF_STOPPED = "If insulin was taken, log it. If not, ask a clinician before starting again."


def _irregular(dose: Dose, record: Record) -> str:
    when = _when(dose.t_min, record)
    if np.isnan(dose.units):
        return f"The injection of {when} has no amount. Add it."
    advice = "If it was really taken, watch for lows and call a clinician."
    if dose.units < dose.usual_u:
        advice = "If it is the new dose, keep to it and not to this answer."
    return _IRREGULAR[dose.kind].format(
        when=when, units=dose.units, usual=dose.usual_u, advice=advice
    )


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
            message=f"Glucose was very high: {shown} at {_when(t_min, record)}. Contact a "
            "clinician today, and get urgent care for vomiting, drowsiness, fast breathing or "
            "ketones. A change of basal insulin is too slow to deal with this.",
        )


def _listed(lows: list[Low], record: Record) -> str:
    def one(low: Low) -> str:
        is_lo = low.nadir_mmol_l <= METER_RANGE_MMOL_L[0]
        how = f" on the sensor, low for {low.minutes:.0f} minutes" if low.by_sensor else ""
        shown = "LO" if is_lo else record.unit.show(low.nadir_mmol_l)
        return f"{shown} at {_when(low.t_min, record)}{how}"

    more = len(lows) - _MOST_NAMED
    named = "; ".join(map(one, reversed(lows[-_MOST_NAMED:])))
    return f"{named}; and {more} more in the last week" if more > 0 else named


def _when(t_min: float, record: Record) -> str:
    return record.clock.to_datetime(t_min).isoformat(" ", "minutes")[:16]
