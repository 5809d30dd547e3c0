"""The figures of a trial: its arms, its people, and its sweep over settings."""

from collections.abc import Callable, Sequence

import numpy as np

from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import shaded_range
from dosefit.report.drawing.plot import Panel
from dosefit.report.section import Figure, View, counted
from dosefit.trial.result import ArmResult, Course, PersonCurves, Rows, TrialResult

_MOST_ARMS_BY_PERSON = 4
_COLOURS = {"in_target": plot.SKY, "below_3_9": plot.ORANGE}


def _injects(arm: ArmResult) -> bool:
    return arm.strategy != "pump-only"


def while_treated(arm: ArmResult) -> str:
    return " on injections" if _injects(arm) else ""


def _course(arm: ArmResult) -> Course:
    assert arm.course  # only the arms of a sweep have none
    return arm.course


def over_time(arms: Sequence[ArmResult], view: View) -> Figure | list[Figure]:
    if len(arms) == 1 and arms[0].curves:  # too short for a course
        return []

    def lines(daily: Callable[[Course], Sequence[float]]) -> list[plot.Spec]:
        values = [daily(_course(arm)) for arm in arms]
        day = np.arange(len(values[0]))
        return [plot.nth_line(n, arm.name, day, values[n]) for n, arm in enumerate(arms)]

    fasting, doses = lines(lambda c: c.fasting_mmol_l[2]), lines(lambda c: c.dose_u[2])
    reached = lines(lambda c: [100 * share for share in c.reached_target])
    return plot.figure(
        "The arms over time",
        "The first panel is time to target, as one minus the survival curve. "
        f"Glucose and dose are medians. {shaded_range(view, FASTING_RANGE_MMOL_L)}",
        "Day",
        Panel("Reached target, %", reached, 190, {"range": [0, 102]}),
        plot.glucose_panel(view.unit, fasting, FASTING_RANGE_MMOL_L, "Fasting", 190),
        Panel("Injected, U a day", doses, 170, plot.FROM_ZERO),
    )


def each_arm(arms: Sequence[ArmResult], view: View) -> list[Figure]:
    limits = 2.0, 1.03 * max(max(_course(arm).fasting_mmol_l[-1]) for arm in arms)
    return [
        _person_by_person(arm, arm.curves, view)
        if arm.curves and number < _MOST_ARMS_BY_PERSON
        else _percentiles(arm, view, limits, half_width=len(arms) > 1)
        for number, arm in enumerate(arms)
    ]


def _percentiles(
    arm: ArmResult, view: View, limits: tuple[float, float], half_width: bool
) -> Figure:
    course = _course(arm)
    fasting, doses = (
        [trace | {"showlegend": False} for trace in plot.spread(np.arange(len(rows[0])), rows)]
        for rows in (course.fasting_mmol_l, course.dose_u)
    )
    return plot.figure(
        arm.name,
        "Median, 25 to 75 % and 5 to 95 % of people.",
        "Day",
        plot.glucose_panel(view.unit, fasting, FASTING_RANGE_MMOL_L, "Fasting", 130, limits),
        Panel("U a day", doses * _injects(arm), 70, plot.FROM_ZERO),
        half_width=half_width,
    )


def _person_by_person(arm: ArmResult, curves: PersonCurves, view: View) -> Figure:
    """Laid out as figures 2 to 4 of Engell 2022."""
    low = np.array(curves.below_3_9)
    limit = view.unit.number(LOW_MMOL_L)

    def lines(rows: "Rows") -> list[plot.Spec]:
        values = np.array(rows)
        day = np.arange(values.shape[1]) / 24
        return [
            plot.many_lines("No low", day, values[~low], plot.faded(plot.GREY, 0.55), width=0.7),
            plot.many_lines(
                f"Under {limit}{while_treated(arm)}", day, values[low], plot.RED, width=1.4
            ),
        ]

    last_day = len(curves.injected_u[0])
    threshold = plot.line("", [0, last_day], [LOW_MMOL_L] * 2, plot.INK, dash="dot", width=1)
    glucose = [*lines(curves.glucose_mmol_l), threshold]
    injected_u = np.array(curves.injected_u)[:, arm.first_injection_day :]
    days = arm.first_injection_day + np.indices(injected_u.shape)[1]
    boxes = plot.points("Doses", days.ravel(), injected_u.ravel(), size=4)
    boxes = {"type": "box", "width": 0.3} | {k: boxes[k] for k in ("name", "x", "y", "marker")}
    # Beside the boxes, so that one can see whether the lows had the outlying doses.
    theirs = days[low].ravel() + 0.25, injected_u[low].ravel()
    marks = plot.points("Their doses", *theirs, plot.RED, symbol="x", size=5)
    return plot.figure(
        f"{arm.name}: person by person",
        f"{counted(len(low), 'person', 'people')}, laid out as figures 2 to 4 of Engell et al. "
        "2022: the lowest true glucose of each hour, the pump's fast-acting insulin, and the daily "
        f"injections. {shaded_range(view, FASTING_RANGE_MMOL_L)}",
        "Day",
        plot.glucose_panel(view.unit, glucose, FASTING_RANGE_MMOL_L),
        Panel("Pump, U/h", lines(curves.pump_u_per_h), 110, plot.FROM_ZERO),
        Panel("Injected, U", [boxes, marks] * _injects(arm), 130, plot.FROM_ZERO),
        x_axis={"range": [0, last_day]},
    )


def sweep_figures(result: TrialResult, view: View) -> list[Figure]:
    if not result.sweep:
        return []
    low = view.unit.number(LOW_MMOL_L)
    outcomes = {"in_target": "Ends in target, %", "below_3_9": f"Under {low}, %"}
    return (_lines if len(result.scenario.sweep) == 1 else _maps)(result, outcomes)


def _ticks(values: list[str]) -> plot.Spec:
    """Swept values are evenly spaced, since they need not be numbers."""
    return {"tickvals": list(range(len(values))), "ticktext": values, "zeroline": False}


def _lines(result: TrialResult, outcomes: dict[str, str]) -> list[Figure]:
    (setting,) = result.scenario.sweep
    names = dict.fromkeys(arm.name for point in result.sweep for arm in point.arms)
    panels = []
    for outcome, label in outcomes.items():
        traces = []
        for number, name in enumerate(names):
            rows = [
                [x, (share := arm.means[outcome]).value, share.low, share.high]
                for x, point in enumerate(result.sweep)
                for arm in point.arms
                if arm.name == name
            ]
            x, middle, low, high = np.array(rows, float).T * [[1], [100], [100], [100]]
            marked = plot.MARKED | {"error_y": plot.whiskers(middle, low, high)}
            traces.append(plot.nth_line(number, name, x, middle) | marked)
        panels.append(Panel(label, traces, 160, plot.FROM_ZERO))
    x_axis = _ticks([str(point.settings[setting]) for point in result.sweep])
    caption = "Shares of people, with 95 % intervals."
    return [plot.figure("The sweep", caption, setting, *panels, x_axis=x_axis)]


def _maps(result: TrialResult, outcomes: dict[str, str]) -> list[Figure]:
    """The first setting runs across; the others, and the arms, run down."""
    across, *others = result.scenario.sweep
    down = [*others, "arm"] if len(result.arms) > 1 else others
    cells = {}
    for point in result.sweep:
        for arm in point.arms:
            settings = point.settings | {"arm": arm.name}
            row = ", ".join(str(settings[name]) for name in down)
            cells[row, str(settings[across])] = arm.means
    rows, columns = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    figures = []
    for outcome, label in outcomes.items():
        shares = {key: round(100 * (means[outcome].value or 0), 1) for key, means in cells.items()}
        heatmap = {
            "type": "heatmap",
            "y": list(range(len(rows))),
            "z": [[shares.get((row, column)) for column in columns] for row in rows],
            "zmin": 0,
            "zmax": 100 if outcome == "in_target" else max(10, *shares.values()),
            "colorscale": [[0, "#f5f7f9"], [1, _COLOURS[outcome]]],
            "texttemplate": "%{z}",
            "textfont": {"color": plot.INK},
            "hoverinfo": "z",
            "showscale": False,
            "xgap": 2,
            "ygap": 2,
        }
        plain = {"showgrid": False, "ticks": ""}
        panel = Panel(", ".join(down), [heatmap], max(130, 30 * len(rows)), _ticks(rows) | plain)
        x_axis, small = _ticks(columns) | plain, len(columns) <= 6 and len(down) == 1
        figures.append(
            plot.figure(
                f"Sweep: {label.lower()}", "", across, panel, x_axis=x_axis, half_width=small
            )
        )
    return figures
