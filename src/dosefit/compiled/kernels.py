"""The one way in which the package calls Numba: what it compiles, how, and where that is kept.

A kernel uses scalars, loops and indexing. Whatever else it calls, even `np.empty`, has to be
compiled too, which a first run waits for. So its caller allocates, and Numba's runtime is off.
"""

import functools
import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core import sigutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.serialize import dumps
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without nnan and ninf: NaN marks what is unknown.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the code on disk, and run without the interpreter's lock."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=_Kernel, **_OPTIONS)
    return cast(Function, _cached(compiled(function), function))


def subroutine(function: Function) -> Function:
    """Part of the kernels that call it, and compiled only with them. To Python it stays plain."""
    return cast(Function, register_jitable(pipeline_class=_Part, **_OPTIONS)(function))


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """A kernel with an `address`, which other kernels call without being compiled anew for it."""
    signature = sigutils.normalize_signature(signature)
    compiled = _cached(CFunc(function, signature, {}, dict(_OPTIONS), _Kernel), function)
    compiled.compile()
    return compiled


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_fingerprint(function)}"
    with suppress(RuntimeError):  # nowhere to write: compile in every process
        compiled._cache = _CheckedCache(function)
    return compiled


def _fingerprint(function: Callable[..., Any]) -> str:
    """Numba's cache notices edits to a kernel's own file only. This covers the rest: the numbers
    and functions that it takes from other files, what it closes over, and the options here."""
    used: list[Any] = [function.__globals__.get(name) for name in function.__code__.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [file_digest(__file__)]
    for value in used:
        if isinstance(called := getattr(value, "__wrapped__", value), FunctionType):
            parts += [_fingerprint(called), file_digest(called.__code__.co_filename)]
        elif isinstance(value, int | float | str | tuple):
            parts.append(repr(value))
    return digest(" ".join(parts).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@functools.cache
def file_digest(path: str) -> str:
    return digest(Path(path).read_bytes())


class _OptimisedOnce(JITCodeLibrary):  # type: ignore[misc]
    """Numba optimises each function, then the module twice, and all of it again in each caller."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling, options.loop_vectorization = False, True
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _OnlyLinked(_OptimisedOnce):
    def _optimize_final_module(self) -> None:
        """Set a copy aside for the callers, and generate no machine code here."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self.get_defined_functions():
            function.linkage = "available_externally"


class _Kernel(Compiler):  # type: ignore[misc]
    library = _OptimisedOnce

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce()
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Part(_Kernel):
    library = _OnlyLinked


@functools.cache
def _announce() -> None:
    message = "Compiling the numerical kernels for this machine. Later runs skip this."
    logging.getLogger("dosefit.compiled").info(message)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each entry holds its key and a checksum: damaged machine code would crash, or be wrong."""

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((key, data))
        super().save(key, (entry, zlib.crc32(entry)))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            entry, checksum = super().load(key)
            if zlib.crc32(entry) == checksum:
                saved_key, data = pickle.loads(entry)
                # Two processes that compile at once can give one file name to different entries.
                return data if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    """A damaged or unwritable cache only costs a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which takes longer than most commands' work.
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(signature, compiled)
