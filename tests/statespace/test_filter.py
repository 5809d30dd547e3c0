from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, stats

from dosefit.physiology import fasting
from dosefit.statespace import (
    Data,
    Model,
    Parameter,
    Stop,
    check_innovations,
    fit,
    knots_min,
    run_filter,
    sample_posterior,
)

# A driven, damped spring: linear, and nothing to do with diabetes.
SPRING = Model(
    exact_states=(),
    noisy_states=("position", "speed"),
    inputs=("force",),
    parameters=(
        Parameter("stiffness", "1/min^2", 0.002, "test", free=True, bounds=(1e-3, 1)),
        Parameter("push", "1", 0.01, "test", free=True, positive=False, prior_sd=0.02),
        Parameter("variance", "1", 0.09, "test", free=True),
    ),
    start=lambda p: ([1, 0], [[0.5, 0], [0, 0.01]]),
    drift=lambda x, u, p: [x.speed, p.push * u.force - p.stiffness * x.position - 0.05 * x.speed],
    jacobian=lambda x, u, p: [[0, 1], [-p.stiffness, -0.05]],
    diffusion=lambda x, u, p: [0, 1e-4],
    observe=lambda x, u, p: (x.position, [1, 0], p.variance),
)


def discretised(stiffness, push, dt):
    """Van Loan's exact transition, input and noise matrices."""
    A = np.array([[0, 1], [-stiffness, -0.05]])
    block = linalg.expm(np.block([[-A, np.diag([0, 1e-4])], [np.zeros((2, 2)), A.T]]) * dt)
    F = block[2:, 2:].T
    return F, np.linalg.solve(A, (F - np.eye(2)) @ [0, push]), F @ block[:2, 2:]


def exact_kalman_cost(values, t, y, force):
    stiffness, push, R = values
    x, P, cost = np.array([1.0, 0]), np.diag([0.5, 0.01]), 0
    for reading, held, dt in zip(y, force, np.diff(t, append=t[-1]), strict=True):
        if not np.isnan(reading):
            S = P[0, 0] + R
            cost -= stats.norm.logpdf(reading, x[0], np.sqrt(S))
            K = P[:, 0] / S
            joseph = np.eye(2) - np.outer(K, [1, 0])
            x, P = x + K * (reading - x[0]), joseph @ P @ joseph.T + R * np.outer(K, K)
        F, B, Q = discretised(stiffness, push, dt)
        x, P = F @ x + B * held, F @ P @ F.T + Q
    return cost


def simulated(seed, count=600, stiffness=0.004):
    rng = np.random.default_rng(seed)
    force = np.repeat(rng.normal(size=count // 20), 20)
    F, B, Q = discretised(stiffness, 0.02, 2.0)
    x, y = np.array([1.0, 0]), []
    for held, noise in zip(force, rng.multivariate_normal([0, 0], Q, count), strict=True):
        y.append(x[0] + 0.2 * rng.normal())
        x = F @ x + B * held + noise
    return Data.at_knots(2.0 * np.arange(count), np.array(y), force)


@pytest.mark.parametrize("interval", [1, 5, 15])
def test_equals_the_exact_kalman_filter_with_gaps_and_inputs_between_readings(interval):
    rng = np.random.default_rng(interval)
    read_at = np.delete(interval * (np.arange(60) + rng.uniform(0, 0.5, 60)), np.s_[20:35])
    changes = np.sort(rng.uniform(0, read_at[-1], 25))
    levels, readings = rng.normal(size=26), rng.normal(size=len(read_at))

    def at(t):
        y = np.full(len(t), np.nan)
        y[t.searchsorted(read_at)] = readings
        return t, y, levels[changes.searchsorted(t, side="right")]

    data = Data.at_knots(*at(knots_min(read_at, changes, longest_step_min=1)))
    values = SPRING.values() * np.linspace(1, 2, 5)[:, np.newaxis]
    exact = [exact_kalman_cost(row, *at(np.union1d(read_at, changes))) for row in values]
    np.testing.assert_allclose(run_filter(SPRING, data, values).cost, exact, rtol=1e-5)


def test_the_fit_finds_the_optimum_that_scipy_finds():
    data = simulated(1)

    def cost(z):
        values = np.array([np.exp(z[0]), z[1], np.exp(z[2])])
        return run_filter(SPRING, data, values).cost[0] + ((z[1] - 0.01) / 0.02) ** 2 / 2

    z = optimize.minimize(cost, [-6, 0.01, -2], method="Nelder-Mead", tol=1e-8).x
    fitted = fit(SPRING, data)
    assert fitted.stop == Stop.CONVERGED
    np.testing.assert_allclose(fitted.values, [np.exp(z[0]), z[1], np.exp(z[2])], rtol=1e-3)
    np.testing.assert_allclose(fitted.values, [0.004, 0.02, 0.04], rtol=0.15)
    assert check_innovations(fitted.innovations).failed == ()


def test_a_wrong_model_fails_the_innovation_checks():
    fitted = fit(SPRING, simulated(2), {"push": 0.0}, free=("variance",))
    assert "autocorrelation" in check_innovations(fitted.innovations).failed


def test_each_way_of_stopping_has_its_name():
    soft = fit(SPRING, simulated(3, stiffness=2e-4))
    assert (soft.stop, soft.at_bound) == (Stop.AT_BOUND, ("stiffness",))
    broken = fit(SPRING, simulated(3), {"push": np.nan})
    assert (broken.stop, sample_posterior(broken)) == (Stop.NOT_FINITE, None)


def test_a_search_that_creeps_along_a_curved_valley_stalls_before_its_passes_run_out():
    def drift(x, u, p):
        push = 0.01 - 1e4 * (p.push - p.stiffness) * (p.push - p.stiffness)
        return [x.speed, push * u.force - p.stiffness * x.position - 0.05 * x.speed]

    valley = replace(SPRING, drift=drift)
    stops = [fit(valley, simulated(seed, count=200), tolerance=1).stop for seed in range(8)]
    assert stops.count(Stop.STALLED) >= 5


def test_the_posterior_matches_quadrature_where_it_is_skewed():
    data = simulated(4, count=20)
    fitted = fit(SPRING, data, {"push": 0.02, "stiffness": 0.004}, free=("variance",))
    variances = np.geomspace(0.003, 0.5, 400)
    values = np.column_stack([np.full(400, 0.004), np.full(400, 0.02), variances])
    density = np.exp(fitted.cost - run_filter(SPRING, data, values).cost)
    posterior = sample_posterior(fitted, draws=4000)
    mean = posterior.weights @ posterior.values[:, 2]
    assert mean == pytest.approx(np.average(variances, weights=density), rel=0.01)
    assert mean > 1.05 * fitted.parameters.variance


@given(st.lists(st.floats(0, 1e4), min_size=2, max_size=20), st.floats(1, 60))
def test_knots_keep_every_time_and_leave_no_long_step(times, longest):
    knots = knots_min(np.array(times), longest_step_min=longest)
    assert np.isin(times, knots).all()
    assert (np.diff(knots) <= longest * 1.0001).all()


def test_data_or_values_of_another_shape_are_refused_before_memory_is_read():
    t_min = np.arange(0.0, 50, 5)
    without_input = Data.at_knots(t_min, np.full(10, 8.0))
    with pytest.raises(ValueError, match="1 inputs"):
        fit(fasting.MODEL, without_input)
    with pytest.raises(ValueError, match="11 parameters"):
        run_filter(fasting.MODEL, Data.at_knots(t_min, t_min, t_min), np.ones(3))
    with pytest.raises(ValueError, match="for each"):
        Data.at_knots(t_min, np.ones(3))


def test_knots_hold_each_time_once_and_fill_long_gaps_evenly():
    knots = knots_min(np.array([0, 10, 40, 55]), np.array([10.0, 3, 3]), longest_step_min=15)
    assert knots.tolist() == [0, 3, 10, 25, 40, 55]
