"""Records with a planted truth, made without the package's simulators."""

import functools
import math
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from dosefit import Record, estimate_dose
from dosefit.dosing import Prescription
from dosefit.dosing.history.screening import screen
from dosefit.dosing.robust import Advice
from dosefit.dosing.safety import policy
from dosefit.record import Boluses, Series
from dosefit.record.remarks import Remark

START = pd.Timestamp("2026-03-02 07:00")


def settles_at(dose_u, untreated=12.0, true_dose_u=36.0):
    """Exponential in the dose: a curve that neither method's model has."""
    return untreated * (5.8 / untreated) ** (dose_u / true_dose_u)


@functools.cache
def pump_record(hours=48, gain=2e-6, start_u_per_h=0.0, seed=0, **body):
    """A fasting study: glucose follows its steady level through three one-hour lags."""
    noise = np.random.default_rng(seed).normal(0, 0.3, 12 * hours + 1).tolist()
    rate = first = second = start_u_per_h / 60
    glucose, rows = settles_at(1440 * rate, **body), []
    for error in noise:
        rate = max(0.0, rate + 5 * gain * (glucose + error - 5.8))
        rows.append((glucose + error, 60 * rate))
        first, second = first + (rate - first) / 12, second + (first - second) / 12
        glucose += (settles_at(1440 * second, **body) - glucose) / 20
    t_min = START.timestamp() / 60 + 5.0 * np.arange(len(rows))
    readings, rates = (Series(t_min, column.copy()) for column in np.array(rows).T)
    return Record(glucose_mmol_l=readings, basal_u_per_h=rates)


def pump_frame(*arguments, **settings):
    record = pump_record(*arguments, **settings)
    columns = {name: getattr(record, name).values for name in ("glucose_mmol_l", "basal_u_per_h")}
    times = pd.date_range(START, periods=len(record.glucose_mmol_l), freq="5min")
    return pd.DataFrame({"time": times, **columns})


def during_study(record, stream, value, *hours):
    """With that value at so many hours from the start of a pump study."""
    first_hour = (START.timestamp() / 60 - TODAY_MIN) / 60
    return plus(record, stream, *[(0, first_hour + hour, value) for hour in hours])


def with_events(frame, column, value, *hours):
    frame = frame.copy()
    frame.loc[[round(12 * hour) for hour in hours], column] = value
    return frame


TODAY, TODAY_MIN = date(2026, 5, 27), 20_600 * 1440.0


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


def with_notes(record, *rows):
    """Each is (days ago, text)."""
    return replace(record, remarks=tuple(sorted(Remark(at(d, 7), text) for d, text in rows)))


def twice_daily(morning, evening, insulin="nph", fasting=13.0, dinner=None):
    """At 07:30 and 22:00, with `dinner` as each day's finger-stick at 17:00."""
    rows = [(n + 1, 7.5, u) for n, u in enumerate(morning[::-1]) if u]
    dinners = [(n + 1, 17, dinner) for n in range(len(evening)) if dinner]
    return with_sticks(with_injections(diary(evening, fasting, insulin), *rows), *dinners)


def weekly(doses, fasting=13.0):
    return diary(doses, fasting, "icodec", days=28, every=7)


def switched(record, old_insulin, last=1):
    """All but the last injections were of another insulin."""
    before_min = record.long_acting_u.t_min[:-last].tolist()
    return replace(record, other_long_acting=dict.fromkeys(before_min, old_insulin))


def answer(record, *arguments, today=TODAY, **options):
    return estimate_dose(record, *arguments, today=today, **options)


def named(result):
    return [(one.time_of_day, one.units, one.insulin) for one in result.injections]


def alerts_of(record, **options):
    """The messages of each code, in order."""
    messages = {}
    for alert in answer(record, **options).alerts:
        messages[alert.code] = f"{messages.get(alert.code, '')} {alert.message}".strip()
    return messages


def situation(record, today=TODAY, **prescribed):
    return Advice(screen(record, today), Prescription.of(prescribed)).now


def highest(record, **prescribed):
    """The highest next dose that the policy allows, and then the rules that set it."""
    now, rules = situation(record, **prescribed), policy.SHEET_CEILINGS + policy.NEXT_DOSE_CEILINGS
    total_u, names = 0, {}
    for one in now.injections:
        bounds = policy.Bounds(now, one)
        total_u += (dose_u := bounds.next_u(math.inf))
        names |= {r.name: None for r in rules if bounds.dialled(r.bound_u(now, one)) == dose_u}
    return total_u, *names


def each_allowed(record, wanted_u=math.inf, **prescribed):
    now = situation(record, **prescribed)
    return [policy.Bounds(now, one).next_u(wanted_u) for one in now.injections]


def lowest(record, **prescribed):
    return sum(each_allowed(record, 0.0, **prescribed))


def highest_on_sheet(record, **prescribed):
    now = situation(record, **prescribed)
    return sum(policy.Bounds(now, one).on_sheet_u(math.inf) for one in now.injections)
