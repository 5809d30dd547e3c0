"""People who log no injections, whose prescriptions stand for them."""

from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from app.serving import TODAY, codes, confirmed, on_paper, send

EXAMPLES = Path(__file__).parents[2] / "examples"
LANTUS = {"insulin": "Lantus", "time_0": "22:00"}
AWIQLI = {"insulin": "Awiqli", "time_0": "08:00", "units_0": "280"}


def test_without_logged_injections_one_low_cuts_the_dose_once(app):
    home = on_paper(app)
    app.prescribe(home, insulin="Lantus", time_0="22:00", units_0="40")
    app.enter(home, reading="3.2", reading_time="03:00")
    app.decide(home)
    cut_u = app.visit(home).prescription.current_dose["22:00"]
    assert 32 <= cut_u <= 36
    app.now += timedelta(2)
    on_paper(app, 0, -2, home)
    assert app.visit(home).advice.start_u_per_day == cut_u
    assert "what is taken now" in confirmed(partial(app.decide, home))


def test_without_logged_injections_a_weekly_one_keeps_its_weekday(app):
    home, wednesday = on_paper(app), TODAY - timedelta(30)
    app.prescribe(home, insulin="Awiqli", time_0="08:00", units_0="140", since=wednesday)
    assert "on Wednesday 2026-03-18?" in confirmed(partial(app.decide, home))
    app.now += timedelta(28)
    on_paper(app, 0, -28, home)
    confirmed(partial(app.decide, home))
    assert all("on Wednesdays" in app.text(f"{home}/decisions/{number}") for number in (1, 2))


def a_month_after_awiqli(app):
    home = on_paper(app)
    app.prescribe(
        home, insulin="Awiqli", time_0="22:00", units_0="280", since=TODAY - timedelta(28)
    )
    confirmed(partial(app.decide, home))
    app.now += timedelta(28)
    return on_paper(app, 0, -28, home)


def test_without_logged_injections_a_daily_insulin_never_comes_on_top_of_a_weekly_one(app):
    home, lantus = a_month_after_awiqli(app), {"insulin": "Lantus", "time_0": "22:00"}
    app.prescribe(home, **lantus)
    assert "day of the change" in app.prescribe(home, **lantus, units_0="40").text
    app.now -= timedelta(28)
    new = on_paper(app, home=app.add_person("Bea"))
    app.prescribe(new, insulin="Awiqli", time_0="22:00", units_0="280", since=TODAY - timedelta(15))
    confirmed(partial(app.prescribe, new, **lantus, units_0="40", since=TODAY, earlier="taken"))
    assert app.visit(new).advice.reason == "weekly_insulin"


@pytest.mark.parametrize("days_ago", [1, 8])
def test_without_logged_injections_a_weekly_one_can_move_to_another_weekday(app, days_ago):
    home = a_month_after_awiqli(app)
    typed = {"insulin": "Awiqli", "time_0": "22:00", "units_0": "320"}
    thursday = app.now.date() - timedelta(days_ago)
    assert "moved to Thursdays" in confirmed(partial(app.prescribe, home, **typed, since=thursday))
    assert app.visit(home).advice.next_injection_at.date() == app.now.date() + timedelta(6)


def test_a_low_before_the_first_visit_is_put_down_to_the_dose_of_its_time(app):
    home, lantus = on_paper(app), {"insulin": "Lantus", "time_0": "22:00"}
    app.enter(home, 3, reading="3.2", reading_time="03:00")
    app.prescribe(home, **lantus, units_0="40")
    app.prescribe(home, **lantus, units_0="34", since=TODAY - timedelta(3), earlier="taken")
    assert app.visit(home).advice.start_u_per_day == 34
    assert "40 U Lantus, then 34 U Lantus from Tue 17 Mar" in app.text(home)


def test_injections_that_stop_being_logged_count_as_taken_only_when_the_clinic_says_so(app):
    home = app.with_diary()
    app.decide(home)
    app.now += timedelta(28)
    on_paper(app, 0, -28, home)
    assert "injections_stopped" in codes(app.visit(home))
    assert "though not logged after Thu 19 Mar" in app.text(home)
    typed = {"insulin": "Lantus", "time_0": "22:00", "units_0": "30", "unlogged": "on"}
    app.prescribe(home, **typed, since=TODAY + timedelta(10))
    assert app.visit(home).advice.start_u_per_day > 30
    app.enter(home, -27, long_acting="0")
    advice = app.visit(home).advice
    assert (advice.since_last_visit.missed_doses, advice.usual_u_per_day) == (1, 30)
    assert "been missed" in confirmed(partial(app.decide, home))


def test_one_of_two_unlogged_injections_can_be_entered_as_missed(app):
    home = on_paper(app)
    app.prescribe(home, insulin="NPH", time_0="07:30", units_0="16", time_1="22:00", units_1="12")
    app.enter(home, 9, long_acting="0")
    advice = app.visit(home).advice
    assert (advice.since_last_visit.missed_doses, advice.record.remarks) == (1, ())


def test_after_a_pump_study_a_diary_without_injections_is_titrated(app):
    home, app.now = app.add_person(), datetime(2025, 1, 9, 8)
    app.keep(app.upload(f"{home}/files", (EXAMPLES / "type2-pump.csv").read_bytes()))
    app.decide(home)
    first_u = app.visit(home).prescription.current_dose["22:00"]
    days_ago = (TODAY - app.now.date()).days
    app.now += timedelta(28)
    assert (
        app.visit(on_paper(app, days_ago - 1, days_ago - 28, home)).advice.start_u_per_day > first_u
    )
    assert "what is taken now" in confirmed(partial(app.decide, home))


def assumed(app, home):
    """Units, by how many days ago."""
    return {(TODAY - one.time.date()).days: one.amount for one in app.visit(home).assumed}


def test_a_weekly_injection_between_the_reading_and_the_visit_is_not_given_again(app):
    home = on_paper(app)
    app.prescribe(home, **AWIQLI, since=TODAY - timedelta(28))
    assert "last basal injection on Friday 2026-03-20?" in confirmed(partial(app.decide, home))
    assert "on Fridays at 08:00, from 27 March" in app.text(f"{home}/decisions/1")
    assert app.visit(home).prescription.current_dose["08:00"] > assumed(app, home)[0] == 280
    assert "unlike_prescription" not in codes(app.visit(home))


def test_a_weekly_injection_that_waits_for_the_visit_is_given_today(app):
    home = on_paper(app)
    app.prescribe(home, **AWIQLI, since=TODAY - timedelta(28))
    app.enter(home, long_acting="0", long_acting_time="08:00")
    assert "on Friday 2026-03-13?" in confirmed(partial(app.decide, home))
    assert "from 20 March. Never every day. If you have had" in app.text(f"{home}/decisions/1")
    app.now += timedelta(1)
    visit = app.visit(on_paper(app, -1, -1, home))
    assert assumed(app, home)[0] == visit.prescription.current_dose["08:00"]
    assert visit.advice.next_injection_at.date() == TODAY + timedelta(7)
    assert not visit.unread_notes


def logged_weekly(app, last_days_ago):
    home = on_paper(app, 42, 1)
    for days_ago in range(last_days_ago, 42, 7):
        entered = {"long_acting": "280", "long_acting_time": "08:00", "insulin": "Awiqli"}
        send(app.enter, home, days_ago, **entered)
    return home


def test_weekly_injections_that_stop_being_logged_keep_their_weekday(app):
    home = logged_weekly(app, 16)
    friday = TODAY - timedelta(42)
    assert app.prescribe(home, **AWIQLI, since=friday, unlogged="on").status_code == 200
    assert list(assumed(app, home)) == [9, 2]
    assert app.visit(home).advice.next_injection_at.date() == TODAY + timedelta(5)


@pytest.mark.parametrize(("last_days_ago", "is_queried"), [(2, False), (7, True), (11, True)])
def test_a_weekly_injection_that_may_have_come_after_the_log_is_asked_about(
    app, last_days_ago, is_queried
):
    answer = app.decide(logged_weekly(app, last_days_ago)).json()
    assert ("location" not in answer, "Was the last" in f"{answer}") == (is_queried, is_queried)


def test_a_dose_that_is_kept_is_named_once_in_the_history(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40", most_u="40")
    app.decide(home)
    app.now += timedelta(1)
    assert "as prescribed: 40 U Lantus. " in app.text(home)


@pytest.mark.parametrize(("last_reading", "first_days"), [("07:00", 0), ("09:00", 1)])
def test_a_first_weekly_dose_keeps_the_weekday_of_its_sheet(app, last_reading, first_days):
    home = on_paper(app, last_days_ago=1)
    app.enter(home, reading="10", reading_time=last_reading)
    app.prescribe(home, insulin="Awiqli", time_0="08:00", new_to_insulin="on")
    app.decide(home)
    first = app.visit(home).last_decision.decided_result.next_injection_at
    assert first.date() == TODAY + timedelta(first_days)
    assert app.visit(home).advice.next_injection_at.weekday() == first.weekday()
    app.now += timedelta(10)
    assert app.visit(on_paper(app, -1, -10, home)).advice.next_injection_at == first + timedelta(14)


def test_a_weekday_is_not_moved_to_an_injection_that_is_yet_to_come(app):
    home, at_night = on_paper(app), AWIQLI | {"time_0": "22:00"}
    app.prescribe(home, **at_night, since=TODAY - timedelta(30))
    refused = app.prescribe(home, **at_night, since=TODAY, earlier="taken").json()
    assert ("that has been taken" in refused["message"], refused["confirm"]) == (True, None)
    confirmed(partial(app.prescribe, home, **at_night, since=TODAY - timedelta(1), earlier="taken"))
    assert list(assumed(app, home)) == [30, 23, 16, 9, 1]


def test_a_slip_does_not_stay_as_history(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="60", since=TODAY - timedelta(20))
    confirmed(partial(app.prescribe, home, **LANTUS, units_0="61"))
    mended = partial(app.prescribe, home, **LANTUS, units_0="16", since=TODAY - timedelta(10))
    assert "was a mistake" in mended().json()["message"]
    assert mended(earlier="mistake").status_code == 200
    assert [course.doses_u for course in app.visit(home).courses] == [{"22:00": 16}]


def test_a_dose_that_is_emptied_is_no_longer_assumed(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40")
    app.decide(home)
    app.prescribe(home, **LANTUS)
    assert app.visit(home).advice.reason == "unknown_basal"
    said = confirmed(partial(app.prescribe, home, **LANTUS, new_to_insulin="on"))
    assert "no basal insulin been taken for 14 days" in said
    assert app.visit(home).advice.start_u_per_day == 10
    app.decide(home)
    assert [course.doses_u for course in app.visit(home).courses] == [{"22:00": 10}]


def test_one_typed_injection_leaves_those_before_it_as_prescribed(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40")
    advised_u = app.visit(home).advice.start_u_per_day
    app.enter(home, 1, long_acting="40")
    assert assumed(app, home) == dict.fromkeys(range(2, 29), 40)
    assert app.visit(home).advice.start_u_per_day == advised_u > 40


def test_weeks_that_were_ticked_as_taken_stay_so_when_the_log_goes_on(app):
    home = app.with_diary()
    app.now += timedelta(14)
    on_paper(app, 0, -14, home)
    app.prescribe(home, **LANTUS, units_0="20", unlogged="on")
    app.enter(home, -13, long_acting="20")
    app.prescribe(home, **LANTUS, units_0="20", weight="90")
    assert list(assumed(app, home)) == list(range(0, -13, -1))
    assert app.visit(home).advice.since_last_visit.missed_doses == 0


def test_a_restart_that_keeps_the_date_of_the_stop_is_queried(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40")
    app.decide(home, "stop", reason="Vomiting")
    assert "Stop it" not in app.text(home)
    app.now += timedelta(20)
    assert "all that time" in app.prescribe(home, **LANTUS, units_0="40").json()["message"]


def test_a_decision_that_may_have_been_followed_is_not_withdrawn_unasked(app):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40")
    app.decide(home)
    app.now += timedelta(28)
    withdraw = partial(app.post, f"{home}/decisions/1/withdraw")
    assert "never followed" in withdraw().json()["message"]
    units = app.field(home, "units_0")
    app.prescribe(home, **LANTUS, units_0=units, since=TODAY + timedelta(9))
    assert withdraw().status_code == 409


def test_the_dose_is_asked_about_once_the_log_has_ended(app):
    app.decide(home := app.with_diary())
    app.now += timedelta(10)
    assert "what is taken now" in app.decide(on_paper(app, 0, -10, home)).json()["message"]


def test_a_first_injection_can_be_entered_as_not_taken_after_its_decision(app):
    home = on_paper(app)
    app.prescribe(home, insulin="Awiqli", time_0="08:00", new_to_insulin="on")
    app.decide(home)
    app.now += timedelta(4)
    app.enter(on_paper(app, -1, -4, home), long_acting="0", long_acting_time="08:00")
    assert (assumed(app, home), app.visit(home).advice.injections[0].units) == ({0: 0}, 70)
    entered = {"long_acting": "70", "long_acting_time": "08:00", "insulin": "Awiqli"}
    assert app.enter(home, -1, **entered).status_code == 200


@pytest.mark.parametrize("days", [5, 20])
@pytest.mark.parametrize("is_logged", [False, True])
def test_a_weekly_insulin_starts_again_on_the_day_and_at_the_dose_prescribed(app, is_logged, days):
    home, at_night = logged_weekly(app, 2) if is_logged else on_paper(app), {"time_0": "22:00"}
    app.prescribe(home, **AWIQLI | at_night, since=TODAY - timedelta(30))
    app.decide(home, "stop", reason="Vomiting")
    app.now += timedelta(days)
    on_paper(app, -1, -days, home)
    confirmed(partial(app.prescribe, home, **AWIQLI | at_night, since=app.now.date()))
    advice = app.visit(home).advice
    assert (advice.next_injection_at.date(), advice.injections[0].units) == (app.now.date(), 280)
    assert "seem to have stopped" not in app.text(home)


@pytest.mark.parametrize(("low", "before_u", "is_held"), [("", 40, True), ("3.2", 34, False)])
def test_a_rise_that_began_late_is_dated_anew_but_not_a_cut(app, low, before_u, is_held):
    home = on_paper(app)
    app.prescribe(home, **LANTUS, units_0="40")
    app.enter(home, reading=low or "10", reading_time="03:00")
    app.decide(home)
    app.now += timedelta(28)
    units = app.field(on_paper(app, -1, -28, home), "units_0")
    saved = app.prescribe(home, **LANTUS, units_0=units, since=TODAY + timedelta(27))
    assert (saved.status_code, assumed(app, home)[-20]) == (200, before_u)
    assert (app.visit(home).advice.start_u_per_day == float(units)) == is_held
