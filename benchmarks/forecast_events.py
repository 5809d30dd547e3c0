"""The forecast after unusual entries: the figures on events in docs/accuracy-type1.md.

Usage: python benchmarks/forecast_events.py [DATA_FOLDER]. It needs simglucose.
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from type1_people import STEPS_PER_DAY, STEPS_PER_H, TIDY, UNTIDY, draw_person, live

from dosefit import fit_forecaster
from dosefit.forecast.history import inserted
from dosefit.record.metrics import is_below
from dosefit.record.units import METER_RANGE_MMOL_L
from dosefit.replay import Replayer

TRAINING = runpy.run_path(str(Path(__file__).parents[1] / "scripts/train_forecaster.py"))
FITTED_DAYS, TESTED_DAYS = 14, 3
AT_3_H = 6


def raises(result, code="no_basal_insulin"):
    return any(alert.code == code for alert in result.alerts)


def nobody_acts(days, step):
    """The days' arrays with no food or bolus after this step, and the pump held as it is."""
    arrays = {name: getattr(days, name).copy() for name in ("bolus_u", "eaten_g", "logged_g")}
    for values in arrays.values():
        values[step + 1 :] = 0
    if days.delivery != "pen":
        arrays["basal_u_per_h"] = days.basal_u_per_h.copy()
        arrays["basal_u_per_h"][step:] = days.basal_u_per_h[step]
    return arrays


def events(days, midnight, rng):
    """Each event's name, its days, and the step at which the forecast is made."""

    def at(first_h, last_h):
        return midnight + int(STEPS_PER_H * rng.uniform(first_h, last_h))

    def quiet_after(step, **added):
        arrays = nobody_acts(days, step)
        for name, amount in added.items():
            arrays[name][step] += amount
        return days.changed(**arrays)

    yield "nothing", quiet_after(step := at(0, 24)), step
    usual_u = np.median(days.bolus_u[days.bolus_u > 0])
    for name, share, wait in ("", 1, 2), (", half size", 0.5, 2), (", after 1 h", 1, 12):
        yield (
            f"night bolus{name}",
            quiet_after(step := at(0.5, 3), bolus_u=share * usual_u),
            step + wait,
        )
    stacked = nobody_acts(days, step := at(14, 16))
    stacked["bolus_u"][[step - 12, step - 6, step]] += usual_u / 2
    yield "three stacked boluses", days.changed(**stacked), step + 2
    scale = min(1.0, days.person.body.weight_kg / 70)
    for name, grams, wait in ("", 100, 2), (", half size", 50, 2), (", after 1 h", 100, 12):
        meal = dict.fromkeys(("eaten_g", "logged_g"), grams * scale)
        yield f"unbolused meal{name}", quiet_after(step := at(10, 17), **meal), step + wait
    if days.delivery == "pen":
        for name, factor in ("tripled", 3), ("missed", 0):
            injected = days.long_acting_u.copy()
            step = midnight + injected[midnight:].argmax() - STEPS_PER_DAY
            injected[step] *= factor
            step += STEPS_PER_H * (4 if factor else 12)
            yield f"long-acting {name}", days.changed(long_acting_u=injected), step
        return
    for name, hours, wait, share in (
        ("stopped at night", (-1, 1), 24, 0),
        ("stopped by day", (8, 18), 24, 0),
        ("just stopped", (0, 2), 3, 0),
        ("halved", (-1, 1), 24, 0.5),
    ):
        basal = days.basal_u_per_h.copy()
        basal[(step := at(*hours)) :] = share * basal.mean()
        yield f"pump {name}", days.changed(basal_u_per_h=basal), step + wait


def simulated_cases(body, numbers):
    """Each person's fitted days, and their events with the truth on both paths after 3 h."""
    for index, number in enumerate(numbers):
        person, rng = draw_person(body, number), np.random.default_rng(number)
        therapy = replace(person.right_therapy, delivery=("pump", "loop", "pen")[index % 3])
        days = live(
            person, therapy, FITTED_DAYS + TESTED_DAYS + 2, number, (UNTIDY, TIDY)[index % 2]
        )
        cases = []
        for day in FITTED_DAYS + 1 + np.arange(TESTED_DAYS):
            for name, changed, step in events(days, day * STEPS_PER_DAY, rng):
                paths = changed, changed.changed(**nobody_acts(changed, step))
                later = step + 3 * STEPS_PER_H
                truth = [p.glucose_mmol_l[later] + p.sensor_error_mmol_l[later] for p in paths]
                truth = np.clip(truth, *METER_RANGE_MMOL_L)
                cases.append((name, changed.record().until(days.t_min[step]), truth))
        yield days.record().until(days.t_min[FITTED_DAYS * STEPS_PER_DAY]), cases


def simulated_rows(body, numbers):
    for fitted_days, cases in simulated_cases(body, numbers):
        forecaster = fit_forecaster(fitted_days)
        for name, record, truths in cases:
            result, row = replace(forecaster, record=record).forecast(), {"event": name}
            for path, truth in zip(("forecast", "if_no_action"), truths, strict=True):
                point = getattr(result, path)[AT_3_H]
                low, middle, high = point.low, point.glucose_mmol_l, point.high
                row[f"{path} holds, %"] = 100 * (low <= truth <= high)
                row[f"{path} width"], row[f"{path} bias"] = high - low, middle - truth
            row["ketones, %"] = 100 * raises(result)
            if is_below(truths[1]):
                row["lows"], row["lows alerted"] = 1, int(raises(result, "risk_of_low"))
            yield row


def night_cases(record, count=12):
    """The record up to readings between 00:30 and 05:00, with no food logged in 3 hours."""
    readings = record.glucose_mmol_l
    later = readings[int(0.7 * len(readings)) :]
    night = abs(record.clock.minute_of_day(later.t_min) - 165) <= 135
    meals = np.diff(
        record.carbs_g.t_min.searchsorted([later.t_min - 180, later.t_min + 30]), axis=0
    )
    followed = np.diff(later.t_min, append=np.inf) < 16
    settled = np.diff(later.t_min.searchsorted([later.t_min - 60, later.t_min]), axis=0)[0] >= 3
    rows = np.flatnonzero(night & (meals[0] == 0) & (later.values > 4.5) & followed & settled)
    for row in np.random.default_rng(0).choice(rows, count):
        yield record.until(later.t_min[row]), later[row + 1 : row + 2]


def ordinary_rows(record, forecaster, count=150):
    """Both paths against what followed, at readings drawn from the last 30 % of the record."""
    readings = record.glucose_mmol_l
    for t_min in np.random.default_rng(0).choice(readings.t_min[int(0.7 * len(readings)) :], count):
        result = replace(forecaster, record=record.until(t_min)).forecast()
        later = readings.between(t_min + 1, t_min + 240)
        if result.status != "ok" or np.diff(np.r_[t_min, later.t_min, t_min + 240]).max() > 30:
            continue
        acted = any(
            len(log.between(t_min, t_min + 240)) for log in (record.bolus_u, record.carbs_g)
        )
        row = {"logs more": acted, "low followed": is_below(later.values).any()}
        truth = np.interp(t_min + 180, later.t_min, later.values)
        for name in "forecast", "if_no_action":
            path = getattr(result, name)
            row[f"{name} holds"] = path[AT_3_H].low <= truth <= path[AT_3_H].high
            row[f"{name} p_low"] = path[-1].p_low
        yield row


def night_rows(record, forecaster):
    bolus_u = record.bolus_u.values
    usual_u = bolus_u @ bolus_u / bolus_u.sum() if len(bolus_u) else 4.0
    for known, following in night_cases(record):
        before = replace(forecaster, record=known)
        origin_min, time = known.glucose_mmol_l.t_min[-1], record.clock.to_datetime
        for size, units in ("half", usual_u / 2), ("usual", usual_u), ("double", 2 * usual_u):
            waiting = before.add(time(origin_min + 1), bolus_u=units)
            risks = {
                "what-if": before.forecast(bolus_u=units),
                "logged 10 min ago": before.add(time(origin_min - 10), bolus_u=units).forecast(),
                "logged since the reading": waiting.forecast(),
                "at the next reading": waiting.add(
                    time(following.t_min[0]), following.values[0]
                ).forecast(),
            }
            row = {name: result.forecast[-1].p_low for name, result in risks.items()}
            row["logged / what-if"] = row["logged 10 min ago"] / row["what-if"]
            row["jump"] = abs(row["at the next reading"] - row["logged since the reading"])
            yield {"size": size, "person": record.source, **row}


def basal_rows(record, forecaster, count=20):
    """Basal insulin is taken away at random times, and the readings stay as they were."""
    readings, doses, time = record.glucose_mmol_l, record.long_acting_u, record.clock.to_datetime
    rng, replayer, cases = np.random.default_rng(0), Replayer(record), []

    def forecast(t_min, streams, **what_if):
        known = replace(record, **streams).until(readings.between(0, t_min).t_min[-1])
        return replace(forecaster, record=known).forecast(**what_if)

    def replay(t_min, minutes):
        return replayer.replay(time(t_min), time(t_min + minutes), basal_factor=0)

    rates = record.basal_u_per_h
    pumped_min = readings.t_min[rates.held_at(readings.t_min - 4 * 1440) >= 0]
    pumped_min = pumped_min[rates.held_at(pumped_min) >= 0]
    for t_min in rng.choice(pumped_min, count) if len(pumped_min) else ():
        for minutes in 30, 120:
            stopped = inserted(rates.between(0, t_min - minutes), t_min - minutes, 0)
            cases += [(f"stopped {minutes} min ago", forecast(t_min, {"basal_u_per_h": stopped}))]
        cases += [("what-if of a stop", forecast(t_min, {}, basal_u_per_h=0))]
        cases += [("replay of a 3-hour stop", replay(t_min, 180))]
    for row in rng.permutation(np.arange(3, len(doses)))[:count]:
        if len(readings.between((t_min := doses.t_min[row]) - 15, t_min + 15)):
            zero = inserted(doses[:row], t_min, 0)
            cases += [("dose of 0", forecast(t_min + 360, {"long_acting_u": zero}))]
            cases += [("dose not logged", forecast(t_min + 360, {"long_acting_u": doses[:row]}))]
            cases += [("replay without a dose", replay(t_min - 15, 30))]
    return [{"case": name, "alerted": raises(r)} for name, r in cases if r.status == "ok"]


def main(folder):
    for body in "hovorka", "simglucose":
        rows = pd.DataFrame(simulated_rows(body, range(1, 30, 2)))  # tuned on the even numbers
        by_event, counts = rows.groupby("event"), ["lows", "lows alerted"]
        table = by_event.mean().drop(columns=counts).round(1).join(by_event[counts].sum())
        print(f"\n{body}: after 3 h, in mmol/L\n{table.to_string()}")
    people = [own[0] for name, own in TRAINING["people"](folder) if name != "Shanghai"]
    splits_min = [np.quantile(record.glucose_mmol_l.t_min, 0.7) for record in people]
    fitted = [(r, fit_forecaster(r.until(t))) for r, t in zip(people, splits_min, strict=True)]
    rows = pd.DataFrame(row for pair in fitted for row in night_rows(*pair))
    print("\nReal nights: the median chance of a low within 4 h, by the size of the bolus")
    print(rows.groupby("size").median(numeric_only=True).round(2).to_string())
    ratios = rows.groupby(["size", "person"])["logged / what-if"].median()
    print(f"\nPeople with a median ratio of 0.7 or more, of {len(people)}")
    print((ratios >= 0.7).groupby("size").sum().to_string())
    print("The lowest of those ratios:", ratios.groupby("size").min().round(2).to_dict())
    print("\n95th percentile of the jump:", rows.jump.quantile(0.95).round(2))
    rows = pd.DataFrame(row for pair in fitted for row in ordinary_rows(*pair))
    groups = rows.groupby("logs more")
    print("\nReal days, in %: the band at 3 h, and lows within 4 h")
    print((100 * groups.mean()).round().assign(forecasts=groups.size()).to_string())
    treated = [(r, f) for r, f in fitted if r.has_pump or len(r.long_acting_u)]
    rows = pd.DataFrame(row for pair in treated for row in basal_rows(*pair))
    print("\nReal people: the alert on hours without basal insulin")
    print(rows.groupby("case").alerted.agg(["size", "sum"]).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else TRAINING["DATA_FOLDER"])
