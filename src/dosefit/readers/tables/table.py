"""Rows of text under a header, and their cells as numbers."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError
from dosefit.readers.sources import TextRow
from dosefit.readers.tables.cells import Texts, number, plain_numbers, unit_in, words
from dosefit.readers.tables.columns import Column, ColumnBuilder, ObjectCollector
from dosefit.record import GlucoseUnit

ABSENT = -1
"""The position of a column that a table does not have."""


@dataclass(frozen=True)
class TextTable:
    """A column is given by its position, or by a pattern for the `words` of its header.

    A column that is absent reads as blank.
    """

    name: str
    header: TextRow
    columns: tuple[Column, ...]
    row_numbers: Ints

    @classmethod
    def of_objects(cls, name: str, objects: ObjectCollector) -> Self:
        """Each object is a row."""
        columns = objects.built()
        return cls(name, tuple(columns), tuple(columns.values()), np.arange(1, objects.length + 1))

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """One table with the rows and the columns of them all."""
        titles = {
            words(title).replace(" ", ""): title for table in tables for title in table.header
        }
        columns = []
        for name in titles:
            parts = [table._column(" ?".join(name)) for table in tables]
            starts = np.cumsum([0, *(len(part.distinct) for part in parts)]).tolist()
            codes = np.concatenate(
                [p.codes + start for p, start in zip(parts, starts, strict=False)]
            )
            columns.append(Column(np.concatenate([part.distinct for part in parts]), codes))
        numbers = np.concatenate([table.row_numbers for table in tables])
        return cls(tables[0].name, tuple(titles.values()), tuple(columns), numbers)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = tuple(column[rows] for column in self.columns)
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def only(self, indices: Sequence[int]) -> Self:
        header, columns = (tuple(each[i] for i in indices) for each in (self.header, self.columns))
        return replace(self, header=header, columns=columns)  # type: ignore[arg-type]

    def with_column(self, index: int, texts: Texts, title: str = "") -> Self:
        """With other cells in a column, or with one more column if `index` is the next."""
        (builder := ColumnBuilder()).add(texts.tolist())
        columns = (*self.columns[:index], builder.built(), *self.columns[index + 1 :])
        return replace(self, header=(*self.header, title)[: len(columns)], columns=columns)

    def row(self, index: int) -> TextRow:
        return tuple(column.distinct[column.codes[index]] for column in self.columns)

    @functools.cached_property
    def first_copies(self) -> Ints:
        """For each row, the position of the first that is wholly identical to it."""
        keys = np.zeros(len(self), np.int64)
        for column in sorted(self.columns, key=lambda column: -len(column.distinct)):
            if len(column.distinct) >= len(self) and len(column.compact.distinct) == len(self):
                return np.arange(len(self))
            if len(column.distinct) > 1:
                if int(keys.max(initial=0)) * len(column.distinct) >= 2**62:
                    keys = np.unique(keys, return_inverse=True)[1]
                keys = keys * len(column.distinct) + column.codes
        _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        return first[copy_of]

    def require(self, column: str | int, content: str) -> None:
        if len(self) and self.find(column) is None:
            message = f"{self.name}, above row {self.row_numbers.min()}: no column holds {content}."
            raise InputError("missing_column", f"{message} Restore its header, or export again.")

    def find(self, column: str | int) -> int | None:
        if isinstance(column, int):
            return column if 0 <= column < len(self.header) else None
        found = (i for i, name in enumerate(self.header) if re.fullmatch(column, words(name)))
        return next(found, None)

    def title(self, column: str | int) -> str:
        index = self.find(column)
        return "" if index is None else self.header[index].strip()

    def _column(self, column: str | int) -> Column:
        index = self.find(column)
        return Column.blank(len(self)) if index is None else self.columns[index]

    def texts(self, column: str | int) -> Texts:
        cells = self._column(column)
        return cells.distinct[cells.codes]

    def distinct(self, column: str | int) -> list[str]:
        return self._column(column).compact.distinct.tolist()

    def filled_down(self, column: str | int) -> Texts:
        """An entry holds for the rows below it, and the first for the rows above as well."""
        filled = self.filled(column)
        first = filled.argmax() if len(self) else 0
        rows = np.maximum.accumulate(np.where(filled, np.arange(len(self)), first))
        return self.texts(column)[rows]

    def each(self, column: str | int, convert: Callable[[str], Any], dtype: Any) -> Any:
        """Convert a column, paying only once for each of its distinct cells."""
        return self._column(column).each(convert, dtype)

    def filled(self, *columns: str | int) -> Bools:
        """The rows that have an entry in any of these columns."""
        rows = np.zeros(len(self), bool)
        for column in columns:
            rows |= self._column(column).filled
        return rows

    def matches(self, column: str | int, pattern: str) -> Bools:
        """Where the `words` of the cell match the pattern."""
        matching = re.compile(pattern).fullmatch
        return self.each(column, lambda text: matching(words(text[:2000])), bool)

    def numbers(
        self, column: str | int, named: Mapping[str, float] | None = None, unit: str = ""
    ) -> Floats:
        """NaN for a blank. `named` gives the value of each word that may stand for a number."""

        def convert(text: str) -> float:
            try:
                return number(text, unit)
            except ValueError:
                for pattern, value in (named or {}).items():
                    if re.fullmatch(pattern, unicodedata.normalize("NFKC", text).strip().lower()):
                        return value
                problem = f"{text[:40]!r} under {self.title(column)!r} is not a number."
                rows = self.texts(column) == text
                raise self.error(
                    rows, "bad_number", f"{problem} Correct it or leave it empty."
                ) from None

        cells = self._column(column).compact
        values = plain_numbers(cells.distinct.tolist())
        values[np.isnan(values)] = list(map(convert, cells.distinct[np.isnan(values)]))
        return values[cells.codes]

    def glucose_unit(self, column: str | int) -> GlucoseUnit:
        self.require(column, "glucose")
        unit = unit_in(self.title(column))
        if unit is None:
            message = f"{self.name}: {self.title(column)!r} has no unit. Add mg/dL or mmol/L to it."
            raise InputError("unknown_unit", message)
        return unit

    def error(self, rows: Bools, reason: str, message: str) -> InputError:
        """An error that names the first of these rows."""
        return InputError(reason, f"{self.name}, row {self.row_numbers[rows.argmax()]}: {message}")
