"""Tidepool's pump settings: nested as they are stored, or split into a row for each step.

Stored correction factors are in mmol/L, and `units.bg` then says only what the pump shows. The
export service, which splits the settings, converts the factors and sets `units.bg` to match.
"""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import schedules
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.tables.cells import evident_unit, json_number, unit_in
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit, PumpSettings, Series

_OF_A_STEP = ("activeSchedule", "scheduleName", "units.bg", "units.carb")
FIELDS = {
    "pumpSettings": (
        "units", "activeSchedule", "basalSchedules", "carbRatio", "carbRatios", "bgTarget",
        "bgTargets", "insulinSensitivity", "insulinSensitivities", "units.bg", "units.carb",
    ),
    "basalSchedules": ("basalSchedule.start", "basalSchedule.rate", *_OF_A_STEP),
    "carbRatios": ("carbRatio.start", "carbRatio.amount", *_OF_A_STEP),
    "insulinSensitivities": ("insulinSensitivity.start", "insulinSensitivity.amount", *_OF_A_STEP),
}  # fmt: skip
SPLIT_TYPES = {
    f"pumpsettings{name.lower()}": kind
    for kind, fields in FIELDS.items()
    if kind != "pumpSettings"
    for name in (kind, fields[0].partition(".")[0])
}
_LONGEST_CELL = 100_000


def in_exchanges(tables: Mapping[str, TextTable]) -> bool:
    columns = "units|carb ?units", "units carb"
    return any(tables[kind].matches(c, ".*exchanges.*").any() for kind in FIELDS for c in columns)


def read_settings(
    tables: Mapping[str, TextTable], times: Mapping[str, Floats], log: SourceLog
) -> None:
    for kind in FIELDS:
        if np.isnan(times[kind]).all():
            continue
        as_of_min = float(np.nanmax(times[kind]))
        table = tables[kind][times[kind] == as_of_min]
        units = [text for column in ("units", "units bg") for text in table.texts(column)]
        unit = unit_in(" ".join(units))
        if kind == "pumpSettings":
            found = {name: _nested(table, name) for name in FIELDS if name != kind}
            unit = unit if unit is GlucoseUnit.MMOL_L else _stored_unit(table, tables)
        else:
            found = {kind: _split(table, kind)}
        settings = PumpSettings(
            as_of_min=as_of_min,
            basal_u_per_h=found.get("basalSchedules"),
            carb_ratio_g_per_u=None if in_exchanges(tables) else found.get("carbRatios"),
            correction_mmol_l_per_u=log.in_mmol_l(found.get("insulinSensitivities"), unit),
        )
        log.pump_settings.append(settings)


def _stored_unit(settings: TextTable, tables: Mapping[str, TextTable]) -> GlucoseUnit:
    """That of the glucose targets beside the factors, or else that of the file's readings."""
    targets = re.findall(r"(?:target|low|high)\W+(\d[\d.]*)", settings.texts("bg ?targets?")[0])
    if targets:
        return evident_unit(np.array(list(map(json_number, targets))))
    converted = any(tables[kind].matches("units", "mg ?dl").any() for kind in ("cbg", "smbg"))
    return GlucoseUnit.MG_DL if converted else GlucoseUnit.MMOL_L


def _nested(table: TextTable, kind: str) -> Series | None:
    (name, _, start), (_, _, key) = (field.partition(".") for field in FIELDS[kind][:2])
    cells = (table.texts(re.sub("([A-Z])", r" ?\1", column).lower())[0] for column in (name, kind))
    steps = _parsed(max(cells, key=len))
    steps = steps.get(table.texts("active ?schedule")[0]) if isinstance(steps, dict) else steps
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        return None
    start_ms, values = (np.array([json_number(s.get(k)) for s in steps]) for k in (start, key))
    return schedules.listed(start_ms / 60_000, values, positive=key != "rate")


def _split(table: TextTable, kind: str) -> Series | None:
    names = table.texts("schedule ?name")
    table = table[(names == "") | (names == table.texts("active ?schedule"))]
    start_min = table.each(".* start", _minute_of_day, float)
    values = table.each(".* (rate|amount)", json_number, float)
    return schedules.listed(start_min, values, positive=kind != "basalSchedules")


def _minute_of_day(start: str) -> float:
    """Milliseconds, which the export service may have turned into a time on 1970-01-01."""
    if clock := re.search(r"(?i)(\d\d?):(\d\d)(?::\d\d)? ?([ap]m)?", start):
        hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "pm") if clock[3] else int(clock[1])
        return 60 * hour + int(clock[2])
    return 0.0 if start == "1970-01-01" else json_number(start) / 60_000


def _parsed(cell: str) -> Any:
    """A nested object, which a cell holds as JSON or as a Python literal."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell[:_LONGEST_CELL])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None
