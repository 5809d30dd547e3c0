import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.simulation import FASTING, Integrator
from dosefit.trial import load_scenario
from dosefit.trial.design import Protocol, protocol_at

SCENARIO = load_scenario("meals-72h")
PEOPLE = SCENARIO.cohort.draw(range(24), 1)


@given(st.lists(st.floats(0, 1), min_size=14, max_size=14))
def test_every_point_is_a_protocol_within_the_space(point):
    meals, space = protocol_at(np.array(point), SCENARIO, 24).meals, SCENARIO.design
    assert sum(meals.carbs_g) >= 110 and 30 <= min(meals.carbs_g) <= max(meals.carbs_g) <= 75
    assert all(a <= t <= b for t, (a, b) in zip(meals.at_hours, space.meal_windows, strict=True))


def test_the_burden_is_that_of_insulin_and_not_of_meals():
    def burden(rate):
        pump = Integrator(hours=48, gain=0, start_u_per_h=rate, pause_below_mmol_l=0)
        return Protocol(pump=pump, meals=SCENARIO.meals).burden(SCENARIO, PEOPLE)

    assert burden(0).fall_mmol_l_per_h == 0 < burden(1).fall_mmol_l_per_h
    lightest_kg = np.percentile(PEOPLE.parameters.weight_kg, 5)
    assert burden(1).u_per_kg_a_day == pytest.approx(24 / lightest_kg, rel=0.01)
    assert burden(10).below_3_9 == 1


def test_a_study_with_hardly_any_insulin_is_judged_less_certain():
    weak, strong = (
        Protocol(pump=Integrator(gain=gain), meals=FASTING).accuracy(SCENARIO, PEOPLE, 1)
        for gain in (5e-8, 4e-6)
    )
    assert weak.uncertainty > 2 * strong.uncertainty
