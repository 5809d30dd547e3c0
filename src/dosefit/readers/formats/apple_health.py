"""Apple Health's export.xml, which runs to gigabytes of steps and heart rates.

The few kinds of record that matter are picked out of the stream by their type. An XML parser would
build every other record too, and would refuse the whole file for a fault in any of them.

Entries that several apps copied count once, and marks for meals are kept. Basal insulin is a pump's
if it lasts or comes more than six times a day, and else an injection.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.entries import is_sparse
from dosefit.readers.logs.insulin_kinds import add_injections
from dosefit.readers.logs.log import UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import Mark, add_meal_marks
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.search import TextRows, table_of
from dosefit.readers.tables.table import TextTable
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_WANTED = "QuantityTypeIdentifier(?:BloodGlucose|InsulinDelivery|DietaryCarbohydrates)"
_ATTRIBUTES = ("type", "sourceName", "unit", "startDate", "endDate", "value")
_METADATA = ("HKInsulinDeliveryReason", "HKWasUserEntered", "HKBloodGlucoseMealTime")
_ATTRIBUTE = "|".join(f'{name}="([^"]*+)"' for name in _ATTRIBUTES)
_ENTRY = "|".join(f'(?=[^<>]*?key="{key}")[^<>]*?value="([^"]*+)"' for key in _METADATA)
_RECORD = re.compile(
    rf'<Record(?! type="HK(?!{_WANTED}))(?:\s++(?:{_ATTRIBUTE}|\w++="[^"]*+"))+'
    rf"\s*+(?:>(?:\s*+<MetadataEntry(?:{_ENTRY})?[^<]*+)*)?"
)
_BLOCK, _LONGEST_RECORD = 1 << 20, 1 << 18
_MEAL_TIMES = {"1": Mark.BEFORE_MEAL.value, "2": Mark.AFTER_MEAL.value}
_GRAMS = {"g": 1.0, "mg": 0.001, "kg": 1000.0, "oz": 28.35}
_SLOW_MIN, _PEN_MIN, _MOST_INJECTIONS_A_DAY = 30.0, 2.0, 6


def recognises(document: Document) -> bool:
    return re.search(r"<(!DOCTYPE )?HealthData\b", document.start[:2000]) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    """One log for each app or device, since they copy each other's entries."""
    logs = []
    for document in documents:
        table = table_of(document.name, (*_ATTRIBUTES, *_METADATA), _records(document))
        sources = table.texts("sourcename")
        for source in dict.fromkeys(sources) or [""]:
            logs.append(SourceLog(document.name, options, format="apple-health"))
            _read(table[sources == source], logs[-1])
    return logs


def _records(document: Document) -> Iterator[TextRows]:
    with document.opened() as stream:
        rest, ended = "", False
        while not ended:
            block = stream.read(_BLOCK)
            text, ended = rest + block, not block
            cut = len(text) if ended else max(text.rfind("<Record"), len(text) - _LONGEST_RECORD, 0)
            yield _RECORD.findall(text, 0, cut)
            rest = text[cut:]
    if "</HealthData" not in text:
        raise InputError("unreadable_file", f"{document.name} is cut short. Export it again.")


def _read(table: TextTable, log: SourceLog) -> None:
    table, t_min = log.dated(table[table.matches("type", f"(?i)hk{_WANTED}")], "startdate")
    values = table.numbers("value")
    glucose = table.matches("type", ".*bloodglucose")
    typed = table.matches("hkwasuserentered", "1|true")
    typed |= is_sparse(t_min[glucose & ~typed])
    for meter, rows in ((False, glucose & ~typed), (True, glucose & typed)):
        log.add_glucose_with_units(table[rows], t_min[rows], values[rows], meter)
    meal_time = table.each("hkbloodglucosemealtime", lambda code: _MEAL_TIMES.get(code, 0), int)
    add_meal_marks(log, t_min, meal_time)
    food = table.matches("type", ".*dietarycarbohydrates")
    grams = table[food].each("unit", lambda unit: _GRAMS.get(unit, np.nan), float)
    log.add_carbs(t_min[food], np.nan_to_num(values[food] * grams, nan=UNKNOWN), table[food])
    insulin = table.matches("type", ".*insulindelivery")
    _read_insulin(table[insulin], t_min[insulin], np.nan_to_num(values[insulin], nan=UNKNOWN), log)


def _read_insulin(table: TextTable, t_min: Floats, dose_u: Floats, log: SourceLog) -> None:
    """Reason 1 is basal: a pump's if it lasts or comes all day long, and else an injection."""
    lasting_min = np.nan_to_num(log.times(table, "enddate") - t_min).clip(0)
    is_basal, is_bolus = (table.matches("hkinsulindeliveryreason", f"{n}( 0)?") for n in (1, 2))
    slow_min = np.where(lasting_min >= _SLOW_MIN, lasting_min, 0)
    log.add_boluses(t_min, np.where(is_bolus, dose_u, np.nan), table, slow_min * is_bolus)
    brief = is_basal & ((lasting_min == 0) | ((lasting_min <= _PEN_MIN) & (dose_u >= 1)))
    days = len(np.unique(t_min[brief] // MIN_PER_DAY))
    pulsed = brief & (brief.sum() > _MOST_INJECTIONS_A_DAY * days) & np.isfinite(dose_u + t_min)
    injected = (brief & ~pulsed) | ~(is_basal | is_bolus)
    labels = np.where(is_basal, "basal", "").astype(object)
    add_injections(log, table, t_min, np.where(injected, dose_u, np.nan), labels, editable=False)
    pumped = is_basal & ~brief & np.isfinite(dose_u + t_min)
    looping = table.each("sourcename", schedules.names_a_loop, bool)
    log.add_automatic_doses(t_min[(pumped | pulsed) & looping])
    rates = dose_u[pumped] / lasting_min[pumped] * MIN_PER_H
    delivered = basal.segments(t_min[pumped], lasting_min[pumped], rates, bridge_min=1)
    log.set_basal(basal.overlay(delivered, basal.pulses(t_min[pulsed], dose_u[pulsed])))
