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
from dosefit.physiology import dose_response
from dosefit.physiology.dose_response import MODEL, UNTRIED_SD, USUAL_WEIGHT_KG, WEIGHT_EXPONENT
from dosefit.record.units import FASTING_TARGET_MMOL_L
from dosefit.statespace import Data, Filtered, Named, run_filter
from dosefit.statespace.model import free_parameters

DRAWS = 512
_FREE = free_parameters(MODEL, None)
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29)
_SENSOR_GAIN_SD = 0.05
_LEAST_EFFECTIVE_DRAWS = 12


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
