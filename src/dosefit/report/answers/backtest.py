"""What `dosefit backtest` shows."""

import numpy as np

from dosefit.forecast.result import (
    MAIN_HORIZONS_MIN,
    OURS,
    BacktestResult,
    Pairs,
    PointAccuracy,
    Warnings,
)
from dosefit.record.units import LOW_MMOL_L, MG_DL_PER_MMOL_L
from dosefit.report.drawing import plot
from dosefit.report.drawing.plot import Panel
from dosefit.report.drawing.record import reading_notes, record_figures
from dosefit.report.section import (
    Fact,
    Figure,
    Section,
    Table,
    View,
    change,
    counted,
    duration,
    local_time,
    percent,
    words,
)

_WARNING_MIN = MAIN_HORIZONS_MIN[0]
_GRID_MG_DL = 400
ZONE_BORDERS_MG_DL = (
    ((0, 70), (58.3, 70), (333.3, 400)),
    ((70, 0), (70, 56), (400, 320)),
    ((70, 84), (70, 400)),
    ((0, 180), (70, 180), (290, 400)),
    ((130, 0), (180, 70)),
    ((180, 0), (180, 70), (400, 70)),
    ((240, 70), (240, 180), (400, 180)),
)
ZONE_LABELS_MG_DL = (
    *(("A", 30, 30), ("B", 280, 360), ("B", 370, 240), ("C", 150, 360), ("C", 166, 18)),
    *(("D", 30, 125), ("D", 370, 125), ("E", 30, 360), ("E", 370, 30)),
)


def describe(result: BacktestResult, view: View) -> Section:
    ours = [a for a in result.accuracy if a.method == OURS and a.minutes in MAIN_HORIZONS_MIN]
    facts = [
        Fact(f"Error at {a.minutes} minutes", view.unit.show(a.rmse_mmol_l), _versus(a, result))
        for a in ours
    ]
    headline = "No forecast could be checked against a reading 30 or 60 minutes later."
    if ours:
        first = ours[0]
        headline = (
            f"Forecasts {first.minutes} minutes ahead were typically off by "
            f"{view.unit.show(first.rmse_mmol_l)}, {_versus(first, result)}."
        )
        band = next(band for band in result.bands if band.minutes == first.minutes)
        held = f"of readings, at {band.minutes} minutes"
        facts.append(Fact("The 90 % band held", f"{band.coverage_percent:.0f} %", held))
    facts.append(_lows_fact(result))
    facts += [
        Fact(
            f"{a.method} at {a.minutes} minutes", view.unit.show(a.rmse_mmol_l), _versus(a, result)
        )
        for a in result.accuracy
        if a.method in result.own_models and a.minutes in MAIN_HORIZONS_MIN
    ]
    model = "tuned to this person" if result.personal_forecast else "the population's"
    return Section(
        topic="Forecast backtest",
        verdict="Tested on later data",
        headline=headline,
        facts=facts,
        rests_on=(
            f"{counted(result.origins, 'forecast')} in {duration(result.days * 1440)} of readings "
            f"from {local_time(result.train_until)} on, each made from earlier data only. "
            f"The model was {model}. Errors are root mean squares."
        ),
        notes=result.notes,
        body=[
            *view.draw(result, _figures),
            _error_table(result, view),
            _zones(result),
            _warnings(result),
            _calibration_table(result),
            *record_figures(view),
        ],
        diagnostics=[reading_notes(view)],
        settings={"Trained until": result.train_until},
    )


def _figures(result: BacktestResult, view: View) -> list[Figure]:
    return [
        *([_errors(result, view)] if result.accuracy else []),
        *(_error_grid(pairs, result, view) for pairs in result.pairs),
        *([_trade_off(result), _calibration(result, view)] if result.low_events else []),
    ]


def _is_baseline(scored: PointAccuracy | Warnings, result: BacktestResult) -> bool:
    return scored.method not in (OURS, *result.own_models)


def _versus(ours: PointAccuracy, result: BacktestResult) -> str:
    others = [a for a in result.accuracy if a.minutes == ours.minutes and _is_baseline(a, result)]
    best = min(others, key=lambda a: a.rmse_mmol_l)
    if not best.rmse_mmol_l:
        return f"where {words(best.method)} made no error"
    excess = 100 * (ours.rmse_mmol_l / best.rmse_mmol_l - 1)
    direction = "less" if excess <= 0 else "more"
    return f"{abs(excess):.0f} % {direction} than the best baseline ({words(best.method)})"


def _lows_fact(result: BacktestResult) -> Fact:
    if not result.low_events:
        return Fact("Lows caught", "Not tested", "there were none", known=False)
    ours = next(w for w in result.warnings if w.method == OURS and w.minutes == _WARNING_MIN)
    best = max(caught(w) for w in result.warnings if _is_baseline(w, result))
    detail = f"at one false alarm a day; best baseline: {best}"
    return Fact("Lows caught", f"{caught(ours)} of {result.low_events}", detail)


def _errors(result: BacktestResult, view: View) -> Figure:
    traces = []
    for number, method in enumerate(dict.fromkeys(a.method for a in result.accuracy)):
        x, y = np.transpose(
            [(a.minutes, a.rmse_mmol_l) for a in result.accuracy if a.method == method]
        )
        traces.append(plot.nth_line(number, method, x, y) | plot.MARKED)
    # Extrapolation runs away with the horizon, and would flatten the other lines.
    top = 1.5 * max(a.rmse_mmol_l for a in result.accuracy if a.method == OURS) + 0.1
    x, covered = np.transpose([(band.minutes, band.coverage_percent) for band in result.bands])
    return plot.figure(
        "Error by horizon",
        "Below: the share of readings inside the 90 % band, which should lie in the green strip.",
        "Minutes ahead",
        plot.glucose_panel(view.unit, traces, label="RMSE", height_px=220, limits=(0, top)),
        Panel("Held, %", [plot.nth_line(0, OURS, x, covered) | plot.MARKED], 80, shaded=(87, 93)),
        x_axis={"dtick": 30},
    )


def _error_grid(pairs: Pairs, result: BacktestResult, view: View) -> Figure:
    scale, unit = view.unit.per_mmol_l / MG_DL_PER_MMOL_L, view.unit
    inert = {"hoverinfo": "skip"}
    borders = (scale * np.transpose(border) for border in ZONE_BORDERS_MG_DL)
    traces = [plot.line("", x, y, plot.GREY, width=1) | inert for x, y in borders]
    letters, across, up = zip(*ZONE_LABELS_MG_DL, strict=True)
    labels = plot.points("", scale * np.array(across), scale * np.array(up))
    traces.append(labels | inert | {"mode": "text", "text": letters})
    values = unit.per_mmol_l * np.array([pairs.measured_mmol_l, pairs.forecast_mmol_l])
    x, y = values.clip(0, scale * _GRID_MG_DL)
    safe = np.isin(list(pairs.zones), ["A", "B"])
    traces += [
        plot.points("A or B", x[safe], y[safe], plot.faded(plot.BLUE, 0.5), size=4),
        plot.points("C, D or E", x[~safe], y[~safe], plot.RED, symbol="x", size=6),
    ]
    scores = next(a for a in result.accuracy if (a.method, a.minutes) == (OURS, pairs.minutes))
    shares = ", ".join(f"{zone} {share:.1f} %" for zone, share in scores.zone_percent.items())
    axis = {"range": [0, scale * _GRID_MG_DL], "showgrid": False}
    return plot.figure(
        f"Clarke error grid, {pairs.minutes} minutes",
        f"{shares}. In C, D and E, acting on the forecast could do harm. "
        f"{len(pairs.zones):,} of {scores.pairs:,} pairs are drawn.",
        f"Measured, {unit}",
        Panel(f"Forecast, {unit}", traces, 290, axis),
        x_axis=axis,
        half_width=True,
    )


def _trade_off(result: BacktestResult) -> Figure:
    traces = []
    for number, warnings in enumerate(w for w in result.warnings if w.minutes == _WARNING_MIN):
        x = [alarm.false_alarms_per_day for alarm in warnings.trade_off]
        y = [alarm.caught for alarm in warnings.trade_off]
        traces.append(plot.nth_line(number, warnings.method, x, y, shape="hv") | plot.MARKED)
    return plot.figure(
        "Warnings of lows",
        f"Lows caught at least 15 minutes ahead by the {_WARNING_MIN}-minute forecast, as the "
        "alarm is made more eager.",
        "False alarms a day",
        Panel(
            f"Caught, of {result.low_events}", traces, 250, {"range": [0, 1.04 * result.low_events]}
        ),
        x_axis={"range": [-0.05, 4]},
        half_width=True,
    )


def _calibration(result: BacktestResult, view: View) -> Figure:
    traces = [plot.line("Ideal", [0, 100], [0, 100], plot.GREY, dash="dot", width=1)]
    for number, minutes in enumerate(MAIN_HORIZONS_MIN):
        bins = [b for b in result.calibration if b.minutes == minutes]
        x, y = [100 * b.mean_p_low for b in bins], [100 * b.observed_share for b in bins]
        counts = {"hovertext": [counted(b.forecasts, "forecast") for b in bins]}
        traces.append(plot.nth_line(number, f"{minutes} minutes", x, y) | plot.MARKED | counts)
    return plot.figure(
        "Calibration",
        f"How often a reading under {view.unit.show(LOW_MMOL_L)} followed each stated chance. "
        "High chances are rare, so those points are noisy.",
        "Stated chance, %",
        Panel("Happened, %", traces, 250),
        half_width=True,
    )


def caught(warnings: Warnings) -> int:
    return warnings.at_one_a_day.caught if warnings.at_one_a_day else 0


def _error_table(result: BacktestResult, view: View) -> Table:
    cells = {
        (a.minutes, a.method): f"{change(a.rmse_mmol_l, view)} ({change(a.mae_mmol_l, view)})"
        for a in result.accuracy
    }
    for band in (*result.bands, *result.own_bands):
        title = "Band held" if band.method == OURS else f"{band.method}'s band held"
        cells[band.minutes, title] = percent(band.coverage_percent / 100)
    titles = dict.fromkeys(title for _, title in cells)
    rows = [
        [str(b.minutes), *(cells.get((b.minutes, t), "") for t in titles)] for b in result.bands
    ]
    return Table(f"RMSE (and MAE) in {view.unit}", ["Minutes", *titles], rows)


def _zones(result: BacktestResult) -> Table:
    rows = [
        [a.method, str(a.minutes), *(f"{share:.1f}" for share in a.zone_percent.values())]
        for a in result.accuracy
        if a.method in (OURS, *result.own_models) and a.minutes in MAIN_HORIZONS_MIN
    ]
    return Table("Clarke error grid, % of forecasts", ["Method", "Minutes", *"ABCDE"], rows)


def _warnings(result: BacktestResult) -> Table:
    rows = []
    for w in result.warnings if result.low_events else ():
        alarm = w.at_one_a_day
        ahead = f"{alarm.median_warning_min:.0f} min" if alarm and alarm.median_warning_min else ""
        false = f"{alarm.false_alarms_per_day:.1f}" if alarm else ""
        auc = "" if w.auc is None else f"{w.auc:.3f}"
        rows.append([w.method, str(w.minutes), str(caught(w)), ahead, false, auc])
    return Table(
        f"Warnings of {counted(result.low_events, 'low')}, 15 to 60 minutes ahead",
        ["Method", "Minutes", "Caught", "Median warning", "False alarms a day", "AUC"],
        rows,
        "Each at its best threshold, chosen afterwards, with at most one false alarm a day.",
    )


def _calibration_table(result: BacktestResult) -> Table:
    rows = [
        [percent(b.mean_p_low, 1), percent(b.observed_share, 1), str(b.forecasts)]
        for b in result.calibration
        if b.minutes == MAIN_HORIZONS_MIN[1]
    ]
    return Table("The chance of a low within 60 minutes", ["Stated", "Happened", "Forecasts"], rows)
