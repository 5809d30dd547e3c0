"""From a clinic's files to the dose, through the command, before and after `convert`."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

from dosefit import estimate_dose, read
from dosefit.record.units import MIN_PER_DAY

LOWS = {"recent_lows", "very_low_glucose"}


@pytest.fixture
def dose(dosefit, tmp_path):
    """The answer for a file, which must also be the answer for its plain table."""

    def outline(answer):
        codes = [alert["code"] for alert in answer.get("alerts", ())]
        return answer["status"], answer.get("injections"), codes

    def answer_for(path, *options):
        answer = json.loads(dosefit("dose", path, *options, "--json").out)
        person = options[options.index("--person") :][:2] if "--person" in options else ()
        plain = tmp_path / "plain.csv"
        assert dosefit("convert", path, *person, "--out", plain).status == 0
        others = [option for option in options if option not in ("--study", *person)]
        assert outline(json.loads(dosefit("dose", plain, *others, "--json").out)) == outline(answer)
        return answer

    return answer_for


def units(answer):
    return sum(injection["units"] for injection in answer["injections"])


def alerts(answer):
    return {a["code"]: a["message"] for a in answer["alerts"] if a["code"] != "stale_record"}


@pytest.fixture
def diary(tmp_path):
    """Three weeks of high mornings on 26 U, with one more column."""

    def write(title, usual, lately):
        rows = [
            [f"2025-03-{day:02}", 9 + day % 4 * 0.4, 26, lately if day == 19 else usual]
            for day in range(1, 22)
        ]
        with (tmp_path / "diary.csv").open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([["Date", "Fasting", "Levemir", title], *rows])
        return tmp_path / "diary.csv"

    return write


@pytest.mark.parametrize(
    "column", [("Hours slept", 7.2, 3.4), ("Hypos", "none", "0"), ("Tablets", "yes", "yes")]
)
def test_a_routine_column_lets_the_dose_rise(dose, diary, column):
    answer = dose(diary(*column))
    assert (units(answer) > 26, alerts(answer)) == (True, {})


@pytest.mark.parametrize(
    "column", [("Muuta", "", "kuumetta"), ("Notes", "", "no recent hypos"), ("Cortisone", 40, 10)]
)
def test_unread_words_hold_the_dose_until_they_are_read(dose, diary, column):
    held, free = dose(diary(*column)), dose(diary(*column), "--notes-read")
    assert units(held) == 26 < units(free)
    assert str(column[2]) in alerts(held)["unread_notes"]
    assert f"{units(free):g} U" in alerts(held)["unread_notes"]


@pytest.mark.parametrize("column", [("Sonstiges", "", "2,8 um 3 Uhr"), ("Any hypos?", "N", "Y")])
def test_a_reported_low_cuts_the_dose_although_the_notes_were_read(dose, diary, column):
    answer = dose(diary(*column), "--notes-read")
    assert units(answer) < 26
    assert LOWS & alerts(answer).keys()


def test_every_shared_case_of_reading(shared, dose):
    """test_properties.py checks the range of each dose. This checks what else each case asks."""
    cases = csv.DictReader((shared / "clinic/expected.csv").read_text().splitlines())
    answers = {
        case["file"].removesuffix(".csv"): dose(
            shared / "clinic" / case["file"], *case["options"].split()
        )
        for case in cases
        if case["part"] == "reading"
    }
    for name in ("note-severe-low", "note-low-value", "cell-low-in-brackets", "column-lows"):
        assert "very_low_glucose" in alerts(answers[name])
    for name in ("after-breakfast", "column-sleep", "control-test"):
        assert alerts(answers[name]) == {}
    for name in ("switch-to-xultophy", "soliqua"):
        assert answers[name]["reason"] == "fixed_combination"
    assert "unread_notes" in alerts(answers["note-steroid"])
    assert len(answers["two-missed-evenings"]["injections"]) == 2
    assert [one["time_of_day"] for one in answers["last-am-pm"]["injections"]] == ["22:00"]
    assert [one["insulin"] for one in answers["icodec-start"]["injections"]] == ["icodec"]
    assert answers["clinic"]["target_mmol_l"] == 8


def test_real_injectors_are_refused_no_more_often_than_by_version_0_2(shared):
    """That refused 65 mornings. Only raised ketones are remarks in these records."""
    statuses = Counter()
    for record in map(read, sorted((shared / "data/shanghai/Shanghai_T2DM").iterdir())):
        assert all(remark.text.startswith("Ketones") for remark in record.remarks)
        first_day, last_day = np.floor_divide(record.span_min, MIN_PER_DAY)
        for day in np.arange(first_day, last_day) + 1 if len(record.long_acting_u) else ():
            statuses[estimate_dose(record.until(day * MIN_PER_DAY + 7 * 60)).status] += 1
    assert statuses.total() == 318
    assert statuses["refused"] <= 65
