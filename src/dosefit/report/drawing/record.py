"""Pictures of a record, and its one-page ambulatory glucose profile."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dosefit.core.arrays import Floats
from dosefit.record import GlucoseUnit, Record, grid
from dosefit.record.metrics import BRIDGED_GAP_MIN, VERY_HIGH_MMOL_L, CgmMetrics, minutes_of_each
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.report.drawing import plot, svg
from dosefit.report.drawing.day_view import RANGE_MMOL_L, day_view, shaded_range
from dosefit.report.drawing.plot import Panel, Spec
from dosefit.report.section import (
    Fact,
    Figure,
    GlucoseProfile,
    RangeShare,
    Table,
    Thumbnail,
    View,
    counted,
    duration,
)

_FIRST_SHOWN_DAYS, _PROFILE_DAYS, _LEAST_DAYS_FOR_PERCENTILES = 7, 90, 5
_LONG_DAYS, _MOST_BINS = 10, 400
_PROFILE_TOP_MMOL_L = 19.43  # 350 mg/dL
_THUMBNAIL_DAYS = 14
_THUMBNAIL_TOP_MMOL_L = 22.2


def reading_notes(view: View) -> Table:
    notes = view.record.notes if view.record else ()
    return Table("Dropped, repaired or assumed in reading", [], [[note] for note in notes])


def record_figures(
    view: View,
    title: str = "",
    caption: str = "",
    overlay: Sequence[Spec] = (),
    with_profile: bool = True,
) -> list[Figure]:
    """The last days in full, all of a longer record, and the usual day."""
    if not (view.record and view.detail_days):
        return []
    first_min, end_min = view.record.span_min
    start_min = max(first_min, end_min - view.detail_days * MIN_PER_DAY)
    opens_min = start_min, end_min
    if by_day := not overlay and view.record.sensor_mmol_l() and view.record.bolus_u:
        opens_min = _last_day_min(view.record, start_min, end_min)
    elif end_min - start_min > _LONG_DAYS * MIN_PER_DAY:
        opens_min = end_min - _FIRST_SHOWN_DAYS * MIN_PER_DAY, end_min
    if start_min > first_min:
        caption += f" It holds the last {duration(end_min - start_min)}."
    title = title or ("Day view" if by_day else "The record")
    figures = [day_view(view, start_min, end_min, title, caption, overlay, opens_min=opens_min)]
    if end_min - first_min > _LONG_DAYS * MIN_PER_DAY or start_min > first_min:
        figures.append(_day_by_day(view.record, view))
    return figures + daily_profile(view.record, view) if with_profile else figures


def _last_day_min(record: Record, start_min: float, end_min: float) -> tuple[float, float]:
    """From midnight to midnight, or the last 24 hours if the record ends before that evening."""
    into_day_min = float(record.clock.minute_of_day(np.array([end_min]))[0])
    if into_day_min > 0.75 * MIN_PER_DAY and end_min - start_min > MIN_PER_DAY:
        return end_min - into_day_min, end_min - into_day_min + MIN_PER_DAY
    return max(start_min, end_min - MIN_PER_DAY), end_min


def _day_by_day(record: Record, view: View) -> Figure:
    first_day, last_day = record.clock.wall_min(np.array(record.span_min)) // MIN_PER_DAY
    days = math.ceil((last_day - first_day + 1) / _MOST_BINS)
    midnights = MIN_PER_DAY * grid.even_edges(first_day, last_day, days)
    edges_min, x = record.clock.from_wall(midnights), midnights[:-1]
    glucose = record.sensor_mmol_l() or record.meter_mmol_l
    averaged = record.sensor_mmol_l() or record.numeric_meter_mmol_l()
    seen = grid.counts(glucose, edges_min) > 0
    firsts = glucose.t_min.searchsorted(edges_min[:-1][seen])
    lowest, highest = np.full((2, len(x)), np.nan)
    lowest[seen] = np.minimum.reduceat(glucose.values, firsts)
    highest[seen] = np.maximum.reduceat(glucose.values, firsts)
    totals = {
        "Pump basal": (grid.basal_u(record.basal_u_per_h, edges_min), plot.GREEN, "solid"),
        "Bolus": (grid.bolus_u(record.bolus_u, edges_min), plot.PURPLE, "dot"),
        "Long-acting": (grid.totals(record.long_acting_u, edges_min), plot.INK, "dash"),
    }
    # The first and last bin are partial, and their totals would look like a cut in dose.
    insulin = [
        plot.line(name, x[1:-1], total_u[1:-1] / days, colour, dash=dash, width=1.5)
        for name, (total_u, colour, dash) in totals.items()
        if (total_u > 0).any()
    ]
    mean = plot.line("Mean", x, grid.means(averaged, edges_min))
    mean |= plot.MARKED | {"marker": {"size": 3}}
    traces = [plot.band("Lowest to highest", x, lowest, highest), mean]
    return plot.figure(
        "Day by day",
        f"Each point covers {counted(days, 'day')}. A gap means no reading, or unknown basal.",
        "",
        plot.glucose_panel(view.unit, traces, RANGE_MMOL_L, height_px=200),
        Panel("Insulin,\nU a day", insulin, 100, plot.FROM_ZERO),
        x_axis=plot.DATES | {"hoverformat": "%e %b %Y"},
    )


def daily_profile(record: Record, view: View, last_days: float = _PROFILE_DAYS) -> list[Figure]:
    sensor = record.sensor_mmol_l()
    if len(sensor) < 2:
        return []
    sensor = sensor.between(sensor.t_min[-1] - last_days * MIN_PER_DAY, math.inf)
    day, minute = np.divmod(record.clock.wall_min(sensor.t_min), MIN_PER_DAY)
    hour, days = minute / MIN_PER_H, np.unique(day)
    if len(days) < _LEAST_DAYS_FOR_PERCENTILES:
        caption = "Each day by itself, since percentiles need five days or more."
        traces = []
        for number, one in enumerate(days):
            rows = day == one
            x, y = plot.broken(hour[rows], sensor.values[rows], BRIDGED_GAP_MIN / MIN_PER_H)
            traces.append(plot.nth_line(number, str(np.datetime64(int(one), "D")), x, y, width=1.5))
    else:
        last = np.datetime64(int(days[-1]), "D")
        caption = f"Percentiles by time of day, over {len(days)} days with readings up to {last}."
        x = np.arange(0, 24.5, 0.5)
        order = hour.argsort()
        by_hour = np.array([hour, sensor.values, minutes_of_each(sensor.t_min)])[:, order]
        traces = plot.spread(x, np.transpose([_percentiles(by_hour, at) for at in x]))
    # One scale for everyone, as in a clinic's profile, unless glucose goes over it.
    top_mmol_l = max(_PROFILE_TOP_MMOL_L, *(np.nanmax(trace["y"]) + 0.5 for trace in traces))
    panel = plot.glucose_panel(
        view.unit, traces, RANGE_MMOL_L, height_px=230, limits=(0, top_mmol_l)
    )
    ticks = [view.unit.number(mmol_l) for mmol_l in (0, 3.9, 10, 13.88, _PROFILE_TOP_MMOL_L)]
    panel.axis.update(tickvals=list(map(float, ticks)), ticktext=ticks)
    caption += f" {shaded_range(view)}"
    return [plot.figure("Daily glucose profile", caption, "", panel, x_axis=plot.TIME_OF_DAY_AXIS)]


def _percentiles(by_hour: Floats, at_hour: float) -> Floats:
    """Of the time within half an hour, across midnight too. Rows: hour, glucose and minutes."""
    at = at_hour + np.array([-24, 0, 24])
    ends = by_hour[0].searchsorted(at - 0.5), by_hour[0].searchsorted(at + 0.5, side="right")
    near = np.hstack([by_hour[1:, first:past] for first, past in zip(*ends, strict=True)])
    if not near.size:
        return np.full(5, np.nan)
    mmol_l, minutes = near[:, near[0].argsort()]
    ranks = minutes.cumsum() - (minutes + minutes[0]) / 2
    return np.interp(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * ranks[-1], ranks, mmol_l)


def glucose_profile(metrics: CgmMetrics, days: int, period: str, view: View) -> GlucoseProfile:
    """`days` have sensor readings. All but the thumbnails cover the whole `period`."""
    unit = view.unit
    return GlucoseProfile(
        period=f"{period}: {counted(days, 'day')} with readings",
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


def _ranges(m: CgmMetrics, unit: GlucoseUnit) -> list[RangeShare]:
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
