import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dosefit.record import grid
from dosefit.simulation import (
    FASTING,
    Cohort,
    Conditions,
    Disturbances,
    Integrator,
    Meals,
    Sensor,
    Simulation,
    Type2Action,
    simulate,
)
from dosefit.simulation.draws import Draws

STILL = Disturbances(glucose_noise=0, drift_sd=0, dawn_rise=0)
NO_PUMP = Integrator(hours=0)
PEOPLE = Cohort().draw(range(600), 1)


def test_draws_are_independent_normals():
    z = Draws(1, np.arange(400)).normal("a", 400)
    assert stats.kstest(z.ravel(), "norm").pvalue > 0.01
    others = [Draws(2, np.arange(400)).normal("a", 400), Draws(1, np.arange(400)).normal("b", 400)]
    for other in (np.roll(z, 1, 0), np.roll(z, 1, 1), z.T[::-1], *others):
        assert abs((z * other).mean()) < 0.01


@given(st.lists(st.integers(0, 39), min_size=1, unique=True), st.integers(0, 30))
def test_a_person_depends_on_neither_company_nor_pauses(numbers, pause_hour):
    conditions = Conditions(sensor=Sensor(model="dexcom-g6"))
    everyone = simulate(Cohort().draw(range(40), 7), conditions, Integrator(), 30)
    some = Simulation(Cohort().draw(numbers, 7), conditions, Integrator(), 30)
    some.run(pause_hour)
    some = copy.deepcopy(some)
    some.run(30 - pause_hour)
    np.testing.assert_array_equal(some.readings_mmol_l, everyone.readings_mmol_l[numbers])
    assert some.record(0) == everyone.record(numbers[0])


def test_the_record_holds_every_unit_that_was_given():
    run = Simulation(PEOPLE, Conditions(), Integrator(hours=24), 48)
    run.run(24, bolus_u=2.0 * (np.arange(288) == 7))
    run.inject(np.arange(600.0) % 20, absorbed=0.5)
    run.run(24)
    record = run.record(5)
    pumped_u = grid.basal_u(record.basal_u_per_h, np.array(record.span_min))
    assert pumped_u == pytest.approx(run.basal_u_per_h[5].sum() / 12)
    assert record.bolus_u.values.tolist() == [2] and record.long_acting_u.values.tolist() == [5]
    assert record.long_acting_u.t_min % 1440 == 7 * 60
    assert not len(run.record(0).long_acting_u)


def test_injections_act_as_the_same_units_by_pump_do():
    conditions = Conditions(meals=FASTING, disturbances=STILL, long_acting="tresiba")
    run = Simulation(PEOPLE, conditions, NO_PUMP, 24 * 14)
    for _ in range(14):
        run.inject(PEOPLE.true_dose_u_per_day)
        run.run(24)
    np.testing.assert_allclose(run.glucose_mmol_l[:, -288:].mean(axis=1), 5.8, atol=0.05)


@pytest.mark.parametrize(
    ("body", "injected_u", "changes"),
    [("igi", 20, True), ("dalla-man", 20, True), ("igi", 0, False), ("hovorka", 20, False)],
)
def test_only_long_acting_insulin_in_type_2_acts_late(body, injected_u, changes):
    def glucose_mmol_l(conditions):
        run = Simulation(Cohort(body=body).draw(range(4), 1), conditions, Integrator(), 24)
        run.inject(injected_u)
        run.run(24, bolus_u=2.0 * (np.arange(288) == 7))
        return run.glucose_mmol_l

    prompt = Conditions(type2_action=Type2Action(late_share=0))
    assert (glucose_mmol_l(Conditions()) != glucose_mmol_l(prompt)).any() == changes


def test_the_simple_sensor_has_the_stated_errors():
    run = simulate(PEOPLE, Conditions(meals=FASTING, disturbances=STILL), NO_PUMP, 24 * 20)
    first, second = np.split((run.readings_mmol_l / run.glucose_mmol_l)[:, 1:], 2, axis=1)
    assert first.mean(axis=1).std() == pytest.approx(0.04, rel=0.1)
    assert abs(np.corrcoef(first.mean(axis=1), second.mean(axis=1))[0, 1]) < 0.15  # a new sensor
    error = (first - first.mean(axis=1, keepdims=True)) * run.glucose_mmol_l[:, :1]
    assert error.std() == pytest.approx(0.4, rel=0.02)
    assert (error[:, 6:] * error[:, :-6]).mean() / 0.16 == pytest.approx(np.exp(-1), abs=0.02)


def test_the_g6_has_the_published_errors():
    sensor = Sensor(model="dexcom-g6")
    drawn = sensor.draw(PEOPLE.draws, 0, noise=None)
    assert drawn["a0"].std() == pytest.approx(0.11, abs=0.01)
    assert np.corrcoef(drawn["a0"], drawn["a1"])[0, 1] == pytest.approx(-0.8, abs=0.05)
    run = simulate(
        PEOPLE, Conditions(meals=FASTING, disturbances=STILL, sensor=sensor), NO_PUMP, 24
    )
    assert np.median(run.readings_mmol_l.std(axis=1)) == pytest.approx(0.45, abs=0.06)


def test_readings_beyond_the_range_become_high_and_slow_sensors_store_fewer():
    conditions = Conditions(meals=Meals(carbs_g=(300,)), sensor=Sensor(stored_every_min=15))
    record = simulate(PEOPLE, conditions, NO_PUMP, 24).record(0)
    assert set(record.out_of_range.values) == {1} and record.glucose_mmol_l.values.max() <= 22.2
    assert set(np.diff(record.sensor_mmol_l().t_min)) == {15} and not record.has_pump


def test_meals_are_miscounted_and_missed_as_stated():
    served = Meals().serve(Draws(1, np.arange(5000)), day=3)
    eaten_g, logged_g = (events.amounts for events in served)
    assert eaten_g.min() >= 30 and eaten_g.max() <= 45
    assert (logged_g == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert np.log((logged_g / eaten_g)[logged_g > 0]).std() == pytest.approx(0.25, abs=0.01)
    uncounted = Conditions(meals=Meals(counted=False, unlogged=0))
    assert np.isnan(simulate(PEOPLE, uncounted, NO_PUMP, 24).record(0).carbs_g.values).sum() == 3


def test_drift_and_dawn_move_the_liver_as_stated():
    def relative_glucose(**changes):
        life = STILL.model_copy(update=changes)
        people = Cohort(vary=(), typical={"iprg": 1e-9}).draw(range(600), 1)  # glucose ~ output
        run = simulate(people, Conditions(meals=FASTING, disturbances=life), NO_PUMP, 96)
        return run.glucose_mmol_l / people.parameters.gss[:, None]

    assert relative_glucose(drift_sd=0.1, drift_hours=1000).std() == pytest.approx(0.1, rel=0.1)
    dawn = relative_glucose(dawn_rise=0.1).mean(axis=0)[-288:]
    assert 6 < (7 + dawn.argmax() / 12) % 24 < 9
    assert dawn.mean() - 1 == pytest.approx(0.1 * 90 * np.sqrt(2 * np.pi) / 1440, rel=0.1)


def test_the_integrator_keeps_its_hours_its_cap_and_its_pause():
    pump = Integrator(hours=24, start_hour=19, gain=1e-4, adapt_hours=(22, 2), most_u_per_h=3)
    run = simulate(PEOPLE, Conditions(), pump, 48)
    rates, paused = run.basal_u_per_h, run.readings_mmol_l[:, :-1] < 4.4
    assert not rates[:, : 15 * 12].any() and not rates[:, 36 * 12 :].any()
    assert paused[:, : 36 * 12].any() and not rates[paused].any() and rates.max() == 3
    steady = rates[~paused.any(axis=1), 19 * 12 : 36 * 12]
    assert (np.ptp(steady, axis=1) == 0).all()
    assert run.record(0).span_min[0] % 1440 == 19 * 60
