"""`dosefit backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathsArgument, Shared, option, with_shared_options
from dosefit.core.errors import InputError
from dosefit.core.files import PREDICTIONS, check_outputs

if TYPE_CHECKING:
    from dosefit.core.results import Result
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
) -> list["Result"]:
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

    def answer(record: "Record") -> "Result":
        person = backtest_predictions(record, train_until, models=models, horizons=asked_min)
        result = person.score()
        if predictions:
            kept[id(result)] = person
        return result

    results = shared.show(shared.answers("backtest", paths, answer, [(predictions, PREDICTIONS)]))
    if predictions and (scored := [kept[id(r)] for r in results if r.status != "refused"]):
        write_predictions(scored, predictions)
    return results
