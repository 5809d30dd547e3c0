"""The patient's page, read as a patient reads it. test_browser.py prints it."""

import math
import random
import re
from dataclasses import replace
from datetime import datetime, timedelta
from html import unescape

import numpy as np
import pytest
from report import sheets
from report.sheets import KINDS, TODAY

from dosefit import InputError, Record, write_sheet
from dosefit.core.results import Refusal
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.dosing.result import DoseResult, PlanStep
from dosefit.readers.inspection import inspect_record
from dosefit.record import GlucoseUnit
from dosefit.record.clock import minute_of_day
from dosefit.report.answers import titration
from dosefit.trial import Morning
from dosefit.trial.strategies.morning import Lows
from dosefit.trial.strategies.tables import Follower, change_by_rows_u, row_array

NUMBER = r"(\d+(?:\.\d+)?)"
RANGES = {
    "any": lambda x: True,
    "over N": lambda x, a: x > a,
    "under N": lambda x, a: x < a,
    "N or more": lambda x, a: x >= a,
    "N or less": lambda x, a: x <= a,
    "N to N": lambda x, a, b: a <= x <= b,
    "N to under N": lambda x, a, b: a <= x < b,
    "over N, up to N": lambda x, a, b: a < x <= b,
}


def change_in(lines, mean):
    """By the one line whose words hold."""
    (change,) = (
        change
        for words, change in lines
        if RANGES[re.sub(NUMBER, "N", words)](mean, *map(float, re.findall(NUMBER, words)))
    )
    return figure(f"add {NUMBER} unit", change, 0) - figure(f"take {NUMBER} units? less", change, 0)


def figure(pattern, text, default=None):
    found = re.search(pattern, text)
    return float(found[1]) if found else default


class Patient:
    """Knows one injection only from the words of the page, and does what they say."""

    def __init__(self, page, position):
        box = unescape(page.html.split('<div class="injection">')[position + 1].split("</div>")[0])
        self.dose_u = figure(f"Start with <b>{NUMBER} units", box)
        self.most_u = figure(f"Never more than {NUMBER} units", box, self.dose_u)
        self.hold = figure(f"Do not add if .* is under {NUMBER}", box, math.inf)
        self.lines = re.findall(r"<td>(.*?)</td><td>(.*?)</td>", box)
        self.by_dinner = "before dinner" in box
        self.mean_days = int(figure(f"over the last {NUMBER} days", box, 1))
        self.once_in = figure(f"at most once in {NUMBER} day", page.text)
        self.pause = figure(f"add nothing to it for {NUMBER} day", page.text, 0)
        self.cuts = re.findall(r"<p>(?:(\d+)\D)?(\d+)[a-z ]*<strong>(\d+)[a-z ]* less", page.html)
        self.every = figure(f"Every {NUMBER} day", page.text)
        end = re.search(r"After (\d+ \w+), add no more", page.text)
        self.last_day = day_of(f"{end[1]} 2026") if end else 0
        self.cut_day, self.had_low = -math.inf, False

    def morning(self, day, readings, injects):
        doses_u = []
        if injects and self.had_low and day - self.cut_day >= self.once_in:
            (by_u,) = (by for a, b, by in self.cuts if int(a or b) <= self.dose_u <= int(b))
            doses_u, self.cut_day = [self.dose_u - int(by_u)], day
        self.had_low &= not injects
        taken = [one for one in readings[-self.mean_days :] if not math.isnan(one)]
        if day % self.every == 0 and taken:
            change_u = change_in(self.lines, round(sum(taken) / len(taken), 6))
            held = min(taken) < self.hold or day - self.cut_day < self.pause or day > self.last_day
            if change_u < 0 or not held:
                doses_u.append(min(max(0, self.dose_u + change_u), self.most_u))
        self.dose_u = min(doses_u, default=self.dose_u)


def day_of(text):
    return (datetime.strptime(text, "%d %B %Y").date() - TODAY).days


@pytest.fixture
def sheet(page):
    def write(people, units="mmol/L", **options):
        write_sheet(page.path, people, units=units, **options)
        return page

    return write


@pytest.mark.parametrize("unit", GlucoseUnit)
@pytest.mark.parametrize("kind", KINDS)
def test_whoever_does_what_the_page_says_takes_a_virtual_persons_doses(kind, unit, sheet):
    result = KINDS[kind]
    page, tables, days = (
        sheet(result, unit.value),
        result.sheet.tables,
        7 if kind == "icodec" else 1,
    )
    due_min = [minute_of_day(table.time_of_day) for table in tables]
    regimen = Regimen(tuple(Injection(minute, 1, "any") for minute in due_min), days)
    assert len(tables) == 1 or "the injection that came last before the low" in page.text
    changes = set()
    for seed in range(20):
        draw, level = random.Random(seed), 4.2 + seed / 3

        def reading(draw=draw, level=level):
            mmol_l = max(3.95, draw.gauss(level, 1))
            # In sixes, every mean is whole, so that the patient has nothing to round.
            shown = round(mmol_l, 1) if unit is GlucoseUnit.MMOL_L else 6 * round(3 * mmol_l)
            return shown if draw.random() < 0.8 else math.nan

        patients = [Patient(page, position) for position in range(len(tables))]
        follower, doses_u = Follower(1, regimen), np.array([[t.start_u for t in tables]]) / days
        follower.hand_out(0, result.sheet, 0)
        fasting, dinner = [reading()], [reading()]
        for day in range(1, result.sheet.valid_days + 15):
            fasting, dinner = [*fasting, reading()], [*dinner, reading()]
            lows_min = [60 * draw.randrange(24) + 30] * (draw.random() < 0.06)
            for low_min in lows_min:
                earlier = [n for n, minute in enumerate(due_min) if minute < low_min]
                patients[max(earlier, default=-1)].had_low = True
            for patient in patients:
                before_u = patient.dose_u
                patient.morning(day, dinner if patient.by_dinner else fasting, day % days == 0)
                changes.add(np.sign(patient.dose_u - before_u))
            morning = Morning(
                day,
                np.array([fasting]) / unit.per_mmol_l,
                doses_u.sum(axis=1),
                np.array([80.0]),
                None,
                injects_today=day % days == 0,
                before_dinner_mmol_l=np.array([dinner]) / unit.per_mmol_l,
                last_doses_u=doses_u,
                new_lows=Lows(np.array([0]), np.array(lows_min)) if lows_min else None,
            )
            doses_u = follower.doses_u(morning)
            assert [p.dose_u for p in patients] == pytest.approx(days * doses_u[0]), (seed, day)
            if not doses_u.all():
                break
    assert changes == ({-1, 0} if kind == "no rise" else {-1, 0, 1})


@pytest.mark.parametrize("unit", GlucoseUnit)
def test_every_reading_has_one_line_which_is_its_rows(unit):
    shown = np.arange(30, 400) / (20 if unit is GlucoseUnit.MMOL_L else 1)
    mmol_l = shown / unit.per_mmol_l
    for seed in range(60):  # a clinic's rows may overlap, or share a threshold
        draw = random.Random(seed)
        above, below = (draw.sample([4.4, 5, 5.5, 7.2, 10], draw.randint(0, 3)) for _ in "ab")
        table = sheets.table(
            [(level, draw.randint(0, 3)) for level in above],
            [(level, -draw.randint(0, 2)) for level in below],
        )
        lines = titration.lines(table, unit)
        expected_u = change_by_rows_u(row_array(table.rows), mmol_l, mmol_l)
        assert [change_in(lines, one) for one in shown] == expected_u.tolist(), lines


def marked(page, row, mark):
    """The days from the visit that have this mark in a row of the diary."""
    cells = re.findall(r"<td([^>]*)>", "".join(re.findall(rf"<th>{row}</th>(.*)", page.html)))
    return [day for day, cell in enumerate(cells) if mark in cell]


def test_the_page_has_brand_dates_and_units_and_no_estimate(sheet):
    page = sheet(KINDS["bedtime"])
    assert "From 2 September 2026 until 30 September 2026" in page.text
    assert "Start with 26 units of Lantus every day at 22:00" in page.text
    assert "26 units would become 23 units" in page.text
    assert marked(page, "Before breakfast", "") == list(range(29))
    assert marked(page, "Units taken", "check") == list(range(3, 29, 3))
    assert not re.search(r"\bU\b|977|966|988|estimate|--", page.text)


def test_a_page_in_mg_dl_has_no_figure_in_mmol_l(sheet):
    text = sheet(KINDS["premix"], "mg/dL").text
    assert all(words in text for words in ("under 70 mg/dL", "under 54 mg/dL", "300 before", "400"))
    assert not re.search(r"mmol|\d\.\d", text)


def test_reviews_beyond_the_diary_are_given_by_date(sheet):
    page = sheet(sheets.result(sheets.table(every_days=14), valid_days=84))
    assert marked(page, "Units taken", "check") == [14, 28]
    assert "From 2 October, write in your own diary. Check on: Oct 14, 28; Nov 11, 25." in page.text


def test_a_weekly_injection_keeps_its_weekday(sheet):
    page = sheet(sheets.result(sheets.ICODEC, next_injection_at=datetime(2026, 9, 5, 22)))
    assert "once a week, on Saturdays at 22:00, from 5 September" in page.text
    assert set(range(29)) - set(marked(page, "Units taken", "none")) == {3, 10, 17, 24}
    assert marked(page, "Units taken", "check") == [10, 17, 24]


def test_a_review_between_weekly_injections_offers_no_box_for_one(sheet):
    page = sheet(sheets.result(sheets.ICODEC.model_copy(update={"every_days": 10})))
    assert marked(page, "Units taken", "check none") == [10, 20]


def test_an_injection_that_was_taken_today_is_not_asked_for_again(sheet):
    page = sheet(sheets.result(*sheets.PREMIX, next_injection_at=datetime(2026, 9, 2, 18)))
    assert "at 07:00, before food, from Thursday 3 September" in page.text
    assert (marked(page, "Units, 07:00", "none"), marked(page, "Units, 18:00", "none")) == ([0], [])


def test_an_insulin_that_was_only_assumed_is_not_named(sheet):
    assert "of your long-acting insulin" in sheet(sheets.result().about(Record())).text


ON_PUMP = PlanStep(
    day=1,
    route="pump",
    dose_u_per_day=26,
    hold_below_mmol_l=6,
    cut_below_mmol_l=3.9,
    cut_to_u_per_day=22,
    instruction="",
)
REFUSED = {"source": "p1.csv", "status": "refused", "method": "robust", "message": "No."}
NO_SHEET = {
    "Your diary ends on 2 September": sheets.result(alerts=["stale_record"]),
    "your prescription differ": sheets.result(alerts=["unlike_prescription"]),
    "a second medicine": DoseResult(**REFUSED, reason="fixed_combination"),
    "No safe dose": Refusal(source="p1.csv", reason="empty_file", message="Empty."),
    "No long-acting insulin is advised": sheets.result(start_u_per_day=0, sheet=None),
    "no table to follow": sheets.result(sheet=None),
    "tried on your pump": sheets.result(plan=[ON_PUMP]),
    "more than the 10 lines": sheets.result(sheets.table([(6 + n, n) for n in range(1, 12)])),
    "weekly injection of 1 September": sheets.result(
        sheets.ICODEC, next_injection_at=datetime(2026, 9, 2, 22) - timedelta(1)
    ),
}


@pytest.mark.parametrize("why", NO_SHEET)
def test_with_nothing_safe_to_follow_the_page_says_why_and_has_no_dose(why, sheet):
    text = sheet(NO_SHEET[why]).text
    assert text.startswith("No dose sheet")
    assert why in text
    assert not re.search("unit|Signed", text)


def test_urgent_alerts_reach_the_patient_with_or_without_a_sheet(sheet):
    for more in ([], ["stale_record"]):
        text = sheet(sheets.result(alerts=["very_low_glucose", "recent_lows", *more])).text
        assert ("dangerously low" in text, "low glucose lately" in text) == (True, False)


def test_the_meters_unit_is_never_guessed(sheet, report, type2):
    with pytest.raises(InputError, match='units="mg/dL"'):
        sheet(KINDS["bedtime"], None)
    assert "Start with" not in report(KINDS["bedtime"]).text
    person = replace(type2, unit=GlucoseUnit.MG_DL), KINDS["bedtime"]
    assert "under 70 mg/dL" in sheet([person], None).text


def test_a_page_names_nobody_unless_asked(sheet):
    result = sheets.result(source="home/Jane Doe.csv")
    assert "Jane" not in sheet(result).html
    assert "Name Jane Doe.csv" in sheet(result, show_names=True).text


def test_only_a_dose_has_a_sheet(sheet, type2):
    with pytest.raises(InputError, match="no sheet"):
        sheet(inspect_record(type2))
