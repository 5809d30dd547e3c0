import json
from pathlib import Path

import pandas as pd
import pytest

from dosefit import read

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_json_has_the_fixed_keys(dosefit):
    run = dosefit("trial", "paper-48h", "--people", 7, "--seed", 3, "--json")
    answer = json.loads(run.out)
    assert (run.status, answer["status"], answer["source"]) == (0, "ok", "paper-48h")
    assert answer["people"] == 7 and answer["scenario"]["seed"] == 3
    assert {"name", "below_3_9", "in_target"} <= answer["arms"][0].keys()


def test_own_strategy_and_cohort_with_every_output(dosefit, tmp_path):
    run = dosefit(
        *("trial", EXAMPLES / "own-trial.toml", "--set", "days_after_pump=4"),
        *("--set", "arms.0.name==SUM(1)", "--set", "sweep.long_acting=['nph', 'degludec']"),
        *("--csv", tmp_path / "people.csv", "--records", tmp_path, "--person", 2),
    )
    assert run.status == 0 and "degludec" in run.out
    people = pd.read_csv(tmp_path / "people.csv").query("arm == arm[0]")
    assert people.arm[0] == "'=SUM(1)"
    assert people.weight_kg.tolist() == pd.read_csv(EXAMPLES / "own-cohort.csv").weight_kg.tolist()
    record = read(tmp_path / "arm-1-SUM-1-person-2.csv")
    assert record.long_acting_u.values[-1] == people.final_dose_u[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("peeple = 3", "peeple is no setting. Did you mean people?"),
        ("[pump]\ngian = 1e-6", "pump.gian is no setting. Did you mean gain?"),
        ("[pump_meals]\ncarbs = [3]", "Did you mean carbs_g?"),
        ("[[arms]]\nstrategy = 'ada'\nnmae = 'x'", "arms.0.nmae is no setting. Did you mean name?"),
        ("[[arms]]\nstrategy = 'adda'", "Did you mean ada?"),
        ("[[arms]]\nstrategy = 'ada'\noptions = {step = 1}", "Did you mean step_u?"),
        ("[[arms]]\nstrategy = 'paper'\noptions = {fraction = 2}", "fraction"),
        ("[[arms]]\nstrategy = 'paper'\noptions = {model = {noise = 2}}", "diffusion"),
        ("[[arms]]\nstrategy = 'absent.py:Rule'", "absent.py does not exist"),
        ("arms = [{strategy = 'ada'}, {strategy = 'ada'}]", "one name"),
        ("arms = 3", "arms"),
        ("[sweep]\n'pump.gian' = [1]", "Did you mean gain?"),
        ("[sweep]\n'arms.7.name' = ['a']", "arms.7.name is no setting"),
        ("[pump]\nkind = 'magic'", "closed-loop"),
        ("[pump]\nkind = 'open-loop'", "hovorka"),
        ("people = 0", "people: Input should be greater than or equal to 1"),
        ("people = 1000000000", "people"),
        ("[pump]\ngain = nan", "pump.gain"),
        ("[cohort]\nbody = 'mouse'", "dalla-man"),
        ("[cohort]\ntypical = {gs = 3}", "gss"),
        ("[cohort]\ntable = 'absent.csv'", "absent.csv"),
        ("long_acting = 'water'", "glargine"),
        ("format_version = 2", "format_version"),
        ("based_on = 'trial.toml'", "based on itself"),
        ("based_on = 'paper-48'", "Did you mean paper-48h?"),
        ("people = ", "not valid TOML"),
        ("", "is empty"),
        ("\udcff\x00", "UTF-8"),
    ],
)
def test_a_bad_scenario_names_the_key_and_the_remedy(dosefit, tmp_path, text, words):
    path = tmp_path / "trial.toml"
    path.write_text(text, errors="surrogateescape")
    run = dosefit("trial", path, "--json")
    assert run.status == 2 and words in run.err
    assert json.loads(run.out)["reason"] == "bad_scenario"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("gss\n9\n-1\n", "row 3"),
        ("gss,iss\n9\n", "row 2"),
        ("fasting\n9\n", "'fasting' is no parameter"),
        ("gss\n", "a row for each person"),
        ("gss\n9\n", "has 1 people"),
    ],
)
def test_a_bad_cohort_table_names_the_row(dosefit, tmp_path, table, words):
    (tmp_path / "cohort.csv").write_text(table)
    run = dosefit("trial", "paper-24h", "--people=2", f"--set=cohort.table={tmp_path}/cohort.csv")
    assert run.status == 2 and words in run.err


def test_outputs_never_replace_the_scenario(dosefit, tmp_path):
    path = tmp_path / "trial.toml"
    path.write_text("based_on = 'paper-24h'")
    assert dosefit("trial", path, "--csv", path).status == 2
    assert path.read_text() == "based_on = 'paper-24h'"
