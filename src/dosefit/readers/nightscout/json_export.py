"""Nightscout's entries, treatments and profiles, as JSON.

Fields count, since `eventType` is unreliable. `sgv` is in mg/dL on every site, and values under 39
are status codes. Uploaders echo each other, so equal entries seconds apart count once. That is
within 30 s for readings and doses, and a minute for meals. 39 is Low. Deleted entries and priming
doses are left out. A finger-stick under 35 is in mmol/L, unless it is a whole number from 20 on and
`units` does not say mmol. Slow carbs are spread over their duration in 15-minute parts. What a loop
or a pen writes by itself is no remark, nor is a note that only names an insulin.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import PurePath

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.readers.json_stream import JsonObject
from dosefit.readers.logs.log import HIGH, LOGGED_TWICE, LOW, UNKNOWN, SourceLog
from dosefit.readers.logs.merge import strays
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.nightscout.basal import delivered_basal, duration_min
from dosefit.readers.nightscout.pens import LEFT_OUT, read_pens
from dosefit.readers.nightscout.profiles import AAPS, Profiles, profile_switches
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables import dates
from dosefit.readers.tables.cells import ANY_TEXT
from dosefit.readers.tables.columns import ObjectCollector
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import TimeReader
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_ENTRY_FIELDS = ("date", "dateString", "utcOffset", "type", "sgv", "mbg")
_TREATMENT_FIELDS = (
    "created_at", "date", "timestamp", "utcOffset", "eventType", "type", "insulin", "carbs",
    "duration", "durationInMilliseconds", "absolute", "rate", "percent", "amount", "reason",
    "relative", "enteredinsulin", "splitExt", "isEmulatingTempBasal", "glucose", "glucoseType",
    "insulinInjections", "insulinType", "insulinName", "isBasalInsulin", "notes", "automatic",
    "insulinID", "programmed", "units", "enteredBy", "originalProfileName", "app",
)  # fmt: skip
FIELDS = (*_ENTRY_FIELDS, *_TREATMENT_FIELDS, "isValid")
_TREATMENT_TIMES = ("created at", "date", "timestamp")
MACHINE_EVENTS = "profile switch|openaps offline"
_LOOPS = ".*(aps|loop|trio).*"
_ECHO_MIN = 0.5
_SLOW_MIN = 30.0  # a shorter duration is only the time that the pump took
_LOWEST_MG_DL, _LOWEST_METER_MG_DL = 39, 20


def recognises(document: Document) -> bool:
    marks = {"sgv", "mbg", "eventType", "created_at", "store", "basal"}
    found = any(not marks.isdisjoint(keys) for _, *keys in document.first_keys)
    return found or (document.is_json and not document.first_keys)


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    folders: dict[str, list[Document]] = defaultdict(list)
    for document in documents:
        folders[str(PurePath(document.name).parent)].append(document)
    # Folders that each have readings are exports of their own, and may be different people's.
    if sum(any("sgv" in k for d in found for k in d.first_keys) for found in folders.values()) < 2:
        folders = {documents[0].name if len(documents) == 1 else min(folders): list(documents)}
    logs = [SourceLog(name, options, format="nightscout") for name in folders]
    for log, found in zip(logs, folders.values(), strict=True):
        read_objects(chain.from_iterable(document.object_batches() for document in found), log)
    return logs


def _sorted_out(
    batches: Iterable[list[JsonObject]], log: SourceLog
) -> tuple[TextTable, TextTable, list[JsonObject], list[JsonObject]]:
    """The entries, the treatments, the profiles, and the treatments that switch profile."""
    entries, treatments = ObjectCollector(_ENTRY_FIELDS), ObjectCollector(_TREATMENT_FIELDS)
    profiles: list[JsonObject] = []
    switches: list[JsonObject] = []
    doses: set[str] = set()
    for batch in batches:
        readings, others = [], []
        for item in batch:
            if "isValid" in item and str(item["isValid"]).lower() == "false":
                log.note(LEFT_OUT)
            elif "sgv" in item or "mbg" in item:
                readings.append(item)
            elif "store" in item or isinstance(item.get("basal"), list):
                profiles.append(item)
            elif (item.get("insulin") or item.get("carbs")) and item.get("_id"):
                # Two exports have the same treatment, even if its amount was edited between them.
                if (key := f"{item['_id']} {item.get('created_at')}") in doses:
                    log.note(LOGGED_TWICE)
                else:
                    doses.add(key)
                    others.append(item)
            elif "eventType" in item or "insulin" in item or "carbs" in item:
                others.append(item)
        entries.add(readings)
        treatments.add(others)
        switches += profile_switches(others)
    tables = TextTable.of_objects(log.name, entries), TextTable.of_objects(log.name, treatments)
    return *tables, profiles, switches


def read_objects(batches: Iterable[list[JsonObject]], log: SourceLog) -> None:
    table, treatments, profiles, switches = _sorted_out(batches, log)
    entries_min = _times(table, log, "date", "datestring")
    mg_dl = table.numbers("sgv", {"low": _LOWEST_MG_DL, "high": HIGH, ANY_TEXT: np.nan})
    meter_mg_dl, by_meter = table.numbers("mbg", {ANY_TEXT: np.nan}), table.matches("type", "mbg")
    meter_mg_dl = np.where(by_meter & np.isnan(meter_mg_dl), mg_dl, meter_mg_dl)
    add_sensor(entries_min, np.where(table.matches("type", "mbg|cal"), np.nan, mg_dl), log)
    log.add_glucose(entries_min, meter_mg_dl, GlucoseUnit.MG_DL, meter=True)

    priming = treatments.matches("type", "priming") | treatments.matches("eventtype", "prim(e|ing)")
    log.note(LEFT_OUT, priming.sum())
    table = treatments[~priming]
    t_min = _times(table, log, *_TREATMENT_TIMES)
    if np.isnan(t_min).all() and table.filled("insulin").any():
        message = f"{log.name}: no treatment has a time in created_at. Export them again."
        raise InputError("bad_time", message)
    log.note("Treatments dropped for lack of a usable time: {}.", np.isnan(t_min).sum())
    order = t_min.argsort(kind="stable")[: (~np.isnan(t_min)).sum()]
    table, t_min = table[order], t_min[order]
    named, injected = read_pens(table, t_min, log, _ECHO_MIN)
    _read_boluses(table[~named], t_min[~named], log)
    _read_carbs(table, t_min, log)
    _read_finger_sticks(table, t_min, log)

    all_min = np.append(entries_min[~np.isnan(entries_min)], t_min)
    if len(all_min):
        (found := ObjectCollector(_TREATMENT_FIELDS)).add(switches)
        apart = TimeReader(log.name, log.options)  # the switches alone must not set the clock
        switched_min = _times(TextTable.of_objects(log.name, found), apart, *_TREATMENT_TIMES)
        by_aaps = table.matches("enteredby", AAPS) | table.matches("app", AAPS)
        aaps_min = t_min[by_aaps | table.filled("originalprofilename")]
        all_min = all_min[~strays(all_min)]
        schedules = Profiles(profiles, switches, switched_min, all_min, aaps_min, log)
        log.clock, log.unit = schedules.clock(), schedules.unit or log.unit
        log.set_basal(delivered_basal(table[~injected], t_min[~injected], schedules, log))
        log.pump_settings += schedules.settings(has_pump=len(log.basal_u_per_h) > 0)
        automatic = table.matches("eventtype", "smb") | table.matches("type", "smb")
        automatic |= table.matches("enteredby", ".*cam ?aps.*")  # it does not run as anything else
        log.add_automatic_doses(t_min[automatic | table.matches("automatic", "true")])
    _read_notes(table, t_min, named | table.filled("insulin"), log)


def _read_notes(table: TextTable, t_min: Floats, dosed: Bools, log: SourceLog) -> None:
    """Without those that a loop writes by itself."""
    typed = table.filled("notes")
    table, t_min, dosed = table[typed], t_min[typed], dosed[typed]
    made = table.matches("eventtype", "announcement|temp basal|smb")
    made &= table.matches("enteredby", _LOOPS)
    made |= table.matches("eventtype", MACHINE_EVENTS) | table.filled("originalprofilename")
    add_notes(log, table[~made], t_min[~made], "notes", dosed[~made])


def _times(table: TextTable, log: TimeReader, *columns: str) -> Floats:
    """From the first of the columns that has a time. Offsets of 0 are often false."""
    t_min = np.full(len(table), np.nan)
    offsets_min = table.numbers("utcoffset", {ANY_TEXT: np.nan})
    for column in columns:
        if not np.isnan(t_min).any():
            break
        rows = np.flatnonzero(np.isnan(t_min) & (table.texts(column) != ""))
        if column == "date":
            t_min[rows] = np.round(table[rows].numbers(column, {ANY_TEXT: np.nan})) / 60_000
            t_min[~dates.in_range(t_min) | (t_min < 20 * 365 * MIN_PER_DAY)] = np.nan
        else:
            parsed = dates.parse(table.texts(column)[rows].tolist(), "mdy")
            t_min[rows] = parsed.wall_min - np.nan_to_num(parsed.offset_min, posinf=0)
            own = np.isfinite(parsed.offset_min)
            offsets_min[rows[own]] = parsed.offset_min[own]
    log.adopt_offsets(t_min, np.where(offsets_min == 0, np.nan, offsets_min), inferred=True)
    return t_min


def add_sensor(t_min: Floats, mg_dl: Floats, log: SourceLog) -> None:
    codes = np.isfinite(mg_dl) & (mg_dl < _LOWEST_MG_DL)
    fractions = (mg_dl[codes] % 1 > 0).sum()
    if fractions > np.isfinite(mg_dl).sum() / 4:
        message = f"{log.name}: sgv looks like mmol/L, but Nightscout keeps it in mg/dL."
        raise InputError("unknown_unit", f"{message} Correct the uploader's unit.")
    log.note("Sensor status codes (values under 39) dropped: {}.", codes.sum())
    mg_dl = np.select([codes, mg_dl == _LOWEST_MG_DL], [np.nan, LOW], mg_dl)
    rows = np.flatnonzero(~np.isnan(mg_dl))
    rows = rows[np.lexsort((mg_dl[rows], t_min[rows]))]
    echoes = rows[np.diff(t_min[rows], prepend=-np.inf) < _ECHO_MIN]
    log.note("Readings that were uploaded twice, counted once: {}.", len(echoes))
    mg_dl[echoes] = np.nan
    log.add_glucose(t_min, mg_dl, GlucoseUnit.MG_DL)


def _read_finger_sticks(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    """`units` is often wrong, so it settles only the values that a meter shows in both units."""
    finger = table.matches("glucosetype", "finger.*|manual")
    finger |= table.matches("eventtype", "bg check") & ~table.filled("glucosetype")
    table, t_min = table[finger], t_min[finger]
    glucose = table.numbers("glucose", {ANY_TEXT: np.nan})
    either = (glucose >= _LOWEST_METER_MG_DL) & (glucose % 1 == 0)
    in_mmol_l = (glucose < 35) & (~either | table.matches("units", ".*mmol.*"))
    mg_dl = np.where(in_mmol_l, glucose * GlucoseUnit.MG_DL.per_mmol_l, glucose)
    log.add_glucose(t_min, mg_dl, GlucoseUnit.MG_DL, meter=True)


def _read_boluses(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    dose_u, lasting_min = table.numbers("insulin"), duration_min(table)
    # A site also drops an amount of 0, but a loop's cancelled bolus keeps its other fields.
    explained = table.filled("insulin", "carbs", "glucose", "programmed", "type")
    bolus = table.matches("eventtype", "(correction )?bolus|external insulin")
    dose_u[bolus & ~explained] = UNKNOWN
    combo = table.filled("relative") | table.matches("eventtype", "combo bolus")
    square = ~combo & (lasting_min >= _SLOW_MIN) & table.matches("eventtype", ".*bolus|smb")
    square &= ~(table.numbers("carbs") > 0)
    log.add_boluses(t_min, log.once(t_min, dose_u, _ECHO_MIN), None, lasting_min * square)

    # An extended bolus that emulates a temp basal is inside that temp's rate.
    combo &= ~table.matches("isemulatingtempbasal", "true")
    table, t_min, lasting_min = table[combo], t_min[combo], lasting_min[combo]
    share = np.nan_to_num(table.numbers("splitext"), nan=100) / 100
    planned_u = table.numbers("relative") * lasting_min / MIN_PER_H
    planned_u = np.where(np.isnan(planned_u), table.numbers("enteredinsulin") * share, planned_u)
    ran_min = np.minimum(lasting_min, np.diff(t_min, append=np.inf))  # the next one ends it
    given_u = planned_u * ran_min / np.where(lasting_min > 0, lasting_min, np.nan)
    log.add_boluses(t_min, given_u.round(6), None, ran_min)


def _read_carbs(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    carbs_g = table.numbers("carbs")
    log.note("Negative carb entries left out: {}.", (carbs_g < 0).sum())
    carbs_g = log.once(t_min, np.where(carbs_g < 0, np.nan, carbs_g), 2 * _ECHO_MIN)
    log.checked("carbs_g", t_min, carbs_g)
    lasting_min = duration_min(table)
    lasting_min = np.where(lasting_min > MIN_PER_DAY, lasting_min / 60_000, lasting_min)  # AAPS
    slow = (carbs_g > 0) & (lasting_min >= _SLOW_MIN) & ~table.filled("insulin")
    log.add_carbs(t_min[~slow], carbs_g[~slow])
    log.note("Slow meals spread over their duration: {}.", slow.sum())
    for row in np.flatnonzero(slow):
        after_min = np.arange(0, min(lasting_min[row], MIN_PER_DAY), 15.0)
        parts_g = np.full(len(after_min), carbs_g[row] / len(after_min))
        log.add_carbs(t_min[row] + after_min, parts_g)
