"""Spreading work over cores. Kernels release the interpreter's lock, so threads are enough."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock, local
from typing import TypeVar

import numba
import numpy  # noqa: F401 (loads the BLAS library that the controller looks for)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Out = TypeVar("Out")

_worker = local()
_controller = functools.cache(ThreadpoolController)
_lock, _limit, _users = Lock(), ExitStack(), 0


def map_in_threads(
    function: Callable[[Item], Out], items: Sequence[Item], threads: int | None = None
) -> list[Out]:
    """Results in order. By default on every core, or on NUMBA_NUM_THREADS if that is set.

    Threads take turns, except within `side_by_side`. Left to themselves they would trade the
    interpreter's lock at every small NumPy call, which costs more than a second core gains.
    """
    threads = min(threads or numba.config.NUMBA_NUM_THREADS, len(items))
    if threads <= 1:
        return [function(item) for item in items]
    turn = Lock()

    def in_turn(item: Item) -> Out:
        _worker.turn = turn
        with turn:
            return function(item)

    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(in_turn, items))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


@contextmanager
def side_by_side() -> Iterator[None]:
    """Around a long kernel call: lets another thread of `map_in_threads` have its turn."""
    turn = getattr(_worker, "turn", None)
    if turn:
        turn.release()
    try:
        yield
    finally:
        if turn:
            turn.acquire()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, and beside busy processes BLAS's threads spin in wait for each other.

    Also a decorator. The limit is the process's, so the last thread to leave restores it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.callback(_controller().limit(limits=1, user_api="blas").restore_original_limits)
            _give_up_control()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
                _give_up_control()


def _give_up_control() -> None:
    """threadpoolctl 3.8 ignores other threads until the one that set a limit leaves a `with`."""
    with _controller().limit():
        pass
