import json

import pytest

from dosefit import run_trial
from dosefit.trial import DesignResult
from dosefit.trial.design import _Search

QUICK = "--set=design.people=8", "--set=design.rounds=2", "--set=design.hours=[12]"


def test_the_written_scenario_runs_and_keeps_its_limits(dosefit, tmp_path):
    limits = "--set=design.most_u_per_kg_a_day=0.1", "--set=design.start_hour=[19, 19]"
    run = dosefit("design", "meals-72h", *QUICK, *limits, "--json", "--out", tmp_path / "d.toml")
    result = DesignResult.model_validate_json(run.out)
    assert run.status == 0 and result.best.burden.u_per_kg_a_day < 0.11
    assert not result.original.within_limits
    assert result.scenario.lifestyle == "lifelike"
    assert sum(result.best.protocol.meals.carbs_g) >= 110

    settings = {"arms": [{"strategy": "pump-only"}], "days_after_pump": 1}
    trial = run_trial(tmp_path / "d.toml", people=500, settings=settings)
    assert trial.scenario.pump == result.best.protocol.pump
    assert (trial.scenario.pump.hours, trial.scenario.pump.start_hour) == (12, 19)
    used_u_per_kg = trial.people_frame().pump_first_day_u_per_kg.quantile(0.95)
    assert used_u_per_kg == pytest.approx(result.best.burden.u_per_kg_a_day, rel=0.15)


def test_limits_that_nothing_meets_are_a_refusal(dosefit):
    needs_insulin = "--set=cohort.fasting_mmol_l=[12, 20]", "--set=design.most_u_per_kg_a_day=1e-9"
    run = dosefit("design", "fasting-24h", *QUICK[:2], *needs_insulin, "--json")
    assert run.status == 3 and json.loads(run.out)["reason"] == "no_protocol"


@pytest.mark.parametrize("setting", ["design.huors=[24]", "design.meal_carbs_g=[50, 20]"])
def test_a_bad_design_space_is_refused(dosefit, setting):
    assert dosefit("design", "meals-72h", "--set", setting).status == 2


def test_a_protocol_that_fails_its_check_has_alerts(dosefit, monkeypatch):
    checked, errors = _Search.checked, iter([0.9, 0.1])  # the best, and then the one as given

    def failing(search, protocol):
        one = checked(search, protocol)
        accuracy = one.accuracy.model_copy(update={"uncertainty": next(errors)})
        return one.model_copy(update={"within_limits": False, "accuracy": accuracy})

    monkeypatch.setattr(_Search, "checked", failing)
    alerts = json.loads(dosefit("design", "meals-72h", *QUICK, "--json").out)["alerts"]
    assert [alert["code"] for alert in alerts] == ["over_a_limit", "no_better"]
