"""What was read: totals, what is unknown, and the consensus CGM metrics."""

from dataclasses import asdict
from datetime import UTC, date
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dosefit.core.arrays import Floats, runs
from dosefit.core.results import Alert, Frozen, Result, refusing
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.comparison import Comparison, compare_periods
from dosefit.record import Record, grid
from dosefit.record.lows import later_low_alerts, serious_low_alerts, serious_lows
from dosefit.record.metrics import CgmMetrics, cgm_metrics, is_below
from dosefit.record.record import BELOW_RANGE, UNSIZED_BOLUS, UNSIZED_LONG_ACTING
from dosefit.record.remarks import reported_lows
from dosefit.record.units import (
    LOW_MMOL_L,
    METER_RANGE_MMOL_L,
    MIN_PER_DAY,
    MIN_PER_H,
    VERY_LOW_MMOL_L,
)
from dosefit.record.window import Moment

if TYPE_CHECKING:
    import pandas as pd

_TYPICAL_DAYS, _TYPICAL_COVERAGE_PERCENT = 14, 70  # Battelino et al. 2019


class Period(Frozen):
    start: str
    end: str
    minutes: float


class Day(Frozen):
    """One day on the person's clock. Basal is None if any of the day's is unknown."""

    day: date
    readings: int
    mean_glucose_mmol_l: float | None
    bolus_u: float
    basal_u: float | None
    long_acting_u: float
    carbs_g: float


class FingerStick(Frozen):
    time: str
    mmol_l: float
    shown_as: Literal["LO", "HI"] | None
    """If the meter gave no number. `mmol_l` is then the end of its range."""
    other_unit: bool
    """Whether it only makes sense in the other glucose unit, and was converted from that."""
    is_low: bool
    mark: Literal["after a meal", "before dinner"] | None = None


class KeptRemark(Frozen):
    time: str
    text: str
    reports_low: bool


class Inspection(Result):
    kind: Literal["inspect", "convert"] = "inspect"
    format: str
    readings: int
    """Numeric sensor readings; the mean, the start and the end are theirs too."""
    mean_glucose_mmol_l: float | None
    start: str | None
    end: str | None
    """In UTC if the input is and no zone was asked for; all other times are the person's own."""
    low_markers: int
    high_markers: int
    meter_readings: int
    mean_meter_mmol_l: float | None = None
    """Without LO and HI."""
    bolus_u: float | None
    """None if any was logged without an amount, as for `long_acting_u`; see `days` for the rest."""
    basal_u: float | None
    """Pump basal from the first reading to the last; None if any of it is unknown."""
    known_basal_u: float
    unknown_basal: tuple[Period, ...]
    long_acting_u: float | None
    carbs_g: float | None
    """Of the meals that have a size; None if there are meals and none has."""
    unsized_meals: int
    insulin: str
    long_acting_insulin: str | None
    metrics: CgmMetrics | None
    """Without the days that `exclude` leaves out. The totals and the lists hold those too."""
    days: tuple[Day, ...]
    finger_sticks: tuple[FingerStick, ...] = ()
    remarks: tuple[KeptRemark, ...] = ()
    """The file's words that were not understood."""
    comparison: Comparison | None = None

    def summary_row(self) -> dict[str, Any]:
        lows = {"low_finger_sticks": sum(stick.is_low for stick in self.finger_sticks)}
        row = super().summary_row() | lows | (asdict(self.metrics) if self.metrics else {})
        for figure in self.comparison.figures if self.comparison else ():
            for key in ("before", "after", "verdict"):
                row[f"{figure.name}_{key}"] = getattr(figure, key)
        return row

    def to_frame(self) -> "pd.DataFrame":
        """The daily totals."""
        import pandas as pd

        return pd.DataFrame([day.model_dump() for day in self.days]).set_index("day")


@refusing("inspect")
def inspect_record(record: Record, compare: Moment | None = None) -> Inspection:
    """With `compare`, a date, also the whole days before it beside those from it on."""
    comparison = None if compare is None else compare_periods(record, compare)
    readings = record.glucose_mmol_l
    start_min, end_min = readings.t_min[[0, -1]] if len(readings) else record.span_min
    edges_min = np.union1d(
        [start_min, end_min], record.basal_u_per_h.t_min.clip(start_min, end_min)
    )
    basal_u = grid.basal_u(record.basal_u_per_h, edges_min)
    holes = runs(np.isnan(basal_u))
    lows = int((record.out_of_range.values == BELOW_RANGE).sum())
    unsized, meals = record.unsized_doses.values, int(np.isnan(record.carbs_g.values).sum())
    sticks = _finger_sticks(record)
    numeric = [s.mmol_l for s in sticks if not (s.shown_as or s.other_unit)]
    reported = {low.text for low in reported_lows(record)}

    def local(t_min: float) -> str:
        return record.clock.to_datetime(t_min).isoformat()

    def as_given(t_min: float) -> str:
        moment = record.clock.to_datetime(t_min)
        return (moment.astimezone(UTC) if record.clock.inferred else moment).isoformat()

    metrics = _metrics(record)
    return Inspection(
        source=record.source,
        format=record.format,
        readings=len(readings),
        mean_glucose_mmol_l=_rounded(readings.values.mean()) if len(readings) else None,
        start=as_given(start_min) if len(readings) else None,
        end=as_given(end_min) if len(readings) else None,
        low_markers=lows,
        high_markers=len(record.out_of_range) - lows,
        meter_readings=len(record.meter_mmol_l),
        mean_meter_mmol_l=_rounded(sum(numeric) / len(numeric)) if numeric else None,
        bolus_u=None if UNSIZED_BOLUS in unsized else _total(record.bolus_u.values),
        basal_u=_rounded(basal_u.sum()),
        known_basal_u=_total(basal_u),
        unknown_basal=tuple(
            Period(start=local(first), end=local(last), minutes=round(last - first, 3))
            for first, last in edges_min[holes]
        ),
        long_acting_u=None
        if UNSIZED_LONG_ACTING in unsized
        else _total(record.long_acting_u.values),
        carbs_g=None if 0 < meals == len(record.carbs_g) else _total(record.carbs_g.values),
        unsized_meals=meals,
        insulin=record.insulin,
        long_acting_insulin=record.long_acting_insulin
        and long_acting_insulin(record.long_acting_insulin).insulin_alone,
        notes=(*record.conflicts, *record.notes),
        metrics=metrics,
        comparison=comparison,
        alerts=(
            *_lows_after(comparison, record),
            *later_low_alerts(record),
            *_excluded_lows(record),
            *_unknown_basal(float(np.diff(edges_min)[np.isnan(basal_u)].sum())),
            *_too_few_days(record, metrics, comparison),
        ),
        days=_days(record),
        finger_sticks=sticks,
        remarks=tuple(
            KeptRemark(time=local(t_min), text=text, reports_low=text in reported)
            for t_min, text in record.remarks
        ),
    ).about(record)


def _metrics(record: Record) -> CgmMetrics | None:
    sensor = record.to_learn_from().sensor_mmol_l()
    if not len(sensor):
        return None
    ends_min = np.reshape([(p.start_min, p.end_min) for p in record.excluded], (-1, 2))
    return cgm_metrics(sensor, float(np.diff(ends_min.clip(*sensor.t_min[[0, -1]])).sum()))


def _too_few_days(
    record: Record, metrics: CgmMetrics | None, comparison: Comparison | None
) -> list[Alert]:
    if comparison:
        days = min(comparison.before.days, comparison.after.days)
        message = f"With only {days} whole days in a period, only a large change can show."
        return [Alert(code="short_period", message=message)] * (days < _TYPICAL_DAYS)
    if not metrics:
        return []
    wall_min = record.clock.wall_min(record.to_learn_from().sensor_mmol_l().t_min)
    days = len(np.unique(np.floor(wall_min / MIN_PER_DAY)))
    if days >= _TYPICAL_DAYS and metrics.coverage_percent >= _TYPICAL_COVERAGE_PERCENT:
        return []
    message = "The CGM metrics may not be typical: that takes 70 % of 14 days."
    return [Alert(code="little_sensor_data", message=message)]


def _unknown_basal(minutes: float) -> list[Alert]:
    length = (
        f"{minutes:.0f} minutes" if minutes < 2 * MIN_PER_H else f"{minutes / MIN_PER_H:.0f} hours"
    )
    message = f"Pump basal is unknown for {length}, which is not counted as zero."
    return [Alert(code="unknown_basal", message=message)] if minutes else []


def _excluded_lows(record: Record) -> list[Alert]:
    lows = [
        (mmol_l, t_min)
        for series in (record.sensor_mmol_l(), record.meter_mmol_l, record.other_unit_mmol_l)
        for low in [series[is_below(series.values) & record.is_excluded(series.t_min)]]
        for mmol_l, t_min in zip(low.values, low.t_min, strict=True)
    ]
    if not lows:
        return []
    (mmol_l, t_min), unit = min(lows), record.unit
    message = (
        f"The metrics leave out the excluded days, which hold readings under "
        f"{unit.show(LOW_MMOL_L)}: {len(lows)}. The lowest was {unit.number(mmol_l)}, at "
        f"{record.clock.when(t_min)}."
    )
    return [Alert(code="lows_in_excluded_days", message=message)]


def _lows_after(comparison: Comparison | None, record: Record) -> list[Alert]:
    """Serious lows, and lows over the goal, matter even where the difference may be chance."""
    if comparison is None:
        return []
    first_min = record.clock.day_start_min(comparison.after.first_day)
    alerts = serious_low_alerts(record, serious_lows(record, first_min))
    goals = {"very_low_percent": (VERY_LOW_MMOL_L, 1), "low_percent": (LOW_MMOL_L, 4)}
    figures = {figure.name: figure for figure in comparison.figures}
    for name, (mmol_l, goal_percent) in goals.items():
        if name in figures and figures[name].after >= goal_percent:
            message = (
                f"From {comparison.after.first_day} on, glucose was under "
                f"{record.unit.show(mmol_l)} for {figures[name].after:.1f} % of the time, and the "
                f"goal is under {goal_percent} %. Before, it was {figures[name].before:.1f} %."
            )
            alerts.append(Alert(code="lows_over_goal", message=message))
    return alerts


def _finger_sticks(record: Record) -> tuple[FingerStick, ...]:
    words = dict(zip(METER_RANGE_MMOL_L, ("LO", "HI"), strict=True))
    marks = dict.fromkeys(record.before_dinner.t_min.tolist(), "before dinner")
    marks |= dict.fromkeys(record.after_meal.t_min.tolist(), "after a meal")
    readings = sorted(
        (t_min, mmol_l, series is record.other_unit_mmol_l)
        for series in (record.meter_mmol_l, record.other_unit_mmol_l)
        for t_min, mmol_l in zip(series.t_min.tolist(), series.values.tolist(), strict=True)
    )
    times_min, values, _ = np.reshape(readings, (-1, 3)).T
    moments, lows = record.clock.to_datetimes(times_min), is_below(values).tolist()
    return tuple(
        FingerStick(
            time=moment.isoformat(),
            mmol_l=round(mmol_l, 6),
            shown_as=words.get(mmol_l),
            other_unit=other_unit,
            is_low=is_low,
            mark=marks.get(t_min),
        )
        for (t_min, mmol_l, other_unit), moment, is_low in zip(readings, moments, lows, strict=True)
    )


def _days(record: Record) -> tuple[Day, ...]:
    """Every day with a reading, a dose or food."""
    streams = (record.sensor_mmol_l(), record.meter_mmol_l, record.long_acting_u, record.carbs_g)
    boluses = record.bolus_u
    t_min = np.concatenate([s.t_min for s in (*streams, boluses)])
    last_min = np.append(t_min, boluses.t_min + boluses.duration_min).max()
    numbers = np.unique(record.clock.wall_min(np.append(t_min, last_min)) // MIN_PER_DAY)
    midnights = np.union1d(numbers, numbers + 1)
    edges_min = record.clock.from_wall(midnights * MIN_PER_DAY)
    totals = {
        "readings": grid.counts(record.glucose_mmol_l, edges_min),
        "mean_glucose_mmol_l": grid.means(record.glucose_mmol_l, edges_min),
        "bolus_u": grid.bolus_u(boluses, edges_min),
        # Basal counts only while the record runs, so the first and last day can be part days.
        "basal_u": grid.basal_u(record.basal_u_per_h, edges_min.clip(t_min.min(), t_min.max())),
        "long_acting_u": grid.totals(record.long_acting_u, edges_min),
        "carbs_g": grid.totals(record.carbs_g, edges_min),
    }
    shown = np.isin(midnights[:-1], numbers) | (totals["bolus_u"] > 0)
    rows = np.column_stack(list(totals.values()))[shown].round(6).tolist()
    return tuple(
        Day(day=day, **{name: v if v == v else None for name, v in zip(totals, row, strict=True)})
        for day, row in zip(midnights[:-1][shown].astype("M8[D]").tolist(), rows, strict=True)
    )


def _total(values: Floats) -> float:
    return round(float(np.nansum(values)), 6)


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 6)
