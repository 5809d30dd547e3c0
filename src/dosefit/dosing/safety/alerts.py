"""What a person must know before reading their dose, most urgent first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from dosefit.core.results import Alert
from dosefit.dosing.history.screening import Screened
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.safety import limits
from dosefit.record import Record
from dosefit.record.lows import later_low_alerts, listed, serious_low_alerts
from dosefit.record.record import ABOVE_RANGE, METER_RANGE_MMOL_L
from dosefit.record.remarks import Remark, quoted
from dosefit.record.units import MIN_PER_DAY

ABOUT_GLUCOSE = "very_low_glucose", "very_high_glucose", "recent_lows", "low_mornings"
ORDER = (
    *ABOUT_GLUCOSE,
    *("later_lows", "low_without_cut", "unread_notes", "unlike_prescription"),
    *("option_conflict", "overruled_column"),
    *("injections_stopped", "irregular_dose", "future_dose", "suspect_rate", "other_unit"),
    *("stray_row", "flat_sensor", "overnight_fall", "high_days", "very_high_dose"),
    *("stuck_above_target", "stale_record"),
)
MOST_OF_A_KIND = 5
_URGENT_DAYS = 1.5
_MOST_NOTES = 50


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
        alerts += [Alert(code=code, message=f.message) for f in latest[-MOST_OF_A_KIND:]]
    return alerts


def overruled(record: Record, told: Prescription) -> Iterator[Alert]:
    """An option may be meant for everyone in a study, and a column for this one person."""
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
