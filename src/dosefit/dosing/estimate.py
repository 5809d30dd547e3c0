"""From records to doses."""

from collections.abc import Iterable
from datetime import time

from dosefit.compiled import map_in_threads
from dosefit.dosing import alerts, paper, robust
from dosefit.dosing.lows import recent_lows
from dosefit.dosing.options import DoseOptions, Method, minute_of_day
from dosefit.dosing.result import Alert, DoseResult
from dosefit.dosing.screening import screen
from dosefit.errors import InputError, NoAnswerError
from dosefit.record import Record
from dosefit.record.units import FASTING_TARGET_MMOL_L

_METHODS = {"robust": robust.estimate, "paper": paper.estimate}
TARGET_RANGE_MMOL_L = (4.4, 10.0)


def estimate_dose(
    record: Record,
    method: Method = "robust",
    *,
    weight_kg: float | None = None,
    target_mmol_l: float = FASTING_TARGET_MMOL_L,
    three_quarters: bool = False,
    check_on_pump: bool = False,
    new_to_insulin: bool = False,
    max_step_u: float | None = None,
    inject_at: str | time | None = None,
) -> DoseResult:
    """The next basal dose for a person with type 2 diabetes, or the reason why there is none.

    `new_to_insulin` says that none was taken before the first that is logged, if any is.
    `max_step_u` lowers the largest rise of a day's (or a weekly insulin's week's) units, and
    `inject_at` is a time such as "22:00". `three_quarters` ends the plan at no more than 75 % of
    the estimate, and `check_on_pump` begins it with a day of the maintenance dose on the pump.
    Both are safeguards from Engell 2022.
    """
    options = DoseOptions(
        weight_kg,
        target_mmol_l,
        three_quarters,
        check_on_pump,
        new_to_insulin,
        max_step_u,
        minute_of_day(inject_at),
    )
    options.check(method)
    found: list[Alert] = []
    try:
        screened = screen(record)
        lows = recent_lows(record.with_earlier or record, screened.lows_age_from_min)
        found = alerts.glucose_alerts(record, screened, lows)
        _check_target(target_mmol_l)
        result = _METHODS[method](screened, lows, options, found)
    except NoAnswerError as error:
        ordered = alerts.in_order(found)
        urgent = [alert.message for alert in ordered if alert.code in alerts.ABOUT_GLUCOSE]
        result = DoseResult(
            source=record.source,
            status="refused",
            reason=error.reason,
            message=" ".join([*urgent, error.message]),
            method=method,
            alerts=ordered,
        )
    return result.about(record)


def estimate_doses(
    records: Iterable[Record],
    method: Method = "robust",
    *,
    weight_kg: float | Iterable[float | None] | None = None,
    target_mmol_l: float = FASTING_TARGET_MMOL_L,
    three_quarters: bool = False,
    check_on_pump: bool = False,
    new_to_insulin: bool = False,
    max_step_u: float | None = None,
    inject_at: str | time | None = None,
    threads: int | None = None,
) -> list[DoseResult]:
    """`estimate_dose` for each record, in order. Give one weight, or one for each.

    It uses one thread by default: an estimate is mostly Python, so more threads only take turns.
    """
    records = list(records)
    weights_kg = list(weight_kg) if isinstance(weight_kg, Iterable) else [weight_kg] * len(records)
    if len(weights_kg) != len(records):
        raise InputError("bad_option", "Give one weight, or as many weights as records.")

    def one(person: int) -> DoseResult:
        return estimate_dose(
            records[person],
            method,
            weight_kg=weights_kg[person],
            target_mmol_l=target_mmol_l,
            three_quarters=three_quarters,
            check_on_pump=check_on_pump,
            new_to_insulin=new_to_insulin,
            max_step_u=max_step_u,
            inject_at=inject_at,
        )

    return map_in_threads(one, range(len(records)), threads or 1)


def _check_target(target_mmol_l: float) -> None:
    low, high = TARGET_RANGE_MMOL_L
    if not low <= target_mmol_l <= high:
        raise NoAnswerError(
            "target_out_of_range",
            f"A fasting target of {target_mmol_l:g} mmol/L is not safe or not sensible. "
            f"Choose {low:g} to {high:g} mmol/L (80 to 180 mg/dL).",
        )
