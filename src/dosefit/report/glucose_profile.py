"""The one-page ambulatory glucose profile: time in ranges, percentiles and daily profiles."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dosefit.core.arrays import Floats
from dosefit.record import GlucoseUnit, Record
from dosefit.record.metrics import BRIDGED_GAP_MIN, VERY_HIGH_MMOL_L
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, VERY_LOW_MMOL_L
from dosefit.report import plot, svg
from dosefit.report.record import daily_profile
from dosefit.report.section import Fact, GlucoseProfile, RangeShare, Thumbnail, View, counted

if TYPE_CHECKING:
    from dosefit.record.metrics import CgmMetrics

_THUMBNAIL_DAYS = 14
_THUMBNAIL_TOP_MMOL_L = 22.2
_ENOUGH_DAYS, _ENOUGH_COVERAGE_PERCENT = 14, 70


def glucose_profile(metrics: "CgmMetrics", days: int, period: str, view: View) -> GlucoseProfile:
    """`days` have sensor readings. All but the thumbnails cover the whole `period`."""
    unit = view.unit
    enough = days >= _ENOUGH_DAYS and metrics.coverage_percent >= _ENOUGH_COVERAGE_PERCENT
    return GlucoseProfile(
        period=f"{period}: {counted(days, 'day')} with readings",
        caution="" if enough else "These figures may not be typical: that takes 70 % of 14 days.",
        ranges=_ranges(metrics, unit),
        statistics=[
            Fact("Sensor active", f"{metrics.coverage_percent:.0f} %", "goal over 70 %"),
            Fact("Mean glucose", unit.show(metrics.mean_mmol_l)),
            Fact("GMI", f"{metrics.gmi_percent:.1f} %", "glucose management indicator"),
            Fact("Variability", f"{metrics.cv_percent:.1f} %", "CV, goal 36 % or less"),
        ],
        percentiles=daily_profile(view.record, view, np.inf) if view.record else [],
        days=_thumbnails(view.record) if view.record else [],
        target_percent=tuple(_down_percent([HIGH_MMOL_L, LOW_MMOL_L]).round(1)),
        target_labels=(unit.number(HIGH_MMOL_L), unit.number(LOW_MMOL_L)),
    )


def _ranges(m: "CgmMetrics", unit: GlucoseUnit) -> list[RangeShare]:
    """From the top of the bar down, with the goals of Battelino et al. 2019."""
    very_low, low, high = map(unit.number, (VERY_LOW_MMOL_L, LOW_MMOL_L, HIGH_MMOL_L))
    very_high = unit.number(VERY_HIGH_MMOL_L)
    high_percent, low_percent = (
        m.high_percent - m.very_high_percent,
        m.low_percent - m.very_low_percent,
    )
    return [
        RangeShare("Very high", f"over {very_high}", m.very_high_percent, "under 5 %"),
        RangeShare(
            "High", f"over {high} to {very_high}", high_percent, "under 25 %, with very high"
        ),
        RangeShare("In range", f"{low} to {high} {unit}", m.in_range_percent, "over 70 %"),
        RangeShare("Low", f"{very_low} to under {low}", low_percent, "under 4 %, with very low"),
        RangeShare("Very low", f"under {very_low}", m.very_low_percent, "under 1 %"),
    ]


def _down_percent(mmol_l: ArrayLike) -> Floats:
    return 100 * (1 - np.minimum(mmol_l, _THUMBNAIL_TOP_MMOL_L) / _THUMBNAIL_TOP_MMOL_L)


def _thumbnails(record: Record) -> list[Thumbnail]:
    sensor = record.sensor_mmol_l()
    sensor = sensor.between(sensor.t_min[-1] - (_THUMBNAIL_DAYS + 1) * MIN_PER_DAY, np.inf)
    days, minutes = np.divmod(record.clock.wall_min(sensor.t_min), MIN_PER_DAY)
    thumbnails = []
    for day in np.arange(max(days[0], days[-1] - _THUMBNAIL_DAYS + 1), days[-1] + 1):
        x_min, mmol_l = plot.broken(
            minutes[days == day], sensor.values[days == day], BRIDGED_GAP_MIN
        )
        path = svg.line_path(x_min, _down_percent(mmol_l))
        date = np.datetime64(int(day), "D").item()
        thumbnails.append(Thumbnail(f"{date:%a} {date.day} {date:%b}", path))
    return thumbnails
