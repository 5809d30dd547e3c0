"""What a pump was set to, and whether it sets its own rate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dosefit.record import grid
from dosefit.record.series import Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

if TYPE_CHECKING:
    from dosefit.record.record import Record

_FEWEST_RATES_PER_DAY, _LEAST_TRAVEL_PER_DAY = 12, 3.5
_MOST_NET_SHARE = 1 / 3
_STEP_MIN, _UNLIKE_BY, _UNLIKE_SHARE_OF_TIME = 5, 0.05, 0.25


@dataclass(frozen=True, kw_only=True)
class PumpSettings:
    """The latest settings that an export shows.

    A schedule's times are minutes of the person's day, from 0 on, and each value holds until the
    next. It is NaN in the hours that the export leaves open, and None if it leaves all open.
    """

    as_of_min: float
    """When the settings were last seen, on the record's clock."""
    basal_u_per_h: Series | None = None
    carb_ratio_g_per_u: Series | None = None
    correction_mmol_l_per_u: Series | None = None
    closed_loop: bool = False
    """Whether the export shows automatic dosing. False does not rule it out."""


def is_closed_loop(record: "Record", start_min: float, end_min: float) -> bool:
    """Whether the export says so, or the rate follows glucose up and down in this period.

    In the public records, programmed pumps change rate under ten times a day.
    """
    if record.pump_settings and record.pump_settings.closed_loop:
        return True
    rates = record.basal_u_per_h
    start_min = max([start_min, *rates.t_min[:1]])
    days = (end_min - start_min) / MIN_PER_DAY
    if days < 1 or len(rates.between(start_min, end_min)) < _FEWEST_RATES_PER_DAY * days:
        return False
    hourly_u = grid.basal_u(rates, np.arange(start_min, end_min, MIN_PER_H))
    steps_u = np.diff(hourly_u[~np.isnan(hourly_u)])
    # The public records' loops travel 4.5 to 12 times their mean rate a day.
    if 24 * abs(steps_u).sum() > _LEAST_TRAVEL_PER_DAY * np.nansum(hourly_u):
        return True
    # A calmer loop travels no more than a schedule, but never repeats. Nor does a study's
    # integrator, which climbs and stays up.
    comes_back = abs(steps_u.sum()) < _MOST_NET_SHARE * abs(steps_u).sum()
    return bool(comes_back and _is_unlike_the_days_around(rates, start_min, end_min))


def _is_unlike_the_days_around(rates: Series, start_min: float, end_min: float) -> bool:
    """A changed schedule is still like either the day before or the day after."""
    units = grid.basal_u(rates, np.arange(start_min, end_min, _STEP_MIN))
    day = round(MIN_PER_DAY / _STEP_MIN)
    apart_u = abs(units[day:] - units[:-day])
    if len(apart_u) > day:
        apart_u = np.minimum(apart_u[day:], apart_u[:-day])
    apart_u = apart_u[~np.isnan(apart_u)]
    unlike = np.count_nonzero(apart_u > _UNLIKE_BY * np.nanmean(units))
    return bool(unlike > _UNLIKE_SHARE_OF_TIME * len(apart_u))
