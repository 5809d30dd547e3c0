"""Glucose above each bolus and meal with its amount, insulin on board, and basal.

Amounts are written out in a view of up to three days. Insulin on board has a gap for 6 hours after
a bolus without an amount. A replay's changes are "4→3.2", open marks and dashed lines, and a grey
bar marks an excluded period.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.insulins import fast_insulin
from dosefit.record import Boluses, Record, Series, grid
from dosefit.record.metrics import BRIDGED_GAP_MIN, is_below
from dosefit.record.record import UNSIZED_BOLUS, UNSIZED_LONG_ACTING
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.report.drawing import plot
from dosefit.report.drawing.plot import Panel, Spec
from dosefit.report.section import Figure, View, duration

RANGE_MMOL_L = LOW_MMOL_L, HIGH_MMOL_L
_STEP_MIN = 5.0
_UNKNOWN_AFTER_UNSIZED_MIN = 6 * MIN_PER_H
_LABEL_PX = 16
_EXCLUDED_AT_MMOL_L = 1.2
_NAMED_BY_ITS_AXIS = {"showlegend": False}


def shaded_range(view: View, limits: tuple[float, float] = RANGE_MMOL_L) -> str:
    return f"The green strip is {view.unit.number(limits[0])} to {view.unit.show(limits[1])}."


def day_view(
    view: View,
    start_min: float,
    end_min: float,
    title: str = "Day view",
    caption: str = "",
    glucose: Sequence[Spec] = (),
    changed: Record | None = None,
    opens_min: tuple[float, float] | None = None,
) -> Figure:
    """The view's record over a period. A page adds buttons that step through a longer one.

    `glucose` are further traces in mmol/L, against `clock.wall_min`, such as a replayed line and
    its band. `changed` is the record with other boluses, carbs, basal or long-acting doses, and
    what differs is drawn beside what was logged. `opens_min` is the part that is shown first.
    """
    record, span_min = view.record or Record(), (start_min, end_min)
    on_board = _on_board("Bolus on board", record, span_min, plot.PURPLE)
    basal = _basal("Pump basal", record, span_min, plot.GREEN)
    on_board, basal = ([t | _NAMED_BY_ITS_AXIS for t in traces] for traces in (on_board, basal))
    if changed and changed.bolus_u != record.bolus_u:
        on_board += _on_board("Changed", changed, span_min, plot.INK, dash="dash")
    if changed and changed.basal_u_per_h != record.basal_u_per_h:
        basal += _basal("Changed", changed, span_min, plot.INK, dash="dash")
    if on_board:
        caption += (
            " On board is the logged bolus insulin still to be absorbed, by the usual course of "
            f"{record.insulin} insulin. It leaves basal out, and a pump's own figure will differ."
        )
    from_zero = {"rangemode": "tozero", "nticks": 4}
    bolus, carbs, long_acting = _entries(record, changed or record, span_min)
    shown_min = np.array(opens_min or span_min)
    shown_min = shown_min + np.array([-1, 1]) * max(10, np.ptp(shown_min) / 100)
    figure = plot.figure(
        title,
        f"{shaded_range(view)} {caption}",
        "",
        plot.glucose_panel(view.unit, [*_glucose(record, span_min), *glucose], RANGE_MMOL_L),
        carbs,
        bolus,
        Panel("On board,\nU", on_board, 60, from_zero),
        Panel("Basal,\nU/h", basal, 60, from_zero),
        long_acting,
        x_axis=plot.DATES | {"range": plot.dates(record.clock.wall_min(shown_min))},
    )
    first, last = plot.dates(record.clock.wall_min(np.array(span_min))).astype("datetime64[D]")
    steps = {"days": [str(first), str(last)]} if end_min - start_min > 1.5 * MIN_PER_DAY else {}
    return replace(figure, plot=figure.plot | {"layout": figure.plot["layout"] | {"meta": steps}})


def _near(series: Series, span_min: tuple[float, float]) -> Series:
    return series.between(span_min[0] - MIN_PER_H, span_min[1] + MIN_PER_H)


def _glucose(record: Record, span_min: tuple[float, float]) -> list[Spec]:
    sensor, meter = (_near(s, span_min) for s in (record.sensor_mmol_l(), record.meter_mmol_l))
    x, stick_x = (record.clock.wall_min(series.t_min) for series in (sensor, meter))
    apart = np.abs(np.diff(x, prepend=-np.inf, append=np.inf)) > BRIDGED_GAP_MIN
    alone = apart[:-1] & apart[1:]  # a line cannot show these
    mmol_l, sticks = sensor.values, meter.values
    low, low_stick = is_below(mmol_l), is_below(sticks)
    ends = np.array([(p.start_min, p.end_min) for p in record.excluded]).reshape(-1, 2)
    ends = ends[(ends[:, 0] < span_min[1]) & (ends[:, 1] > span_min[0])].clip(*span_min)
    left_out = np.pad(record.clock.wall_min(ends), ((0, 0), (0, 1)), constant_values=np.nan).ravel()
    return [
        plot.line("Sensor", *plot.broken(x, mmol_l, BRIDGED_GAP_MIN), width=1.5),
        plot.points("Sensor", x[alone], mmol_l[alone], size=4),
        plot.points("Low", x[low], mmol_l[low], plot.RED, symbol="triangle-down", size=5),
        plot.points(
            "Finger-stick", stick_x[~low_stick], sticks[~low_stick], plot.INK, symbol="diamond-open"
        ),
        plot.points(
            "Low finger-stick", stick_x[low_stick], sticks[low_stick], plot.RED,
            symbol="diamond", size=9,
        ),
        plot.line("Left out", left_out, 0 * left_out + _EXCLUDED_AT_MMOL_L, plot.GREY, width=7)
        | {"hoverinfo": "name"},
    ]  # fmt: skip


def _entries(record: Record, changed: Record, span_min: tuple[float, float]) -> list[Panel]:
    """The panels of boluses, carbs and long-acting doses. An amount that is unknown shows as ?."""
    unsized = _near(record.unsized_doses, span_min)
    panels = []
    for name, stream, unit, colour, symbol, kind, height_px in (
        ("Bolus", "bolus_u", "U", plot.PURPLE, "circle", UNSIZED_BOLUS, 85),
        ("Carbs", "carbs_g", "g", plot.ORANGE, "triangle-up", None, 70),
        ("Long-acting", "long_acting_u", "U", plot.INK, "square", UNSIZED_LONG_ACTING, 60),
    ):
        logged, other = (_near(getattr(r, stream), span_min) for r in (record, changed))
        unknown_min = np.append(
            logged.t_min[np.isnan(logged.values)], unsized.t_min[unsized.values == kind]
        )
        logged = logged[
            ~np.isnan(logged.values) if kind == UNSIZED_LONG_ACTING else logged.values > 0
        ]
        t_min = np.union1d(logged.t_min, other.t_min)
        was, now = (grid.totals(series, np.append(t_min, np.inf)) for series in (logged, other))
        differs = np.abs(now - was) > 1e-6
        labels = np.array(list(map(_amount, logged.values)), object)
        if isinstance(logged, Boluses):
            slow = logged.duration_min > 0
            labels[slow] += [f" over {duration(length)}" for length in logged.duration_min[slow]]
        labels[np.isin(logged.t_min, t_min[differs])] = ""
        changes = [
            f"{_amount(a)}→{_amount(b)}" for a, b in zip(was[differs], now[differs], strict=True)
        ]
        x, changed_x, unknown_x = map(
            record.clock.wall_min, (logged.t_min, t_min[differs], unknown_min)
        )
        other_name = "Meal" if kind is None else "Dose"
        traces = [
            plot.labelled(plot.stems(name, x, logged.values, colour, symbol), labels.tolist())
            | _NAMED_BY_ITS_AXIS,
            plot.labelled(
                plot.stems(f"Changed, {unit}", changed_x, now[differs], plot.INK, f"{symbol}-open"),
                changes,
            ),
            plot.labelled(
                plot.points(
                    f"{other_name}, no size", unknown_x, 0 * unknown_x, plot.RED,
                    symbol="x-thin-open",
                ),
                ["?"] * len(unknown_x),
            ),
        ]  # fmt: skip
        label = "Long-\nacting, U" if kind == UNSIZED_LONG_ACTING else f"{name},\n{unit}"
        most = np.max([*was, *now], initial=0)
        axis: Spec = {"range": [0, (most or 1) / (1 - _LABEL_PX / height_px)], "nticks": 4}
        if not most:
            axis, height_px = axis | {"showticklabels": False, "showgrid": False}, 40
        panels.append(Panel(label, traces, height_px, axis))
    return panels


def _amount(value: float) -> str:
    return f"{round(value, 2):g}"


def _on_board(
    name: str, record: Record, span_min: tuple[float, float], colour: str, dash: str = "solid"
) -> list[Spec]:
    """A gap follows a bolus whose amount is unknown."""
    start_min, end_min = span_min
    whole = record.with_earlier or record
    first_min = min([start_min, *record.bolus_u.t_min[:1]])  # a window drops the earlier ones
    earlier = whole.bolus_u.between(start_min - MIN_PER_DAY, first_min - 1e-3)
    later = record.bolus_u.between(start_min - MIN_PER_DAY, end_min)
    if not (earlier.values.any() or later.values.any()):
        return []
    edges_min = grid.even_edges(start_min - MIN_PER_DAY, end_min, _STEP_MIN)
    given_u = grid.bolus_u(later, edges_min) + grid.bolus_u(earlier, edges_min)
    doses = Series(edges_min[:-1] + _STEP_MIN / 2, given_u)
    on_board_u = (given_u - absorbed_u(fast_insulin(record.insulin), doses, edges_min)).cumsum()
    t_min, unsized = edges_min[1:], whole.unsized_doses
    unsized_min = np.append(-np.inf, unsized.t_min[unsized.values == UNSIZED_BOLUS])
    age_min = t_min - unsized_min[unsized_min.searchsorted(t_min) - 1]
    on_board_u[age_min < _UNKNOWN_AFTER_UNSIZED_MIN] = np.nan
    # Every half hour and both sides of each bolus draw the same line in a third of the size.
    corner = (given_u > 0) | (np.roll(given_u, -1) > 0) | (np.arange(len(t_min)) % 6 == 5)
    corner[-1] = True
    shown = corner & (t_min >= start_min)
    x, y = record.clock.wall_min(t_min[shown]), on_board_u[shown].round(2).clip(0)
    return [plot.line(name, x, y, colour, dash=dash, width=1.5)]


def _basal(
    name: str, record: Record, span_min: tuple[float, float], colour: str, dash: str = "solid"
) -> list[Spec]:
    """Unknown basal is a gap in the line, never a zero."""
    if not record.has_pump:
        return []
    t_min = np.union1d(span_min, record.basal_u_per_h.between(*span_min).t_min)
    rates = record.basal_u_per_h.held_at(t_min)
    # A rate holds up to the start of a gap, which takes a point there.
    ends = np.flatnonzero(np.isnan(rates[1:]) & ~np.isnan(rates[:-1])) + 1
    t_min, rates = np.insert(t_min, ends, t_min[ends]), np.insert(rates, ends, rates[ends - 1])
    x = record.clock.wall_min(t_min)
    return [plot.line(name, x, rates, colour, shape="hv", dash=dash, width=1.3)]
