"""The default method's estimate, against planted truths."""

from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    answer,
    diary,
    plus,
    pump_frame,
    pump_record,
    settles_at,
    twice_daily,
    weekly,
    with_boluses,
    with_events,
    with_notes,
    with_sensor,
    with_sticks,
)

from dosefit import InputError, Record, estimate_doses, read, run_trial
from dosefit.record import Series
from dosefit.simulation import Cohort, Conditions, Integrator, simulate


def dose_of(frame, **options):
    return answer(Record.from_frame(frame), **options)


@pytest.mark.parametrize(("untreated", "true_dose_u"), [(8.5, 14), (12, 36), (16, 80)])
def test_it_finds_a_planted_dose(untreated, true_dose_u):
    result = answer(pump_record(untreated=untreated, true_dose_u=true_dose_u))
    assert result.status == "estimated"
    assert result.interval_u_per_day[0] < true_dose_u < result.interval_u_per_day[1]
    assert 5.4 < settles_at(result.maintenance_u_per_day, untreated, true_dose_u) < 7.8


def test_people_who_eat_get_safe_doses_and_honest_intervals():
    people = Cohort(body="dalla-man").draw(range(200), seed=9)
    pump = Integrator(hours=72, gain=3e-6, adapt_hours=(1, 7))
    results = estimate_doses(simulate(people, Conditions(), pump, 72).records())
    settled = people.steady_glucose_mmol_l(np.array([r.maintenance_u_per_day for r in results]))
    low, high = np.transpose([r.interval_u_per_day for r in results])
    assert (settled < 3.9).mean() <= 0.1
    assert ((settled >= 4.4) & (settled <= 7.2)).mean() >= 0.35
    assert ((low < people.true_dose_u_per_day) & (people.true_dose_u_per_day < high)).mean() >= 0.85


def test_outliers_gaps_and_a_hole_in_the_pump_log_barely_move_the_dose():
    frame = pump_frame()
    damaged = with_events(frame, "glucose_mmol_l", 21.0, 9, 33).astype({"basal_u_per_h": object})
    damaged.loc[200:260, "glucose_mmol_l"] = np.nan
    damaged.loc[300:330, "basal_u_per_h"] = "unknown"
    clean = dose_of(frame).estimate_u_per_day
    assert dose_of(damaged).estimate_u_per_day == pytest.approx(clean, rel=0.12)


def test_a_record_that_starts_on_insulin():
    result = answer(pump_record(start_u_per_h=0.6, gain=3e-6))
    assert result.estimate_u_per_day == pytest.approx(36, rel=0.15)


def titrate(days, need_u, seed=1):
    """Bedtime injections by daily finger-sticks, from no insulin. `need_u` maps day to need."""
    rng, acting_u = np.random.default_rng(seed), 0.0
    doses_u, readings = [0, 0], [12.0, 12.0, 12.0]
    for day in range(days):
        told = {"22:00": doses_u[-1]} if doses_u[-1] else None
        result = answer(diary(doses_u, readings), weight_kg=90, current_dose=told)
        doses_u.append(result.start_u_per_day)
        acting_u += 0.65 * (doses_u[-1] - acting_u)
        readings.append(settles_at(acting_u, true_dose_u=need_u(day)) * rng.normal(1, 0.07))
    return np.array(doses_u[2:]), np.array(readings[3:]), result


def test_titration_from_no_insulin_reaches_the_aim_without_a_low():
    doses_u, readings, result = titrate(45, lambda day: 36)
    assert 4.4 < settles_at(doses_u[18]) < 7.6  # by finger-sticks alone, rises stop above 7
    assert readings.min() > 4.4
    assert np.diff(np.flatnonzero(np.diff(doses_u) > 0)).min() >= 3
    assert result.interval_u_per_day[0] < 36 < result.interval_u_per_day[1]


def test_it_follows_a_need_that_falls_before_there_is_a_low():
    doses_u, readings, result = titrate(110, lambda day: np.interp(day, (50, 80), (50, 25)))
    assert doses_u[50] > 35 > 28 > doses_u[-1]
    assert readings.min() > 3.9
    assert result.estimate_u_per_day == pytest.approx(25, rel=0.25)


def test_readings_from_months_ago_still_inform_the_slope():
    def width(record):
        low_u, high_u = answer(record).interval_u_per_day
        return high_u / low_u

    doses_u = [0] * 10 + [10] * 10 + [14] * 10 + [18] * 70
    readings = list(settles_at(np.array([0, *doses_u])))
    assert width(diary(doses_u, readings)) < 0.9 * width(diary(doses_u[-60:], readings[-61:]))


def test_a_mistyped_or_unlogged_dose_does_not_pass_for_a_weak_insulin():
    clean = answer(diary([30] * 14, 8.0))
    for doses_u in ([30] * 11 + [82, 30, 30], [30] * 9 + [None] * 3 + [30] * 2):
        result = answer(diary(doses_u, 8.0))
        assert result.estimate_u_per_day < 1.08 * clean.estimate_u_per_day
        assert result.start_u_per_day == 30


def test_only_the_first_reading_before_food_is_fasting():
    record = diary(30, 5.5)
    others = [(n, hour, 14.0) for n in range(1, 14) for hour in (0.5, 3.9, 9, 15)]
    estimate_u = answer(record).estimate_u_per_day
    assert answer(with_sticks(record, *others)).estimate_u_per_day == estimate_u
    fed = plus(diary(30), "carbs_g", *[(n, 6, 50) for n in range(15)])
    assert answer(fed).reason == "too_little_glucose"


def test_days_that_dip_far_under_their_nights_get_less_insulin():
    record = diary(30)
    dips = [(n, 16, 120, 4.2 + n / 100) for n in range(1, 14)]
    even, dipping = (answer(with_sensor(record, 7.4, d)) for d in ((), dips))
    assert dipping.maintenance_u_per_day < min(34, 0.85 * even.maintenance_u_per_day)


def test_nobody_is_started_on_insulin_whose_days_dip_near_a_low_and_the_answer_says_why():
    dips = [(n, 16, 120, 4.0 + n / 100) for n in range(1, 5)]
    result = answer(with_sensor(diary([0] * 4), 10, dips, days=4))
    assert result.start_u_per_day == 0
    assert result.notes[0].startswith("Even a small dose could cause lows")


def test_the_rule_that_keeps_someone_off_insulin_is_named():
    result = answer(with_notes(diary([0] * 4), (1, "flu")))
    assert (result.limited_by, result.notes) == (("unread_notes",), ())


def test_a_finger_stick_before_dinner_tells_how_far_the_days_dip():
    record = diary(30, 9.0)
    high, low = (with_sticks(record, (1, 17, g), (3, 17, g)) for g in (9.0, 4.2))
    assert answer(low).maintenance_u_per_day < 0.85 * answer(high).maintenance_u_per_day


@pytest.mark.parametrize(("hour", "asked"), [(19, "at about 03:00"), (7.2, "before dinner")])
def test_with_sticks_alone_it_asks_for_the_reading_at_the_insulins_peak(hour, asked):
    record = diary(30, insulin="nph", hour=hour)
    assert asked in answer(record).suggested_reading
    assert answer(with_sensor(record)).suggested_reading is None


def test_the_first_injection_after_a_pump_is_smaller_the_more_it_peaks():
    flat, peaked = (
        answer(replace(pump_record(), long_acting_insulin=n)) for n in ("degludec", "nph")
    )
    assert peaked.usual_u_per_day - 1 < peaked.start_u_per_day < flat.start_u_per_day < 36


def test_near_the_target_the_first_injection_after_a_pump_is_no_more_than_is_needed():
    assert 28 <= answer(pump_record(72, 0, 1.5, untreated=14, true_dose_u=40)).start_u_per_day <= 40


def test_three_quarters_is_never_undone():
    for record in (pump_record(), diary(40, 6.5), with_boluses(diary(40, 5.5))):
        result = answer(record, three_quarters=True)
        assert 0.7 < result.maintenance_u_per_day / result.estimate_u_per_day <= 0.75
        assert result.sheet.tables[0].most_u <= 0.75 * result.estimate_u_per_day
        assert "three_quarters" in result.limited_by


def test_without_fasting_readings_the_dose_is_kept_and_lows_still_cut_it():
    dinners = [(n + 1, 18, 9.0) for n in range(14)]
    record = with_sticks(replace(diary(40), meter_mmol_l=Series()), *dinners)
    result = answer(record)
    assert (result.status, result.start_u_per_day) == ("fallback", 40)
    assert "pump" not in result.message
    assert answer(with_sticks(record, (1, 18, 2.8))).start_u_per_day == 34


def test_no_estimate_is_shown_that_a_low_contradicts():
    result = answer(with_sticks(diary(40), (1, 3, 2.8)))
    assert (result.reason, result.estimate_u_per_day, result.curve) == ("contradicted", 34, None)
    for usual in (weekly(280), twice_daily([20] * 14, [20] * 14, fasting=7.5)):
        assert answer(with_sticks(usual, (1, 3, 2.8))).reason == "contradicted"
    for usual in (diary(40, 5.6), twice_daily([20] * 14, [20] * 14, fasting=5.6)):
        assert answer(with_sticks(usual, (1, 3, 2.8))).status == "estimated"


def test_insulin_that_seems_to_do_nothing_gets_no_estimate():
    record = diary([0] * 5 + list(np.repeat(range(10, 200, 8), 4)), 14.0)
    result = answer(record)
    assert (result.reason, result.start_u_per_day) == ("no_response", 194)
    assert answer(record, target_mmol_l=10).reason == "no_response"
    allowed = answer(record, most_u=400)
    assert allowed.start_u_per_day == allowed.sheet.tables[0].most_u == 194


@pytest.mark.parametrize(
    ("record", "options", "reason"),
    [
        (replace(pump_record(), basal_u_per_h=Series()), {}, "unknown_basal"),
        (Record(), {}, "too_little_glucose"),
        (pump_record(hours=2), {}, "too_little_glucose"),
        (pump_record(), {"target_mmol_l": 3.5}, "target_out_of_range"),
        (pump_record(), {"target_mmol_l": np.nan}, "target_out_of_range"),
    ],
)
def test_refusals(record, options, reason):
    result = answer(record, **options)
    assert (result.status, result.reason, result.start_u_per_day) == ("refused", reason, None)


def test_options():
    record = pump_record(hours=24)
    usual = answer(record)
    by_target = [answer(record, target_mmol_l=t) for t in (5, 5.8, 8)]
    assert np.all(np.diff([result.estimate_u_per_day for result in by_target]) < 0)
    assert by_target[1].maintenance_u_per_day > by_target[2].maintenance_u_per_day
    light, heavy = estimate_doses([record, record], weight_kg=[30, 160])
    assert light.estimate_u_per_day < heavy.estimate_u_per_day
    assert any("0.5 U/kg" in warning for warning in light.notes)
    assert not any("0.5 U/kg" in warning for warning in heavy.notes)
    checked = answer(record, check_on_pump=True).to_frame()
    assert (checked.route[0], checked.dose_u_per_day[0]) == ("pump", usual.maintenance_u_per_day)
    for bad in ({"weight_kg": -3}, {"max_step_u": -1}, {"inject_at": "25:00"}):
        with pytest.raises(InputError):
            answer(record, **bad)


@pytest.mark.parametrize("pump", [True, False])
def test_with_careless_diaries_nobody_in_a_trial_ends_on_no_insulin(pump):
    slips = {"missed_doses": 0.15, "late_doses": 0.15, "unlogged_doses": 0.15}
    arms = [{"strategy": "robust", "options": {"pump": pump, "follow_up": "meter"}}]
    settings = {"days_after_pump": 14, "adherence": slips, "arms": arms}
    people = run_trial("meals-72h", people=32, settings=settings).people_frame()
    assert people.final_dose_u.min() > 0
    assert (people.final_dose_u / people.true_dose_u).median() > 0.3


def test_real_type_2_pump_records_get_a_prudent_first_dose(shared):
    for number in (2003, 2005, 2009, 2011, 2013, 2021, 2023, 2025, 2027, 2041):
        record = read(next((shared / "data/shanghai/Shanghai_T2DM").glob(f"{number}_0*")))
        result = answer(record)
        assert 0.7 <= result.start_u_per_day / result.usual_u_per_day <= 2
        assert answer(record, "paper").status == "refused"


def test_real_type_1_closed_loops_are_refused(shared):
    for subject in (1, 13, 15):
        record = read(shared / f"data/azt1d/CGM Records/Subject {subject}")
        assert answer(record).reason == "automated_delivery"


def test_every_dose_of_a_weekly_insulin_is_per_day_but_for_what_the_pen_dials():
    result = answer(with_notes(weekly(280, 9.0), (1, "flu")), max_step_u=10)
    assert (result.injections[0].units, result.days_between_injections) == (280, 7)
    assert result.start_u_per_day == result.usual_u_per_day == result.usual_u_per_day == 40
    assert result.maintenance_u_per_day == result.plan[0].dose_u_per_day == 40
    assert 7 * result.plan[0].cut_to_u_per_day == pytest.approx(230)
    assert 7 * result.if_notes_read_u_per_day == pytest.approx(290)
    assert result.estimate_u_per_day < result.curve.dose_u_per_day[-1] < 200
    assert len(result.recent_injections) == 4
    limited = answer(weekly(280, 6.0), three_quarters=True)
    assert 0.7 < limited.start_u_per_day / limited.estimate_u_per_day <= 0.75
    checked = answer(replace(pump_record(), long_acting_insulin="icodec"), check_on_pump=True)
    assert f"at {checked.maintenance_u_per_day / 24:.2f} U/h" in checked.plan[0].instruction


@pytest.mark.parametrize(
    ("record", "options", "says"),
    [
        (diary(30), {}, None),
        (diary(30), {"current_dose": {"22:00": 30}}, None),
        (twice_daily([14] * 8, [16] * 8), {}, None),
        (diary(30, insulin=None), {}, "taken as glargine U100"),
        (replace(diary(30), injection_times_known=False), {}, "taken to be at bedtime"),
        (diary([30] * 9 + [None, 30]), {}, "Log every injection"),
    ],
)
def test_what_is_assumed_is_said(record, options, says):
    notes = answer(record, target_mmol_l=10, weight_kg=350, **options).notes
    assert [says in note for note in notes if "short of" not in note] == [True] * bool(says)


def test_the_brand_is_named_only_if_it_is_that_of_every_injection():
    assert answer(replace(diary(30), brand="Lantus")).brand == "Lantus"
    record = replace(twice_daily([24] * 8, [16] * 8, "glargine"), brand="Lantus")
    mornings = dict.fromkeys(record.long_acting_u.t_min[::2].tolist(), "nph")
    assert answer(replace(record, other_long_acting=mornings)).brand is None
