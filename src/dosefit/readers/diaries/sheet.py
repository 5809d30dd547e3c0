"""The plain table, and home-made sheets and diaries that hold the same things."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Ints
from dosefit.core.errors import InputError
from dosefit.readers.diaries.columns import GRAMS, roles
from dosefit.readers.diaries.doses import read_doses, read_pump_basal
from dosefit.readers.diaries.header import find_header, titled_table
from dosefit.readers.diaries.layout import Layout, laid_out
from dosefit.readers.diaries.prescription import read_prescribed
from dosefit.readers.diaries.readings import read_glucose
from dosefit.readers.diaries.remarks import read_remarks, row_marks
from dosefit.readers.diaries.times import dated_sheet
from dosefit.readers.frames import FORMAT_VERSION
from dosefit.readers.logs.log import UNKNOWN, SourceLog, read_each
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import each_distinct, words

_PEOPLE = {"person", "id"}
_NO_DATA = {*_PEOPLE, "time", "date", "ignore", "ignored", "empty"}


def recognises(document: Document) -> bool:
    return find_header(document, Options()) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    check_named_columns(documents, options)
    return read_each("plain", documents, options, _read)


def check_named_columns(documents: Sequence[Document], options: Options) -> None:
    """A name may be a header, or the label of a kind of dose anywhere in the table."""
    titles = {words(cell) for d in documents for row in d.head for cell in row}
    for ours, theirs in options.columns.items():
        if words(theirs) in titles or set(map(words, theirs.split(","))) <= titles:
            continue
        if ours in ("bolus_u", "long_acting_u") and any(
            theirs in row for d in documents for rows in d.batches() for row in rows
        ):
            continue
        headers = ((d, find_header(d, options)) for d in documents)
        made = (titled_table(d, row, options).header for d, row in headers if row is not None)
        if any(words(theirs) in map(words, header) for header in made):  # as from Type and Unit
            continue
        message = f"`columns` {ours}={theirs}: {documents[0].name} has no such column."
        raise InputError("bad_option", f"{message} Give its header as it is written.")


def has_person_column(document: Document, options: Options) -> bool:
    row = find_header(document, options)
    return row is not None and not _PEOPLE.isdisjoint(roles(document.head[row], options.columns))


def opened(document: Document, log: SourceLog) -> Layout:
    header = find_header(document, log.options)
    if header is None:
        message = f"{document.name} needs a time and a glucose column, such as glucose_mmol_l."
        raise InputError("no_glucose", message)
    above = "\n".join(filter(None, ("\t".join(filter(None, r)) for r in document.head[:header])))
    return laid_out(titled_table(document, header, log.options), above, log)


def rows_by_person(layout: Layout) -> dict[str, Ints]:
    """Each person's rows. A name that is written only once holds for the rows below it."""
    table, columns = layout.table, layout.columns
    if not (indices := columns.of("person") or columns.of("id")):
        return {}
    names = functools.reduce(lambda a, b: a + " " + b, map(table.filled_down, indices))
    places: dict[str, tuple[int, str]] = {}

    def place(text: str) -> int:
        name = re.sub(r"\.0\b", "", " ".join(text.split()))
        return places.setdefault(name.casefold(), (len(places), name))[0]

    codes = each_distinct(names, place, int)
    if "person" not in columns and len(places) > len(table) / 3:
        return {}  # so many ids are the rows' own numbers
    groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {name: groups[code] for code, name in places.values()}


def _read(document: Document, log: SourceLog) -> None:
    layout = opened(document, log)
    people = rows_by_person(layout)
    if len(people) > 1:
        title = layout.table.title(layout.columns.first("person", "id"))
        raise InputError(
            "several_people",
            f"{document.name} holds several people: the column {title!r} names {len(people)}. Give "
            f"each a file of their own; if this is one person, give `columns` 'ignore={title}'.",
        )
    if "person" in layout.columns:
        log.person = next(iter(people)).casefold()
    read_rows(layout, log)


def read_rows(layout: Layout, log: SourceLog) -> None:
    if _NO_DATA.issuperset(layout.columns):
        return
    versions = layout.table.numbers(layout.columns.first("format_version"))
    if (versions > FORMAT_VERSION).any():
        message = f"{log.name} was written by a newer dosefit. Upgrade to read it."
        raise InputError("unknown_format", message)
    log.written_by_dosefit = bool((versions > 1).any())
    sheet = dated_sheet(layout, log)
    table, marks = sheet.table, row_marks(sheet)
    applied = read_glucose(sheet, marks)
    read_pump_basal(sheet)
    applied |= read_doses(sheet, marks)
    read_prescribed(table, sheet.columns, sheet.t_min, log)
    read_remarks(sheet, applied)
    for index in sheet.columns.of("carbs_g"):
        carbs_g = table.numbers(index, {r"unknown|\?": UNKNOWN}, GRAMS)
        log.add_carbs(sheet.at(index)[0], carbs_g, table)
    for index in sheet.columns.of("meal"):
        eaten = table.filled(index) & ~table.matches(index, "0( 0+)?|false|no?")
        log.add_carbs(sheet.at(index)[0], np.where(eaten, UNKNOWN, np.nan))
