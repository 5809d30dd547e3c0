import json

import fit_lifelike_days
import numpy as np
import pytest

from dosefit.simulation import Cohort, Conditions, Integrator, Physiology, Simulation
from dosefit.simulation.days import lifelike

PEOPLE = Cohort().draw(range(64), 1)
NO_PUMP = Integrator(hours=0, pause_below_mmol_l=0)


def simulated(days, share_of_true_dose=0.0, **conditions):
    run = Simulation(PEOPLE, Conditions(**conditions), NO_PUMP, 24 * days)
    run.run(24 * days, basal_u_per_h=share_of_true_dose * PEOPLE.true_dose_u_per_day[:, None] / 24)
    return run


def test_the_fitted_file_belongs_to_todays_equations_and_features():
    stored = json.loads(lifelike.FILE.read_text())
    assert stored["fingerprint"] == pytest.approx(fit_lifelike_days.fingerprint(), rel=1e-3)
    assert all(fit.keys() == fit_lifelike_days.START.keys() for fit in stored["bodies"].values())


def test_lifelike_days_are_untidy_but_keep_the_true_dose():
    regular, untidy = (simulated(30, 1.0, lifestyle=kind) for kind in ("regular", "lifelike"))
    nights = [run.glucose_mmol_l[:, 3 * 288 + 252 :: 288] for run in (regular, untidy)]  # 04:00
    assert np.median(nights[1]) == pytest.approx(5.8, abs=0.4)
    assert nights[1].std(axis=1).mean() > 2 * nights[0].std(axis=1).mean()
    record = untidy.record(0)
    assert np.diff(record.glucose_mmol_l.t_min).max() >= 120  # a new sensor warms up
    assert len(set(np.bincount(((record.carbs_g.t_min - 420) // 1440).astype(int)))) > 3
    compressed = untidy.readings_mmol_l / untidy.glucose_mmol_l < 0.7
    hour = (7 + np.nonzero(compressed)[1] / 12) % 24
    assert len(hour) > 50 and (hour < 7).mean() > 0.8


def test_a_given_noise_replaces_the_fitted_one_even_at_the_regular_value():
    def spread(**disturbances):
        return (
            simulated(10, lifestyle="lifelike", disturbances=disturbances)
            .fasting_mmol_l.std(1)
            .mean()
        )

    assert spread(drift_sd=0.04) == pytest.approx(spread(drift_sd=0.0401), rel=0.01)
    assert spread(drift_sd=0.04) < 0.9 * spread()


def overdosed(**physiology):
    return simulated(4, 3.0, lifestyle="lifelike", physiology=physiology)


def test_the_defence_and_treatment_each_shorten_lows():
    def share_low(**physiology):
        return (overdosed(**physiology).glucose_mmol_l < 3.0).mean()

    unopposed = share_low()
    assert share_low(defence_per_h=4) < 0.6 * unopposed
    assert share_low(felt_awake=1, felt_asleep=1) < 0.8 * unopposed


def test_lows_are_felt_only_when_low_and_as_set_only_awake():
    run = overdosed(felt_awake=1)
    person, steps, shown = run.measure_felt_lows(np.ones(len(PEOPLE)))
    hour = (7 + steps / 12) % 24
    assert len(person) > 50 and shown.max() < 4.2 and 7 <= hour.min() <= hour.max() < 23
    assert run.record(person[0]).meter_mmol_l.values[0] == shown[0]


def test_sensitivity_recovers_only_as_glucose_falls():
    def last(share, recovery):
        return simulated(100, share, physiology={"recovery": recovery}).fasting_mmol_l[:, -1]

    np.testing.assert_array_equal(last(0.0, 0.5), last(0.0, 0.0))
    assert (last(0.8, 0.5) < last(0.8, 0.0)).all()


def test_another_drug_lowers_fasting_glucose_by_its_share_from_its_day():
    still = {"glucose_noise": 0, "drift_sd": 0, "dawn_rise": 0}
    drug = {"other_drug": {"from_day": 3, "fasting_fall": 0.2}}
    fasting = simulated(
        7, physiology=drug, disturbances=still, meals={"at_hours": []}
    ).fasting_mmol_l
    np.testing.assert_allclose(fasting[:, [3, 7]] / fasting[:, :1] / [1, 0.8], 1, atol=0.005)


def test_nothing_softens_an_overdose_by_default():
    assert Conditions().physiology == Physiology() and not Physiology().opposes_lows
    people = Cohort(body="dalla-man").draw(range(16), 1)
    run = Simulation(people, Conditions(meals={"at_hours": []}), NO_PUMP, 72)
    run.run(72, basal_u_per_h=3 * people.true_dose_u_per_day[:, None] / 24)
    assert np.median(run.glucose_mmol_l[:, -1]) < 2
