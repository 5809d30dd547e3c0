"""Running a trial in chunks of people, on threads, processes or any executor.

Threads only take turns at the estimates of `robust`. So the command uses processes for 5,000
estimates or more, unless a strategy is the user's own; otherwise, where estimates are most of the
work, one thread is the default. Strategies, cohort tables and real records travel with the chunks.
A cluster that is left without workers for 10 to 20 seconds ends the trial with an error.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import CancelledError, Executor
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numba

from dosefit.core.errors import InputError
from dosefit.simulation.lanes import LANES
from dosefit.trial.arm import ArmRun
from dosefit.trial.outcomes.measures import Glycation
from dosefit.trial.outcomes.power import check_comparison, sample_size, sample_size_alerts
from dosefit.trial.outcomes.tally import Tally
from dosefit.trial.result import ArmResult, Details, SampleSize, SweepPoint, TrialResult
from dosefit.trial.setup.conduct import Arm
from dosefit.trial.setup.enrolment import Enrolment
from dosefit.trial.setup.loading import load_scenario, strategy_of
from dosefit.trial.setup.scenario import Scenario
from dosefit.trial.strategies import STRATEGIES
from dosefit.trial.strategies.morning import Strategy
from dosefit.trial.strategies.robust import Robust
from dosefit.trial.workers import workers_for

_PERSON_DAYS_A_CHUNK = 2048
# A day costs the same Python for any number of people, but a year of one person takes 2 MB.
_LEAST_BLOCKS, _MOST_PERSON_DAYS_A_CHUNK = 4, 24_000
_USUAL_PEOPLE = 100
_PERSON_DAYS_AN_ESTIMATE = 30  # what it costs, about
_ESTIMATES_FOR_PROCESSES = 5000  # enough to pay for starting them


@dataclass(frozen=True)
class Chunk:
    """All that a worker needs, so that it reads no file."""

    enrolment: Enrolment
    strategies: tuple[type[Strategy], ...]
    numbers: range
    keep: frozenset[int]

    def run(self, abandoned: Event | None = None) -> list[Tally]:
        scenario, people = self.enrolment.scenario, self.enrolment.people(self.numbers)
        before = Glycation.before(scenario, people, self.enrolment.hba1c_percent(self.numbers))

        def through(arm: Arm, strategy: type[Strategy]) -> Tally:
            run = ArmRun(scenario, people, arm, strategy(**deepcopy(arm.options)))
            for _ in run.days():
                if abandoned and abandoned.is_set():  # or Ctrl-C would wait for the whole chunk
                    raise CancelledError
            return Tally.of(run, before, self.keep)

        return list(map(through, scenario.arms, self.strategies))


class _Trial:
    """A scenario whose files have been read and whose arms have been checked."""

    def __init__(self, scenario: Scenario, own: Mapping[str, type[Strategy]]) -> None:
        if scenario.power:
            check_comparison(scenario.power, len(scenario.arms))
        self.strategies = tuple(strategy_of(arm, scenario.schedule, own) for arm in scenario.arms)
        self.scenario, self.enrolment = scenario, Enrolment.of(scenario)
        rows = self.enrolment.rows
        self.people = scenario.people or rows or _USUAL_PEOPLE
        if rows and self.people > rows:
            message = f"{scenario.cohort.table} has {rows} people. Set people to that or fewer."
            raise InputError("bad_scenario", message)

    @property
    def estimates(self) -> int:
        """By the default method, for each person."""
        scenario = self.scenario
        return sum(
            Robust(**arm.options).visits(scenario.days, arm.regimen(scenario.long_acting))
            for arm, strategy in zip(scenario.arms, self.strategies, strict=True)
            if strategy is Robust
        )

    def chunks(self, size: int | None, keep: frozenset[int]) -> Iterator[Chunk]:
        block_days = LANES * self.scenario.days
        blocks = max(_LEAST_BLOCKS, _PERSON_DAYS_A_CHUNK // block_days)
        size = size or LANES * min(blocks, _MOST_PERSON_DAYS_A_CHUNK // block_days or 1)
        for first in range(0, self.people, size):
            numbers = range(first, min(first + size, self.people))
            yield Chunk(self.enrolment.only(numbers), self.strategies, numbers, keep)

    def sample_sizes(self, tallies: list[Tally]) -> list[SampleSize]:
        if not (wanted := self.scenario.power):
            return []
        first = tallies[0].comparable()
        later = zip(self.scenario.arms[1:], tallies[1:], strict=True)
        return [sample_size(wanted, arm.label, tally.comparable(), first) for arm, tally in later]

    def results(self, tallies: list[Tally]) -> list[ArmResult]:
        return [t.result(a, tallies[0]) for a, t in zip(self.scenario.arms, tallies, strict=True)]


def _usual_workers(
    trials: list[_Trial], threads: int | None, may_use_processes: bool
) -> tuple[bool, int | None]:
    """Whether to use processes, and how many workers. Threads take turns at estimates."""
    estimates = sum(trial.people * trial.estimates for trial in trials)
    person_days = sum(
        trial.people * trial.scenario.days * len(trial.strategies) for trial in trials
    )
    # A class from a scenario's own file cannot be sent to another process.
    built_in = all(one in STRATEGIES.values() for trial in trials for one in trial.strategies)
    several = (threads or numba.config.NUMBA_NUM_THREADS) > 1
    if may_use_processes and built_in and several and estimates >= _ESTIMATES_FOR_PROCESSES:
        return True, threads
    return False, threads or (1 if _PERSON_DAYS_AN_ESTIMATE * estimates > person_days else None)


def run_trial(
    scenario: str | Path | Scenario,
    *,
    people: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    strategies: Mapping[str, type[Strategy]] | None = None,
    keep_records: Collection[int] = (),
    threads: int | None = None,
    scheduler: str | Executor | None = None,
    processes: bool = False,
    chunk_people: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> TrialResult:
    """Run every arm of a scenario on the same people and the same noise.

    `settings` such as {"cohort.body": "dalla-man"} replace the scenario's. Each of `strategies`
    joins as an arm, unless an arm names it already. `scheduler` is a Dask scheduler's address or
    an executor. `processes` lets a trial with many estimates use them in place of threads; a script
    then needs a `__main__` guard. No result depends on these, on `threads` or on `chunk_people`.
    """
    chosen = {key: v for key, v in {"people": people, "seed": seed}.items() if v is not None}
    own, loaded = strategies or {}, load_scenario(scenario, {**(settings or {}), **chosen})
    joining = [Arm(strategy=s) for s in own if all(arm.strategy != s for arm in loaded.arms)]
    loaded = load_scenario(loaded, {"arms": [*loaded.arms, *joining]})
    combinations = itertools.product(*loaded.sweep.values()) if loaded.sweep else ()
    points = [dict(zip(loaded.sweep, values, strict=True)) for values in combinations]
    main, *swept = trials = [_Trial(load_scenario(loaded, p), own) for p in ({}, *points)]
    if absent := [person for person in keep_records if not 0 <= person < main.people]:
        message = f"There is no person {absent[0]}. Choose from 0 to {main.people - 1}."
        raise InputError("bad_option", message)
    done, total = 0, sum(trial.people for trial in trials)

    def run(trial: _Trial, keep: Collection[int] = ()) -> list[Tally]:
        nonlocal done
        tallies: list[Tally] = []
        chunks = trial.chunks(chunk_people, frozenset(keep))
        for finished in workers.in_order(chunk.run for chunk in chunks):
            progress(done := done + finished[0].people, total)
            for tally, later in zip(tallies, finished, strict=False):
                tally.add(later)
            tallies = tallies or finished
        return tallies

    def sweep_point(trial: _Trial, point: dict[str, Any]) -> SweepPoint:
        bare = {"course": None, "curves": None}
        arms = [arm.model_copy(update=bare) for arm in trial.results(run(trial))]
        return SweepPoint(settings=point, people=trial.people, arms=arms)

    in_processes, threads = (
        (False, threads) if scheduler else _usual_workers(trials, threads, processes)
    )
    progress(done, total)
    with workers_for(scheduler, threads, in_processes) as workers:
        tallies = run(main, keep_records)
        sweep = list(map(sweep_point, swept, points))
    sizes, wanted = main.sample_sizes(tallies), main.scenario.power
    result = TrialResult(
        source="scenario" if isinstance(scenario, Scenario) else str(scenario),
        people=main.people,
        days=main.scenario.days,
        arms=main.results(tallies),
        sweep=sweep,
        sample_sizes=sizes,
        alerts=tuple(a for size in sizes if wanted for a in sample_size_alerts(wanted, size)),
        notes=main.enrolment.notes(),
        scenario=main.scenario,
    )
    by_arm = dict(zip((arm.name for arm in result.arms), tallies, strict=True))
    result._details = Details(
        {name: tally.columns() for name, tally in by_arm.items()},
        {name: tally.records for name, tally in by_arm.items()},
    )
    return result
