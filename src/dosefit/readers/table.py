"""Rows of text under a header, and their cells as numbers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from operator import itemgetter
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
_NUMBER = re.compile(r"'?([-+]?\d{0,15}[.,]?\d{1,20})\s*([^\d.,]*)")


def words(text: str) -> str:
    """Text without case, accents or punctuation: 'Glycémie (mg/dL)' is 'glycemie mg dl'."""
    bare = unicodedata.normalize("NFKD", text.removeprefix("ï»¿"))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", bare).lower()))


def number(text: str, unit: str = "") -> float:
    """A number with a decimal point or comma, and perhaps the `unit` pattern; NaN for a blank.

    Nothing that is read reaches 1000, so a comma never separates thousands.
    """
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if abs(value) < 1e18 and "_" not in text:
        return value
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if text in BLANKS:
        return math.nan
    match = _NUMBER.fullmatch(text)
    if not match or (match[2] and not (unit and re.fullmatch(unit, words(match[2])))):
        raise ValueError(text)
    return float(match[1].replace(",", "."))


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
    codes = dict(zip(dict.fromkeys(cells), count()))
    converted = np.fromiter(map(convert, codes), dtype, len(codes))
    if len(codes) in (1, len(cells)):
        return converted.repeat(len(cells) // max(len(codes), 1), axis=0)
    return converted[np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))]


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
    def under(cls, document: Document, header_index: int, even_rows: bool = False) -> Self:
        """The table of a whole file. Devices may cut rows short; `even_rows` refuses that."""
        rows = document.rows()[header_index:]
        if document.sheet_rows is None and (misfit := _misfit(rows, even_rows)):
            raise InputError(
                "malformed_row",
                f"{document.name}, row {header_index + 1 + misfit}: {len(rows[misfit])} fields "
                f"under a header of {len(rows[0])}. Give it one field a column, with quotes "
                "around any number or text that holds the separator.",
            )
        return cls.of(document.name, rows, header_index + 1)

    @classmethod
    def of(cls, name: str, rows: Sequence[Row], header_number: int) -> Self:
        """The table whose header is `rows[0]`. Blank rows and repeated headers are skipped."""
        header, width = rows[0], len(rows[0])
        if len(rows) * width > MAX_CELLS:
            raise InputError("too_large", f"{name} has too many cells. Export a shorter period.")
        first_seen: dict[Row, int] = {}
        kept, numbers, copies = [], [], []
        for row_number, row in enumerate(rows[1:], header_number + 1):
            if any(row) and row != header:
                kept.append(row if len(row) == width else (row + ("",) * width)[:width])
                numbers.append(row_number)
                copies.append(first_seen.setdefault(kept[-1], row_number))
        cells = np.fromiter(chain.from_iterable(kept), object, len(kept) * width)
        return cls(name, header, cells.reshape(-1, width), *np.array([numbers, copies], np.int64))

    @classmethod
    def sections(
        cls, document: Document, is_header: Callable[[Sequence[str]], bool], wanted: str = ".*"
    ) -> list[Self]:
        """The tables of a file that has several, one after another, with the wanted columns."""
        found: list[tuple[list[Row], int]] = []
        for row_number, row in enumerate(document.each_row(), 1):
            if is_header(row):
                kept = [i for i, title in enumerate(row) if re.fullmatch(wanted, words(title))]
                pick, width = itemgetter(*kept) if len(kept) > 1 else tuple, len(row)
                found.append((rows := [], row_number))
            if found:
                rows.append(pick(row if len(row) >= width else [*row, *[""] * width]))
        return [cls.of(document.name, rows, row_number) for rows, row_number in found]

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

    def with_column(self, index: int, texts: Texts) -> Self:
        cells = self.cells.copy()
        cells[:, index] = texts
        return replace(self, cells=cells)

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
        if self.find(column) is None:
            return np.full(len(self), np.nan)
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


def _misfit(rows: Sequence[Row], even_rows: bool) -> int:
    """The first row whose fields have slipped against the header's; 0 if there is none."""
    width = len(rows[0])
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    uneven = np.flatnonzero(lengths != width).tolist()
    uneven = [i for i in uneven if lengths[i] > 1 and "".join(rows[i]).strip()]
    full = [row for row in rows[1:] if len(row) == width and any(row)] if uneven else []
    if long := [i for i in uneven if lengths[i] > width]:
        # A separator at the end of every row is harmless. An unquoted decimal comma looks alike.
        padded = not full and len(set(lengths[uneven])) == 1
        spilt = [i for i in long if "".join(rows[i][width:]).strip()]
        joined = ["|".join(rows[i][1:]) for i in long[:100]]
        split = all(re.search(r"\d\|\d\d?(\||$)", row) and "." not in row for row in joined)
        return spilt[0] if spilt else 0 if padded and not split else long[0]
    # Some programs leave off trailing empty fields; where the others have them, a row is damaged.
    if any(not row[-1] for row in full) and len(uneven) <= max(1, len(full) / 20):
        return uneven[0] if uneven and (even_rows or uneven == [len(rows) - 1]) else 0
    return 0


def unit_in(text: str) -> GlucoseUnit | None:
    if "mmol" in text.lower():
        return GlucoseUnit.MMOL_L
    return GlucoseUnit.MG_DL if re.search(r"mg ?dl|\bmg\b", words(text)) else None
