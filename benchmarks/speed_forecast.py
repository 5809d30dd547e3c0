"""Fits, backtests and live forecasts, in CPU time: python benchmarks/speed_forecast.py"""

import os
import subprocess
import sys
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np

from dosefit import backtest, fit_forecaster, read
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


def cpu_seconds(function, *arguments):
    return min(timeit.repeat(lambda: function(*arguments), timer=time.process_time, number=1))


def follow(forecaster, readings):
    record = forecaster.record
    for step in range(1, readings + 1):
        forecaster = forecaster.add(record.clock.to_datetime(record.span_min[1] + 5 * step), 7.0)
        forecaster.forecast()


def four_at_once(environment):
    """The CPU time of four processes that each backtest a month. Spinning threads add to it."""
    start, command = os.times(), [sys.executable, __file__, "--one"]
    for process in [subprocess.Popen(command, env=environment) for _ in range(4)]:
        process.wait()
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def main():
    for days in (30, 300):
        record = repeated(days)
        print(f"{days} days, in CPU time")
        print(f"  fit_forecaster: {cpu_seconds(fit_forecaster, record):.2f} s")
        print(f"  backtest, fit included: {cpu_seconds(backtest, record):.2f} s")
        spent_ms = 10 * cpu_seconds(follow, fit_forecaster(record), 100)
        print(f"  new reading to forecast: {spent_ms:.1f} ms")
    unset = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    environments = unset, unset | {"OMP_NUM_THREADS": "1"}
    free, limited = np.min([list(map(four_at_once, environments)) for _ in range(3)], axis=0)
    print(f"Four backtests at once: {free:.1f} s, and {limited:.1f} s with OMP_NUM_THREADS=1")


if __name__ == "__main__":
    backtest(repeated(30)) if "--one" in sys.argv else main()
