"""Words in a record: they hold the dose until read, and the lows among them cut it."""

from dataclasses import replace
from datetime import date

import pytest
from dosing.cases import (
    alerts_of,
    answer,
    diary,
    each_allowed,
    highest,
    lowest,
    pump_record,
    twice_daily,
    with_boluses,
    with_notes,
)

from dosefit.record import GlucoseUnit

STEROID = "Prednisolon abgesetzt"


def test_a_note_holds_the_dose_and_is_quoted_with_what_the_dose_would_be():
    record = with_notes(diary(30), (3, STEROID))
    held, read, plain = answer(record), answer(record, notes_read=True), answer(diary(30))
    assert (held.start_u_per_day, held.maintenance_u_per_day) == (30, 30)
    assert (held.limited_by, held.sheet.tables[0].most_u) == (("unread_notes",), 30)
    assert held.if_notes_read_u_per_day == read.start_u_per_day == plain.start_u_per_day > 30
    (alert,) = held.alerts
    assert f'"{STEROID}" on 2026-05-24' in alert.message
    assert alert.message.endswith(
        f"then be {read.start_u_per_day:g} U of glargine at 22:00 each day."
    )
    assert (read.alerts, read.if_notes_read_u_per_day) == ((), None)


@pytest.mark.parametrize(
    ("days_ago", "prescribed", "holds"),
    [
        (14, {}, True),
        (15, {}, False),
        (20, {"since": date(2026, 5, 7)}, True),
        (21, {"since": date(2026, 5, 7)}, False),
        (10, {"since": date(2026, 5, 25)}, True),
        (3, {"notes_read": date(2026, 5, 23)}, True),
        (3, {"notes_read": date(2026, 5, 24)}, False),
        (-2, {}, True),
    ],
)
def test_which_notes_are_unread(days_ago, prescribed, holds):
    record = with_notes(diary(30, days=30), (days_ago, STEROID))
    assert highest(record, **prescribed) == (
        (30, "unread_notes") if holds else (36, "largest_step")
    )


def test_a_note_stops_a_first_dose_and_a_rise_from_the_pump_but_no_fall():
    assert alerts_of(with_notes(diary([0] * 5), (1, STEROID)))["unread_notes"].endswith("each day.")
    assert highest(with_notes(diary([0] * 5), (1, STEROID))) == (0, "unread_notes")
    assert highest(with_notes(pump_record(72, 0, 1), (85, STEROID))) == (24, "unread_notes")
    assert lowest(with_notes(diary(40, 4.5), (1, STEROID))) == 32


def test_neither_a_chosen_period_nor_a_refusal_nor_the_papers_method_hides_a_note():
    assert highest(with_notes(diary(30), (9, STEROID)).window(last="5d"))[0] == 30
    assert STEROID in alerts_of(with_notes(diary([None] * 5), (1, STEROID)))["unread_notes"]
    assert (
        STEROID
        in alerts_of(with_notes(pump_record(), (85, STEROID)), method="paper")["unread_notes"]
    )


def test_many_notes_and_long_ones_are_shortened_and_say_so():
    rows = [(n / 10, f"note {n}") for n in range(1, 53)] + [(0, "x" * 600), (6, "note 1")]
    message = alerts_of(with_notes(diary(30), *rows))["unread_notes"]
    assert (message.count('"note '), message.count('"note 1"')) == (49, 1)
    assert f'"{"x" * 500}..."' in message
    assert "and 3 more" in message


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Severe hypo; ambulance called", "very_low_glucose"),
        ("woke shaky, sugar 2.8", "very_low_glucose"),
        ("glucose 3.4 at 3am", "recent_lows"),
        ("Unterzuckerung", "recent_lows"),
    ],
)
def test_a_low_in_a_note_cuts_the_dose_and_cannot_be_waved_through(text, code):
    record = with_notes(diary(40), (10, text))
    result = answer(record, notes_read=True)
    assert (result.start_u_per_day, result.limited_by) == (34, ("cut_after_low",))
    assert (result.alerts[0].code, text in result.alerts[0].message) == (code, True)
    assert highest(with_boluses(record))[0] == 34


def test_a_low_in_a_note_has_no_time_of_day_so_it_cuts_every_injection():
    assert each_allowed(with_notes(twice_daily([24] * 8, [16] * 8), (2, "hypo"))) == [20, 13]


def test_an_old_low_in_a_note_stops_rises_and_a_denial_is_only_a_note():
    assert highest(with_notes(diary(40, days=30), (20, "hypo"))) == (40, "low_without_cut")
    assert highest(with_notes(diary(40), (2, "no hypos this week"))) == (40, "unread_notes")


def test_notes_can_be_read_up_to_a_day():
    record = with_notes(diary(30), (5, "cough"), (1, STEROID))
    message = alerts_of(record, notes_read=date(2026, 5, 24))["unread_notes"]
    assert ("cough" in message, STEROID in message) == (False, True)


@pytest.mark.parametrize(
    ("text", "low"), [("sugar 2.8", True), ("2.8", False), ("sugar 54", True), ("54", False)]
)
def test_among_readings_in_mg_dl_a_number_is_a_low_only_if_it_is_named(text, low):
    record = replace(with_notes(diary(40), (2, text)), unit=GlucoseUnit.MG_DL)
    assert highest(record)[0] == (34 if low else 40)
