"""When the default method is asked, what it is shown, and what people do with its answer."""

from datetime import date

import numpy as np
import pytest

from dosefit import run_trial
from dosefit.dosing import estimate_dose
from dosefit.dosing.estimate import advice_for
from dosefit.trial import Scenario
from dosefit.trial.strategies import robust


def record_of(options, weeks=3, people=1, **arm):
    arm = {"strategy": "robust", "options": {"pump": False} | options, "inject_at": "22:00"} | arm
    scenario = Scenario(weeks=weeks, people=people, arms=[arm], schedule={"run_in_days": 3})
    return run_trial(scenario, keep_records=range(people)).records["robust"]


@pytest.fixture
def visits(monkeypatch):
    """The day, the record, the prescription and the whole result of each."""
    seen = []

    def watched(record, prescription, today):
        result = estimate_dose(record, prescription=prescription, today=today)
        seen.append(((today - date(2025, 1, 9)).days, record, prescription, result))
        return advice_for(record, prescription, today)

    monkeypatch.setattr(robust, "advice_for", watched)
    return seen


@pytest.mark.parametrize(
    ("options", "insulin", "days_and_intervals"),
    [
        ({"visit_every_days": 10}, "glargine", [(0, 10), (10, 10), (20, 10)]),
        ({"visit_every_days": 10}, "icodec", [(0, 14), (14, 14)]),
        ({}, "icodec", [(0, 7), (7, 7), (14, 7)]),
        ({"daily_for_days": 2}, "glargine", [(0, 1), (1, 1), (2, 5), (7, 7), (14, 7)]),
        ({"follow_up": "plan"}, "glargine", [(0, 28)]),
    ],
)
def test_each_visit_knows_its_date_and_the_next(visits, options, insulin, days_and_intervals):
    record_of(options, insulin=insulin)
    assert [(day, told.next_visit_days) for day, _, told, _ in visits] == days_and_intervals


@pytest.mark.parametrize(("follow_up", "readings"), [("meter", 0), ("sensor", 17 * 288 + 1)])
def test_visits_see_the_sticks_and_the_sensor_only_if_it_is_worn(visits, follow_up, readings):
    record_of({"follow_up": follow_up, "visit_every_days": 14})
    record = visits[-1][1]
    assert (len(record.meter_mmol_l), len(record.sensor_mmol_l())) == (18, readings)


def test_people_take_the_advised_dose_and_then_the_sheets_steps(visits):
    taken_u = record_of({"visit_every_days": 28})[0].long_acting_u.values
    (table,) = visits[0][-1].sheet.tables
    assert taken_u[0] == table.start_u < taken_u[-1] <= table.most_u
    (changed,) = np.diff(taken_u).nonzero()
    assert not ((changed + 1) % table.every_days).any()
    assert set(np.diff(taken_u)[changed]) <= {row.change_u for row in table.rows}


def test_a_premix_is_started_with_a_table_for_each_injection(visits):
    arm = {"insulin": "premixed aspart 70/30", "inject_at": ["07:00", "18:00"]}
    record = record_of({"visit_every_days": 28}, **arm)[0]
    morning, evening = visits[0][-1].sheet.tables
    assert (morning.reading, evening.reading) == ("before_dinner", "fasting")
    assert record.long_acting_u.values[:2] / 0.7 == pytest.approx(
        [morning.start_u, evening.start_u]
    )


def test_a_refusal_leaves_the_dose_as_it_was(monkeypatch):
    def only_at_first(record, *told):
        return None if len(record.long_acting_u) else advice_for(record, *told)

    monkeypatch.setattr(robust, "advice_for", only_at_first)
    taken_u = record_of({})[0].long_acting_u.values
    assert len(taken_u) == 21 and len(set(taken_u)) == 1
