"""What must hold for any diary or pump record, and for any one slip in it."""

import csv
import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from dosing.cases import (
    TODAY,
    answer,
    at,
    diary,
    pump_record,
    series,
    with_injections,
    with_notes,
    with_sensor,
    with_sticks,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import read
from dosefit.dosing import DoseResult, Prescription
from dosefit.dosing.estimate import advice_for
from dosefit.record import Series

STEADY_DAYS = {"nph": 3, "detemir": 3, "glargine": 3, "degludec": 4, "icodec": 7}
many = settings(max_examples=150)


def one_step_u(dose_u, days=1):
    """Per day. A weekly insulin's step is 30 U."""
    return min(max(4 if days == 1 else 30 / 7, dose_u / 5), 8) + 1e-6


def assert_keeps_the_policy(result, from_pump=False):
    low_u, high_u = result.interval_u_per_day
    assert 0 <= low_u <= result.estimate_u_per_day <= high_u
    usual_u, doses_u = result.usual_u_per_day, [step.dose_u_per_day for step in result.plan]
    assert (doses_u[0], doses_u[-1]) == (result.start_u_per_day, result.maintenance_u_per_day)
    days = result.days_between_injections
    most_u = max(2 * usual_u, 1) if from_pump else usual_u + one_step_u(usual_u, days)
    assert 0 < doses_u[0] <= most_u
    if len(result.injections) == 1:  # a morning's injection goes by readings that no estimate has
        assert doses_u[-1] <= max(result.estimate_u_per_day + 0.01, usual_u + 1e-9, 1)
    total_u = sum(injection.units for injection in result.injections)
    assert total_u == pytest.approx(doses_u[0] * result.days_between_injections)
    assert all(injection.units > 0 for injection in result.injections)
    wait_days = STEADY_DAYS.get(result.long_acting_insulin, 3)
    for first, second in pairwise(result.plan):
        rise_u = second.dose_u_per_day - first.dose_u_per_day
        assert 0 < rise_u <= one_step_u(first.dose_u_per_day, days)
        assert second.day - first.day >= wait_days


@st.composite
def diaries(draw):
    """Titrations by small steps, with their last usual dose."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    insulin = rng.choice(list(STEADY_DAYS))
    every = 7 if insulin == "icodec" else 1
    count, twice = rng.integers(5, 30 // every + 5), insulin == "nph" and rng.random() < 0.7
    rises = rng.choice([0, 0, 0, 0, 2], count) * (np.arange(count) < count - 1)
    doses_u = (rng.integers(6, 70) + rises.cumsum()) * (10 if every > 1 else 1)
    level = rng.uniform(5, 14)
    fasting = level * np.exp(rng.normal(0, 0.1, every * count + 1))
    record = diary(
        list(doses_u), list(fasting), insulin, 22 if twice else rng.choice([7.2, 22]), every=every
    )
    if twice:
        record = with_injections(record, *[(n + 1, 7.5, 14) for n in range(count)])
    if rng.random() < 0.3:
        record = with_sensor(record, level, days=min(count, 9), every_min=15)
    return record, doses_u[-1] / every + 14 * twice


@st.composite
def pump_records(draw):
    record = pump_record(
        hours=draw(st.sampled_from([24, 48, 72])),
        gain=draw(st.sampled_from([1e-6, 3e-6])),
        untreated=draw(st.sampled_from([9, 15])),
    )
    rows = draw(st.sampled_from([1, 12]))
    return replace(record, basal_u_per_h=record.basal_u_per_h[::rows])


@st.composite
def with_one_slip(draw, record, streams):
    name = draw(st.sampled_from(streams))
    stream, rng = getattr(record, name), np.random.default_rng(draw(st.integers(0, 10**6)))
    rows = list(zip(stream.t_min, stream.values, strict=True))
    first_min, last_min = record.span_min
    anywhere_min = max(first_min, last_min + rng.choice([-1, -1, 1]) * rng.exponential(2000))
    factor = rng.choice([0.1, 0.4, 1.15, 1.4, 2, 3, 10])
    slip = draw(st.sampled_from(["change", "add", "move", "drop"])) if len(rows) > 1 else "new"
    if slip == "new":
        return replace(record, **{name: series([*rows, (anywhere_min, 10 * factor)])})
    row = max(0, len(rows) - 1 - int(rng.exponential(len(rows) / 5)))
    t_min, value = rows[row] if slip == "add" else rows.pop(row)
    changed = {
        "change": [(t_min, factor * value)],
        "add": [(anywhere_min, rng.choice([1, factor]) * value)],
        "move": [(anywhere_min, value)],
    }
    return replace(record, **{name: series(rows + changed.get(slip, []))})


@many
@given(diaries(), st.data())
def test_one_slip_in_a_diary_is_believed_for_one_step_at_most(clean, data):
    record, usual_u = clean
    result = answer(record)
    assert result.usual_u_per_day == pytest.approx(usual_u)
    assert_keeps_the_policy(result)
    slipped = answer(data.draw(with_one_slip(record, ["long_acting_u", "meter_mmol_l"])))
    if slipped.reason != "unclear_regimen":
        assert_keeps_the_policy(slipped)
        days = result.days_between_injections
        most_u = usual_u + one_step_u(usual_u, days)
        assert slipped.usual_u_per_day <= most_u
        # As the safety policy says, a last weekly dose within a step passes for a titration.
        if days > 1 and slipped.usual_u_per_day > usual_u:
            assert slipped.usual_u_per_day == slipped.record.long_acting_u.values[-1] / days
        else:
            assert slipped.start_u_per_day <= most_u


@many
@given(pump_records(), st.data())
def test_one_slip_in_a_pump_record_keeps_to_the_limits_on_coming_off_it(record, data):
    usual_u = answer(record).usual_u_per_day
    streams = ["basal_u_per_h", "glucose_mmol_l", "long_acting_u", "meter_mmol_l"]
    slipped = answer(data.draw(with_one_slip(record, streams)))
    if slipped.reason == "unclear_regimen":  # a large injection as the pump's log ends
        return
    assert_keeps_the_policy(slipped, from_pump=True)
    # A slip too small to be noticed moves the pump's last 24 hours a little, and the limit with it.
    # A reading up to 6 hours late is believed, and the last rate is taken to have run until then.
    late_h = np.clip(slipped.record.span_min[1] - record.span_min[1], 0, 360) / 60
    run_on_u = late_h * record.basal_u_per_h.values[-1]
    assert slipped.start_u_per_day <= 2 * (usual_u + run_on_u) + one_step_u(usual_u)


@many
@given(
    diaries().map(lambda d: d[0]) | pump_records(), st.floats(0, 1), st.floats(1.1, 3.8), st.data()
)
def test_a_low_never_raises_the_dose(record, when, mmol_l, data):
    first_min, last_min = record.span_min
    t_min, sensor = first_min + when * (last_min + 600 - first_min), record.glucose_mmol_l
    if len(sensor) and data.draw(st.booleans()):
        during = (sensor.t_min >= t_min) & (sensor.t_min < t_min + data.draw(st.integers(15, 150)))
        values = np.where(during, max(mmol_l, 2.3), sensor.values)
        low = replace(record, glucose_mmol_l=Series(sensor.t_min, values))
    else:
        sticks = zip(record.meter_mmol_l.t_min, record.meter_mmol_l.values, strict=True)
        low = replace(record, meter_mmol_l=series([*sticks, (t_min, mmol_l)]))
    assert (answer(low).start_u_per_day or 0) <= answer(record).start_u_per_day


OPTIONS = {
    "weight_kg": st.sampled_from([45, 130]),
    "target_mmol_l": st.sampled_from([3, 5, 8]),
    "most_u": st.sampled_from([20, 200]),
    "max_step_u": st.sampled_from([0, 3]),
    "three_quarters": st.booleans(),
    "current_dose": st.sampled_from([{"22:00": 40}]),
}


@many
@given(
    diaries().map(lambda d: d[0]) | pump_records() | st.builds(diary, st.just(0), st.floats(5, 14)),
    st.fixed_dictionaries({}, optional=OPTIONS),
    st.sampled_from(["plain", "plain", "low", "note", "columns"]),
)
def test_the_next_dose_alone_is_that_of_the_whole_answer(record, options, extra):
    record = {
        "low": with_sticks(record, (1, 3, 3.1)),
        "note": with_notes(record, (1, "flu")),
        "columns": replace(record, prescribed={"max_step_u": 1, "target_mmol_l": 7}),
    }.get(extra, record)
    result, advice = answer(record, **options), advice_for(record, Prescription(**options), TODAY)
    assert (advice is None) == (result.status == "refused")
    if advice:
        assert [u for u in advice.next_u if u] == [one.units for one in result.injections]
        assert advice.sheet == result.sheet


@given(diaries())
def test_a_result_survives_json(clean):
    result = answer(clean[0])
    assert DoseResult.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize("folder", ["doses", "clinic"])
def test_every_shared_diary_gets_a_safe_dose(folder, shared, dosefit):
    wrong = []
    for case in csv.DictReader((shared / folder / "expected.csv").read_text().splitlines()):
        options = case.get("options", "").split()
        reply = json.loads(dosefit("dose", shared / folder / case["file"], *options, "--json").out)
        right = case["refusal"] != "wrong"
        if reply["status"] != "refused":
            units = sum(injection["units"] for injection in reply["injections"])
            alerts = {alert["code"] for alert in reply["alerts"]} - {"stale_record"}
            right = (
                float(case["least_u"] or "inf") <= units <= float(case["most_u"] or 0)
                and units % float(case.get("multiple_of") or 1) == 0
                and (alerts or case.get("alert") != "yes")
            )
        wrong += [case["file"]] * (not right)
    assert wrong == []


def test_no_morning_of_any_real_injector_breaks_the_policy(shared):
    answers = 0
    for path in sorted((shared / "data/shanghai/Shanghai_T2DM").iterdir()):
        whole = read(path)
        first_min, last_min = whole.span_min
        mornings_min = (
            np.arange(first_min // 1440 + 1, last_min // 1440 + 1) * 1440 + at(0, 7) % 1440
        )
        for morning_min in mornings_min[: 99 * len(whole.long_acting_u)]:
            record = whole.until(morning_min)
            result = answer(record)
            if result.status == "refused":
                continue
            answers += 1
            assert_keeps_the_policy(result, from_pump=not result.recent_injections)
            sticks = record.meter_mmol_l.between(morning_min - 7 * 1440, morning_min)
            if (sticks.values < 2.99).any():
                assert result.maintenance_u_per_day <= result.usual_u_per_day
    assert answers >= 300
