"""The bodies against values worked out apart from this code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from dosefit.core.errors import InputError
from dosefit.simulation import (
    BODIES,
    FASTING,
    Cohort,
    Conditions,
    Disturbances,
    Integrator,
    Pump,
    Sensor,
    Simulation,
    simulate,
)
from dosefit.simulation.body import Inputs

QUIET = Conditions(
    meals=FASTING,
    disturbances=Disturbances(glucose_noise=0, drift_sd=0, dawn_rise=0),
    sensor=Sensor(error_sd_mmol_l=0, gain_sd=0, lag_min=1),
)
TYPE_2 = [name for name, body in BODIES.items() if not body.needs_insulin]


def typical_people(body, **given):
    count = len(next(iter(given.values())))
    columns = {name: np.array(values, float) for name, values in given.items()}
    return Cohort(body=body, vary=()).draw(range(count), 1, columns)


@pytest.mark.parametrize(
    ("clgi", "doses_u"),
    [(0.0059, [11.7, 22.3, 35.3, 49.2, 71.0]), (0.00297, [14.1, 27.5, 44.4, 62.5, 91.7])],
)
def test_igi_steady_doses(clgi, doses_u):
    people = typical_people("igi", gss=[7.5, 9.38, 12, 15, 20], clgi=[clgi] * 5)
    np.testing.assert_allclose(people.true_dose_u_per_day, doses_u, atol=0.06)


@pytest.mark.parametrize(
    ("gain", "glucose_mmol_l", "delivered_u"),  # at 24 and 48 h, for each of three people
    [
        (1e-6, [8.31, 7.51, 9.78, 8.38, 11.2, 9.16], [3.4, 12.1, 5.8, 20.1, 8.4, 28.6]),
        (2e-6, [7.55, 6.65, 8.41, 7.05, 9.17, 7.42], [6.3, 20.4, 10.6, 33.1, 15.2, 46.1]),
        (3e-6, [7.00, 6.22, 7.53, 6.44, 7.98, 6.66], [8.8, 26.3, 14.6, 42.2, 20.7, 58.4]),
        (9e-6, [5.75, 5.80, 5.74, 5.80, 5.78, 5.80], [18.1, 40.5, 29.3, 64.8, 40.9, 90.2]),
    ],
)
def test_igi_under_the_integrator(gain, glucose_mmol_l, delivered_u):
    run = simulate(typical_people("igi", gss=[9.38, 12, 15]), QUIET, Integrator(gain=gain), 48)
    np.testing.assert_allclose(run.glucose_mmol_l[:, [288, 576]].ravel(), glucose_mmol_l, atol=0.03)
    so_far_u = run.basal_u_per_h.cumsum(axis=1)[:, [287, 575]].ravel() / 12
    np.testing.assert_allclose(so_far_u, delivered_u, atol=0.15)


def test_the_published_igi_cohort():
    people = Cohort(typical={"gss": 9.38}, log_sd={"gss": 0.14}).draw(range(5000), 1)
    doses_u = np.percentile(people.true_dose_u_per_day, [5, 25, 50, 75, 95])
    np.testing.assert_allclose(doses_u, [9, 16, 24, 36, 63], rtol=0.06)
    fasting = np.percentile(people.steady_glucose_mmol_l(0), [5, 50, 95])
    np.testing.assert_allclose(fasting, [7.9, 9.5, 11.9], atol=0.12)


def test_the_published_dalla_man_person():
    published = {"gb": [159 / 18.016], "ib": [59.8], "kp3": [0.005], "vmx": [0.034], "beta": [0.05]}
    people = typical_people("dalla-man", **published)
    p = people.parameters
    np.testing.assert_allclose([p.sb[0], p.kp1[0], p.vm0[0]], [4.03, 3.09, 4.65], rtol=0.01)
    assert people.true_dose_u_per_day / p.weight_kg == pytest.approx(0.98, abs=0.01)


@pytest.mark.parametrize("body", TYPE_2)
def test_cohorts_pass_the_screen_and_need_usual_doses(body):
    people = Cohort(body=body).draw(range(2000), 3)
    fasting, doses_u = people.steady_glucose_mmol_l(0), people.true_dose_u_per_day
    assert fasting.min() >= 7.5 and fasting.max() <= 20 and doses_u.max() <= 150
    np.testing.assert_allclose(np.percentile(doses_u, [5, 50, 95]), [12, 33, 90], rtol=0.15)


@pytest.mark.parametrize("body", TYPE_2)
def test_glucose_settles_where_the_steady_state_says(body):
    people = Cohort(body=body).draw(range(40), 2)
    run = Simulation(people, QUIET, Pump(), 24 * 8)
    run.run(24 * 8, basal_u_per_h=people.true_dose_u_per_day[:, None] / 24)
    np.testing.assert_allclose(run.glucose_mmol_l[:, -1], 5.8, atol=0.01)


@pytest.mark.parametrize("body", TYPE_2)
def test_a_meal_matches_an_adaptive_solver(body):
    people = typical_people(body, weight_kg=[88])
    run = Simulation(people, QUIET, Pump(), 8)
    run.run(8, unlogged_carbs_g=50.0 * (np.arange(96) == 0))
    p = type(people.parameters)(**{k: v[0] for k, v in vars(people.parameters).items()})
    solved = solve_ivp(
        lambda t, x: people.body.drift(x, p, Inputs(0.0, 10.0 * (t < 5))),
        (0, 480),
        people.body.resting(run.glucose_mmol_l[0, 0], p, 0.0),
        t_eval=np.arange(0, 481, 5),
        max_step=1,
    )
    assert np.ptp(solved.y[0]) > 2
    np.testing.assert_allclose(run.glucose_mmol_l[0], solved.y[0], rtol=0.015)  # Euler's error


@pytest.mark.parametrize("body", TYPE_2)
def test_an_absurd_dose_does_not_break_anyone(body):
    run = Simulation(Cohort(body=body).draw(range(500), 1), Conditions(), Integrator(hours=0), 96)
    for _ in range(4):
        run.inject(np.full(500, 1000.0))
        run.run(24)
    assert (run.glucose_mmol_l.min(axis=1) < 3).all()


@given(st.sampled_from(TYPE_2), st.integers(0, 10**6), st.floats(0, 100), st.floats(0.5, 50))
def test_more_insulin_never_raises_steady_glucose(body, seed, dose_u, more_u):
    people = Cohort(body=body).draw(range(4), seed)
    lower, higher = people.steady_glucose_mmol_l(np.array([[dose_u + more_u], [dose_u]]))
    assert (lower <= higher).all()


def test_impossible_cohorts_are_refused():
    with pytest.raises(InputError, match="screen"):
        Cohort(fasting_mmol_l=(60, 70)).draw(range(3), 1)
    with pytest.raises(InputError, match="units"):
        simulate(typical_people("igi", ka=[40]), Conditions(), Integrator(), 24)
