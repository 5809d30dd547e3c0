import numpy as np
import pytest
from scipy.integrate import solve_ivp

from dosefit import InputError
from dosefit.simulation import FASTING, Cohort, Conditions, Disturbances, simulate
from dosefit.simulation.hovorka_therapy import ClosedLoop, OpenLoop, true_responses

STILL = Conditions(
    meals=FASTING, disturbances=Disturbances(glucose_noise=0, drift_sd=0, dawn_rise=0)
)


def published(_, x, u):
    """The 2004 equations in their own units, mmol and mU, for 70 kg."""
    q1, q2, s1, s2, i, x1, x2, x3, d1, d2 = x
    g = q1 / 11.2
    losses = 0.0097 * 70 * min(1, g / 4.5) + 0.003 * max(0, g - 9) * 11.2
    return [
        0.0161 * 70 * max(0, 1 - x3) + d2 / 40 - losses - x1 * q1 + 0.066 * q2,
        x1 * q1 - (0.066 + x2) * q2,
        u - s1 / 55,
        (s1 - s2) / 55,
        s2 / (55 * 8.4) - 0.138 * i,
        0.006 * (51.2e-4 * i - x1),
        0.06 * (8.2e-4 * i - x2),
        0.03 * (520e-4 * i - x3),
        -d1 / 40,
        (d1 - d2) / 40,
    ]


def test_paired_runs_match_the_published_equations():
    lived = simulate(Cohort(body="hovorka", vary=()).draw([0], 1), STILL, OpenLoop(), 66)
    insulin, carbs = true_responses(lived, every_hours=60)
    u = (1000 * lived.basal_u_per_h[0, 0] / 60,)
    rest = solve_ivp(published, (0, 2e4), np.zeros(10), "LSODA", args=u, rtol=1e-8).y[:, -1]
    assert rest[0] / 11.2 == pytest.approx(6.5, abs=0.01)
    # The simulator spreads a meal over five minutes.
    for curve, state, amount, delay_min in (insulin, 2, 1000, 0), (10 * carbs, 8, 0.8 * 55.51, 2.5):
        start, t_min = rest + amount * np.eye(10)[state], (np.arange(0, 361, 5) - delay_min).clip(0)
        q1 = solve_ivp(published, (0, 360), start, t_eval=t_min, args=u, rtol=1e-8).y[0]
        np.testing.assert_allclose(curve[0, 0], (q1 - rest[0]) / 11.2, atol=0.04)


def test_paired_runs_hold_a_closed_loops_insulin_fixed():
    lived = simulate(Cohort(body="hovorka").draw(range(8), 1), Conditions(), ClosedLoop(), 30)
    insulin, carbs = true_responses(lived)
    assert (insulin <= 1e-9).all()
    assert (carbs >= -1e-9).all()
    assert not insulin[..., 0].round(9).any()


def test_feedback_makes_up_for_boluses_that_are_too_small():
    people = Cohort(body="hovorka").draw(range(16), 1)
    open_loop, closed_loop = (
        simulate(people, Conditions(), pump(bolus_factor=0.3), 72)
        for pump in (OpenLoop, ClosedLoop)
    )
    assert closed_loop.glucose_mmol_l.mean() < open_loop.glucose_mmol_l.mean() - 0.5
    assert not np.ptp(open_loop.basal_u_per_h, axis=1).any()


def test_type_1_therapy_needs_a_type_1_body():
    with pytest.raises(InputError, match="hovorka"):
        simulate(Cohort(body="igi").draw([0], 1), Conditions(), OpenLoop(), 1)
