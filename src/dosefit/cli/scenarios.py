"""What the commands that take a scenario share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dosefit.cli.people import option
from dosefit.core import files
from dosefit.core.errors import InputError

if TYPE_CHECKING:
    from dosefit.trial import Scenario

ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A TOML file, or a built-in name such as paper-48h, titration or begin-once-long.",
    ),
]
SeedOption = Annotated[int | None, option("N", "Decides people and noise.")]
SetOption = Annotated[
    list[str] | None,
    option("KEY=VALUE", "Change a setting: cohort.body=dalla-man.", "--set"),
]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=1024, help="By default, one a core.")
]


def parse_settings(assignments: list[str] | None, **chosen: object) -> dict[str, Any]:
    """Values are TOML, or else text, so that names need no quotes."""
    import tomllib

    settings = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError("bad_option", f"--set {assignment}: write it as KEY=VALUE.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings | {key: value for key, value in chosen.items() if value is not None}


def check_outputs(source: str, scenario: "Scenario", *outputs: files.Output) -> None:
    from dosefit.trial.setup.loading import input_paths

    files.check_outputs(outputs, input_paths(source, scenario))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """On stderr, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
