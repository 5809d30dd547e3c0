"""Finding the tables in a document, and refusing rows that have slipped against their header."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from dosefit.core.errors import InputError
from dosefit.readers.sources import MAX_CELLS, Document, TextRow
from dosefit.readers.tables.cells import words
from dosefit.readers.tables.columns import ColumnBuilder
from dosefit.readers.tables.table import TextTable

TextRows = Sequence[Sequence[str]]
_JUDGED_ROWS = 100


def header_row(document: Document, *patterns: str) -> int | None:
    """The first row in which each pattern matches the `words` of some cell."""
    tests = [re.compile(pattern).fullmatch for pattern in patterns]
    for index, names in enumerate(document.head_words):
        if names and all(any(map(test, names)) for test in tests):
            return index
    return None


class _Section:
    """Gathers the wanted columns of one table from its rows."""

    def __init__(self, name: str, header: Sequence[str], number: int, wanted: str = ".*") -> None:
        self.name, self.header, self.number, self.length = name, header, number, 0
        kept = (index for index, title in enumerate(header) if re.fullmatch(wanted, words(title)))
        self.builders = {index: ColumnBuilder() for index in kept}

    def add(self, rows: TextRows) -> None:
        self.length += len(rows)
        if self.length * len(self.builders) > MAX_CELLS:
            message = f"{self.name} has too many cells. Export a shorter period."
            raise InputError("too_large", message)
        width = max(self.builders, default=0) + 1
        if min(map(len, rows), default=width) < width:
            rows = [row if len(row) >= width else [*row, *[""] * width] for row in rows]
        for index, cells in enumerate(islice(zip(*rows, strict=False), width)):
            if index in self.builders:
                self.builders[index].add(cells)

    def table(self) -> TextTable:
        """Without blank rows and repeats of the header."""
        header = tuple(self.header[index] for index in self.builders)
        columns = tuple(self.builders.pop(index).built() for index in list(self.builders))
        blank, repeated = np.ones((2, self.length), bool)
        for title, column in zip(header, columns, strict=True):
            if not (blank | repeated).any():
                break
            blank &= (column.distinct == "")[column.codes]
            repeated &= (column.distinct == title)[column.codes]
        numbers = np.arange(self.length) + self.number + 1
        return TextTable(self.name, header, columns, numbers)[~blank & ~repeated]


def table_of(
    name: str,
    header: TextRow,
    batches: Iterable[TextRows],
    header_number: int = 0,
    wanted: str = ".*",
) -> TextTable:
    section = _Section(name, header, header_number, wanted)
    for rows in batches:
        section.add(rows)
    return section.table()


def rows_below(document: Document, header_index: int, unquoted: bool = False) -> Iterator[TextRows]:
    batches = document.batches(unquoted)
    return chain([next(batches, [])[header_index + 1 :]], batches)


def table_under(
    document: Document, header_index: int, even_rows: bool = False, wanted: str = ".*"
) -> TextTable:
    """The table of a whole file. Devices may cut rows short; `even_rows` refuses that."""
    header = document.head[header_index]
    fit = _Fit(len(header))
    batches = map(fit.watched, rows_below(document, header_index))
    table = table_of(document.name, header, batches, header_index + 1, wanted)
    if document.sheet_rows is None and (misfit := fit.misfit(even_rows)):
        raise InputError(
            "malformed_row",
            f"{document.name}, row {header_index + 2 + misfit[0]}: {len(misfit[1])} fields under a "
            f"header of {len(header)}. Give it one field a column, with quotes around any number "
            "or text that holds the separator.",
        )
    return table


def sections(
    document: Document, mark: str, is_header: Callable[[Sequence[str]], bool], wanted: str = ".*"
) -> list[TextTable]:
    """The tables of a file that has several, with the wanted columns. Headers contain `mark`."""
    tables: list[TextTable] = []
    current, done = None, 0
    for rows in document.batches():
        starts = []
        if mark in "".join(map("".join, rows)).lower():
            starts = [
                i for i, row in enumerate(rows) if mark in "".join(row).lower() and is_header(row)
            ]
        for header, end in zip([-1, *starts], [*starts, len(rows)], strict=True):
            if header >= 0:
                tables += [current.table()] if current else []
                current = _Section(document.name, rows[header], done + header + 1, wanted)
            if current:
                current.add(rows[header + 1 : end])
        done += len(rows)
    return [*tables, current.table()] if current else []


Numbered = tuple[int, Sequence[str]]


class _Fit:
    """Watches the rows go by for one whose fields have slipped against the header's."""

    def __init__(self, width: int) -> None:
        self.width, self.seen, self.full, self.uneven = width, 0, 0, 0
        self.some_end_empty = False
        self.lengths: set[int] = set()
        self.short: list[Numbered] = []
        self.long: list[Numbered] = []
        self.spilt: list[Numbered] = []

    def watched(self, rows: TextRows) -> TextRows:
        width = self.width
        full = [row[-1] for row in rows if len(row) == width and any(row)]
        self.full, self.some_end_empty = self.full + len(full), self.some_end_empty or "" in full
        for numbered in enumerate(rows, self.seen) if len(full) < len(rows) else ():
            row = numbered[1]
            if len(row) not in (0, 1, width) and "".join(row).strip():
                self.uneven += 1
                self.lengths.add(len(row))
                kept = self.spilt if "".join(row[width:]).strip() else self.long
                kept = self.short if len(row) < width else kept
                kept += [numbered] * (len(kept) < _JUDGED_ROWS)
        self.seen += len(rows)
        return rows

    def misfit(self, even_rows: bool) -> Numbered | None:
        if self.spilt:
            return self.spilt[0]
        if self.long:
            # A separator that ends every row is harmless. An unquoted decimal comma looks alike.
            padded = not self.full and len(self.lengths) == 1
            joined = ["|".join(row[1:]) for _, row in self.long]
            split = all(re.search(r"\d\|\d\d?(\||$)", row) and "." not in row for row in joined)
            return None if padded and not split else self.long[0]
        # Some programs leave off trailing empty fields; where others have them, a row is damaged.
        if self.short and self.some_end_empty and self.uneven <= max(1, self.full / 20):
            cut_off = self.uneven == 1 and self.short[0][0] == self.seen - 1
            return self.short[0] if even_rows or cut_off else None
        return None
