"""The report of `dosefit response`, with the parts that the thesis's report shares."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dosefit.record import GlucoseUnit
from dosefit.record.metrics import BRIDGED_GAP_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.report import plot
from dosefit.report.plot import Panel, Spec
from dosefit.report.record import RANGE_MMOL_L, reading_notes, record_figures
from dosefit.report.section import Fact, Figure, Section, Table, View, counted, percent

if TYPE_CHECKING:
    from dosefit.response.result import Band, ByHour, ResponseResult, Stretch, ThesisResult

TOPIC = "Insulin and carb responses"
_ISF, _CSF, _RATIO = "isf_mmol_l_per_u", "csf_mmol_l_per_g", "carb_ratio_g_per_u"


def _quantities(unit: GlucoseUnit) -> dict[str, tuple[str, float, str]]:
    """By the result's key: the label, and the factor to the unit in which it is shown."""
    return {
        _ISF: ("Insulin sensitivity", unit.per_mmol_l, f"{unit} per U"),
        _CSF: ("Carb sensitivity", 10 * unit.per_mmol_l, f"{unit} per 10 g"),
        _RATIO: ("Carb ratio", 1, "g per U"),
        "insulin_peak_min": ("Peak of insulin action", 1, "min"),
        "insulin_duration_min": ("Duration of action", 1 / MIN_PER_H, "h"),
    }


def number(value: float) -> str:
    return f"{value:.{0 if value >= 20 else 1 if value >= 2 else 2}f}"


def figures_of(result: "ResponseResult | ThesisResult", unit: GlucoseUnit) -> dict[str, Fact]:
    """By key, each figure that the result has, with its interval as the detail."""
    facts = {}
    for key, (label, scale, per) in _quantities(unit).items():
        if getattr(result, key, None) is not None:
            ends = getattr(result, key), *getattr(result, f"{key}_interval")
            value, low, high = (number(end * scale) for end in ends)
            known = key not in getattr(result, "mostly_prior", ())
            detail = f"{low} to {high}" + ("" if known else ", mostly assumed")
            facts[key] = Fact(label, f"{value} {per}", detail, known)
    return facts


def with_intervals(facts: dict[str, Fact]) -> list[Fact]:
    return [fact._replace(detail=f"90 % interval {fact.detail}") for fact in facts.values()]


def overview(facts: dict[str, Fact]) -> dict[str, str]:
    chosen = (facts[key] for key in (_ISF, _CSF, _RATIO) if key in facts)
    return {fact.label: f"{fact.value} ({fact.detail})" for fact in chosen}


def describe(result: "ResponseResult", view: View) -> Section:
    facts = figures_of(result, view.unit)
    isf, ratio = facts[_ISF], facts.get(_RATIO)
    drop = isf.value.removesuffix(" per U")
    headline = f"One unit of insulin lowers glucose by about {drop}"
    if not isf.known:
        headline = "This record does not settle how far insulin lowers glucose"
    if ratio and ratio.known:
        carbs = ratio.value.removesuffix(" per U")
        headline += f"{', and' if isf.known else ', but one unit'} covers about {carbs} of carbs"
    assumed = [fact.label.lower() for fact in facts.values() if not fact.known]
    doubt = f"Mostly assumed, and not learned from this record: {', '.join(assumed)}."
    habit = result.habitual_ratio_g_per_u
    bolused = f", and meal boluses at about {number(habit)} g per U" if habit else ""
    return Section(
        topic=TOPIC,
        verdict="Estimated" if isf.known else "Mostly assumed",
        tone="answer" if isf.known else "caution",
        headline=f"{headline}.",
        facts=with_intervals(facts),
        rests_on=(
            f"{counted(result.days, 'day')} of readings, with {result.daily_insulin_u:.0f} U of "
            f"insulin logged a day{bolused}. "
            "Do not change therapy on these figures alone."
        ),
        warnings=[*[doubt] * bool(assumed), *result.notes],
        overview=overview(facts),
        body=[
            *curve_figures(result, view),
            _by_hour(result.by_hour, view),
            stretch_figure(
                "The fit",
                "The model runs on the logs alone, with no correction from the readings.",
                result.stretch,
                view,
            ),
            *record_figures(view),
        ],
        diagnostics=[
            Table(
                "How much of each figure is assumed",
                ["Figure", "Share of the prior"],
                [
                    [facts[key].label, percent(share)]
                    for key, share in result.prior_share.items()
                    if key in facts
                ],
                "At 0 % the record decides the figure, and at 100 % it adds nothing.",
            ),
            reading_notes(view),
        ],
        settings={"Method": "robust (the default)"},
    )


def _banded(
    name: str, x: ArrayLike, band: "Band | None", colour: str, scale: float = 1
) -> list[Spec]:
    if band is None:
        return []
    value, low, high = scale * np.array([band.value, band.low, band.high])
    return [plot.band("", x, low, high, colour), plot.line(name, x, value, colour)]


def curve_figures(result: "ResponseResult | ThesisResult", view: View) -> list[Figure]:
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
        for what, band, colour, amount in (
            ("1 U of insulin", curves.insulin_mmol_l_per_u, plot.BLUE, 1),
            ("10 g of carbs", curves.carbs_mmol_l_per_g, plot.RED, 10),
        )
        if band
    ]


def _by_hour(day: "ByHour", view: View) -> Figure:
    hours, unit = day.hour, view.unit
    basal = []
    if day.basal_given_u_per_h:
        basal.append(
            plot.line("Basal given", hours, day.basal_given_u_per_h, plot.INK, dash="dash")
        )
    background = _banded("", hours, day.background_mmol_l_per_h, plot.GREY, unit.per_mmol_l)
    isf = _banded("", hours, day.isf_mmol_l_per_u, plot.BLUE, unit.per_mmol_l)
    ratio = _banded("", hours, day.carb_ratio_g_per_u, plot.RED)
    caption = "With 90 % bands. Background is the daily rise that nothing in the logs explains."
    if not (isf or ratio):
        caption += " The record shows no daily rhythm in sensitivity or ratio."
    return plot.figure(
        "By time of day",
        caption,
        "",
        Panel("Basal,\nU/h", basal, 130, plot.FROM_ZERO),
        Panel(f"Background,\n{unit} an hour", background, 120),
        Panel(f"Sensitivity,\n{unit} per U", isf, 120, plot.FROM_ZERO),
        Panel("Carb ratio,\ng per U", ratio, 120, plot.FROM_ZERO),
        x_axis=plot.TIME_OF_DAY,
    )


def stretch_figure(
    title: str, caption: str, stretch: "Stretch", view: View, last_min: float = np.inf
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
