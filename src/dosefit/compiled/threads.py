"""Spreading work over cores. Kernels release the interpreter's lock, so threads are enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Out = TypeVar("Out")


def map_in_threads(
    function: Callable[[Item], Out], items: Sequence[Item], threads: int | None = None
) -> list[Out]:
    """Results in order. By default on every core, or on NUMBA_NUM_THREADS if that is set."""
    threads = min(threads or numba.config.NUMBA_NUM_THREADS, len(items))
    if threads <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue
