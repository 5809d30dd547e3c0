"""`dosefit design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli import scenarios
from dosefit.cli.people import JsonOption, ReportOption
from dosefit.cli.terminal import paragraphs, say, say_json, table_text
from dosefit.core.errors import NoAnswerError
from dosefit.core.files import REPORT, SCENARIO, write_text

if TYPE_CHECKING:
    from dosefit.trial.design import DesignResult


def command(
    scenario: scenarios.ScenarioArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Write the scenario, not print it.")
    ] = None,
    seed: scenarios.SeedOption = None,
    changes: scenarios.SetOption = None,
    threads: scenarios.ThreadsOption = None,
    json: JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Find the pump and meal protocol that determines the dose best."""
    from dosefit.core.results import Refusal
    from dosefit.trial import design_protocol, load_scenario

    with scenarios.refusal_as_json("design", scenario, json):
        settings = scenarios.parse_settings(changes, seed=seed)
        outputs = (out, SCENARIO), (report, REPORT)
        scenarios.check_outputs(scenario, load_scenario(scenario, settings), *outputs)
        with scenarios.progress_bar("Rounds") as bar:
            result = design_protocol(scenario, settings=settings, threads=threads, progress=bar)
        if isinstance(result, Refusal):
            raise NoAnswerError(result.reason, result.message)
    if out:
        write_text(out, f"# Written by dosefit design.\n{result.to_toml()}", SCENARIO)
    if json:
        say_json(result)
    elif out:
        say(f"{_describe(result)}\n\nTest it with: dosefit trial {out} --people 1000")
    else:  # as comments, so that the whole output is a scenario file
        comments = [f"# {line}".rstrip() for line in _describe(result).splitlines()]
        say("\n".join([*comments, "", result.to_toml()]))
    if report:
        from dosefit.report import write_report

        write_report(report, [(None, result)])


def _describe(result: "DesignResult") -> str:
    from dosefit.record import GlucoseUnit
    from dosefit.report.design import comparison_table, protocol_table

    tables = protocol_table, comparison_table
    return paragraphs(*(table_text(table(result, GlucoseUnit.MMOL_L)) for table in tables))
