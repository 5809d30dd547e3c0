"""`dosefit backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathsArgument, Shared, option, show_each, with_shared_options
from dosefit.cli.terminal import alerts_text, paragraphs, table_text
from dosefit.core.errors import InputError
from dosefit.core.files import PREDICTIONS, check_outputs

if TYPE_CHECKING:
    from dosefit.forecast.result import BacktestResult
    from dosefit.record import Record


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    train_until: Annotated[
        str | None, option("TIME", "Fit before this ISO time (default: the first 70 %).")
    ] = None,
    predictions: Annotated[
        Path | None, option("FILE", "Write each forecast, outcome and baseline to this CSV file.")
    ] = None,
    horizons: Annotated[
        str, option("MIN,MIN", "Of --predictions and --model, from 5 to 240 minutes.")
    ] = "30,60",
    model: Annotated[
        list[str] | None, option("FILE.py:NAME", "Run and score your own model. Repeatable.")
    ] = None,
    score: Annotated[
        list[Path] | None, option("FILE.csv", "Score your own predictions. Repeatable.")
    ] = None,
) -> None:
    """Score forecasts on later data, beside simple baselines and your own models."""
    from dosefit.forecast import Predictions, backtest_predictions, write_predictions
    from dosefit.forecast.scoring.own_models import PredictionsTable, checked_horizons, load_model

    check_outputs([(predictions, PREDICTIONS)], score or ())
    asked_min = checked_horizons(horizons.split(",")).tolist()
    named = [load_model(place) for place in model or ()]
    named += [(path.stem, PredictionsTable.of(path, path.name)) for path in score or ()]
    if len(models := dict(named)) < len(named):
        raise InputError("bad_model", "Two of your models have one name. Rename one of them.")
    kept: dict[int, Predictions] = {}

    def answer(record: "Record") -> "BacktestResult":
        person = backtest_predictions(record, train_until, models=models, horizons=asked_min)
        result = person.score()
        if predictions:
            kept[id(result)] = person
        return result

    def finish(results: list["BacktestResult"]) -> None:
        if predictions and results:
            write_predictions([kept[id(result)] for result in results], predictions)

    show_each(
        "backtest", paths, shared, answer, describe, finish, outputs=[(predictions, PREDICTIONS)]
    )


def describe(result: "BacktestResult", record: "Record") -> str:
    from dosefit.report.backtest_tables import score_tables
    from dosefit.report.section import View, local_time

    fitted = "fitted before" if result.personal_forecast else "the population's model, from"
    opening = (
        f"{result.source}: {fitted} {local_time(result.train_until)}, "
        f"tested on {result.origins} readings ({result.days:.1f} days)"
    )
    if not result.accuracy:
        return f"{opening}\nNo forecast has a later reading to score. Test on a longer period."
    alerts = alerts_text(alert.message for alert in result.alerts)
    tables = map(table_text, score_tables(result, View(None, record.unit, 0)))
    return paragraphs(opening, alerts, *tables, "\n".join(result.notes))
