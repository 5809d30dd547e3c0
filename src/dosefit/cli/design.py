"""`dosefit design`."""

from pathlib import Path
from typing import Annotated

import dosefit
from dosefit.cli import scenarios
from dosefit.cli.people import JsonOption, ReportOption, option
from dosefit.cli.terminal import refusal_as_json, say, say_json, section_for, section_text
from dosefit.core.errors import NoAnswerError
from dosefit.core.files import REPORT, SCENARIO, write_text


def command(
    scenario: scenarios.ScenarioArgument,
    out: Annotated[Path | None, option("FILE.toml", "Write the scenario, not print it.")] = None,
    seed: scenarios.SeedOption = None,
    changes: scenarios.SetOption = None,
    threads: scenarios.ThreadsOption = None,
    json: JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Find the pump and meal protocol that determines the dose best."""
    from dosefit.core.results import Refusal
    from dosefit.trial import design_protocol, load_scenario

    with refusal_as_json("design", scenario, json):
        settings = scenarios.parse_settings(changes, seed=seed)
        outputs = (out, SCENARIO), (report, REPORT)
        scenarios.check_outputs(scenario, load_scenario(scenario, settings), *outputs)
        with scenarios.progress_bar("Rounds") as bar:
            result = design_protocol(scenario, settings=settings, threads=threads, progress=bar)
        if isinstance(result, Refusal):
            raise NoAnswerError(result.reason, result.message)
    if out:
        write_text(out, f"# Written by dosefit design.\n{result.to_toml()}", SCENARIO)
    text = section_text(result.source, section_for(result))
    if json:
        say_json(result)
    elif out:
        say(f"{text}\n\nTest it with: dosefit trial {out} --people 1000")
    else:  # as comments, so that the whole output is a scenario file
        comments = [f"# {line}".rstrip() for line in text.splitlines()]
        say("\n".join([*comments, "", result.to_toml()]))
    if report:
        dosefit.write_report(report, result)
