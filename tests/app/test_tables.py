"""What the prescription columns of an imported table do."""

import io
import json
import zipfile
from datetime import timedelta
from functools import partial

import pytest
from app.serving import NOW, TODAY, confirmed

HOME = "/people/1"


def imported(app, ends_days_ago=0, insulin="Lantus", units=20, **columns):
    """A table of two people with no injections. Returns what its preview said."""
    columns = {"Insulin type": insulin, "Current dose": f"22:00={units}"} | columns
    days = [TODAY - timedelta(ends_days_ago + ago) for ago in range(28, -1, -1)]
    cells = ",".join(map(str, columns.values()))
    rows = (f"{name},{day},9.{day.day % 5},{cells}" for name in "AB" for day in days)
    content = "\n".join([f"Patient,Date,Fasting (mmol/L),{','.join(columns)}", *rows])
    said = app.text(preview := app.upload("/import", content))
    app.keep(preview, diabetes_type=2)
    return said


def a_month_after(app, decision, **columns):
    app.now = NOW - timedelta(28)
    imported(app, 28, **columns)
    assert app.decide(HOME, decision, reason="Agreed").status_code == 200
    app.now = NOW
    return app.visit(HOME).prescription


def test_tables_are_the_prescription_until_it_has_a_dose(app):
    a_month_after(app, "no_sheet", Target=7, **{"Current dose": ""})
    assert "makes their prescription Lantus, 60 U at 22:00" in imported(app, units=60)
    advice = app.visit(HOME).advice
    assert (advice.usual_u_per_day, advice.target_mmol_l) == (60, 7)
    app.save(f"{HOME}/files/3", remove="yes")
    assert app.visit(HOME).prescription.current_dose == {}
    app.prescribe(HOME, insulin="Lantus", time_0="22:00", units_0="20")
    assert "stays as it is" in confirmed(partial(app.post, f"{HOME}/files/1", remove="yes"))


@pytest.mark.parametrize(
    ("decision", "table"),
    [
        ("accept", {"units": 30}),
        ("accept", {"units": 20}),  # as before, so the sheet may never have been followed
        ("accept", {"units": 24, "insulin": "Toujeo"}),
        ("accept", {"units": 24, "Target": 8}),
        ("accept", {"units": 24, "Weight (kg)": 70}),
        ("accept", {"units": 26, "ends_days_ago": 90}),
        ("no_sheet", {"units": 60, "ends_days_ago": 90}),
        ("no_sheet", {"units": 41}),
        ("accept", {"units": 24, "Since": TODAY - timedelta(1)}),
        ("accept", {"units": 0}),
        ("no_sheet", {"units": 140, "insulin": "Awiqli"}),
        ("stop", {"units": 20}),
    ],
)
def test_a_table_that_differs_changes_nothing_and_holds_the_advice(app, decision, table):
    before = a_month_after(app, decision, **{"Weight (kg)": 90})
    assert "It differs from their prescription" in imported(app, **table)
    visit = app.visit(HOME)
    assert (visit.prescription, visit.advice.reason) == (before, "on_hold")
    assert "An imported table differs" in app.checked()
    assert "Is this form right" in confirmed(partial(app.prescribe, HOME))
    assert "An imported table" not in app.text(HOME)


def test_a_table_that_agrees_holds_nothing(app):
    a_month_after(app, "accept", Target=6, **{"Weight (kg)": 90})
    typed = {"insulin": "Lantus", "time_0": "22:00", "units_0": "24", "weight": "90"}
    app.prescribe(HOME, **typed, target="7")
    imported(app, units=24, Target=6, **{"Weight (kg)": 91})
    confirmed(partial(app.decide, HOME))
    imported(app, units=24, Target=6)  # from before today's visit
    advice = app.visit(HOME).advice
    assert (advice.reason, advice.target_mmol_l) == (None, 7)


def test_neither_withdrawing_nor_stopping_settles_a_table(app):
    a_month_after(app, "accept")
    imported(app, units=8)
    confirmed(partial(app.post, f"{HOME}/decisions/1/withdraw"))
    assert "It has Lantus, 8 U" in app.text(HOME)
    assert app.decide(HOME, "stop", reason="Unclear").status_code == 200
    assert "It has Lantus, 8 U" in app.visit(HOME).advice.message


def test_every_table_that_differs_is_shown_until_it_is_settled(app):
    a_month_after(app, "accept")
    imported(app, units=24, **{"Max dose": 48})
    imported(app, units=30)
    for said in app.text(HOME), confirmed(partial(app.prescribe, HOME)):
        assert "30 U at 22:00. An earlier one has Lantus, 24 U at 22:00, at most 48 U." in said


def test_a_later_table_does_not_move_a_weekly_injection(app):
    wednesday = TODAY - timedelta(58)
    a_month_after(app, "no_sheet", insulin="Awiqli", units=140, Since=wednesday)
    imported(app, insulin="Awiqli", units=140, Since=wednesday + timedelta(2))
    assert f"{app.visit(HOME).advice.next_injection_at:%A}" == "Wednesday"


def test_a_first_table_with_a_dose_of_0_keeps_the_readings_and_gives_no_dose(app):
    imported(app, units=0)
    advice = app.visit(HOME).advice
    assert (advice.reason, len(advice.record.meter_mmol_l)) == ("on_hold", 29)
    typed = {"insulin": "Lantus", "time_0": "22:00", "units_0": "20"}
    assert "a dose of 0 U" in confirmed(partial(app.prescribe, HOME, **typed))
    assert app.visit(HOME).advice.usual_u_per_day == 20


def test_a_weekly_dose_without_a_date_gets_no_weekday(app):
    imported(app, insulin="Awiqli", units=140)
    assert app.visit(HOME).advice.reason == "weekly_insulin"
    assert "“Taken since” in the prescription" in app.text(HOME)


@pytest.mark.parametrize(("decision", "says"), [("stop", "was stopped"), ("accept", "differs")])
def test_an_export_gives_no_dose_where_the_page_gives_none(app, dosefit, tmp_path, decision, says):
    a_month_after(app, decision)
    if decision == "accept":
        imported(app, units=8)
    zipfile.ZipFile(io.BytesIO(app.get(f"{HOME}/export").content)).extractall(out := tmp_path / "x")
    told = "--prescription", out / "prescription.toml"
    answer = json.loads(dosefit("dose", out, *told, "--today", TODAY, "--json").out)
    assert (answer["reason"], says in answer["message"]) == ("on_hold", True)
