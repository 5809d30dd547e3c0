"""Backtests: our forecasts, the baselines and the user's own, scored on later data."""
