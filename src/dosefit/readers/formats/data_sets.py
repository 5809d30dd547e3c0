"""The public Shanghai and AZT1D records, both under CC BY 4.0.

In Shanghai's, the last pump rate holds until an injection, or the record's end, that comes within 6
h of the last pump entry; otherwise basal is unknown from that entry. From the first injection
before or after a spell on the pump, it is zero. Intravenous insulin has no rate and is left out,
and pump basal is unknown for the next 4 h. Raised ketones are remarks; food and tablets are not.

In AZT1D, basal is unknown before its first entry and in holes of over an hour.
"""

import re
from pathlib import PurePath

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.formats.declared import ExportTable, Heading, TableFormat, only_timed
from dosefit.readers.logs import basal
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import add_ketones
from dosefit.readers.tables.cells import ANY_TEXT
from dosefit.record import GlucoseUnit, Series
from dosefit.record.units import MIN_PER_H

_SHANGHAI_TITLES = {
    "time": "date", "sensor": "cgm.*", "meter": "cbg.*", "ketones": "blood ketone.*",
    "food": "dietary intake", "food in Chinese": "饮食|进食量", "injected": "insulin dose s c",
    "tablets": "non insulin.*", "bolus": "csii bolus.*", "basal": "csii basal.*|胰岛素泵基础量.*",
    "intravenous": "insulin dose i v",
}  # fmt: skip
_SHANGHAI = {
    name: Heading(title, place, f"what the data set calls {title.split('.')[0]!r}")
    for place, (name, title) in enumerate(_SHANGHAI_TITLES.items())
}
_PUMP_MAX_U_PER_H = 15.0
_NEXT_STEP_MIN = 6 * MIN_PER_H  # the schedules step at least every 5 h
_PUMP_OFF_MIN = 16 * MIN_PER_H  # longer than a night without any pump entry
_INFUSION_MIN = 4 * MIN_PER_H  # assumed: the workbooks give no rate
_DOSE = re.compile(r"(.*?)(?<![\d./])(\d+(?:\.\d+)?)\s*I?U\b", re.IGNORECASE | re.DOTALL)


def _read_azt1d(table: ExportTable, log: SourceLog) -> None:
    """Khamesian et al., arXiv:2506.14789.

    Each row repeats the hour's basal rate, which in places has lost its decimal point. Rows are
    repeated, at times with another rate beside the same bolus. `FoodDelivered` is insulin.
    """
    log.lenient = True
    log.person = next(reversed(re.findall(r"Subject ?(\d+)", log.name)), None)
    table, t_min = log.dated(table, "eventdatetime")
    mg_dl = table.numbers("cgm|readings cgm bgm", LOW_AND_HIGH)
    log.add_glucose(t_min, log.once(t_min, mg_dl), GlucoseUnit.MG_DL)
    log.add_boluses(t_min, log.once(t_min, table.numbers("totalbolusinsulindelivered")), table)
    log.expect(table, "carbsize", "carbs")
    log.add_carbs(t_min, log.once(t_min, table.numbers("carbsize")), table)
    log.add_automatic_doses(t_min)  # everyone in the study wore a closed loop
    rates = table.numbers("basal")
    known = ~np.isnan(rates) & ~np.isnan(t_min)
    t_min, rates = t_min[known], rates[known]
    whole = rates == rates.round()
    usual = np.quantile(rates[~whole], 0.999) if (~whole).any() else _PUMP_MAX_U_PER_H
    slipped = whole & (rates > min(_PUMP_MAX_U_PER_H, 2 * usual + 1))
    log.note("Basal rates whose decimal point was restored (825 for 0.825): {}.", slipped.sum())
    rates = np.where(slipped, rates / 1000, rates)
    log.set_basal(basal.changes(basal.segments(t_min, basal.PULSE_MIN, rates, MIN_PER_H)))


def _read_shanghai(table: ExportTable, log: SourceLog) -> None:
    """Zhao et al., Sci Data 10, 35, 2023.

    Pumps hold regular insulin and log a rate only when the schedule steps; nothing marks their
    removal. Meals have no size, and injections are free text.
    """
    log.lenient = True
    person = re.match(r"\d{4}(?=_)", PurePath(log.name).name)
    log.person = person.group() if person else None
    table, t_min = only_timed(*log.dated(table, "time"), log)
    for column in ("sensor", "meter"):
        values = table.numbers(column, LOW_AND_HIGH | {ANY_TEXT: np.nan})
        log.add_glucose(t_min, values, GlucoseUnit.MG_DL, meter=column == "meter")
    add_ketones(log, table, t_min, "ketones")
    eaten = table.matches("food", ".+") | table.matches("food in Chinese", ".+")
    log.add_carbs(t_min, np.where(eaten, UNKNOWN, np.nan))
    injected_min, unread_min = _read_injections(table, t_min, log)
    bolus_u = table.numbers("bolus", {ANY_TEXT: np.nan}, "i?u")
    log.add_boluses(t_min, bolus_u, table)
    rates = table.numbers("basal", {"(?s).*suspend.*": 0.0, ANY_TEXT: UNKNOWN}, "i?u h")
    log.note("Pump rates that are no number, so basal is unknown: {}.", (rates == UNKNOWN).sum())
    infused_min = t_min[table.matches("intravenous", r".*\d ?i?u\b.*")]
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


def _read_injections(table: ExportTable, t_min: Floats, log: SourceLog) -> tuple[Floats, Floats]:
    """Add the injections, and return the times of all of them and of those not understood."""
    injected = np.flatnonzero(table.matches("injected", ".+"))
    rows, labels, dose_u, unread = [], [], [], []
    for row in injected:
        doses = _DOSE.findall(table.texts("injected")[row][:500])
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


SHANGHAI = TableFormat(
    "shanghai", ("date", "cgm.*", "cbg.*", "insulin dose s c"), _SHANGHAI, _read_shanghai
)
AZT1D = TableFormat(
    "azt1d", ("eventdatetime", "basal", "totalbolusinsulindelivered"), {}, _read_azt1d
)
