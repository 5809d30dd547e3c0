"""What the patient's one printed page says. It has no estimate, abbreviation or option's name.

Alerts that the patient must act on stand at the top. The diary has room for 30 days, or 15 on a
crowded page, and later reviews are listed by date. A weekly dose is reviewed on its day.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from itertools import groupby
from typing import NamedTuple

from dosefit.core.results import Refusal
from dosefit.dosing.result import DoseResult
from dosefit.dosing.safety import limits
from dosefit.dosing.titration.table import Sheet, TitrationTable
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import GlucoseUnit
from dosefit.record.units import LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report.answers import titration
from dosefit.report.answers.titration import READINGS, can_rise, in_units
from dosefit.report.section import counted

# What one page has room for.
_MOST_LINES, _CUTS_A_ROW, _DAYS_A_ROW, _LONGEST_NAME = 10, 12, 15, 48
_LARGEST_PT, _SMALL_PT = 12.0, 9.5

_ALERTS = {
    "very_low_glucose": "Your glucose has been dangerously low. Tell your nurse or doctor today.",
    "very_high_glucose": "Your glucose has been very high. Tell your nurse or doctor today.",
    "recent_lows": "You have had low glucose lately.",
    "low_mornings": "Your morning readings have been close to a low.",
    "unread_notes": "Have your nurse or doctor read your diary's notes before you use this page.",
    "option_conflict": "Check the name of your insulin with your nurse or doctor before you start.",
    "injections_stopped": "If you have stopped your insulin, ask before you start it again.",
}
_LOWS = "very_low_glucose", "recent_lows", "low_mornings"
_REFUSALS = {
    "fixed_combination": "Your pen holds a second medicine too, which has its own rules.",
    "too_little_glucose": "Your diary has too few readings from before breakfast.",
    "unknown_basal": "Your diary does not show how much insulin you take.",
    "unclear_regimen": "Your diary does not make clear which injections you take.",
    "injections_stopped": "Your diary shows no injections for some days.",
    "on_hold": "Your nurse or doctor has yet to settle what you are to take.",
    "automated_delivery": "Your pump sets its own doses.",
}


class PrintedInjection(NamedTuple):
    dose: str
    insulin: str
    when: str
    heading: str
    lines: Sequence[tuple[str, str]]
    limits: Sequence[str]


class Cuts(NamedTuple):
    label: str
    cells: Sequence[tuple[str, str]]


class DiaryRow(NamedTuple):
    label: str
    marks: Sequence[str]
    """For each day: "check" on a day of review, "none" if nothing is due, both, or neither."""


class PrintedDiary(NamedTuple):
    months: str
    days: Sequence[tuple[str, int]]
    rows: Sequence[DiaryRow]


@dataclass(frozen=True, kw_only=True)
class PatientPage:
    """With `why_none`, it has only that and the alerts."""

    alerts: Sequence[str]
    why_none: str = ""
    period: str = ""
    injections: Sequence[PrintedInjection] = ()
    checks: Sequence[str] = ()
    low: str = ""
    after_low: str = ""
    cuts: Sequence[Cuts] = ()
    call_if: Sequence[str] = ()
    diary: Sequence[PrintedDiary] = ()
    later: str = ""

    @property
    def type_pt(self) -> float:
        """The largest type at which it fits. A test prints pages of every kind to check these."""
        if self.why_none:
            return _LARGEST_PT
        # What each part takes of the page, in thousandths for each point of type.
        texts = " ".join(self.alerts), self.later, self.after_low, *self.checks
        taken = (49.7, 56, 60.7)[len(self.injections) - 1] + 0.02 * sum(map(len, texts))
        taken += bool(self.alerts)
        least_lines = 5 if len(self.injections) == 1 else 3  # the checks stand beside a lone table
        taken += 1.95 * max(least_lines, *(len(one.lines) for one in self.injections))
        taken += 0.025 * max(len(one.insulin + one.when) for one in self.injections)
        taken += 2.6 * sum(math.ceil(len(one.cells) / _CUTS_A_ROW) for one in self.cuts)
        taken += 2.85 * sum(len(part.rows) for part in self.diary)
        return min(_LARGEST_PT, round(1000 / taken, 1))


def is_stale(result: DoseResult) -> bool:
    return any(alert.code == "stale_record" for alert in result.alerts)


def why_none(result: DoseResult | Refusal) -> str:
    """Empty if the result has a sheet that can be followed."""
    if isinstance(result, Refusal) or result.status == "refused":
        return _REFUSALS.get(
            result.reason or "", "No safe dose could be worked out from your diary."
        )
    if is_stale(result):
        ends = f"ends on {_date(result.data_end)}" if result.data_end else "is not up to date"
        return f"Your diary {ends}. A dose needs your readings up to today."
    if any(alert.code == "unlike_prescription" for alert in result.alerts):
        return "Your diary and your prescription differ. Ask which is right."
    if any(alert.code == "later_lows" for alert in result.alerts):
        return "Your diary has a later low that this answer left out. It must be worked out again."
    if result.start_u_per_day == 0:
        return "No long-acting insulin is advised for you now. Go on measuring before breakfast."
    if not (result.sheet and result.today):
        return "This answer has no table to follow. It must be worked out again."
    if result.plan and result.plan[0].route == "pump":
        return "The dose is first to be tried on your pump for a day."
    due = result.next_injection_at.date() if result.next_injection_at else result.today
    if _is_weekly(result) and due < result.today:  # a second one would be a double dose
        return f"Your diary does not show if you took your weekly injection of {_date(due)}."
    lengths = (len(titration.lines(t, GlucoseUnit.MMOL_L)) for t in result.sheet.tables)
    if max(lengths) > _MOST_LINES:
        return f"The clinic's table has more than the {_MOST_LINES} lines that fit on this page."
    return ""


def patient_page(result: DoseResult | Refusal, unit: GlucoseUnit) -> PatientPage:
    codes = {alert.code for alert in getattr(result, "alerts", ())}
    codes -= set([code for code in _LOWS if code in codes][1:])  # the gravest says enough
    alerts = [text for code, text in _ALERTS.items() if code in codes]
    if why := why_none(result):
        return PatientPage(alerts=alerts, why_none=why)
    assert isinstance(result, DoseResult) and result.sheet and result.today
    if result.regimen_from == "pump":
        alerts.append("Stop your pump's background insulin when you take the first injection.")
    dates = _Dates(result, result.sheet, result.today)
    tables = result.sheet.tables
    page = PatientPage(
        alerts=alerts,
        period=f"From {_date(dates.today)} until {_date(dates.last)}",
        injections=[_injection(result, position, dates, unit) for position in range(len(tables))],
        checks=_checks(tables, dates, unit),
        low=f"under {unit.show(LOW_MMOL_L)}",
        after_low=_after_low(tables),
        cuts=_cuts(tables),
        call_if=[
            f"a reading is under {unit.show(VERY_LOW_MMOL_L)}, or you have two lows in a week",
            f"a reading reaches {_high(limits.URGENT_FASTING_MMOL_L, unit)} before breakfast, "
            f"or {_high(limits.URGENT_MMOL_L, unit)} at any time",
            f"you miss {'an injection' if dates.weekly else 'two injections in a week'}, "
            "or take too much",
            "you are ill, cannot eat, start steroids, or are unsure",
        ],
    )
    for parts in (2, 1):  # fewer days to write in are better than print that cannot be read
        diary, later = _diary(tables, dates, parts)
        page = replace(page, diary=diary, later=later)
        if page.type_pt >= _SMALL_PT:
            break
    return page


def _is_weekly(result: DoseResult) -> bool:
    return (result.days_between_injections or 1) > 1


def _high(mmol_l: float, unit: GlucoseUnit) -> str:
    """Such limits are round numbers in mg/dL."""
    mg_dl = round(mmol_l * unit.per_mmol_l, -1)
    return f"{mg_dl:g}" if unit is GlucoseUnit.MG_DL else unit.number(mmol_l)


class _Dates:
    def __init__(self, result: DoseResult, sheet: Sheet, today: date) -> None:
        self.today, self.last = today, today + timedelta(sheet.valid_days)
        self.weekly, self._next_at = _is_weekly(result), result.next_injection_at
        self._several = len(sheet.tables) > 1

    def first(self, table: TitrationTable) -> date:
        """The day on which this injection is next due. Today's may have been taken already."""
        if (next_at := self._next_at) is None:
            return self.today
        at = time.fromisoformat(table.time_of_day) if table.time_of_day else time.max
        is_past = self._several and at < next_at.time().replace(second=0, microsecond=0)
        return max(self.today, next_at.date() + timedelta(is_past))

    def is_review(self, table: TitrationTable, day: date) -> bool:
        # As in a trial, a weekly dose is reviewed on its own weekday, after a whole week on it.
        days = (day - (self.first(table) if self.weekly else self.today)).days
        return days > 0 and days % table.every_days == 0

    def is_injection(self, table: TitrationTable, day: date) -> bool:
        days = (day - self.first(table)).days
        return days >= 0 and not (self.weekly and days % 7)


def _day(day: date) -> str:
    return f"{day.day} {day:%B}"


def _date(day: date) -> str:
    return f"{_day(day)} {day.year}"


def _name(tables: Sequence[TitrationTable], position: int) -> str:
    return tables[position].time_of_day or ("first", "second", "third")[position]


def _injection(
    result: DoseResult, position: int, dates: _Dates, unit: GlucoseUnit
) -> PrintedInjection:
    assert result.sheet
    tables = result.sheet.tables
    table = tables[position]
    first = dates.first(table)
    when = f"at {table.time_of_day}" if table.time_of_day else "at your usual time"
    if dates.weekly:
        when = f"once a week, on {first:%A}s {when}, from {_day(first)}. Never every day."
        when += " If you have had this week's, start next week." * (first == dates.today)
    elif len(tables) > 1 and not table.time_of_day:
        when = f"as the {_name(tables, position)} injection of every day"
    else:
        when = f"every day {when}"
        when += ", before food" * bool(long_acting_insulin(table.insulin).fast_share)
        if first > dates.today:
            when += f", from {first:%A} {_day(first)}"
    is_assumed = result.record and not (result.record.long_acting_insulin or result.brand)
    insulin = result.brand or ("your long-acting insulin" if is_assumed else table.insulin or "")
    bounds = ["Do not raise this dose."]
    if can_rise(table):
        held = "that reading is" if table.readings == 1 else "one of those readings is"
        bounds = [f"Never more than {in_units(table.most_u)}."] if table.most_u else []
        bounds.append(f"Do not add if {held} {titration.hold(table, unit)}.")
    return PrintedInjection(
        in_units(table.start_u or 0),
        textwrap.shorten(insulin, _LONGEST_NAME, placeholder="..."),
        when,
        titration.heading(table, unit),
        titration.lines(table, unit),
        bounds,
    )


def _days_of_each(tables: Sequence[TitrationTable], days: Callable[[TitrationTable], int]) -> str:
    """A clinic's own tables may differ from one injection to the next."""
    each = [counted(days(table), "day") for table in tables]
    if len(set(each)) == 1:
        return each[0]
    return " or ".join(f"{text} ({_name(tables, i)})" for i, text in enumerate(each))


def _readings(tables: Sequence[TitrationTable]) -> list[str]:
    return [words for key, words in READINGS.items() if any(t.reading == key for t in tables)]


def _checks(tables: Sequence[TitrationTable], dates: _Dates, unit: GlucoseUnit) -> list[str]:
    every = _days_of_each(tables, lambda table: table.every_days)
    which = "each" if len(tables) > 1 else "the"
    checks = [
        f"Measure your glucose every day {' and '.join(_readings(tables))}.",
        f"Every {every} (▼ in your diary), find your line in {which} table, and go on with that "
        "dose. With no reading, keep the dose.",
    ]
    if any(table.readings > 1 for table in tables):
        average = "Average: add up the readings, the newest too, and divide by how many there are."
        checks.append(average + " Round it." * (unit is GlucoseUnit.MG_DL))
    if any(map(can_rise, tables)):
        checks.append(f"After {_day(dates.last)}, add no more until your next visit.")
    missed = "call" if dates.weekly else "go on with the next"
    return [*checks, f"If you miss an injection, {missed}. Never take two to catch up."]


def _after_low(tables: Sequence[TitrationTable]) -> str:
    first, *others = tables
    start_u, cut_u = first.start_u or 0, titration.after_low_u(first, first.start_u or 0)
    example = f"{in_units(start_u)} would become {in_units(cut_u)}"
    if others:
        times = first.time_of_day, others[0].time_of_day
        between = " and ".join(map(str, times)) if all(times) else "the first and the second"
        text = "Lower the injection that came last before the low, from its next time on. After a "
        text += f"low between {between}, the {_name(tables, 0)} injection's {example}. "
    else:
        text = f"Lower your dose from the next injection on: {example}. "
    text += f"Do this at most once in {_days_of_each(tables, lambda table: table.every_days)}"
    if any(can_rise(table) and table.pause_days for table in tables):
        text += f", and add nothing to it for {_days_of_each(tables, lambda t: t.pause_days)}"
    return f"{text}. If that day's check gives an even smaller dose, take that."


def _cuts(tables: Sequence[TitrationTable]) -> list[Cuts]:
    """Injections that are cut alike share them."""
    if len({(table.cut_share, table.pen_step_u) for table in tables}) == 1:
        return [Cuts("If you take", _cut_cells(tables, most_rows=2))]
    return [
        Cuts(f"If you take ({_name(tables, position)})", _cut_cells([table], most_rows=1))
        for position, table in enumerate(tables)
    ]


def _cut_cells(tables: Sequence[TitrationTable], most_rows: int) -> list[tuple[str, str]]:
    """For every dose if one row holds them, and else from a little under the first dose up."""
    cuts = titration.cuts(tables[0], max(t.most_u or 2 * (t.start_u or 0) for t in tables))
    amount = in_units if 2 * len(cuts) <= _CUTS_A_ROW else "{:g}".format
    cells = [
        (f"{least_u:g}\N{EN DASH}" * (least_u < most_u) + amount(most_u), f"{amount(by_u)} less")
        for least_u, most_u, by_u in cuts
    ]
    if len(cells) <= _CUTS_A_ROW:
        return cells
    lowest_u = min(table.start_u or 0 for table in tables)
    first = max(0, sum(cut.most_u < lowest_u for cut in cuts) - 3)
    first = min(first, len(cells) - _CUTS_A_ROW + 1)
    kept = cells[first : first + most_rows * _CUTS_A_ROW - 1]
    return kept if kept == cells else [*kept, ("other", "call")]


def _diary(
    tables: Sequence[TitrationTable], dates: _Dates, parts: int
) -> tuple[list[PrintedDiary], str]:
    """The first weeks day by day, and the dates of the reviews that follow."""
    days = [dates.today + timedelta(n) for n in range((dates.last - dates.today).days + 1)]
    shown, later = days[: parts * _DAYS_A_ROW], days[parts * _DAYS_A_ROW :]
    width = math.ceil(len(shown) / math.ceil(len(shown) / _DAYS_A_ROW))

    def mark(table: TitrationTable, day: date) -> str:
        marks = {"check": dates.is_review(table, day), "none": not dates.is_injection(table, day)}
        return " ".join(name for name, applies in marks.items() if applies)

    diary = []
    for first in range(0, len(shown), width):
        part = shown[first : first + width]
        rows = [DiaryRow(words.capitalize(), [""] * len(part)) for words in _readings(tables)]
        for position, table in enumerate(tables):
            label = f"Units, {_name(tables, position)}" if len(tables) > 1 else "Units taken"
            rows.append(DiaryRow(label, [mark(table, day) for day in part]))
        months = " / ".join(dict.fromkeys(f"{day:%b}" for day in part))
        diary.append(PrintedDiary(months, [(f"{day:%a}", day.day) for day in part], rows))
    if not later:
        return diary, ""
    text = f"From {_day(later[0])}, write in your own diary."
    if len({table.every_days for table in tables}) > 1:
        every = _days_of_each(tables, lambda table: table.every_days)
        return diary, f"{text} Go on checking every {every}."
    reviews = _by_month(day for day in later if dates.is_review(tables[0], day))
    return diary, f"{text} Check on: {reviews}." if reviews else text


def _by_month(days: Iterable[date]) -> str:
    months = groupby(days, lambda day: f"{day:%b}")
    return "; ".join(f"{name} {', '.join(str(d.day) for d in same)}" for name, same in months)
