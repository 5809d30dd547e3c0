"""Records with a planted truth, made without the package's simulators."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dosefit import Record
from dosefit.record import Boluses, Series

START = pd.Timestamp("2026-03-02 07:00")


def settles_at(dose_u, untreated=12.0, true_dose_u=36.0):
    """Exponential in the dose: a curve that neither method's model has."""
    return untreated * (5.8 / untreated) ** (dose_u / true_dose_u)


def pump_frame(hours=48, gain=2e-6, start_u_per_h=0.0, seed=0, **body):
    """A fasting study: glucose follows its steady level through three one-hour lags."""
    rng = np.random.default_rng(seed)
    rate = start_u_per_h / 60
    acting, glucose, rows = np.full(2, rate), settles_at(1440 * rate, **body), []
    for minute in range(0, 60 * hours + 1, 5):
        reading = glucose + rng.normal(0, 0.3)
        rate = max(0.0, rate + 5 * gain * (reading - 5.8))
        rows.append((START + pd.Timedelta(minutes=minute), reading, 60 * rate))
        acting += (np.array([rate, acting[0]]) - acting) / 12
        glucose += (settles_at(1440 * acting[1], **body) - glucose) / 20
    return pd.DataFrame(rows, columns=["time", "glucose_mmol_l", "basal_u_per_h"])


def pump_record(**settings):
    return Record.from_frame(pump_frame(**settings))


def with_events(frame, column, value, *hours):
    frame = frame.copy()
    frame.loc[[round(12 * hour) for hour in hours], column] = value
    return frame


TODAY_MIN = 20_600 * 1440.0


def at(days_ago, hour):
    return TODAY_MIN - 1440 * days_ago + 60 * hour


def series(rows):
    return Series(*np.array(sorted(rows), float).reshape(-1, 2).T.copy())


def diary(doses, fasting=13.0, insulin="glargine", hour=22, days=14, every=1):
    """Injections up to yesterday, and a finger-stick at 07:00 up to today. None skips a day.

    A single number stands for every day. The last of a list is the latest.
    """
    doses = [doses] * (days // every) if np.isscalar(doses) else doses
    fasting = [fasting] * (every * len(doses) + 1) if np.isscalar(fasting) else fasting
    injected = [(at(every * (n + 1), hour), u) for n, u in enumerate(doses[::-1]) if u is not None]
    sticks = [(at(n, 7), g) for n, g in enumerate(fasting[::-1]) if g is not None]
    return Record(
        meter_mmol_l=series(sticks), long_acting_u=series(injected), long_acting_insulin=insulin
    )


def plus(record, stream, *rows):
    """With more rows of (days ago, hour, value), which replace any at the same times."""
    old = getattr(record, stream)
    both = dict(zip(old.t_min, old.values, strict=True)) | {at(d, h): v for d, h, v in rows}
    new = series(both.items())
    new = Boluses.at_once(new.t_min, new.values) if stream == "bolus_u" else new
    return replace(record, **{stream: new})


def with_sticks(record, *rows):
    return plus(record, "meter_mmol_l", *rows)


def with_injections(record, *rows):
    return plus(record, "long_acting_u", *rows)


def with_boluses(record):
    return plus(record, "bolus_u", (2, 12, 4), (1, 12, 4))


def with_sensor(record, level=13.0, dips=(), days=14, every_min=5):
    """A sensor in place of the sticks. Each dip is (days ago, hour, minutes, mmol/L)."""
    t_min = np.arange(at(days, 7), at(0, 7) + 1, every_min)
    hour = t_min / 60 % 24
    meals = sum(3 * np.exp(-((hour - meal) ** 2)) for meal in (9, 13, 19))
    mmol_l = level + meals + 0.05 * np.sin(t_min)
    for days_ago, first_hour, minutes, value in dips:
        since_min = t_min - at(days_ago, first_hour)
        mmol_l[(since_min >= 0) & (since_min < minutes)] = value
    return replace(record, glucose_mmol_l=Series(t_min, mmol_l), meter_mmol_l=Series())
