"""What the fasting readings say about a person's dose-response curve.

Fixed draws of the parameters from their priors each run through the filter, and are weighted by how
well they foresee the readings. There is no search, so there is no fit that can fail.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dosefit.compiled import Value, side_by_side
from dosefit.core.arrays import Floats, Ints
from dosefit.dosing.estimation.insulin_action import Action
from dosefit.dosing.history.fasting import DAY_STARTS_HOUR, NIGHT, Fasting
from dosefit.physiology import dose_response
from dosefit.physiology.dose_response import MODEL, UNTRIED_SD, USUAL_WEIGHT_KG, WEIGHT_EXPONENT
from dosefit.record.clock import clock_difference
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_H
from dosefit.statespace import Data, Filtered, Named, run_filter
from dosefit.statespace.model import free_parameters

DRAWS = 512
_FREE = free_parameters(MODEL, None)
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29)
_SENSOR_GAIN_SD = 0.05
_LEAST_EFFECTIVE_DRAWS = 12
_DAYS_ONE_BY_ONE, _POOLS_PER_E_FOLD = 10, 6
_HOURS = np.arange(24)
_DAWN = np.exp(-0.5 * (clock_difference(_HOURS + DAY_STARTS_HOUR + 0.5, 7, 24) / 2) ** 2)
# Hours of one day share a row if they share this number: a night is one, and a fast has several.
_BLOCK = np.where(NIGHT.start > _HOURS, 2 + _HOURS // 2, 0)
_STICK_BLOCK, _BLOCKS = 1, 16


@dataclass(frozen=True)
class DosePosterior:
    draws: Named
    """Equally likely parameters."""
    untreated: Floats
    """Each draw's F without insulin, today."""
    log_shift: Floats
    """How much higher each draw's true fasting glucose is than the model's."""
    tried_u_per_day: float
    """The most insulin that has acted at any reading."""
    untried_effect: Floats
    """Of each unit above that, over what the draw's curve expects."""
    data: Data
    filtered: Filtered
    rows: Ints
    """The row of `filtered` that each draw comes from."""
    means: dict[str, float]

    def doses_u_per_day(self, glucose_mmol_l: Sequence[float]) -> Floats:
        """The steady insulin that would hold each fasting glucose: a sorted row for each."""
        log_glucose = np.log(np.array(glucose_mmol_l)[:, None] / FASTING_TARGET_MMOL_L)
        F, _ = dose_response.level(self.draws, log_glucose - self.log_shift)
        doses_u = self.draws.dose_scale * (self.untreated - F)
        untried_u = np.maximum(doses_u - self.tried_u_per_day, 0)
        return np.sort(doses_u + untried_u * (1 / self.untried_effect - 1))

    def glucose_mmol_l(self, dose_u_per_day: Value, every: int = 1) -> Floats:
        """Where fasting glucose would settle, for every so many draws along the last axis."""
        draws = Named(curvature=self.draws.curvature[::every])
        untried_u = np.maximum(dose_u_per_day - self.tried_u_per_day, 0)
        effective_u = dose_u_per_day + untried_u * (self.untried_effect[::every] - 1)
        F = self.untreated[::every] - effective_u / self.draws.dose_scale[::every]
        return dose_response.glucose_mmol_l(draws, F) * np.exp(self.log_shift[::every])


def observations(fasting: Fasting, action: Action, now_min: float) -> Data:
    """The fasting readings, beside the insulin that acted on them, as rows for the filter.

    Older readings are pooled more and more, so that months cost little more than weeks. The last
    row has no reading, and carries the filter on to the present.
    """
    sensed = np.flatnonzero(fasting.is_fasting)
    at = np.concatenate([sensed, fasting.stick_hours])
    day, hour = np.divmod(at, 24)
    by_meter = np.arange(len(at)) >= len(sensed)
    mmol_l = np.concatenate([fasting.sensor_mmol_l.ravel()[sensed], fasting.sticks.values])
    columns = [
        fasting.edges_min[at] + MIN_PER_H / 2,
        np.log(mmol_l / FASTING_TARGET_MMOL_L),
        by_meter.astype(float),
        _DAWN[hour] * ~by_meter,
        *(series[at] for series in action),
    ]
    pools = _pool(len(fasting.is_fasting) - 1 - day) * _BLOCKS
    pools += np.where(by_meter, _STICK_BLOCK, _BLOCK[hour])
    count, (t_min, log_glucose, by_meter, dawn, *insulin) = _pooled(columns, pools, now_min)

    mornings = np.maximum(1, count / (3 - 2 * by_meter))
    step_min = np.ones(len(t_min))
    step_min[:-1] = np.maximum(t_min[1:] - t_min[:-1], 1)
    readings = log_glucose.copy()
    readings[-1] = np.nan
    return Data.at_knots(
        t_min,
        readings,
        log_glucose,
        step_min,
        mornings**-0.4,  # mornings running are alike, so pooling gains less than their root
        by_meter * (len(sensed) > 0),
        dawn,
        (1 - by_meter) / count / (FASTING_TARGET_MMOL_L * np.exp(log_glucose)) ** 2,
        by_meter / count,
        *insulin,
    )


def _pool(age_days: Ints) -> Floats:
    older = np.log(np.maximum(age_days / _DAYS_ONE_BY_ONE, 1))
    return np.minimum(age_days, _DAYS_ONE_BY_ONE) + np.floor(_POOLS_PER_E_FOLD * older)


def _pooled(columns: list[Floats], pools: Floats, now_min: float) -> tuple[Floats, Floats]:
    """The size and the means of each run of equal `pools`, by time, and one more row for now."""
    is_first = np.ones(len(pools), bool)
    is_first[1:] = pools[1:] != pools[:-1]
    (firsts,) = is_first.nonzero()
    count, means = np.ones(len(firsts) + 1), np.zeros((len(columns), len(firsts) + 1))
    if len(firsts):
        count[:-1] = np.bincount(is_first.cumsum())[1:]
        means[:, :-1] = np.add.reduceat(columns, firsts, axis=1) / count[:-1]
    means[0, -1] = max(now_min, means[0].max()) + 1
    order = means[0].argsort()
    return count[order], means[:, order]


def fit_dose_response(data: Data, weight_kg: float | None) -> DosePosterior:
    values, normals = _prior_draws()
    if weight_kg:
        values = values.copy()
        values[:, MODEL.positions["dose_scale"]] *= (weight_kg / USUAL_WEIGHT_KG) ** WEIGHT_EXPONENT
    with side_by_side():
        filtered = run_filter(MODEL, data, values)
    weights = _weights(filtered.cost)
    rows = weights.cumsum().searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)
    untreated, offset = filtered.last_state[rows, :2].T
    untreated = untreated + np.sqrt(filtered.last_variance[rows, 0]) * normals[0]
    # The target is held on finger-sticks where there are any, as the sheet goes by them.
    shift = offset * _column(data, "stick_offset").any()
    if not _column(data, "meter_weight").any():
        shift = _SENSOR_GAIN_SD * normals[1]
    quick, slow, earlier = (_column(data, f"{x}_u_per_day") for x in ("quick", "slow", "earlier"))
    return DosePosterior(
        draws=Named(**dict(zip(_FREE.names[:3], values[rows, :3].T.copy(), strict=True))),
        untreated=untreated,
        log_shift=shift,
        tried_u_per_day=float(((quick + slow) / 2 + earlier).max()),
        untried_effect=np.exp(UNTRIED_SD * normals[2]),
        data=data,
        filtered=filtered,
        rows=rows,
        means=dict(zip(_FREE.names, (weights @ values)[_FREE.positions].tolist(), strict=True)),
    )


def _column(data: Data, name: str) -> Floats:
    return data.rows[:, MODEL.inputs.index(name) - len(MODEL.inputs)]


def _weights(cost: Floats) -> Floats:
    """A few lucky draws must not pass for a narrow posterior, so such weights are flattened."""
    log_weights = np.where(np.isfinite(cost), np.nanmin(cost) - cost, -np.inf)
    while (weights := np.exp(log_weights)).sum() ** 2 < _LEAST_EFFECTIVE_DRAWS * weights @ weights:
        log_weights *= 0.7
    return weights / weights.sum()


@functools.cache
def _prior_draws() -> tuple[Floats, Floats]:
    """Parameter vectors, and three rows of standard normals to go with them.

    They come from a Halton sequence, which covers the prior more evenly than random draws do.
    SciPy has one, but importing scipy.stats would add 0.3 s to every run of `dosefit dose`.
    """
    uniform = np.zeros((len(_FREE.names) + 3, DRAWS))
    for row, prime in zip(uniform, _PRIMES, strict=False):
        rest, scale = np.arange(1, DRAWS + 1) + 20, 1.0
        while rest.any():
            rest, digit = np.divmod(rest, prime)
            row += digit * (scale := scale / prime)
    levels = np.array([NormalDist().inv_cdf((i + 0.5) / DRAWS) for i in range(DRAWS)])
    normals = levels[uniform.argsort().argsort()]
    medians = MODEL.values()
    z = _FREE.to_scale(medians) + normals[:-3].T / np.sqrt(_FREE.precision)
    return _FREE.to_values(z, medians), normals[-3:]
