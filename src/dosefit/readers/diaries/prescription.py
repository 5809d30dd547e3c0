"""The columns that say what was prescribed for a person, and not what happened on a day."""

import re
from collections.abc import Callable, Mapping
from datetime import date

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.readers.diaries.columns import ColumnRoles
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.tables.cells import evident_unit, number, unit_in, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.clock import clock_time
from dosefit.record.units import KG_PER_LB, LOW_MMOL_L

_IN_UNITS = "(i?u|units?)?"
_WEIGHT = r"(baseline|body)*(weight|wt|gewicht|peso|poids|体重)(in)?(kgs?|lbs?|pounds)?"
_TARGET = (
    r"(individual|personal|fasting|nuchtern|glucose|bg|f[bp]g)*"
    r"(target|goal|ziel(wert)?|objetivo|cible)(fasting|glucose|bg|f[bp]g|range)*(mmoll?|mg(dl)?)?"
)
_SINCE = r"((current)?dose|prescribed)?since|prescribedon|prescriptiondate"
_GLUCOSE_UNIT = "mmol( l)?|mg( dl)?"
_LIKELY_POUNDS = 130
_DOSE = r"(\d\d?:\d\d) ?= ?(\d+(?:\.\d+)?) ?(?:i?u|units?)?"


def key_of(title: str) -> str | None:
    name = words(title[:200]).replace(" ", "")
    return next((key for key, (pattern, _, _) in KEYS.items() if re.fullmatch(pattern, name)), None)


def read_prescribed(table: TextTable, columns: ColumnRoles, t_min: Floats, log: SourceLog) -> None:
    """The latest value of each. Any cell that cannot be read is refused."""
    latest_first = np.fmax(t_min, 0).argsort(kind="stable")[::-1]
    for index in columns.of(*KEYS):
        _, parse, example = KEYS[columns[index]]
        texts, title = table.texts(index), table.title(index)
        rows = latest_first[table.filled(index)[latest_first]]
        for text in reversed(dict.fromkeys(texts[rows].tolist())):
            try:
                log.prescribed[columns[index]] = parse(text.strip(), title, log)
            except (ValueError, InputError):
                cause = f"{text[:40]!r} under {title!r} cannot be read."
                remedy = f"Write it like {example}, or give `columns` 'ignore={title}'."
                raise table.error(texts == text, "bad_number", f"{cause} {remedy}") from None
    if isinstance(visit := log.prescribed.get("next_visit_days"), date):
        days = (visit - log.clock.to_datetime(np.nanmax(t_min)).date()).days
        del log.prescribed["next_visit_days"]
        log.prescribed |= {"next_visit_days": days} if days > 0 else {}


def written(prescribed: Mapping[str, object]) -> dict[str, str]:
    """The cells that `read_prescribed` turns back into these values."""
    return {
        key: ", ".join(f"{at}={units:g}" for at, units in value.items())
        if isinstance(value, dict)
        else str(value)
        for key, value in prescribed.items()
    }


def _within(value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise ValueError(value)
    return round(value, 6)


def _weight_kg(text: str, title: str, log: SourceLog) -> float:
    value = number(text, "kgs?|lbs?|pounds")
    unit = re.search("kg|lb|pound", f"{text} {title}".lower())
    if not unit and log.unit is GlucoseUnit.MG_DL and value > _LIKELY_POUNDS:
        raise ValueError(text)
    log.notes["The weight has no unit, and is read as kg."] = int(not unit)
    return _within(value * (KG_PER_LB if unit and unit[0] != "kg" else 1), 10, 400)


def _target_mmol_l(text: str, title: str, log: SourceLog) -> float:
    ends = [number(end, _GLUCOSE_UNIT) for end in re.split("-|\u2013| to ", text, maxsplit=1)]
    unit = unit_in(text) or unit_in(title) or evident_unit(np.array(ends))
    log.notes["The target is a range, and its middle is used."] = len(ends) - 1
    return _within(sum(ends) / len(ends) / unit.per_mmol_l, LOW_MMOL_L, 20)


def _doses_u(text: str, title: str, log: SourceLog) -> dict[str, float]:
    doses_u = {}
    for part in re.split(r"[,;]\s*|\s+(?=\d\d?:)", text.lower()):
        found = re.fullmatch(_DOSE, part)
        if not found or clock_time(found[1]) in doses_u:
            raise ValueError(text)
        units = float(found[2])  # a dose of 0 is kept, and puts the prescription on hold
        doses_u[clock_time(found[1])] = _within(units, 0.5, 1400) if units else 0.0
    return doses_u


def _date(text: str, title: str, log: SourceLog) -> date:
    own = SourceLog(log.name, log.options, format=log.format, date_order=log.date_order)
    cell = TextTable(log.name, (), (), np.ones(1, int)).with_column(0, np.array([text], object))
    t_min = own.times(cell, 0)[0]
    return own.clock.to_datetime(t_min).date()


def _units(text: str, title: str, log: SourceLog) -> float:
    return _within(number(text, _IN_UNITS), 0.5, 2800)


def _days(text: str, title: str, log: SourceLog) -> int | date:
    if re.search(r"\d{4}|\d\D\d+\D\d", text):
        return _date(text, title, log)
    return round(_within(number(text, "d|days?"), 1, 366))


KEYS: dict[str, tuple[str, Callable[[str, str, SourceLog], object], str]] = {
    "weight_kg": (_WEIGHT, _weight_kg, "82 kg or 180 lb"),
    "target_mmol_l": (_TARGET, _target_mmol_l, "6.5 mmol/L or 120 mg/dL"),
    "current_dose": (rf"currentdoses?{_IN_UNITS}", _doses_u, "22:00=30 or 07:00=20, 18:00=16"),
    "since": (_SINCE, _date, "2024-05-14"),
    "most_u": (rf"(most|(max(imum)?|highest)dose){_IN_UNITS}", _units, "60"),
    "max_step_u": (rf"(max(imum)?|highest|largest)step{_IN_UNITS}", _units, "4"),
    "next_visit_days": (r"nextvisit(in)?(days|date)?", _days, "28"),
}
"""For each column, a pattern for its header's `words` run together, its parser and an example."""
