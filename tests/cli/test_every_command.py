"""What all commands share: the shape of their JSON, and how their messages name options."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dosefit as package
from dosefit.cli import COMMANDS
from dosefit.core.options import FLAGS

EXAMPLES = Path(__file__).parents[2] / "examples"
TYPE1, PEN = EXAMPLES / "type1-pump.csv", EXAMPLES / "type2-pen.csv"
ANSWERED = {
    "inspect": [PEN],
    "convert": [PEN, "--out", "out.csv"],
    "dose": [PEN],
    "response": [TYPE1],
    "forecast": [TYPE1],
    "backtest": [TYPE1],
    "replay": [TYPE1, "--from", "2025-01-19"],
    "settings": [TYPE1],
    "trial": ["paper-24h", "--people", 4],
    "design": ["meals-72h", *(f"--set=design.{x}" for x in ("people=8", "rounds=1", "hours=[12]"))],
}


def shape(run):
    result = json.loads(run.out)
    assert all(alert.keys() == {"code", "message"} for alert in result["alerts"])
    assert all(isinstance(note, str) for note in result["notes"])
    return run.status, result["kind"], result["status"] == "refused"


@pytest.mark.parametrize("kind", ANSWERED)
def test_answers_and_refusals_have_one_shape(dosefit, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, *options = ANSWERED[kind]
    assert shape(dosefit(kind, source, *options, "--json")) == (0, kind, False)
    assert shape(dosefit(kind, "absent", *options, "--json")) == (2, kind, True)
    if kind not in ("inspect", "convert", "trial", "design"):
        Path("short.csv").write_text("time,meter_mmol_l\n2025-01-19 07:00,6\n2025-01-19 09:00,7\n")
        assert shape(dosefit(kind, "short.csv", *options, "--json")) == (3, kind, True)


@pytest.mark.parametrize("kind", list(ANSWERED)[:-2])
def test_a_mistyped_exclusion_is_an_alert(dosefit, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked = kind, *ANSWERED[kind], "--exclude", "2015-01-10"
    alerts = json.loads(dosefit(*asked, "--json").out)["alerts"]
    assert [alert["code"] for alert in alerts].count("unused_exclusion") == 1
    assert "ALERT: --exclude leaves nothing out" in dosefit(*asked).out


@pytest.mark.parametrize(
    ("code", "command", "options"),
    [
        ("little_sensor_data", "inspect", ([], ["--last", "10d"])),
        ("short_period", "inspect", ([], ["--compare", "2025-01-15"])),
        ("nothing_scored", "backtest", ([], ["--train-until", "2025-01-20T06:55"])),
    ],
)
def test_what_the_text_warns_of_is_in_the_json(dosefit, code, command, options):
    runs = (dosefit(command, TYPE1, *given, "--json") for given in options)
    assert [f'"code":"{code}"' in run.out for run in runs] == [False, True]


def test_each_option_that_a_message_can_name_is_a_flag(dosefit):
    helps = " ".join(dosefit(command, "--help").out for command in COMMANDS)
    assert set(FLAGS.values()) <= set(re.findall(r"^ +(--[a-z-]+)", helps, re.MULTILINE))


def test_the_library_names_no_flag():
    root, named = Path(package.__file__).parent, []
    for path in root.rglob("*.py"):
        if path.is_relative_to(root / "cli") or path == root / "core" / "options.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        named += [(path.name, text) for text in texts if re.search(r"\B--[a-z]{2}", str(text))]
    assert named == []


def test_the_terminal_loads_nothing_that_draws():
    program = """if True:
        import atexit, sys
        from dosefit.cli import main
        from dosefit.report.drawing import plot
        plot.figure = None
        atexit.register(lambda: print({"plotly", "jinja2"} & set(sys.modules)))
        main()
    """
    command = [sys.executable, "-c", program, "inspect", TYPE1]
    assert subprocess.check_output(command, text=True).endswith("\nset()\n")
