from dataclasses import replace

import numpy as np
import pytest
from response.planted import planted
from scipy.optimize import nnls
from scipy.stats import norm

from dosefit import InputError, fit_response
from dosefit.physiology.type1 import read_diary
from dosefit.record import Series
from dosefit.response import ThesisOptions, ThesisResult
from dosefit.response.thesis import Problem, model_matrix


def steps(t_min, events, centre_min, width_min):
    """Equation 7 for one kernel, event by event."""
    since = t_min[:, None] - events.t_min
    return (norm.cdf(since, centre_min, width_min) * (since > 0)) @ events.values


def test_the_matrix_is_the_double_sum_of_the_thesis():
    record, options = planted(3), ThesisOptions(kernels=4, spacing_min=60, width_min=25)
    t_min = record.glucose_mmol_l.t_min
    matrix, basal = (
        model_matrix(read_diary(record), options),
        Series(t_min, np.full(len(t_min), 1 / 12)),
    )
    midnights = Series(1440 * np.arange(3.0), np.ones(3))
    insulin = steps(t_min, record.bolus_u, 120, 25) + steps(t_min, basal, 120, 25)
    np.testing.assert_allclose(matrix[:, 3], steps(t_min, record.carbs_g, 240, 25), atol=1e-5)
    np.testing.assert_allclose(matrix[:, 5], -insulin, atol=1e-5)
    np.testing.assert_allclose(matrix[:, 8], steps(t_min, midnights, 360, 150), atol=1e-5)


def test_projecting_offsets_out_equals_splitting_them_in_two_as_in_equation_12():
    rng = np.random.default_rng(0)
    matrix, readings, day = rng.normal(size=(300, 8)), rng.normal(size=300), np.arange(300) // 20
    offsets = np.eye(15)[day]
    expected, residual = nnls(np.c_[matrix, offsets, -offsets], readings)
    problem = Problem.of(matrix, readings, day, offsets=True)
    weights = problem.solve(nonnegative=True)
    np.testing.assert_allclose(weights, expected[:8], atol=1e-9)
    baseline = np.linalg.norm(readings - offsets @ (offsets.T @ readings / 20))
    assert problem.explained(weights) == pytest.approx(1 - residual / baseline)
    assert np.linalg.norm(readings - problem.fitted(weights)) == pytest.approx(residual)
    plain = np.linalg.lstsq(np.c_[matrix, offsets], readings)[0]
    np.testing.assert_allclose(problem.solve(nonnegative=False), plain[:8], atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"nonnegative": False}, {"hours": (22, 16)}])
def test_recovers_planted_steps(options):
    record = planted()
    t_min = record.glucose_mmol_l.t_min
    glucose = 0.2 * steps(t_min, record.carbs_g, 54, 18) - 2 * steps(t_min, record.bolus_u, 126, 18)
    glucose += np.random.default_rng(0).normal(8, 0.02, len(t_min))
    record = replace(record, glucose_mmol_l=Series(t_min, glucose), basal_u_per_h=Series())
    result = fit_response(record, "thesis", **options)
    assert result.isf_mmol_l_per_u == pytest.approx(2, rel=0.03)
    assert result.csf_mmol_l_per_g == pytest.approx(0.2, rel=0.03)
    assert result.carb_ratio_g_per_u == pytest.approx(10, rel=0.03)
    assert result.scores_frame().explained_later["offsets", "non-negative"] > 0.95


def test_the_controls_explain_what_theory_says():
    record = planted()
    result = fit_response(record, "thesis")
    scores, glucose = result.scores_frame(), record.glucose_mmol_l.values
    average = 1 - glucose.std() / np.sqrt(np.mean(glucose**2))
    assert scores.explained["all", "average"] == pytest.approx(average)
    # Sixty random columns take 60 of the degrees of freedom that 14 lunches of 48 readings leave.
    assert scores.explained["subset", "random"] == pytest.approx(
        1 - (1 - 60 / 658) ** 0.5, abs=0.02
    )
    assert scores.explained_later["subset", "random"] < 0
    assert (np.diff(result.subset_carbs_mmol_l_per_g["non-negative"]) >= 0).all()
    assert ThesisResult.model_validate_json(result.model_dump_json()) == result


def test_a_subset_without_readings():
    record = planted(4)
    nights = record.glucose_mmol_l[record.glucose_mmol_l.t_min % 1440 // 60 // 8 != 1]
    record = replace(record, glucose_mmol_l=nights)
    assert fit_response(record, "thesis").subset_stretch is None
    assert fit_response(record, "thesis", hours=(10, 12)).reason == "too_little_data"


@pytest.mark.parametrize("options", [{"kernels": 0}, {"width_min": -1}, {"colour": 1}])
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fit_response(planted(3), "thesis", **options)
