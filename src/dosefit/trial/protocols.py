"""Candidate protocols for the pump study, and how gentle and how telling each one is."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.results import Frozen
from dosefit.dosing import estimate_doses
from dosefit.record.units import LOW_MMOL_L
from dosefit.simulation import Integrator, Meals, People, Simulation, simulate
from dosefit.simulation.settings import STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.outcomes import score_estimate
from dosefit.trial.robust import estimates_of
from dosefit.trial.scenario import DesignSpace, Scenario

_GAINS, _MOST_RATES_U_PER_H, _HIGHEST_START_U_PER_H = (5e-7, 5e-5), (0.5, 8.0), 1.5
_SHORTEST_ADAPTING_H, _TWO_NIGHTS_H = 3, 48
_REFERENCES_MMOL_L, _PAUSES_MMOL_L = (5.8, 9.0), (4.4, 6.5)
_PUMP_CHOICES = 8
_SDS_IN_INTERVAL = 3.29
_WORST_LOG_ERROR = 1.0  # also the price of a refusal


class Burden(Frozen):
    """What the study asks of people. The last two are the 95th percentile of each one's most."""

    below_3_9: float
    """The share whose true glucose goes there, and would not without insulin."""
    u_per_kg_a_day: float
    fall_mmol_l_per_h: float
    """Due to insulin: beyond what the same meals and noise do without it."""

    def excess(self, limits: DesignSpace) -> float:
        """0 within the limits, and growing with the distance from them."""
        return (
            10 * max(0.0, self.below_3_9 - limits.most_below_3_9)
            + max(0.0, self.u_per_kg_a_day / limits.most_u_per_kg_a_day - 1)
            + max(0.0, self.fall_mmol_l_per_h / limits.most_fall_mmol_l_per_h - 1)
        )


class Accuracy(Frozen):
    """Of the default method after the study."""

    people: int
    uncertainty: float
    """The root mean square error of the log dose: about the dose's relative error."""
    overdosed: float
    in_range: float


class Protocol(Frozen):
    pump: Integrator
    meals: Meals

    def run(self, scenario: Scenario, people: People, with_insulin: bool = True) -> Simulation:
        changes = {} if with_insulin else {"most_u_per_h": 0.0}
        scenario = scenario.model_copy(update={"meals": self.meals})
        pump = self.pump.model_copy(update=changes)
        return simulate(people, scenario, pump, pump.study_hours[1])

    def burden(self, scenario: Scenario, people: People) -> Burden:
        treated, untreated = (self.run(scenario, people, given) for given in (True, False))
        # Scaled to fasting glucose, since a meal widens the gap between the two by itself.
        lowered = (
            1 - treated.glucose_mmol_l / untreated.glucose_mmol_l
        ) * untreated.glucose_mmol_l[:, :1]
        day_u = _most_gain(treated.basal_u_per_h.cumsum(axis=1) / STEPS_PER_H, STEPS_PER_DAY)
        low, low_anyway = (s.glucose_mmol_l.min(axis=1) < LOW_MMOL_L for s in (treated, untreated))
        return Burden(
            below_3_9=(low & ~low_anyway).mean(),
            u_per_kg_a_day=np.percentile(day_u / people.parameters.weight_kg, 95),
            fall_mmol_l_per_h=np.percentile(_most_gain(lowered, STEPS_PER_H), 95),
        )

    def accuracy(self, scenario: Scenario, people: People, threads: int | None) -> Accuracy:
        results = estimate_doses(self.run(scenario, people).records(), threads=threads)
        scores = score_estimate(people, estimates_of(results))
        best_u = np.array([result.estimate_u_per_day for result in results], float)
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.log(best_u / people.true_dose_u_per_day)
            stated = np.log(scores["interval_ratio"]) / _SDS_IN_INTERVAL
        # The interval tells the same as the error with far fewer people, as long as it is honest.
        squares = np.fmin(np.square([error, stated]), _WORST_LOG_ERROR**2)
        return Accuracy(
            people=len(people),
            uncertainty=np.sqrt(squares.mean()),
            overdosed=scores["estimate_overdosed"].mean(),
            in_range=scores["estimate_in_range"].mean(),
        )


def _most_gain(running: Floats, steps: int) -> Floats:
    """Each row's largest rise over that many steps, from 0 before its start."""
    return (running - np.pad(running, ((0, 0), (steps, 0)))[:, :-steps]).max(axis=1)


def plain_point(space: DesignSpace, hours: int) -> Floats:
    """From zero, and ending after a night. With meals and time enough, it adapts only at night."""
    start = np.interp((7 - hours) % 24, space.start_hour, (0, 1))
    meals = len(space.meal_windows)
    gain, adapt_for = (0.5, 0.12) if meals and hours >= _TWO_NIGHTS_H else (0.4, 0.7)
    return np.array(
        [gain, 0.0, 0.6, 0.54, adapt_for, start, 0.2, 0.4] + [0.5] * meals + [0.0] * meals
    )


def protocol_at(point: Floats, scenario: Scenario, hours: int) -> Protocol:
    """Maps the unit cube onto the design space, in steps that a clinic could follow."""
    space = scenario.design
    gain, start_rate, most_rate, adapt_from, adapt_for, start, aim, pause = point[:_PUMP_CHOICES]
    times, sizes = point[_PUMP_CHOICES:].reshape(2, -1)
    # The window grows from its middle, and from the top fifth on it is the whole day.
    length_h = round(np.interp(adapt_for, (0, 0.8), (_SHORTEST_ADAPTING_H, 24)))
    first_h = round(15 + 24 * adapt_from - length_h / 2) % 24
    pump = Integrator(
        hours=hours,
        start_hour=round(np.interp(start, (0, 1), space.start_hour)),
        gain=_geometric(gain, _GAINS),
        adapt_hours=(first_h, (first_h + length_h) % 24) if length_h < 24 else (0, 24),
        start_u_per_h=round(_HIGHEST_START_U_PER_H * start_rate**2, 1),
        most_u_per_h=_geometric(most_rate, _MOST_RATES_U_PER_H),
        reference_mmol_l=round(np.interp(aim, (0, 1), _REFERENCES_MMOL_L), 1),
        pause_below_mmol_l=round(np.interp(pause, (0, 1), _PAUSES_MMOL_L), 1),
    )
    if scenario.cohort.records:  # real days bring their own meals
        return Protocol(pump=pump, meals=scenario.pump_meals or scenario.meals)
    least_g, most_g = space.meal_carbs_g
    carbs_g = least_g + (most_g - least_g) * sizes
    if (short_g := space.least_daily_carbs_g - carbs_g.sum()) > 0 and len(carbs_g):
        carbs_g += short_g * (most_g - carbs_g) / (most_g - carbs_g).sum()
    at_hours = [
        np.clip(round(4 * np.interp(time, (0, 1), window)) / 4, *window)
        for time, window in zip(times, space.meal_windows, strict=True)
    ]
    chosen = {"at_hours": at_hours, "carbs_g": np.minimum(np.ceil(carbs_g), most_g).tolist()}
    return Protocol(pump=pump, meals=Meals(**dict(scenario.pump_meals or scenario.meals) | chosen))


def _geometric(position: float, ends: tuple[float, float]) -> float:
    return float(f"{ends[0] * (ends[1] / ends[0]) ** position:.2g}")
