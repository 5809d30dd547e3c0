"""Glucose forecasts, and their scores on later data beside simple baselines."""

from dosefit.forecast.backtesting import Replay, backtest, replay, write_predictions
from dosefit.forecast.forecaster import Forecaster, fit_forecaster
from dosefit.forecast.result import BacktestResult, ForecastResult

__all__ = [
    "BacktestResult",
    "ForecastResult",
    "Forecaster",
    "Replay",
    "backtest",
    "fit_forecaster",
    "replay",
    "write_predictions",
]
