"""Sheets followed by hand-worked answers, and in trials."""

import numpy as np
import pytest

from dosefit import InputError, run_trial
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.dosing.titration.table import Sheet
from dosefit.trial import Morning, Scenario
from dosefit.trial.strategies.morning import Lows
from dosefit.trial.strategies.tables import Follower

NAN = float("nan")
TABLE = {
    "pen_step_u": 1,
    "start_u": 20,
    "most_u": 60,
    "readings": 3,
    "every_days": 3,
    "rows": [
        {"below_mmol_l": 4.5, "change_u": -4},
        {"above_mmol_l": 10, "change_u": 4},
        {"below_mmol_l": 5, "change_u": -2},
        {"above_mmol_l": 7, "change_u": 2},
    ],
    "hold_below_mmol_l": 5.5,
    "cut_share": 0.15,
    "pause_days": 7,
}
TWICE = [
    TABLE | {"time_of_day": "19:00"},
    TABLE | {"time_of_day": "07:00", "reading": "before_dinner", "start_u": 30},
]


def sheet(valid_days=99, **changes):
    return Sheet(valid_days=valid_days, tables=[TABLE | changes])


def follow(sheets, fasting, *, lows=None, dinner=None, hours=(22,), days_between=1):
    """[people, injections, days] on the pen, from the day after the visit.

    `fasting` and `dinner` are a list for each person, from that day too. `lows` has the first
    person's readings under 3.9: their hour, by the day on whose morning they are known.
    """
    regimen = Regimen(tuple(Injection(60 * hour, 1, "any") for hour in hours), days_between)
    follower, doses_u = Follower(len(sheets), regimen), np.zeros((len(sheets), len(hours)))
    for person, one in enumerate(sheets):
        follower.hand_out(person, one, 0)
        injections = follower.injections_of([table.time_of_day for table in one.tables])
        doses_u[person, injections] = [table.start_u / days_between for table in one.tables]
    fasting, dinner = (np.array([[NAN, *row] for row in x]) for x in (fasting, dinner or fasting))
    course = []
    for day in range(1, fasting.shape[1]):
        hour = (lows or {}).get(day)
        morning = Morning(
            day,
            fasting[:, : day + 1],
            doses_u.sum(axis=1),
            None,
            None,
            regimen,
            injects_today=day % days_between == 0,
            before_dinner_mmol_l=dinner[:, : day + 1],
            last_doses_u=doses_u,
            new_lows=hour and Lows(np.array([0]), np.array([60 * hour])),
        )
        course.append(doses_u := follower.doses_u(morning))
    return (days_between * np.stack(course, axis=2)).round(6).tolist()


def alone(one, fasting, **options):
    return follow([one], [fasting], **options)[0][0]


@pytest.mark.parametrize(
    ("readings", "dose_u"),
    [
        ([7, 7, 7], 20),
        ([6.9, 7.1, 7.1], 22),
        ([9.9, 10, 10.1], 22),
        ([10, 10, 10.1], 24),
        ([NAN, 12, NAN], 24),
        ([NAN, NAN, NAN], 20),
        ([5.4, 14, 14], 20),
        ([5.5, 14, 14], 24),
        ([4, 5.5, 5.5], 20),
        ([4.9, 5, 5], 18),
        ([4, 4.4, 4.4], 16),
    ],
)
def test_a_review_goes_by_the_mean_and_holds_after_one_lowish_reading(readings, dose_u):
    assert alone(sheet(), readings) == [20, 20, dose_u]


def test_a_row_below_outranks_a_rise():
    rows = [{"below_mmol_l": 9, "change_u": -1}, {"above_mmol_l": 7, "change_u": 2}]
    assert alone(sheet(rows=rows), [8] * 3)[-1] == 19


def test_rises_end_at_the_highest_dose_that_the_pen_can_dial():
    assert alone(sheet(most_u=27, pen_step_u=2), [12] * 9)[2::3] == [24, 26, 26]


def test_an_expired_sheet_lowers_but_does_not_raise():
    assert alone(sheet(6), [12] * 9 + [4.8] * 3)[2::3] == [24, 28, 28, 26]


def test_a_low_cuts_once_in_the_tables_days_and_pauses_rises():
    # 20 * 0.85 = 17, and 17 * 0.85 = 14.45. Day 12 is the first review 7 days after day 4.
    course = alone(sheet(), [8] * 12, lows={1: 3, 3: 15, 4: 3})
    assert course == [17] * 3 + [14] * 8 + [16]


def test_a_cut_is_rounded_down_to_the_pen_and_does_not_add_to_a_row_below():
    assert alone(sheet(pen_step_u=2), [8], lows={1: 3}) == [16]
    assert alone(sheet(), [5, 5, 3.8], lows={3: 7})[-1] == 17
    assert alone(sheet(), [4, 4, 3.8], lows={3: 7})[-1] == 16


def test_a_weekly_dose_is_cut_at_its_next_injection():
    rows = [{"above_mmol_l": 7, "change_u": 20}]
    weekly = sheet(start_u=140, most_u=700, pen_step_u=10, every_days=7, rows=rows)
    course = alone(weekly, [9] * 21, lows={6: 3, 8: 3}, days_between=7)
    assert course == [140] * 6 + [110] * 7 + [90] * 7 + [110]


def test_people_in_one_batch_keep_to_their_own_tables():
    sheets = [sheet(), sheet(readings=1, every_days=2), sheet(rows=[])]
    fasting = [[12, 8, 12, 5.2, 12, 12]] * 3
    assert follow(sheets, fasting) == [
        [[20, 20, 24, 24, 24, 24]],
        [[20, 22, 22, 22, 22, 26]],
        [[20] * 6],
    ]


def test_each_injection_goes_by_its_own_reading():
    twice = [Sheet(valid_days=28, tables=TWICE)]
    assert follow(twice, [[8] * 3], dinner=[[12] * 3], hours=(7, 19)) == [
        [[30, 30, 34], [20, 20, 22]]
    ]


@pytest.mark.parametrize(
    ("hour", "doses_u"), [(3, [30, 17]), (7, [30, 17]), (11, [25, 20]), (19, [25, 20])]
)
def test_a_low_cuts_the_injection_that_was_due_last(hour, doses_u):
    twice = [Sheet(valid_days=28, tables=TWICE)]
    assert np.ravel(follow(twice, [[8]], lows={1: hour}, hours=(7, 19))).tolist() == doses_u


def records(arm, **settings):
    scenario = Scenario(weeks=3, people=8, arms=[arm], **settings)
    return list(run_trial(scenario, keep_records=range(8)).records[arm["strategy"]].values())


@pytest.mark.parametrize("strategy", ["sheet", "table"])
def test_the_ada_rule_as_a_sheet_gives_its_doses_where_nobody_is_low(strategy):
    rows = [{"above_mmol_l": 7.2, "change_u": 2}]
    table = {"start_u": 10, "every_days": 3, "rows": rows, "hold_below_mmol_l": 3.9}
    assert records({"strategy": strategy, "options": table}) == records({"strategy": "ada"})


@pytest.mark.parametrize("lifestyle", ["regular", "lifelike"])
def test_two_injections_bring_a_reading_before_dinner(lifestyle):
    tables = [TWICE[0] | {"rows": []}, TWICE[1] | {"start_u": 2}]
    arm = {"strategy": "sheet", "inject_at": ["07:00", "17:30"], "options": {"tables": tables}}
    people = records(arm, lifestyle=lifestyle, schedule={"run_in_days": 2})
    for record in people:
        t_min = record.meter_mmol_l.t_min
        evening_min = t_min[t_min % 1440 != 7 * 60]
        assert len(evening_min) == 23 and (record.before_dinner.t_min == evening_min).all()
        assert 16 * 60 <= min(evening_min % 1440) <= max(evening_min % 1440) <= 17.5 * 60
        eaten_min = record.carbs_g.t_min[record.carbs_g.t_min % 1440 >= 16 * 60]
        assert not any(((eaten_min < t) & (eaten_min > t - 120)).any() for t in evening_min)
        assert record.long_acting_u.values[1::2].max() == 20
    assert max(record.long_acting_u.values[-2] for record in people) > 10


def test_a_felt_low_by_day_cuts_the_mornings_injection():
    tables = [TWICE[0] | {"start_u": 1}, TWICE[1] | {"start_u": 150, "most_u": 150}]
    arm = {"strategy": "sheet", "insulin": "nph", "inject_at": ["07:00", "19:00"]}
    physiology = {"felt_awake": 1}
    people = records(arm | {"options": {"tables": tables}}, physiology=physiology)
    felt = [r for r in people if (r.meter_mmol_l.t_min[:3] % 5 == 2).any()]
    assert felt and all(r.long_acting_u.values[2] == 127 for r in felt)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tables": TWICE}, "one table for each injection"),
        (TABLE | {"start_u": None}, "start_u"),
        (TABLE | {"pause_day": 3}, "Did you mean pause_days"),
        ({"tables": [TABLE], "every_days": 3}, "into each of tables"),
    ],
)
def test_a_sheet_that_does_not_fit_its_arm_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        records({"strategy": "sheet", "options": options})


def test_a_single_morning_injection_can_go_by_the_reading_before_dinner():
    arm = {"strategy": "sheet", "inject_at": "07:00", "options": TWICE[1] | {"start_u": 2}}
    assert max(record.long_acting_u.values[-1] for record in records(arm)) > 10
