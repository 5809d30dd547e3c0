"""Running a trial in chunks of people, on threads or on any executor."""

import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numba

from dosefit.arrays import Floats
from dosefit.dosing.rules import Strategy
from dosefit.errors import InputError
from dosefit.simulation.real_days import RealDays
from dosefit.simulation.settings import LANES
from dosefit.trial.arm import ArmRun
from dosefit.trial.conduct import Arm
from dosefit.trial.loading import load_scenario, people_in_table, strategy_of
from dosefit.trial.result import ArmResult, Details, SweepPoint, TrialResult
from dosefit.trial.scenario import Scenario
from dosefit.trial.tally import Tally

_PERSON_DAYS_A_CHUNK = 2048
_USUAL_PEOPLE = 100
_CONNECT_S = 10


@dataclass(frozen=True)
class Chunk:
    """All that a worker needs, so that it reads no file."""

    scenario: Scenario
    strategies: tuple[type[Strategy], ...]
    numbers: range
    given: Mapping[str, Floats] | None
    real_days: RealDays | None
    keep: frozenset[int]

    def run(self, abandoned: Event | None = None) -> list[Tally]:
        people = self.scenario.cohort.draw(
            self.numbers, self.scenario.seed, self.given, self.real_days
        )
        tallies = []
        for arm, strategy in zip(self.scenario.arms, self.strategies, strict=True):
            run = ArmRun(self.scenario, people, arm, strategy(**deepcopy(arm.options)))
            for _ in run.days():
                if abandoned and abandoned.is_set():  # or Ctrl-C would wait for the whole chunk
                    raise CancelledError
            tallies.append(Tally.of(run, self.keep))
        return tallies


Submit = Callable[[Chunk], Future[list[Tally]]]


class _Trial:
    """A scenario whose files have been read and whose arms have been checked."""

    def __init__(self, scenario: Scenario, own: Mapping[str, type[Strategy]]) -> None:
        self.given = people_in_table(scenario.cohort)
        rows = len(next(iter(self.given.values()))) if self.given else None
        self.scenario, self.people = scenario, scenario.people or rows or _USUAL_PEOPLE
        if rows and self.people > rows:
            message = f"{scenario.cohort.table} has {rows} people. Set people to that or fewer."
            raise InputError("bad_scenario", message)
        self.real_days = scenario.cohort.records.load() if scenario.cohort.records else None
        self.strategies = tuple(strategy_of(arm, own) for arm in scenario.arms)

    def chunks(self, size: int | None, keep: frozenset[int]) -> Iterator[Chunk]:
        size = size or LANES * max(1, _PERSON_DAYS_A_CHUNK // LANES // self.scenario.days)
        for first in range(0, self.people, size):
            numbers = range(first, min(first + size, self.people))
            given = self.given and {k: v[first : numbers.stop] for k, v in self.given.items()}
            yield Chunk(self.scenario, self.strategies, numbers, given, self.real_days, keep)

    def results(self, tallies: list[Tally]) -> list[ArmResult]:
        return [t.result(a, tallies[0]) for a, t in zip(self.scenario.arms, tallies, strict=True)]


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
    chunk_people: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> TrialResult:
    """Run every arm of a scenario on the same people and the same noise.

    `settings` such as {"cohort.body": "dalla-man"} replace the scenario's. Each of `strategies`
    joins as an arm, unless an arm names it already. `scheduler` is a Dask scheduler's address or
    an executor. No result depends on `threads`, `scheduler` or `chunk_people`.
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
        for chunk, finished in _in_order(submit, chunks, ahead=4 * workers):
            for tally, later in zip(tallies, finished, strict=False):
                tally.add(later)
            tallies = tallies or finished
            progress(done := done + len(chunk.numbers), total)
        return tallies

    def sweep_point(trial: _Trial, point: dict[str, Any]) -> SweepPoint:
        bare = {"course": None, "curves": None}
        arms = [arm.model_copy(update=bare) for arm in trial.results(run(trial))]
        return SweepPoint(settings=point, people=trial.people, arms=arms)

    progress(done, total)
    with _workers(scheduler, threads) as (submit, workers):
        tallies = run(main, keep_records)
        sweep = list(map(sweep_point, swept, points))
    result = TrialResult(
        source="scenario" if isinstance(scenario, Scenario) else str(scenario),
        people=main.people,
        days=main.scenario.days,
        arms=main.results(tallies),
        sweep=sweep,
        scenario=main.scenario,
    )
    by_arm = dict(zip((arm.name for arm in result.arms), tallies, strict=True))
    result._details = Details(
        {name: tally.columns() for name, tally in by_arm.items()},
        {name: tally.records for name, tally in by_arm.items()},
    )
    return result


def _in_order(
    submit: Submit, chunks: Iterable[Chunk], ahead: int
) -> Iterator[tuple[Chunk, list[Tally]]]:
    """Unlike `Executor.map`, this holds only a few chunks at a time."""
    submitted = ((chunk, submit(chunk)) for chunk in chunks)
    waiting: deque[tuple[Chunk, Future[list[Tally]]]] = deque(itertools.islice(submitted, ahead))
    try:
        while waiting:
            chunk, future = waiting.popleft()
            waiting.extend(itertools.islice(submitted, 1))
            yield chunk, future.result()
    finally:
        for _, future in waiting:
            future.cancel()


@contextmanager
def _workers(scheduler: str | Executor | None, threads: int | None) -> Iterator[tuple[Submit, int]]:
    """How to hand over a chunk, and how many run at once."""
    threads = threads or numba.config.NUMBA_NUM_THREADS
    if isinstance(scheduler, Executor):
        yield (lambda chunk: scheduler.submit(chunk.run)), threads
    elif scheduler is None:
        abandoned = Event()
        with ThreadPoolExecutor(threads) as pool:
            try:
                yield (lambda chunk: pool.submit(chunk.run, abandoned)), threads
            finally:
                abandoned.set()
    else:
        with _dask_client(scheduler) as client:
            cluster = client.get_executor(pure=False)
            yield (lambda chunk: cluster.submit(chunk.run)), sum(client.nthreads().values())


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        message = "A scheduler needs Dask. Install it with: pip install 'dosefit[dask]'"
        raise InputError("bad_scheduler", message) from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError:
            client.close()
            raise
    except (OSError, ValueError) as error:
        raise InputError(
            "bad_scheduler",
            f"No Dask workers answer at {address} ({error}). Start a scheduler and its workers, "
            "and give its address as tcp://HOST:PORT.",
        ) from None
    return client
