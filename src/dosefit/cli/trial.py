"""`dosefit trial`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli import scenarios
from dosefit.cli.people import JsonOption, ReportOption
from dosefit.cli.terminal import paragraphs, say, say_json, table_text
from dosefit.core.errors import InputError
from dosefit.core.files import REPORT, TABLE, TRIAL_PEOPLE, spreadsheet_text, write_text

if TYPE_CHECKING:
    from dosefit.trial import Scenario, TrialResult

_RecordPaths = dict[tuple[str, int], Path]
"""By arm and person."""


def command(
    scenario: scenarios.ScenarioArgument,
    people: Annotated[int | None, typer.Option(metavar="N", help="In every arm.")] = None,
    seed: scenarios.SeedOption = None,
    changes: scenarios.SetOption = None,
    power: Annotated[
        bool, typer.Option("--power", help="Give the participants that a real trial would need.")
    ] = False,
    outcome: Annotated[
        str | None, typer.Option(metavar="NAME", help="For --power; last_hba1c_percent by default.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="X", help="For --power: a non-inferiority margin.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a row for each arm and person.")
    ] = None,
    records: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write people's records as plain tables.")
    ] = None,
    person: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Whose records (default 0). Repeatable.")
    ] = None,
    threads: scenarios.ThreadsOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    json: JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Run a virtual trial: every arm on the same people and the same noise."""
    from dosefit.trial import load_scenario, run_trial

    with scenarios.refusal_as_json("trial", scenario, json):
        chosen = {"people": people, "seed": seed, "power.outcome": outcome, "power.margin": margin}
        settings = scenarios.parse_settings(changes, **chosen)
        loaded = load_scenario(scenario, settings)
        if power and not loaded.power:
            settings["power"] = {}
        if (person or records) and not (records and records.is_dir()):
            raise InputError("bad_output", "Name a folder that exists in --records.")
        record_paths = _record_paths(records, loaded, person or [0]) if records else {}
        outputs = [(path, TABLE) for path in record_paths.values()]
        scenarios.check_outputs(scenario, loaded, (csv, TRIAL_PEOPLE), (report, REPORT), *outputs)
        with scenarios.progress_bar("People") as progress:
            result = run_trial(
                scenario,
                settings=settings,
                keep_records={number for _, number in record_paths},
                threads=threads,
                scheduler=scheduler,
                processes=True,
                progress=progress,
            )
    if json:
        say_json(result)
    else:
        say(_describe(result))
    if csv:
        frame = result.people_frame()
        frame["arm"] = frame["arm"].map(spreadsheet_text)
        text = frame.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(csv, text, TRIAL_PEOPLE)
    if records:
        _write_records(result, record_paths)
    if report:
        from dosefit.report import write_report

        write_report(report, [(None, result)])


def _record_paths(folder: Path, scenario: "Scenario", people: list[int]) -> _RecordPaths:
    paths: _RecordPaths = {}
    for number, arm in enumerate(scenario.arms, 1):
        name = re.sub(r"\W+", "-", arm.label).strip("-")[:40]
        paths |= {(arm.label, n): folder / f"arm-{number}-{name}-person-{n}.csv" for n in people}
    return paths


def _write_records(result: "TrialResult", paths: _RecordPaths) -> None:
    from dosefit.readers import write_table

    for (arm, person), path in paths.items():
        write_table(result.records[arm][person], path)


def _describe(result: "TrialResult") -> str:
    from dosefit.record import GlucoseUnit
    from dosefit.report import trial_tables
    from dosefit.report.trial_power import sample_size_table

    scenario, unit = result.scenario, GlucoseUnit.MMOL_L
    tables = [
        *trial_tables.main_tables(result, unit),
        *([] if trial_tables.reports_hba1c(result) else trial_tables.further_tables(result, unit)),
        trial_tables.sweep_table(result, unit),
        sample_size_table(result),
    ]
    return paragraphs(
        f"{result.source}: {result.people} people ({scenario.cohort.body}), {result.days} days, "
        f"seed {scenario.seed}. Glucose in mmol/L; 95 % intervals in brackets.",
        *result.notes,
        *map(table_text, tables),
    )
