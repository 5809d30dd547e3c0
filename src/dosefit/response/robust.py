"""The default method: figures and curves with their intervals, from the fitted model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.results import Alert
from dosefit.physiology.type1 import BIN_MIN, MODEL, Type1Fit, fit_type1, model
from dosefit.physiology.type1.intake import BINS_PER_STEP, LAGS_MIN, action_kernels
from dosefit.physiology.type1.model import depot_times_min
from dosefit.physiology.type1.uncertainty import MOSTLY, Z_90
from dosefit.record import Record
from dosefit.response import daily
from dosefit.response.curves import (
    CSF,
    CURVE_MIN,
    ISF,
    RATIO,
    largest,
    last_week,
    paired_runs,
    settled,
)
from dosefit.response.result import Band, ByHour, ResponseCurves, ResponseResult, numbers
from dosefit.statespace import Named, Stop

PEAK, DURATION = "insulin_peak_min", "insulin_duration_min"
_NAMES = {
    ISF: "the size of the insulin curve",
    CSF: "the size of the carb curve",
    RATIO: "the balance of the two curves",
    PEAK: "the peak of insulin action",
    DURATION: "the duration of action",
}
_NO_CARB_CURVE = "A carb curve needs at least three meals logged in grams."
_NO_CORRECTION_FACTOR = (
    "The insulin curve's depth, or insulin sensitivity, is what one more unit does by itself; the "
    "correction factor of `dosefit settings` is often two or three times as large, since it also "
    "counts the fall that a high makes unaided, and only that factor is meant for dosing."
)
_ONE_RATIO_INDEPENDENCE = 0.02
_NUDGE = 1e-4
# Relative SDs for what the model's fixed shapes cannot follow, such as one meal slowing the next.
_CARB_SHAPE_ERROR, _TIMING_ERROR = 0.15, 0.15
# The faster glucose returns, the less is left of either curve at 4 to 6 h to give their ratio.
_RATIO_ERROR_BY_RETURN_RATE = (0.005, 0.015), (0.12, 0.35)
_SPENT = 0.9
_FIRST_SLOW_KERNEL, _SHARPER_BY_SLOW_SHARE = 4, ((0.25, 0.45), (1, 1.2))


class _Spread:
    """Carries the parameters' uncertainty over to quantities, to first order.

    A quantity has one row for each of `values`: the estimate, then each parameter nudged.
    """

    def __init__(self, fitted: Type1Fit) -> None:
        self._free, self._covariance = fitted.mode.free, fitted.estimate.covariance
        values = fitted.estimate.values
        nudges = _NUDGE * np.eye(len(self._covariance) + 1, len(self._covariance), -1)
        self.values = self._free.to_values(self._free.to_scale(values) + nudges, values)

    def _variance(self, quantity: Floats, covariance: Floats) -> Floats:
        slopes = (quantity[1:] - quantity[0]) / _NUDGE
        return (slopes * (covariance @ slopes)).sum(axis=0)

    def around(self, quantity: Floats, more_sd: Any = 0.0) -> Floats:
        """The estimate and the ends of its interval."""
        reach = Z_90 * np.sqrt(self._variance(quantity, self._covariance) + more_sd**2)
        return np.array([quantity[0], quantity[0] - reach, quantity[0] + reach])

    def around_positive(self, quantity: Floats, more_log_sd: Any = 0.0) -> Floats:
        return np.exp(self.around(np.log(np.maximum(quantity, 1e-12)), more_log_sd))

    def prior_share(self, quantity: Floats) -> float:
        logs = np.log(quantity)
        left = self._variance(logs, self._covariance)
        before = self._variance(logs, np.diag(1 / self._free.precision))
        return min(1.0, float(left / before))


def fit_robust(record: Record) -> ResponseResult:
    fitted = fit_type1(record)
    diary, estimate, spread = fitted.diary, fitted.estimate, _Spread(fitted)
    p = MODEL.named(spread.values.T[..., np.newaxis])
    drops, rises = paired_runs(diary, spread.values)
    drop, rise = drops.mean(axis=1), rises.mean(axis=1)
    isf, ratio = largest(drops).mean(axis=1), settled(drop) / settled(rise)
    ratio_error = np.interp(estimate.parameters.return_rate, *_RATIO_ERROR_BY_RETURN_RATE)
    peak_min, duration_min = _action_times_min(p)

    figures: dict[str, Floats | None] = {
        ISF: spread.around_positive(isf),
        CSF: spread.around_positive(
            largest(rises).mean(axis=1) * _sharper(estimate.parameters), _CARB_SHAPE_ERROR
        ),
        RATIO: spread.around_positive(ratio, ratio_error),
        PEAK: spread.around_positive(peak_min, _TIMING_ERROR),
        DURATION: spread.around_positive(duration_min, _TIMING_ERROR),
    }
    shares = {
        ISF: estimate.isf_prior_share,
        CSF: estimate.isf_prior_share,  # with the ratio known, the two rise and fall together
        RATIO: estimate.ratio_prior_share,
        PEAK: spread.prior_share(peak_min),
        DURATION: spread.prior_share(duration_min),
    }
    if not (counted := diary.has_counted_carbs):
        figures |= {CSF: None, RATIO: None}
        del shares[CSF], shares[RATIO]

    def by_hour(figure: Floats, rhythm: daily.Rhythm | None) -> Band | None:
        if rhythm is None:
            return None
        return Band.of(*spread.around_positive(np.c_[figure] * rhythm.factor, rhythm.log_sd))

    mostly_prior = tuple(key for key, share in shares.items() if share > MOSTLY)
    isf_rhythm, ratio_rhythm = daily.find_rhythms(fitted)
    given_u_per_h = daily.basal_given_u_per_h(diary)
    keys: dict[str, Any] = {}
    for key, ends in figures.items():
        keys[key] = None if ends is None else ends[0]
        keys[f"{key}_interval"] = None if ends is None else tuple(ends[1:])
    return ResponseResult(
        source=record.source,
        **keys,
        days=diary.days,
        alerts=tuple(_alerts(fitted, mostly_prior)),
        notes=(*diary.notes, *[_NO_CARB_CURVE] * (not counted), _NO_CORRECTION_FACTOR),
        curves=ResponseCurves(
            minutes=numbers(CURVE_MIN),
            insulin_mmol_l_per_u=Band.of(*0 - spread.around_positive(drop)),
            carbs_mmol_l_per_g=Band.of(*spread.around_positive(rise, _CARB_SHAPE_ERROR))
            if counted
            else None,
        ),
        by_hour=ByHour(
            hour=numbers(daily.HOURS),
            background_mmol_l_per_h=Band.of(*spread.around(daily.background_mmol_l_per_h(p))),
            basal_given_u_per_h=None if given_u_per_h is None else numbers(given_u_per_h),
            isf_mmol_l_per_u=by_hour(isf, isf_rhythm),
            carb_ratio_g_per_u=by_hour(ratio, ratio_rhythm if counted else None),
        ),
        stretch=last_week(
            record.clock,
            diary.t_min[::BINS_PER_STEP],
            fitted.mode.data.readings,
            {"from the logs": estimate.from_logs_mmol_l},
        ),
        mostly_prior=mostly_prior,
        prior_share=shares,
        habitual_ratio_g_per_u=fitted.habitual_ratio_g_per_u,
        mean_glucose_mmol_l=fitted.mode.parameters.mean_glucose,
        daily_insulin_u=diary.per_day(diary.bolus_u) + (diary.background_u_per_day or 0),
    )


def _sharper(p: Named) -> float:
    """The mean of the peaks after food, over the peak of the mean curve.

    A long tail in that curve is a mixture of quick and slow meals, which peak at different times.
    """
    gains = np.array(model.gains(p).food_mmol_l_per_g)
    slow_share = gains[_FIRST_SLOW_KERNEL:].sum() / gains.sum()
    return float(np.interp(slow_share, *_SHARPER_BY_SLOW_SHARE))


def _action_times_min(p: Named) -> tuple[Floats, Floats]:
    """Read between the bins, so that both move smoothly with the parameters."""
    early, main, late = action_kernels(*depot_times_min(p))
    action = p.early_action * early + main + p.late_action * late
    top = action[0].argmax()
    before, at, after = action[:, top - 1 : top + 2].T
    peak_min = LAGS_MIN[top] + BIN_MIN / 2 * (after - before) / (2 * at - before - after)
    spent = action.cumsum(axis=1) / action.sum(axis=1, keepdims=True)
    return peak_min, np.array([np.interp(_SPENT, row, LAGS_MIN + BIN_MIN / 2) for row in spent])


def _alerts(fitted: Type1Fit, mostly_prior: tuple[str, ...]) -> Iterator[Alert]:
    if mostly_prior:
        names = ", ".join(_NAMES[key] for key in mostly_prior)
        message = f"Mostly assumed, and not learned from this record: {names}."
        if ISF in mostly_prior and fitted.independence < _ONE_RATIO_INDEPENDENCE:
            message += (
                " Nearly all changes in insulin follow food by one ratio, so the record cannot "
                "tell their effects apart."
            )
        elif ISF in mostly_prior:
            message += " More days, with every snack and treatment of a low logged, would help."
        yield Alert(code="mostly_prior", message=message)
    if fitted.diary.background_u_per_day is None:
        message = (
            "Without basal or long-acting insulin the daily total is a guess, and the size of "
            "the curves leans on it."
        )
        yield Alert(code="daily_insulin_unknown", message=message)
    if fitted.mode.stop in (Stop.STALLED, Stop.TOO_MANY_PASSES):
        message = "The fit stopped short of its optimum, so the intervals may be too narrow."
        yield Alert(code="not_converged", message=message)
