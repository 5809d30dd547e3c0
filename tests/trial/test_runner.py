import socket
import time
from pathlib import Path

import numpy as np
import pytest

from dosefit import InputError, run_trial
from dosefit.record.metrics import cgm_metrics
from dosefit.trial import TrialResult, built_in_scenarios
from dosefit.trial.outcomes.measures import days_to_target

EXAMPLES = Path(__file__).parents[2] / "examples"
SHORT = {
    "days_after_pump": 7,
    "adherence": {"missed_doses": 0.1, "missed_readings": 0.1, "injection_cv": 0.2},
    "arms": [{"strategy": name} for name in ("paper", "unit-for-unit", "extremum-seeking")],
}


class Fixed:
    def __init__(self, dose_u=20.0):
        self.dose_u = dose_u

    def prescribe(self, morning):
        return self.dose_u


def with_arms(*arms, scenario="meals-72h", people=20, **settings):
    return run_trial(
        scenario,
        people=people,
        settings={"arms": list(arms), **settings},
        strategies={"fixed": Fixed} if any(arm["strategy"] == "fixed" for arm in arms) else {},
        keep_records=range(min(people, 20)),
    )


def fixed(dose_u, name=""):
    return {"strategy": "fixed", "name": name, "options": {"dose_u": dose_u}}


@pytest.mark.parametrize("name", built_in_scenarios())
def test_every_built_in_scenario_runs_and_survives_json(name):
    result = run_trial(
        name, people=2, settings={"days_after_pump": 3, "weeks": None, "outcomes": {}}
    )
    assert TrialResult.model_validate_json(result.model_dump_json()) == result
    assert len(result.people_frame()) == 2 * len(result.arms)


def test_the_papers_ordering_and_its_side_claims():
    names = "paper-48h", "paper-24h", "paper-24h-triple-gain"
    long, short, tripled = (run_trial(name, people=400).people_frame() for name in names)
    assert short.below_3_9.sum() > 2 * max(long.below_3_9.sum(), tripled.below_3_9.sum())
    assert long.estimate_in_range.mean() > 0.95
    assert (short.pump_first_day_u_per_kg < 0.2).all()
    assert short[short.below_3_9].pump_fall_mmol_l.median() < short.pump_fall_mmol_l.median()


def test_results_depend_on_the_seed_and_on_nothing_else():
    def run(**options):
        return run_trial("fasting-24h", **{"people": 37, "settings": SHORT} | options)

    whole, pieces = run(threads=1), run(threads=3, chunk_people=5)
    assert whole == pieces and whole.people_frame().equals(pieces.people_frame())
    first = whole.people_frame().query("person < 9").reset_index(drop=True)
    assert run(people=9).people_frame().equals(first)
    assert run(seed=2).arms != whole.arms


def test_processes_give_identical_results(monkeypatch):
    monkeypatch.setattr("dosefit.trial.runner._ESTIMATES_FOR_PROCESSES", 1)
    options = {"people": 4, "chunk_people": 2, "keep_records": [3]}
    near = run_trial("fasting-24h", **options)
    monkeypatch.setattr("dosefit.trial.workers.ThreadPoolExecutor", None)
    far = run_trial("fasting-24h", **options, threads=2, processes=True)
    assert far == near and far.people_frame().equals(near.people_frame())
    assert far.records == near.records


def test_dask_gives_identical_results_and_an_error_when_its_last_worker_dies(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("dosefit.trial.workers._WORKERLESS_S", 0.3)
    trials = {
        EXAMPLES / "own-trial.toml": {"days_after_pump": 4, "pump.hours": 24},
        "icodec-titration": {"people": 12, "weeks": 2, "outcomes": {}, "power": {"margin": 0.3}},
    }
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
        for scenario, settings in trials.items():
            far = run_trial(scenario, settings=settings, scheduler=address, chunk_people=5)
            near = run_trial(scenario, settings=settings)
            assert far == near and far.people_frame().equals(near.people_frame())

        def stop_the_worker(done, total):
            if done == 1:
                cluster.sync(cluster.workers[0].close)

        with pytest.raises(InputError, match="stopped before the trial was done"):
            run_trial("paper-24h", scheduler=address, chunk_people=1, progress=stop_the_worker)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("dosefit.trial.workers._CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask workers"):
            run_trial("paper-24h", scheduler="tcp://{}:{}".format(*silent.getsockname()))


def test_an_interrupt_abandons_the_chunks_that_are_running():
    days_lived = []

    class Slow:
        def prescribe(self, morning):
            if len(morning.last_dose_u) == 1:  # the second chunk
                days_lived.append(morning.day)
                time.sleep(0.05)
            return 0

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_trial(
            "titration",
            settings={"people": 3, "days_after_pump": 200, "arms": [{"strategy": "slow"}]},
            strategies={"slow": Slow},
            chunk_people=2,
            threads=2,
            progress=interrupt,
        )
    assert len(days_lived) < 200


def test_arms_share_people_and_noise():
    result = with_arms(fixed(20, "a"), fixed(20, "b"), fixed(30, "c"), **{"adherence": {}})
    _, same, more = result.arms
    assert {figure.value for figure in same.minus_first_arm.values()} == {0}
    assert more.minus_first_arm["final_dose_u"].value == 10
    assert more.minus_first_arm["last_fasting_mmol_l"].high < 0


def test_outcomes_agree_with_the_records_of_a_perfect_sensor():
    perfect = {"error_sd_mmol_l": 0, "gain_sd": 0, "lag_min": 1}
    result = with_arms(fixed(45), sensor=perfect)
    frame = result.people_frame()
    metrics = [cgm_metrics(record.sensor_mmol_l()) for record in result.records["fixed"].values()]
    assert 0 < frame.below_3_9.sum() == result.arms[0].below_3_9 < 20
    # The sensor is a minute late, and counts readings from 70 mg/dL, so brief dips may differ.
    assert frame.level_1_lows.sum() == pytest.approx(sum(m.low_events for m in metrics), rel=0.05)
    np.testing.assert_allclose(
        frame.percent_in_range, [m.in_range_percent for m in metrics], atol=1.5
    )
    curves, course = result.arms[0].curves, result.arms[0].course
    assert (np.min(curves.glucose_mmol_l, axis=1) < 3.9).tolist() == list(curves.below_3_9)
    median = np.percentile(frame.last_fasting_mmol_l, 50, method="inverted_cdf")
    assert course.fasting_mmol_l[2][-1] == pytest.approx(median, abs=0.03)


def test_days_to_target_needs_three_mornings_running_on_injections():
    fasting = np.array([[6, 6, 6, 6, 6, 9], [9, 9, 6, 9, 6, 6], [9, 9, 4, 6, 6, 6]], float)
    assert days_to_target(fasting, first_injection_day=1).tolist() == [2, np.inf, 3]


def test_the_curve_of_time_to_target_counts_those_who_never_arrive():
    result = with_arms({"strategy": "ada"}, people=32, days_after_pump=20)
    days, curve = result.people_frame().days_to_target, result.reached_target_frame()["ada"]
    assert curve.tolist() == [(days <= day).mean() for day in range(24)]
    assert 0 < curve[23] < 0.5 and result.arms[0].median_days_to_target.value is None


def test_missed_doses_and_readings_leave_the_record():
    adherence = {"missed_doses": 0.2, "missed_readings": 0.5}
    result = with_arms(fixed(20), adherence=adherence, days_after_pump=47)
    records = result.records["fixed"].values()
    assert np.mean([len(r.long_acting_u) for r in records]) == pytest.approx(40, abs=2)
    assert np.mean([len(r.meter_mmol_l) for r in records]) == pytest.approx(25, abs=2.5)


def test_the_papers_precautions():
    options = {
        "": {},
        "75": {"fraction": 0.75},
        "4": {"steps": 4},
        "check": {"check_on_pump": True},
    }
    arms = [{"strategy": "paper", "name": name, "options": o} for name, o in options.items()]
    result = with_arms(*arms, scenario="fasting-24h", **{"pump.hours": 72})
    full, reduced, stepped, checked = (np.array(arm.curves.injected_u) for arm in result.arms)
    np.testing.assert_allclose(reduced, 0.75 * full, atol=0.01)
    np.testing.assert_allclose(stepped[:, 3], full[:, 3] / 4, atol=0.01)
    assert (stepped[:, -1] > stepped[:, 3]).any() and (stepped <= full).all()
    assert not checked[:, 3].any() and result.arms[3].first_injection_day == 4
    assert (checked[:, 4] < full[:, 4]).any() and (checked[:, 4] == full[:, 4]).any()


def test_a_half_day_study_is_judged_at_its_end_and_injected_next_morning():
    result = with_arms({"strategy": "unit-for-unit"}, scenario="fasting-12h-triple-gain")
    record = result.records["unit-for-unit"][0]
    assert record.long_acting_u.t_min[0] - record.span_min[0] == 24 * 60
    half_day_u = sum(result.arms[0].curves.pump_u_per_h[0])
    assert record.long_acting_u.values[0] == pytest.approx(2 * half_day_u, abs=1)


@pytest.mark.parametrize(
    "options", [{"daily_for_days": 3}, {"follow_up": "meter"}, {"follow_up": "plan"}]
)
def test_the_default_method_brings_most_people_to_target(options):
    arm = {"strategy": "robust", "options": options, "inject_at": "22:00"}
    result = with_arms(arm, people=12, days_after_pump=21, long_acting="degludec")
    assert result.arms[0].in_target >= 7 and result.arms[0].ever_below_3_0 == 0


def test_a_sweep_equals_its_separate_runs():
    sweep = {"pump.gain": [1e-6, 4e-6], "arms.0.options.fraction": [0.5, 1]}
    result = run_trial("paper-24h", people=10, settings={"sweep": sweep})
    alone = run_trial("paper-24h", people=10, settings=result.sweep[2].settings)
    assert result.sweep[2].settings == {"pump.gain": 4e-6, "arms.0.options.fraction": 0.5}
    assert result.sweep[2].arms[0].means == alone.arms[0].means != result.arms[0].means
    assert len(result.sweep_frame()) == 4 * len(alone.to_frame())


@pytest.mark.parametrize("dose_u", [-1, float("nan"), [1, 2, 3], None])
def test_a_strategy_that_gives_no_doses_is_named(dose_u):
    with pytest.raises(InputError, match=r"Fixed\.prescribe"):
        with_arms(fixed(dose_u))
