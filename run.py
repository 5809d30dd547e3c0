"""Set up a private environment in .venv, then run one task. Needs only Python 3.11 or later.

python run.py app     open the app in a browser
python run.py demo    give the next dose for a simulated pen diary, and write dose-report.html
python run.py test    run the tests; further arguments go to pytest
python run.py lint    run ruff, mypy and the check of the import layers
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# The example diary ends on that day.
DEMO = "examples/diary.csv --inject-at 22:00 --today 2025-01-29 --report dose-report.html"
# Each task: what it installs, and the commands that it runs.
TASKS = {
    "app": (".", [["dosefit", "app"]]),
    "demo": (".", [["dosefit", "dose", *DEMO.split()]]),
    "test": (".[dev]", [["pytest", "-q", "-n", "2", "--dist", "loadfile"]]),
    "lint": (
        ".[dev]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
}


def run(program: str, *arguments: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(requirement: str) -> None:
    """Once, and again whenever pyproject.toml changes."""
    stamp = ENVIRONMENT / f"installed{requirement}.toml"
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--editable", requirement)
    stamp.write_bytes(project)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirement, commands = TASKS[sys.argv[1]]
    install(requirement)
    for command in commands:
        run(*command, *sys.argv[2:])
