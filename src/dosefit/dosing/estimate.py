"""From records to doses."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

from dosefit.compiled import map_in_threads
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.results import Alert
from dosefit.dosing import paper
from dosefit.dosing.advice import Advice
from dosefit.dosing.history.screening import screen
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.result import DoseResult, Method
from dosefit.dosing.robust import result_of
from dosefit.dosing.safety import alerts
from dosefit.record import Record
from dosefit.record.window import Moment, parse_moment

TARGET_RANGE_MMOL_L = (4.4, 10.0)


def estimate_dose(
    record: Record,
    method: Method = "robust",
    *,
    prescription: Prescription | str | os.PathLike[str] | None = None,
    current_dose: Mapping[str, float] | None = None,
    dose_since: date | str | None = None,
    weight_kg: float | None = None,
    target_mmol_l: float | None = None,
    most_u: float | None = None,
    max_step_u: float | None = None,
    next_visit_days: int | None = None,
    notes_read: bool | date | str = False,
    new_to_insulin: bool = False,
    inject_at: str | time | Sequence[str | time] | None = None,
    three_quarters: bool = False,
    check_on_pump: bool = False,
    today: Moment | None = None,
) -> DoseResult:
    """The next basal dose for a person with type 2 diabetes, or the reason why there is none.

    The options are the parts of a `Prescription`. They overrule `prescription`, which may be a
    TOML file, and that overrules the columns of the person's table. `today` stands in for the
    clock. docs/dose.md explains each.
    """
    options = {
        "current_dose": current_dose,
        "since": dose_since,
        "weight_kg": weight_kg,
        "target_mmol_l": target_mmol_l,
        "most_u": most_u,
        "max_step_u": max_step_u,
        "next_visit_days": next_visit_days,
        "notes_read": date.max if notes_read is True else notes_read or None,
        "new_to_insulin": new_to_insulin or None,
        "inject_at": inject_at,
        "three_quarters": three_quarters or None,
        "check_on_pump": check_on_pump or None,
    }
    options = {key: value for key, value in options.items() if value is not None}
    _check_method(method, options, prescription)
    told = _prescription(record, prescription, options)
    day = _day(today, record)
    found: list[Alert] = []
    notes: list[Alert] = []
    try:
        screened = screen(record, day)
        found = [*alerts.of_record(record, screened, day), *alerts.overruled(record, told)]
        if unread := screened.unread_notes(told):
            notes = [alerts.notes_alert(unread, record)]
        _check_target(told.target_mmol_l)
        if method == "paper":
            result = paper.estimate(screened, told)
        else:
            result, notes = result_of(Advice(screened, told)), []  # its own alert says more
    except NoAnswerError as error:
        urgent = [a.message for a in alerts.in_order(found) if a.code in alerts.ABOUT_GLUCOSE]
        result = DoseResult(
            source=record.source,
            status="refused",
            reason=error.reason,
            message=" ".join([*urgent, error.message]),
            method=method,
        )
    everything = alerts.in_order([*found, *notes, *result.alerts])
    return result.model_copy(update={"alerts": everything, "today": day}).about(record)


def estimate_doses(
    records: Iterable[Record],
    method: Method = "robust",
    *,
    weight_kg: float | Iterable[float | None] | None = None,
    threads: int | None = None,
    **options: Any,
) -> list[DoseResult]:
    """`estimate_dose`, with its options, for each record in order. Give one weight, or one each.

    It uses one thread by default: an estimate is mostly Python, so more threads only take turns.
    """
    records = list(records)
    weights_kg = list(weight_kg) if isinstance(weight_kg, Iterable) else [weight_kg] * len(records)
    if len(weights_kg) != len(records):
        raise InputError("bad_option", "Give one weight, or as many weights as records.")

    def one(person: int) -> DoseResult:
        return estimate_dose(records[person], method, weight_kg=weights_kg[person], **options)

    return map_in_threads(one, range(len(records)), threads or 1)


def advice_for(record: Record, prescription: Prescription, today: date) -> Advice | None:
    """`estimate_dose`'s doses and sheet, without the words and figures; None for a refusal."""
    if record.prescribed:
        prescription = _prescription(record, prescription, {})
    try:
        _check_target(prescription.target_mmol_l)
        return Advice(screen(record, today), prescription)
    except NoAnswerError:
        return None


def _prescription(
    record: Record, given: Prescription | str | os.PathLike[str] | None, options: dict[str, Any]
) -> Prescription:
    if isinstance(given, str | os.PathLike):
        given = Prescription.load(given)
    return Prescription.layered(record.prescribed, given.stated() if given else {}, options)


def _day(today: Moment | None, record: Record) -> date:
    if today is None:  # on the person's own clock, where that is known
        offsets_min = record.clock.offsets_min
        zone = record.clock.to_datetime(offsets_min.t_min[-1]).tzinfo if len(offsets_min) else None
        return datetime.now(zone).date()
    return parse_moment(today, "`today`", time.min).date()


def _check_method(method: str, options: Mapping[str, Any], prescription: object) -> None:
    if method not in ("robust", "paper"):
        raise InputError("bad_option", f"{method!r} is no method. Use robust or paper.")
    for_a_plan = prescription or options.keys() - {"weight_kg", "target_mmol_l", "notes_read"}
    if method == "paper" and for_a_plan:
        message = "Only the default method makes a plan. Drop `method` paper."
        raise InputError("bad_option", message)


def _check_target(target_mmol_l: float) -> None:
    low, high = TARGET_RANGE_MMOL_L
    if not low <= target_mmol_l <= high:
        raise NoAnswerError(
            "target_out_of_range",
            f"A fasting target of {target_mmol_l:g} mmol/L is not safe or not sensible. "
            f"Choose {low:g} to {high:g} mmol/L (80 to 180 mg/dL).",
        )
