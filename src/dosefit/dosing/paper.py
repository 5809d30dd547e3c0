"""The method of Engell 2022: a maximum-likelihood fit of the fasting model, and our guards."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from dosefit.compiled import kernel
from dosefit.core.arrays import Floats
from dosefit.core.errors import NoAnswerError
from dosefit.dosing.history import pump
from dosefit.dosing.history.fasting import meal_like_rises
from dosefit.dosing.history.screening import Screened
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.result import DoseCurve, DoseResult, FitSummary
from dosefit.physiology import fasting
from dosefit.physiology.insulins import fast_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.units import FASTING_TARGET_MMOL_L, INSTANT_MIN, MIN_PER_H
from dosefit.statespace import Data, Fit, Stop, check_innovations, fit, knots_min, run_filter

_LONGEST_STEP_MIN = 15
_SHORTEST_H, _LONGEST_H = 11.5, 120
_LEAST_READINGS, _FINEST_SHOWN_MIN = 36, 30
_LEAST_FALL_MMOL_L = 0.5
_MOST_TIMES_LAST_DAY = 5
_MOST_U_PER_DAY = 200
_NO_LONG_ACTING = "The paper's method has no place for long-acting insulin."
_USE_DEFAULT = "The default method (`method` robust) can use this record."


def fit_paper_model(record: Record, settings: Mapping[str, float] | None = None) -> Fit:
    """`settings` replace defaults of `physiology.fasting`, such as the fixed noise levels."""
    return _fit(record, record.glucose_mmol_l.between(*known_span_min(record)), settings or {})


def _fit(record: Record, glucose: Series, settings: Mapping[str, float]) -> Fit:
    if not len(glucose):
        raise NoAnswerError("too_little_glucose", "The paper's method needs sensor readings.")
    # The filter stops at each change of rate too, so that no input is averaged.
    rates = record.basal_u_per_h
    changes_min = rates.between(glucose.t_min[0], glucose.t_min[-1]).t_min
    t_min = knots_min(glucose.t_min, changes_min, longest_step_min=_LONGEST_STEP_MIN)
    readings, u_per_min = np.empty(len(t_min)), np.empty(len(t_min) - 1)
    _fill_readings(readings, t_min, glucose.t_min, glucose.values)
    _fill_rates(u_per_min, t_min, rates.t_min, rates.values)
    data = Data.at_knots(t_min, readings, u_per_min)
    return fit(fasting.MODEL, data, {**fasting.starting_values(data), **settings}, tolerance=1e-4)


# Kernels, because NumPy's binary searches would add a tenth to the fit.
@kernel
def _fill_readings(readings: Floats, t_min: Floats, read_min: Floats, mmol_l: Floats) -> None:
    """The reading at each knot, or else NaN."""
    row = 0
    for k in range(len(readings)):
        readings[k] = np.nan
        while row < len(read_min) and read_min[row] <= t_min[k]:
            readings[k], row = mmol_l[row], row + 1


@kernel
def _fill_rates(u_per_min: Floats, t_min: Floats, set_min: Floats, u_per_h: Floats) -> None:
    """From each knot to the next. The first knot has a rate."""
    row = 0
    for k in range(len(u_per_min)):
        while row + 1 < len(set_min) and set_min[row + 1] <= t_min[k]:
            row += 1
        u_per_min[k] = u_per_h[row] / MIN_PER_H


def bare_dose_u_per_day(
    record: Record,
    target_mmol_l: float = FASTING_TARGET_MMOL_L,
    settings: Mapping[str, float] | None = None,
) -> float:
    """The paper's dose with no guard, as a comparator for trials. It can be absurdly high."""
    return _dose_u_per_day(fit_paper_model(record, settings), target_mmol_l)


def _dose_u_per_day(fitted: Fit, target_mmol_l: float) -> float:
    return max(0.0, float(fasting.dose_u_per_day(fitted.parameters, target_mmol_l)))


def estimate(screened: Screened, prescription: Prescription) -> DoseResult:
    record, lows = screened.record.to_learn_from(), screened.lows
    target_mmol_l, weight_kg = prescription.target_mmol_l, prescription.weight_kg
    start_min, end_min = known_span_min(record)
    glucose = record.glucose_mmol_l.between(start_min, end_min)
    _check_assumptions(record, glucose, start_min, end_min)
    fitted = _fit(record, glucose, {})
    dose_u = _dose_u_per_day(fitted, target_mmol_l)
    last_day_u = pump.day_before_u(record.basal_u_per_h, end_min)
    _check_answer(fitted, dose_u, last_day_u)
    if dose_u > last_day_u and any(low.very_low or not low.by_sensor for low in lows):
        raise _refuse("recent_low", "The fit asks for more insulin, but glucose has been low.")

    summary = _summary(fitted, start_min)
    warnings = ["The paper's dose has no safety margin; the default method gives one that has."]
    if dose_u == 0:
        warnings.append("Fasting glucose rests at or under the target: no insulin is needed.")
    if summary.innovations.failed:
        failed = ", ".join(summary.innovations.failed)
        warnings.append(f"The model's errors are not the white noise that it assumes ({failed}).")
    doses_u = np.arange(25) / 16 * max(dose_u, last_day_u, 1)
    glucose_mmol_l = fasting.steady_glucose_mmol_l(fitted.parameters, doses_u)
    return DoseResult(
        source=record.source,
        status="estimated",
        method="paper",
        target_mmol_l=target_mmol_l,
        weight_kg=weight_kg,
        estimate_u_per_day=dose_u,
        usual_u_per_day=last_day_u,
        data_start=record.clock.to_datetime(start_min),
        data_end=record.clock.to_datetime(end_min),
        notes=(*warnings, *prescription.high_dose_warning(dose_u)),
        curve=DoseCurve(dose_u_per_day=doses_u.tolist(), glucose_mmol_l=glucose_mmol_l.tolist()),
        fit=summary,
    )


def known_span_min(record: Record) -> tuple[float, float]:
    """From the first to the last moment at which glucose was read and the pump's rate is known."""
    rates = record.basal_u_per_h
    span_min = pump.known_span_min(rates.t_min, rates.values, *record.span_min)
    if math.isnan(span_min[0]):
        if len(record.long_acting_u):
            raise _refuse("long_acting", _NO_LONG_ACTING)
        message = "No pump rate is known while glucose was read. Add the rates (basal_u_per_h)."
        raise NoAnswerError("unknown_basal", message)
    return span_min


def _refuse(reason: str, cause: str) -> NoAnswerError:
    return NoAnswerError(reason, f"{cause} {_USE_DEFAULT}")


def _check_assumptions(record: Record, glucose: Series, start_min: float, end_min: float) -> None:
    """The paper's study: a fast of a day or two, on a pump of rapid insulin that starts low."""
    earlier_min = start_min - 4 * MIN_PER_H
    if np.count_nonzero(record.carbs_g.between(earlier_min, end_min).values):
        raise _refuse("meals", "The paper's method assumes fasting, and the record has meals.")
    if np.count_nonzero(record.bolus_u.between(earlier_min, end_min).values):
        raise _refuse("boluses", "The paper's method assumes no boluses, and the record has some.")
    if np.count_nonzero(record.long_acting_u.between(-np.inf, end_min - 1).values):
        raise _refuse("long_acting", _NO_LONG_ACTING)
    if fast_insulin(record.insulin).name == "regular":
        raise _refuse("slow_insulin", "The paper's method assumes rapid insulin in the pump.")

    if len(glucose) < _LEAST_READINGS or end_min - start_min < _SHORTEST_H * MIN_PER_H:
        raise NoAnswerError(
            "too_little_glucose",
            f"The paper's method needs 12 hours and {_LEAST_READINGS} sensor readings on the pump.",
        )
    if end_min - start_min > _LONGEST_H * MIN_PER_H:
        raise _refuse("meals", f"The paper's method assumes fasting, for {_LONGEST_H} h at most.")
    rises = meal_like_rises(grid.means(glucose, grid.even_edges(start_min, end_min, MIN_PER_H)))
    if np.count_nonzero(rises > 1) > 3 or np.count_nonzero(rises > 1.4):
        raise _refuse("meals", "The paper's method assumes fasting, and glucose rises as if fed.")
    if len(record.out_of_range.between(start_min, end_min)) > len(glucose) / 20:
        raise _refuse("out_of_range", "The paper's method cannot use Low and High readings.")

    rates, third_min = record.basal_u_per_h, (end_min - start_min) / 3
    thirds_min = [start_min + third_min * third for third in range(4)]
    thirds = [pump.delivered(rates.t_min, rates.values, *span) for span in pairwise(thirds_min)]
    (first_u, _, last_u), known_min = zip(*thirds, strict=True)
    if min(known_min) < third_min - INSTANT_MIN:
        raise _refuse("unknown_basal", "The pump's rate is unknown for part of the record.")
    first_mmol_l, _, last_mmol_l = grid.means(glucose, np.array(thirds_min)).tolist()
    # The model starts without insulin. Any that was acting already would inflate the dose.
    first_u_per_h = rates.values[rates.t_min.searchsorted(start_min, side="right") - 1]
    from_zero = first_u_per_h < 0.2 * last_u / third_min * MIN_PER_H
    if not (
        from_zero and last_u > 1.2 * first_u and first_mmol_l - last_mmol_l > _LEAST_FALL_MMOL_L
    ):
        raise _refuse(
            "too_little_excitation",
            "The paper's method needs a pump rate that climbs from zero and glucose that falls.",
        )


def _check_answer(fitted: Fit, dose_u: float, last_day_u: float) -> None:
    p = fitted.parameters
    # p7 = 0 is a body too, one with no insulin of its own, and a sixth of good studies end there.
    no_secretion = fitted.at_bound == ("insulin_production",) and not p.insulin_production
    if fitted.at_bound and not no_secretion:
        names = " and ".join(name.replace("_", " ") for name in fitted.at_bound)
        raise _refuse("estimate_at_bound", f"The fit ran to the bound of {names}.")
    if fitted.stop not in (Stop.CONVERGED, Stop.AT_BOUND):
        raise _refuse("fit_failed", f"The fit did not converge ({fitted.stop}).")
    if dose_u > min(_MOST_TIMES_LAST_DAY * last_day_u, _MOST_U_PER_DAY):
        raise _refuse(
            "dose_beyond_record",
            f"The fit gives a dose far beyond the {last_day_u:.0f} U of the record's last day.",
        )


def _summary(fit: Fit, start_min: float) -> FitSummary:
    # One-step predictions hug any data, so the picture of the fit is the model left to itself.
    unaided = run_filter(fit.model, fit.data.unobserved(), fit.values).predicted[0]
    periods = (fit.data.t_min / _FINEST_SHOWN_MIN).astype(int)
    shown = (periods[1:] > periods[:-1]).nonzero()[0] + 1
    shown = shown[np.isfinite(unaided[shown])]
    return FitSummary(
        stop=fit.stop,
        passes=fit.passes,
        negative_log_likelihood=fit.cost,
        parameters=dict(zip(fit.model.positions, fit.values.tolist(), strict=True)),
        innovations=check_innovations(fit.innovations),
        minutes=(fit.data.t_min[shown] - start_min).round(1).tolist(),
        glucose_mmol_l=unaided[shown].round(2).tolist(),
    )
