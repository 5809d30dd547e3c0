"""Recognising each of a person's documents and handing it to its reader."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from dosefit.core.addresses import is_url, source_name
from dosefit.core.errors import InputError
from dosefit.readers.diaries import sheet
from dosefit.readers.diaries.header import find_header
from dosefit.readers.formats import apple_health, carelink, glooko, libreview, tandem, tidepool, uom
from dosefit.readers.formats.clarity import CLARITY
from dosefit.readers.formats.data_sets import AZT1D, SHANGHAI
from dosefit.readers.formats.juggluco import JUGGLUCO
from dosefit.readers.formats.logbooks import DIABETES_M, MYSUGR, XDRIP
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.merge import merge, persons_clock
from dosefit.readers.logs.remarks import NOTES
from dosefit.readers.nightscout import csv_export as nightscout_csv
from dosefit.readers.nightscout import json_export as nightscout
from dosefit.readers.options import Options, checked_options
from dosefit.readers.sources import HEAD_ROWS, Document, documents, files_at
from dosefit.readers.tables.cells import words
from dosefit.readers.tables.times import UTC_CLOCK
from dosefit.record import GlucoseUnit, Record
from dosefit.record.remarks import low_in
from dosefit.record.window import Moment, Periods, Window

if TYPE_CHECKING:
    import pandas as pd


class Format(Protocol):
    """A `declared.TableFormat`, or a module with these two functions."""

    def recognises(self, document: Document) -> bool: ...

    def read(self, documents: Sequence[Document], options: Options) -> list[SourceLog]: ...


FORMATS: tuple[Format, ...] = (
    tidepool, nightscout, apple_health, nightscout_csv, glooko, CLARITY, carelink, MYSUGR,
    libreview, tandem, DIABETES_M, XDRIP, JUGGLUCO, SHANGHAI, AZT1D, uom, sheet,
)  # fmt: skip


def read(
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
) -> Record:
    """Read one person: a file, a folder or zip of their files, or a Nightscout URL.

    `timezone` is a name such as Europe/Berlin, `date_order` is dmy, mdy or ymd, and `columns` maps
    the plain table's column names to a sheet's. `insulin` (in the pump and the boluses) and
    `long_acting` override what the files say. `since`, `until` and `last` choose a period, and
    `exclude` days not to learn from, as in `Record.window`. Raises `InputError` for unusable
    input.
    """
    options = checked_options(timezone, date_order, columns, insulin, long_acting)
    window = Window.parse(since, until, last, exclude)
    if is_url(path):
        from dosefit.readers.nightscout.site import download  # httpx takes a while to import

        log = SourceLog(source_name(path), options, format="nightscout")
        nightscout.read_objects([download(os.fspath(path))], log)
        return window.of(merge([log], log.name))
    with collector_paused():
        found = documents(uom.with_siblings(files_at(Path(path))))
        return window.of(read_documents(found, options, source_name(path)))


def from_frame(frame: "pd.DataFrame", *, source: str = "data frame", **given: Any) -> Record:
    """The Record of a frame with the plain table's columns. It takes `read`'s options for files."""
    options, index = checked_options(**given), frame.index
    if index.name not in frame.columns and (index.name or index.dtype.kind == "M"):
        frame = frame.reset_index(names=index.name or "time")
    cells = [column.astype(str).where(column.notna(), "").tolist() for _, column in frame.items()]
    rows = [tuple(map(str, frame.columns)), *zip(*cells, strict=True)]
    return merge(sheet.read([Document(source, sheet_rows=rows)], options), source)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching millions of them for some slows a long file down."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def reader_of(document: Document, options: Options) -> Format | None:
    reader = next((reader for reader in FORMATS if reader.recognises(document)), None)
    if reader is None and find_header(document, options) is not None:
        return sheet  # by the columns that the user names
    return reader


def read_documents(found: Sequence[Document], options: Options, source: str) -> Record:
    groups: dict[Format, list[Document]] = {}
    skipped = []
    for document in found:
        reader = reader_of(document, options)
        if reader is None:
            skipped.append(document)
        else:
            groups.setdefault(reader, []).append(document)
    if not groups:
        raise _unrecognised(skipped, source)
    for document in skipped:
        if document.is_database or not _has_dates(document):
            continue
        if document.is_binary:
            raise _unrecognised([document], document.name)
        if _may_hold_insulin(document):
            message = f"{document.name} seems to hold insulin doses, but is in no known format."
            remedy = f"Export it again, or take it out of {source}."
            raise InputError("unknown_format", f"{message} {remedy}")
    logs = [log for reader, group in groups.items() for log in reader.read(group, options)]
    if len({log.clock.has_zone for log in logs}) > 1:
        zone = persons_clock(logs)
        if zone is UTC_CLOCK:
            message = f"{source}: some files are in UTC and some in local time. Give `timezone`."
            raise InputError("unknown_timezone", message)
        return read_documents(found, replace(options, zone=zone), source)
    for name in sorted({log.format for log in logs} - {log.format for log in logs if log.has_data}):
        logs[0].note(f"The {name} export holds no readings, insulin or food.")
    # A skipped file may be anything, and its name anyone's, so notes only count them.
    filled = sum(not document.is_empty for document in skipped)
    logs[0].note("Files or sheets skipped, being in no known format: {}.", filled)
    if sheet in groups:
        texts = [text for document in skipped for text in _words_beside_a_diary(document)]
        logs[0].add_remarks(np.full(len(texts), np.nan), np.array(texts, object))
    return merge(logs, source)


def _words_beside_a_diary(document: Document) -> list[str]:
    """The lines of a sheet or file of notes. Of any other that may tell of events, only that."""
    name = words(document.sheet or PurePath(document.name).stem)
    lines = [line for row in document.head if (line := " ".join(row).strip())]
    is_notes = re.fullmatch(NOTES, name)
    if is_notes and len(document.head) < HEAD_ROWS:
        return lines
    of_lows = any(low_in(text, GlucoseUnit.MMOL_L) for text in (name, *lines))
    if lines and (is_notes or of_lows or (document.sheet_rows and _has_dates(document))):
        return ["Another sheet or file has words that were not read."]
    return []


def _may_hold_insulin(document: Document) -> bool:
    """Leaving such a file out would pass its doses off as none."""
    text = _first_text(document)
    worded = re.search("insuli|bolus|basal", text + PurePath(document.name).name.lower())
    is_no_table = document.name.lower().endswith((".txt", ".xml")) or text.lstrip().startswith("{")
    return bool(worded) and not is_no_table


def _has_dates(document: Document) -> bool:
    return re.search(r"\d{1,4}[-./]\d\d?[-./]\d{2}", _first_text(document)) is not None


def _first_text(document: Document) -> str:
    text = " ".join(map(" ".join, document.head)) if document.sheet_rows else document.start
    return text[:20_000].replace("\0", "").lower()


def _unrecognised(skipped: Sequence[Document], source: str) -> InputError:
    if any(document.is_database for document in skipped):
        return InputError(
            "unknown_format",
            f"{source} holds an app's database, which dosefit does not read. In xDrip+, choose "
            "Export CSV (SiDiary format) instead of Export database.",
        )
    if not skipped:
        message = f"{source} holds no CSV, JSON, XML or workbook. Export the data as one of those."
        return InputError("empty_file", message)
    if len(skipped) == 1 and skipped[0].is_binary:
        message = f"{source} is a binary file, or text in UTF-16. Save it as CSV UTF-8 or xlsx."
        return InputError("unreadable_file", message)
    if all(document.is_empty for document in skipped):
        return InputError("empty_file", f"{source} is empty. Export the data again.")
    return InputError(
        "unknown_format",
        f"{source} is no known export, and no header row names a time and a glucose column. Name "
        "them with `columns` time=NAME `columns` glucose_mg_dl=NAME (or glucose_mmol_l=NAME).",
    )
