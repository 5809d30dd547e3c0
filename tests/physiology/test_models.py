import numpy as np
import pytest
from scipy.integrate import solve_ivp

from dosefit.core.errors import InputError
from dosefit.physiology import dose_response, fasting
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.hourly_depots import lagged
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record.series import Series
from dosefit.statespace import Data, Named, Stop, fit, run_filter
from dosefit.statespace.model import name_values


@pytest.mark.parametrize("model", [fasting.MODEL, dose_response.MODEL])
@pytest.mark.parametrize("seed", range(3))
def test_jacobians_match_finite_differences(model, seed):
    rng = np.random.default_rng(seed)
    p = model.named(model.values() * rng.uniform(0.7, 1.4, len(model.parameters)))
    u = name_values(model.inputs, rng.uniform(0, 1, len(model.inputs)))
    x, exact = rng.uniform(1, 9, len(model.states)), len(model.exact_states)

    def drift_and_reading(x):
        at = name_values(model.states, x)
        return np.append(model.drift(at, u, p), model.observe(at, u, p)[0])

    nudges = 1e-5 * np.eye(len(x))[exact:]
    slopes = np.transpose([drift_and_reading(x + h) - drift_and_reading(x - h) for h in nudges])
    at = name_values(model.states, x)
    declared = [*model.jacobian(at, u, p), model.observe(at, u, p)[1]]
    np.testing.assert_allclose(slopes[exact:] / 2e-5, declared, atol=1e-8)
    assert not slopes[:exact].any()


@pytest.mark.parametrize("target", [5.0, 5.8, 7.0])
def test_the_dose_holds_glucose_at_its_target(target):
    model = fasting.MODEL
    p = model.named(model.values())
    dose = fasting.dose_u_per_day(p, target)
    u = name_values(model.inputs, [dose / 1440] + [0] * (len(model.inputs) - 1))
    run = solve_ivp(
        lambda t, x: model.drift(name_values(model.states, x), u, p),
        (0, 10_000),
        np.array(model.start(p)[0], dtype=float),
        rtol=1e-8,
    )
    assert model.observe(name_values(model.states, run.y[:, -1]), u, p)[0] == pytest.approx(
        target, abs=1e-3
    )
    assert fasting.steady_glucose_mmol_l(p, dose) == pytest.approx(target)


@pytest.mark.parametrize("curvature", [-1, 0.05, 1, 2])
def test_the_dose_response_curve_passes_through_its_two_fixed_points(curvature):
    p = Named(curvature=curvature)
    np.testing.assert_allclose(dose_response.glucose_mmol_l(p, np.array([0, 1])), [5.8, 11])
    F, _ = dose_response.level(p, np.log(8 / 5.8))
    assert dose_response.glucose_mmol_l(p, F) == pytest.approx(8)
    assert curvature != 1 or pytest.approx((8 - 5.8) / (11 - 5.8)) == F


def test_table_1():
    p = fasting.MODEL.named(fasting.MODEL.values())
    assert fasting.glucose_production(p) == pytest.approx(0.0672)
    assert fasting.dose_u_per_day(p, 5.8) == pytest.approx(15.36, abs=0.005)


def test_the_likelihood_and_fit_of_four_other_implementations(shared):
    t, u, y = np.loadtxt(shared / "reference/ekf-48h.csv", delimiter=",", skiprows=1).T
    data, start = Data.at_knots(t, y, u), {"first_glucose": y[0]}
    values = fasting.MODEL.values(start)
    assert run_filter(fasting.MODEL, data, values).cost[0] == pytest.approx(10644.666, abs=8e-3)

    minutes, readings = np.arange(t[-1] + 1), np.full(int(t[-1]) + 1, np.nan)
    readings[::5] = y
    fine = Data.at_knots(minutes, readings, np.repeat(u, 5)[: len(minutes)])
    assert run_filter(fasting.MODEL, fine, values).cost[0] == pytest.approx(10644.666, abs=1e-3)

    fitted = fit(fasting.MODEL, data, start)
    p = fitted.parameters
    assert fitted.stop == Stop.CONVERGED
    assert fitted.cost == pytest.approx(337.0908, abs=1e-4)
    assert (p.insulin_sensitivity, fasting.glucose_production(p), p.insulin_production) == (
        pytest.approx((0.34336, 0.094751, 0.0012237), rel=2e-4)
    )
    assert fasting.dose_u_per_day(p, 5.8) == pytest.approx(48.646, abs=2e-3)


def test_insulins_are_found_by_kind_drug_or_brand_and_never_guessed():
    assert fast_insulin("Insulin Aspart").name == "rapid"
    assert fast_insulin("Novolin R").name == "regular"
    assert long_acting_insulin("Glargine U300").name == "glargine-u300"
    with pytest.raises(InputError, match="Use one of"):
        fast_insulin("Novolin 30R")


@pytest.mark.parametrize("name", ["nph", "glargine", "degludec"])
def test_absorption_is_what_two_depots_give_minute_by_minute(name):
    insulin, first, second, rates = long_acting_insulin(name), 0.0, 0.0, []
    for minute in range(20 * 1440):
        first += minute % 1440 == 0
        rates.append(1440 * second / insulin.second_depot_min)
        second += first / insulin.first_depot_min - second / insulin.second_depot_min
        first -= first / insulin.first_depot_min
    daily = Series(1440 * np.arange(20.0), np.ones(20))
    absorbed = 1440 * absorbed_u(insulin, daily, np.arange(19 * 1440.0, 20 * 1440 + 1) - 0.5)
    np.testing.assert_allclose(absorbed, rates[-1440:], atol=0.01)


@pytest.mark.parametrize("name", ["nph", "glargine", "degludec", "icodec"])
def test_hourly_steps_absorb_a_dose_as_the_exact_solution_does(name):
    insulin, given = long_acting_insulin(name), np.zeros((1, 24 * 60))
    given[0, 1] = 1
    (stepped,) = lagged(given, insulin.first_depot_min / 60, insulin.second_depot_min / 60)
    exact = absorbed_u(insulin, Series(np.array([90.0]), np.ones(1)), 60.0 * np.arange(24 * 60 + 1))
    np.testing.assert_allclose(stepped.cumsum(), exact.cumsum(), atol=0.05)
