"""`dosefit design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli import scenarios
from dosefit.cli.people import JsonOption, ReportOption
from dosefit.cli.terminal import say, say_json, table
from dosefit.errors import NoAnswerError
from dosefit.files import REPORT, SCENARIO, write_text

if TYPE_CHECKING:
    from dosefit.trial.design import Candidate, DesignResult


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
    """Find the pump and meal protocol that pins the dose down best."""
    from dosefit.results import Refusal
    from dosefit.trial import design_protocol, load_scenario

    with scenarios.refusal_as_json(scenario, json):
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
    from dosefit.report.section import clock_time

    pump, meals = result.best.protocol.pump, result.best.protocol.meals
    eaten = zip(meals.at_hours, meals.carbs_g, strict=True)
    rows = [
        ["", "Dose error", "Overdosed", "In range", "Low on pump", "U/kg a day", "Fall, mmol/L/h"],
        *(_row(f"designed, {c.protocol.pump.hours} h", c) for c in result.by_hours),
        _row(f"as given, {result.original.protocol.pump.hours} h", result.original),
    ]
    return "\n".join(
        [
            f"Pump: {pump.hours} h from {clock_time(pump.start_hour)}, starting at "
            f"{pump.start_u_per_h:g} U/h, at most {pump.most_u_per_h:g} U/h, gain {pump.gain:g} "
            f"from {' to '.join(map(clock_time, pump.adapt_hours))}, towards "
            f"{pump.reference_mmol_l:g} mmol/L, paused under {pump.pause_below_mmol_l:g}.",
            f"Meals: {', '.join(f'{g:g} g at {clock_time(h)}' for h, g in eaten) or 'none'}.",
            f"Doses were checked on {result.best.accuracy.people} fresh people:",
            table(rows),
        ]
    )


def _row(name: str, candidate: "Candidate") -> list[str]:
    accuracy, burden = candidate.accuracy, candidate.burden
    shares = accuracy.uncertainty, accuracy.overdosed, accuracy.in_range, burden.below_3_9
    return [
        name if candidate.within_limits else f"{name} (over a limit)",
        *(f"{100 * share:.1f} %" for share in shares),
        f"{burden.u_per_kg_a_day:.2f}",
        f"{burden.fall_mmol_l_per_h:.1f}",
    ]
