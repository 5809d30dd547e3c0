"""The tables of `dosefit backtest`, for the terminal and the page."""

from typing import TYPE_CHECKING

from dosefit.report.section import Table, View, change, counted, percent

if TYPE_CHECKING:
    from dosefit.forecast.result import BacktestResult, Warnings

OURS, MAIN_MIN = "dosefit", (30, 60)


def caught(warnings: "Warnings") -> int:
    return warnings.at_one_a_day.caught if warnings.at_one_a_day else 0


def score_tables(result: "BacktestResult", view: View) -> list[Table]:
    return [_errors(result, view), _zones(result), _warnings(result), _calibration(result)]


def _errors(result: "BacktestResult", view: View) -> Table:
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


def _zones(result: "BacktestResult") -> Table:
    rows = [
        [a.method, str(a.minutes), *(f"{share:.1f}" for share in a.zone_percent.values())]
        for a in result.accuracy
        if a.method in (OURS, *result.own_models) and a.minutes in MAIN_MIN
    ]
    return Table("Clarke error grid, % of forecasts", ["Method", "Minutes", *"ABCDE"], rows)


def _warnings(result: "BacktestResult") -> Table:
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


def _calibration(result: "BacktestResult") -> Table:
    rows = [
        [percent(b.mean_p_low, 1), percent(b.observed_share, 1), str(b.forecasts)]
        for b in result.calibration
        if b.minutes == MAIN_MIN[1]
    ]
    return Table("The chance of a low within 60 minutes", ["Stated", "Happened", "Forecasts"], rows)
