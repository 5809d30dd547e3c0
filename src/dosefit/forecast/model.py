"""One person's model: the networks for what is usual, and physiology for what is not.

Networks learn from habit, in which a bolus comes with food and a pump runs on, so they underrate
an entry that breaks the habit. The forecast is therefore a mixture: by some chance the networks
are right, and otherwise the entry acts in full, through the response curves.

Four networks see 6 hours of glucose, insulin and food, the time of day, two weeks of variability
and sensor noise, and four weeks of habits. What is still to come from each entry is compared with
the person's last 45 days, at this hour and glucose: the further beyond those, the likelier it acts
in full. A what-if adds the person's response curve, and widens the band by as much as the fitted
sensitivity may be off, within assumed limits of 1.5 and 3 times.

A recent bolus at night keeps its risk, even in someone who often eats then without logging. From
23:00 to 06:00, the risks and the band beyond the first hour give a chance of at least 90 % that a
bolus with no logged food acts in full. That fades over two hours, as the readings come in.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.core.errors import NoAnswerError
from dosefit.forecast.effects import ACTING_MIN, Effects, Responses
from dosefit.forecast.history import since
from dosefit.forecast.networks.ensemble import FITTED_MIN, Ensemble
from dosefit.forecast.networks.outputs import AT_1_H, Outlook
from dosefit.forecast.usual import SAMPLED_MIN, Excess, Situations, UsualEffects, with_excess
from dosefit.physiology.type1 import MODEL, fit_type1
from dosefit.physiology.type1.fitting import population_draws
from dosefit.physiology.type1.screening import without_implausible
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.response.curves import MeanCurves, fitted_curves, resting_curves

DRAWS = 33
_USUAL_MIN = 45 * MIN_PER_DAY
_ERROR_LIMITS = (1.5, 3.0)  # an assumption: the least and the most that an effect may be off
_RANKED_MIN, _RANKED_STEP_MIN, _CALM_SHARE = 28 * MIN_PER_DAY, 50.0, 0.8
_FEWEST_RANKED = 48


@dataclass(frozen=True, eq=False)
class PersonalModel:
    ensemble: Ensemble
    curves: MeanCurves
    draws: Floats
    """Of the type 1 model's parameters. The first is the estimate."""
    usual: UsualEffects
    mostly_prior: bool
    """Whether insulin's strength owes more to the population than to this record."""
    usual_p_low: float = 0.03
    """The chance of a low within an hour, which is lower at four in five of their readings."""
    outdated: bool = False
    """Whether the curves were saved by a version with another type 1 model."""

    @classmethod
    def fitted(cls, record: Record, population: Ensemble) -> Self:
        past = learnable(record)
        return cls.around(population.tuned(past), record)

    @classmethod
    @one_blas_thread()
    def around(cls, ensemble: Ensemble, record: Record, curves: MeanCurves | None = None) -> Self:
        """With these networks, and these curves if given, and the rest fitted to the record."""
        past = learnable(record)
        try:
            fit = fit_type1(past)
            draws = np.vstack([fit.estimate.values, fit.estimate.draws(DRAWS - 1)])
            curves, mostly_prior = curves or fitted_curves(fit), fit.estimate.mostly_prior
        except NoAnswerError:
            draws = population_draws(past if len(past.sensor_mmol_l()) else record, DRAWS)
            curves, mostly_prior = curves or resting_curves(draws[0]), True
        sampled = _sampled(past, _USUAL_MIN, SAMPLED_MIN)
        effects = _responses(curves, draws).still_acting(past, sampled.t_min)
        usual = UsualEffects.of(effects, Situations.at(past, sampled))
        model = cls(ensemble, curves, draws, usual, mostly_prior)
        ranked = _sampled(past, _RANKED_MIN, _RANKED_STEP_MIN)
        if len(ranked) < _FEWEST_RANKED:
            return model
        p_low = model.outlook(past, ranked).p_low[:, AT_1_H]
        return replace(model, usual_p_low=float(np.quantile(p_low, _CALM_SHARE)))

    @cached_property
    def responses(self) -> Responses:
        return _responses(self.curves, self.draws)

    @cached_property
    def error_factor(self) -> float:
        """By which an effect may be off, at its 5th and 95th percentiles: as sensitivity may."""
        log_sd = MODEL.named(self.draws[0]).isf_log_sd
        spread = log_sd * self.draws[1:, MODEL.positions["isf_score"]].std()
        return float(np.clip(np.exp(1.645 * spread), *_ERROR_LIMITS))

    def excess(self, record: Record, origins: Series, effects: Effects) -> Excess:
        return self.usual.excess(effects, Situations.at(record, origins))

    def outlook(self, record: Record, origins: Series, excess: Excess | None = None) -> Outlook:
        """The forecast at each of these readings, by default from what was logged up to each."""
        if excess is None:
            effects = self.responses.still_acting(record, origins.t_min)
            excess = self.excess(record, origins, effects)
        usual = self.ensemble.outlook(record, origins)
        return with_excess(usual, excess, self.error_factor, origins.values).tidied()


def learnable(record: Record) -> Record:
    """The last 90 days, without excluded days, typing errors and the doses that are still acting.

    The last stay out so that a refit cannot turn their direction, or take them for a habit.
    """
    end_min = record.sensor_mmol_l().t_min.max(initial=-np.inf) - ACTING_MIN
    past = since(record.until(end_min), end_min - FITTED_MIN)
    try:
        return without_implausible(past.to_learn_from())[0]
    except NoAnswerError:  # every reading is excluded, so the population stands in
        return replace(past, glucose_mmol_l=Series(), out_of_range=Series(), excluded=())


def _sampled(record: Record, last_min: float, step_min: float) -> Series:
    readings = record.sensor_mmol_l()
    readings = readings.between(readings.t_min.max(initial=0) - last_min, np.inf)
    return readings[np.diff(readings.t_min // step_min, prepend=-np.inf) > 0]


def _responses(curves: MeanCurves, draws: Floats) -> Responses:
    p = MODEL.named(draws[0])
    return Responses(curves, p.return_rate, p.first_insulin * MIN_PER_H or np.nan)
