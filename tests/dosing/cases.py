"""Records with a planted truth, made without the package's simulators."""

import numpy as np
import pandas as pd

from dosefit import Record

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


def pen_frame(doses_u, readings, every_days=1):
    """A finger-stick each morning, and after each but the last an injection."""
    mornings = START + pd.to_timedelta(every_days * np.arange(len(readings)), "D")
    sticks = pd.DataFrame({"time": mornings, "meter_mmol_l": readings})
    given = mornings[: len(doses_u)] + pd.Timedelta(minutes=10)
    return pd.concat([sticks, pd.DataFrame({"time": given, "long_acting_u": doses_u})])
