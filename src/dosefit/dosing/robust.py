"""The default method: the free-living model's calibrated belief, and whether to act on it."""

from dataclasses import replace

from dosefit.dosing import decision, history, plan
from dosefit.dosing.belief import Belief, believe
from dosefit.dosing.calibration import calibrate
from dosefit.dosing.doses import Doses, dose_curve, doses_for
from dosefit.dosing.evidence import Evidence, gather
from dosefit.dosing.lately import lately
from dosefit.dosing.result import DoseOptions, DoseResult, high_dose_warning
from dosefit.dosing.summary import summarise
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY

_LEAST_SENSOR_HOURS, _LEAST_FASTING_STICKS = 6, 2
_MOST_U_PER_DAY = 200
_NARROW, _WIDEST = 2.0, 4.5
_MOST_PRIOR_SHARE = 0.8
_LEAST_DOSE_CHANGE = 0.3
_MOST_CALIBRATED_DRIFT_SD = 0.25

_WHAT_WOULD_SETTLE = (
    "Two or three days on a pump whose rate climbs until fasting glucose has clearly fallen would "
    "settle it; so would a fasting reading every day through a few steps of titration."
)


def estimate(record: Record, options: DoseOptions) -> DoseResult:
    known_from_min, end_min = history.known_span_min(record)
    now = decision.Situation(
        regimen=history.regimen_at(record, end_min),
        lately=lately(record, end_min),
        insulin=long_acting_insulin(record.long_acting_insulin),
        with_boluses=history.takes_boluses(record, end_min),
        target_mmol_l=options.target_mmol_l,
    )
    _check_therapy(record, now, known_from_min, end_min)
    evidence = gather(record, known_from_min, end_min)
    _check_glucose(evidence)
    belief = believe(evidence, options.weight_kg)
    offsets = calibrate(belief)
    doses = doses_for(options.target_mmol_l, belief, offsets, now.regimen, now.insulin)
    if options.three_quarters:
        doses = replace(doses, cautious=min(doses.cautious, 0.75 * doses.estimate))

    # Type 1 cannot be ruled out in someone on boluses, and there too little insulin is dangerous.
    cut_slowly = now.with_boluses or belief.is_unruly
    least_u = plan.CUT_SHARE * now.regimen.basal_u_per_day * cut_slowly
    doubt = _doubt(belief, doses, least_u, now.lately.low_at_night)
    if doubt:
        decided = decision.unit_for_unit(now)
        dose_u = decided.maintenance_u
        doses = Doses(min(doses.low, dose_u), dose_u, max(doses.high, dose_u), dose_u)
    else:
        decided = decision.towards(max(doses.cautious, least_u), now)

    steps = plan.steps_to(
        decided.start_u,
        decided.maintenance_u,
        now.regimen,
        now.insulin,
        with_boluses=now.with_boluses,
        check_on_pump=options.check_on_pump and not doubt,
    )
    return DoseResult(
        source=record.source,
        status="fallback" if doubt else "estimated",
        reason=doubt and doubt[0],
        message=doubt and f"{doubt[1]} {_WHAT_WOULD_SETTLE}",
        method="robust",
        target_mmol_l=options.target_mmol_l,
        weight_kg=options.weight_kg,
        estimate_u_per_day=round(doses.estimate, 2),
        interval_u_per_day=(round(doses.low, 2), round(doses.high, 2)),
        maintenance_u_per_day=decided.maintenance_u,
        start_u_per_day=decided.start_u,
        plan=plan.with_ordinary_titration(steps, now.insulin) if doubt else steps,
        long_acting_insulin=now.insulin.name,
        last_day_basal_u=now.regimen.basal_u_per_day,
        data_start=record.clock.to_datetime(evidence.start_min),
        data_end=record.clock.to_datetime(end_min),
        warnings=(
            *decided.warnings,
            *high_dose_warning(decided.maintenance_u, options.weight_kg),
            *_data_warnings(record, evidence, end_min),
        ),
        curve=None if doubt else dose_curve(belief, offsets),
        fit=summarise(belief.fit, evidence.start_min, ~evidence.by_meter),
    )


def _check_therapy(
    record: Record, now: decision.Situation, start_min: float, end_min: float
) -> None:
    unnamed = record.long_acting_insulin is None
    if now.insulin.weekly or (unnamed and now.regimen.days_between_injections > 3):
        raise NoAnswerError(
            "weekly_insulin",
            "The long-acting insulin is weekly, or its injections are logged days apart. dosefit "
            "doses daily insulin only. If it is daily, log each injection or name it with "
            "--long-acting.",
        )
    if (
        now.with_boluses
        and now.regimen.on_pump
        and history.is_closed_loop(record, start_min, end_min)
    ):
        raise NoAnswerError(
            "automated_delivery",
            "This looks like automated insulin delivery with boluses, as used in type 1 diabetes. "
            "Its basal also corrects meals, so it gives no dose. Try `dosefit response`.",
        )


def _check_glucose(evidence: Evidence) -> None:
    if (
        evidence.sensor_hours < _LEAST_SENSOR_HOURS
        and evidence.fasting_sticks < _LEAST_FASTING_STICKS
    ):
        raise NoAnswerError(
            "too_little_glucose",
            f"While insulin is known there are {evidence.sensor_hours:g} hours of sensor readings "
            f"in range and {evidence.fasting_sticks} fasting finger-sticks (03:00 to 10:00). "
            f"A dose needs {_LEAST_SENSOR_HOURS} hours or {_LEAST_FASTING_STICKS} sticks, "
            "and does better with days of them.",
        )


def _doubt(
    belief: Belief, doses: Doses, least_u: float, low_at_night: bool
) -> tuple[str, str] | None:
    """The reason code and the cause, if the record does not identify the dose."""
    if doses.estimate > _MOST_U_PER_DAY:
        return "no_response", "Glucose hardly answers to insulin: check that it was delivered."
    if doses.estimate < least_u:
        return "uncertain_cut", "Less insulin may do, but this record cannot show how much less."
    if low_at_night and doses.estimate > 1.25 * belief.evidence.most_u_per_day:
        return "contradicted", "The model asks for more insulin, yet glucose was low last night."
    if doses.width <= _NARROW and belief.evidence.most_u_per_day > 0.8 * doses.estimate:
        return None  # the dose has been tried, or nearly
    if belief.evidence.dose_change < _LEAST_DOSE_CHANGE or belief.prior_share > _MOST_PRIOR_SHARE:
        return "too_little_excitation", "Basal insulin changed too little to show what it does."
    restless = belief.fit.parameters.drift_sd > _MOST_CALIBRATED_DRIFT_SD
    far_beyond = belief.is_unruly and doses.estimate > 2 * belief.evidence.most_u_per_day
    if doses.width > _WIDEST or restless or far_beyond:
        return "too_uncertain", "Glucose moves too much on its own to show what insulin does."
    return None


def _data_warnings(record: Record, evidence: Evidence, end_min: float) -> list[str]:
    warnings = []
    logs = record.basal_u_per_h, record.long_acting_u
    latest_min = max([record.span_min[1], *(log.t_min[-1] for log in logs if len(log))])
    if (days := (latest_min - end_min) / MIN_PER_DAY) > 1:
        warnings.append(
            f"The record goes on for {days:.0f} more days with basal insulin or glucose unknown. "
            f"This is the dose as of {record.clock.to_datetime(end_min):%Y-%m-%d}, not today's."
        )
    if evidence.injections and record.long_acting_insulin is None:
        warnings.append("The long-acting insulin is taken as glargine U100; see --long-acting.")
    if evidence.unlogged_meals:
        warnings.append(
            f"Meals that seem not to be logged, and are allowed for: {evidence.unlogged_meals}."
        )
    return warnings
