"""The plain table, and home-made sheets and diaries that hold the same things."""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Ints
from dosefit.core.errors import InputError
from dosefit.readers.diaries.columns import GRAMS, ColumnRoles, roles
from dosefit.readers.diaries.doses import read_doses, read_pump_basal
from dosefit.readers.diaries.header import find_header, titled_table
from dosefit.readers.diaries.layout import laid_out
from dosefit.readers.diaries.prescription import read_prescribed
from dosefit.readers.diaries.readings import read_glucose
from dosefit.readers.diaries.remarks import read_remarks, row_marks
from dosefit.readers.diaries.times import SheetTimes
from dosefit.readers.logs.log import UNKNOWN, SourceLog, read_each
from dosefit.readers.options import Options
from dosefit.readers.plain_table import FORMAT_VERSION
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import each_distinct, words
from dosefit.readers.tables.table import TextTable

_NO_DATA = {"time", "date", "person", "id", "ignored", "empty"}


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
    header = document.head[find_header(document, options) or 0]
    return not {"person", "id"}.isdisjoint(roles(header, options.columns))


def opened(document: Document, log: SourceLog) -> tuple[TextTable, ColumnRoles, str]:
    """The sheet's table, its columns, and the text above its header."""
    header = find_header(document, log.options)
    if header is None:
        message = f"{document.name} needs a time and a glucose column, such as glucose_mmol_l."
        raise InputError("no_glucose", message)
    above = "\n".join(filter(None, ("\t".join(filter(None, r)) for r in document.head[:header])))
    return (*laid_out(titled_table(document, header, log.options), log), above)


def people_in(table: TextTable, columns: ColumnRoles) -> dict[str, Ints]:
    """Each person's rows. A name that is written only once holds for the rows below it."""
    indices = columns.get("person") or columns.get("id", [])
    names = np.full(len(table), "", object)
    for index in indices:
        written = table.filled(index)
        rows = np.maximum.accumulate(np.where(written, np.arange(len(table)), written.argmax()))
        names = names + " " + table.texts(index)[rows]
    names = each_distinct(names, lambda name: re.sub(r"\.0\b", "", " ".join(name.split())), object)
    places: dict[str, tuple[int, str]] = {}
    codes = each_distinct(
        names, lambda n: places.setdefault(n.casefold(), (len(places), n))[0], int
    )
    if not indices or ("person" not in columns and len(places) > len(table) / 3):
        return {}  # so many ids are the rows' own numbers
    groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {name: groups[code] for code, name in places.values()}


def _read(document: Document, log: SourceLog) -> None:
    table, columns, above = opened(document, log)
    people = people_in(table, columns)
    if len(people) > 1:
        title = table.title((columns.get("person") or columns["id"])[0])
        raise InputError(
            "several_people",
            f"{table.name} holds several people: the column {title!r} names {len(people)}. Give "
            f"each a file of their own; if this is one person, give `columns` 'ignore={title}'.",
        )
    if "person" in columns:
        log.person = next(iter(people)).casefold()
    read_rows(table, columns, above, log)


def read_rows(table: TextTable, columns: ColumnRoles, above: str, log: SourceLog) -> None:
    if not columns.keys() - _NO_DATA:
        return
    versions = np.ravel([table.numbers(index) for index in columns.get("format_version", ())])
    if (versions > FORMAT_VERSION).any():
        message = f"{table.name} was written by a newer dosefit. Upgrade to read it."
        raise InputError("unknown_format", message)
    log.written_by_dosefit = bool((versions > 1).any())
    times = SheetTimes.of(table, columns, log)
    table = times.table
    marks = row_marks(times)
    applied = read_glucose(times, marks)
    read_pump_basal(times, above)
    applied |= read_doses(times, above, marks)
    read_prescribed(table, columns, times.t_min, log)
    read_remarks(times, above, applied)
    for index in columns.get("carbs_g", ()):
        carbs_g = table.numbers(index, {r"unknown|\?": UNKNOWN}, GRAMS)
        log.add_carbs(times.at(index, dose=False)[0], carbs_g, table)
    for index in columns.get("meal", ()):
        eaten = table.filled(index) & ~table.matches(index, "0( 0+)?|false|no?")
        log.add_carbs(times.at(index, dose=False)[0], np.where(eaten, UNKNOWN, np.nan))
