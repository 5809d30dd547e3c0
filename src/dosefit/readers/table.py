"""Rows of text under a header, and their cells as numbers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dosefit.arrays import Bools, Floats, Ints
from dosefit.errors import InputError
from dosefit.readers.sources import MAX_CELLS, Document, Row
from dosefit.record import GlucoseUnit

Texts = NDArray[np.object_]
BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "#n/a", "nan", "nat"})
BLANKS |= {"null", "none", "<na>", "\\n"}
ANY_TEXT = "(?s).*"
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(.*)", re.DOTALL)


def words(text: str) -> str:
    """Text without case, accents or punctuation: 'Glycémie (mg/dL)' is 'glycemie mg dl'."""
    bare = unicodedata.normalize("NFKD", text.removeprefix("ï»¿"))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", bare).lower()))


def number(text: str, unit: str = "") -> float:
    """A number with a decimal point or comma, and perhaps the `unit` pattern; NaN for a blank.

    Nothing that is read reaches 1000, so a comma never separates thousands.
    """
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if text in BLANKS:
        return math.nan
    match = _NUMBER.fullmatch(text)
    if not match or (match[2] and not (unit and re.fullmatch(unit, words(match[2])))):
        raise ValueError(text)
    return max(min(float(match[1].replace(",", ".")), 1e18), -1e18)  # never infinite


def json_number(value: object) -> float:
    """NaN for anything but a number, or a string that holds one."""
    try:
        return number(str(value))
    except ValueError:
        return math.nan


def header_row(document: Document, *patterns: str) -> int | None:
    """The first row in which each pattern matches the `words` of some cell."""
    for index, row in enumerate(document.head):
        names = [words(cell) for cell in row if cell]
        if all(any(re.fullmatch(pattern, name) for name in names) for pattern in patterns):
            return index
    return None


def each_distinct(texts: Iterable[str], convert: Callable[[str], Any], dtype: Any) -> Any:
    """Convert a column, paying only once for each of its distinct cells."""
    cells = texts.tolist() if isinstance(texts, np.ndarray) else list(texts)
    converted = {text: convert(text) for text in dict.fromkeys(cells)}
    return np.fromiter(map(converted.__getitem__, cells), dtype, len(cells))


@dataclass(frozen=True)
class Table:
    """A column is given by its position, or by a pattern for the `words` of its header.

    A column that is absent reads as blank.
    """

    name: str
    header: Row
    cells: Texts
    row_numbers: Ints
    first_copies: Ints
    """For each row, the number of the first that is wholly identical to it."""

    @classmethod
    def under(cls, document: Document, header_index: int) -> Self:
        return cls.of(document.name, list(document.rows())[header_index:], header_index + 1)

    @classmethod
    def of(cls, name: str, rows: Sequence[Row], header_number: int, ragged: bool = False) -> Self:
        """The table whose header is `rows[0]`. Blank rows and repeated headers are skipped."""
        header, width = rows[0], len(rows[0])
        if len(rows) * width > MAX_CELLS:
            raise InputError("too_large", f"{name} has too many cells. Export a shorter period.")
        first_seen: dict[Row, int] = {}
        kept, numbers, copies = [], [], []
        for row_number, row in enumerate(rows[1:], header_number + 1):
            if len(row) > width and not ragged and "".join(row[width:]).strip():
                raise InputError(
                    "malformed_row",
                    f"{name}, row {row_number}: {len(row)} fields under a header of {width}. "
                    "Put quotes around any number or text that holds the separator.",
                )
            if any(row) and row != header:
                kept.append(row if len(row) == width else (row + ("",) * width)[:width])
                numbers.append(row_number)
                copies.append(first_seen.setdefault(kept[-1], row_number))
        cells = np.fromiter(chain.from_iterable(kept), object, len(kept) * width)
        return cls(name, header, cells.reshape(-1, width), *np.array([numbers, copies], np.int64))

    @classmethod
    def sections(cls, document: Document, is_header: Callable[[Row], bool]) -> list[Self]:
        """The tables of a file that has several, one after another."""
        rows = list(document.rows())
        starts = [index for index, row in enumerate(rows) if is_header(row)]
        return [
            cls.of(document.name, rows[start:end], start + 1, ragged=True)
            for start, end in pairwise([*starts, len(rows)])
        ]

    @classmethod
    def of_objects(cls, name: str, objects: Sequence[Mapping[str, Any]], keys: Row) -> Self:
        """These fields of JSON objects, each object being a row."""
        present = set(chain.from_iterable(objects))
        keys = tuple(key for key in keys if key in present)
        cells = np.empty((len(objects), len(keys)), object)
        for index, key in enumerate(keys):
            cells[:, index] = ["" if (x := o.get(key)) is None else str(x) for o in objects]
        numbers = np.arange(1, len(objects) + 1)
        return cls(name, keys, cells, numbers, numbers)

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """One table with the rows and the columns of them all."""
        header = tuple(dict.fromkeys(title for table in tables for title in table.header))
        cells = np.full((sum(map(len, tables)), len(header)), "", object)
        for table, end in zip(tables, np.cumsum(list(map(len, tables))), strict=True):
            cells[end - len(table) : end, list(map(header.index, table.header))] = table.cells
        numbers = np.hstack([(table.row_numbers, table.first_copies) for table in tables])
        return cls(tables[0].name, header, cells, *numbers)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        numbers, copies = self.row_numbers[rows], self.first_copies[rows]
        return replace(self, cells=self.cells[rows], row_numbers=numbers, first_copies=copies)

    def column(self, pattern: str, usual_position: int) -> int:
        """By name if the header is in a known language, else by position."""
        index = self.find(pattern)
        return usual_position if index is None else index

    def filled(self, column: str | int) -> Bools:
        return each_distinct(self.texts(column), lambda t: t.strip().lower() not in BLANKS, bool)

    def find(self, column: str | int) -> int | None:
        if isinstance(column, int):
            return column if 0 <= column < len(self.header) else None
        found = (i for i, name in enumerate(self.header) if re.fullmatch(column, words(name)))
        return next(found, None)

    def title(self, column: str | int) -> str:
        index = self.find(column)
        return "" if index is None else self.header[index].strip()

    def texts(self, column: str | int) -> Texts:
        index = self.find(column)
        return np.full(len(self), "", dtype=object) if index is None else self.cells[:, index]

    def matches(self, column: str | int, pattern: str) -> Bools:
        """Where the `words` of the cell match the pattern."""
        return each_distinct(self.texts(column), lambda t: re.fullmatch(pattern, words(t)), bool)

    def numbers(
        self, column: str | int, named: Mapping[str, float] | None = None, unit: str = ""
    ) -> Floats:
        """NaN for a blank. `named` gives the value of each word that may stand for a number."""
        texts = self.texts(column)

        def convert(text: str) -> float:
            try:
                return number(text, unit)
            except ValueError:
                for pattern, value in (named or {}).items():
                    if re.fullmatch(pattern, text.strip().lower()):
                        return value
                problem = f"{text[:40]!r} under {self.title(column)!r} is not a number."
                raise self.error(
                    texts == text, "bad_number", f"{problem} Correct it or leave it empty."
                ) from None

        return each_distinct(texts, convert, np.float64)

    def glucose_unit(self, column: str | int) -> GlucoseUnit:
        unit = unit_in(self.title(column))
        if unit is None:
            message = f"{self.name}: {self.title(column)!r} has no unit. Add mg/dL or mmol/L to it."
            raise InputError("unknown_unit", message)
        return unit

    def error(self, rows: Bools, reason: str, message: str) -> InputError:
        """An error that names the first of these rows."""
        return InputError(reason, f"{self.name}, row {self.row_numbers[rows.argmax()]}: {message}")


def unit_in(text: str) -> GlucoseUnit | None:
    if "mmol" in text.lower():
        return GlucoseUnit.MMOL_L
    return GlucoseUnit.MG_DL if re.search(r"mg ?dl|\bmg\b", words(text)) else None
