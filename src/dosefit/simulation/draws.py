"""Random numbers that depend only on the seed, the person, the purpose and a counter.

Nothing is drawn from a shared generator, so a person is the same in every arm, chunk and thread.
Each number is SplitMix64's output at that counter, for a key made from the other three.
"""

import functools
import zlib
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dosefit.compiled import kernel, subroutine
from dosefit.core.arrays import Floats, Ints

Keys = NDArray[np.uint64]
_GOLDEN = 0x9E3779B97F4A7C15
_LEVEL_BITS = 16  # 65,536 quantiles, which reach 4.3 SD: a look-up is the cheapest normal


@dataclass(frozen=True)
class Draws:
    seed: int
    numbers: Ints
    """Which people."""

    def keys(self, purpose: str) -> Keys:
        keys = np.empty(len(self.numbers), np.uint64)
        _fill_keys(keys, self.seed, zlib.crc32(purpose.encode()), self.numbers)
        return keys

    def normal(self, purpose: str, count: int = 1, first: int = 0) -> Floats:
        """[people, count] standard normals, from counter `first` on."""
        return self._draw(purpose, count, first, _normal_levels())

    def uniform(self, purpose: str, count: int = 1, first: int = 0) -> Floats:
        return self._draw(purpose, count, first, _uniform_levels())

    def bounded(self, purpose: str, count: int = 1, first: int = 0) -> Floats:
        """Uniform with a mean of 0 and an SD of 1, for traits that have no long tail."""
        return 12**0.5 * (self.uniform(purpose, count, first) - 0.5)

    def correlated(self, purpose: str, covariance: Floats, attempt: int) -> Floats:
        """[n, people] normals. No matrix product, whose rounding varies with the batch."""
        size = len(covariance)
        independent = self.normal(purpose, size, attempt * size).T
        columns = np.linalg.cholesky(covariance).T
        return functools.reduce(np.add, map(np.outer, columns, independent))

    def _draw(self, purpose: str, count: int, first: int, levels: Floats) -> Floats:
        out = np.empty((1, 1, count, len(self.numbers)))
        _fill(out, count, self.keys(purpose)[None], first, levels)
        return out[0, 0].T


def fill_with_normals(out: Floats, columns: int, keys: Keys, first_step: int) -> None:
    """Fill the first columns of a scan's inputs [blocks, steps, n, lanes], a key to a lane."""
    _fill(out, columns, keys, first_step * columns, _normal_levels())


@functools.cache
def _uniform_levels() -> Floats:
    return (np.arange(2**_LEVEL_BITS) + 0.5) / 2**_LEVEL_BITS


@functools.cache
def _normal_levels() -> Floats:
    return np.array(list(map(NormalDist().inv_cdf, _uniform_levels().tolist())))


@subroutine
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def _fill_keys(keys: Keys, seed: int, purpose: int, numbers: Ints) -> None:
    family = _mix(_mix(np.uint64(seed) + np.uint64(_GOLDEN)) + np.uint64(purpose))
    for i in range(len(numbers)):
        keys[i] = _mix(family + np.uint64(numbers[i]) * np.uint64(_GOLDEN))


@kernel
def _fill(out: Floats, columns: int, keys: Keys, first: int, levels: Floats) -> None:
    blocks, steps, _, lanes = out.shape
    for block in range(blocks):
        for step in range(steps):
            for column in range(columns):
                offset = np.uint64(first + step * columns + column) * np.uint64(_GOLDEN)
                for lane in range(lanes):
                    bits = _mix(keys[block, lane] + offset)
                    out[block, step, column, lane] = levels[bits >> np.uint64(64 - _LEVEL_BITS)]
