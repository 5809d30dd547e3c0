"""Arrays with an entry for each person, in the blocks of lanes that the compiled step takes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dosefit.compiled import Value, kernel
from dosefit.core.arrays import Floats, Ints

LANES = 16
"""People whom the compiled step moves at once."""


def in_lanes(rows: Iterable[Value], people: int) -> Floats:
    """Rows of one value or one to a person, as [blocks, rows, lanes]."""
    rows = rows if isinstance(rows, np.ndarray) else list(rows)
    padded = np.empty((len(rows), -(-people // LANES) * LANES))
    if isinstance(rows, np.ndarray):
        padded[:, :people] = rows
    else:
        for row, values in zip(padded, rows, strict=True):
            row[:people] = values
    padded[:, people:] = padded[:, :1]  # spare lanes repeat the first person
    return np.ascontiguousarray(padded.reshape(len(rows), -1, LANES).swapaxes(0, 1))


class InputEvents(NamedTuple):
    """[people, events] of one of the step's inputs. An amount of NaN counts as none."""

    name: str
    steps: Ints
    amounts: Floats
    rise_steps: Floats | None = None
    """If given, each event is a smooth bell from its step on, and its amount is the peak."""
    fall_steps: Floats | None = None

    def add_to(self, own: Floats, columns: tuple[str, ...], first_step: int) -> None:
        """Add what falls within the inputs [blocks, steps, columns, lanes] from that step."""
        given: list[Value] = [np.ascontiguousarray(a) for a in self[1:] if a is not None]
        add = _add_at_once if self.rise_steps is None else _add_bells
        add(own, columns.index(self.name), first_step, *given)


@kernel
def _add_at_once(own: Floats, column: int, first_step: int, steps: Ints, amounts: Floats) -> None:
    for person in range(len(steps)):
        for event in range(steps.shape[1]):
            at, amount = steps[person, event] - first_step, amounts[person, event]
            if 0 <= at < own.shape[1] and not np.isnan(amount):
                own[person // LANES, at, column, person % LANES] += amount


@kernel
def _add_bells(
    own: Floats, column: int, first: int, steps: Ints, peaks: Floats, rises: Floats, falls: Floats
) -> None:
    for person in range(len(steps)):
        row = own[person // LANES, :, column, person % LANES]
        for event in range(steps.shape[1]):
            if peaks[person, event] == 0:
                continue
            start = steps[person, event] - first
            rise, fall = rises[person, event], falls[person, event]
            for at in range(max(0, start), min(len(row), start + int(rise + fall) + 1)):
                x = min((at - start) / rise, (rise + fall - at + start) / fall)
                row[at] += peaks[person, event] * x * x * (3 - 2 * x)


@kernel
def copy_by_person(outputs: Floats, column: int, trace: Floats, first_step: int) -> None:
    """Copy a column of the outputs into [people, steps] of zeros.

    Blocks of zeros are skipped, so their memory is never touched. A test of each value would
    compile to masked stores, which are very slow on untouched memory.
    """
    for number, block in enumerate(outputs):
        nonzero = 0
        for step in range(len(block)):
            for lane in range(LANES):
                nonzero += block[step, column, lane] != 0
        if not nonzero:
            continue
        for lane in range(min(LANES, len(trace) - number * LANES)):
            row = trace[number * LANES + lane, first_step:]
            for step in range(len(block)):
                row[step] = block[step, column, lane]
