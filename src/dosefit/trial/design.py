"""Choosing the pump study that determines the dose best, by the cross-entropy method.

Candidates are judged as a trial would judge them: simulated people go through the study, and the
default method estimates their doses. Every candidate meets the same people and the same noise.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import tomli_w

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.results import Alert, Frozen, Refusal, Result
from dosefit.dosing import estimate_doses
from dosefit.record.units import LOW_MMOL_L
from dosefit.simulation import Integrator, Meals, People, Simulation, simulate
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.outcomes.measures import score_estimate
from dosefit.trial.setup.conduct import Arm
from dosefit.trial.setup.enrolment import Enrolment
from dosefit.trial.setup.loading import load_scenario
from dosefit.trial.setup.scenario import DesignSpace, Scenario
from dosefit.trial.strategies.robust import estimates_of

if TYPE_CHECKING:
    import pandas as pd

_GAINS, _MOST_RATES_U_PER_H, _HIGHEST_START_U_PER_H = (5e-7, 5e-5), (0.5, 8.0), 1.5
_SHORTEST_ADAPTING_H, _TWO_NIGHTS_H = 3, 48
_REFERENCES_MMOL_L, _PAUSES_MMOL_L = (5.8, 9.0), (4.4, 6.5)
_PUMP_CHOICES = 8
_SDS_IN_INTERVAL = 3.29
_WORST_LOG_ERROR = 1.0  # also the price of a refusal
_DRAWN_A_ROUND, _ESTIMATED_A_ROUND, _ELITE, _FINALISTS = 48, 12, 5, 4
_FIRST_SPREAD, _LEAST_SPREAD = 0.25, 0.08
_BURDEN_PEOPLE, _FINAL_BURDEN_PEOPLE, _FINAL_TIMES_PEOPLE = 256, 2000, 4
# Far beyond any trial's people, so that a trial of the written scenario is a fresh test.
_SEARCH_FROM, _FINAL_FROM, _CHECK_FROM = 10**9, 2 * 10**9, 3 * 10**9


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


class Candidate(Frozen):
    protocol: Protocol
    burden: Burden
    within_limits: bool
    accuracy: Accuracy


class DesignResult(Result):
    kind: Literal["design"] = "design"
    best: Candidate
    """Measured on people who had no part in choosing it, as are the next two."""
    by_hours: tuple[Candidate, ...]
    """The best of each duration that was searched, up to the first that was enough."""
    original: Candidate
    """The scenario's own protocol."""
    tried: tuple[Candidate, ...]
    """Those within the limits whose doses were estimated, in order, on the search's people."""
    minutes: tuple[float, ...]
    """From the start of the best study."""
    glucose_mmol_l: tuple[tuple[float, ...], ...]
    """The 5th, 50th and 95th percentile over people at those minutes."""
    pump_u_per_h: tuple[tuple[float, ...], ...]
    scenario: Scenario
    """With the best protocol, for `run_trial`."""

    def to_toml(self) -> str:
        """The protocol in full, and whatever else differs from the defaults."""
        dump = self.scenario.model_dump
        protocol = dump(mode="json", include={"format_version", "pump", "pump_meals"})
        return tomli_w.dumps(dump(mode="json", exclude_defaults=True) | protocol)

    def to_frame(self) -> "pd.DataFrame":
        """The candidates that were tried."""
        import pandas as pd

        return pd.json_normalize([candidate.model_dump() for candidate in self.tried])


class _Search:
    def __init__(self, scenario: Scenario, threads: int | None, tick: Callable[[], None]) -> None:
        self.scenario, self._threads, self._tick = scenario, threads, tick
        self._enrolment = Enrolment.of(scenario)
        self.tried: list[Candidate] = []

    def people(self, first: int, count: int) -> People:
        """A table's people repeat as needed, with fresh noise."""
        return self._enrolment.people(range(first, first + count))

    def best_of(self, hours: int) -> Protocol | None:
        scenario, space = self.scenario, self.scenario.design
        rng = np.random.default_rng([scenario.seed, hours])
        many, few = (self.people(_SEARCH_FROM, n) for n in (_BURDEN_PEOPLE, space.people))
        centre, spread = plain_point(space, hours), _FIRST_SPREAD
        scored = []  # within the limits by uncertainty, then the others by their excess
        for _ in range(space.rounds):
            enough = len(self.tried) + _ESTIMATED_A_ROUND
            for point in rng.normal(centre, spread, (_DRAWN_A_ROUND, len(centre))).clip(0, 1):
                protocol = protocol_at(point, scenario, hours)
                burden = protocol.burden(scenario, many)
                excess, uncertainty = burden.excess(space), 0.0
                if not excess:
                    self.tried.append(self._judged(protocol, burden, few))
                    uncertainty = self.tried[-1].accuracy.uncertainty
                scored.append(((excess, uncertainty), point, protocol))
                if len(self.tried) == enough:
                    break
            scored.sort(key=lambda entry: entry[0])
            elite = np.array([point for _, point, _ in scored[:_ELITE]])
            centre, spread = elite.mean(axis=0), np.maximum(elite.std(axis=0), _LEAST_SPREAD)
            self._tick()
        return self._best_on_fresh_people([entry[2] for entry in scored if not entry[0][0]])

    def _best_on_fresh_people(self, ranked: list[Protocol]) -> Protocol | None:
        """The search favours those that were lucky, above all near a limit."""
        many, few = self._large_samples(_FINAL_FROM)
        finalists: list[Candidate] = []
        for protocol in ranked:
            burden = protocol.burden(self.scenario, many)
            if not burden.excess(self.scenario.design):
                finalists.append(self._judged(protocol, burden, few))
            if len(finalists) == _FINALISTS:
                break
        self._tick()
        return min(finalists, key=lambda c: c.accuracy.uncertainty).protocol if finalists else None

    def checked(self, protocol: Protocol) -> Candidate:
        many, few = self._large_samples(_CHECK_FROM)
        return self._judged(protocol, protocol.burden(self.scenario, many), few)

    def _large_samples(self, first: int) -> tuple[People, People]:
        few = _FINAL_TIMES_PEOPLE * self.scenario.design.people
        return self.people(first, _FINAL_BURDEN_PEOPLE), self.people(first, few)

    def _judged(self, protocol: Protocol, burden: Burden, people: People) -> Candidate:
        return Candidate(
            protocol=protocol,
            burden=burden,
            within_limits=not burden.excess(self.scenario.design),
            accuracy=protocol.accuracy(self.scenario, people, self._threads),
        )


def design_protocol(
    scenario: str | Path | Scenario,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> DesignResult | Refusal:
    """The protocol within the scenario's `[design]` that leaves the dose least uncertain."""
    source = "scenario" if isinstance(scenario, Scenario) else str(scenario)
    loaded = load_scenario(
        scenario, {**(settings or {}), **({} if seed is None else {"seed": seed})}
    )
    if loaded.cohort.equations.needs_insulin or not isinstance(loaded.pump, Integrator):
        raise InputError("bad_scenario", "A design needs a type 2 body and the integrator pump.")
    if not 12 <= loaded.pump.hours <= 240:
        raise InputError("bad_scenario", "A design takes 12 to 240 hours. Change pump.hours.")
    as_given = Protocol(pump=loaded.pump, meals=loaded.pump_meals or loaded.meals)
    durations = sorted(set(loaded.design.hours or [loaded.pump.hours]))
    if not loaded.cohort.records:
        loaded = load_scenario(loaded, {"lifestyle": loaded.design.lifestyle})
    ticks, total = itertools.count(1), len(durations) * (loaded.design.rounds + 1)
    search = _Search(loaded, threads, lambda: progress(next(ticks), total))
    by_hours: list[Candidate] = []
    for hours in durations:
        if protocol := search.best_of(hours):
            by_hours.append(search.checked(protocol))
            if by_hours[-1].accuracy.uncertainty <= loaded.design.enough_uncertainty:
                break
    if not by_hours:
        message = "No protocol was found within the limits. Loosen a most_ setting in [design]."
        return Refusal(kind="design", source=source, reason="no_protocol", message=message)

    best = min(by_hours, key=lambda candidate: candidate.accuracy.uncertainty)
    study = best.protocol.run(loaded, search.people(_CHECK_FROM, _BURDEN_PEOPLE))
    shown = np.arange(best.protocol.pump.study_hours[0] * STEPS_PER_H, study.step, 3)
    glucose, rates = (
        np.percentile(values[:, shown], (5, 50, 95), axis=0).round(2).tolist()
        for values in (study.glucose_mmol_l, study.basal_u_per_h)
    )
    original = search.checked(as_given)
    return DesignResult(
        source=source,
        alerts=tuple(_alerts(best, original)),
        best=best,
        by_hours=by_hours,
        original=original,
        tried=search.tried,
        minutes=(STEP_MIN * (shown - shown[0])).tolist(),
        glucose_mmol_l=glucose,
        pump_u_per_h=rates,
        scenario=_with_protocol(loaded, best.protocol),
    )


def _alerts(best: Candidate, original: Candidate) -> Iterator[Alert]:
    if not best.within_limits:
        message = "The best protocol broke a limit on the further people who checked it."
        yield Alert(code="over_a_limit", message=message)
    if best.accuracy.uncertainty > original.accuracy.uncertainty:
        message = "The protocol as given determines the dose better than this one."
        yield Alert(code="no_better", message=message)


def _with_protocol(scenario: Scenario, protocol: Protocol) -> Scenario:
    table = scenario.cohort.table
    changes = {
        "description": f"A designed pump study of {protocol.pump.hours} h.",
        "pump": protocol.pump,
        "pump_meals": protocol.meals,
        "arms": [Arm(strategy="robust", options={"follow_up": "plan"})],
        "sweep": {},
        "power": None,
        "cohort.table": table and str(Path(table).resolve()),
    }
    if scenario.cohort.records:
        changes["cohort.records.folder"] = str(Path(scenario.cohort.records.folder).resolve())
    return load_scenario(scenario, changes)
