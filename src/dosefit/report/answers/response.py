"""What `dosefit response` shows, with the figures and the table of Bauerle 2016."""

import numpy as np
from numpy.typing import ArrayLike

from dosefit.record.metrics import BRIDGED_GAP_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import RANGE_MMOL_L
from dosefit.report.drawing.plot import Panel, Spec
from dosefit.report.drawing.record import reading_notes, record_figures
from dosefit.report.section import (
    Fact,
    Figure,
    Section,
    Table,
    View,
    change,
    counted,
    hours_of_day,
    percent,
    words,
)
from dosefit.response.result import Band, ResponseResult, Stretch, ThesisResult

_TOPIC = "Insulin and carb responses"
_CAUTION = (
    "These curves are not pump settings. The command dosefit settings reviews those. "
    "Research software: do not change therapy on them."
)
_ISF, _CSF, _RATIO = "isf_mmol_l_per_u", "csf_mmol_l_per_g", "carb_ratio_g_per_u"
_PEAK, _DURATION = "insulin_peak_min", "insulin_duration_min"
_NAMES = {
    _ISF: "Size of the insulin curve",
    _CSF: "Size of the carb curve",
    _RATIO: "Balance of the two curves",
    _PEAK: "Peak of insulin action",
    _DURATION: "Duration of action",
}
_TABLED_HOURS = (1, 2, 3, 4, 6, 8)


def number(value: float) -> str:
    return f"{value:.{0 if value >= 20 else 1 if value >= 2 else 2}f}"


def timing_facts(result: ResponseResult) -> list[Fact]:
    """The only single figures shown: one per unit of insulin could be taken for a setting."""
    facts = []
    for key, scale, unit in (_PEAK, 1, "min"), (_DURATION, 1 / MIN_PER_H, "h"):
        ends = getattr(result, key), *getattr(result, f"{key}_interval")
        value, low, high = (number(end * scale) for end in ends)
        known = key not in result.mostly_prior
        detail = f"90 % interval {low} to {high}" + ("" if known else ", mostly assumed")
        facts.append(Fact(_NAMES[key], f"{value} {unit}", detail, known))
    return facts


def curve_table(result: ResponseResult | ThesisResult, view: View) -> Table:
    curves = result.curves
    drawn = _curves(result)

    def cell(band: Band, amount: float, hours: int) -> str:
        at = curves.minutes.index(hours * MIN_PER_H)
        value, low, high = (change(amount * x[at], view) for x in (band.value, band.low, band.high))
        return f"{value} ({low} to {high})"

    return Table(
        f"Change in glucose, {view.unit}, with its 90 % band and all else unchanged",
        ["Hours", *(f"After {what}" for what, *_ in drawn)],
        [[str(h), *(cell(band, amount, h) for _, band, _, amount in drawn)] for h in _TABLED_HOURS],
    )


def describe(result: ResponseResult | ThesisResult, view: View) -> Section:
    if result.method == "thesis":
        return _thesis(result, view)
    facts, curves, known = timing_facts(result), result.curves, _ISF not in result.mostly_prior
    lowest_min = curves.minutes[int(np.argmin(curves.insulin_mmol_l_per_u.value))]
    headline = f"Glucose is lowest about {lowest_min / MIN_PER_H:.1f} hours after a bolus"
    if carbs := curves.carbs_mmol_l_per_g:
        highest_min = curves.minutes[int(np.argmax(carbs.value))]
        headline += f", and highest about {highest_min / MIN_PER_H:.1f} hours after carbs"
    if not known:
        headline += ". This record does not settle how large the changes are"
    return Section(
        topic=_TOPIC,
        verdict="Estimated" if known else "Mostly assumed",
        tone="answer" if known else "caution",
        headline=f"{headline}.",
        facts=facts,
        rests_on=(
            f"{counted(result.days, 'day')} of readings, with {result.daily_insulin_u:.0f} U of "
            f"insulin logged a day. {_CAUTION}"
        ),
        notes=result.notes,
        overview={"Days": f"{result.days:.0f}", **{fact.label: fact.value for fact in facts}},
        body=[
            *view.draw(result, curve_figures),
            curve_table(result, view),
            *view.draw(result, _by_hour, _fit),
            *record_figures(view),
        ],
        diagnostics=[_assumed(result), reading_notes(view)],
        settings={"Method": "robust (the default)"},
    )


def _assumed(result: ResponseResult) -> Table:
    rows = [[_NAMES[key], percent(x)] for key, x in result.prior_share.items() if key in _NAMES]
    caption = "At 0 % the record decides the figure, and at 100 % it adds nothing."
    return Table("How much is assumed", ["Figure", "Share of the prior"], rows, caption)


def _fit(result: ResponseResult, view: View) -> Figure:
    caption = "The model runs on the logs alone, with no correction from the readings."
    return stretch_figure("The fit", caption, result.stretch, view)


def _curves(result: ResponseResult | ThesisResult) -> list[tuple[str, Band, str, int]]:
    """What each follows, its band, its colour, and the amount for which it is shown."""
    insulin, carbs = result.curves.insulin_mmol_l_per_u, result.curves.carbs_mmol_l_per_g
    drawn = [("1 U of insulin", insulin, plot.BLUE, 1)]
    return [*drawn, ("10 g of carbs", carbs, plot.RED, 10)] if carbs else drawn


def _banded(
    name: str, x: ArrayLike, band: Band | None, colour: str, scale: float = 1
) -> list[Spec]:
    if band is None:
        return []
    value, low, high = scale * np.array([band.value, band.low, band.high])
    return [plot.band("", x, low, high, colour), plot.line(name, x, value, colour)]


def curve_figures(result: ResponseResult | ThesisResult, view: View) -> list[Figure]:
    curves = result.curves
    hours = np.array(curves.minutes) / MIN_PER_H
    return [
        plot.figure(
            f"After {what}",
            "With its 90 % band, and all else unchanged.",
            "Hours",
            plot.glucose_panel(
                view.unit, _banded("", hours, band, colour, amount), None, "Change", 200
            ),
            half_width=curves.carbs_mmol_l_per_g is not None,
        )
        for what, band, colour, amount in _curves(result)
    ]


def _by_hour(result: ResponseResult, view: View) -> Figure:
    day, hours, unit = result.by_hour, result.by_hour.hour, view.unit
    basal = []
    if day.basal_given_u_per_h:
        basal.append(
            plot.line("Basal given", hours, day.basal_given_u_per_h, plot.INK, dash="dash")
        )
    background = _banded("", hours, day.background_mmol_l_per_h, plot.GREY, unit.per_mmol_l)
    isf, ratio = (
        _banded("", hours, band, colour, 100 / float(np.mean(band.value))) if band else []
        for band, colour in ((day.isf_mmol_l_per_u, plot.BLUE), (day.carb_ratio_g_per_u, plot.RED))
    )
    caption = "With 90 % bands. Background is the daily rise that nothing in the logs explains."
    if not (isf or ratio):
        caption += " The record shows no daily rhythm in the effects of insulin and carbs."
    return plot.figure(
        "By time of day",
        caption,
        "",
        Panel("Basal,\nU/h", basal, 130, plot.FROM_ZERO),
        Panel(f"Background,\n{unit} an hour", background, 120),
        Panel("Insulin's effect,\n% of its mean", isf, 120, plot.FROM_ZERO),
        Panel("Carbs covered,\n% of the mean", ratio, 120, plot.FROM_ZERO),
        x_axis=plot.TIME_OF_DAY_AXIS,
    )


def stretch_figure(
    title: str, caption: str, stretch: Stretch, view: View, last_min: float = np.inf
) -> Figure:
    x = view.wall_min(stretch.start, MIN_PER_DAY * np.array(stretch.days))
    readings = np.array(stretch.glucose_mmol_l, float)
    shown = x >= x[~np.isnan(readings)].max(initial=x[0]) - last_min
    read = shown & ~np.isnan(readings)
    size = 2.5 if read.sum() > 200 else 5
    traces = [plot.points("Readings", x[read], readings[read], plot.GREY, size=size)]
    for place, (name, fitted) in enumerate(stretch.fitted_mmol_l.items()):
        known = shown & ~np.isnan(values := np.array(fitted, float))
        path = plot.broken(x[known], values[known], BRIDGED_GAP_MIN)
        traces.append(plot.nth_line(place, name.capitalize(), *path, width=1.5))
    panel = plot.glucose_panel(view.unit, traces, RANGE_MMOL_L)
    return plot.figure(title, caption, "", panel, x_axis=plot.DATES)


def _thesis(result: ThesisResult, view: View) -> Section:
    scores = {(score.data, score.model): score for score in result.scores}
    model = scores["offsets", "non-negative"]
    options = {words(name).capitalize(): str(x) for name, x in result.options if x is not None}
    return Section(
        topic=_TOPIC,
        verdict="Thesis's method: for comparison",
        tone="caution",
        headline=(
            f"The thesis's model explains {percent(model.explained)} of what daily averages leave "
            f"over, and {percent(model.explained_later)} on days that it has not seen."
        ),
        rests_on=(
            f"{counted(result.days, 'day')} of readings, fitted as a sum of smoothed steps after "
            f"Bauerle 2016. {_CAUTION}"
        ),
        notes=result.notes,
        overview={"Explained": percent(model.explained), "Later": percent(model.explained_later)},
        body=[
            scores_table(result),
            *view.draw(result, curve_figures),
            curve_table(result, view),
            *view.draw(result, _thesis_figures),
            *record_figures(view),
        ],
        diagnostics=[reading_notes(view)],
        settings={"Method": "thesis", **options},
    )


def scores_table(result: ThesisResult) -> Table:
    subset = f"{hours_of_day(*result.subset_hours)}, with offsets"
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


def _thesis_figures(result: ThesisResult, view: View) -> list[Figure]:
    caption = "By plain least squares, in the last week."
    figures = [stretch_figure("The fit (the thesis's figure 1)", caption, result.stretch, view)]
    if stretch := result.subset_stretch:
        (first_h, last_h), hours = result.subset_hours, hours_of_day(*result.subset_hours)
        after_h = np.array(result.curves.minutes) / MIN_PER_H
        traces = [
            plot.nth_line(number, name.capitalize(), after_h, 10 * np.array(values))
            for number, (name, values) in enumerate(result.subset_carbs_mmol_l_per_g.items())
        ]
        open_min = MIN_PER_H * ((last_h - first_h) % 24 or 24)
        fit = "With daily offsets; no model is the offsets alone."
        figures += [
            plot.figure(
                "Three fits of the carb response (figure 2)",
                f"To 10 g, from the readings of {hours}. Only non-negative weights keep it rising.",
                "Hours",
                plot.glucose_panel(view.unit, traces, label="Change", height_px=220),
            ),
            stretch_figure(f"The fit of {hours} (figure 3)", fit, stretch, view),
            stretch_figure("Its last day (figure 4)", fit, stretch, view, last_min=open_min),
        ]
    liver = plot.line("", np.arange(len(result.liver_mmol_l)), result.liver_mmol_l, plot.GREEN)
    panel = plot.glucose_panel(view.unit, [liver], label="Change", height_px=150)
    caption = "To its one event a day, at midnight."
    return [
        *figures,
        plot.figure("The liver's response", caption, "", panel, x_axis=plot.TIME_OF_DAY_AXIS),
    ]
