"""The default method: regimen, estimate, policy and plan, each once and in that order."""

import numpy as np

from dosefit.dosing import alerts, limits, plan, policy
from dosefit.dosing.fasting import RECENT_DAYS, fasting_readings
from dosefit.dosing.injections import Kind
from dosefit.dosing.insulin_action import daily_exposure, insulin_action
from dosefit.dosing.lows import Low
from dosefit.dosing.observations import observations
from dosefit.dosing.options import DoseOptions
from dosefit.dosing.posterior import fit_dose_response
from dosefit.dosing.prudent_doses import PrudentDoses, dose_curve, prudent_doses
from dosefit.dosing.result import (
    Alert,
    DoseResult,
    LoggedInjection,
)
from dosefit.dosing.screening import Screened
from dosefit.dosing.situation import Situation
from dosefit.dosing.summary import summarise_posterior
from dosefit.dosing.therapy import read_therapy
from dosefit.errors import NoAnswerError

_MOST_U_PER_DAY = 300
_CONTRADICTED_ABOVE = 1.1
_LEAST_FASTING_READINGS = 2
_FASTING_IS = (
    "A fasting reading is the first finger-stick from 04:00 to 10:00, before food, or a sensor's "
    "readings from 04:00 to 07:00."
)


def estimate(
    screened: Screened, lows: list[Low], options: DoseOptions, found: list[Alert]
) -> DoseResult:
    record, now_min = screened.record, screened.now_min
    therapy = read_therapy(record, now_min, options)
    fasting = fasting_readings(record, now_min)
    now = Situation(
        record,
        now_min,
        screened.lows_age_from_min,
        therapy,
        fasting,
        lows,
        screened.findings,
        options,
    )
    _check_still_needed(now)

    data = observations(fasting, insulin_action(record, therapy, fasting.edges_min), now_min)
    posterior = fit_dose_response(data, options.weight_kg)
    doses = prudent_doses(posterior, fasting, therapy, options.target_mmol_l)
    reason, message = _why_no_estimate(now, doses) or (None, None)
    proposal = policy.Proposal(doses.median, doses.cautious, doses.next_dose)
    if reason and reason != "contradicted":  # there the policy cuts the dose anyway
        proposal = policy.Proposal(now.usual_u, now.usual_u, now.usual_u)

    decision = policy.decide(now, proposal)
    steps = plan.steps(now, decision)
    start_u, maintenance_u = decision.start_u, steps[-1].dose_u_per_day
    median_u = maintenance_u if reason else round(doses.median, 2)
    interval_u = min(round(doses.low, 2), median_u), max(round(doses.high, 2), median_u)
    start_min, to_datetime = record.span_min[0], record.clock.to_datetime
    highest_u = max(10.0, 1.5 * median_u, 1.1 * now.usual_u)
    return DoseResult(
        source=record.source,
        status="fallback" if reason else "estimated",
        reason=reason,
        message=message,
        method="robust",
        target_mmol_l=options.target_mmol_l,
        weight_kg=options.weight_kg,
        estimate_u_per_day=median_u,
        interval_u_per_day=interval_u,
        maintenance_u_per_day=maintenance_u,
        start_u_per_day=start_u,
        usual_u_per_day=now.usual_u,
        injections=plan.injections(now, start_u) if start_u else [],
        days_between_injections=therapy.regimen.days_between_injections,
        next_injection_at=to_datetime(therapy.next_injection_min) if start_u else None,
        limited_by=[rule.name for rule in decision.limited_by],
        alerts=alerts.in_order([*found, *alerts.therapy_alerts(now)]),
        suggested_reading=_suggested_reading(now) if start_u else None,
        recent_injections=_recent_injections(now),
        plan=steps,
        long_acting_insulin=therapy.insulin.name,
        last_day_basal_u=now.usual_u,
        data_start=to_datetime(start_min),
        data_end=to_datetime(now_min),
        warnings=(*options.high_dose_warning(maintenance_u), *_notes(now, doses, decision)),
        curve=None if reason else dose_curve(posterior, highest_u, doses.fasting_exposure),
        fit=summarise_posterior(posterior, start_min),
    )


def _check_still_needed(now: Situation) -> None:
    """Going back to the old dose could be dangerous, and so could advice to take none."""
    stopped = now.therapy.missed_at_end >= limits.NOT_NEEDED_DAYS * len(now.therapy.slots) > 0
    if stopped and (now.mean_morning_mmol_l or np.inf) < now.hold_below_mmol_l:
        raise NoAnswerError(
            "injections_stopped",
            "No injection is logged for days, and yet fasting glucose is near the target. If "
            "insulin was taken, log it. If not, ask a clinician before taking any again.",
        )


def _why_no_estimate(now: Situation, doses: PrudentDoses) -> tuple[str, str] | None:
    """The reason for a fallback. Without a usual dose to fall back on, it is a refusal."""
    route = now.therapy.route
    if not _has_enough_fasting_readings(now):
        message = (
            f"The last {RECENT_DAYS} days have too few fasting readings. {_FASTING_IS} Two "
            "mornings are enough to begin with, and each further one helps."
        )
        if route == "none" or (route == "pump" and not now.lows):
            raise NoAnswerError("too_little_glucose", message)
        return "too_little_glucose", message
    if doses.median > _MOST_U_PER_DAY and route != "none":
        return "no_response", (
            "Fasting glucose has fallen very little for this much insulin. Check that it is in "
            "date and is being delivered, and review the treatment with a clinician."
        )
    low_doses_u = now.doses_at_serious_lows(limits.CUT_WITHIN_DAYS)
    if low_doses_u and doses.median > _CONTRADICTED_ABOVE * max(low_doses_u):
        return "contradicted", (
            "Fasting readings ask for more insulin, but glucose has been low at other times. Find "
            "the cause of the lows with a clinician, and estimate again after a week without one."
        )
    return None


def _has_enough_fasting_readings(now: Situation) -> bool:
    """On a pump, one night or one fast is enough."""
    if now.on_pump and now.fasting.is_fasting.any():
        return True
    mornings = now.fasting.mornings.between(now.days_ago_min(RECENT_DAYS), np.inf)
    return len(mornings) >= _LEAST_FASTING_READINGS


def _suggested_reading(now: Situation) -> str | None:
    """With finger-sticks alone, nobody sees the hour at which the insulin acts most."""
    if now.on_pump or now.fasting.by_sensor:
        return None
    by_hour = daily_exposure(now.therapy.regimen)
    hour = 3 if np.ptp(by_hour) < 0.1 else int(by_hour.argmax())
    if 9 <= hour < 21:
        when = "before lunch" if hour < 14 else "before dinner"
    else:
        when = "at about 03:00"
    return (
        f"One finger-stick {when}, once or twice a week, would tell most. Glucose is likely to be "
        "lowest then, and fasting readings do not show it."
    )


def _recent_injections(now: Situation) -> list[LoggedInjection]:
    days = max(7, 4 * now.therapy.regimen.days_between_injections)
    return [
        LoggedInjection(
            time=now.record.clock.to_datetime(dose.t_min),
            units=None if np.isnan(dose.units) else dose.units,
            insulin=dose.insulin,
            kind=dose.kind,
        )
        for dose in now.therapy.doses_since(now.days_ago_min(days))
    ]


def _notes(now: Situation, doses: PrudentDoses, decision: policy.Decision) -> list[str]:
    therapy, notes = now.therapy, []
    if not (decision.start_u or decision.limited_by):
        notes.append(
            "Even a small dose could cause lows, since glucose is at times well down in the range "
            "without insulin. If mornings stay high, review the treatment with a clinician."
        )
    if doses.read_at_trough:
        move = "inject at bedtime (--inject-at 22:00) or " * (len(therapy.regimen.injections) == 1)
        notes.append(
            "Fasting glucose is read when this injection acts least, so a dose that brought it to "
            "the target could be too much for the rest of the day. The plan stops short of that. "
            f"To go further, {move}ask about a flatter insulin."
        )
    if now.record.long_acting_insulin is None:
        notes.append("The basal insulin is taken as glargine U100. Name it with --long-acting.")
    if therapy.route == "pen" and therapy.regimen.injections[0].minute_of_day is None:
        notes.append("The injection is taken to be at bedtime. Give its time with --inject-at.")
    if therapy.insulin.combined_with:
        notes.append(f"A change of dose changes the dose of {therapy.insulin.combined_with} too.")
    if any(dose.kind is Kind.MISSED for dose in therapy.doses_since(now.days_ago_min(7))):
        notes.append("Log every injection: gaps in the log make the estimate less certain.")
    return notes
