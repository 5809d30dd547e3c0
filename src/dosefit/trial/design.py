"""Choosing the pump study that determines the dose best, by the cross-entropy method.

Candidates are judged as a trial would judge them: simulated people go through the study, and the
default method estimates their doses. Every candidate meets the same people and the same noise.
"""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import tomli_w

from dosefit.core.errors import InputError
from dosefit.core.results import Frozen, Refusal, Result
from dosefit.simulation import Integrator, People
from dosefit.simulation.settings import STEP_MIN, STEPS_PER_H
from dosefit.trial.conduct import Arm
from dosefit.trial.enrolment import Enrolment
from dosefit.trial.loading import load_scenario
from dosefit.trial.protocols import Accuracy, Burden, Protocol, plain_point, protocol_at
from dosefit.trial.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

_DRAWN_A_ROUND, _ESTIMATED_A_ROUND, _ELITE, _FINALISTS = 48, 12, 5, 4
_FIRST_SPREAD, _LEAST_SPREAD = 0.25, 0.08
_BURDEN_PEOPLE, _FINAL_BURDEN_PEOPLE, _FINAL_TIMES_PEOPLE = 256, 2000, 4
# Far beyond any trial's people, so that a trial of the written scenario is a fresh test.
_SEARCH_FROM, _FINAL_FROM, _CHECK_FROM = 10**9, 2 * 10**9, 3 * 10**9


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
    return DesignResult(
        source=source,
        best=best,
        by_hours=by_hours,
        original=search.checked(as_given),
        tried=search.tried,
        minutes=(STEP_MIN * (shown - shown[0])).tolist(),
        glucose_mmol_l=glucose,
        pump_u_per_h=rates,
        scenario=_with_protocol(loaded, best.protocol),
    )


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
