"""The tables of docs/accuracy-type1.md, on people left out of the population's training."""

import argparse
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from dosefit.forecast import Forecaster, backtest_predictions
from dosefit.forecast.history import since
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.networks.outputs import HORIZONS_MIN
from dosefit.forecast.result import MAIN_HORIZONS_MIN
from dosefit.forecast.scoring.baselines import baselines
from dosefit.forecast.scoring.scores import LowEvents
from dosefit.forecast.storage import population
from dosefit.record import Series
from dosefit.record.metrics import is_below
from dosefit.record.units import MG_DL_PER_MMOL_L, MIN_PER_DAY, VERY_LOW_MMOL_L

TRAINING = runpy.run_path(str(Path(__file__).parents[1] / "scripts/train_forecaster.py"))
SHOWN_MIN = (30, 60, 120, 240)
MAIN_HORIZONS = {minutes: HORIZONS_MIN.searchsorted(minutes) for minutes in MAIN_HORIZONS_MIN}
METHODS = ("persistence", "linear", "ridge", "dosefit")


def held_out(everyone, folds, members, cache):
    """Each record with its data set and a population model that has not seen its person."""
    for fold in range(folds):
        path = cache / f"fold-{fold}-of-{folds}-{members}.npz"
        if not path.exists():
            others = [r for i, (_, own) in enumerate(everyone) if i % folds != fold for r in own]
            TRAINING["save_ensemble"](TRAINING["trained"](others, members), path)
        start = population(path)
        yield from ((name, record, start) for name, own in everyone[fold::folds] for record in own)


def show(title, heading, rows):
    print(f"\n{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def mean_of(results, field, method, minutes):
    rows = [a for r in results for a in r.accuracy if (a.method, a.minutes) == (method, minutes)]
    return np.mean([getattr(a, field) for a in rows]) * MG_DL_PER_MMOL_L


def accuracy_rows(name, results):
    def rmse(method, among=results):
        return np.array([mean_of(among, "rmse_mmol_l", method, m) for m in SHOWN_MIN])

    for method in METHODS:
        mae = [mean_of(results, "mae_mmol_l", method, m) for m in SHOWN_MIN]
        yield name, method, *(f"{r:.1f} ({a:.1f})" for r, a in zip(rmse(method), mae, strict=True))
    yield (
        name,
        "**RMSE under the ridge**",
        *(f"**{100 * gain:.1f} %**" for gain in 1 - rmse("dosefit") / rmse("ridge")),
    )
    wins = sum(rmse("dosefit", [r]) < rmse("ridge", [r]) for r in results)
    yield name, f"records better than the ridge, of {len(results)}", *wins
    covered = [
        [b.coverage_percent for r in results for b in r.bands if b.minutes == m] for m in SHOWN_MIN
    ]
    yield (
        name,
        "in the 90 % band (range)",
        *(f"{np.mean(c):.1f} % ({min(c):.0f} to {max(c):.0f})" for c in covered),
    )


def pooled(replays):
    """Everyone's test periods one after another, so that one threshold serves all."""
    t_min = [r.origins.t_min - r.origins.t_min[0] // 5 * 5 + 1e5 * i for i, r in enumerate(replays)]
    lows = LowEvents(
        Series(np.concatenate(t_min), np.concatenate([r.origins.values for r in replays]))
    )
    each = [
        {**baselines(r.record, r.origins.t_min, HORIZONS_MIN), "dosefit": r.outlook.p_low}
        for r in replays
    ]
    return lows, {method: np.vstack([own[method] for own in each]) for method in METHODS}


def warning_rows(name, replays):
    lows, values = pooled(replays)
    for method in METHODS:
        sign = 1 if method == "dosefit" else -1
        both = [
            lows.warnings(method, m, values[method][:, c], sign) for m, c in MAIN_HORIZONS.items()
        ]
        best = max(both, key=lambda w: w.at_one_a_day.caught if w.at_one_a_day else -1)
        alarm = best.at_one_a_day
        yield (
            f"{name}, {len(lows)} lows",
            f"{method}, {best.minutes} min",
            alarm.threshold,
            f"{alarm.caught} ({100 * alarm.caught / len(lows):.0f} %)",
            f"{alarm.median_warning_min or 0:.0f} min",
            f"{alarm.false_alarms_per_day:.2f}",
            " / ".join(f"{w.auc:.3f}" for w in both),
        )


def calibration_rows(replays):
    lows, values = pooled(replays)
    for minutes, column in MAIN_HORIZONS.items():
        bins = list(lows.calibration(minutes, values["dosefit"][:, column]))
        yield f"{minutes} min, said", *(f"{100 * b.mean_p_low:.1f}" for b in bins)
        yield f"{minutes} min, seen", *(f"{100 * b.observed_share:.1f}" for b in bins)


def first_days(person, start):
    """The RMSE when each day of the test period is the first of a new record."""
    t_min = person.origins.t_min
    squares, pairs = np.zeros((2, len(MAIN_HORIZONS)))
    for first_min in np.arange(t_min[0], t_min[-1], MIN_PER_DAY):
        day = since(person.record, first_min).until(first_min + MIN_PER_DAY)
        if len(day.glucose_mmol_l) > 48:
            begin = day.clock.to_datetime(first_min)
            scores = backtest_predictions(day, begin, start).score().accuracy
            for a in scores:
                if a.method == "dosefit" and a.minutes in MAIN_HORIZONS:
                    squares[a.minutes // 60] += a.pairs * a.rmse_mmol_l**2
                    pairs[a.minutes // 60] += a.pairs
    return np.sqrt(squares / pairs) * MG_DL_PER_MMOL_L


def alerted_moments(name, record, start):
    """Random readings, and those an hour before a low under 3.0, each after an earlier fit."""
    readings, rng = record.sensor_mmol_l(), np.random.default_rng(0)
    serious_min = readings.t_min[is_below(readings.values, VERY_LOW_MMOL_L)]
    onsets_min = serious_min[np.diff(serious_min, prepend=-np.inf) > 120]
    for first_min, last_min in np.quantile(readings.t_min, [(0.25, 0.7), (0.7, 1)]):
        model = PersonalModel.fitted(record.until(first_min), start)
        drawn_min = rng.choice(readings.between(first_min, last_min).t_min, 200, replace=False)
        ahead_min = onsets_min[(first_min + 60 < onsets_min) & (onsets_min <= last_min)] - 59
        for t_min in (*drawn_min, *ahead_min):
            known = since(record.until(t_min), t_min - 30 * MIN_PER_DAY)
            result = Forecaster(model, known).forecast(record.clock.to_datetime(t_min + 0.1))
            if result.status == "ok":
                codes = [alert.code for alert in result.alerts]
                yield {
                    "set": name,
                    "person": record.source,
                    "drawn": t_min in drawn_min,
                    "low": "risk_of_low" in codes,
                    "no_basal": "no_basal_insulin" in codes,
                    "serious": ((t_min < serious_min) & (serious_min <= t_min + 60)).any(),
                    "followed": is_below(readings.between(t_min + 1, t_min + 240).values).any(),
                }


def alert_figures(moments):
    drawn, ahead = moments[moments.drawn], moments[~moments.drawn]
    shares = {
        "on": drawn.low.mean(),
        "on, highest person": drawn.groupby("person").low.mean().max(),
        "on 60 min before a low under 3.0": ahead.low.mean(),
        "on, of moments with one within 60 min": drawn.low[drawn.serious].mean(),
        "a low followed, alert on": drawn.followed[drawn.low].mean(),
        "a low followed, alert off": drawn.followed[~drawn.low].mean(),
        "no_basal_insulin on": drawn.no_basal.mean(),
    }
    counts = {"moments": len(drawn), "lows": len(ahead), "within 60 min": drawn.serious.sum()}
    return {name: round(100 * share, 1) for name, share in shares.items()} | counts


def show_alerts(cases):
    moments = pd.DataFrame(m for c in cases if c[0] != "Shanghai" for m in alerted_moments(*c))
    groups = {**dict(iter(moments.groupby("set"))), "Both": moments}
    print(f"\nAlerts, in %\n\n{pd.DataFrame({n: alert_figures(g) for n, g in groups.items()})}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=TRAINING["DATA_FOLDER"])
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--members", type=int, default=4, help="networks in each model")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the folds' models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        everyone, cache = TRAINING["people"](options.data), options.cache or Path(scratch)
        cases = list(held_out(everyone, options.folds, options.members, cache))
    show_alerts(cases)
    runs = [
        (name, backtest_predictions(record, start=start), start) for name, record, start in cases
    ]
    groups = {name: [r for n, r, _ in runs if n == name] for name in TRAINING["DATA_SETS"]}
    groups["Both type 1 sets"] = type_1 = groups["AZT1D"] + groups["T1D-UOM"]
    scores = {person: person.score() for _, person, _ in runs}

    rows = [
        row for n, group in groups.items() for row in accuracy_rows(n, [scores[r] for r in group])
    ]
    show("RMSE (MAE) in mg/dL", ["Set", "", *(f"{m} min" for m in SHOWN_MIN)], rows)
    heading = [
        "Set",
        "Method",
        "Threshold",
        "Caught",
        "Median warning",
        "False a day",
        "AUC 30 / 60",
    ]
    show("Lows", heading, [row for n, group in groups.items() for row in warning_rows(n, group)])
    show("Calibration of p_low in %, type 1 sets", [""] * 9, calibration_rows(type_1))

    starts = {person: start for _, person, start in runs}
    print("\nRMSE on a first day:", np.mean([first_days(r, starts[r]) for r in type_1], 0).round(1))


if __name__ == "__main__":
    main()
