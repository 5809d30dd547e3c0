"""What a record says of a pump's basal insulin."""

import numpy as np

from dosefit.compiled import kernel
from dosefit.core.arrays import Floats
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H


def running_until_min(rates: Series, now_min: float) -> float:
    """The last moment at which the pump is known to have given basal; minus infinity if never."""
    (running,) = (rates.values > 0).nonzero()
    if not len(running):
        return -np.inf
    after = running[-1] + 1
    return float(rates.t_min[after]) if after < len(rates) else now_min


def day_before_u(rates: Series, end_min: float) -> float:
    """The basal of 24 hours, from the mean rate over the part of them in which it is known."""
    given_u, known_min = delivered(rates.t_min, rates.values, end_min - MIN_PER_DAY, float(end_min))
    return round(given_u * MIN_PER_DAY / known_min, 9) if known_min else 0.0


# Kernels, because NumPy's overhead on these short arrays would rival the paper's whole fit.
@kernel
def delivered(
    t_min: Floats, rates_u_per_h: Floats, start_min: float, end_min: float
) -> tuple[float, float]:
    """The units given from `start_min` to `end_min`, and the minutes in which the rate is known."""
    given_u = known_min = 0.0
    for i in range(len(t_min)):
        until_min = t_min[i + 1] if i + 1 < len(t_min) else end_min
        held_min = min(until_min, end_min) - max(t_min[i], start_min)
        if held_min > 0 and not np.isnan(rates_u_per_h[i]):
            given_u += rates_u_per_h[i] * held_min
            known_min += held_min
    return given_u / MIN_PER_H, known_min


@kernel
def known_span_min(
    t_min: Floats, rates_u_per_h: Floats, start_min: float, end_min: float
) -> tuple[float, float]:
    """The first and the last moment of a period at which the rate is known; NaN if it never is."""
    first_min = last_min = np.nan
    for i in range(len(t_min)):
        until_min = t_min[i + 1] if i + 1 < len(t_min) else np.inf
        if t_min[i] < end_min and until_min > start_min and not np.isnan(rates_u_per_h[i]):
            if np.isnan(first_min):
                first_min = max(t_min[i], start_min)
            last_min = min(until_min, end_min)
    return first_min, last_min


def usual_u_per_day(record: Record, until_min: float) -> float:
    """The last 24 hours of basal, or those up to the sensor's last reading if they are less."""
    if until_min == -np.inf:
        return 0.0
    readings = record.glucose_mmol_l if len(record.glucose_mmol_l) else record.meter_mmol_l
    read_min = readings.t_min[-1] if len(readings) else until_min
    last_u = day_before_u(record.basal_u_per_h, until_min)
    watched_u = day_before_u(record.basal_u_per_h, read_min) if read_min < until_min else last_u
    return min(last_u, watched_u or last_u)
