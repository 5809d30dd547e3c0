"""Exports that declare their header and their columns, and the reading that they all share.

An export that a spreadsheet saved again may have another separator, decimal mark or form of date,
and moved columns if their names are known. A lost column of carbs gives a note, a refusal or meals
of unknown size. An emptied dose has an unknown amount, and a row of totals is refused.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs.log import SourceLog, read_each
from dosefit.readers.logs.remarks import add_departures, add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import ABSENT, TextTable

_WORDS = {
    "notes": add_notes,
    "tags": add_notes,
    "ketones": add_ketones,
    "medication": add_departures,
}


class Heading(NamedTuple):
    title: str
    """A pattern for the `words` of the column's header."""
    place: int = ABSENT
    """Where it stands in every language."""
    needed: str = ""
    """What it holds, if an export without it is refused."""
    expected: str = ""
    """What it holds, if an export without it gets a note."""


@dataclass(frozen=True)
class ExportTable(TextTable):
    """A table whose columns also answer to the names under which they were declared."""

    places: Mapping[str, int]

    def find(self, column: str | int) -> int | None:
        return super().find(self.places.get(str(column), column))


@dataclass(frozen=True, eq=False)
class TableFormat:
    """An export whose files each hold one table."""

    name: str
    titles: tuple[str, ...]
    """Patterns that each match a cell of its header."""
    columns: Mapping[str, Heading]
    read_table: Callable[[ExportTable, SourceLog], None]
    is_translated: Callable[[TextRow], bool] | None = None
    """Whether a row has the shape of its header."""
    table_under: Callable[[Document, int], TextTable] = table_under

    def recognises(self, document: Document) -> bool:
        return header_in(document, self.titles, self.is_translated) is not None

    def read(self, documents: Sequence[Document], options: Options) -> list[SourceLog]:
        def read_one(document: Document, log: SourceLog) -> None:
            header = header_in(document, self.titles, self.is_translated) or 0
            self.read_table(named(self.table_under(document, header), self.columns, log), log)

        return read_each(self.name, documents, options, read_one)


def header_in(
    document: Document, titles: Sequence[str], is_translated: Callable[[TextRow], bool] | None
) -> int | None:
    found = header_row(document, *titles)
    if found is not None or is_translated is None:
        return found
    rows = enumerate(zip(document.head, document.head_words, strict=True))
    return next((index for index, (row, worded) in rows if worded and is_translated(row)), None)


def named(table: TextTable, columns: Mapping[str, Heading], log: SourceLog) -> ExportTable:
    """Columns are found by their titles, or else by their places, unless some have moved."""
    found = {name: table.find(column.title) for name, column in columns.items()}
    # Versions of an app differ in their columns of words, so those show no move or translation.
    telling = {name: columns[name].place for name in columns if name not in _WORDS}
    in_place = all(found[name] in (None, place) for name, place in telling.items())
    translated = any(found[name] is None for name in telling)
    places = {}
    for name, column in columns.items():
        usual = column.place if in_place and translated else ABSENT
        places[name] = usual if (index := found[name]) is None else index
        if column.needed:
            table.require(places[name], column.needed)
        if column.expected:
            log.expect(table, places[name], column.expected)
    return ExportTable(table.name, table.header, table.columns, table.row_numbers, places)


def read_entries(
    table: ExportTable, log: SourceLog, *times: str, order: str | None = None
) -> tuple[ExportTable, Floats]:
    """Each row once, and its time. This adds the columns that mean the same in every export.

    They are those declared as `long_acting_u`, `carbs_g`, or by a name in `_WORDS`.
    """
    rows, t_min = log.dated(table, *times, order=log.options.date_order or order)
    for name, add in _WORDS.items():
        if name in table.places:
            add(log, rows, t_min, name)
    for name, add_amounts in (("long_acting_u", log.add_long_acting), ("carbs_g", log.add_carbs)):
        if name in table.places:
            add_amounts(t_min, rows.numbers(name), rows)
    return rows, t_min


def only_timed(table: ExportTable, t_min: Floats, log: SourceLog) -> tuple[ExportTable, Floats]:
    timed = ~np.isnan(t_min)
    log.note("Entries dropped for lack of a usable time: {}.", (~timed).sum())
    return table[timed], t_min[timed]
