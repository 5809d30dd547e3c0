"""Handing chunks of a trial to threads, to processes, to any executor, or to a Dask cluster."""

import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

import numba

from dosefit.core.errors import InputError

_CONNECT_S = 10.0
_WORKERLESS_S = 10.0
"""How long a cluster may be without workers, which lets a restarted one rejoin."""


Job = Callable[..., Any]
"""It may be given an event, which is set once its result is no longer wanted."""


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Job], Future[Any]]
    count: int
    result: Callable[[Future[Any]], Any] = Future.result

    def in_order(self, jobs: Iterable[Job]) -> Iterator[Any]:
        """Unlike `Executor.map`, this holds only a few jobs at a time."""
        submitted = map(self.submit, jobs)
        waiting = deque(itertools.islice(submitted, 4 * max(1, self.count)))
        try:
            while waiting:
                future = waiting.popleft()
                waiting.extend(itertools.islice(submitted, 1))
                yield self.result(future)
        finally:
            for future in waiting:
                future.cancel()


@contextmanager
def workers_for(
    scheduler: str | Executor | None, threads: int | None, processes: bool = False
) -> Iterator[Workers]:
    threads = threads or numba.config.NUMBA_NUM_THREADS
    if isinstance(scheduler, Executor):
        yield Workers(scheduler.submit, threads)
    elif processes:
        with _processes(threads) as workers:
            yield workers
    elif scheduler is None:
        abandoned = Event()
        with ThreadPoolExecutor(threads) as pool:
            try:
                yield Workers(lambda job: pool.submit(job, abandoned), threads)
            finally:
                abandoned.set()
    else:
        with _dask_client(scheduler) as client:
            yield Workers(
                lambda job: client.submit(job, pure=False),
                sum(client.nthreads().values()),
                lambda future: _dask_result(client, future, scheduler),
            )


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    context = multiprocessing.get_context("spawn")  # a fork would copy locks that threads hold
    abandoned = context.Event()
    with ProcessPoolExecutor(count, context, _begin_process, (abandoned,)) as pool:
        try:
            yield Workers(lambda job: pool.submit(_run_in_process, job), count)
        except BrokenExecutor:
            raise InputError(
                "bad_scheduler",
                "A worker process stopped before the trial was done, often for lack of memory. "
                "Use fewer threads. A script must also call run_trial only under "
                "if __name__ == '__main__'.",
            ) from None
        finally:
            abandoned.set()


_abandoned: list[Any] = []
"""In a worker process, its pool's event."""


def _begin_process(abandoned: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which sets the event
    _abandoned.append(abandoned)
    # A worker whose parent was killed would otherwise wait for work for ever.
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_process(job: Job) -> Any:
    return job(*_abandoned)


def _dask_result(client: Any, future: Any, address: str) -> Any:
    """Dask waits for ever for a new worker when its last one has died."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    workerless = 0
    try:
        while workerless < 2:
            try:
                return future.result(_WORKERLESS_S)
            except TimeoutError:
                if future.status == "error":  # the job's own
                    raise
            workerless = 0 if client.status == "running" and client.nthreads() else workerless + 1
        raise CancelledError
    except (CancelledError, KilledWorker, ConnectionError, CommClosedError):
        raise InputError(
            "bad_scheduler",
            f"The Dask workers or the scheduler at {address} stopped before the trial was done. "
            "Their logs give the cause, which is often too little memory. Restart them and run "
            "the trial again.",
        ) from None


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
