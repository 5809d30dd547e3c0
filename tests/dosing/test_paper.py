from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import pump_frame, pump_record, settles_at, with_events

from dosefit import Record, estimate_dose, estimate_doses
from dosefit.dosing.paper import bare_dose_u_per_day
from dosefit.record import Series
from dosefit.simulation import FASTING, Cohort, Conditions, Integrator, simulate


def test_the_reference_record_gives_the_reference_dose(shared):
    t, u, y = np.loadtxt(shared / "reference/ekf-48h.csv", delimiter=",", skiprows=1).T
    record = Record(glucose_mmol_l=Series(t, y), basal_u_per_h=Series(t, 60 * u))
    result = estimate_dose(record, "paper")
    assert result.estimate_u_per_day == pytest.approx(48.646, abs=0.01)
    assert result.fit.negative_log_likelihood == pytest.approx(337.0908, abs=1e-3)
    assert result.maintenance_u_per_day is result.plan is None


@pytest.mark.parametrize("rows", [np.s_[:], np.s_[::3], np.r_[:100, 160:577]])
def test_sparse_sensors_and_gaps_give_a_dose_in_range(rows):
    record = pump_record()
    thinned = replace(record, glucose_mmol_l=record.glucose_mmol_l[rows])
    assert settles_at(estimate_dose(thinned, "paper").estimate_u_per_day) == pytest.approx(5.8, 0.1)


def test_a_negative_dose_means_no_insulin():
    assert bare_dose_u_per_day(pump_record(untreated=8.0), target_mmol_l=9.5) == 0


def with_unlogged_meal(frame):
    hours = np.arange(len(frame)) / 12
    return frame.assign(glucose_mmol_l=frame.glucose_mmol_l + 5 * np.exp(-((hours - 30) ** 2)))


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (with_events(pump_frame(), "carbs_g", 40, 5), "meals"),
        (with_events(pump_frame(), "meal", 1, 5), "meals"),
        (with_unlogged_meal(pump_frame()), "meals"),
        (with_events(pump_frame(), "bolus_u", 4, 5), "boluses"),
        (with_events(pump_frame(), "long_acting_u", 10, 5), "long_acting"),
        (pump_frame(gain=0, start_u_per_h=0.5), "too_little_excitation"),
        (pump_frame(start_u_per_h=0.7), "too_little_excitation"),
        (pump_frame(hours=6), "too_little_glucose"),
        (pump_frame(hours=24, true_dose_u=120), "dose_beyond_record"),
        (pump_frame().drop(columns="basal_u_per_h"), "unknown_basal"),
    ],
)
def test_it_refuses_outside_its_assumptions(frame, reason):
    result = estimate_dose(Record.from_frame(frame), "paper")
    assert (result.status, result.reason, result.estimate_u_per_day) == ("refused", reason, None)


def test_the_guards_let_good_studies_through_on_any_number_of_threads():
    people = Cohort().draw(range(300), seed=8)
    records = simulate(people, Conditions(meals=FASTING), Integrator(hours=48), 48).records()
    results = estimate_doses(records, "paper", threads=3)
    settled = people.steady_glucose_mmol_l(np.array([r.estimate_u_per_day or 0 for r in results]))
    assert ((settled >= 4.4) & (settled <= 7.2)).mean() >= 0.9
    assert results[:20] == estimate_doses(records[:20], "paper", threads=1)
