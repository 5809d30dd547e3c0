"""Tidepool's JSON, and its current and 2018 workbooks.

Times are in UTC, with the person's offset beside them where the uploader knew it. Basal comes as
delivered segments, so `percent`, `suppressed` and the `expected` amounts play no part. Time between
segments is unknown, and durations may be in milliseconds or minutes. A cancelled bolus counts as
delivered, not as programmed, and a meal in exchanges has an unknown size.

Tidepool's own export drops the amount of a pen dose from JSON, which makes the insulin totals
unknown, and leaves pen doses out of the workbook altogether. A nested correction factor is in
mmol/L, unless the settings do not say so and their targets, or else the readings, are in mg/dL.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.json_stream import nested
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.insulin_kinds import add_injections
from dosefit.readers.logs.log import HIGH, LOW, UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import add_ketones, add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import evident_unit, json_number, number, unit_in, words
from dosefit.readers.tables.columns import ObjectCollector
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import UTC_CLOCK, TimeReader
from dosefit.record import GlucoseUnit, PumpSettings, Series
from dosefit.record.units import MIN_PER_DAY

_OF_A_STEP = ("activeSchedule", "scheduleName", "units.bg", "units.carb")
_SETTINGS = {
    "pumpSettings": (
        "units", "activeSchedule", "basalSchedules", "carbRatio", "carbRatios", "bgTarget",
        "bgTargets", "insulinSensitivity", "insulinSensitivities", "units.bg", "units.carb",
    ),
    "basalSchedules": ("basalSchedule.start", "basalSchedule.rate", *_OF_A_STEP),
    "carbRatios": ("carbRatio.start", "carbRatio.amount", *_OF_A_STEP),
    "insulinSensitivities": ("insulinSensitivity.start", "insulinSensitivity.amount", *_OF_A_STEP),
}  # fmt: skip
_FIELDS = {
    "cbg": ("value", "units", "annotations"),
    "smbg": ("value", "units", "annotations"),
    "basal": ("deliveryType", "rate", "duration", "origin", "deviceId"),
    "bolus": ("normal", "extended", "duration", "subType"),
    "wizard": ("carbInput", "carbUnits", "insulinCarbRatio", "insulinSensitivity", "units"),
    "food": ("nutrition",),
    "insulin": ("dose", "formulation"),
    **_SETTINGS,
    "bloodKetone": ("value",),
    "reportedState": ("notes", "states"),
}
_SHEETS = {"cgm": "cbg", "boluscalculator": "wizard"} | {kind.lower(): kind for kind in _FIELDS}
_SHEETS |= {
    f"pumpsettings{name.lower()}": kind
    for kind, fields in list(_SETTINGS.items())[1:]
    for name in (kind, fields[0].partition(".")[0])
}
_NEEDED = {
    "cbg": "value",
    "smbg": "value",
    "bolus": "normal|extended",
    "basal": "rate|delivery ?type",
}
_TIME, _DURATION = "(zulu )?time", "duration( mins?| minutes)?"


def recognises(document: Document) -> bool:
    if document.is_json:
        return any(kind in _FIELDS and "time" in keys for kind, *keys in document.first_keys)
    return bool(document.sheet) and _header(document) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    by_file = defaultdict(list)
    for document in documents:
        by_file[document.name.removesuffix(f", sheet {document.sheet}")].append(document)
    return [_read(name, sheets, options) for name, sheets in by_file.items()]


def _header(document: Document) -> int | None:
    current = header_row(document, "zulu time")
    old = header_row(document, "time", "type", "(upload|device) ?id|timezone ?offset")
    return old if current is None else current


def _tables(documents: Sequence[Document], name: str) -> dict[str, TextTable]:
    collectors = {k: ObjectCollector(("time", "timezoneOffset", *v)) for k, v in _FIELDS.items()}
    for batch in chain.from_iterable(document.object_batches() for document in documents):
        by_type = defaultdict(list)
        for item in batch:
            by_type[str(item.get("type"))].append(item)
            if "notes" in item:  # which an entry of any type can have
                by_type["reportedState"].append(item)
        for kind, items in by_type.items():
            if known := _SHEETS.get(words(kind).replace(" ", "")):
                collectors[known].add(items)
    tables = {
        kind: TextTable.of_objects(f"{name}, {kind}", found) for kind, found in collectors.items()
    }
    for document in documents:
        if kind := _SHEETS.get(words(document.sheet).replace(" ", ""), ""):
            tables[kind] = table_under(document, _header(document) or 0)
    for kind, column in _NEEDED.items():
        tables[kind].require(column, f"the amounts of type {kind}")
    return tables


def _read(name: str, documents: Sequence[Document], options: Options) -> SourceLog:
    log = SourceLog(name, options, format="tidepool")
    in_utc = TimeReader(name, replace(options, zone=UTC_CLOCK))
    tables = _tables(documents, name)
    times = {kind: in_utc.times(tables[kind], _TIME) for kind in _FIELDS}
    for kind in ("smbg", "bolus", "basal", "cbg"):  # the last that has offsets sets the clock
        log.adopt_offsets(times[kind], _offsets_min(tables[kind], times[kind], in_utc), True)
    for kind in ("cbg", "smbg"):
        _read_glucose(tables[kind], times[kind], log, meter=kind == "smbg")

    # Durations are in ms or in minutes, and a week in minutes would be only 10 s in ms.
    durations = {kind: tables[kind].numbers(_DURATION) for kind in ("basal", "bolus")}
    per_min = 60_000 if any((d > 7 * MIN_PER_DAY).any() for d in durations.values()) else 1
    table, t_min = tables["bolus"], times["bolus"]
    normal_u = np.where(table.filled("normal", "extended"), table.numbers("normal"), UNKNOWN)
    log.add_boluses(t_min, log.once(t_min, normal_u), table)
    extended_u = log.once(t_min, table.numbers("extended"))
    log.add_boluses(t_min, extended_u, table, durations["bolus"] / per_min)
    table, t_min = tables["basal"], times["basal"]
    rates = np.where(table.matches("delivery ?type", "suspend"), 0.0, table.numbers("rate"))
    duration_min, dated = np.nan_to_num(durations["basal"] / per_min), ~np.isnan(t_min)
    log.set_basal(basal.changes(basal.segments(t_min[dated], duration_min[dated], rates[dated], 1)))
    if not len(table) and any(len(tables[k]) for k in ("wizard", *_SETTINGS)):
        log.set_unknown_basal("the export has a pump's entries but no basal")

    looping = table.matches("delivery ?type", "automated")
    for column in ("origin", "device ?id"):
        looping |= table.each(column, schedules.names_a_loop, bool)
    log.add_automatic_doses(t_min[looping])
    log.add_automatic_doses(times["bolus"][tables["bolus"].matches("sub ?type", "automated")])
    _read_settings(tables, times, log)

    table = tables["insulin"]
    dose_u = _number_in(table, "dose( total)?", "total")
    labels = table.each("formulation", _formulation, object) + " " + table.texts(".*acting ?type")
    dose_u[np.isnan(dose_u)] = UNKNOWN  # Tidepool's own export drops the amount
    add_injections(log, table, times["insulin"], dose_u, labels, editable=False)
    if documents[0].sheet and not len(table) + len(tables["basal"]):
        log.note("Tidepool leaves pen injections out of its workbook, so some may be missing.")
    _read_carbs(tables, times, log)
    add_ketones(log, tables["bloodKetone"], times["bloodKetone"], "value")
    for kind, table in tables.items():
        for column in filter(lambda column: table.find(column) is not None, ("notes", "states")):
            texts = table.each(column, _listed_words, object)
            add_notes(log, table.with_column(0, texts), times[kind], 0)
    return log


def _listed_words(text: str) -> str:
    """The strings of a list, which a cell holds as JSON."""
    listed = nested(text)
    parts = listed if isinstance(listed, list) else [text if listed is None else listed]
    texts = (" ".join(map(str, p.values())) if isinstance(p, dict) else str(p) for p in parts)
    return "; ".join(texts)


def _formulation(text: str) -> str:
    """The values of a formulation. Its keys and a compound's parts would only mislead."""
    return "premixed" if "compounds" in text else re.sub(r"""['"]\w+['"]:""", " ", text)


def _offsets_min(table: TextTable, t_min: Floats, in_utc: TimeReader) -> Floats:
    if table.find("timezone ?offset") is not None or table.find("local time") is None:
        return table.numbers("timezone ?offset")
    offsets_min = np.round(in_utc.times(table, "local time") - t_min)
    return np.where(offsets_min.any(), offsets_min, np.nan)  # without an offset it repeats UTC


def _read_glucose(table: TextTable, t_min: Floats, log: SourceLog, meter: bool) -> None:
    values = table.numbers("value")
    beyond = table.matches("annotations", ".*out of range.*")
    values[beyond] = np.where(table[beyond].matches("annotations", r".*\blow\b.*"), LOW, HIGH)
    log.add_glucose_with_units(table, t_min, log.once(t_min, values, 0.5), meter)


def _read_carbs(tables: dict[str, TextTable], times: dict[str, Floats], log: SourceLog) -> None:
    wizard = tables["wizard"]
    exchanges = wizard.matches("carb ?units", "exchanges")
    if _in_exchanges(tables):
        exchanges |= ~wizard.filled("carb ?units")
    carbs_g = wizard.numbers("carb ?input")
    if not any(s.carb_ratio_g_per_u for s in log.pump_settings):
        ratios = np.where(exchanges, np.nan, wizard.numbers("(insulin ?)?carb ?ratio"))
        per_mmol_l = wizard.each("units", _per_mmol_l, float)
        corrections = wizard.numbers("insulin ?sensitivity") / per_mmol_l
        log.add_calculator_settings(times["wizard"], ratios, corrections, GlucoseUnit.MMOL_L)
    exchanges &= carbs_g > 0
    log.note("Meals in exchanges, whose size is not given: {}.", exchanges.sum())
    food_g = _number_in(tables["food"], "nutrition.*", "net")
    t_min = np.append(times["wizard"], times["food"])
    log.add_carbs(t_min, log.once(t_min, np.append(np.where(exchanges, UNKNOWN, carbs_g), food_g)))


def _per_mmol_l(text: str) -> float:
    return unit.per_mmol_l if (unit := unit_in(text)) else np.nan


def _number_in(table: TextTable, column: str, key: str) -> Floats:
    """A number inside a nested object, which a cell holds as JSON or as a Python literal."""

    def find(text: str) -> float:
        found = re.search(rf"""(?:^|{key}['"]:\s*['"]?)(-?\d+(\.\d+)?)""", text)
        return number(found[1]) if found else np.nan

    return table.each(column, find, np.float64)


def _in_exchanges(tables: Mapping[str, TextTable]) -> bool:
    columns = "units|carb ?units", "units carb"
    return any(
        tables[kind].matches(c, ".*exchanges.*").any() for kind in _SETTINGS for c in columns
    )


def _read_settings(
    tables: Mapping[str, TextTable], times: Mapping[str, Floats], log: SourceLog
) -> None:
    """They are nested as they are stored, or split into a row for each step.

    Stored correction factors are in mmol/L, and `units.bg` then says only what the pump shows. The
    export service, which splits the settings, converts the factors and sets `units.bg` to match.
    """
    for kind in _SETTINGS:
        if np.isnan(times[kind]).all():
            continue
        as_of_min = float(np.nanmax(times[kind]))
        table = tables[kind][times[kind] == as_of_min]
        units = [text for column in ("units", "units bg") for text in table.texts(column)]
        unit = unit_in(" ".join(units))
        if kind == "pumpSettings":
            found = {name: _nested_schedule(table, name) for name in _SETTINGS if name != kind}
            unit = unit if unit is GlucoseUnit.MMOL_L else _stored_unit(table, tables)
        else:
            found = {kind: _split_schedule(table, kind)}
        settings = PumpSettings(
            as_of_min=as_of_min,
            basal_u_per_h=found.get("basalSchedules"),
            carb_ratio_g_per_u=None if _in_exchanges(tables) else found.get("carbRatios"),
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


def _nested_schedule(table: TextTable, kind: str) -> Series | None:
    (name, _, start), (_, _, key) = (field.partition(".") for field in _SETTINGS[kind][:2])
    cells = (table.texts(re.sub("([A-Z])", r" ?\1", column).lower())[0] for column in (name, kind))
    steps = nested(max(cells, key=len))
    steps = steps.get(table.texts("active ?schedule")[0]) if isinstance(steps, dict) else steps
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        return None
    start_ms, values = (np.array([json_number(s.get(k)) for s in steps]) for k in (start, key))
    return schedules.listed(start_ms / 60_000, values, positive=key != "rate")


def _split_schedule(table: TextTable, kind: str) -> Series | None:
    names = table.texts("schedule ?name")
    table = table[(names == "") | (names == table.texts("active ?schedule"))]
    start_min = table.each(".* start", _minute_of_day, float)
    values = table.each(".* (rate|amount)", json_number, float)
    return schedules.listed(start_min, values, positive=kind != "basalSchedules")


def _minute_of_day(start: str) -> float:
    """Milliseconds, which the export service may have turned into a time on 1970-01-01."""
    if clock := re.search(r"(?i)\d\d?:\d\d(:\d\d)?( ?[ap]m)?", start):
        return schedules.clock_minutes(clock[0])
    return 0.0 if start == "1970-01-01" else json_number(start) / 60_000
