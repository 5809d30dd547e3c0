"""A sheet's header, which may stand in two rows; and sheets with one row for each value."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Bools
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import insulin_in
from dosefit.readers.diaries import columns
from dosefit.readers.diaries.columns import GRAMS, READINGS, UNITS, roles
from dosefit.readers.diaries.moments import moment_in
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import Texts, each_distinct, words
from dosefit.readers.tables.search import table_under
from dosefit.readers.tables.table import ABSENT, TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import low_in

_NO_DATA = {None, "unit", "person", "id", "entry", "own_time", "time", "date"}
_WEAK = {"unclear", "reading", "dose", "basal", "planned", "value", "notes"}
_KIND = (
    "((event|entry|item|record|measurement) )?(type|kind|category)|event|parameter|measure(ment)?"
)
_ITEM = "((item|medicine|medication|drug) )?name|item|medicine|medication|drug"
_ITEM += "|additional value"  # OneTouch: Rapid, Long, After Meal
_MOST_KINDS = 30
_SEPARATOR = "\x1f"


def find_header(document: Document, options: Options) -> int | None:
    """Of the rows that name a time and something else that is read, the one that names most."""
    best, most = None, 0
    for index, row in enumerate(document.head):
        if not columns.names_a_time(document.head_words[index], options.columns):
            continue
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
        above += ("",) * len(table.header)
        table = replace(table, header=_stacked(above, table.header, options))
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
        named = columns.named_as(top, options.columns)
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
        if moment and not moment.is_relative:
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
    value, unit = found.index("value"), found.index("unit") if "unit" in found else ABSENT
    titles, valued = table.texts(kind) + " " + table.texts(unit), table.filled(value)
    kinds = tuple(dict.fromkeys(titles[valued]))
    found_kinds = zip(kinds, roles(kinds[:_MOST_KINDS], {}), strict=False)
    readings = [title for title, role in found_kinds if role in READINGS]
    if len(kinds) > _MOST_KINDS or not readings:
        return table
    others = ~np.isin(titles, readings)
    item = _item_column(table, titles, others)
    items = table.texts(item)
    rows = table.texts(kind) + _SEPARATOR + items + _SEPARATOR + table.texts(unit)
    titles[others] = each_distinct(rows[others], _title, object)
    kinds = tuple(dict.fromkeys(titles[valued]))
    if len(kinds) > 2 * _MOST_KINDS:
        message = f"{table.name} names over {2 * _MOST_KINDS} kinds of entry. Delete some."
        raise InputError("too_large", message)
    kept = [index for index in range(len(found)) if index not in (kind, value, unit, item)]
    spread = table.only(kept)
    for title in kinds:
        cells = np.where(titles == title, table.texts(value), "")
        spread = spread.with_column(len(spread.header), cells, title.strip())
    # An event such as "Hypo" has no value.
    events = np.where(valued | np.isin(titles, kinds), "", table.texts(kind))
    # An item that is in no title may mark a reading, tell of a low, or be a dose without amount.
    told = each_distinct(items, lambda text: low_in(text, GlucoseUnit.MMOL_L) is not None, bool)
    events = np.where(told | ((~valued | ~others) & (items != "")), events + " " + items, events)
    return spread.with_column(len(spread.header), each_distinct(events, str.strip, object), "Notes")


def _item_column(table: TextTable, titles: Texts, others: Bools) -> int:
    """The column that names a row's medicine, food or activity, if there is one.

    A person's name would stand beside their readings too, or on only the first of their rows.
    """
    index = table.find(_ITEM)
    if index is None:
        return ABSENT
    names, named = table.texts(index), table.filled(index)
    apart = set(names[named & others]).isdisjoint(names[~others])
    usual = any(named[titles == title].mean() > 0.5 for title in set(titles[named & others]))
    return index if apart and usual else ABSENT


def _title(row: str) -> str:
    """Of a row that is no reading. Units or grams of something unknown must not be passed over."""
    kind, item, unit = row.rsplit(_SEPARATOR, 2)
    plain, in_units = f"{kind} {unit}".strip(), re.fullmatch(UNITS, words(unit))
    role = roles((plain,), {})[0]
    if columns.names_other_medicine(f"{item} {plain}"):
        return f"{item} {plain}"
    if role == "basal_u_per_h" or columns.names_a_measure(plain):
        return plain
    if insulin_in(item[:200]) or (in_units and role in (None, "dose")):
        parts = kind if role or not item else "", item, "U" if in_units else unit
        return " ".join(filter(None, parts))
    return f"{kind} g" if role is None and re.fullmatch(GRAMS, words(unit)) else plain
