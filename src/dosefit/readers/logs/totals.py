"""The last check of any input: no day may add up to more insulin than a person takes."""

import numpy as np

from dosefit.core.errors import InputError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

MOST_U_PER_DAY = {"boluses": 600.0, "long-acting insulin": 600.0, "pump basal": 300.0}
_LEAST_KNOWN_MIN = 6 * MIN_PER_H
_REMEDY = "Look for a dose that was logged as a rate, repeated on every row, or in another unit."


def check_daily_totals(record: Record) -> None:
    """Part of a day on the pump counts at its mean rate, if it is 6 h or the whole record."""
    injections, rates = record.long_acting_u, record.basal_u_per_h
    names = map(record.long_acting_at, injections.t_min.tolist())
    per_day = np.array([1 / 7 if long_acting_insulin(name).weekly else 1 for name in names])
    start_min, end_min = record.span_min
    edges_min = np.unique(np.concatenate([record.span_min, rates.t_min]).clip(start_min, end_min))
    edges_min = np.union1d(
        edges_min, np.arange(start_min, end_min, MIN_PER_H) if len(rates) else []
    )
    basal_u = grid.basal_u(rates, edges_min)
    known_min = np.diff(edges_min) * ~np.isnan(basal_u)
    for name, t_min, dose_u in (
        ("boluses", record.bolus_u.t_min, record.bolus_u.values),
        ("long-acting insulin", injections.t_min, injections.values * per_day),
        ("pump basal", edges_min[:-1], np.nan_to_num(basal_u)),
    ):
        _, first, day = np.unique(
            record.clock.wall_min(t_min) // MIN_PER_DAY, return_index=True, return_inverse=True
        )
        totals_u = np.bincount(day, dose_u)
        if name == "pump basal":
            least_min = np.clip(known_min.sum(), MIN_PER_H, _LEAST_KNOWN_MIN)
            totals_u = totals_u * MIN_PER_DAY / np.bincount(day, known_min).clip(least_min)
        if (over := totals_u > MOST_U_PER_DAY[name]).any():
            date = record.clock.to_datetime(t_min[first[over][0]]).date()
            raise InputError(
                "impossible_value",
                f"{record.source}, on {date}: {totals_u[over][0]:.0f} U a day of {name} is not "
                f"believable (up to {MOST_U_PER_DAY[name]:g} is read). {_REMEDY}",
            )
