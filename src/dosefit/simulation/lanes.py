"""Arrays with an entry for each person, in the blocks of lanes that the compiled step takes."""

from collections.abc import Iterable

import numpy as np

from dosefit.arrays import Floats, Ints
from dosefit.compiled import Value, kernel
from dosefit.simulation.settings import LANES


def blocks_of(people: int) -> int:
    return -(-people // LANES)


def in_lanes(rows: Iterable[Value], people: int) -> Floats:
    """Rows of one value or one to a person, as [blocks, rows, lanes]."""
    rows = rows if isinstance(rows, np.ndarray) else list(rows)
    padded = np.empty((len(rows), blocks_of(people) * LANES))
    if isinstance(rows, np.ndarray):
        padded[:, :people] = rows
    else:
        for row, values in zip(padded, rows, strict=True):
            row[:people] = values
    padded[:, people:] = padded[:, :1]  # spare lanes repeat the first person
    return np.ascontiguousarray(padded.reshape(len(rows), -1, LANES).swapaxes(0, 1))


@kernel
def add_events(own: Floats, column: int, first_step: int, steps: Ints, amounts: Floats) -> None:
    """Add [people, events] to a column of the inputs, but for those outside the inputs' steps."""
    for person in range(len(steps)):
        for event in range(steps.shape[1]):
            at = steps[person, event] - first_step
            if 0 <= at < own.shape[1]:
                own[person // LANES, at, column, person % LANES] += amounts[person, event]


@kernel
def copy_by_person(outputs: Floats, column: int, log: Floats, first_step: int) -> None:
    """Copy a column of the outputs into [people, steps]."""
    for person in range(len(log)):
        block, row = outputs[person // LANES], log[person, first_step:]
        for step in range(outputs.shape[1]):
            row[step] = block[step, column, person % LANES]
