"""Forecasts from every reading of a later period, each made from what was known then."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from dosefit.compiled.blas import one_blas_thread
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.results import refusing
from dosefit.forecast.baselines import BASELINES
from dosefit.forecast.ensemble import Ensemble
from dosefit.forecast.features import MEMORY_MIN
from dosefit.forecast.history import INSTANT_MIN, minutes_of, since
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.outputs import Outlook
from dosefit.forecast.own_models import PredictionsTable, checked_horizons, run_model
from dosefit.forecast.predictions import Predictions
from dosefit.forecast.result import BacktestResult
from dosefit.forecast.scores import MAIN_HORIZONS_MIN, OURS
from dosefit.forecast.storage import population
from dosefit.record import Record

TRAINING_SHARE = 0.7
LEAST_READINGS = 24
_ORIGINS_AT_ONCE = 4096
_TAKEN_NAMES = (OURS, *BASELINES, "glucose", "measured")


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
