"""`dosefit backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table
from dosefit.files import PREDICTIONS

if TYPE_CHECKING:
    from dosefit.forecast.result import BacktestResult, Warnings
    from dosefit.record import GlucoseUnit, Record

SHOWN_MIN = (30, 60, 120, 240)


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    train_until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Fit before this ISO time (default: the first 70 %)."),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every forecast to this CSV file.")
    ] = None,
) -> None:
    """Score forecasts on later data, beside simple baselines."""
    from dosefit.forecast import Replay, replay, write_predictions

    replays: dict[int, Replay] = {}

    def answer(record: "Record") -> "BacktestResult":
        person = replay(record, train_until)
        result = person.score()
        if predictions:
            replays[id(result)] = person
        return result

    def finish(results: list["BacktestResult"]) -> None:
        if predictions and results:
            write_predictions([replays[id(result)] for result in results], predictions)

    answer_each(paths, shared, answer, describe, finish, outputs=[(predictions, PREDICTIONS)])


def describe(result: "BacktestResult", record: "Record") -> str:
    fitted = "fitted before" if result.personal_forecast else "the population's model, from"
    lines = [
        f"{result.source}: {fitted} {result.train_until.replace('T', ' ')}, "
        f"tested on {result.origins} readings ({result.days:.1f} days)"
    ]
    if not result.accuracy:
        return f"{lines[0]}\nNo forecast has a later reading to score. Test on a longer period."
    lines += [f"\nRMSE / MAE in {record.unit}", table(_errors(result, record.unit))]
    zones = [
        [f"{a.method}, {a.minutes} min", *(f"{share:.1f}" for share in a.zone_percent.values())]
        for a in result.accuracy
        if a.method == "dosefit" and a.minutes in (30, 60)
    ]
    lines += ["\nClarke error grid, % of forecasts", table([["", *"ABCDE"], *zones])]
    lines.append(f"\nLows: {result.low_events}")
    if result.low_events:
        lines[-1] += ". Caught 15 to 60 minutes ahead, at no more than one false alarm a day:"
        heading = ["", "caught", "median warning", "false alarms a day", "AUC"]
        lines.append(table([heading, *map(_warning, result.warnings)]))
    bins = [
        [f"{100 * b.mean_p_low:.1f} %", f"{100 * b.observed_share:.1f} %", str(b.forecasts)]
        for b in result.calibration
        if b.minutes == 60
    ]
    lines += ["\nChance of a low within 60 minutes", table([["said", "seen", "forecasts"], *bins])]
    return "\n".join(lines)


def _errors(result: "BacktestResult", unit: "GlucoseUnit") -> list[list[str]]:
    bands = [band for band in result.bands if band.minutes in SHOWN_MIN]
    digits = 2 if unit.per_mmol_l == 1 else 1
    rows: dict[str, list[str]] = {"": [f"{band.minutes} min" for band in bands]}
    for a in result.accuracy:
        if a.minutes in SHOWN_MIN:
            errors = (f"{e * unit.per_mmol_l:.{digits}f}" for e in (a.rmse_mmol_l, a.mae_mmol_l))
            rows.setdefault(a.method, []).append(" / ".join(errors))
    rows["in the 90 % band"] = [f"{band.coverage_percent:.0f} %" for band in bands]
    return [[name, *cells] for name, cells in rows.items()]


def _warning(w: "Warnings") -> list[str]:
    alarm = w.at_one_a_day
    return [
        f"{w.method}, {w.minutes} min",
        str(alarm.caught if alarm else 0),
        f"{alarm.median_warning_min:.0f} min" if alarm and alarm.median_warning_min else "-",
        f"{alarm.false_alarms_per_day:.1f}" if alarm else "-",
        "-" if w.auc is None else f"{w.auc:.3f}",
    ]
