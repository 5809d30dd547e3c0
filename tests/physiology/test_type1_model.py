from dataclasses import replace

import numpy as np
import pytest
from response.planted import glucose_change as true_change
from response.planted import planted
from scipy.integrate import solve_ivp

from dosefit.physiology.depots import absorbed_u, depot_rates
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.physiology.type1 import MODEL, fit_type1, glucose_change, unexplained_food_g
from dosefit.physiology.type1.inputs import food_inputs
from dosefit.physiology.type1.intake import FOOD_KERNELS, LAGS_MIN, RAPID_KERNELS, remaining
from dosefit.record import Series


@pytest.fixture(scope="module")
def fit():
    return fit_type1(planted())


@pytest.mark.parametrize("name", ["nph", "degludec"])
def test_the_depots_exact_solution_matches_their_equations(name):
    insulin, edges_min = long_acting_insulin(name), np.arange(0.0, 3000, 60)
    times = insulin.first_depot_min, insulin.second_depot_min
    solved = solve_ivp(
        lambda _, x: depot_rates(x[0], x[1], 0, *times),
        (0, 3000),
        [20, 0, 0],
        t_eval=edges_min,
        rtol=1e-8,
    )
    exact = absorbed_u(insulin, Series(np.array([3e7]), np.array([20.0])), 3e7 + edges_min)
    np.testing.assert_allclose(exact, np.diff(solved.y[2]), atol=1e-3)


def test_without_a_change_the_paired_runs_agree(fit):
    change = glucose_change(fit.diary, fit.estimate.draws(3), fit.diary)
    np.testing.assert_allclose(change, 0, atol=1e-9)


@pytest.mark.parametrize("bins_per_step", [1, 3])
@pytest.mark.parametrize("stream", ["basal_u", "bolus_u", "food_g"])
def test_a_changed_day_follows_the_planted_person(fit, stream, bins_per_step):
    span = slice(5 * 288, 6 * 288)
    day = fit.diary.take(np.arange(span.start, span.stop))
    changed = replace(day, **{stream: 0.8 * getattr(day, stream)})
    true = true_change(changed.insulin_u - day.insulin_u, changed.food_g - day.food_g)
    runs = glucose_change(fit.diary, fit.estimate.draws(), changed, span, bins_per_step)
    error = np.median(runs, axis=0) - true[::bins_per_step]
    assert np.linalg.norm(error) < 0.3 * np.linalg.norm(true[::bins_per_step])


def test_each_run_may_have_its_own_therapy(fit):
    diary, values, factors = fit.diary, fit.estimate.draws(9), np.linspace(0.8, 1.2, 9)

    def scaled(factor):
        return replace(diary, bolus_u=factor * diary.bolus_u, food_g=diary.food_g / factor)

    together = glucose_change(diary, values, scaled(np.c_[factors]))
    alone = glucose_change(diary, values[8], scaled(factors[8]))
    np.testing.assert_allclose(together[8], alone[0], atol=1e-9)


def test_a_meal_that_was_not_logged_is_found():
    record = planted()
    hidden = np.arange(len(record.carbs_g)) == 20
    fit = fit_type1(replace(record, carbs_g=record.carbs_g[~hidden]))
    near = abs(fit.diary.t_min - record.carbs_g.t_min[20] - 60) < 150
    food_g = unexplained_food_g(fit)
    assert food_g[near].sum() == pytest.approx(record.carbs_g.values[20], rel=0.45)
    assert food_g[~near].mean() < 0.2 * food_g[near].mean()


def test_an_excluded_days_insulin_and_food_still_act_on_the_next():
    record = planted().window(exclude=["1970-01-05T00:00..1970-01-05T19:40"])
    fit = fit_type1(record)
    diary, start, end = fit.diary, 4 * 288, 4 * 288 + 237
    assert not diary.used[start:end].any()
    assert not np.isnan(diary.sensor_mmol_l[start:end]).any()  # a replay of that day needs them
    kept = ~record.is_excluded(record.bolus_u.t_min), ~record.is_excluded(record.carbs_g.t_min)
    evening = slice(end // 3, end // 3 + 12)

    def error(one):
        return abs(one.estimate.from_logs_mmol_l - diary.sensor_mmol_l[::3])[evening].mean()

    for without in {"bolus_u": record.bolus_u[kept[0]]}, {"carbs_g": record.carbs_g[kept[1]]}:
        assert error(fit_type1(replace(record, **without))) > 2 * error(fit)


def test_food_for_a_low_is_not_taken_for_an_undercounted_meal(fit):
    lunch = np.flatnonzero(fit.diary.carbs_g)[4]
    carbs_g = fit.diary.carbs_g + 12 * (np.arange(len(fit.diary.t_min)) == lunch + 14)
    excess_g = food_inputs(replace(fit.diary, carbs_g=carbs_g, food_g=carbs_g), 12)[1]
    assert excess_g[lunch + 14] == 0 != excess_g[lunch]


def test_food_for_a_low_that_was_not_logged_is_expected_for_hours():
    record = planted(28)
    t_min, glucose = record.glucose_mmol_l.t_min, record.glucose_mmol_l.values - 2.5
    eaten_g = np.zeros(len(t_min))
    for k in range(6, len(t_min)):
        if glucose[k] < 4 and not eaten_g[k - 6 : k].any():
            eaten_g[k] = 15
            glucose[k:] += true_change(0 * t_min[k:], eaten_g[k:])
    fit = fit_type1(replace(record, glucose_mmol_l=Series(t_min, glucose)))
    errors = fit.mode.data.readings - fit.mode.predicted
    hour_after = np.flatnonzero(eaten_g[:-30])[:, None] // 3 + np.arange(2, 6)
    assert abs(np.nanmean(errors[hour_after])) < 0.2


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    p, x = MODEL.named(MODEL.values()), rng.uniform(0.01, 0.05, len(MODEL.states))
    named, exact = type(p), len(MODEL.exact_states)
    u = named(**dict(zip(MODEL.inputs, rng.uniform(0, 0.02, len(MODEL.inputs)), strict=True)))

    def at(function, x):
        return np.array(function(named(**dict(zip(MODEL.states, x, strict=True))), u, p), float)

    slopes = [at(MODEL.drift, x + step) - at(MODEL.drift, x) for step in np.eye(len(x))[exact:]]
    np.testing.assert_allclose(at(MODEL.jacobian, x), np.transpose(slopes)[exact:], atol=1e-12)


def test_the_short_form_of_a_fading_effect_is_near_the_convolution():
    for kernel in *RAPID_KERNELS, *FOOD_KERNELS[:6]:
        exact = np.convolve(kernel, np.exp(-0.008 * LAGS_MIN))[48:73].mean()
        assert remaining(kernel, (240, 360), 0.008) == pytest.approx(exact, rel=0.06)
