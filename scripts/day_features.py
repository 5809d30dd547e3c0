"""What a day of sensor readings looks like, in figures that do not depend on its level.

A day runs from 01:00, with a reading every 15 minutes. Real and simulated days take the same path
from a `Record`.
"""

import numpy as np

from dosefit.simulation import Cohort, Conditions, Integrator, Simulation

A_DAY, AN_HOUR = 96, 4
DAYS, SETTLING_DAYS = 13, 2
FASTING, _NIGHT, _DAYTIME = slice(8, 20), slice(0, 20), slice(24, 88)


def sampled(t_min, glucose, meals_min):
    """[days, 96] of glucose and of meals, for the whole days of one record on its wall clock.

    The samples keep the phase of the sensor's own, since interpolation would smooth them.
    """
    first = np.ceil((t_min[0] - 60) / 1440) * 1440 + 60
    starts = first + 1440 * np.arange((t_min[-1] - first) // 1440)
    phases = (t_min[t_min.searchsorted(starts)] - starts) % 15
    grid = (starts + phases)[:, None] + 15 * np.arange(A_DAY)
    meals = np.diff(meals_min.searchsorted(np.append(grid, grid[-1, -1] + 15) - 7.5)) > 0
    return np.interp(grid, t_min, glucose), meals.reshape(grid.shape)


def of_record(record):
    sensor, wall = record.sensor_mmol_l(), record.clock.wall_min
    return sampled(wall(sensor.t_min), sensor.values, wall(record.carbs_g.t_min))


def real_records(records):
    """(person, record) for each record that the real-days cohort would use."""
    from dosefit import read
    from dosefit.core.errors import DosefitError
    from dosefit.simulation.days.real import days_of

    for path in records.chosen_paths():
        try:
            days_of(record := read(path))
        except DosefitError:
            continue
        yield records.person_of(path), record


def on_steady_therapy(body, lifestyle, people, seed):
    """Virtual people on the even basal that holds them at levels like the real records'."""
    cohort = Cohort(body=body).draw(range(people), seed)
    level = np.maximum(4.6, 6.3 * np.exp(0.18 * cohort.draws.normal("level")[:, 0]))
    rate = 60 * cohort.body.steady_insulin_u_per_min(cohort.parameters, level)
    conditions = Conditions(lifestyle=lifestyle, sensor={"stored_every_min": 15})
    hours = 24 * (SETTLING_DAYS + DAYS + 1)
    run = Simulation(cohort, conditions, Integrator(hours=0), hours)
    run.run(hours, basal_u_per_h=rate[:, None])
    return run, cohort.steady_glucose_mmol_l(24 * rate)


def simulated_days(run):
    start_min = run.record(0).span_min[0] + 1440 * SETTLING_DAYS
    for record in run.records():
        sensor = record.sensor_mmol_l().between(start_min, np.inf)
        yield sampled(sensor.t_min, sensor.values, record.carbs_g.t_min)


def _autocorrelation(y, lag):
    y = y - y.mean(axis=1, keepdims=True)
    return np.arctanh((y[:, lag:] * y[:, :-lag]).sum(axis=1) / ((y**2).sum(axis=1) + 1e-9))


def _residuals(y, meals):
    """Of a model fitted to the record: the last two readings, and three hours of logged meals."""
    flat = y.ravel()
    columns = [np.ones_like(flat), *(np.roll(flat, lag) for lag in (1, 2))]
    columns += [np.roll(meals.ravel(), lag) for lag in range(12)]
    design = np.array(columns)
    weights = np.linalg.solve(design @ design.T + 1e-6 * np.eye(len(design)), design @ flat)
    residuals = flat - weights @ design
    residuals[:2] = 0
    return residuals.reshape(y.shape)


def features(records):
    """From (glucose, meals) of each record: a dict of [days], and each day's record."""
    levels = [np.log(glucose[:, FASTING].mean(axis=1)) for glucose, _ in records]
    ys = [np.log(g) - np.median(level) for (g, _), level in zip(records, levels, strict=True)]
    residuals = np.vstack([_residuals(y, meals) for y, (_, meals) in zip(ys, records, strict=True)])
    change = np.concatenate([level - np.roll(level, 1) for level in levels])
    y = np.vstack(ys)
    ratio, slope, bend = np.exp(y), np.diff(y), np.diff(y, 2)
    hourly = ratio[:, AN_HOUR:] - ratio[:, :-AN_HOUR]
    fasting = y[:, FASTING].mean(axis=1)

    def log(values):
        return np.log(values + 1e-3)

    table = {
        "fasting level's change": np.sqrt(abs(change)),
        "fasting level's distance from usual": np.sqrt(abs(fasting)),
        "CV": log(ratio.std(axis=1) / ratio.mean(axis=1)),
        "mean over fasting": np.log(ratio.mean(axis=1)) - fasting,
        "highest over fasting": y.max(axis=1) - fasting,
        "lowest under fasting": np.sqrt(np.maximum(0, fasting - y.min(axis=1))),
        "lowest of the daytime": y[:, _DAYTIME].min(axis=1) - fasting,
        "largest rise in an hour": log(hourly.max(axis=1)),
        "largest fall in an hour": log(-hourly.min(axis=1)),
        "distance travelled": log(abs(slope).mean(axis=1)),
        "fall through the night": y[:, :4].mean(axis=1) - y[:, 12:16].mean(axis=1),
        "SD at night": log(y[:, _NIGHT].std(axis=1)),
        "roughness at night": log(bend[:, _NIGHT].std(axis=1)),
        "roughness by day": log(bend[:, _DAYTIME].std(axis=1)),
        "autocorrelation at 15 min": _autocorrelation(y, 1),
        "autocorrelation at 1 h": _autocorrelation(y, 4),
        "autocorrelation at 3 h": _autocorrelation(y, 12),
        "autocorrelation of the slope": _autocorrelation(slope, 1),
        "autocorrelation of the slope at 1 h": _autocorrelation(slope, 4),
        "SD of residuals": log(residuals.std(axis=1)),
        "kurtosis of residuals": log((residuals**4).mean(axis=1) / residuals.var(axis=1) ** 2),
        "skew of the slope": np.arcsinh((slope**3).mean(axis=1) / (slope.std(axis=1) + 1e-9) ** 3),
    }
    return table, np.repeat(np.arange(len(ys)), list(map(len, ys))), y
