"""The sheet and the plan: they keep to the policy, whatever the readings and whoever's table."""

from itertools import pairwise

import numpy as np
import pytest
from dosing.cases import (
    answer,
    diary,
    pump_record,
    situation,
    twice_daily,
    weekly,
    with_boluses,
    with_notes,
    with_sticks,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError
from dosefit.dosing import Prescription
from dosefit.trial import Morning
from dosefit.trial.strategies.tables import Follower

ADA = {"rows": [{"above_mmol_l": 7.2, "change_u": 2}, {"below_mmol_l": 4.4, "change_u": -3}]}
RECKLESS = {"every_days": 1, "most_u": 5000, "rows": [{"above_mmol_l": 5, "change_u": 100}]}


def followed(result, now, mmol_l, days=60):
    """The day's units in all, from the visit on, of someone who always reads `mmol_l`."""
    regimen, every = now.therapy.regimen, result.days_between_injections
    follower = Follower(1, regimen)
    follower.hand_out(0, result.sheet, 0)
    course = [np.array([[table.start_u / every for table in result.sheet.tables]])]
    for day in range(1, days):
        readings = np.full((1, day + 1), float(mmol_l))
        known = {"before_dinner_mmol_l": readings, "last_doses_u": course[-1]}
        morning = Morning(
            day,
            readings,
            course[-1].sum(axis=1),
            None,
            None,
            regimen,
            injects_today=day % every == 0,
            **known,
        )
        course.append(follower.doses_u(morning))
    return [round(every * doses_u.sum(), 6) for doses_u in course]


CASES = [
    # The record, the prescription, the highest dose, the largest first step, and the least wait
    (diary(30), {}, 96, 7, 3),
    (diary(30), {"weight_kg": 40}, 48, 7, 3),
    (diary(30), {"most_u": 41}, 41, 7, 3),
    (diary(30), {"max_step_u": 2}, 96, 2, 3),
    (diary(30, insulin="Tresiba U200"), {"most_u": 45}, 44, 6, 4),
    (diary([0] * 4), {}, 96, 4, 3),
    (with_boluses(diary(20)), {}, 96, 3, 3),
    (weekly(660, 8.0), {"weight_kg": 120}, 700, 50, 7),
    (twice_daily([14] * 8, [14] * 8, "NovoMix 30", dinner=13), {"most_u": 55}, 55, 4, 3),
    (twice_daily([24] * 8, [16] * 8, dinner=13), {}, 96, 8, 3),
    (with_sticks(diary([40] * 8 + [34] * 10), (10, 3, 2.8)), {}, 39, 7, 3),
    (with_sticks(diary(40), (10, 3, 2.8)), {}, 34, 0, 3),
    (with_sticks(diary(40, days=30), (20, 3, 2.8)), {}, 40, 0, 3),
    (with_notes(diary(40), (2, "flu")), {}, 40, 0, 3),
    (with_sticks(diary(44), (1, 22.5, 21), (2, 22.5, 21)), {}, 44, 0, 3),
]


@pytest.mark.parametrize("tables", [[], [RECKLESS]], ids=["personal", "clinic"])
@pytest.mark.parametrize(("record", "prescribed", "most_u", "step_u", "days"), CASES)
def test_no_reading_takes_a_follower_past_the_policy(
    record, prescribed, most_u, step_u, days, tables
):
    result = answer(record, prescription=Prescription(**prescribed, tables=tables))
    course = followed(result, situation(record), 25)
    rises = [(day, b - a) for day, (a, b) in enumerate(pairwise(course), 1) if b > a]
    assert max(course) <= most_u
    assert bool(rises) == (course[0] < most_u)
    assert all(rise_u <= step_u and day <= 28 for day, rise_u in rises)
    assert all(b - a >= days for a, b in pairwise([0, *(day for day, _ in rises)]))


@settings(max_examples=40)
@given(st.integers(6, 80), st.floats(5, 15), st.sampled_from([5.0, 5.8, 8.0]))
def test_a_personal_table_rises_only_above_the_target_and_has_a_row_that_lowers(
    usual_u, fasting, target
):
    (table,) = answer(diary(usual_u, fasting), target_mmol_l=target).sheet.tables
    *rising, lowering = table.rows
    assert lowering.change_u < 0 and 4.4 <= lowering.below_mmol_l <= table.hold_below_mmol_l
    assert all(row.above_mmol_l > max(target + 0.5, table.hold_below_mmol_l) for row in rising)
    assert all(a.change_u > b.change_u > 0 for a, b in pairwise(rising))
    assert (0.1 <= table.cut_share <= 0.2, table.pause_days, table.readings) == (True, 7, 3)


def test_steps_are_larger_far_from_the_target_and_for_someone_who_needs_more():
    def steps_u(record):
        return [row.change_u for row in answer(record).sheet.tables[0].rows]

    assert steps_u(diary(60, 6.5))[0] > steps_u(diary(60, 6.5))[-2]
    assert steps_u(diary(60, 6.5))[0] > steps_u(diary(8, 6.5))[0]
    assert answer(diary(40, 13)).start_u_per_day > answer(diary(40, 6.6)).start_u_per_day


def test_each_injection_has_its_own_table():
    tables = answer(twice_daily([24] * 8, [16] * 8, dinner=13)).sheet.tables
    assert [(t.time_of_day, t.reading) for t in tables] == [
        ("07:30", "before_dinner"),
        ("22:00", "fasting"),
    ]
    evening_only = answer(twice_daily([24] * 8, [16] * 8, dinner=6.2))
    assert evening_only.injections[0].units == 24 < sum(t.start_u for t in tables) - 20


def test_the_sheet_lasts_until_the_next_visit_and_there_is_none_without_insulin():
    sheet = answer(diary(30), next_visit_days=7, max_step_u=2).sheet
    assert (sheet.valid_days, sheet.tables[0].start_u, sheet.tables[0].most_u) == (7, 32, 36)
    assert answer(diary(30), next_visit_days=6, max_step_u=2).sheet.tables[0].most_u == 34
    assert answer(diary([0] * 4, 6.0)).sheet is None


def with_table(record, *tables):
    return answer(record, prescription=Prescription(tables=tables))


def test_a_clinics_table_sets_the_next_dose_and_is_the_sheet():
    own = ADA | {"every_days": 5, "most_u": 38, "cut_share": 0.2, "hold_below_mmol_l": 5.5}
    (table,) = with_table(diary(30), own).sheet.tables
    assert table.model_dump(mode="json", include=own.keys()) == own
    assert (table.start_u, table.insulin, table.time_of_day) == (32, "glargine", "22:00")
    assert with_table(diary(30, 7.1), own).start_u_per_day == 30
    assert with_table(diary(30, [13] * 13 + [5.4, 13]), own).start_u_per_day == 30
    assert with_table(diary(37), own).start_u_per_day == 38
    assert (
        with_table(diary(30, 5), {"rows": [{"below_mmol_l": 5.1, "change_u": -3}]}).start_u_per_day
        == 27
    )


def test_a_clinics_first_dose_is_kept_within_the_labels():
    assert [with_table(diary([0] * 4), ADA | {"start_u": u}).start_u_per_day for u in (6, 20)] == [
        6,
        10,
    ]


def test_a_clinic_gives_one_table_or_one_for_each_injection():
    record = twice_daily([24] * 8, [16] * 8, dinner=13)
    evening = {"time_of_day": "22:00", "rows": [{"above_mmol_l": 7, "change_u": 1}]}
    tables = with_table(record, evening, ADA | {"time_of_day": "07:30"}).sheet.tables
    assert [(t.start_u, t.reading) for t in tables] == [(26, "before_dinner"), (17, "fasting")]
    assert [t.start_u for t in with_table(record, ADA).sheet.tables] == [26, 18]
    with pytest.raises(InputError, match="has 2 tables"):
        with_table(diary(30), ADA, evening)


def test_each_step_of_the_plan_says_what_to_inject_and_when():
    def first_steps(record, **options):
        return [(step.day, step.instruction) for step in answer(record, **options).plan[:2]]

    assert first_steps(diary(30), max_step_u=2, check_on_pump=True) == [
        (1, "Inject 32 U of glargine at 22:00 each day."),
        (4, "Raise to 34 U of glargine at 22:00 each day."),
    ]
    assert first_steps(weekly(200), max_step_u=10) == [
        (1, "Inject 210 U of icodec at 22:00, once a week."),
        (8, "Raise to 220 U of icodec at 22:00, once a week."),
    ]
    assert first_steps(diary([0, 0, 0], 6.0))[0][1].startswith("Do not start")
    assert first_steps(pump_record())[0][1].endswith(
        "Stop the pump's basal at the first injection."
    )
    checked = answer(pump_record(), check_on_pump=True)
    assert f"at {checked.maintenance_u_per_day / 24:.2f} U/h" in checked.plan[0].instruction
    assert [step.day for step in checked.plan[:2]] == [1, 2]
    rising = answer(diary(30))
    assert rising.plan[0].hold_below_mmol_l == rising.sheet.tables[0].rows[-2].above_mmol_l
    assert answer(diary(40), max_step_u=0).plan[0].cut_to_u_per_day == 34


@pytest.mark.parametrize(("days", "rise_u"), [(7, 8), (14, 16), (15, 24)])
def test_a_sheet_rises_by_eight_units_a_week_at_most(days, rise_u):
    told = Prescription(next_visit_days=days, tables=[RECKLESS])
    (table,) = answer(diary(40), prescription=told).sheet.tables
    assert table.most_u - table.start_u == rise_u


def test_a_weekly_sheets_limit_is_seven_times_that():
    (table,) = with_table(weekly(280), RECKLESS).sheet.tables
    assert table.most_u - table.start_u == 3 * 50


def test_a_clinics_rise_that_the_pen_cannot_dial_is_refused():
    with pytest.raises(InputError, match="steps of 10 U"):
        with_table(weekly(200), ADA)
    assert with_table(diary(30, insulin="Toujeo Max"), ADA).start_u_per_day == 32


def test_a_long_sheet_that_cannot_rise_asks_for_an_earlier_review():
    def asks(record, days):
        notes = answer(record, next_visit_days=days, max_step_u=0).notes
        return any("cannot rise" in note for note in notes)

    assert [asks(diary(30, 7.3), 29), asks(diary(30), 28), asks(diary(30, 7.1), 29)] == [1, 0, 0]
