"""The plain table out of a Record, and a Record out of a DataFrame."""

import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.files import (
    BLANK_CHECKSUM,
    WORKBOOK,
    add_checksum,
    spreadsheet_text,
    table_kind,
    whole_file,
)
from dosefit.readers.diaries import sheet
from dosefit.readers.logs.merge import merge
from dosefit.readers.options import checked_options
from dosefit.readers.plain_table import plain_columns
from dosefit.readers.sources import Document
from dosefit.record import Clock, Record

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK_ROWS = 2**20


def from_frame(
    frame: "pd.DataFrame",
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    columns: Mapping[str, str] | None = None,
    insulin: str | None = None,
    long_acting: str | None = None,
    source: str = "data frame",
) -> Record:
    """The Record of a frame with the plain table's columns; the options are those of `read`."""
    options = checked_options(timezone, date_order, columns, insulin, long_acting)
    if frame.index.name not in frame.columns and (
        frame.index.name or frame.index.dtype.kind == "M"
    ):
        frame = frame.reset_index(names=frame.index.name or "time")
    cells = [column.astype(str).where(column.notna(), "").tolist() for _, column in frame.items()]
    rows = [tuple(map(str, frame.columns)), *zip(*cells, strict=True)]
    return merge(sheet.read([Document(source, sheet_rows=rows)], options), source)


def to_frame(record: Record) -> "pd.DataFrame":
    """The plain table. Times are local, and have an offset if the record's zone is known."""
    import pandas as pd

    t_min, columns = plain_columns(record)
    times = pd.Series(np.round(t_min * 60_000).astype("datetime64[ms]"))
    if len(record.clock.offsets_min) == 1:
        zone = record.clock.to_datetime(t_min[0]).tzinfo
        times = times.dt.tz_localize("UTC").dt.tz_convert(zone)
    elif record.clock.has_zone:  # a datetime column cannot hold several offsets
        times = pd.Series(record.clock.to_datetimes(t_min), dtype=object)
    return pd.DataFrame({"time": times, **columns}).infer_objects()


def write_table(record: Record, path: str | os.PathLike[str], replace: bool = False) -> None:
    """Write the plain table, which reads back to an equal Record: CSV, or xlsx by the suffix.

    An existing file is replaced only if it is a table as dosefit left it, or with `replace`.
    """
    with whole_file(Path(path), table_kind(Path(path), replace), [record.source]) as scratch:
        if table_kind(Path(path)) is WORKBOOK:
            _write_workbook(_written_columns(record), scratch)
        else:
            scratch.write_text(table_text(record, checksum=True), encoding="utf-8", newline="")
        add_checksum(scratch)


def table_text(record: Record, checksum: bool = False) -> str:
    """The plain table as CSV. With `checksum`, it has the place that `add_checksum` fills."""
    columns = _written_columns(record)
    if checksum:
        columns["checksum"] = [BLANK_CHECKSUM, *[""] * (len(columns["time"]) - 1)]
        columns["format_version"] = columns.pop("format_version")  # it stays the last
    times = columns.pop("time")
    rows = zip(times, *(map(_cell, cells) for cells in columns.values()), strict=True)
    return "".join(",".join(row) + "\n" for row in chain([("time", *columns)], rows))


def _written_columns(record: Record) -> dict[str, list[Any]]:
    t_min, arrays = plain_columns(record)
    columns = {name: cells.tolist() for name, cells in arrays.items()}
    for name in columns.keys() & {"remark", "long_acting_brand"}:
        columns[name] = [spreadsheet_text(c) if isinstance(c, str) else c for c in columns[name]]
    return {"time": _iso_times(t_min, record.clock), **columns}


def _write_workbook(columns: dict[str, list[Any]], path: Path) -> None:
    from openpyxl import Workbook

    if len(columns["time"]) >= _WORKBOOK_ROWS:
        raise InputError("bad_output", "The table has too many rows for xlsx. Write a .csv file.")
    with path.open("wb") as stream:
        book = Workbook(write_only=True)
        page = book.create_sheet("dosefit")
        for row in (columns, *zip(*columns.values(), strict=True)):
            page.append([value if value == value else None for value in row])
        book.save(stream)


def _cell(value: float | str) -> str:
    if not isinstance(value, str):
        return "" if value != value else f"{value:.10g}"
    # The csv module would leave a semicolon bare, and many of those pass for the separator.
    return '"{}"'.format(value.replace('"', '""')) if re.search('[",;|]', value) else value


def _iso_times(t_min: Floats, clock: Clock) -> list[str]:
    wall_ms = np.round(clock.wall_min(t_min) * 60_000)
    wall = wall_ms.astype("datetime64[ms]")
    texts = np.datetime_as_string(wall, unit="ms" if (wall_ms % 1000).any() else "s").tolist()
    if not clock.has_zone:
        return texts
    return [
        f"{text}{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        for text, offset in zip(texts, clock.offset_min(t_min).astype(int).tolist(), strict=True)
    ]
