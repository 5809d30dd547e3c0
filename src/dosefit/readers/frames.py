"""A Record as the plain table: a DataFrame, a CSV file or a workbook."""

import os
import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.core.errors import InputError
from dosefit.core.files import (
    BLANK_CHECKSUM,
    WORKBOOK,
    add_checksum,
    spreadsheet_text,
    table_kind,
    whole_file,
)
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.diaries.prescription import written
from dosefit.record import Boluses, Clock, GlucoseUnit, Record, Series
from dosefit.record.record import BELOW_RANGE, UNSIZED_BOLUS, UNSIZED_LONG_ACTING
from dosefit.record.units import METER_RANGE_MMOL_L

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK_ROWS = 2**20
FORMAT_VERSION = 3
"""The newest. A record is written in the oldest version that can hold it."""


def to_frame(record: Record) -> "pd.DataFrame":
    """The plain table. Times are local, and have an offset if the record's zone is known."""
    import pandas as pd

    t_min, columns = _plain_columns(record)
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
    t_min, arrays = _plain_columns(record)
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


def _plain_columns(record: Record) -> tuple[Floats, dict[str, Any]]:
    """One row a time, and one more for each further entry of a column at that time."""
    injections, boluses = _whole_doses(record)
    meter, food, rates = record.meter_mmol_l, record.carbs_g, record.basal_u_per_h
    unsized, mistyped = record.unsized_doses, record.other_unit_mmol_l
    # A remark has a row of its own, or its words would be read as marks of that row's entries.
    noted_min = np.nextafter([remark.t_min for remark in record.remarks], np.inf)
    remarks = Series(noted_min, np.ones(len(noted_min)))
    streams = (record.sensor_mmol_l(), meter, mistyped, rates, injections, boluses, food, remarks)
    pairs = np.hstack([(s.t_min, _rank(s.t_min)) for s in (*streams, record.clock.offsets_min[1:])])
    t_min = np.concatenate([np.unique(pairs[0, pairs[1] == rank]) for rank in np.unique(pairs[1])])
    t_min = np.sort(np.append(t_min, np.unique(unsized.t_min)))

    def rows(series: Series) -> Ints:
        return t_min.searchsorted(series.t_min) + _rank(series.t_min)

    def column(series: Series, values: Any) -> Any:
        cells = np.full(len(t_min), np.nan, dtype=np.asarray(values).dtype)
        cells[rows(series)] = values
        return cells

    def worded(cells: Any, at: Ints, words: Any) -> Any:
        if len(at):
            cells = cells.astype(object)
            cells[at] = words
        return cells

    def once(value: str | float) -> Any:
        return np.array([value] + [np.nan] * (len(t_min) - 1), dtype=object)[: len(t_min)]

    unit, scale = "mg_dl" if record.unit is GlucoseUnit.MG_DL else "mmol_l", record.unit.per_mmol_l
    sensor, marks = record.glucose_mmol_l, record.out_of_range
    glucose = column(sensor, (sensor.values * scale).round(8))
    sides = np.where(marks.values == BELOW_RANGE, "Low", "High").tolist()
    columns = {f"glucose_{unit}": worded(glucose, rows(marks), sides)}
    if len(meter):
        cells = column(meter, (meter.values * scale).round(8))
        for end, word in zip(METER_RANGE_MMOL_L, ("LO", "HI"), strict=True):
            cells = worded(cells, rows(meter)[meter.values == end], word)
        columns[f"meter_{unit}"] = cells
    if len(mistyped):
        columns["other_unit_mmol_l"] = column(mistyped, mistyped.values.round(8))
    if record.has_pump:
        unknown = rows(rates)[np.isnan(rates.values)]
        columns["basal_u_per_h"] = worded(column(rates, rates.values), unknown, "unknown")
    columns["bolus_u"] = column(boluses, boluses.values)
    if boluses.duration_min.any():
        minutes = np.where(boluses.duration_min > 0, boluses.duration_min, np.nan)
        columns["bolus_minutes"] = column(boluses, minutes)
    columns["long_acting_u"] = column(injections, injections.values)
    for name, kind in (("bolus_u", UNSIZED_BOLUS), ("long_acting_u", UNSIZED_LONG_ACTING)):
        last_rows = t_min.searchsorted(unsized.t_min[unsized.values == kind], side="right") - 1
        columns[name] = worded(columns[name], last_rows, "unknown")
    columns["carbs_g"] = column(food, food.values)
    if len(meals := food[np.isnan(food.values)]):
        columns["meal"] = column(meals, np.ones(len(meals)))
    columns["insulin_name"] = once(record.insulin)
    if record.other_long_acting and len(injections):
        names = np.array([record.long_acting_at(t) for t in injections.t_min.tolist()], object)
        columns["long_acting_name"] = column(injections, names)
    elif record.long_acting_insulin:
        columns["long_acting_name"] = once(record.long_acting_insulin)
    if not record.injection_times_known:
        columns["injection_times"] = once("unknown")
    if _rank(injections.t_min).any():  # or two equal injections would be one repeated row
        columns["entry"] = _rank(t_min) + 1.0
    newest = {key: once(text) for key, text in written(record.prescribed).items()}
    if record.brand:
        newest["long_acting_brand"] = once(record.brand)
    if len(record.after_meal) or len(record.before_dinner):
        said = np.full(len(meter), np.nan, object)
        said[np.isin(meter.t_min, record.before_dinner.t_min)] = "before dinner"
        said[np.isin(meter.t_min, record.after_meal.t_min)] = "after a meal"
        newest["meter_mark"] = column(meter, said)
    if record.remarks:
        newest["remark"] = column(remarks, np.array([r.text for r in record.remarks], object))
    columns |= newest
    columns["format_version"] = once(FORMAT_VERSION if newest else 1 + _is_beyond_version_1(record))
    return t_min, columns


def _rank(t_min: Floats) -> Ints:
    """How many entries at the same time come before each."""
    return np.arange(len(t_min)) - t_min.searchsorted(t_min)


def _whole_doses(record: Record) -> tuple[Series, Boluses]:
    """The injections as the pen showed them, and the boluses without a premix's fast part."""
    injections, boluses = record.long_acting_u, record.bolus_u
    names = map(record.long_acting_at, injections.t_min.tolist())
    shares = np.array([long_acting_insulin(name).fast_share for name in names])
    if not shares.any():
        return injections, boluses
    whole_u, bolus_u = injections.values / (1 - shares), boluses.values.copy()
    rows = boluses.t_min.searchsorted(injections.t_min)
    beside = np.append(boluses.t_min, np.inf)[rows] == injections.t_min
    np.subtract.at(bolus_u, rows[beside], (whole_u * shares)[beside])
    rest = Boluses(boluses.t_min, bolus_u.round(7), boluses.duration_min)
    return Series(injections.t_min, whole_u.round(7)), rest[rest.values > 0]


def _is_beyond_version_1(record: Record) -> bool:
    insulin = long_acting_insulin(record.long_acting_insulin)
    return bool(
        len(record.other_unit_mmol_l)
        or record.other_long_acting
        or not record.injection_times_known
        or insulin.fast_share
        or insulin.combined_with
        or (record.long_acting_u.values == 0).any()
        or len(record.numeric_meter_mmol_l()) < len(record.meter_mmol_l)
        or any(_rank(s.t_min).any() for s in (record.meter_mmol_l, record.long_acting_u))
    )
