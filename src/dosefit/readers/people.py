"""A study's table, split by its person column into one Record a person."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from dosefit.core.addresses import is_url, source_name
from dosefit.core.errors import InputError
from dosefit.readers.diaries import sheet
from dosefit.readers.diaries.columns import ColumnRoles
from dosefit.readers.diaries.dates import full_times
from dosefit.readers.formats import uom
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import merge
from dosefit.readers.options import Options, checked_options
from dosefit.readers.reading import collector_paused, read, read_documents, reader_of
from dosefit.readers.sources import Document, documents, files_at
from dosefit.readers.tables.table import TextTable
from dosefit.record import Record
from dosefit.record.window import Moment, Periods, Window


class _Rows(NamedTuple):
    """One person's rows in one table."""

    table: TextTable
    columns: ColumnRoles
    above: str
    whole: SourceLog


def read_people(
    path: str | os.PathLike[str],
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    columns: Mapping[str, str] | None = None,
    insulin: str | None = None,
    long_acting: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    last: str | timedelta | None = None,
    exclude: Periods = (),
) -> list[Record]:
    """Read everyone in a table with a person column, or in a folder of such tables.

    Each `source` is PATH#PERSON. Any other input gives the one record that `read` gives, whose
    options these are. Raises `InputError` if anyone's rows are unusable.
    """
    window = Window.parse(since, until, last, exclude)
    outcomes = read_each_person(
        path,
        timezone=timezone,
        date_order=date_order,
        columns=columns,
        insulin=insulin,
        long_acting=long_acting,
    ).values()
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
    return [window.of(outcome) for outcome in outcomes if isinstance(outcome, Record)]


def read_each_person(path: str | os.PathLike[str], **given: Any) -> dict[str, Record | InputError]:
    """As `read_people`, by source. One person's error is returned, and the table's is raised."""
    source = source_name(path)
    if is_url(path):
        return {source: read(path, **given)}
    options = checked_options(**given)
    with collector_paused():
        found = documents(uom.with_siblings(files_at(Path(path))))
        people = _split(found, options, source)
        if len(people) < 2:
            return {source: read_documents(found, options, source)}
        return {
            f"{source}#{name}": _read_person(parts, f"{source}#{name}")
            for name, parts in people.items()
        }


def _split(found: list[Document], options: Options, source: str) -> dict[str, list[_Rows]]:
    people: dict[str, list[_Rows]] = defaultdict(list)
    spelling: dict[str, str] = {}
    readers = [(document, reader_of(document, options)) for document in found]
    sheets = [document for document, reader in readers if reader is sheet]
    shared = [document for document, reader in readers if reader not in (sheet, None)]
    for document in sheets:
        if not sheet.has_person_column(document, options):
            shared.append(document)
            continue
        sheet.check_named_columns(sheets, options)
        whole = SourceLog(document.name, options, format="plain")
        table, columns, above = sheet.opened(document, whole)
        rows_of = sheet.people_in(table, columns)
        shared += [document] * (not rows_of and len(table) > 0)
        with suppress(InputError):  # this settles the date order; a bad date is its person's error
            texts = full_times(table, columns, columns.get("time", [-1])[0])[0]
            whole.times(table.with_column(0, texts), 0)
        for name, rows in rows_of.items():
            name = spelling.setdefault(name.casefold(), name)
            people[name].append(_Rows(table[rows], columns, above, whole))
    if len(people) > 1 and shared:
        message = f"{source} holds several people, and {shared[0].name} does not say whose it is."
        raise InputError("several_people", f"{message} Give it a person column, or move it away.")
    return people


def _read_person(parts: list[_Rows], source: str) -> Record | InputError:
    logs = []
    try:
        for table, columns, above, whole in parts:
            logs.append(
                SourceLog(table.name, whole.options, format="plain", date_order=whole.date_order)
            )
            logs[-1].notes.update(whole.notes)
            own = {role: [i for i in at if table.filled(i).any()] for role, at in columns.items()}
            own["empty"] = [*columns.get("empty", ()), *columns.get("long_acting_u", ())]
            sheet.read_rows(table, {role: at for role, at in own.items() if at}, above, logs[-1])
        return merge(logs, source)
    except InputError as error:
        return error
