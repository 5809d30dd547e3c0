"""The words, the table and the picture of a comparison of two periods."""

import numpy as np

from dosefit.readers.comparison import ComparedFigure, Comparison, daily_figures
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_DAY
from dosefit.report.drawing import plot
from dosefit.report.section import Figure, Table, View, counted, words


def _names(unit: GlucoseUnit) -> dict[str, tuple[str, str, int]]:
    """Each row's words, unit and digits."""
    very_low, low, high, very_high = map(unit.number, (3.0, 3.9, 10.0, 13.88))
    digits = int(unit is GlucoseUnit.MMOL_L)
    return {
        "in_range_percent": ("time in range", "%", 0),
        "low_percent": (f"time under {low}", "%", 1),
        "very_low_percent": (f"time under {very_low}", "%", 1),
        "high_percent": (f"time over {high}", "%", 0),
        "very_high_percent": (f"time over {very_high}", "%", 1),
        "mean_mmol_l": ("mean glucose", unit, digits),
        "mean_meter_mmol_l": ("mean finger-stick", unit, digits),
        "gmi_percent": ("GMI", "%", 1),
        "cv_percent": ("variability (CV)", "%", 0),
        "gri": ("glycemia risk index", "", 0),
        "insulin_u_per_day": ("all insulin", "U a day", 1),
        "basal_u_per_day": ("basal insulin", "U a day", 1),
        "bolus_u_per_day": ("bolus insulin", "U a day", 1),
        "carbs_g_per_day": ("logged food", "g of carbs a day", 0),
    }


def _number(value: float, name: str, unit: GlucoseUnit, sign: str = "") -> str:
    scale = unit.per_mmol_l if name.endswith("_mmol_l") else 1
    return f"{value * scale:{sign}z.{_names(unit)[name][2]}f}"


def _from_to(figure: ComparedFigure, unit: GlucoseUnit) -> str:
    label, symbol, _ = _names(unit)[figure.name]
    before, after = (_number(x, figure.name, unit) for x in (figure.before, figure.after))
    verb = "stayed at" if before == after else f"went from {before} to"
    return f"{label} {verb} {after} {symbol}".strip()


def findings(comparison: Comparison, unit: GlucoseUnit) -> list[str]:
    """The first is the answer, and the others say how far to trust it."""
    amounts = [f for f in comparison.figures if f.name.endswith("_per_day")]
    glucose = [f for f in comparison.figures if f not in amounts and f.name != "gmi_percent"]
    real, real_amounts = (
        [f for f in figures if f.verdict != "may_be_chance"] for figures in (glucose, amounts)
    )
    since = f"From {comparison.after.first_day} on"
    if real:
        changes = "; ".join(_from_to(figure, unit) for figure in real[:3])
        lines = [f"{since}, glucose differs by more than chance explains: {changes}."]
        lines.append("That does not show why: food, illness or a new sensor can do the same.")
    else:
        first = glucose[0]
        lines = [
            f"{since}, {_from_to(first, unit)}. Every difference in glucose may be chance.",
            "That does not show that nothing changed: the true difference may lie anywhere in its "
            "interval.",
        ]
    if real_amounts:
        lines.append(f"Also beyond chance: {'; '.join(_from_to(f, unit) for f in real_amounts)}.")
    return lines


def comparison_table(comparison: Comparison, unit: GlucoseUnit) -> Table:
    names, periods, rows = _names(unit), (comparison.before, comparison.after), []
    for figure in comparison.figures:
        label, symbol, _ = names[figure.name]
        cells = [
            "{} ({} to {})".format(*(_number(x, figure.name, unit, sign) for x in (value, *ends)))
            for value, ends, sign in (
                (figure.before, figure.before_interval, ""),
                (figure.after, figure.after_interval, ""),
                (figure.difference, figure.difference_interval, "+"),
            )
        ]
        title = ", ".join(filter(None, [label[0].upper() + label[1:], symbol]))
        if (figure.days_before, figure.days_after) != tuple(period.days for period in periods):
            title += f" ({figure.days_before} and {figure.days_after} days)"
        rows.append([title, *cells, words(figure.verdict)])
    before, after = (
        f"{p.first_day} to {p.last_day}, {counted(p.days, 'whole day')}" for p in periods
    )
    caption = (
        f"Before: {before}. After: {after}.\nBrackets hold 90 % intervals. Those of the "
        "differences are wider, since so many rows give chance many tries."
    )
    if unknown := ", ".join(names[name][0] for name in comparison.not_compared):
        caption += f"\nKnown on too few days to compare: {unknown}."
    return Table("Before and after", ["", "Before", "After", "Difference", ""], rows, caption)


def days_compared(comparison: Comparison, view: View) -> list[Figure]:
    """Each day as a point, which shows at a glance how much days differ anyway."""
    if view.record is None:
        return []
    daily, panels = daily_figures(view.record), []
    x = MIN_PER_DAY * (daily.days + 0.5)
    periods = comparison.before, comparison.after
    ends = np.array([(p.first_day, p.last_day) for p in periods], "datetime64[D]").astype(float)
    ends = MIN_PER_DAY * (ends + np.array([0, 1]))
    for figure in comparison.figures:
        if figure.name in ("in_range_percent", "low_percent", "mean_meter_mmol_l"):
            traces = [
                plot.points("A day", x, daily.values[figure.name], size=5),
                plot.line("Before", ends[0], [figure.before] * 2, plot.INK, dash="dash"),
                plot.line("After", ends[1], [figure.after] * 2, plot.INK),
            ]
            label = _names(view.unit)[figure.name][0].capitalize()
            panels.append(
                plot.Panel(f"{label},\n%", traces, 120, plot.FROM_ZERO)
                if figure.name.endswith("_percent")
                else plot.glucose_panel(view.unit, traces, height_px=200)
            )
    axis = plot.DATES | {"hoverformat": "%a %e %b %Y"}
    return [plot.figure("The days compared", "Lines are the means.", "", *panels, x_axis=axis)]
