"""Glucose forecasts, and their scores on later data beside simple baselines."""

from dosefit.forecast.forecaster import Forecaster, fit_forecaster
from dosefit.forecast.result import BacktestResult, ForecastResult
from dosefit.forecast.scoring.backtesting import (
    Predictions,
    backtest,
    backtest_predictions,
    write_predictions,
)

__all__ = [
    "BacktestResult",
    "ForecastResult",
    "Forecaster",
    "Predictions",
    "backtest",
    "backtest_predictions",
    "fit_forecaster",
    "write_predictions",
]
