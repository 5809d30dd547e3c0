"""`dosefit trial`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli import scenarios
from dosefit.cli.people import JsonOption, ReportOption
from dosefit.cli.terminal import say, say_json, table
from dosefit.errors import InputError
from dosefit.files import REPORT, TRIAL_PEOPLE, spreadsheet_text, write_text

if TYPE_CHECKING:
    from dosefit.trial.result import ArmResult, Quantity, TrialResult


def command(
    scenario: scenarios.ScenarioArgument,
    people: Annotated[int | None, typer.Option(metavar="N", help="In every arm.")] = None,
    seed: scenarios.SeedOption = None,
    changes: scenarios.SetOption = None,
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

    with scenarios.refusal_as_json(scenario, json):
        settings = scenarios.parse_settings(changes, people=people, seed=seed)
        outputs = (csv, TRIAL_PEOPLE), (report, REPORT)
        scenarios.check_outputs(scenario, load_scenario(scenario, settings), *outputs)
        if (person or records) and not (records and records.is_dir()):
            raise InputError("bad_output", "Name a folder that exists in --records.")
        with scenarios.progress_bar("People") as progress:
            result = run_trial(
                scenario,
                settings=settings,
                keep_records=(person or [0]) if records else (),
                threads=threads,
                scheduler=scheduler,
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
        _write_records(result, records)
    if report:
        from dosefit.report import write_report

        write_report(report, [(None, result)])


def _write_records(result: "TrialResult", folder: Path) -> None:
    from dosefit.readers import write_table

    for number, (arm, records) in enumerate(result.records.items(), 1):
        name = re.sub(r"\W+", "-", arm).strip("-")[:40]
        for person, record in records.items():
            write_table(record, folder / f"arm-{number}-{name}-person-{person}.csv")


def _describe(result: "TrialResult") -> str:
    scenario, first = result.scenario, result.arms[0]
    parts = [
        f"{result.source}: {result.people} people ({scenario.cohort.body}), {result.days} days, "
        f"seed {scenario.seed}. Glucose in mmol/L; 95 % intervals in brackets.",
        table([["Arm", *_COUNTS], *([arm.name, *_counts(arm)] for arm in result.arms)]),
    ]
    if scored := [[arm.name, *_scores(arm)] for arm in result.arms if arm.estimate]:
        parts += ["Where the first estimate would settle, in people:", table([_SCORES, *scored])]
    parts += ["Means:", _means({arm.name: arm.means for arm in result.arms})]
    if differences := {arm.name: arm.minus_first_arm for arm in result.arms[1:]}:
        parts += [f"Minus {first.name}, person by person:", _means(differences)]
    if result.sweep:
        rows = [
            [*map(str, point.settings.values()), arm.name, *_counts(arm), *_scores(arm)[1:3]]
            for point in result.sweep
            for arm in point.arms
        ]
        titles = [*scenario.sweep, "Arm", *_COUNTS, "Estimate too high", "Estimate in range"]
        parts += ["Sweep:", table([titles, *rows])]
    return "\n\n".join(parts).replace(":\n\n", ":\n")


_COUNTS = ("Under 3.9", "Ever under 3.0", "Ends in target", "Median days to target")
_SCORES = ("Arm", "Estimated", "Under 3.9", "In 4.4 to 7.2", "Truth in interval")
_MEANS = {
    "last_fasting_mmol_l": "Last fasting",
    "percent_in_range": "% in 3.9 to 10",
    "percent_below_3_9": "% under 3.9",
    "final_dose_u": "Final dose, U",
}


def _counts(arm: "ArmResult") -> list[str]:
    counts = arm.below_3_9, arm.ever_below_3_0, arm.in_target
    return [*map(str, counts), _shown(arm.median_days_to_target, 0, "not reached")]


def _scores(arm: "ArmResult") -> list[str]:
    if not (score := arm.estimate):
        return [""] * 4
    counts = score.given, score.overdosed, score.in_range, score.interval_holds_truth
    return ["" if count is None else str(count) for count in counts]


def _means(arms: "dict[str, dict[str, Quantity]]") -> str:
    rows = [[name, *(_shown(means[key], 1) for key in _MEANS)] for name, means in arms.items()]
    return table([["Arm", *_MEANS.values()], *rows])


def _shown(figure: "Quantity", digits: int, unknown: str = "") -> str:
    if figure.value is None:
        return unknown
    low, high = ("?" if end is None else f"{end:z.{digits}f}" for end in (figure.low, figure.high))
    return f"{figure.value:z.{digits}f} ({low} to {high})"
