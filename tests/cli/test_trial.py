import json
import re
from pathlib import Path

import pandas as pd
import pytest

from dosefit import read
from dosefit.trial.setup.enrolment import read_cohort_table
from dosefit.trial.setup.scenario import TrialCohort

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
        ("long_acting = 'Xultophy'", "other_drug"),
        ("[[arms]]\nstrategy = 'ada'\ninject_at = 'bedtime'", "22:00"),
        ("[[arms]]\nstrategy = 'table'", "rows"),
        ("[[arms]]\nstrategy = 'table'\noptions.rows = [{above = 130, change_u = 2}]", "30"),
        ("[[arms]]\nstrategy = 'table'\noptions.rows = [{below = 4, change_u = 2}]", "negative"),
        (
            "[[arms]]\nstrategy = 'table'\ninsulin = 'icodec'\n"
            "options.rows = [{above = 7, change_u = 20}]",
            "units_per",
        ),
        ("[cohort.baseline]\nfasting_mmol_l = [175, 45]", "from 3 to 35"),
        ("weeks = 4\noutcomes.cgm_weeks = [5, 6]", "within the trial"),
        ("[power]", "second arm"),
        ("[power]\noutcome = 'hba1c'", "last_hba1c_percent"),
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


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffweight_kg,fasting_mmol_l\r\n80.5,9\r\n100,12\r\n\r\n",
        "Weight (kg);Fasting (mmol/L);\n80,5;9;\n100;12;\n;;\n",
        'Our clinic\n\n"FASTING_MMOL_L"\t" weight_kg "\n9\t80.5\n\n12.0\t1e2\n',
        "ID,weight_kg,fasting_mg_dl,Remarks\nA,80.5,162.144,new\nB,100,216.192,\n",
    ],
)
def test_a_cohort_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "cohort.csv").write_text(text, newline="")
    columns = read_cohort_table(TrialCohort(table=str(path)))
    assert columns["weight_kg"].tolist() == [80.5, 100]
    assert columns["fasting_mmol_l"] == pytest.approx([9, 12])


def test_outputs_replace_no_input_and_not_each_other(dosefit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = {
        "trial.toml": "based_on = 'base.toml'\nsweep = {'cohort.table' = ['swept.csv']}",
        "base.toml": "based_on = 'paper-24h'\ncohort.table = 'cohort.csv'",
        "cohort.csv": "gss\n9\n",
        "swept.csv": "gss\n12\n",
    }
    for name, text in inputs.items():
        Path(name).write_text(text)
    for name in inputs:
        for option in "--csv", "--report":
            run = dosefit("trial", "trial.toml", option, name)
            assert run.status == 2 and "is an input" in run.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == inputs
    for other in ("--report", "./arm-1-paper-person-0.csv"), ("--records", "."):
        run = dosefit("trial", "trial.toml", "--csv", "arm-1-paper-person-0.csv", *other)
        assert run.status == 2 and "Two outputs" in run.err


def test_the_manuals_question_takes_one_file_and_one_command(dosefit, tmp_path):
    command = "trial", EXAMPLES / "weekly-or-bedtime.toml", "--people=32", "--power"
    run = dosefit(*command, "--report", tmp_path / "trial.html")
    answer = json.loads(dosefit(*command, "--json").out)
    means, (size,) = answer["arms"][1]["means"], answer["sample_sizes"]
    for text in run.out, (tmp_path / "trial.html").read_text():
        for outcome in "last_hba1c_percent", "confirmed_lows_per_year":
            assert f"{means[outcome]['value']:.2f} " in text
        assert f"{size['fewest']} to {size['most']}" in text and "icodec / degludec" in text


def test_superiority_of_an_arm_that_is_worse_has_no_sample_size(dosefit):
    arms = "arms=[{strategy = 'ada'}, {strategy = 'pump-only'}]"
    run = dosefit("trial", "meals-72h", "--people=8", "--set", arms, "--power")
    assert "no number" in run.out
    assert re.search("^ALERT: The arm .* is not better.*--margin", run.out, re.MULTILINE)
