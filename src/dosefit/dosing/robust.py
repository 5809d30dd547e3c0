"""The default method: the free-living model's calibrated belief, and whether to act on it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dosefit.dosing import decision, history, plan
from dosefit.dosing.belief import Belief, believe, from_dose_scale
from dosefit.dosing.calibration import Offsets, calibrate
from dosefit.dosing.evidence import Evidence, gather
from dosefit.dosing.lately import lately
from dosefit.dosing.result import DoseCurve, DoseOptions, DoseResult, high_dose_warning
from dosefit.dosing.summary import summarise
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import FASTING_TARGET_MMOL_L, LOW_MMOL_L, MIN_PER_DAY

_LEAST_SENSOR_HOURS, _LEAST_FASTING_STICKS = 6, 2
_MOST_U_PER_DAY = 200
# An interval's width is (high + 2 U) / (low + 2 U), so that a dose near zero can be known too.
_WIDTH_OFFSET_U = 2
_NARROW, _WIDEST = 2.0, 4.0
_MOST_PRIOR_SHARE = 0.8
_LEAST_DOSE_CHANGE = 0.3
_MOST_CALIBRATED_DRIFT_SD = 0.25

_WHAT_WOULD_SETTLE = (
    "Two or three days on a pump whose rate climbs until fasting glucose has clearly fallen would "
    "settle it; so would a fasting reading every day through a few steps of titration."
)


@dataclass(frozen=True)
class Doses:
    """In U/day."""

    low: float
    estimate: float
    high: float
    cautious: float

    @classmethod
    def of(cls, belief: Belief, offsets: Offsets, target_mmol_l: float) -> Self:
        means, sds = belief.scaled_dose(np.array([target_mmol_l, FASTING_TARGET_MMOL_L]))
        at_target, at_usual = from_dose_scale(means + np.outer(offsets, sds)).T
        # The maintenance offset is learned at the usual target. A lower one leaves less room for
        # error, so there only a dose that is almost surely needed may exceed the usual one.
        surely_needed = from_dose_scale(means[0] + (offsets.low - 1) * sds[0])
        cautious = min(at_target[-1], max(at_usual[-1], surely_needed))
        # A restless person needs room too: no low on a day that drifts down by two SDs.
        mean, sd = belief.scaled_dose(np.array([LOW_MMOL_L]), drift_sds=-2)
        cautious = min(cautious, from_dose_scale(mean + offsets.maintenance * sd)[0])
        return cls(*np.maximum([*at_target[:-1], cautious], 0).tolist())

    @property
    def width(self) -> float:
        return (self.high + _WIDTH_OFFSET_U) / (self.low + _WIDTH_OFFSET_U)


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
    doses = Doses.of(belief, offsets, options.target_mmol_l)
    if options.three_quarters:
        doses = replace(doses, cautious=min(doses.cautious, 0.75 * doses.estimate))

    # Type 1 cannot be ruled out in someone on boluses, and there too little insulin is dangerous.
    least_u = plan.CUT_SHARE * now.regimen.basal_u_per_day * now.with_boluses
    doubt = _doubt(belief, doses, least_u)
    if doubt:
        decided = decision.unit_for_unit(now)
        dose_u = decided.maintenance_u
        doses = Doses(min(doses.low, dose_u), dose_u, max(doses.high, dose_u), dose_u)
    else:
        decided = decision.towards(max(doses.cautious, least_u * (doses.high >= least_u)), now)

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
        curve=None if doubt else _curve(belief, offsets),
        fit=summarise(belief.fit, evidence.start_min),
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
            f"in range and {evidence.fasting_sticks} fasting finger-sticks (03:00 to 10:00). A dose "
            f"needs {_LEAST_SENSOR_HOURS} hours or {_LEAST_FASTING_STICKS} sticks, and does better "
            "with days of them.",
        )


def _doubt(belief: Belief, doses: Doses, least_u: float) -> tuple[str, str] | None:
    """The reason code and the cause, if the record does not identify the dose."""
    if doses.estimate > _MOST_U_PER_DAY:
        return "no_response", "Glucose hardly answers to insulin: check that it was delivered."
    if doses.estimate < least_u <= doses.high:
        return "uncertain_cut", "Less insulin may do, but with boluses a large cut must be certain."
    if doses.width <= _NARROW and belief.evidence.most_u_per_day > 0.8 * doses.estimate:
        return None  # the dose has been tried, or nearly
    if belief.evidence.dose_change < _LEAST_DOSE_CHANGE or belief.prior_share > _MOST_PRIOR_SHARE:
        return "too_little_excitation", "Basal insulin changed too little to show what it does."
    if doses.width > _WIDEST or belief.fit.parameters.drift_sd > _MOST_CALIBRATED_DRIFT_SD:
        return "too_uncertain", "Glucose moves too much on its own to show what insulin does."
    return None


def _curve(belief: Belief, offsets: Offsets) -> DoseCurve:
    """The belief is about the dose at each glucose; turned round, it is glucose at each dose."""
    levels_mmol_l = np.geomspace(30, 2, 40)
    means, sds = belief.scaled_dose(levels_mmol_l)
    bands_u = np.maximum.accumulate(from_dose_scale(means + np.outer(offsets[:3], sds)), axis=1)
    doses_u = np.linspace(0, max(10, np.interp(-LOW_MMOL_L, -levels_mmol_l, bands_u[1])), 25)
    low, middle, high = (np.interp(doses_u, u, levels_mmol_l).round(2).tolist() for u in bands_u)
    return DoseCurve(
        dose_u_per_day=doses_u.round(2).tolist(), glucose_mmol_l=middle, low=low, high=high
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
    if evidence.injections and record.long_acting_insulin is None:
        warnings.append("The long-acting insulin is taken as glargine U100; see --long-acting.")
    if evidence.unlogged_meals:
        warnings.append(f"{evidence.unlogged_meals} meals seem not to be logged; allowed for.")
    return warnings
