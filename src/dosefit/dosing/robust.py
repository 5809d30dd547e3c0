"""The default method: the free-living model's calibrated belief, and whether to act on it."""

from dataclasses import replace

from dosefit.dosing import decision, history, plan, trust
from dosefit.dosing.belief import believe
from dosefit.dosing.calibration import calibrate
from dosefit.dosing.doses import Doses, dose_curve, doses_for
from dosefit.dosing.evidence import Evidence, gather
from dosefit.dosing.lately import lately
from dosefit.dosing.result import DoseOptions, DoseResult, high_dose_warning
from dosefit.dosing.summary import summarise
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY


def estimate(record: Record, options: DoseOptions) -> DoseResult:
    known_from_min, end_min = history.known_span_min(record)
    now = plan.Situation(
        regimen=history.regimen_at(record, end_min),
        lately=lately(record, end_min),
        insulin=long_acting_insulin(record.long_acting_insulin),
        with_boluses=history.takes_boluses(record, end_min),
        target_mmol_l=options.target_mmol_l,
    )
    trust.check_therapy(record, now, known_from_min, end_min)
    evidence = gather(record, known_from_min, end_min)
    trust.check_glucose(evidence)
    belief = believe(evidence, options.weight_kg)
    offsets = calibrate(belief)
    doses = doses_for(options.target_mmol_l, belief, offsets, now.regimen, now.insulin)
    doses = decision.keeping_what_is_borne(doses, now, belief.is_unruly)
    if options.three_quarters:
        doses = replace(doses, cautious=min(doses.cautious, 0.75 * doses.estimate))

    least_u = decision.least_u(now, belief.is_unruly)
    doubt = trust.doubt_about(record, belief, doses, now, least_u)
    if doubt:
        decided = decision.unit_for_unit(now)
        dose_u = decided.maintenance_u
        doses = Doses(min(doses.low, dose_u), dose_u, max(doses.high, dose_u), dose_u)
    else:
        decided = decision.towards(max(doses.cautious, least_u), now)

    check_on_pump = options.check_on_pump and not doubt
    steps = plan.steps_to(decided.start_u, decided.maintenance_u, now, check_on_pump=check_on_pump)
    drawn_at = ~evidence.by_meter | (not evidence.by_sensor.any())  # the sensor has its own gain
    return DoseResult(
        source=record.source,
        status="fallback" if doubt else "estimated",
        reason=doubt.reason if doubt else None,
        message=f"{doubt.cause} {doubt.remedy}" if doubt else None,
        method="robust",
        target_mmol_l=options.target_mmol_l,
        weight_kg=options.weight_kg,
        estimate_u_per_day=round(doses.estimate, 2),
        interval_u_per_day=(round(doses.low, 2), round(doses.high, 2)),
        maintenance_u_per_day=decided.maintenance_u,
        start_u_per_day=decided.start_u,
        plan=plan.with_ordinary_titration(steps, now) if doubt else steps,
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
        fit=summarise(belief.fit, evidence.start_min, drawn_at),
    )


def _data_warnings(record: Record, evidence: Evidence, end_min: float) -> list[str]:
    warnings = []
    logs = record.basal_u_per_h, record.long_acting_u
    latest_min = max([record.span_min[1], *(log.t_min[-1] for log in logs if len(log))])
    if (days := (latest_min - end_min) / MIN_PER_DAY) > 1:
        warnings.append(
            f"The record goes on for {days:.0f} more days with basal insulin or glucose unknown. "
            f"This is the dose as of {record.clock.to_datetime(end_min):%Y-%m-%d}, not today's."
        )
    if evidence.delivery.injected_u.any() and record.long_acting_insulin is None:
        warnings.append("The long-acting insulin is taken as glargine U100; see --long-acting.")
    if len(record.unsized_doses.between(evidence.start_min, end_min)):
        warnings.append("Some injections are logged without an amount, and are not counted.")
    if evidence.unlogged_meals:
        warnings.append(
            f"Meals that seem not to be logged, and are allowed for: {evidence.unlogged_meals}."
        )
    return warnings
