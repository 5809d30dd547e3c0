"""Compiling with Numba: cached kernels, and equations that run on several lanes at once."""

from dosefit.compiled.kernels import kernel, subroutine
from dosefit.compiled.scan import Scan, run_scan
from dosefit.compiled.threads import map_in_threads, side_by_side
from dosefit.compiled.tracing import ZERO, Value, where

__all__ = [
    "ZERO",
    "Scan",
    "Value",
    "kernel",
    "map_in_threads",
    "run_scan",
    "side_by_side",
    "subroutine",
    "where",
]
