"""The one way in which the package calls Numba."""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

from dosefit.compiled.cache import CheckedCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without nnan and ninf: NaN marks what is unknown.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}
_log = logging.getLogger("dosefit.compiled")


def kernel(function: Function) -> Function:
    """Compile on first use, keep the code on disk, and run without the interpreter's lock.

    Numba's cache notices edits to a kernel's own file only. A fingerprint in the cached name
    covers the rest: the numbers and kernels it takes from other files, and what it closes over.
    """
    function.__qualname__ += f"_{_fingerprint(function)}"
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write: compile in every process
        compiled._cache = CheckedCache(function)
    return cast(Function, compiled)


def _fingerprint(function: Callable[..., Any]) -> str:
    used: list[Any] = [function.__globals__.get(name) for name in function.__code__.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    parts = []
    for value in used:
        if is_jitted(value):
            parts += [value.__qualname__, file_digest(value.py_func.__code__.co_filename)]
        elif isinstance(value, int | float | str | tuple):
            parts.append(repr(value))
    return digest(" ".join(parts).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@functools.cache
def file_digest(path: str) -> str:
    return digest(Path(path).read_bytes())


class _FirstCompile(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            _log.info("Compiling the numerical kernels for this machine. Later runs skip this.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
