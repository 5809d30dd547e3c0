"""A study's table, split by its person column into one Record a person."""

import os
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from dosefit.core.addresses import is_url, source_name
from dosefit.core.errors import InputError
from dosefit.readers.diaries import sheet
from dosefit.readers.diaries.layout import Layout
from dosefit.readers.diaries.times import full_times
from dosefit.readers.formats import uom
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import merge
from dosefit.readers.options import Options, checked_options
from dosefit.readers.reading import collector_paused, read, read_documents, reader_of
from dosefit.readers.sources import Document, documents, files_at
from dosefit.record import Record
from dosefit.record.window import Moment, Periods, Window

Outcomes = dict[str, Record | InputError]
_Part = tuple[Layout, SourceLog]
"""One person's rows in one table, and the log of that whole table."""


def read_people(
    path: str | os.PathLike[str],
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    last: str | timedelta | None = None,
    exclude: Periods = (),
    **given: Any,
) -> list[Record]:
    """Read everyone in a table with a person column, or in a folder of such tables.

    Each `source` is PATH#PERSON. Any other input gives the one record that `read` gives, whose
    options these are. Raises `InputError` if anyone's rows are unusable.
    """
    window = Window.parse(since, until, last, exclude)
    outcomes = read_each_person(path, **given).values()
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
    return [window.of(outcome) for outcome in outcomes if isinstance(outcome, Record)]


def read_each_person(path: str | os.PathLike[str], **given: Any) -> Outcomes:
    """As `read_people`, by source. One person's error is returned, and the table's is raised."""
    source = source_name(path)
    if is_url(path):
        return {source: read(path, **given)}
    options = checked_options(**given)
    with collector_paused():
        return people_in(documents(uom.with_siblings(files_at(Path(path)))), options, source)


def people_in(found: list[Document], options: Options, source: str) -> Outcomes:
    named = any(sheet.has_person_column(document, options) for document in found)
    people = _split(found, options, source) if named else {}
    if len(people) < 2:
        return {source: read_documents(found, options, source)}
    return {name: _read_person(parts, name) for name, parts in people.items()}


def _split(found: list[Document], options: Options, source: str) -> dict[str, list[_Part]]:
    """Each person's parts, by their source."""
    people: dict[str, list[_Part]] = defaultdict(list)
    spelling: dict[str, str] = {}
    known = [(document, reader) for document in found if (reader := reader_of(document, options))]
    sheets = [document for document, reader in known if reader is sheet]
    shared = []
    for document, reader in known:
        if reader is not sheet or not sheet.has_person_column(document, options):
            shared.append(document)
            continue
        sheet.check_named_columns(sheets, options)
        whole = SourceLog(document.name, options, format="plain")
        layout = sheet.opened(document, whole)
        rows_of = sheet.rows_by_person(layout)
        if len(layout.table) and not rows_of:
            shared.append(document)
        with suppress(InputError):  # this settles the date order; a bad date is its person's error
            texts = full_times(layout, layout.columns.first("time"))[0]
            whole.times(layout.table.with_column(0, texts), 0)
        for name, rows in rows_of.items():
            person = spelling.setdefault(name.casefold(), f"{source}#{name}")
            people[person].append((layout.of_rows(rows), whole))
    if len(people) > 1 and shared:
        message = f"{source} holds several people, and {shared[0].name} does not say whose it is."
        raise InputError("several_people", f"{message} Give it a person column, or move it away.")
    return people


def _read_person(parts: list[_Part], source: str) -> Record | InputError:
    logs = []
    try:
        for layout, whole in parts:
            log = SourceLog(whole.name, whole.options, format="plain", date_order=whole.date_order)
            log.notes.update(whole.notes)
            sheet.read_rows(layout, log)
            logs.append(log)
        return merge(logs, source)
    except InputError as error:
        return error
