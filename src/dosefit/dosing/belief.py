"""What the free-living model, taken at its word, believes about a person's dose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.dosing.evidence import Evidence
from dosefit.errors import NoAnswerError
from dosefit.physiology import free_living
from dosefit.statespace import Fit, Named, Posterior, fit, sample_posterior

_USUAL_WEIGHT_KG = 88.0
_LINEAR_BELOW_U = 8.0
_MOST_GRAZING_SD, _MOST_GRAZING_SD_WITH_BOLUSES = 1.8, 1.2
# Real mornings move by about a fifth from day to day; this is for the mean of three.
_REAL_NIGHTS_SD = 0.13
_SENSITIVITY = free_living.PARAMETERS[free_living.MODEL.positions["sensitivity"]]


def to_dose_scale(dose_u: Value) -> Value:
    """Doses are near normal on this scale: a logarithm that also takes zero and less."""
    return np.arcsinh(dose_u / _LINEAR_BELOW_U)


def from_dose_scale(scaled: Value) -> Value:
    return _LINEAR_BELOW_U * np.sinh(scaled)


@dataclass(frozen=True)
class Belief:
    evidence: Evidence
    fit: Fit
    posterior: Posterior

    @cached_property
    def draws(self) -> Named:
        return free_living.MODEL.named(self.posterior.values.T)

    def scaled_dose(
        self, glucose_mmol_l: Floats, shift: Value = 0.0, exposure: float = 1.0
    ) -> tuple[Floats, Floats]:
        """The mean and SD, on the dose scale, of the dose that holds each glucose.

        The moment in question may have its level shifted, and not see the day's mean insulin.
        """
        # Where finger-sticks show that the sensor reads low, the sensor must not see lows either.
        true_mmol_l = glucose_mmol_l[:, np.newaxis] / min(1.0, self.fit.parameters.sensor_gain)
        doses_u = free_living.dose_u_per_day(self.draws, true_mmol_l, self._shift_now + shift)
        return self.posterior.mean_and_sd(to_dose_scale(doses_u / exposure).T)

    @cached_property
    def is_unruly(self) -> bool:
        """Whether glucose does more than meals and drift explain, as is usual in real records."""
        most = _MOST_GRAZING_SD_WITH_BOLUSES if self.evidence.has_boluses else _MOST_GRAZING_SD
        return bool(self.fit.parameters.grazing_sd > most)

    @cached_property
    def _shift_now(self) -> Floats:
        """The dose is for the body as it is at the record's end: draws of its trend by then."""
        model, filtered, p = free_living.MODEL, self.posterior.filtered, self.draws
        one_sd = np.resize([1, -1], len(self.posterior.weights))
        variance = filtered.last_variance[:, model.noisy_states.index("trend")]
        trend = filtered.last_state[:, model.states.index("trend")] + one_sd * abs(variance) ** 0.5
        nights = self.evidence.nights
        if nights is None or not (self.is_unruly or self.evidence.has_boluses):
            return trend
        # The model may credit low nights to the day's boluses and meals. Those will go on, so the
        # dose must answer to the nights as they were.
        needed_u = free_living.dose_u_per_day(p, nights.sensor_mmol_l / p.sensor_gain)
        by_nights = p.sensitivity * (nights.basal_u_per_day - needed_u)
        if self.is_unruly:
            return by_nights + one_sd * _REAL_NIGHTS_SD
        return np.minimum(trend, by_nights + p.drift_sd)

    @cached_property
    def prior_share(self) -> float:
        """How much of the prior's doubt about insulin sensitivity is left, as a ratio of SDs."""
        _, sd = self.posterior.mean_and_sd(np.log(self.draws.sensitivity))
        return float(sd) / _SENSITIVITY.prior_sd


def believe(evidence: Evidence, weight_kg: float | None) -> Belief:
    # The dose grows with weight, though less than in proportion.
    sensitivity = _SENSITIVITY.default * (_USUAL_WEIGHT_KG / (weight_kg or _USUAL_WEIGHT_KG)) ** 0.7
    settings = {**evidence.settings, "sensitivity": sensitivity}
    fitted = fit(free_living.MODEL, evidence.data, settings, free=evidence.free, tolerance=0.02)
    posterior = sample_posterior(fitted)
    if posterior is None:
        raise NoAnswerError(
            "fit_failed",
            "The model cannot follow this record. Check with `dosefit inspect` that its doses "
            "are in U and its food in grams.",
        )
    return Belief(evidence, fitted, posterior)
