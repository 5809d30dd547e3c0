"""The report of `dosefit response `method` thesis`: the figures and the table of Bauerle 2016."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.record.units import MIN_PER_H
from dosefit.report import plot, response
from dosefit.report.record import reading_notes, record_figures
from dosefit.report.section import Figure, Section, Table, View, clock_time, counted, percent, words

if TYPE_CHECKING:
    from dosefit.response.result import ThesisResult


def describe(result: "ThesisResult", view: View) -> Section:
    scores = {(score.data, score.model): score for score in result.scores}
    model = scores["offsets", "non-negative"]
    return Section(
        topic=response.TOPIC,
        alerts=[alert.message for alert in result.alerts],
        verdict="Thesis's method: for comparison",
        tone="caution",
        headline=(
            f"The thesis's model explains {percent(model.explained)} of what daily averages leave "
            f"over, and {percent(model.explained_later)} on days that it has not seen."
        ),
        rests_on=(
            f"{counted(result.days, 'day')} of readings, fitted as a sum of smoothed steps after "
            f"Bauerle 2016. {response.NO_SETTINGS}"
        ),
        warnings=result.notes,
        overview={"Explained": percent(model.explained), "Later": percent(model.explained_later)},
        body=[
            scores_table(result),
            *response.curve_figures(result, view),
            response.stretch_figure(
                "The fit (the thesis's figure 1)",
                "By plain least squares, in the last week.",
                result.stretch,
                view,
            ),
            *_subset_figures(result, _hours(result), view),
            _liver(result, view),
            *record_figures(view),
        ],
        diagnostics=[response.curve_table(result, view), reading_notes(view)],
        settings={"Method": "thesis"}
        | {
            words(name).capitalize(): str(value)
            for name, value in result.options
            if value is not None
        },
    )


def scores_table(result: "ThesisResult") -> Table:
    subset = f"{_hours(result)}, with offsets"
    data = {"all": "All", "offsets": "All, with daily offsets", "subset": subset}
    return Table(
        "Shares explained (the thesis's table 1)",
        ["Readings", "Model", "Fitted days", "Later days"],
        [
            [data[s.data], s.model, percent(s.explained), percent(s.explained_later)]
            for s in result.scores
        ],
        "One less the norm of the residual over that of the baseline: zero, or with "
        "offsets the daily average. Random and average are the controls.",
    )


def _hours(result: "ThesisResult") -> str:
    return " to ".join(map(clock_time, result.subset_hours))


def _subset_figures(result: "ThesisResult", hours: str, view: View) -> list[Figure]:
    if not (stretch := result.subset_stretch):
        return []
    after_h = np.array(result.curves.minutes) / MIN_PER_H
    traces = [
        plot.nth_line(number, name.capitalize(), after_h, 10 * np.array(values))
        for number, (name, values) in enumerate(result.subset_carbs_mmol_l_per_g.items())
    ]
    open_min = MIN_PER_H * ((result.subset_hours[1] - result.subset_hours[0]) % 24 or 24)
    fit = "With daily offsets; no model is the offsets alone."
    return [
        plot.figure(
            "Three fits of the carb response (figure 2)",
            f"To 10 g, from the readings of {hours}. Only non-negative weights keep it rising.",
            "Hours",
            plot.glucose_panel(view.unit, traces, label="Change", height_px=220),
        ),
        response.stretch_figure(f"The fit of {hours} (figure 3)", fit, stretch, view),
        response.stretch_figure("Its last day (figure 4)", fit, stretch, view, last_min=open_min),
    ]


def _liver(result: "ThesisResult", view: View) -> Figure:
    trace = plot.line("", np.arange(len(result.liver_mmol_l)), result.liver_mmol_l, plot.GREEN)
    return plot.figure(
        "The liver's response",
        "To its one event a day, at midnight.",
        "",
        plot.glucose_panel(view.unit, [trace], label="Change", height_px=150),
        x_axis=plot.TIME_OF_DAY,
    )
