"""The default method: regimen, estimate, policy and sheet, each once and in that order."""

import math
from datetime import date
from functools import cached_property

import numpy as np

from dosefit.dosing import limits, plan, policy, therapy_alerts
from dosefit.dosing.dose_rule import Response, response_of
from dosefit.dosing.fasting import RECENT_DAYS, fasting_readings
from dosefit.dosing.injections import Kind
from dosefit.dosing.insulin_action import daily_exposure, insulin_action
from dosefit.dosing.observations import observations
from dosefit.dosing.posterior import fit_dose_response
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.regimen import BEDTIME_MIN
from dosefit.dosing.result import DoseResult, LoggedInjection, RegimenSource, SinceLastVisit
from dosefit.dosing.screening import HISTORY_DAYS, Screened, day_start_min
from dosefit.dosing.sheet import Steps
from dosefit.dosing.situation import Situation
from dosefit.dosing.summary import dose_curve, summarise_posterior
from dosefit.dosing.therapy import read_therapy
from dosefit.dosing.titration_table import Sheet, TitrationTable
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import insulin_in
from dosefit.record.units import MIN_PER_H

_MOST_U_PER_DAY = 300
_CONTRADICTED_ABOVE = 1.1
_LEAST_FASTING_READINGS = 2
_USUAL_REVIEW_DAYS = 28
_TOO_FEW_READINGS = (
    f"The last {RECENT_DAYS} days have too few fasting readings. A fasting reading is the first "
    "finger-stick from 04:00 to 10:00, before food, or a sensor's readings from 04:00 to 07:00. "
    "Two mornings are enough to begin with, and each further one helps."
)


class Advice:
    """Each part is worked out when it is asked for, so the next dose alone costs least."""

    def __init__(self, screened: Screened, prescription: Prescription) -> None:
        record, now_min = screened.record, screened.now_min
        lows_min = [low.t_min for low in screened.lows]
        therapy = read_therapy(record, now_min, prescription, lows_min)
        self.now = now = Situation(
            screened, therapy, fasting_readings(record, now_min), prescription
        )
        _check_still_needed(now)
        self._has_readings = _has_enough_fasting_readings(now)
        if not self._has_readings and (therapy.route == "none" or (now.on_pump and not lows_min)):
            raise NoAnswerError("too_little_glucose", _TOO_FEW_READINGS)
        self._bounds = [policy.Bounds(now, one) for one in now.injections]

    @cached_property
    def next_u(self) -> list[float]:
        """Of each injection. Where the policy leaves no choice, no model is needed."""
        least_u, most_u = ([b.next_u(u) for b in self._bounds] for u in (0.0, math.inf))
        if least_u == most_u and not self.now.prescription.three_quarters:
            return least_u
        return self._allowed_u(
            [b.next_u(u) for b, u in zip(self._bounds, self._wanted_u, strict=True)]
        )

    @cached_property
    def _response(self) -> Response:
        now = self.now
        action = insulin_action(now.record, now.therapy, now.fasting.edges_min)
        data = observations(now.fasting, action, now.screened.now_min)
        posterior = fit_dose_response(data, now.prescription.weight_kg)
        return response_of(posterior, now)

    @cached_property
    def _steps(self) -> list[Steps]:
        return [Steps(self.now, one, self._response) for one in self.now.injections]

    @cached_property
    def _wanted_u(self) -> list[float]:
        return self._unless_unfounded([steps.wanted_u for steps in self._steps])

    def _unless_unfounded(self, doses_u: list[float]) -> list[float]:
        if self._has_readings and not self._has_no_response:
            return doses_u
        return [one.usual.units for one in self.now.injections]

    @property
    def _has_no_response(self) -> bool:
        return self.now.therapy.route != "none" and self._response.median_u > _MOST_U_PER_DAY

    def _allowed_u(self, doses_u: list[float]) -> list[float]:
        """With --three-quarters, which goes by the estimate and so is no rule of the policy."""
        if not (self.now.prescription.three_quarters and self._has_readings and any(doses_u)):
            return doses_u
        most_u = limits.THREE_QUARTERS * self._response.median_u * self.now.therapy.days
        share = min(1.0, most_u / sum(doses_u))
        return [b.dialled(share * u) for b, u in zip(self._bounds, doses_u, strict=True)]

    def result(self) -> DoseResult:
        now, response, next_u, days = self.now, self._response, self.next_u, self.now.therapy.days
        best_u = self._unless_unfounded([steps.best_u for steps in self._steps])
        reach_u = [
            min(best, steps.reach_u(start_u, sum(next_u)))
            for steps, best, start_u in zip(self._steps, best_u, next_u, strict=True)
        ]
        parts = zip(self._bounds, self._wanted_u, reach_u, strict=True)
        limited_by = [name for b, wanted, reach in parts for name in b.binding(wanted, reach)]
        free_u = [b.on_sheet_u(u) for b, u in zip(self._bounds, best_u, strict=True)]
        limited_by += ["three_quarters"] * (self._allowed_u(free_u) != free_u)
        most_u = self._allowed_u(
            [b.on_sheet_u(steps.most_u) for b, steps in zip(self._bounds, self._steps, strict=True)]
        )
        if self._has_no_response or not any(next_u):
            most_u = next_u
        tables = [
            steps.table(start_u, highest_u, sum(next_u))
            for steps, start_u, highest_u in zip(self._steps, next_u, most_u, strict=True)
        ]
        steps = plan.steps(now, tables, list(map(max, next_u, self._allowed_u(free_u))))
        start_u, maintenance_u = sum(next_u) / days, steps[-1].dose_u_per_day
        reason, message = self._why_no_estimate() or (None, None)
        median_u = maintenance_u if reason else round(response.median_u, 2)
        start_min, to_datetime = now.record.span_min[0], now.record.clock.to_datetime
        usual_u = [one.usual.units for one in now.injections]
        highest_u = max(10.0, 1.5 * median_u, 1.1 * now.usual_u / days)
        if_read = self._if_notes_were_read() if now.unread_notes else None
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
            sheet=Sheet(valid_days=now.prescription.next_visit_days, tables=tables)
            if start_u
            else None,
            limited_by=list(dict.fromkeys(limited_by)),
            alerts=list(therapy_alerts.of(now, if_read)),
            since_last_visit=_since_last_visit(now),
            suggested_reading=_suggested_reading(now) if start_u else None,
            recent_injections=_recent_injections(now),
            plan=steps,
            long_acting_insulin=now.therapy.insulin.name,
            brand=_brand(now),
            last_day_basal_u=now.usual_u / days,
            data_start=to_datetime(start_min),
            data_end=to_datetime(now.screened.now_min),
            warnings=(
                *now.prescription.high_dose_warning(maintenance_u),
                *_short_of_target(now, tables, response),
                *_notes(now, unexplained_none=not (start_u or limited_by)),
            ),
            curve=None
            if reason
            else dose_curve(response.posterior, highest_u, response.at_fasting),
            fit=summarise_posterior(response.posterior, start_min),
        )

    def _if_notes_were_read(self) -> list[float]:
        prescription = self.now.prescription.model_copy(update={"notes_read": date.max})
        return Advice(self.now.screened, prescription).next_u

    def _why_no_estimate(self) -> tuple[str, str] | None:
        if not self._has_readings:
            return "too_little_glucose", _TOO_FEW_READINGS
        if self._has_no_response:
            return "no_response", (
                "Fasting glucose has fallen very little for this much insulin. Check that it is in "
                "date and is being delivered, and review the treatment with a clinician."
            )
        now, estimate_u = self.now, self._response.median_u * self.now.therapy.days
        lows_u = [
            low.dose_u for low in now.injections[-1].lows if low.age_days <= limits.PAUSE_DAYS
        ]
        others_u = now.usual_u - now.injections[-1].usual.units
        if lows_u and estimate_u > _CONTRADICTED_ABOVE * (max(lows_u) + others_u):
            return "contradicted", (
                "Fasting readings ask for more insulin, but glucose has been low at other times. "
                "Find the cause of the lows with a clinician, and estimate again after a week "
                "without one."
            )
        return None


def _check_still_needed(now: Situation) -> None:
    """Going back to the old dose could be dangerous, and so could advice to take none."""
    stopped = now.therapy.missed_at_end >= limits.NOT_NEEDED_DAYS * len(now.therapy.slots) > 0
    good_mmol_l = now.prescription.target_mmol_l + limits.GOOD_MORNING_MMOL_L
    if stopped and (now.mean_morning_mmol_l() or np.inf) < good_mmol_l:
        raise NoAnswerError(
            "injections_stopped",
            "No injection is logged for days, and yet fasting glucose is near the target. If "
            "insulin was taken, log it. If not, ask a clinician before taking any again.",
        )


def _has_enough_fasting_readings(now: Situation) -> bool:
    """On a pump, one night or one fast is enough."""
    if now.on_pump and now.fasting.is_fasting.any():
        return True
    mornings = now.fasting.mornings.between(now.days_ago_min(RECENT_DAYS), np.inf)
    return len(mornings) >= _LEAST_FASTING_READINGS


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
    first_min = now.days_ago_min(_USUAL_REVIEW_DAYS)
    if prescription.since:
        first_min = day_start_min(record, prescription.since)
    first_min = max(first_min, record.span_min[0], now.days_ago_min(HISTORY_DAYS))
    mornings = now.fasting.mornings.between(first_min, np.inf).values
    lows = [low for low in now.screened.lows if low.t_min >= first_min]
    doses = [dose for dose in now.therapy.doses_since(first_min) if dose.kind is not Kind.EXTRA]
    return SinceLastVisit(
        start=record.clock.to_datetime(first_min),
        fasting_readings=len(mornings),
        mean_fasting_mmol_l=round(float(mornings.mean()), 2) if len(mornings) else None,
        last_week_fasting_mmol_l=now.mean_morning_mmol_l(7),
        lows=len(lows),
        very_lows=sum(low.very_low for low in lows),
        doses_due=len(doses),
        missed_doses=sum(dose.kind is Kind.MISSED for dose in doses),
    )


def _suggested_reading(now: Situation) -> str | None:
    """With finger-sticks alone, nobody sees the hour at which the insulin acts most."""
    if now.on_pump or now.fasting.by_sensor or now.injections[0].reading != "fasting":
        return None
    when = "at about 03:00"
    hour = (now.therapy.regimen.injections[-1].minute_of_day or BEDTIME_MIN) / MIN_PER_H
    if 3 <= hour < 14 and np.ptp(by_hour := daily_exposure(now.therapy.regimen)) > 0.1:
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
    rises_mmol_l = [row.above_mmol_l for row in tables[-1].rows if row.above_mmol_l]
    is_short = response.aim_mmol_l > now.prescription.target_mmol_l + limits.AT_TARGET_MMOL_L
    if not (is_short and rises_mmol_l) or now.prescription.tables:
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
        notes.append("The basal insulin is taken as glargine U100. Name it with --long-acting.")
    if therapy.route == "pen" and therapy.regimen.injections[0].minute_of_day is None:
        notes.append("The injection is taken to be at bedtime. Give its time with --inject-at.")
    elif len(therapy.slots) > 1 and not (
        now.record.injection_times_known or now.prescription.current_dose
    ):
        notes.append("The times of the injections are assumed. Give them with --current-dose.")
    if now.prescription.current_dose and not len(now.record.long_acting_u):
        notes.append("The diary logs no injections, so they are taken to have been as prescribed.")
    if any(dose.kind is Kind.MISSED for dose in therapy.doses_since(now.days_ago_min(7))):
        notes.append("Log every injection: gaps in the log make the estimate less certain.")
    return notes
