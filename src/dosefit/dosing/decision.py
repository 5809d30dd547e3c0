"""From an estimate to what to take. The limits on a single step are in plan.py."""

from dataclasses import dataclass, replace

from dosefit.dosing.doses import Doses
from dosefit.dosing.plan import (
    CUT_SHARE,
    HOLD_WITHIN_MMOL_L,
    TITRATION_STEP_U,
    Situation,
    highest_next_u,
    rounded_down,
)
from dosefit.record.units import FASTING_RANGE_MMOL_L

_TRIFLING_SHARE = 0.93


@dataclass(frozen=True)
class Decision:
    start_u: float
    maintenance_u: float
    warnings: tuple[str, ...] = ()


def keeping_what_is_borne(doses: Doses, now: Situation, unruly: bool) -> Doses:
    """Margins alone must not wear down, day by day, a dose that is doing no harm."""
    last_u = now.regimen.basal_u_per_day
    trifling_cut = not now.regimen.on_pump and doses.cautious > _TRIFLING_SHARE * last_u
    if (unruly or trifling_cut) and not now.lately.near_low_in_last_day:
        return replace(doses, cautious=max(doses.cautious, min(last_u, doses.estimate)))
    return doses


def least_u(now: Situation, unruly: bool) -> float:
    """Type 1 cannot be ruled out in someone on boluses, and there too little is dangerous."""
    return CUT_SHARE * now.regimen.basal_u_per_day * (now.with_boluses or unruly)


def towards(maintenance_u: float, now: Situation) -> Decision:
    """The next injection on the way to a dose that the record supports."""
    last_u = now.regimen.basal_u_per_day
    if _must_cut(now):
        return _after_low(min(maintenance_u, CUT_SHARE * last_u))
    highest_u = highest_next_u(last_u, from_pump=now.regimen.on_pump, with_boluses=now.with_boluses)
    if now.regimen.on_pump:  # an injection has a peak that the pump had not
        highest_u = min(highest_u, max(last_u, maintenance_u / now.insulin.daily_peak))
    reason = _reason_to_hold(now) if maintenance_u > last_u else None
    start_u = min(maintenance_u, last_u if reason else highest_u)
    warnings: tuple[str, ...] = (f"The dose is not raised yet: {reason}.",) if reason else ()
    if maintenance_u < last_u + 1 and _is_high_in_the_morning(now) and not now.regimen.on_pump:
        warnings += (
            "The last morning was above the range, but a higher dose could cause lows at other "
            "times. If that goes on, an evening injection or a flatter insulin may help.",
        )
    return Decision(rounded_down(start_u), rounded_down(maintenance_u), warnings)


def unit_for_unit(now: Situation) -> Decision:
    """The fallback. For someone who injects already, ordinary titration has begun."""
    dose_u = now.regimen.basal_u_per_day
    if _must_cut(now):
        return _after_low(CUT_SHARE * dose_u)
    if _is_high_in_the_morning(now) and now.regimen.days_at_dose >= 3 and not _reason_to_hold(now):
        highest_u = highest_next_u(dose_u, from_pump=False, with_boluses=now.with_boluses)
        dose_u = min(dose_u + TITRATION_STEP_U, highest_u)
    return Decision(rounded_down(dose_u), rounded_down(dose_u))


def _is_high_in_the_morning(now: Situation) -> bool:
    return (now.lately.fasting_mmol_l or 0) > max(FASTING_RANGE_MMOL_L[1], now.target_mmol_l)


def _must_cut(now: Situation) -> bool:
    """A low by day is the basal's doing only if no bolus or passing pump rate can be blamed."""
    by_pen_alone = not (now.regimen.on_pump or now.with_boluses)
    return now.lately.low_at_night or (by_pen_alone and now.lately.low_in_last_day)


def _after_low(dose_u: float) -> Decision:
    warning = "Glucose has been low, so the dose is cut. Estimate again after a few nights."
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
    if now.lately.near_low_in_last_day:
        return "glucose came near a low in the last 24 hours"
    if now.lately.fasting_mmol_l is None:
        return "there is no fasting reading from the last morning"
    if now.lately.fasting_mmol_l < now.target_mmol_l + HOLD_WITHIN_MMOL_L:
        return "the last fasting reading was at or near the target"
    return None
