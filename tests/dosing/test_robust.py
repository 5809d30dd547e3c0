from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dosing.cases import pen_frame, pump_frame, pump_record, settles_at, with_events
from hypothesis import given
from hypothesis import strategies as st

from dosefit import InputError, Record, estimate_dose, estimate_doses, read
from dosefit.dosing import DoseResult
from dosefit.simulation import Cohort, Conditions, Integrator, simulate


def dose_of(frame, **options):
    return estimate_dose(Record.from_frame(frame), **options)


def assert_within_the_rules(result):
    low, high = result.interval_u_per_day
    assert 0 <= low <= result.estimate_u_per_day <= high
    assert 0 <= result.start_u_per_day <= result.maintenance_u_per_day <= result.estimate_u_per_day
    assert result.start_u_per_day <= 2 * result.last_day_basal_u + 1e-6
    doses = [step.dose_u_per_day for step in result.plan]
    assert doses == sorted(doses)
    assert (doses[0], doses[-1]) == (result.start_u_per_day, result.maintenance_u_per_day)
    assert DoseResult.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize(("untreated", "true_dose_u"), [(8.5, 14), (12, 36), (16, 80)])
def test_it_finds_a_planted_dose(untreated, true_dose_u):
    result = estimate_dose(pump_record(untreated=untreated, true_dose_u=true_dose_u))
    assert result.status == "estimated"
    assert result.interval_u_per_day[0] < true_dose_u < result.interval_u_per_day[1]
    assert 5.4 < settles_at(result.maintenance_u_per_day, untreated, true_dose_u) < 7.2
    assert_within_the_rules(result)


def test_people_who_eat_get_safe_doses_and_honest_intervals():
    people = Cohort().draw(range(120), seed=9)
    pump = Integrator(hours=72, gain=3e-6, adapt_hours=(1, 7))
    results = estimate_doses(simulate(people, Conditions(), pump, 72).records())
    settled = people.steady_glucose_mmol_l(np.array([r.maintenance_u_per_day for r in results]))
    low, high = np.transpose([r.interval_u_per_day for r in results])
    assert (settled < 3.9).mean() <= 0.02
    assert ((settled >= 4.4) & (settled <= 7.2)).mean() >= 0.88
    assert ((low < people.true_dose_u_per_day) & (people.true_dose_u_per_day < high)).mean() >= 0.85


def test_outliers_gaps_and_a_hole_in_the_pump_log_barely_move_the_dose():
    frame = pump_frame()
    damaged = with_events(frame, "glucose_mmol_l", 21.0, 9, 33).astype({"basal_u_per_h": object})
    damaged.loc[200:260, "glucose_mmol_l"] = np.nan
    damaged.loc[300:330, "basal_u_per_h"] = "unknown"
    clean = dose_of(frame).estimate_u_per_day
    assert dose_of(damaged).estimate_u_per_day == pytest.approx(clean, rel=0.12)


def test_a_record_that_starts_on_insulin():
    result = estimate_dose(pump_record(start_u_per_h=0.6, gain=3e-6))
    assert result.estimate_u_per_day == pytest.approx(36, rel=0.15)


def test_a_flat_record_falls_back_to_unit_for_unit():
    result = estimate_dose(pump_record(gain=0, start_u_per_h=0.53, hours=72))
    assert (result.status, result.reason) == ("fallback", "too_little_excitation")
    assert result.start_u_per_day == result.maintenance_u_per_day == 12
    assert "would settle it" in result.message
    assert "add 2 U" in result.plan[-1].instruction


def test_a_pump_that_seems_to_do_nothing_gets_no_estimate():
    result = estimate_dose(pump_record(true_dose_u=1e6))
    assert result.status == "fallback"
    assert result.maintenance_u_per_day <= result.last_day_basal_u


@pytest.mark.parametrize(("value", "rows"), [(3.6, 3), ("Low", 3), (4.2, 72)])
def test_a_low_last_night_cuts_the_dose(value, rows):
    frame = pump_frame().astype({"glucose_mmol_l": object})
    frame.loc[41 * 12 : 41 * 12 + rows - 1, "glucose_mmol_l"] = value
    result = dose_of(frame)
    assert result.start_u_per_day <= 0.9 * result.last_day_basal_u
    assert result.maintenance_u_per_day == result.start_u_per_day


def test_one_low_reading_does_not():
    frame = with_events(pump_frame(), "glucose_mmol_l", 3.6, 43)
    result = dose_of(frame)
    assert result.start_u_per_day > result.last_day_basal_u


def test_with_boluses_the_first_dose_stays_near_the_usual_basal():
    for basal_u_per_h in (0.4, 1.2, 2.0):
        frame = pump_frame(gain=0, start_u_per_h=basal_u_per_h, hours=72)
        result = dose_of(with_events(frame, "bolus_u", 1, 1, 25, 49))
        assert 0.75 <= result.start_u_per_day / (24 * basal_u_per_h) <= 1.25


def test_automated_delivery_is_refused():
    frame = with_events(pump_frame(hours=72), "bolus_u", 4, 1, 6, 25, 30, 49)
    frame["basal_u_per_h"] = 1 + np.sin(np.arange(len(frame)) / 10)
    assert dose_of(frame).reason == "automated_delivery"


def test_daily_follow_up_by_finger_sticks_reaches_the_range_without_a_low():
    rng, doses_u, readings = np.random.default_rng(1), [10.0], [12.0]
    acting_u = 0.0
    for _ in range(45):
        acting_u += 0.65 * (doses_u[-1] - acting_u)
        readings.append(settles_at(acting_u) * rng.normal(1, 0.05))
        result = dose_of(pen_frame(doses_u, readings))
        assert_within_the_rules(result)
        doses_u.append(result.start_u_per_day)
    assert 4.4 < settles_at(doses_u[-1]) < 7.2
    assert min(readings) > 4.4
    assert np.diff(np.flatnonzero(np.diff(doses_u) > 0)).min() >= 3  # glargine's steady state


def test_the_change_over_day_is_not_counted_twice():
    frame = with_events(pump_frame(), "long_acting_u", 20, 40)
    frame.loc[42 * 12 :, "basal_u_per_h"] = 0
    assert dose_of(frame).last_day_basal_u == 20


def test_a_split_dose_counts_as_one_day_and_a_late_stick_does_not_double_it():
    frame = pen_frame([20.0] * 6, [9.0] * 6)
    assert dose_of(frame).last_day_basal_u == 20
    evening = frame.dropna(subset="long_acting_u").assign(
        time=lambda f: f.time - pd.Timedelta("12h")
    )
    assert dose_of(pd.concat([frame, evening])).last_day_basal_u == 40


@pytest.mark.parametrize(
    ("record", "options", "reason"),
    [
        (Record.from_frame(pump_frame().drop(columns="basal_u_per_h")), {}, "unknown_basal"),
        (pump_record(hours=2), {}, "too_little_glucose"),
        (replace(pump_record(), long_acting_insulin="icodec"), {}, "weekly_insulin"),
        (Record.from_frame(pen_frame([70.0] * 4, [9.0] * 4, 7)), {}, "weekly_insulin"),
        (pump_record(), {"target_mmol_l": 3.5}, "target_out_of_range"),
        (pump_record(), {"target_mmol_l": np.nan}, "target_out_of_range"),
    ],
)
def test_refusals(record, options, reason):
    result = estimate_dose(record, **options)
    assert (result.status, result.reason, result.start_u_per_day) == ("refused", reason, None)


def test_options():
    record = pump_record(hours=24)
    usual = estimate_dose(record)
    by_target = [estimate_dose(record, target_mmol_l=t).estimate_u_per_day for t in (5, 5.8, 7)]
    assert by_target[0] > by_target[1] > by_target[2]
    light, heavy = estimate_doses([record, record], weight_kg=[45, 160])
    assert light.estimate_u_per_day < heavy.estimate_u_per_day
    assert any("0.5 U/kg" in warning for warning in light.warnings)
    assert not heavy.warnings
    reduced = estimate_dose(pump_record(), three_quarters=True)
    assert reduced.maintenance_u_per_day <= 0.75 * reduced.estimate_u_per_day
    checked = estimate_dose(record, check_on_pump=True).to_frame()
    assert (checked.route[0], checked.dose_u_per_day[0]) == ("pump", usual.maintenance_u_per_day)
    with pytest.raises(InputError, match="weight"):
        estimate_dose(record, weight_kg=-3)


@given(
    hours=st.integers(1, 80),
    rate=st.floats(0, 5),
    gain=st.sampled_from([0, 1e-6, 1e-5]),
    untreated=st.floats(5.9, 25),
    column=st.sampled_from(["bolus_u", "carbs_g", "long_acting_u", "meter_mmol_l"]),
    amount=st.floats(2, 30),
    at=st.lists(st.floats(0, 1), max_size=5),
)
def test_any_record_gets_a_refusal_or_doses_within_the_rules(
    hours, rate, gain, untreated, column, amount, at
):
    frame = pump_frame(hours, gain, rate, untreated=untreated)
    frame["glucose_mmol_l"] = frame.glucose_mmol_l.clip(2.3, 30)
    frame = with_events(frame, column, amount, *(hours * share for share in at))
    result = dose_of(frame)
    if result.status != "refused":
        assert_within_the_rules(result)
    paper = dose_of(frame, method="paper")
    assert paper.status == "refused" or 0 <= paper.estimate_u_per_day <= 200


def test_real_type_2_pump_records_get_a_prudent_first_dose(shared):
    for number in (2003, 2005, 2009, 2011, 2013, 2021, 2023, 2025, 2029, 2033, 2041):
        record = read(next((shared / "data/shanghai/Shanghai_T2DM").glob(f"{number}_0*")))
        result = estimate_dose(record)
        assert_within_the_rules(result)
        assert result.start_u_per_day >= 0.75 * result.last_day_basal_u
        assert result.maintenance_u_per_day <= 2 * result.last_day_basal_u
        assert estimate_dose(record, "paper").status == "refused"


def test_real_type_1_closed_loops_are_refused(shared):
    for subject in (1, 13, 15):
        record = read(shared / f"data/azt1d/CGM Records/Subject {subject}")
        assert estimate_dose(record).reason == "automated_delivery"


def test_on_injections_alone_a_low_by_day_cuts_the_dose_too():
    frame = pen_frame([20.0] * 6, [8.0] * 7)
    low = pd.DataFrame({"time": [frame.time.max() - pd.Timedelta("13h")], "meter_mmol_l": 3.4})
    assert dose_of(frame).start_u_per_day >= 20
    assert dose_of(pd.concat([frame, low])).start_u_per_day <= 17


def test_a_log_with_days_of_injections_missing_gets_no_estimate():
    frame = pen_frame([10.0] * 4 + [np.nan] * 5 + [20.0] * 4, np.linspace(12, 9, 14))
    assert dose_of(frame).reason == "patchy_log"
