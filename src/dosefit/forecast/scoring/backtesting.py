"""Forecasts from every reading of a later period, each made from what was known then.

An outcome is a numeric reading within 2.5 minutes of the horizon, and is never interpolated.
Between its own horizons, our forecast is. At each horizon, all methods are scored on the same
pairs. No method learns from excluded days, but those in the test period are scored.
"""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.files import PREDICTIONS, spreadsheet_text, whole_file
from dosefit.core.results import Alert, refusing
from dosefit.forecast.history import later_glucose, minutes_of, since
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.networks.ensemble import Ensemble
from dosefit.forecast.networks.features import MEMORY_MIN
from dosefit.forecast.networks.outputs import HORIZONS_MIN, Outlook
from dosefit.forecast.result import MAIN_HORIZONS_MIN, OURS, BacktestResult
from dosefit.forecast.scoring.baselines import BASELINES, baselines
from dosefit.forecast.scoring.own_models import (
    FIGURES,
    OwnForecasts,
    PredictionsTable,
    checked_horizons,
    run_model,
)
from dosefit.forecast.scoring.scores import LowEvents, score_methods
from dosefit.forecast.storage import population
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.units import INSTANT_MIN

if TYPE_CHECKING:
    import pandas as pd

_ENOUGH_DAYS, _ENOUGH_LOWS = 3, 10
TRAINING_SHARE = 0.7
LEAST_READINGS = 24
_ORIGINS_AT_ONCE = 4096
_TAKEN_NAMES = (OURS, *BASELINES, "glucose", "measured")


@dataclass(frozen=True, eq=False)
class Predictions:
    """The forecast that would have been given at each reading from `train_until_min` on."""

    record: Record
    train_until_min: float
    origins: Series
    outlook: Outlook
    personal: bool
    asked_min: Floats
    """The horizons of the rows."""
    own: Mapping[str, OwnForecasts]

    @cached_property
    def minutes(self) -> Floats:
        """The horizons that are scored."""
        own_min = (forecasts.minutes for forecasts in self.own.values())
        return np.unique(np.concatenate([HORIZONS_MIN, self.asked_min, *own_min]))

    @cached_property
    def measured_mmol_l(self) -> Floats:
        return later_glucose(self.record.glucose_mmol_l, self.origins.t_min, self.minutes)

    @cached_property
    @one_blas_thread()
    def methods(self) -> dict[str, Floats]:
        """By name: `FIGURES` by origins by `minutes`, and NaN where the method gives none."""
        now = self.origins.values
        start = np.array([now, now, now, is_below(now)])[..., None]
        ours = np.concatenate([start, self.outlook[: len(FIGURES)]], axis=-1)
        knots_min = np.append(0, HORIZONS_MIN)
        between = [np.interp(self.minutes, knots_min, row) for row in np.eye(len(knots_min))]
        methods = {OURS: ours @ between}
        for name, glucose in baselines(self.record, self.origins.t_min, self.minutes).items():
            methods[name] = np.full_like(methods[OURS], np.nan)
            methods[name][0] = glucose
        for name, forecasts in self.own.items():
            methods[name] = np.full_like(methods[OURS], np.nan)
            methods[name][..., self.minutes.searchsorted(forecasts.minutes)] = forecasts.figures
        return methods

    @property
    def columns(self) -> list[str]:
        others = (f"{name}_mmol_l" for name in (*BASELINES, *self.own))
        return ["source", "origin", "minutes", *FIGURES, "measured_mmol_l", "low_followed", *others]

    def rows(self) -> Iterator[tuple[str | float, ...]]:
        """The values of `columns`, with NaN for what is unknown."""
        asked, lows = self.minutes.searchsorted(self.asked_min), LowEvents(self.origins)
        absent = np.full_like(self.methods[OURS], np.nan)
        others = [self.methods.get(name, absent)[0][:, asked] for name in (*BASELINES, *self.own)]
        followed = np.column_stack([lows.within(minutes) for minutes in self.asked_min])
        outcomes = self.measured_mmol_l[:, asked], followed
        figures = np.stack([*self.methods[OURS][..., asked], *outcomes, *others], axis=-1).round(5)
        horizons_min = self.asked_min.astype(int).tolist()
        for t_min, by_horizon in zip(self.origins.t_min.tolist(), figures.tolist(), strict=True):
            origin = self.record.clock.to_datetime(t_min).isoformat()
            for minutes, values in zip(horizons_min, by_horizon, strict=True):
                yield self.record.source, origin, minutes, *values

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=self.columns)

    def score(self) -> BacktestResult:
        lows = LowEvents(self.origins)
        scores = score_methods(self.methods, self.minutes, self.measured_mmol_l, lows)
        notes = [note for forecasts in self.own.values() for note in forecasts.notes]
        notes += [
            f"{name} gives {share:.0%} of the forecasts at its horizons. There, every method's "
            "errors are those of the same forecasts."
            for name, forecasts in self.own.items()
            if (share := np.mean(~np.isnan(forecasts.figures[0]))) < 1
        ]
        return BacktestResult(
            alerts=tuple(_alerts(lows, bool(scores["accuracy"]))),
            source=self.record.source,
            train_until=self.record.clock.to_datetime(self.train_until_min).isoformat(),
            origins=len(self.origins),
            days=lows.days,
            personal_forecast=self.personal,
            low_events=len(lows),
            own_models=tuple(self.own),
            notes=tuple(notes),
            **scores,
        ).about(self.record)


def _alerts(lows: LowEvents, any_scored: bool) -> Iterator[Alert]:
    if not any_scored:
        message = "No forecast has a later reading to score. Test on a longer period."
        yield Alert(code="nothing_scored", message=message)
    if lows.days < _ENOUGH_DAYS:
        message = "The test period is short, so these scores may not hold on other days."
        yield Alert(code="short_test", message=message)
    if 0 < len(lows) < _ENOUGH_LOWS:
        message = "There were too few lows to rank the methods' warnings with any certainty."
        yield Alert(code="few_lows", message=message)


def write_predictions(people: Iterable[Predictions], path: str | os.PathLike[str]) -> None:
    with (
        whole_file(Path(path), PREDICTIONS) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        for number, person in enumerate(people):
            if not number:
                writer.writerow(map(spreadsheet_text, person.columns))
            source = spreadsheet_text(person.record.source)
            # NaN alone differs from itself, and is written as an empty cell.
            writer.writerows(
                (source, *(x if x == x else "" for x in row[1:])) for row in person.rows()
            )


@refusing("backtest")
def backtest(
    record: Record,
    train_until: datetime | str | None = None,
    *,
    models: Mapping[str, Any] | None = None,
    horizons: Sequence[int] = MAIN_HORIZONS_MIN,
) -> BacktestResult:
    """Fit before `train_until` (by default on 70 % of the readings) and score on the rest.

    `models` are scored beside ours, by name. Each is a function `(record, minutes)`, a class or
    object with such a `predict` and perhaps a `fit(record)`, or a table of predictions as a frame
    or a path. Functions and objects are asked for the `horizons`.
    """
    return backtest_predictions(record, train_until, models=models, horizons=horizons).score()


def backtest_predictions(
    record: Record,
    train_until: datetime | str | None = None,
    start: Ensemble | None = None,
    *,
    models: Mapping[str, Any] | None = None,
    horizons: Sequence[int] = MAIN_HORIZONS_MIN,
) -> Predictions:
    """The forecasts behind `backtest`. `start` replaces the shipped population model."""
    asked_min, own = checked_horizons(horizons), _named(models or {})
    tables = [model for model in own.values() if isinstance(model, PredictionsTable)]
    readings = record.sensor_mmol_l()
    if len(readings) < LEAST_READINGS:
        raise NoAnswerError(
            "too_little_data",
            f"A backtest needs at least {LEAST_READINGS} sensor readings, and there are "
            f"{len(readings)}. Give a longer record, best of two weeks or more.",
        )
    if train_until is not None:
        split_min = minutes_of(train_until, record.clock)
    elif tables:  # ours then learns from the same days as theirs
        split_min = max(table.first_origin_min(record) for table in tables)
    else:
        split_min = float(readings.t_min[int(TRAINING_SHARE * len(readings))])
    origins = readings.between(split_min - INSTANT_MIN, np.inf)
    if not len(origins):
        last = record.clock.to_datetime(readings.t_min[-1]).isoformat()
        raise NoAnswerError(
            "nothing_to_test", f"The last reading is at {last}. Give an earlier `train_until`."
        )
    training = record.until(split_min - 2 * INSTANT_MIN)
    theirs = {
        name: model.forecasts(record, origins)
        if isinstance(model, PredictionsTable)
        else run_model(name, model, record, training, origins, asked_min)
        for name, model in own.items()
    }
    ours, outlooks = PersonalModel.fitted(training, start or population()), []
    with one_blas_thread():
        for first in range(0, len(origins), _ORIGINS_AT_ONCE):
            some = origins[first : first + _ORIGINS_AT_ONCE]
            known = since(record, some.t_min[0] - MEMORY_MIN).until(some.t_min[-1] + INSTANT_MIN)
            outlooks.append(ours.outlook(known, some))
    outlook = Outlook(*np.concatenate(outlooks, axis=1))
    return Predictions(
        record, split_min, origins, outlook, ours.ensemble.personal, asked_min, theirs
    )


def _named(models: Mapping[str, Any]) -> dict[str, Any]:
    """With frames and paths read as tables."""
    if not isinstance(models, Mapping):
        raise InputError("bad_model", 'Give the models by name: models={"mine": model}.')
    for name in set(models).intersection(_TAKEN_NAMES):
        raise InputError("bad_model", f"The name {name} is taken. Give your model another.")
    return {
        name: PredictionsTable.of(model, name)
        if isinstance(model, str | os.PathLike) or hasattr(model, "columns")
        else model
        for name, model in models.items()
    }
