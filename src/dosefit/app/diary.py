"""Typed entries: which are impossible or unlikely, and the plain table that they make."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Literal

import numpy as np

from dosefit.core.errors import InputError
from dosefit.core.files import spreadsheet_text
from dosefit.dosing import Prescription
from dosefit.dosing.history.fasting import FASTING_HOURS
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.frames import FORMAT_VERSION
from dosefit.record import GlucoseUnit
from dosefit.record.metrics import VERY_HIGH_MMOL_L, is_below
from dosefit.record.units import METER_RANGE_MMOL_L

Kind = Literal["reading", "long_acting", "bolus", "carbs", "low", "note"]
NAMES: dict[Kind, str] = {
    "reading": "Glucose",
    "long_acting": "Long-acting insulin",
    "bolus": "Mealtime insulin",
    "carbs": "Carbs",
    "low": "Low",
    "note": "Note",
}
FASTING, ANY_TIME = "before breakfast", "at another time"
MARKS = {mark: mark.capitalize() for mark in (FASTING, "before dinner", "after a meal", ANY_TIME)}
LOWS = {"hypo": "Felt low, and did not measure", "severe hypo": "Needed someone's help for a low"}
_COLUMNS = {"long_acting": "long_acting_u", "bolus": "bolus_u", "carbs": "carbs_g"}
_DETAIL_COLUMNS = {"reading": "meter_mark", "long_acting": "long_acting_name"}
# For each kind: the most that is possible, and what is queried where there is nothing to go by.
LARGE_DOSE_U = 80
_MOST = {"long_acting": (400, LARGE_DOSE_U), "bolus": (200, 25), "carbs": (1000, 200)}
_RECENT, _OLD, _CLOCK_SLACK = timedelta(28), timedelta(120), timedelta(minutes=15)
_SAME_INJECTION = timedelta(hours=4)


@dataclass(frozen=True)
class Entry:
    time: datetime
    kind: Kind
    amount: float | None = None
    unit: str = ""
    """Of a reading, the unit in which it was typed."""
    detail: str = ""
    """A key of `MARKS` or of `LOWS`, an insulin's name, or a note's words."""

    @property
    def mmol_l(self) -> float:
        return (self.amount or 0) / GlucoseUnit(self.unit).per_mmol_l

    @property
    def meter_word(self) -> str:
        ends = zip(METER_RANGE_MMOL_L, ("LO", "HI"), strict=True)
        return next((word for end, word in ends if abs(self.mmol_l - end) < 1e-6), "")

    @property
    def is_low(self) -> bool:
        return self.kind == "low" or (
            self.kind == "reading" and is_below(np.array([self.mmol_l]))[0]
        )

    def in_words(self, unit: GlucoseUnit) -> str:
        match self.kind:
            case "reading":
                shown = self.meter_word or unit.show(self.mmol_l)
                return ", ".join(filter(None, [shown, self.detail]))
            case "long_acting" if not self.amount:
                return "Not taken"
            case "long_acting" | "bolus":
                return f"{self.amount:g} U {self.detail}".strip()
            case "carbs":
                return f"{self.amount:g} g"
        return LOWS[self.detail] if self.kind == "low" else self.detail


def check(entry: Entry, now: datetime) -> None:
    """Refuses what cannot be so."""
    cause = ""
    if entry.time > now + _CLOCK_SLACK:
        cause = f"{entry.time:%d %B, %H:%M} has not come yet. Check the day and the time."
    elif entry.kind == "reading":
        unit, (least, most) = GlucoseUnit(entry.unit), METER_RANGE_MMOL_L
        if not least - 1e-6 <= entry.mmol_l <= most + 0.01:
            cause = f"a meter shows {unit.number(least)} to {unit.show(most)}, or LO or HI. Is "
            cause += (
                f"{entry.amount:g} in the other unit, or is its decimal point in the wrong place?"
            )
    elif entry.kind in _MOST:
        most = _MOST[entry.kind][0] * _days_between(entry)
        if (entry.amount or 0) > most:
            cause = f"{entry.amount:g} is over the limit of {most}. Look for an extra digit."
    if not (cause or entry.kind != "reading" or entry.is_low):
        cause = _against_its_mark(entry)
    if cause:
        raise InputError("bad_entry", f"{NAMES[entry.kind]}: {cause}")


def is_morning(time: datetime) -> bool:
    return FASTING_HOURS[0] <= time.hour + time.minute / 60 <= FASTING_HOURS[1]


def _against_its_mark(reading: Entry) -> str:
    """A fasting reading at the time of typing would count for nothing, and nobody would know."""
    if not reading.detail:
        return "choose under “When” whether it was before breakfast."
    if reading.detail == FASTING and not is_morning(reading.time):
        hours = "{:02}:00 to {:02}:00".format(*FASTING_HOURS)
        return f"a reading before breakfast counts from {hours}. Give the time of measuring."
    return ""


def queries(
    entry: Entry, others: Sequence[Entry], prescription: Prescription, now: datetime
) -> Iterator[str]:
    """What is unlikely, beside the person's other entries. A low is never put in doubt."""
    near = [o for o in others if o.kind == entry.kind and abs(o.time - entry.time) < _RECENT]
    if now - entry.time > _OLD:
        yield f"{entry.time:%d %B %Y} is {(now - entry.time).days} days ago. Is the date right?"
    if entry.kind == "reading":
        unit, usual = GlucoseUnit(entry.unit), median([o.mmol_l for o in near] or [0])
        if entry.mmol_l > (max(1.6 * usual, usual + 5) if len(near) > 2 else VERY_HIGH_MMOL_L):
            lately = f", and readings have been around {unit.number(usual)}" * (len(near) > 2)
            shown = entry.meter_word or unit.show(entry.mmol_l)
            yield f"{shown} is high{lately}. Is it typed right?"
    elif entry.kind == "long_acting":
        yield from _injection_queries(entry, near, prescription)
    elif entry.kind in _MOST:
        usual = 1.5 * max((o.amount or 0 for o in near), default=0)
        if (entry.amount or 0) > max(usual, _MOST[entry.kind][1] / (1 + (len(near) > 9))):
            words = entry.in_words(GlucoseUnit.MMOL_L)
            yield f"{NAMES[entry.kind]}: {words} is unusually much. Is it typed right?"


def _injection_queries(
    entry: Entry, near: Sequence[Entry], prescription: Prescription
) -> Iterator[str]:
    days, units = _days_between(entry), entry.amount or 0
    within = timedelta(4) if days > 1 else _SAME_INJECTION
    for other in [o for o in near if o.amount != 0 and abs(o.time - entry.time) < within][-1:]:
        yield f"An injection is already entered for {other.time:%d %B, %H:%M}. Is this another?"
    nearest = sorted((o for o in near if o.amount), key=lambda o: abs(o.time - entry.time))
    known_u = [*(o.amount or 0 for o in nearest[:3]), *prescription.current_dose.values()]
    if not units or any(is_near(units, u) for u in known_u):
        return
    if known_u:
        yield f"{units:g} U is far from the usual {known_u[0]:g} U. Is it typed right?"
    elif units > LARGE_DOSE_U * days:
        yield f"{units:g} U is a large dose. Is it typed right?"


def is_near(dose_u: float, usual_u: float) -> bool:
    return abs(dose_u - usual_u) <= max(4, 0.25 * usual_u)


def _days_between(entry: Entry) -> int:
    is_weekly = entry.kind == "long_acting" and long_acting_insulin(entry.detail or None).weekly
    return 7 if is_weekly else 1


def plain_table(entries: Sequence[Entry], unit: GlucoseUnit) -> str:
    """A row for each entry, which the readers take as they take any file."""
    meter = "meter_mg_dl" if unit is GlucoseUnit.MG_DL else "meter_mmol_l"
    rows: list[dict[str, object]] = []
    for number, entry in enumerate(entries, 1):
        row: dict[str, object] = {"time": entry.time.isoformat(), "entry": number}
        if entry.kind == "reading":
            row[meter] = entry.meter_word or round(entry.mmol_l * unit.per_mmol_l, 6)
        elif entry.kind in _COLUMNS:
            row[_COLUMNS[entry.kind]] = entry.amount
        # The time alone makes a reading a fasting one.
        if entry.detail and not (entry.kind == "reading" and entry.detail in (FASTING, ANY_TIME)):
            row[_DETAIL_COLUMNS.get(entry.kind, "remark")] = spreadsheet_text(entry.detail)
        rows.append(row)
    rows[0]["format_version"] = FORMAT_VERSION
    columns = dict.fromkeys(["time", meter, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text := io.StringIO(), columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
