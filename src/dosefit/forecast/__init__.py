"""Glucose forecasts, and their scores on later data beside simple baselines."""

from dosefit.forecast.backtesting import backtest, backtest_predictions
from dosefit.forecast.forecaster import Forecaster, fit_forecaster
from dosefit.forecast.predictions import Predictions, write_predictions
from dosefit.forecast.result import BacktestResult, ForecastResult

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
