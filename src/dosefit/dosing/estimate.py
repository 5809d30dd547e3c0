"""From records to doses."""

from collections.abc import Iterable

from dosefit.compiled import map_in_threads
from dosefit.dosing import paper, robust
from dosefit.dosing.result import DoseOptions, DoseResult, Method
from dosefit.errors import InputError, NoAnswerError
from dosefit.record import Record
from dosefit.record.units import FASTING_TARGET_MMOL_L

_METHODS = {"robust": robust.estimate, "paper": paper.estimate}
TARGET_RANGE_MMOL_L = (4.4, 10.0)
_WEIGHT_RANGE_KG = (30, 350)


def estimate_dose(
    record: Record,
    method: Method = "robust",
    *,
    weight_kg: float | None = None,
    target_mmol_l: float = FASTING_TARGET_MMOL_L,
    three_quarters: bool = False,
    check_on_pump: bool = False,
) -> DoseResult:
    """The daily basal dose for a person with type 2 diabetes, or the reason why there is none.

    `three_quarters` ends the plan at no more than 75 % of the estimate, and `check_on_pump` begins
    it with a day of the maintenance dose on the pump. Both are safeguards from Engell 2022.
    """
    options = DoseOptions(weight_kg, target_mmol_l, three_quarters, check_on_pump)
    _check_usage(method, options)
    try:
        _check_target(target_mmol_l)
        result = _METHODS[method](record, options)
    except NoAnswerError as error:
        result = DoseResult(
            source=record.source,
            status="refused",
            reason=error.reason,
            message=error.message,
            method=method,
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
    threads: int | None = None,
) -> list[DoseResult]:
    """`estimate_dose` for each record, in order, on all cores. Give one weight, or one for each."""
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
        )

    return map_in_threads(one, range(len(records)), threads)


def _check_usage(method: str, options: DoseOptions) -> None:
    if method not in _METHODS:
        raise InputError("bad_option", f"{method!r} is no method. Use robust or paper.")
    least_kg, most_kg = _WEIGHT_RANGE_KG
    if options.weight_kg is not None and not least_kg <= options.weight_kg <= most_kg:
        raise InputError(
            "bad_option",
            f"{options.weight_kg:g} kg is no adult's weight. Give {least_kg} to {most_kg} kg.",
        )
    if method == "paper" and (options.three_quarters or options.check_on_pump):
        raise InputError("bad_option", "Only the default method makes a plan. Drop --method paper.")


def _check_target(target_mmol_l: float) -> None:
    low, high = TARGET_RANGE_MMOL_L
    if not low <= target_mmol_l <= high:
        raise NoAnswerError(
            "target_out_of_range",
            f"A fasting target of {target_mmol_l:g} mmol/L is not safe or not sensible. "
            f"Choose {low:g} to {high:g} mmol/L (80 to 180 mg/dL).",
        )
