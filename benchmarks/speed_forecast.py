"""Fitting, backtesting and live forecasts, in CPU time: python benchmarks/speed_forecast.py"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from dosefit import backtest, fit_forecaster, read
from dosefit.readers import write_table
from dosefit.record import Series

EXAMPLE = read(Path(__file__).parents[1] / "examples/type1-pump.csv")


def repeated(days):
    """The example's first 10 days, over and over."""
    period_min, streams = 10 * 1440, {}
    for name, stream in vars(EXAMPLE.until(EXAMPLE.span_min[0] + period_min - 1)).items():
        if isinstance(stream, Series):
            t_min, *others = vars(stream).values()
            t_min = np.add.outer(period_min * np.arange(days // 10), t_min).ravel()
            streams[name] = type(stream)(t_min, *(np.tile(c, days // 10) for c in others))
    return replace(EXAMPLE, **streams)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def command_seconds(*arguments):
    return seconds(subprocess.check_output, [sys.executable, *arguments])


def follow(forecaster, readings):
    record = forecaster.record
    for step in range(1, readings + 1):
        forecaster = forecaster.add(record.clock.to_datetime(record.span_min[1] + 5 * step), 7.0)
        forecaster.forecast()


backtest(EXAMPLE)  # loads the kernels
print(f"the imports alone: {command_seconds('-c', 'import pandas, numba, scipy.optimize'):.2f} s")
for days in (30, 300):
    record = repeated(days)
    print(f"{days} days")
    print(f"  fit_forecaster: {seconds(fit_forecaster, record):.2f} s")
    print(f"  backtest, fit included: {seconds(backtest, record):.2f} s")
    print(f"  new reading to forecast: {10 * seconds(follow, fit_forecaster(record), 100):.1f} ms")
    with tempfile.TemporaryDirectory() as folder:
        write_table(record, path := f"{folder}/record.csv")
        for name in ("forecast", "backtest"):
            spent = command_seconds("-m", "dosefit", name, path, "--report", f"{folder}/r.html")
            print(f"  dosefit {name} --report: {spent:.2f} s")
