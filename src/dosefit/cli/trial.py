"""`dosefit trial`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import dosefit
from dosefit.cli import scenarios
from dosefit.cli.people import AllOption, JsonOption, ReportOption, option, switch
from dosefit.cli.terminal import (
    refusal_as_json,
    say,
    say_json,
    section_for,
    section_text,
)
from dosefit.core.errors import InputError
from dosefit.core.files import REPORT, TABLE, TRIAL_PEOPLE, spreadsheet_text, write_text

if TYPE_CHECKING:
    from dosefit.trial import Scenario

_RecordPaths = dict[tuple[str, int], Path]
"""By arm and person."""


def command(
    scenario: scenarios.ScenarioArgument,
    people: Annotated[int | None, option("N", "In every arm.")] = None,
    seed: scenarios.SeedOption = None,
    changes: scenarios.SetOption = None,
    power: Annotated[
        bool, switch("--power", "Give the participants that a real trial would need.")
    ] = False,
    outcome: Annotated[
        str | None, option("NAME", "For --power; last_hba1c_percent by default.")
    ] = None,
    margin: Annotated[float | None, option("X", "For --power: a non-inferiority margin.")] = None,
    csv: Annotated[Path | None, option("FILE.csv", "Write a row for each arm and person.")] = None,
    records: Annotated[
        Path | None, option("FOLDER", "Write people's records as plain tables.")
    ] = None,
    person: Annotated[
        list[int] | None, option("N", "Whose records (default 0). Repeatable.")
    ] = None,
    threads: scenarios.ThreadsOption = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler.")] = None,
    json: JsonOption = False,
    everything: AllOption = False,
    report: ReportOption = None,
) -> None:
    """Run a virtual trial: every arm on the same people and the same noise."""
    from dosefit.trial import load_scenario, run_trial

    with refusal_as_json("trial", scenario, json):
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
        say(section_text(result.source, section_for(result), everything))
    if csv:
        frame = result.people_frame()
        frame["arm"] = frame["arm"].map(spreadsheet_text)
        text = frame.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(csv, text, TRIAL_PEOPLE)
    if records:
        from dosefit.readers import write_table

        for (arm, number), path in record_paths.items():
            write_table(result.records[arm][number], path)
    if report:
        dosefit.write_report(report, result)


def _record_paths(folder: Path, scenario: "Scenario", people: list[int]) -> _RecordPaths:
    paths: _RecordPaths = {}
    for number, arm in enumerate(scenario.arms, 1):
        name = re.sub(r"\W+", "-", arm.label).strip("-")[:40]
        paths |= {(arm.label, n): folder / f"arm-{number}-{name}-person-{n}.csv" for n in people}
    return paths
