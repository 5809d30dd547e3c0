"""What the free-living model, taken at its word, believes about a person's dose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dosefit.arrays import Floats
from dosefit.compiled import Value
from dosefit.dosing.evidence import Evidence
from dosefit.errors import NoAnswerError
from dosefit.physiology import free_living
from dosefit.statespace import Fit, Named, Posterior, Stop, fit, sample_posterior

USUAL_WEIGHT_KG = 88.0
_LINEAR_BELOW_U = 8.0
_SENSITIVITY = free_living.PARAMETERS[free_living.MODEL.positions["sensitivity"]]


def to_dose_scale(dose_u: Value) -> Value:
    """Doses are near normal on this scale: a logarithm that also takes zero and less."""
    return np.arcsinh(dose_u / _LINEAR_BELOW_U)


def from_dose_scale(scaled: Value) -> Value:
    return _LINEAR_BELOW_U * np.sinh(scaled)


@dataclass(frozen=True)
class Belief:
    evidence: Evidence
    weight_kg: float
    fit: Fit
    posterior: Posterior

    @cached_property
    def draws(self) -> Named:
        return free_living.MODEL.named(self.posterior.values.T)

    def scaled_dose(self, glucose_mmol_l: Floats, drift_sds: float = 0) -> tuple[Floats, Floats]:
        """The mean and SD, on the dose scale, of the dose that holds each fasting glucose.

        `drift_sds` asks this of a day on which the person has drifted by so many SDs.
        """
        # Where finger-sticks show that the sensor reads low, the sensor must not see lows either.
        true_mmol_l = glucose_mmol_l[:, np.newaxis] / min(1.0, self.fit.parameters.sensor_gain)
        shift = self._trend_now + drift_sds * self.draws.drift_sd
        doses_u = free_living.dose_u_per_day(self.draws, true_mmol_l, shift)
        return self.posterior.mean_and_sd(to_dose_scale(doses_u).T)

    @cached_property
    def _trend_now(self) -> Floats:
        """The dose is for the body as it is at the record's end: one draw of its trend by then."""
        model, filtered = free_living.MODEL, self.posterior.filtered
        mean = filtered.last_state[:, model.states.index("trend")]
        variance = filtered.last_variance[:, model.noisy_states.index("trend")]
        return mean + np.sqrt(abs(variance)) * np.resize([1, -1], len(mean))

    @cached_property
    def prior_share(self) -> float:
        """How much of the prior's doubt about insulin sensitivity is left, as a ratio of SDs."""
        _, sd = self.posterior.mean_and_sd(np.log(self.draws.sensitivity))
        return float(sd) / _SENSITIVITY.prior_sd


def believe(evidence: Evidence, weight_kg: float | None) -> Belief:
    weight_kg = weight_kg or USUAL_WEIGHT_KG
    # The dose grows with weight, though less than in proportion.
    sensitivity = _SENSITIVITY.default * (USUAL_WEIGHT_KG / weight_kg) ** 0.7
    settings = {**evidence.settings, "sensitivity": sensitivity}
    fitted = fit(free_living.MODEL, evidence.data, settings, free=evidence.free, tolerance=0.02)
    if fitted.stop == Stop.NOT_FINITE:
        raise NoAnswerError(
            "fit_failed",
            "The model cannot follow this record. Check with `dosefit inspect` that its doses "
            "are in U and its food in grams.",
        )
    return Belief(evidence, weight_kg, fitted, sample_posterior(fitted))
