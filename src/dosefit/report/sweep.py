"""The pictures of a trial's sweep over settings."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.record.units import LOW_MMOL_L
from dosefit.report import plot
from dosefit.report.plot import Panel
from dosefit.report.section import Figure, View

if TYPE_CHECKING:
    from dosefit.trial.result import TrialResult

_COLOURS = {"in_target": plot.SKY, "below_3_9": plot.ORANGE}


def sweep_figures(result: "TrialResult", view: View) -> list[Figure]:
    if not result.sweep:
        return []
    low = view.unit.number(LOW_MMOL_L)
    outcomes = {"in_target": "Ends in target, %", "below_3_9": f"Under {low}, %"}
    return (_lines if len(result.scenario.sweep) == 1 else _maps)(result, outcomes)


def _ticks(values: list[str]) -> plot.Spec:
    """Swept values are evenly spaced, since they need not be numbers."""
    return {"tickvals": list(range(len(values))), "ticktext": values, "zeroline": False}


def _lines(result: "TrialResult", outcomes: dict[str, str]) -> list[Figure]:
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


def _maps(result: "TrialResult", outcomes: dict[str, str]) -> list[Figure]:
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
