"""The Shanghai T1DM and T2DM workbooks (Zhao et al., Sci Data 10, 35, 2023; CC BY 4.0).

Eleven columns in a fixed order. Pumps hold regular insulin and log a rate only when the schedule
steps; nothing marks their removal. Meals have no size, and injections are free text.
"""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs import basal
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import add_ketones
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import ANY_TEXT
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit, Series
from dosefit.record.units import MIN_PER_H

TIME, CGM, METER, KETONES, FOOD, FOOD_CHINESE, INJECTED, _, BOLUS, BASAL, INTRAVENOUS = range(11)
_TITLES = (
    "date", "cgm.*", "cbg.*", "blood ketone.*", "dietary intake", "饮食|进食量", "insulin dose s c",
    "non insulin.*", "csii bolus.*", "csii basal.*|胰岛素泵基础量.*", "insulin dose i v",
)  # fmt: skip
_HEADER = ("date", "cgm.*", "cbg.*", "insulin dose s c")
_NEXT_STEP_MIN = 6 * MIN_PER_H  # the schedules step at least every 5 h
_PUMP_OFF_MIN = 16 * MIN_PER_H  # longer than a night without any pump entry
_INFUSION_MIN = 4 * MIN_PER_H  # assumed: the workbooks give no rate
_DOSE = re.compile(r"(.*?)(?<![\d./])(\d+(?:\.\d+)?)\s*I?U\b", re.IGNORECASE | re.DOTALL)


def recognises(document: Document) -> bool:
    return header_row(document, *_HEADER) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("shanghai", documents, options, _read)


def _read(document: Document, log: SourceLog) -> None:
    table = table_under(document, header_row(document, *_HEADER) or 0)
    at = table.positions({title: (title, usual) for usual, title in enumerate(_TITLES)})
    for title, index in at.items():
        table.require(index, f"what the data set calls {title.split('.')[0]!r}")
    table = table.only(list(at.values()))
    log.lenient = True
    person = re.match(r"\d{4}(?=_)", PurePath(document.name).name)
    log.person = person.group() if person else None
    table, t_min = log.dated(table, TIME)
    log.note("Rows dropped for lack of a time: {}.", np.isnan(t_min).sum())
    table, t_min = table[~np.isnan(t_min)], t_min[~np.isnan(t_min)]
    for column in (CGM, METER):
        values = table.numbers(column, LOW_AND_HIGH | {ANY_TEXT: np.nan})
        log.add_glucose(t_min, values, GlucoseUnit.MG_DL, meter=column == METER)
    add_ketones(log, table, t_min, KETONES)
    eaten = table.matches(FOOD, ".+") | table.matches(FOOD_CHINESE, ".+")
    log.add_carbs(t_min, np.where(eaten, UNKNOWN, np.nan))
    injected_min, unread_min = _read_injections(table, t_min, log)
    bolus_u = table.numbers(BOLUS, {ANY_TEXT: np.nan}, "i?u")
    log.add_boluses(t_min, bolus_u, table)
    rates = table.numbers(BASAL, {"(?s).*suspend.*": 0.0, ANY_TEXT: UNKNOWN}, "i?u h")
    log.note("Pump rates that are no number, so basal is unknown: {}.", (rates == UNKNOWN).sum())
    infused_min = t_min[table.matches(INTRAVENOUS, r".*\d ?i?u\b.*")]
    log.note("Intravenous insulin infusions left out, having no rate: {}.", len(infused_min))
    pumped = ~np.isnan(rates) | ~np.isnan(bolus_u)
    if not pumped.any():
        return
    log.insulin = "regular"
    written = ~np.isnan(rates)
    logged = basal.steps(t_min[written], np.where(rates == UNKNOWN, np.nan, rates)[written])
    worn = _while_worn(logged, np.sort(t_min[pumped]), injected_min, t_min.max(), log)
    doubtful_min = np.append(infused_min, unread_min)
    log.note("Basal counts as unknown for 4 h after insulin that was left out.", len(doubtful_min))
    log.set_basal(basal.unknown_during(worn, doubtful_min, doubtful_min + _INFUSION_MIN))


def _while_worn(
    logged: Series, pumped_min: Floats, injected_min: Floats, end_min: float, log: SourceLog
) -> Series:
    """End each spell on the pump. Injections outside a spell show that the pump was off."""
    last = np.diff(pumped_min, append=np.inf) > _PUMP_OFF_MIN
    resumed_min = np.append(pumped_min[1:], np.inf)[last]
    steps = [(t, 0.0) for t in injected_min[injected_min < pumped_min[0]][:1]]
    steps += [(t, np.nan) for t in (pumped_min[0], *resumed_min[:-1])]  # until a rate is logged
    steps += zip(logged.t_min, logged.values, strict=True)
    for last_min, next_min in zip(pumped_min[last], resumed_min, strict=True):
        off_min = injected_min[(injected_min > last_min) & (injected_min < next_min)][:1]
        steps += [(t, 0.0) for t in off_min]
        if len(off_min):
            log.note("The pump counts as off from the first injection after its last entry.")
        if min([end_min, *off_min]) - last_min > _NEXT_STEP_MIN:
            steps.append((last_min + 1, np.nan))
            log.note("The pump's removal is not marked: basal is unknown after its last entry.")
    t_min, rates = np.array(steps).T
    return basal.steps(t_min, rates)


def _read_injections(table: TextTable, t_min: Floats, log: SourceLog) -> tuple[Floats, Floats]:
    """Add the injections, and return the times of all of them and of those not understood."""
    injected = np.flatnonzero(table.matches(INJECTED, ".+"))
    rows, labels, dose_u, unread = [], [], [], []
    for row in injected:
        doses = _DOSE.findall(table.texts(INJECTED)[row][:500])
        known = [(name, units) for name, units in doses if kind_of(name, log.options)]
        if not doses or known != doses:
            unread.append(t_min[row])
        rows += [row] * len(known)
        labels += [name for name, _ in known]
        dose_u += [float(units) for _, units in known]
    at = np.array(rows, int)
    add_injections(log, table[at], t_min[at], np.array(dose_u), np.array(labels, object))
    log.add_boluses(np.array(unread), np.full(len(unread), UNKNOWN))
    return np.sort(t_min[injected]), np.array(unread)
