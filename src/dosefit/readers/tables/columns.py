"""Columns of text, built a batch of rows at a time. Each distinct cell is kept and read once.

pandas has such columns, but takes 0.13 s to import, and 0.7 ms a diary against 0.1 ms.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dosefit.core.arrays import Bools
from dosefit.readers.tables.cells import BLANKS, Texts

Codes = NDArray[np.int32]


@dataclass(frozen=True)
class Column:
    distinct: Texts
    codes: Codes
    """Each row's place in `distinct`."""

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def blank(length: int) -> "Column":
        return Column(np.array([""], object), _same(0, length))

    def __getitem__(self, rows: Any) -> "Column":
        codes = self.codes[rows]
        return Column(self.distinct, codes if len(self.distinct) > 1 else _same(0, len(codes)))

    @functools.cached_property
    def compact(self) -> "Column":
        """Without the cells that only other rows of the file have."""
        if len(self.distinct) == 1 and len(self.codes):
            return Column(self.distinct, self.codes)
        used = np.zeros(len(self.distinct), bool)
        used[self.codes] = True
        return Column(self.distinct[used], (used.cumsum(dtype=np.int32) - 1)[self.codes])

    def each(self, convert: Callable[[str], Any], dtype: Any) -> Any:
        converted = np.fromiter(map(convert, self.compact.distinct.tolist()), dtype)
        return converted.take(self.compact.codes, axis=0)

    @functools.cached_property
    def filled(self) -> Bools:
        bare = map(str.lower, map(str.strip, self.compact.distinct.tolist()))
        return ~np.fromiter(map(BLANKS.__contains__, bare), bool).take(self.compact.codes)


class ColumnBuilder:
    def __init__(self) -> None:
        self.codes: dict[Any, int] = defaultdict(count().__next__)
        self.parts: list[Codes] = [np.empty(0, np.int32)]

    def add(self, cells: Sequence[Any]) -> None:
        if cells and cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):
            self.parts.append(_same(self.codes[cells[0]], len(cells)))
        else:
            self.parts.append(np.fromiter(map(self.codes.__getitem__, cells), np.int32, len(cells)))

    def built(self) -> Column:
        distinct = np.array(["" if cell is None else str(cell) for cell in self.codes], object)
        if len(distinct) < 2:
            return Column(distinct, _same(0, sum(map(len, self.parts))))
        return Column(distinct, np.concatenate(self.parts))


@functools.lru_cache(maxsize=256)
def _same(code: int, length: int) -> Codes:
    """One code for all rows, in no memory: most columns of a wide export are empty."""
    return np.broadcast_to(np.int32(code), length)


class ObjectCollector:
    """Gathers some fields of JSON objects. A nested value is kept as JSON text."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.builders = {key: ColumnBuilder() for key in keys}
        self.present: set[str] = set()
        self.length = 0

    def add(self, objects: Sequence[Mapping[str, Any]]) -> None:
        present = set().union(*objects)
        self.present |= present.intersection(self.builders)
        for key, builder in self.builders.items():
            if key not in present:
                builder.add([None] * len(objects))
                continue
            values: list[Any] = list(map(dict.get, objects, repeat(key)))  # type: ignore[arg-type]
            types = set(map(type, values))
            if dict in types or list in types:
                values = [json.dumps(v) if type(v) in (dict, list) else v for v in values]
            if bool in types and (int in types or float in types):  # or True and 1 would be one
                values = [str(v) if type(v) is bool else v for v in values]
            builder.add(values)
        self.length += len(objects)

    def built(self) -> dict[str, Column]:
        keys = [key for key in self.builders if key in self.present]
        return {key: self.builders.pop(key).built() for key in keys}
