"""A sheet's header, which may stand in two rows; and sheets with one row for each value."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from dosefit.physiology.insulins import insulin_in
from dosefit.readers.cells import words
from dosefit.readers.formats.sheet_columns import READINGS, roles
from dosefit.readers.formats.sheet_moments import AFTER_A_MEAL, BEFORE_A_MEAL, moment_in
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.table import TextTable
from dosefit.readers.table_search import table_under
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import low_in

_NO_DATA = {None, "unit", "person", "id", "entry", "own_time", "time", "date"}
_WEAK = {"unclear", "reading", "dose", "basal", "planned", "value", "notes"}
_KIND = "((event|entry|record|measurement) )?(type|kind|category)|event|parameter|measure(ment)?"
_MOST_KINDS = 30


def find_header(document: Document, options: Options) -> int | None:
    """Of the rows that name a time and something else that is read, the one that names most."""
    best, most = None, 0
    for index, row in enumerate(document.head):
        found = set(roles(row, options.columns))
        if "value" in found and not any(re.fullmatch(_KIND, words(title)) for title in row):
            found.remove("value")
        times, data = found & {"time", "date"}, found - _NO_DATA
        score = 2 * len(times | data) - len(data & _WEAK)
        if times and data and score > most:
            best, most = index, score
    return best


def titled_table(document: Document, header: int, options: Options) -> TextTable:
    """The rows of data, under titles that each say all that the sheet says of the column."""
    table = table_under(document, header, even_rows=True)
    above = document.head[header - 1] if header else ()
    dated = any(re.fullmatch(r"\d+[-./]\d+[-./]\d+", cell) for cell in above)  # as a title is
    if len(table) and not any(map(_is_data, table.row(0))):
        table = replace(table[1:], header=_stacked(table.header, table.row(0), options))
    elif sum(map(bool, above)) > 1 and any(_lacks_group(table.header)) and not dated:
        table = replace(
            table, header=_stacked((*above, *[""] * len(table.header)), table.header, options)
        )
    return _one_column_a_kind(replace(table, header=_with_moments(table.header)), options)


def _is_data(cell: str) -> bool:
    """A digit in a second header row belongs to a time of day or a strength: 2 h after, U200."""
    has_digit = re.search(r"(?<![u\d])\d", moment_in(cell)[1]) and not insulin_in(cell)
    told = " " in cell and low_in(cell, GlucoseUnit.MMOL_L)
    return bool(has_digit or told or re.fullmatch(r"low?|hi(gh)?", words(cell)))


def _lacks_group(titles: TextRow) -> list[bool]:
    """Which titles mean little without the one above: Before, AM, or one that is repeated."""
    counts = Counter(map(words, titles))
    return [
        bool(title) and (counts[words(title)] > 1 or (moment is not None and not rest))
        for title, (moment, rest) in zip(titles, map(moment_in, titles), strict=True)
    ]


def _stacked(upper: TextRow, lower: TextRow, options: Options) -> TextRow:
    """A merged cell of the upper row is written only in its first column."""
    titles, group = [], ""
    for top, bottom, grouped in zip(upper, lower, _lacks_group(lower), strict=False):
        group = top or (group if grouped else "")
        both = f"{group} {bottom}".strip()
        role = roles((both,), options.columns)[0]
        named = top and words(top) in map(words, ",".join(options.columns.values()).split(","))
        repeats_unit = bool(bottom) and words(top).endswith(f" {words(bottom)}")
        if named or repeats_unit or role is None or (role == "unclear" and "_" in top):
            both = top if roles((top,), options.columns)[0] else both if role else bottom or top
        titles.append(both)
    return tuple(titles)


def _with_moments(titles: TextRow) -> TextRow:
    """In "Lunch, Insulin, Dinner, Insulin", each Insulin is of the meal on its left."""
    counts, meal, full = Counter(map(words, titles)), "", []
    for title, role in zip(titles, roles(titles, {}), strict=True):
        moment = moment_in(title)[0]
        if moment and moment not in (BEFORE_A_MEAL, AFTER_A_MEAL):
            meal = "breakfast" if moment.name == "fasting" else moment.name
        elif counts[words(title)] > 1 and role not in (None, "time"):
            title = f"{meal} {title}".strip()
        full.append(title)
    return tuple(full)


def _one_column_a_kind(table: TextTable, options: Options) -> TextTable:
    """A sheet of Type and Value, with a column for each type instead."""
    found, kind = roles(table.header, options.columns), table.find(_KIND)
    if kind is None or "value" not in found:
        return table
    value, unit = found.index("value"), found.index("unit") if "unit" in found else -1
    titles = table.texts(kind) + " " + table.texts(unit)
    kinds = tuple(dict.fromkeys(titles[table.filled(value)]))
    if len(kinds) > _MOST_KINDS or not any(
        role and role.startswith(READINGS) for role in roles(kinds, {})
    ):
        return table
    kept = [index for index in range(len(found)) if index not in (kind, value, unit)]
    spread = table.only(kept)
    for title in kinds:
        cells = np.where(titles == title, table.texts(value), "")
        spread = spread.with_column(len(spread.header), cells, title.strip())
    # An event such as "Hypo" has no value.
    events = np.where(table.filled(value), "", table.texts(kind))
    events[np.isin(titles, kinds)] = ""
    return spread.with_column(len(spread.header), events, "Notes")
