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
    """Whether the export says so, or the rate chases glucose up and down all day in this period.

    In the public records such pumps travel 4.5 to 12 times their mean rate a day, and programmed
    ones change rate under ten times a day. A study's integrator climbs only once.
    """
    if record.pump_settings and record.pump_settings.closed_loop:
        return True
    rates = record.basal_u_per_h
    start_min = max([start_min, *rates.t_min[:1]])
    days = (end_min - start_min) / MIN_PER_DAY
    if days < 1 or len(rates.between(start_min, end_min)) < _FEWEST_RATES_PER_DAY * days:
        return False
    hourly_u = grid.basal_u(rates, np.arange(start_min, end_min, MIN_PER_H))
    hourly_u = hourly_u[~np.isnan(hourly_u)]
    return bool(24 * abs(np.diff(hourly_u)).sum() > _LEAST_TRAVEL_PER_DAY * hourly_u.sum())
