"""The default method's advice as a result, with its alerts and notes."""

import math
from datetime import date

import numpy as np

from dosefit.dosing.advice import TOO_FEW_READINGS, Advice
from dosefit.dosing.estimation.dose_rule import Response
from dosefit.dosing.estimation.insulin_action import daily_exposure
from dosefit.dosing.estimation.posterior import DosePosterior
from dosefit.dosing.history.injections import Kind
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.dosing.history.situation import Situation
from dosefit.dosing.result import (
    DoseCurve,
    DoseResult,
    FitSummary,
    LoggedInjection,
    RegimenSource,
    SinceLastVisit,
)
from dosefit.dosing.safety import alerts, limits
from dosefit.dosing.titration import plan
from dosefit.dosing.titration.table import TitrationTable
from dosefit.physiology.insulins import insulin_in
from dosefit.record.units import FASTING_TARGET_MMOL_L
from dosefit.statespace import Stop, check_innovations

_CONTRADICTED_ABOVE = 1.1
_USUAL_REVIEW_DAYS = 28


def result_of(advice: Advice) -> DoseResult:
    now, response, next_u = advice.now, advice.response, advice.next_u
    days, limited_by = now.therapy.days, advice.limited_by
    steps = plan.steps(now, advice.tables, advice.maintenance_u)
    start_u, maintenance_u = sum(next_u) / days, steps[-1].dose_u_per_day
    reason, message = _why_no_estimate(advice) or (None, None)
    median_u = maintenance_u if reason else round(response.median_u, 2)
    start_min, to_datetime = now.record.span_min[0], now.record.clock.to_datetime
    usual_u = [one.usual.units for one in now.injections]
    highest_u = max(10.0, 1.5 * median_u, 1.1 * now.usual_u / days)
    if_read = _if_notes_were_read(now) if now.unread_notes else None
    return DoseResult(
        source=now.record.source,
        status="fallback" if reason else "estimated",
        reason=reason,
        message=message,
        method="robust",
        target_mmol_l=now.prescription.target_mmol_l,
        weight_kg=now.prescription.weight_kg,
        estimate_u_per_day=median_u,
        interval_u_per_day=(
            min(round(response.low_u, 2), median_u),
            max(round(response.high_u, 2), median_u),
        ),
        maintenance_u_per_day=maintenance_u,
        start_u_per_day=start_u,
        if_notes_read_u_per_day=None if if_read is None else sum(if_read) / days,
        usual_u_per_day=now.usual_u / days,
        usual_injections=plan.injections(now, usual_u) if now.therapy.slots else [],
        regimen_from=_regimen_from(now),
        injections=plan.injections(now, next_u),
        days_between_injections=days,
        next_injection_at=to_datetime(now.therapy.next_injection_min) if start_u else None,
        sheet=advice.sheet,
        limited_by=limited_by,
        alerts=list(alerts.of_therapy(now, if_read)),
        since_last_visit=_since_last_visit(now),
        suggested_reading=_suggested_reading(now) if start_u else None,
        recent_injections=_recent_injections(now),
        plan=steps,
        long_acting_insulin=now.therapy.insulin.name,
        brand=_brand(now),
        data_start=to_datetime(start_min),
        data_end=to_datetime(now.screened.now_min),
        notes=(
            *now.prescription.high_dose_warning(maintenance_u),
            *_short_of_target(now, advice.tables, response),
            *_notes(now, unexplained_none=not (start_u or limited_by)),
        ),
        curve=None if reason else _dose_curve(response.posterior, highest_u, response.at_fasting),
        fit=_summary(response.posterior, start_min),
    )


def _if_notes_were_read(now: Situation) -> list[float]:
    prescription = now.prescription.model_copy(update={"notes_read": date.max})
    return Advice(now.screened, prescription).next_u


def _why_no_estimate(advice: Advice) -> tuple[str, str] | None:
    if not advice.has_readings:
        return "too_little_glucose", TOO_FEW_READINGS
    if advice.has_no_response:
        return "no_response", (
            "Fasting glucose has fallen very little for this much insulin. Check that it is in "
            "date and is being delivered, and review the treatment with a clinician."
        )
    now, estimate_u = advice.now, advice.response.median_u * advice.now.therapy.days
    lows_u = [low.dose_u for low in now.injections[-1].lows if low.age_days <= limits.PAUSE_DAYS]
    others_u = now.usual_u - now.injections[-1].usual.units
    if lows_u and estimate_u > _CONTRADICTED_ABOVE * (max(lows_u) + others_u):
        return "contradicted", (
            "Fasting readings ask for more insulin, but glucose has been low at other times. "
            "Find the cause of the lows with a clinician, and estimate again after a week "
            "without one."
        )
    return None


def _regimen_from(now: Situation) -> RegimenSource:
    if now.prescription.current_dose:
        return "prescription"
    return "diary" if now.therapy.route == "pen" else now.therapy.route


def _brand(now: Situation) -> str | None:
    """Only where it is that of every injection."""
    brand = now.prescription.insulin or now.record.brand
    names = {one.insulin for one in now.therapy.regimen.injections}
    return brand if brand and {getattr(insulin_in(brand), "name", None)} == names else None


def _since_last_visit(now: Situation) -> SinceLastVisit:
    prescription, record = now.prescription, now.record
    first_min = now.prescribed_min if prescription.since else now.days_ago_min(_USUAL_REVIEW_DAYS)
    first_min = max(first_min, record.span_min[0], now.days_ago_min(HISTORY_DAYS))
    mornings = now.all_mornings.between(first_min, np.inf).values
    lows = [low for low in now.screened.lows if low.start_min >= first_min]
    doses = [dose for dose in now.therapy.doses_since(first_min) if dose.kind is not Kind.EXTRA]
    return SinceLastVisit(
        start=record.clock.to_datetime(first_min),
        fasting_readings=len(mornings),
        mean_fasting_mmol_l=round(float(mornings.mean()), 2) if len(mornings) else None,
        last_week_fasting_mmol_l=now.mean_morning_mmol_l(7, now.all_mornings),
        lows=len(lows),
        very_lows=sum(low.very_low for low in lows),
        doses_due=len(doses),
        missed_doses=sum(dose.kind is Kind.MISSED for dose in doses),
    )


def _suggested_reading(now: Situation) -> str | None:
    """With finger-sticks alone, nobody sees the hour at which the insulin acts most."""
    if now.on_pump or now.fasting.by_sensor or now.injections[0].reading != "fasting":
        return None
    when, regimen = "at about 03:00", now.therapy.regimen
    in_the_morning = regimen.injections[-1].is_in_the_morning
    if in_the_morning and np.ptp(by_hour := daily_exposure(regimen)) > 0.1:
        when = "before lunch" if 9 <= by_hour.argmax() < 14 else "before dinner"
    return (
        f"One finger-stick {when}, once or twice a week, would tell most. Glucose is likely to be "
        "lowest then, and fasting readings do not show it."
    )


def _recent_injections(now: Situation) -> list[LoggedInjection]:
    return [
        LoggedInjection(
            time=now.record.clock.to_datetime(dose.t_min),
            units=None if math.isnan(dose.units) else dose.units,
            insulin=dose.insulin,
            kind=dose.kind,
        )
        for dose in now.therapy.doses_since(now.days_ago_min(max(7, 4 * now.therapy.days)))
    ]


def _short_of_target(now: Situation, tables: list[TitrationTable], response: Response) -> list[str]:
    frozen = all(table.most_u == table.start_u for table in tables)
    high_mmol_l = now.prescription.target_mmol_l + limits.STUCK_MMOL_L
    is_long = now.prescription.next_visit_days > _USUAL_REVIEW_DAYS
    if frozen and is_long and (now.mean_morning_mmol_l(7) or 0) > high_mmol_l:
        return ["Mornings are high, and this sheet cannot rise. Review it within four weeks."]
    rises_mmol_l = [row.above_mmol_l for row in tables[-1].rows if row.above_mmol_l]
    if not (response.is_short_of_target and rises_mmol_l) or now.prescription.tables:
        return []
    why = "finger-sticks do not show how low glucose goes at other hours"
    if now.fasting.by_sensor:
        why = "glucose is much lower at other hours"
    show = now.record.unit.show
    return [f"Rises stop at {show(min(rises_mmol_l))}, short of the target, because {why}."]


def _notes(now: Situation, unexplained_none: bool) -> list[str]:
    therapy, notes = now.therapy, []
    if unexplained_none:
        notes.append(
            "Even a small dose could cause lows, since glucose is at times well down in the range "
            "without insulin. If mornings stay high, review the treatment with a clinician."
        )
    if not (now.record.long_acting_insulin or now.prescription.insulin):
        notes.append("The basal insulin is taken as glargine U100. Name it with `long_acting`.")
    if therapy.route == "pen" and therapy.regimen.injections[0].minute_of_day is None:
        notes.append("The injection is taken to be at bedtime. Give its time with `inject_at`.")
    elif len(therapy.slots) > 1 and not (
        now.record.injection_times_known or now.prescription.current_dose
    ):
        notes.append("The times of the injections are assumed. Give them with `current_dose`.")
    if now.prescription.current_dose and not len(now.record.long_acting_u):
        notes.append("The diary logs no injections, so they are taken to have been as prescribed.")
    if any(dose.kind is Kind.MISSED for dose in therapy.doses_since(now.days_ago_min(7))):
        notes.append("Log every injection: gaps in the log make the estimate less certain.")
    return notes


def _summary(posterior: DosePosterior, start_min: float) -> FitSummary | None:
    """Here the picture of the fit is each fasting reading as foreseen from those before it."""
    data, filtered, rows = posterior.data, posterior.filtered, posterior.rows[4::8]
    if len(data.t_min) < 2:
        return None
    weights = np.full(len(rows), 1 / len(rows))
    predicted = filtered.predicted[rows, :-1]
    mean = weights @ predicted
    variance = weights @ (filtered.variance[rows, :-1] + predicted**2) - mean**2
    return FitSummary(
        stop=Stop.CONVERGED,
        passes=1,
        negative_log_likelihood=weights @ filtered.cost[rows],
        parameters=posterior.means,
        innovations=check_innovations((data.readings[:-1] - mean) / np.sqrt(variance)),
        minutes=(data.t_min[1:-1] - start_min).round(1).tolist(),
        glucose_mmol_l=(FASTING_TARGET_MMOL_L * np.exp(mean[1:].clip(-2, 2))).round(2).tolist(),
    )


def _dose_curve(posterior: DosePosterior, highest_u: float, at_fasting: float) -> DoseCurve:
    doses_u = np.arange(25) / 24 * highest_u
    mmol_l = np.sort(posterior.glucose_mmol_l(at_fasting * doses_u[:, None], every=8), axis=1)
    rows = [int(share * mmol_l.shape[1]) for share in (0.05, 0.5, 0.95)]
    low, middle, high = mmol_l[:, rows].T.round(2).tolist()
    return DoseCurve(
        dose_u_per_day=doses_u.round(2).tolist(), glucose_mmol_l=middle, low=low, high=high
    )
