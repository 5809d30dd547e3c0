"""Columns of text, built a batch of rows at a time. Each distinct cell is kept once."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any, Self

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

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Column":
        builder = ColumnBuilder()
        builder.add(list(texts))
        return builder.built()

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def blank(length: int) -> "Column":
        return Column(np.array([""], object), _same(0, length))

    @functools.cached_property
    def filled(self) -> Bools:
        """For each of `distinct`."""
        bare = map(str.lower, map(str.strip, self.distinct.tolist()))
        return ~np.fromiter(map(BLANKS.__contains__, bare), bool, len(self.distinct))

    def __getitem__(self, rows: Any) -> Self:
        codes = self.codes[rows]
        return type(self)(self.distinct, codes if len(self.distinct) > 1 else _same(0, len(codes)))


class ColumnBuilder:
    def __init__(self) -> None:
        self.first_rows: dict[Any, int] = {}
        self.parts: list[Codes] = []
        self.length = 0

    def add(self, cells: Sequence[Any]) -> None:
        if cells and cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):
            first = self.first_rows.setdefault(cells[0], self.length)
            self.parts.append(_same(first, len(cells)))
        else:
            firsts = map(self.first_rows.setdefault, cells, count(self.length))
            self.parts.append(np.fromiter(firsts, np.int32, len(cells)))
        self.length += len(cells)

    def built(self, from_json: bool = False) -> Column:
        cells = map(str, self.first_rows) if from_json else self.first_rows
        distinct = np.fromiter(cells, object, len(self.first_rows))
        if None in self.first_rows:
            distinct[list(self.first_rows).index(None)] = ""
        if len(distinct) < 2:
            return Column(distinct, _same(0, self.length))
        places = np.zeros(self.length, np.int32)
        places[np.fromiter(self.first_rows.values(), np.intp)] = np.arange(len(distinct))
        return Column(distinct, places[np.concatenate(self.parts)])


@functools.lru_cache(maxsize=256)
def _same(code: int, length: int) -> Codes:
    """One code for all rows, in no memory: most columns of a wide export are empty."""
    return np.broadcast_to(np.int32(code), length)


class RowCollector:
    """Gathers the columns at some positions from rows of one table."""

    def __init__(self, width: int, positions: Sequence[int]) -> None:
        self.width = width
        self.builders = {position: ColumnBuilder() for position in positions}
        self.length = 0

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        width = self.width
        if set(map(len, rows)) != {width}:
            rows = [row if len(row) == width else [*row, *[""] * width][:width] for row in rows]
        last = max(self.builders, default=0)
        for position, cells in zip(range(last + 1), zip(*rows, strict=False), strict=False):
            if position in self.builders:
                self.builders[position].add(cells)
        self.length += len(rows)

    def built(self) -> tuple[Column, ...]:
        return tuple(self.builders.pop(position).built() for position in list(self.builders))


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
        return {key: self.builders.pop(key).built(from_json=True) for key in keys}
