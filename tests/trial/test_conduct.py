"""Regimens, visits, adherence and baseline tables, each seen in the records or the outcomes."""

import numpy as np
import pytest

from dosefit import InputError, run_trial
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.trial import Scenario

RISING = {"strategy": "table", "options": {"rows": [{"above": 1, "change_u": 1}], "every_days": 1}}


def trial(arm, weeks=4, people=16, **settings):
    scenario = Scenario(weeks=weeks, people=people, arms=[arm], **settings)
    result = run_trial(scenario, keep_records=range(people))
    return result, list(result.records[result.arms[0].name].values())


def test_injections_keep_the_arms_times_split_and_insulin():
    arm = {"strategy": "ada", "insulin": "Levemir", "inject_at": ["22:00", "8:00"], "split": [3, 1]}
    _, (record, *_) = trial(arm)
    assert record.long_acting_insulin == "detemir"
    assert (record.long_acting_u.t_min[:2] % 1440 / 60).tolist() == [8, 22]
    assert record.long_acting_u.values[:2].tolist() == [2.5, 7.5]


@pytest.mark.parametrize("arm", [{"strategy": "icodec"}, {"strategy": "ada", "insulin": "icodec"}])
def test_icodec_is_injected_weekly_and_reported_per_day(arm):
    result, (record, *_) = trial(arm)
    assert np.diff(record.long_acting_u.t_min).tolist() == [7 * 1440] * 3
    last_u = 7 * result.people_frame().final_dose_u[0]
    assert record.long_acting_u.values[[0, -1]] == pytest.approx([70, last_u])


def test_icodecs_week_has_the_published_shares_of_effect():
    insulin, t_min = long_acting_insulin("icodec"), np.arange(30, 20 * 10_080, 60)
    rate = np.exp(-t_min / insulin.second_depot_min) - np.exp(-t_min / insulin.first_depot_min)
    by_day = rate.reshape(20, 7, 24).sum(axis=(0, 2))
    published = [14.1, 16.1, 15.8, 15.0, 14.0, 13.0, 12.0]
    np.testing.assert_allclose(100 * by_day / by_day.sum(), published, atol=0.3)


def test_a_premix_is_part_mealtime_insulin():
    _, (record, *_) = trial({"strategy": "ada", "insulin": "premixed human 70/30"})
    assert (record.long_acting_u.values[0], record.bolus_u.values[0]) == pytest.approx((7, 3))
    assert record.insulin == "regular"


def test_the_dose_rises_only_at_visits_after_a_run_in_without_insulin():
    schedule = {"run_in_days": 5, "visit_every_days": 7, "maintenance_from_day": 15}
    _, (record, *_) = trial(RISING, schedule=schedule)
    assert record.long_acting_u.values.tolist() == [10] * 7 + [11] * 7 + [12] * 14
    assert (record.meter_mmol_l.t_min < record.long_acting_u.t_min[0]).sum() == 5


def test_visits_that_miss_the_rules_days_are_refused():
    with pytest.raises(InputError, match="every 3 days"):
        trial({"strategy": "ada"}, schedule={"visit_every_days": 7})


def test_late_doses_and_steps_not_taken_have_their_shares():
    result, records = trial(RISING, 10, adherence={"late_doses": 0.2, "steps_not_taken": 0.4})
    late_h = np.concatenate([r.long_acting_u.t_min % 1440 / 60 - 7 for r in records])
    assert (late_h > 0).mean() == pytest.approx(0.2, abs=0.03)
    assert 2 <= late_h[late_h > 0].min() < late_h.max() <= 10
    assert result.arms[0].means["final_dose_u"].value == pytest.approx(10 + 0.6 * 69, abs=2.5)


def test_an_unlogged_dose_acts_and_a_missed_one_does_not():
    usual, unlogged, missed = (
        trial(RISING, adherence=adherence)
        for adherence in ({}, {"unlogged_doses": 1}, {"missed_doses": 1})
    )
    assert not len(unlogged[1][0].long_acting_u) and not len(missed[1][0].long_acting_u)
    assert unlogged[0].arms[0].means == usual[0].arms[0].means
    fasting = [run[0].arms[0].means["last_fasting_mmol_l"].value for run in (usual, missed)]
    assert fasting[1] > fasting[0] + 2


def test_nobody_takes_a_rise_below_their_own_level():
    result, _ = trial(RISING, adherence={"no_rise_below_mmol_l": [15, 0]})
    people = result.people_frame()
    assert set(people.final_dose_u[people.first_fasting_mmol_l < 14]) == {10}


def test_a_cohort_has_the_means_and_sds_of_its_baseline_table():
    baseline = {"weight_kg": (70, 12), "fasting_mmol_l": (9.0, 2.0), "hba1c_percent": (8.5, 0.9)}
    settings = {"cohort.baseline": baseline, "weeks": 1, "arms": [{"strategy": "ada"}]}
    people = run_trial("insulin-naive", people=800, settings=settings).people_frame()
    drawn = people[["weight_kg", "first_fasting_mmol_l", "first_hba1c_percent"]]
    means, sds = zip(*baseline.values(), strict=True)
    np.testing.assert_allclose(drawn.mean(), means, rtol=0.025)
    np.testing.assert_allclose(drawn.std(), sds, rtol=0.15)  # the first morning is at rest
    needing = people[people.true_dose_u > 0]
    assert np.polyfit(*np.log([needing.weight_kg, needing.true_dose_u]), 1)[0] > 0.6
