"""From advice to a prescription and its sheet, and on to the next visit."""

from datetime import timedelta
from functools import partial

import pytest
from app.serving import TODAY, codes, confirmed, diary, on_paper, table

from dosefit import __version__

CHANGE = {"decision": "change", "reason": "Frail", "may_rise": "on"}


def test_accepted_advice_becomes_the_prescription_and_is_kept(app):
    home = app.with_diary()
    advice = app.visit(home).advice
    app.decide(home)
    visit = app.visit(home)
    assert visit.prescription.current_dose == {"22:00": advice.start_u_per_day} != {"22:00": 20}
    assert (visit.prescription.since, visit.prescription.insulin) == (TODAY, "Lantus")
    assert visit.last_decision.advice_result == advice
    assert visit.last_decision.dosefit_version == __version__
    assert "Accept the advice" not in app.text(home)
    assert "Seen today" in app.checked()
    app.save(f"{home}/decisions/1/withdraw")
    assert app.visit(home).advice == advice
    assert "Do not follow its sheet" in app.text(f"{home}/decisions/1")
    assert app.post(f"{home}/decisions/1/withdraw").status_code == 409


@pytest.mark.parametrize(
    ("weeks_u", "allowed"),
    [
        ((24, 26, 28, 30), True),
        ((24, 21, 21, 21), True),
        ((24, 28, 34, 70), False),  # over the sheet's highest dose
        ((30, 30, 30, 30), False),  # from the first night, before any review
        ((4, 4, 4, 4), False),
    ],
)
def test_the_next_visit_starts_from_the_diary_only_within_the_sheets_reach(app, weeks_u, allowed):
    home = app.with_diary(diary(ends_days_ago=28))
    app.now -= timedelta(28)
    app.decide(home)
    assert app.visit(home).prescription.current_dose == {"22:00": 24}
    app.now += timedelta(28)
    for week, units in enumerate(weeks_u):
        app.keep(app.upload(f"{home}/files", diary([9.4] * 8, units, 21 - 7 * week)))
    app.decide(home, "no_sheet")
    assert "The visit is recorded" in app.text(home)
    assert app.visit(home).in_force.id == 1
    app.now += timedelta(1)
    visit = app.visit(home)
    assert ("unlike_prescription" not in codes(visit)) == allowed
    assert visit.advice.usual_u_per_day == (weeks_u[-1] if allowed else 24)
    assert app.decide(home).status_code == (200 if allowed else 422)


def test_a_changed_dose_is_the_prescription_and_starts_the_sheet(app):
    home = app.with_diary()
    advised = app.visit(home).advice.sheet.tables[0]
    app.decide(home, dose_0="18", **CHANGE)
    visit = app.visit(home)
    sheet = visit.last_decision.decided_result.sheet.tables[0]
    assert visit.prescription.current_dose == {"22:00": 18}
    assert 0 < sheet.most_u - 18 < advised.most_u - advised.start_u
    assert "Start with 18 units" in app.text(f"{home}/decisions/1")


def test_more_than_is_advised_needs_a_second_look_and_a_slip_is_refused(app):
    home = app.with_diary()
    for dose, says in (("240", "Look for a slip"), ("22.5", "steps of 1 U"), ("", "fill this in")):
        assert says in app.decide(home, dose_0=dose, **CHANGE).json()["message"]
    assert "Reason" in app.decide(home, "change", dose_0="18").json()["message"]
    token = app.decide(home, dose_0="30", **CHANGE).json()["confirm"]
    assert app.decide(home, dose_0="32", confirmed=token, **CHANGE).status_code == 422
    app.prescribe(home, most_u="28")
    assert "highest dose" in app.decide(home, dose_0="30", confirmed=token, **CHANGE).text
    assert not app.store.decisions(1)
    token = app.decide(home, dose_0="28", **CHANGE).json()["confirm"]
    assert app.decide(home, dose_0="28", confirmed=token, **CHANGE).status_code == 200


def test_an_old_diary_or_an_assumed_time_cannot_be_prescribed(app):
    old = app.with_diary(diary(ends_days_ago=10))
    rows = (f"{TODAY - timedelta(n)},9.5,{20 if n else ''}" for n in range(12))
    untimed = app.with_diary("\n".join(["Date,Fasting,Lantus", *rows]), name="Bea")
    for home in (old, untimed):
        assert "Accept the advice" not in app.text(home)
        assert app.decide(home).status_code == 422
    app.prescribe(untimed, time_0="08:00")
    app.decide(untimed)
    assert list(app.visit(untimed).prescription.current_dose) == ["08:00"]


def test_the_prescription_queries_an_unlikely_dose_and_carries_none_over(app):
    home = on_paper(app)
    app.prescribe(home, insulin="Awiqli", time_0="22:00", new_to_insulin="on")
    app.decide(home)
    assert app.visit(home).prescription.current_dose == {"22:00": 70}
    refused = app.prescribe(home, insulin="Lantus", time_0="22:00", units_0="70").json()
    assert ("its units cannot stay" in refused["message"], refused["confirm"]) == (True, None)
    app.save(f"{home}/decisions/1/withdraw")
    app.prescribe(home, insulin="Awiqli", time_0="22:00", units_0="70", since=TODAY)
    for insulin, units, says in (
        ("Lantus", "69", "69 U a day is far from the 10 U"),
        ("Lantus", "10", "has no new day"),
        ("NovoMix 30", "10", "The insulin changes"),
    ):
        typed = {"insulin": insulin, "time_0": "22:00", "units_0": units}
        assert says in confirmed(partial(app.prescribe, home, **typed))


def test_insulin_that_was_stopped_is_not_advised_again(app):
    home = app.with_diary()
    confirmed(partial(app.decide, home, dose_0="0", **CHANGE))
    assert "Basal insulin is stopped" in app.text(home)
    app.now += timedelta(1)
    app.enter(home, -1, reading="2.8")
    assert f"stopped on {TODAY}" in app.text(home)
    assert app.decide(home).status_code == 422
    assert "Dangerously low glucose. No dose. Basal insulin was stopped" in app.checked()
    said = app.prescribe(home, time_0="22:00", units_0="70").json()["message"]
    assert "far from the 20 U" in said


def test_a_sheet_is_not_offered_for_printing_after_a_change_or_past_its_days(app):
    home = app.with_diary()
    app.decide(home)
    app.now += timedelta(60)
    assert "Print the sheet" not in app.text(f"{home}/decisions/1")
    app.now -= timedelta(60)
    assert "Print the sheet" in app.text(f"{home}/decisions/1")
    app.prescribe(home, insulin="Lantus", time_0="22:00", units_0="24", most_u="24")
    assert "Print the sheet" not in app.text(f"{home}/decisions/1")
    app.enter(home, reading="2.8", reading_time="10:30")
    assert "dangerously low: 2.8" in app.text(f"{home}/decisions/1")


def test_insulin_can_be_stopped_without_a_sheet_and_restarts_only_at_a_first_or_a_given_dose(app):
    home = app.with_diary(diary(units=40))
    lantus = {"insulin": "Lantus", "time_0": "22:00"}
    confirmed(partial(app.prescribe, home, **lantus, units_0="20"))
    assert app.decide(home).status_code == 422
    assert app.decide(home, "stop", reason="Kidney injury").status_code == 200
    assert "No long-acting insulin is advised" in app.text(f"{home}/decisions/1")
    app.prescribe(home, **lantus, new_to_insulin="on")
    app.now += timedelta(6)
    assert app.visit(on_paper(app, 0, -6, home)).advice.reason == "on_hold"
    app.now += timedelta(22)
    assert app.visit(on_paper(app, -7, -28, home)).advice.start_u_per_day < 15
    said = confirmed(partial(app.prescribe, home, **lantus, units_0="70", since=app.now.date()))
    assert f"stopped on {TODAY}" in said
    assert "far from" in said


def test_a_dose_that_was_held_down_does_not_rise_unasked_and_can_be_withdrawn(app):
    home = app.with_diary(diary(units=40))
    app.decide(home, "change", dose_0="36", reason="Renal failure")
    app.prescribe(home, insulin="Lantus", time_0="22:00", units_0="36", weight="90")
    assert "36 U at most: “Renal failure”" in confirmed(partial(app.decide, home))
    for number in (2, 1):
        app.save(f"{home}/decisions/{number}/withdraw")
    visit = app.visit(home)
    assert (visit.prescription.stated()["weight_kg"], visit.courses) == (90, [])


def test_in_type_1_missed_basal_and_notes_reach_the_worklist_and_the_overview(app):
    home = app.with_diary(diary(ends_days_ago=3), diabetes_type=1)
    app.enter(home, 1, reading="13", long_acting="0", note="Vomiting")
    app.enter(home, reading="13")
    assert "Hours without basal insulin. Unread notes." in app.checked()
    assert all(words in app.text(home) for words in ("ketones", "Vomiting"))
    app.save(f"{home}/notes", shown=app.field(home, "shown"))
    assert "Unread notes" not in app.checked()


def test_a_note_that_comes_after_the_reading_is_unread_whatever_its_day(app):
    home = app.with_diary()
    app.enter(home, note="Went for a walk")
    assert app.visit(home).advice.start_u_per_day == 20
    shown = app.field(home, "shown")
    app.save(f"{home}/notes", shown=shown)
    assert app.visit(home).advice.start_u_per_day > 20
    for days_ago in (0, 5):
        app.enter(home, days_ago, note="Began steroids")
        assert app.post(f"{home}/notes", shown=shown).status_code == 409
        assert "unread_notes" in codes(app.visit(home))
        assert app.text(home).count("Began steroids") == 1
        app.save(f"{home}/notes", shown=app.field(home, "shown"))
        assert "unread_notes" not in codes(app.visit(home))


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"weight": "8"}, "Weight: 8 is out of range. Give 30 to 350 kg."),
        ({"target": "3"}, "Fasting target: choose 4.4 to 10.0 mmol/L."),
        ({"insulin": "Humalog"}, "Insulin: “Humalog” is no long-acting insulin"),
        ({"units_0": "20"}, "Injections: give the time of day."),
        ({"time_0": "22:00", "units_0": "2000"}, "Injections: 2000 is out of range."),
        ({"time_0": "22:00", "units_0": "20", "time_1": "08:00"}, "Injections: give the units"),
        ({"next_visit_days": "400"}, "Next visit: 400 is out of range."),
        ({"insulin": "Awiqli", "time_0": "08:00", "units_0": "70"}, "Taken since: give the day"),
        ({"since": "2027-01-01"}, "Taken since: this day has not come yet."),
    ],
)
def test_a_fault_in_the_prescription_names_its_field(app, fields, says):
    assert app.prescribe(app.add_person(), **fields).json()["message"].startswith(says)
    assert app.store.prescription(1)[0] == 0


def test_the_worklist_has_the_most_urgent_first_and_follows_each_change(app):
    people = table(
        Fine={"mornings": [6.0, 6.2] * 5},
        Silent={"ends_days_ago": 9},
        Stuck={"mornings": [9.6, 10.1] * 18},
        High={"mornings": [9, 10, 11, 12, 19]},
        Low={"mornings": [6, 5, 6, 2.7, 5]},
    )
    app.keep(app.upload("/import", people), diabetes_type=2)

    def names(**query):
        return [
            word
            for word in app.checked(**query).partition("Next visit")[2].split()
            if f"\n{word}," in people
        ]

    assert "Dangerously low glucose." in app.checked()
    assert [row.person.name for row in app.worklist.rows(60)[0]] == [
        "Low",
        "High",
        "Silent",
        "Stuck",
        "Fine",
    ]
    assert set(names(show="silent")) == {"Silent"}
    assert set(names(search="FI")) == {"Fine"}
    app.enter("/people/1", low="severe hypo")
    assert set(names(show="lows")) == {"Fine", "Low"}
    app.decide("/people/3")
    assert not names(show="due")
    app.now += timedelta(28)
    assert set(names(show="due")) == {"Stuck"}
