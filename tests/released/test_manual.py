"""The examples in the manual of version 0.1.0 still run, on that version's example files."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest

from dosefit.trial import load_scenario

HERE = Path(__file__).parent
PAGES = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (HERE / "manual.md").read_text(), re.S | re.M)
)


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
    for line in filter(None, script.replace("\\\n", "").splitlines()):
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
    exec(script, {"__name__": "manual"})


@pytest.mark.parametrize("text", examples("toml"))
def test_scenarios_open(text):
    Path("scenario.toml").write_text(
        text if "[[arms]]" in text else f'based_on = "meals-72h"\n{text}'
    )
    assert load_scenario("scenario.toml").arms
