"""Pen injections among Nightscout's treatments. Every uploader writes them in its own way.

Spike sends a long-acting dose as a temp basal whose `absolute` is the units. Juggluco gives the
kind in the notes, and xDrip+ lists the pens in `insulinInjections`, air shots included. AAPS sets
`isBasalInsulin`. Any uploader may name the insulin in `insulinType`, the event type or a short note
("Tresiba 18u"). A longer note about a long-acting insulin leaves the kind unknown.

A temp basal without a name, of 6 U/h or more for 12 h or more and over four times the schedule, is
refused, since it is likely an injection.
"""

import re
from typing import Any

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.readers.json_stream import nested
from dosefit.readers.logs.insulin_kinds import (
    Kind,
    add_injections,
    insulin_in_note,
    is_air_shot,
    kind_of,
    names_an_insulin,
)
from dosefit.readers.logs.log import UNKNOWN, SourceLog
from dosefit.readers.tables.cells import json_number
from dosefit.readers.tables.table import TextTable

Treatment = dict[str, str]
LEFT_OUT = "Deleted entries and priming doses left out: {}."
_NAMING_FIELDS = (
    "insulinInjections", "insulinType", "insulinName", "insulinID", "isBasalInsulin", "notes",
)  # fmt: skip
_AMOUNTS = ("insulin", "absolute", "rate", "percent")
_LEAST_INJECTION_U = 3.0
_NO_NAME = ("", "none", "null", "unknown")
_DOSE_IN_NOTE = r"(?<![\d.,/:])(\d+(?:[.,]\d+)?) ?(?:i?u|ie|units?)\b(?! ?/)"
_ONLY_A_DOSE = r"\s*(?:([^\W\d][\w -]*?)[ :]+(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) +([^\W\d][\w -]*))\s*"


def read_pens(
    table: TextTable, t_min: Floats, log: SourceLog, same_min: float
) -> tuple[Bools, Bools]:
    """Add all but plain boluses. Returns the rows that were read, and those that are no temp."""
    taken, no_temp = np.zeros((2, len(table)), bool)
    by_event = table.each("eventtype", lambda event: _label_in_event(event, log), bool)
    by_event &= table.filled("insulin")
    named = np.flatnonzero(by_event | table.filled(*map(str.lower, _NAMING_FIELDS)))
    wanted = ("eventType", *_NAMING_FIELDS, *_AMOUNTS)
    kept = [index for index, field in enumerate(table.header) if field in wanted]
    fields = table[named].only(kept)
    order = fields.first_copies.argsort(kind="stable")
    rows: list[int] = []
    pens: list[tuple[str, float]] = []
    for alike in np.split(order, np.flatnonzero(np.diff(fields.first_copies[order])) + 1):
        cells = zip(fields.header, fields.row(alike[0]), strict=True) if len(alike) else ()
        treatment, at = {field: text for field, text in cells if text}, named[alike]
        if is_air_shot(_text(treatment, "notes")):
            log.note(LEFT_OUT, len(at))
            taken[at] = True
            continue
        log.check_strength([_text(treatment, "insulinType")])
        found = _listed(treatment) or _single(treatment, log)
        kind = kind_of(found[0][0], log.options) if len(found) == 1 else None
        if kind and kind[0] == "bolus_u" and found[0][1] == json_number(treatment.get("insulin")):
            log.insulin = kind[1] or log.insulin
        elif found:  # plain boluses are read with the others, since a pump may have extended them
            taken[at] = True
            no_temp[at] = _is_sent_as_temp(treatment, log) or not _has_rate(treatment)
            rows += at.repeat(len(found)).tolist()
            pens += found * len(at)
    at, labels = np.array(rows, int), np.array([label for label, _ in pens], object)
    dose_u = np.array([units for _, units in pens])
    add_injections(log, table[at], t_min[at], dose_u, labels, editable=False, same_min=same_min)
    return taken, no_temp


def _text(treatment: dict[str, Any], field: str) -> str:
    text = str(treatment.get(field)).strip()[:200]
    return "" if text.lower() in _NO_NAME else text


def _has_rate(treatment: Treatment) -> bool:
    return not treatment.keys().isdisjoint(("absolute", "rate", "percent"))


def _sent_amount(treatment: Treatment) -> float:
    return json_number(treatment.get("absolute", treatment.get("rate")))


def _listed(treatment: Treatment) -> list[tuple[str, float]]:
    """The name and the units of each pen in xDrip's list, and any rest of the dose as a bolus."""
    total_u, text = json_number(treatment.get("insulin")), treatment.get("insulinInjections", "[]")
    if (listed := nested(text)) is None:
        return [(text, total_u)] if total_u > 0 and text.lower() not in _NO_NAME else []
    objects = [pen for pen in listed if isinstance(pen, dict)] if isinstance(listed, list) else []
    pens = [(_text(pen, "insulin"), json_number(pen.get("units"))) for pen in objects]
    pens = [(name, units) for name, units in pens if name]
    if len(pens) == len(objects) == 1 and np.isnan(pens[0][1]):
        return [(pens[0][0], total_u if total_u >= 0 else UNKNOWN)]
    pens = [(name, UNKNOWN if np.isnan(units) else units) for name, units in pens]
    rest_u = round(total_u - sum(units for _, units in pens), 6)
    return [*pens, ("bolus", rest_u)] if pens and rest_u > 0 else pens


def _label(treatment: Treatment, log: SourceLog) -> str:
    """The most exact of the fields that tell the insulin, or else the person's own label."""
    own = [_text(treatment, field) for field in ("insulinName", "insulinType")]
    flagged = "basal" if _text(treatment, "isBasalInsulin").lower() == "true" else ""
    texts = [*own, flagged, insulin_in_note(_text(treatment, "notes"), log.options)]
    kinds = [(kind, text) for text in texts if text and (kind := kind_of(text, log.options))]
    # A long-acting dose that is taken for a bolus does more harm than the reverse.
    kinds.sort(key=lambda pair: (pair[0][0] != "long_acting_u", pair[0][1] is None))
    by_event = "" if _has_rate(treatment) else _label_in_event(_text(treatment, "eventType"), log)
    by_event = by_event if treatment.get("insulin") else ""
    return kinds[0][1] if kinds else " ".join(own).strip() or texts[-1] or by_event


def _label_in_event(event: str, log: SourceLog) -> str:
    """An event type that means a long-acting dose, if it comes with units and without a rate."""
    return event if _is_long(kind_of(event, log.options)) else ""


def _is_sent_as_temp(treatment: Treatment, log: SourceLog) -> bool:
    """Loops name their pump's insulin on a temp basal too, but that is never a long-acting one."""
    if not treatment.keys() & {"absolute", "rate"}:
        return False
    if _text(treatment, "insulinName") or _text(treatment, "insulinID"):
        return True
    kind, note = kind_of(_text(treatment, "insulinType"), log.options), _text(treatment, "notes")
    # Someone who adds an injection to a pump may lower its rate, and say why.
    if kind is None and _sent_amount(treatment) >= _LEAST_INJECTION_U and names_an_insulin(note):
        kind = kind_of(note, log.options)
    return _is_long(kind)


def _is_long(kind: Kind | None) -> bool:
    return kind is not None and kind[0] == "long_acting_u"


def _single(treatment: Treatment, log: SourceLog) -> list[tuple[str, float]]:
    dose_u = json_number(treatment.get("insulin"))
    if not dose_u > 0 and _is_sent_as_temp(treatment, log):
        return [(_label(treatment, log) or "unnamed", _sent_amount(treatment))]
    if not dose_u > 0 and _has_rate(treatment):
        return []
    label, note = _label(treatment, log), _text(treatment, "notes")
    kind = kind_of(label, log.options)
    if dose_u > 0 and label == note and _amount_in(note) not in (None, dose_u):
        return [("bolus", dose_u), *_single({"notes": note}, log)]
    if dose_u > 0 or not label:
        return [(label, dose_u)] if label else []
    amount_u = _amount_in(note) if label == note else None
    if amount_u is not None or dose_u == 0:
        return [(label, amount_u or 0.0)]
    # Loops name their insulin on everything, and a note may do so without meaning a dose.
    is_a_dose = _is_long(kind) and (label != note or len(note.split()) <= 2)
    on_pen = _text(treatment, "insulinName") or (
        kind and _text(treatment, "insulinType") and insulin_in_note(note, log.options)
    )
    return [(label, UNKNOWN)] if on_pen or is_a_dose else []


def _amount_in(note: str) -> float | None:
    """The dose of a note such as "Lantus 20 U". A note that says more leaves it unknown."""
    found = re.findall(_DOSE_IN_NOTE, note, re.IGNORECASE)
    if not found and (bare := re.fullmatch(_ONLY_A_DOSE, note)):
        found = [bare[2] or bare[3]]
    if not found:
        return None
    return json_number(found[0]) if len(found) == 1 and len(note.split()) <= 3 else UNKNOWN
