"""The examples in the manual of each release still run, on its example files."""

import pkgutil
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from dosefit.trial import load_scenario

HERE = Path(__file__).parent
PAGES = {
    f"{manual.stem}/{name}": page
    for manual in sorted(HERE.glob("manual*.md"))
    for name, page in re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", manual.read_text(), re.S | re.M)
}
WRITTEN_FILE = re.compile(r"^cat > (\S+) <<'END'\n(.*?)^END\n", re.S | re.M)


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    found = {name: "\n".join(pattern.findall(page)) for name, page in PAGES.items()}
    return [pytest.param(text, id=name) for name, text in found.items() if text]


@pytest.fixture(autouse=True)
def example_files(tmp_path, monkeypatch):
    with zipfile.ZipFile(HERE / "examples.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", examples("sh"))
def test_commands_run(script, dosefit):
    for name, text in WRITTEN_FILE.findall(script):
        Path(name).write_text(text)
    for line in filter(None, WRITTEN_FILE.sub("", script).replace("\\\n", "").splitlines()):
        match shlex.split(line, comments=True):
            case ["printf", text, ">", name]:
                Path(name).write_text(text.replace("\\n", "\n"))
            case ["dosefit", *arguments]:
                few_people = ["--people", 4] if arguments[0] == "trial" else []
                run = dosefit(*arguments, *few_people)
                assert (run.status, bool(run.out)) == (0, True), run.err
            case _:
                pytest.fail(f"No way to run {line}")


@pytest.mark.parametrize("script", examples("python"))
def test_programs_run(script):
    # The upgrade step of version 0.3.
    script = script.replace("Forecaster, replay", "Forecaster, backtest_predictions as replay")
    exec(script, {"__name__": "manual"})


@pytest.mark.parametrize("text", examples("toml"))
def test_scenarios_open(text):
    Path("scenario.toml").write_text(
        text if "[[arms]]" in text else f'based_on = "meals-72h"\n{text}'
    )
    assert load_scenario("scenario.toml").arms


# What those manuals name in their prose and tables, outside the examples.
_READING = "--timezone --date-order --column --insulin --long-acting --units --json --report "
_READING += "--person --since --until --last --summary --show-names"
OPTIONS = {
    "inspect": f"{_READING} --all",
    "convert": f"{_READING} --out",
    "dose": f"{_READING} --method --weight --target --three-quarters --check-on-pump "
    "--new-to-insulin --max-step --inject-at --study",
    "response": f"{_READING} --method --kernels --spacing --width --hours --no-offsets "
    "--unconstrained",
    "forecast": f"{_READING} --at --bolus --carbs --basal --basal-minutes",
    "backtest": f"{_READING} --train-until --predictions --horizons --model --score",
    "replay": f"{_READING} --from --to --basal-factor --bolus-factor --bolus --carbs",
    "settings": f"{_READING} --basal --carb-ratio --correction-factor --long-acting-dose",
    "trial": "--people --seed --set --csv --records --person --threads --scheduler --json --report "
    "--power --outcome --margin",
    "design": "--out --set --seed --threads --json --report",
}
NAMES = (
    "dosefit:InputError",
    "dosefit:NoAnswerError",
    "dosefit:design_protocol",
    "dosefit:load_results",
    "dosefit:read_people",
    "dosefit:summary_frame",
    "dosefit.compiled:Scan",
    "dosefit.compiled:where",
    "dosefit.dosing.paper:fit_paper_model",
    "dosefit.report.section:Section",
    "dosefit.simulation.body:Body",
    "dosefit.simulation.hovorka_therapy:ClosedLoop",
    "dosefit.simulation.hovorka_therapy:OpenLoop",
    "dosefit.statespace:knots_min",
    "dosefit.statespace:sample_posterior",
    "dosefit.trial:DesignResult.to_toml",
    "dosefit.trial:Morning.mean",
    "dosefit.trial:TrialResult.people_frame",
    "dosefit.trial:TrialResult.sweep_frame",
)


@pytest.mark.parametrize("command", OPTIONS)
def test_options_remain(command, dosefit):
    offered = re.findall(r"--[a-z-]+", dosefit(command, "--help").out)
    assert set(OPTIONS[command].split()) <= set(offered)


@pytest.mark.parametrize("name", NAMES)
def test_names_remain(name):
    assert callable(pkgutil.resolve_name(name))
