"""The default method: figures and curves with their intervals, from the fitted model."""

from typing import Any

import numpy as np

from dosefit.arrays import Floats
from dosefit.record import Record
from dosefit.response import daily
from dosefit.response.curves import paired_runs
from dosefit.response.diary import BIN_MIN, read_diary
from dosefit.response.figures import CSF, CURVE_MIN, ISF, RATIO, largest, last_week, settled
from dosefit.response.kernels import LAGS_MIN
from dosefit.response.learning import ENOUGH_INDEPENDENCE, Learned, learn
from dosefit.response.model import MODEL
from dosefit.response.result import Band, ByHour, ResponseCurves, ResponseResult, numbers
from dosefit.response.trust import Belief, weigh
from dosefit.statespace import Named, Stop

PEAK, DURATION, BASAL = "insulin_peak_min", "insulin_duration_min", "basal_need_u_per_day"
_Z_90 = 1.645
_NUDGE = 1e-4
# Relative SDs for what the model's fixed shapes cannot follow, such as one meal slowing the next.
_CARB_SHAPE_ERROR, _RATIO_ERROR, _TIMING_ERROR, _BASAL_ERROR = 0.15, 0.15, 0.15, 0.1
_SPENT = 0.9


class _Spread:
    """Carries the parameters' uncertainty over to quantities, to first order.

    A quantity has one row for each of `values`: the estimate, then each parameter nudged.
    """

    def __init__(self, learned: Learned, belief: Belief) -> None:
        self._free, self._covariance = learned.fit.free, belief.covariance
        nudges = _NUDGE * np.eye(len(self._covariance) + 1, len(self._covariance), -1)
        self.values = self._free.to_values(
            self._free.to_scale(belief.values) + nudges, belief.values
        )

    def _variance(self, quantity: Floats, covariance: Floats) -> Floats:
        slopes = (quantity[1:] - quantity[0]) / _NUDGE
        return (slopes * (covariance @ slopes)).sum(axis=0)

    def around(self, quantity: Floats, more_sd: Any = 0.0) -> Floats:
        """The estimate and the ends of its interval."""
        reach = _Z_90 * np.sqrt(self._variance(quantity, self._covariance) + more_sd**2)
        return np.array([quantity[0], quantity[0] - reach, quantity[0] + reach])

    def around_positive(self, quantity: Floats, more_log_sd: Any = 0.0) -> Floats:
        return np.exp(self.around(np.log(np.maximum(quantity, 1e-12)), more_log_sd))

    def prior_share(self, quantity: Floats) -> float:
        logs = np.log(quantity)
        left = self._variance(logs, self._covariance)
        before = self._variance(logs, np.diag(1 / self._free.precision))
        return min(1.0, float(left / before))


def fit_robust(record: Record) -> ResponseResult:
    diary = read_diary(record)
    learned = learn(diary, record.insulin)
    belief = weigh(learned)
    spread = _Spread(learned, belief)
    p = MODEL.named(spread.values.T[..., np.newaxis])
    drops, rises = paired_runs(learned.fit.data, spread.values, learned.insulin_kernels)
    drop, rise = drops.mean(axis=1), rises.mean(axis=1)
    isf, ratio = largest(drops).mean(axis=1), settled(drop) / settled(rise)
    peak_min, duration_min = _action_times_min(learned, p)

    figures: dict[str, Floats | None] = {
        ISF: spread.around_positive(isf),
        CSF: spread.around_positive(largest(rises).mean(axis=1), _CARB_SHAPE_ERROR),
        RATIO: spread.around_positive(ratio, _RATIO_ERROR),
        PEAK: spread.around_positive(peak_min, _TIMING_ERROR),
        DURATION: spread.around_positive(duration_min, _TIMING_ERROR),
    }
    shares = {
        ISF: belief.isf_prior_share,
        CSF: belief.isf_prior_share,  # with the ratio known, the two rise and fall together
        RATIO: belief.ratio_prior_share,
        PEAK: spread.prior_share(peak_min),
        DURATION: spread.prior_share(duration_min),
    }
    if not (counted := diary.has_counted_carbs):
        figures |= {CSF: None, RATIO: None}
        del shares[CSF], shares[RATIO]

    need_u_per_h, figures[BASAL] = _basal_need(learned, belief, spread, p)
    if need_u_per_h:
        shares[BASAL] = belief.ratio_prior_share  # it is the insulin that food does not need

    def by_hour(figure: Floats, rhythm: daily.Rhythm | None) -> Band | None:
        if rhythm is None:
            return None
        return Band.of(*spread.around_positive(np.c_[figure] * rhythm.factor, rhythm.log_sd))

    isf_rhythm, ratio_rhythm = daily.find_rhythms(learned, belief.doubt)
    given_u_per_h = daily.basal_given_u_per_h(learned)
    keys: dict[str, Any] = {}
    for key, ends in figures.items():
        keys[key] = None if ends is None else ends[0]
        keys[f"{key}_interval"] = None if ends is None else tuple(ends[1:])
    data = learned.fit.data
    return ResponseResult(
        source=record.source,
        **keys,
        days=diary.days,
        notes=(*diary.notes, *_notes(learned, belief, need_u_per_h)),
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
            basal_need_u_per_h=need_u_per_h,
            basal_given_u_per_h=None if given_u_per_h is None else numbers(given_u_per_h),
            isf_mmol_l_per_u=by_hour(isf, isf_rhythm),
            carb_ratio_g_per_u=by_hour(ratio, ratio_rhythm if counted else None),
        ),
        stretch=last_week(
            record.clock, data.t_min, data.readings, {"from the logs": belief.from_logs_mmol_l}
        ),
        mostly_prior=tuple(key for key, share in shares.items() if share > 0.5),
        prior_share=shares,
        habitual_ratio_g_per_u=learned.habitual_ratio_g_per_u,
        mean_glucose_mmol_l=learned.fit.parameters.mean_glucose,
        daily_insulin_u=diary.per_day(diary.bolus_u) + (diary.background_u_per_day or 0),
    )


def _basal_need(
    learned: Learned, belief: Belief, spread: _Spread, p: Named
) -> tuple[Band | None, Floats | None]:
    """By hour, and for the day.

    Food that is eaten daily and never logged looks like a need for basal insulin. So the more the
    logs are in doubt, the less is believed of any need beyond what is given.
    """
    if not (given_u_per_day := learned.diary.background_u_per_day):
        return None, None
    need = daily.basal_need_u_per_h(learned, p)
    need -= belief.doubt / 2 * max(0, need[0].mean() - given_u_per_day / 24)
    error_u_per_h = _BASAL_ERROR * (1 + belief.doubt) * given_u_per_day / 24
    by_hour = Band.of(*spread.around(need, error_u_per_h).clip(0))
    return by_hour, spread.around(need.sum(axis=1), 24 * error_u_per_h).clip(0)


def _action_times_min(learned: Learned, p: Named) -> tuple[Floats, Floats]:
    """Read between the bins, so that both move smoothly with the parameters."""
    early, main, late = learned.insulin_kernels
    action = p.early_action * early + main + p.late_action * late
    top = action[0].argmax()
    before, at, after = action[:, top - 1 : top + 2].T
    peak_min = LAGS_MIN[top] + BIN_MIN / 2 * (after - before) / (2 * at - before - after)
    spent = action.cumsum(axis=1) / action.sum(axis=1, keepdims=True)
    return peak_min, np.array([np.interp(_SPENT, row, LAGS_MIN + BIN_MIN / 2) for row in spent])


def _notes(learned: Learned, belief: Belief, need_u_per_h: Band | None) -> list[str]:
    notes = []
    if not learned.diary.has_counted_carbs:
        notes.append("Carb sensitivity and ratio need at least three meals logged in grams.")
    if learned.independence < ENOUGH_INDEPENDENCE / 4:
        notes.append(
            "Nearly all changes in insulin follow food by one ratio, so the record cannot tell "
            "their effects apart. Corrections without food, or a varying basal rate, would."
        )
    elif belief.isf_prior_share > 0.5:
        notes.append(
            "The logs explain too little of this glucose to settle the sensitivities. More days, "
            "with every snack and treatment of a low logged, would help."
        )
    if need_u_per_h and sum(need_u_per_h.value) > 1.1 * (learned.diary.background_u_per_day or 0):
        notes.append(
            "The basal need includes insulin that boluses now supply, and any food that is never "
            "logged. Raising the basal alone would give too much."
        )
    if learned.fit.stop in (Stop.STALLED, Stop.TOO_MANY_PASSES):
        notes.append("The fit stopped short of its optimum, so the intervals may be too narrow.")
    return [
        *notes,
        "This sensitivity leaves out glucose's own return from a high. As a pump's correction "
        "factor it would give too much insulin.",
    ]
