"""Typed entries."""

from datetime import timedelta

import pytest
from app.serving import NOW, entry_fields
from hypothesis import given
from hypothesis import strategies as st

from dosefit import InputError
from dosefit.app.clinic import read_files
from dosefit.app.diary import Entry, plain_table
from dosefit.app.pages.form import Form
from dosefit.app.store import File
from dosefit.record import GlucoseUnit


@pytest.fixture
def home(app):
    home = app.add_person()
    for days_ago in range(1, 6):
        app.enter(home, days_ago, reading="8.4", long_acting="20", insulin="Lantus")
    return home


@pytest.mark.parametrize(
    ("entries", "says"),
    [
        ({"reading": "150"}, "in the other unit"),
        ({"reading": "0.5"}, "a meter shows 1.1 to 33.3 mmol/L"),
        ({"reading": "7..2"}, "write a number alone"),
        ({"reading": "nan"}, "write a number alone"),
        ({"reading": "7", "long_acting": "20"}, "has not come yet"),
        ({"bolus": "300"}, "over the limit of 200"),
        (
            {"long_acting": "20", "long_acting_time": "08:00", "insulin": "Fiasp"},
            "no long-acting insulin that is known",
        ),
        ({"reading": "126", "unit": "mg/dL"}, "The unit is now mmol/L"),
        ({"reading": "9", "reading_time": "10:45"}, "counts from 04:00 to 10:00"),
        ({"reading": "9", "mark": ""}, "whether it was before breakfast"),
        ({}, "Nothing is filled in"),
    ],
)
def test_an_impossible_entry_is_refused_with_the_rest_of_its_form(app, home, entries, says):
    answer = app.enter(home, **entries).json()
    assert (says in answer["message"], answer["confirm"]) == (True, None)
    assert len(app.store.entries(1)) == 10


@pytest.mark.parametrize(
    ("days_ago", "entries", "says"),
    [
        (0, {"reading": "18.4"}, "readings have been around 8.4"),
        (6, {"long_acting": "200"}, "far from the usual 20 U"),
        (6, {"long_acting": "2"}, "far from the usual 20 U"),
        (1, {"long_acting": "20"}, "already entered"),
        (0, {"bolus": "60"}, "unusually much"),
        (365, {"reading": "8"}, "Is the date right?"),
    ],
)
def test_an_unlikely_entry_is_saved_only_once_confirmed(app, home, days_ago, entries, says):
    answer = app.enter(home, days_ago, **entries).json()
    assert says in answer["message"]
    assert app.post(f"{home}/diary/check", **entry_fields(days_ago, **entries)).json() == answer
    assert len(app.store.entries(1)) == 10
    app.enter(home, days_ago, **entries, confirmed=answer["confirm"])
    assert len(app.store.entries(1)) == 11


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ({"reading": "3.5", "reading_time": "10:45", "mark": ""}, "recent_lows"),
        ({"reading": "lo"}, "very_low_glucose"),
        ({"low": "hypo"}, "recent_lows"),
        ({"low": "severe hypo"}, "very_low_glucose"),
    ],
)
def test_a_low_is_saved_without_a_question_and_cuts_the_dose(app, home, entries, code):
    assert app.enter(home, **entries).status_code == 200
    advice = app.visit(home).advice
    assert (advice.alerts[0].code, advice.start_u_per_day < 20) == (code, True)


def test_entries_keep_their_meaning_when_the_unit_changes(app):
    home = app.add_person(unit="mg/dL")
    assert "other unit" in app.enter(home, unit="mg/dL", reading="7.2").text
    app.enter(home, 1, unit="mg/dL", reading="LO")
    app.enter(home, unit="mg/dL", reading="126", mark="after a meal")
    shown = app.field(f"{home}/details", "shown")
    app.save(f"{home}/details", shown=shown, name="Ann", diabetes_type=2, unit="mmol/L")
    record = app.clinic.record(app.person(home))
    assert record.meter_mmol_l.values == pytest.approx([1.1, 6.994], abs=1e-3)
    assert len(record.after_meal) == 1
    assert "7.0 mmol/L, after a meal" in app.text(f"{home}/diary")


def test_a_correction_and_a_deletion_reach_the_record_and_lose_nothing(app, home):
    def readings():
        return app.clinic.record(app.person(home)).meter_mmol_l.values.tolist()

    app.save(f"{home}/diary/1", **entry_fields(1, reading="4.8"))
    assert readings() == [8.4] * 4 + [4.8]
    assert app.store.entries(1, "corrected")[1].amount == 8.4
    app.save(f"{home}/diary/11/delete")
    assert readings() == [8.4] * 4
    app.save(f"{home}/diary/11/restore")
    assert readings() == [8.4] * 4 + [4.8]
    other = app.add_person("Bea")
    assert app.post(f"{other}/diary/11/delete").status_code == 409


EMPTY = "none", "nan", "null", "nil", "na", "n/a"
WORDS = st.sampled_from(["missed", "20", "=A1", "-3", "after a meal", "a;b;c;d", "no", '"'])


@given(
    st.lists(st.tuples(st.floats(2.5, 28), st.integers(0, 90), WORDS | st.text()), min_size=1),
    st.sampled_from(GlucoseUnit),
)
def test_the_readers_give_back_what_was_typed(days, unit):
    entries, notes = [], []
    for day, (mmol_l, units, words) in enumerate(days):
        time = NOW + timedelta(day)
        entries.append(Entry(time, "reading", mmol_l * unit.per_mmol_l, unit))
        entries.append(Entry(time, "long_acting", units, detail="Tresiba"))
        note = Form([("note", words)]).text("note")
        if any(map(str.isalnum, note)) and note.lower() not in EMPTY:
            entries.append(Entry(time, "note", detail=note))
            notes.append(note)
    record = read_files([File("diary.csv", plain_table(entries, unit).encode())], "")
    assert not isinstance(record, InputError)
    assert record.meter_mmol_l.values == pytest.approx([day[0] for day in days], abs=1e-5)
    assert record.long_acting_u.values.tolist() == [day[1] for day in days]
    assert len(record.remarks) == len(notes)
