"""From an estimate to what to take. Every safety rule on the doses is in this file or plan.py."""

from dataclasses import dataclass

from dosefit.dosing.history import Regimen
from dosefit.dosing.lately import Lately
from dosefit.dosing.plan import (
    CUT_SHARE,
    HOLD_BELOW_MMOL_L,
    TITRATION_STEP_U,
    highest_next_u,
    rounded_down,
)
from dosefit.physiology.insulins import Insulin
from dosefit.record.units import FASTING_RANGE_MMOL_L


@dataclass(frozen=True)
class Situation:
    regimen: Regimen
    lately: Lately
    insulin: Insulin
    with_boluses: bool
    target_mmol_l: float


@dataclass(frozen=True)
class Decision:
    start_u: float
    maintenance_u: float
    warnings: tuple[str, ...] = ()


def towards(maintenance_u: float, now: Situation) -> Decision:
    """The next injection on the way to a dose that the record supports."""
    last_u = now.regimen.basal_u_per_day
    if now.lately.low_at_night:
        return _after_low(min(maintenance_u, CUT_SHARE * last_u))
    highest_u = highest_next_u(last_u, from_pump=now.regimen.on_pump, with_boluses=now.with_boluses)
    reason = _reason_to_hold(now) if maintenance_u > last_u else None
    start_u = min(maintenance_u, last_u if reason else highest_u)
    warnings = (f"The dose is not raised yet: {reason}.",) if reason else ()
    return Decision(rounded_down(start_u), rounded_down(maintenance_u), warnings)


def unit_for_unit(now: Situation) -> Decision:
    """The fallback. For someone who injects already, ordinary titration has begun."""
    dose_u, fasting_mmol_l = now.regimen.basal_u_per_day, now.lately.fasting_mmol_l
    if now.lately.low_at_night:
        return _after_low(CUT_SHARE * dose_u)
    is_high = (fasting_mmol_l or 0) > max(FASTING_RANGE_MMOL_L[1], now.target_mmol_l + 0.5)
    if is_high and now.regimen.days_at_dose >= 3 and not _reason_to_hold(now):
        highest_u = highest_next_u(dose_u, from_pump=False, with_boluses=now.with_boluses)
        dose_u = min(dose_u + TITRATION_STEP_U, highest_u)
    return Decision(rounded_down(dose_u), rounded_down(dose_u))


def _after_low(dose_u: float) -> Decision:
    warning = "Glucose was low last night, so the dose is cut. Estimate again after a few nights."
    return Decision(rounded_down(dose_u), rounded_down(dose_u), (warning,))


def _reason_to_hold(now: Situation) -> str | None:
    if now.lately.low_in_last_day:
        return "glucose was low in the last 24 hours"
    if now.regimen.on_pump:
        return None
    if now.regimen.days_at_dose < now.insulin.steady_days:
        return (
            f"{now.insulin.name} needs {now.insulin.steady_days} days at a dose to show its effect"
        )
    if now.lately.fasting_mmol_l is None:
        return "there is no fasting reading from the last morning"
    if now.lately.fasting_mmol_l < HOLD_BELOW_MMOL_L:
        return "the last fasting reading was near the low end of the range"
    return None
