"""Names for the array types used throughout, and two searches in arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def nearest(ascending: Floats, wanted: Floats) -> Ints:
    """The row of the value that is nearest to each wanted one."""
    return ((ascending[1:] + ascending[:-1]) / 2).searchsorted(wanted)


def runs(holds: Bools) -> Ints:
    """A row for each run of true values: its first index, and the one after its last."""
    padded = np.concatenate(([False], holds, [False]))
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
