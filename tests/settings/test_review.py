"""The whole review, on people whose right settings are known."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from settings.planted import RIGHT_RATIO, START_MIN, glucose_change, person

from dosefit import (
    fit_response,
    inspect_record,
    read,
    replay_therapy,
    review_settings,
)
from dosefit.physiology.type1.uncertainty import Type1Estimate
from dosefit.record import Boluses, Series
from dosefit.record.lows import serious_lows
from dosefit.record.remarks import Remark
from dosefit.report.answers.settings import causes


def change(result, key):
    return np.divide(getattr(result.suggested, key), getattr(result.current, key))


def with_readings(record, chosen, mmol_l):
    sensor = record.glucose_mmol_l
    day, hour = divmod((sensor.t_min - START_MIN) / 60, 24)
    values = np.where(chosen(day, hour), mmol_l, sensor.values)
    return replace(record, glucose_mmol_l=Series(sensor.t_min, values))


def codes(result):
    return [alert.code for alert in result.alerts]


def rules(result, setting, hour=0):
    blocks = [b for b in result.blocks if b.setting == setting and b.from_hour <= hour]
    return blocks[-1].limited_by


def test_right_settings_are_mostly_kept_and_lie_in_the_intervals():
    result = review_settings(person(), carb_ratio=RIGHT_RATIO)
    assert sum(block.advice == "keep" for block in result.blocks) >= 7
    assert all(block.interval[0] < block.current < block.interval[1] for block in result.blocks)
    assert result.replayed.mean_mmol_l == pytest.approx(result.observed.mean_mmol_l, abs=0.2)


@pytest.mark.parametrize(("basal", "least", "most"), [(0.7, 1.1, 1.2), (1.25, 0.8, 0.92)])
def test_wrong_basal_is_moved_toward_the_need(basal, least, most):
    result = review_settings(person(basal))
    assert least <= change(result, "basal_u_per_h").mean() <= most
    assert abs(result.replayed.mean_mmol_l - 6.5) < abs(result.observed.mean_mmol_l - 6.5)
    assert len(set(result.suggested.basal_u_per_h)) <= 6


def test_the_hours_that_lack_basal_get_the_largest_rise():
    result = review_settings(person([0.55] * 6 + [1.0] * 18))
    assert change(result, "basal_u_per_h")[3:6].min() > 1.1
    assert change(result, "basal_u_per_h")[10:].max() < 1.1


@pytest.mark.parametrize(("ratio", "least", "most"), [(11, 1.1, 1.2), (30, 0.83, 0.92)])
def test_a_wrong_ratio_is_moved_toward_the_right_one(ratio, least, most):
    result = review_settings(person(ratio=ratio), carb_ratio=ratio)
    assert least <= change(result, "carb_ratio_g_per_u").mean() <= most


@pytest.mark.parametrize("prior", [False, True])
def test_a_change_that_leans_on_the_prior_says_so(monkeypatch, prior):
    monkeypatch.setattr(Type1Estimate, "mostly_prior", prior)
    assert ("mostly_prior" in codes(review_settings(person(0.7)))) == prior


def test_three_reviews_bring_both_settings_nearer():
    basal, ratio = 1.45, 13.0
    for _ in range(3):
        record = person(basal, np.mean(ratio), treats_under=3.9)
        new = review_settings(record, carb_ratio=np.mean(ratio)).suggested
        basal, ratio = new.basal_u_per_h, new.carb_ratio_g_per_u
    assert abs(np.mean(basal) - 1) < 0.45 / 2
    assert abs(np.mean(ratio) - RIGHT_RATIO) < 3


def test_hidden_treatments_of_lows_do_not_read_as_a_need_for_more_basal():
    result = review_settings(person(1.35, treats_under=5.3))
    assert result.observed.low_percent < 0.5
    assert change(result, "basal_u_per_h").max() <= 1


def test_with_few_lows_a_cut_that_replays_worse_is_told_and_not_made():
    result = review_settings(person(1.35, treats_under=4.5))
    assert result.blocks[0].estimate < 0.95 * result.blocks[0].current
    assert result.replayed.gri <= result.observed.gri
    assert "replayed_risk" in result.limited_by
    assert "near_lows" in codes(result)


def test_a_dip_that_is_followed_by_a_sharp_rise_counts_as_a_treated_low():
    record = person(0.7)
    sensor = record.glucose_mmol_l
    day, hour = divmod((sensor.t_min - START_MIN) / 60, 24)
    dip = np.interp(hour, [1, 3, 3.25, 3.75], [0, 1, 1, 0]) * (day % 2)
    values = sensor.values + dip * (5.4 - sensor.values)
    result = review_settings(replace(record, glucose_mmol_l=Series(sensor.t_min, values)))
    assert "treated_lows" in rules(result, "basal")


@pytest.mark.parametrize("hour", [15, 22])
def test_a_daily_unlogged_snack_does_not_read_as_a_need_for_more_basal(hour):
    result = review_settings(person(snack_hour=hour))
    assert change(result, "basal_u_per_h").max() <= 1
    assert result.unlogged_food_g_per_day > 10


@pytest.mark.parametrize(
    ("rule", "chosen", "mmol_l"),
    [
        ("lows_follow", lambda day, hour: (day == 2) & (hour // 1 == 4), 3.6),
        ("serious_low", lambda day, hour: (day == 9) & (abs(hour - 4.2) < 0.15), 2.6),
        ("near_lows", lambda day, hour: abs(hour - 4.2) < 0.05, 5.0),
    ],
)
def test_the_readings_reach_the_rules_for_lows(rule, chosen, mmol_l):
    result = review_settings(with_readings(person(0.7), chosen, mmol_l))
    assert change(result, "basal_u_per_h")[2:5].max() == 1
    assert change(result, "basal_u_per_h")[10:21].min() > 1
    assert rule in rules(result, "basal")


def test_lows_before_the_reviewed_weeks_still_forbid_more_basal():
    def early(day, hour):
        return (day < 2) & (hour // 1 == 4)

    result = review_settings(with_readings(person(0.7, days=32), early, 3.6))
    assert result.observed.low_percent == 0
    assert rules(result, "basal") == ("lows_follow",)


def test_frequent_lows_forbid_more_insulin_at_any_hour():
    result = review_settings(with_readings(person(0.7), lambda _, hour: abs(hour - 17) < 1, 3.6))
    assert "more_insulin" not in {block.advice for block in result.blocks}
    assert "frequent_lows" in result.limited_by


def test_rises_are_cut_if_their_replay_would_bring_lows():
    record = with_readings(person(0.7), lambda _, hour: abs(hour - 12) < 0.45, 3.95)
    result = review_settings(record)
    assert "replayed_lows" in result.limited_by
    assert result.replayed.low_percent <= 2.5


def test_lows_after_a_meal_forbid_a_stronger_ratio_for_it():
    def after_lunch(day, hour):
        return (day == 4) & (abs(hour - 16) < 1)

    result = review_settings(with_readings(person(ratio=30), after_lunch, 3.6), carb_ratio=30)
    assert change(result, "carb_ratio_g_per_u")[12] >= 1 > change(result, "carb_ratio_g_per_u")[19]


def test_a_ratio_that_the_boluses_fall_short_of_is_not_strengthened():
    result = review_settings(person(ratio=30), carb_ratio=20)
    assert change(result, "carb_ratio_g_per_u").min() == 1
    assert "ratio_not_followed" in result.limited_by


def test_a_ratio_is_not_strengthened_on_a_few_meals():
    record = person(ratio=30)
    lunches = np.arange(len(record.carbs_g))[1::3][4:]
    carbs = record.carbs_g[~np.isin(np.arange(len(record.carbs_g)), lunches)]
    result = review_settings(replace(record, carbs_g=carbs), carb_ratio=30)
    assert [b.boluses for b in result.blocks if b.setting == "carb_ratio"] == [14, 4, 14]
    assert change(result, "carb_ratio_g_per_u")[12] >= 1


def test_a_rise_that_was_just_made_is_not_made_again():
    assert change(review_settings(person(0.8), basal=1.0), "basal_u_per_h").max() <= 1


def test_a_correction_factor_under_the_drop_from_one_unit_is_raised_and_told():
    result = review_settings(person(), correction_factor=1)
    assert result.suggested.correction_mmol_l_per_u == (1.2,) * 24
    assert "strong_correction" in codes(result)


def test_an_unknown_correction_factor_gets_a_cautious_first_value():
    result = review_settings(person())
    assert result.current.correction_mmol_l_per_u is None
    assert result.suggested.correction_mmol_l_per_u[0] >= 110 / result.daily_insulin_u


@pytest.mark.parametrize(("basal", "least", "most"), [(0.75, 20, 21), (1.25, 24, 28)])
def test_on_pens_the_long_acting_dose_is_reviewed(basal, least, most):
    result = review_settings(person(basal, pen=True))
    assert (result.delivery, result.suggested.basal_u_per_h) == ("pen", None)
    assert result.current.long_acting_u_per_day == 24 * basal
    assert least <= result.suggested.long_acting_u_per_day <= most


def test_a_weekly_insulin_is_changed_in_steps_of_ten_units():
    record = person(1.25, days=28, pen=True)
    weekly = Series(START_MIN + 10080 * np.arange(-4.0, 4), np.full(8, 210.0))
    result = review_settings(replace(record, long_acting_u=weekly, long_acting_insulin="icodec"))
    assert (result.days_between_injections, result.current.long_acting_u_per_day) == (7, 30)
    assert round(7 * result.suggested.long_acting_u_per_day, 6) in (170, 180, 190, 200)


def test_without_any_basal_only_the_ratios_are_reviewed_unless_it_is_typed():
    record = replace(person(0.7), basal_u_per_h=Series())
    assert review_settings(record).delivery == "unknown"
    assert change(review_settings(record, basal=0.7), "basal_u_per_h").mean() > 1.1
    assert review_settings(record, long_acting_dose=17).suggested.long_acting_u_per_day > 17


@pytest.mark.parametrize(
    ("reason", "record"),
    [
        ("too_little_data", person(days=5).until(START_MIN + 4.9 * 1440)),
        ("no_settings", replace(person(), basal_u_per_h=Series(), carbs_g=Series())),
        ("no_insulin", replace(person(), bolus_u=Boluses())),
        ("basal_only", replace(person(pen=True), bolus_u=Boluses())),
        ("fixed_mixture", replace(person(pen=True), long_acting_insulin="novomix")),
    ],
)
def test_refusals(reason, record):
    refusal = review_settings(record)
    assert (refusal.kind, refusal.status, refusal.reason) == ("settings", "refused", reason)


def test_five_days_are_enough_and_are_called_few():
    assert "Only 5 days" in review_settings(person(days=5)).alerts[-1].message


@pytest.mark.parametrize("subject", [5, 9])
def test_real_people_get_no_more_basal_before_their_lows(shared, subject):
    record = read(shared / "data/azt1d/CGM Records" / f"Subject {subject}")
    sensor, result = record.sensor_mmol_l(), review_settings(record)
    hour = record.clock.minute_of_day(sensor.t_min) // 60
    low_hours = np.flatnonzero([(sensor.values[hour == h] < 3.9).mean() > 0.04 for h in range(24)])
    assert change(result, "basal_u_per_h")[[low_hours - 2, low_hours - 1]].max() <= 1
    assert result.replayed.low_percent <= max(2.5, result.observed.low_percent + 1)


def test_a_chosen_period_cannot_hide_last_week_s_lows():
    record = with_readings(person(0.7), lambda day, hour: (day == 4) & (abs(hour - 4) < 1), 3.3)
    week = record.window(last="7d")
    result = review_settings(week)
    assert change(result, "basal_u_per_h")[:6].max() == 1
    assert change(result, "basal_u_per_h")[10:21].max() > 1.1
    assert "earlier_lows" in rules(result, "basal", 3)
    assert change(review_settings(replace(week, with_earlier=None)), "basal_u_per_h")[3] > 1.1


def stick(day, mmol_l):
    return {"meter_mmol_l": Series(np.array([START_MIN + 1440 * day + 175]), np.array([mmol_l]))}


def note(day, text):
    return {"remarks": (Remark(START_MIN + 1440 * day + 175, text),)}


def dip(day):
    def chosen(days, hour):
        return (days == day) & (abs(hour - 2.9) < 0.15)

    return {"glucose_mmol_l": with_readings(SHORT_OF_INSULIN, chosen, 2.4).glucose_mmol_l}


def raised_hours(result):
    """Those in which any setting gives more insulin."""
    more = change(result, "basal_u_per_h") > 1
    for key in ("carb_ratio_g_per_u", "correction_mmol_l_per_u"):
        more |= change(result, key) < 1
    return set(np.flatnonzero(more).tolist())


SHORT_OF_INSULIN = person(0.7, ratio=25)
TYPED = {"carb_ratio": 25, "correction_factor": 5}


@pytest.mark.parametrize(
    ("low", "window", "says", "hours"),
    [
        (stick(13, 2.4), {}, "2.4 mmol/L at 2024-01-14 02:55 on a finger-stick", ()),
        (stick(10, 2.4), {}, "2024-01-11 02:55", range(10, 16)),
        (stick(2, 2.4), {"last": "7d"}, "2024-01-03 02:55", range(10, 16)),
        (stick(13, 2.4), {"exclude": ["2024-01-14"]}, "2024-01-14 02:55", ()),
        (dip(9), {}, "02:45 on the sensor, low for 20 minutes", range(10, 16)),
        (dip(0), {"exclude": ["2024-01-01..2024-01-03"]}, "2024-01-01 02:45", range(10, 16)),
        (note(5, "hypo 2.4"), {}, '"hypo 2.4" on 2024-01-06', ()),
        (note(14, "severe hypo, glucagon"), {}, "glucagon", ()),
        (note(5, "meter said LO"), {}, "said LO", ()),
        (stick(19, 2.4), {}, "2024-01-20 02:55", ()),
        ({"other_unit_mmol_l": stick(13, 2.4)["meter_mmol_l"]}, {}, "the other unit", ()),
        ({"out_of_range": stick(13.001, -1)["meter_mmol_l"]}, {}, "under 2.2 mmol/L at", ()),
    ],
)
def test_a_serious_low_leads_and_forbids_any_more_insulin_around_it(low, window, says, hours):
    result = review_settings(replace(SHORT_OF_INSULIN, **low).window(**window), **TYPED)
    assert codes(result)[0] == "very_low_glucose"
    assert says in result.alerts[0].message
    assert raised_hours(result) == set(hours)
    assert "last" in window or [one.kind for one in result.episodes].count("low") == 1


@pytest.mark.parametrize("low", [stick(13, 3.1), note(13, "no hypos")])
def test_without_a_serious_low_the_same_person_gets_more_at_every_hour(low):
    result = review_settings(replace(SHORT_OF_INSULIN, **low), **TYPED)
    assert "very_low_glucose" not in codes(result)
    assert ("unread_notes" in codes(result)) == ("remarks" in low)
    assert len(raised_hours(result)) == 24


@pytest.mark.parametrize(("mmol_l", "rises"), [(3.5, True), (2.4, False)])
def test_the_advice_on_highs_does_not_contradict_the_suggestion(mmol_l, rises):
    result = review_settings(replace(SHORT_OF_INSULIN, **stick(13, mmol_l)), **TYPED)
    assert bool(raised_hours(result)) == rises
    assert any("raise no dose" in one.suggestion for one in result.episode_causes) != rises


def test_one_mild_low_does_not_hold_back_the_advice_on_highs():
    result = review_settings(replace(person(0.6), **stick(13, 3.5)), basal=1.4)
    highs = [one for one in result.episode_causes if one.cause == "basal"]
    assert "more_insulin" not in {block.advice for block in result.blocks}
    assert "raise no dose" not in highs[0].suggestion


def test_lows_are_listed_after_the_logs_lapse():
    record = with_readings(person(days=24), lambda day, hour: (day == 21) & (hour // 1 == 3), 3.3)
    logs = record.until(START_MIN + 14 * 1440)
    result = review_settings(replace(record, bolus_u=logs.bolus_u, carbs_g=logs.carbs_g))
    last = result.episodes[-1]
    assert (last.start.day, last.extreme_mmol_l, last.cause) == (22, 3.3, "unknown")


def test_no_first_correction_factor_is_given_just_after_a_serious_low():
    result = review_settings(replace(person(), **stick(13, 2.4)))
    assert result.suggested.correction_mmol_l_per_u is None


def test_a_refusal_opens_with_a_serious_low_too():
    refusal = review_settings(replace(person(days=4), **stick(3, 2.4)))
    assert re.match(r"Glucose was dangerously low: 2\.4.*needs 5 days", refusal.message)
    assert refusal.alerts[0].code == "very_low_glucose"


@pytest.mark.parametrize(
    ("low", "says"),
    [
        (stick(12, 2.4), "dangerously low: 2.4 mmol/L at 2024-01-13 02:55 on a finger-stick"),
        (dip(12), "dangerously low: 2.4 mmol/L at 2024-01-13 02:45 on the sensor"),
        (note(12, "hypo"), "low once, at 2024-01-13 02:55"),
        (stick(12, 3.5), "low once, at 2024-01-13 02:55"),
        ({"other_unit_mmol_l": stick(12, 3.5)["meter_mmol_l"]}, "low once"),
        (stick(3, 3.5), None),
    ],
)
@pytest.mark.parametrize(
    "command",
    [review_settings, fit_response, inspect_record, partial(replay_therapy, start="2024-01-09")],
)
def test_until_names_later_lows(low, says, command):
    result = command(replace(SHORT_OF_INSULIN, **low).window(until="2024-01-10"))
    assert says in result.alerts[0].message if says else "later_lows" not in codes(result)


def test_excluded_days_teach_nothing():
    well = person()
    ill = with_readings(well, lambda day, _: day >= 9, well.glucose_mmol_l.values + 6)
    left_out, ended = (
        review_settings(ill.window(**window))
        for window in ({"exclude": ["2024-01-10..2024-01-14"]}, {"until": "2024-01-09"})
    )
    assert (left_out.suggested, left_out.observed) == (ended.suggested, ended.observed)
    results = left_out, *map(review_settings, (well.window(exclude=left_out.excluded_days), ill))
    ours, if_well, misled = ([block.estimate for block in one.blocks] for one in results)
    assert ours == if_well != pytest.approx(misled, rel=0.02)
    assert left_out.excluded_days
    assert "lapsed_logs" not in codes(left_out)


def test_the_doses_of_excluded_days_are_not_the_current_setting():
    record = person(pen=True)
    doses = Series(record.long_acting_u.t_min, np.where(np.arange(14) < 10, 24, 12.0))
    sport = replace(record, long_acting_u=doses).window(exclude=["2024-01-11..2024-01-14"])
    assert review_settings(sport).current.long_acting_u_per_day == 24


def test_lows_on_excluded_days_still_forbid_more_insulin():
    record = with_readings(SHORT_OF_INSULIN, lambda d, hour: (d == 4) & (abs(hour - 15) < 1), 3.5)
    result = review_settings(record.window(exclude=["2024-01-05"]), **TYPED)
    assert result.observed.low_percent == 0
    assert raised_hours(result).isdisjoint(range(11, 16))
    assert {0, 1, 2, 3} < raised_hours(result)


@pytest.mark.parametrize("step", [1, 3])
def test_every_observed_figure_is_that_of_the_sensor_s_own_readings(step):
    record = person(1.3, treats_under=3.7, snack_hour=22)
    sensor = record.glucose_mmol_l[::step]
    result = review_settings(replace(record, glucose_mmol_l=sensor))
    table = pd.DataFrame({"g": sensor.values, "hour": sensor.t_min // 60 % 24})
    since_min = np.c_[sensor.t_min] - record.carbs_g.t_min
    fasting = table[~((since_min >= 0) & (since_min < 240)).any(axis=1)]
    lows = 100 * (table.g < 3.885).groupby(table.hour).mean()
    assert result.observed.mean_mmol_l == pytest.approx(table.g.mean())
    assert result.observed.low_percent == pytest.approx(lows.mean())
    assert result.low_percent_by_hour == pytest.approx(lows.tolist())
    for block in result.blocks[:3]:
        own = fasting[fasting.hour.between(block.from_hour, block.to_hour - 1)]
        assert block.glucose_mmol_l == pytest.approx(own.g.median())
        assert block.low_percent == pytest.approx(lows[block.from_hour : block.to_hour + 2].max())
    shown = [g for day in result.replayed_days for g in day.observed_mmol_l]
    assert shown == sensor.values[:: 3 // step].round(2).tolist()


@pytest.mark.parametrize("fortnights_ago", range(7))
def test_a_real_person_with_few_lows_gets_no_cut_that_replays_worse(shared, fortnights_ago):
    record = read(shared / "data/t1d-uom/Glucose Data/UoMGlucose2405.csv")
    until = record.clock.to_datetime(record.span_min[1] - 14 * 1440 * fortnights_ago)
    result = review_settings(weeks := record.window(until=until, last="14d"))
    calls_for_a_cut = result.observed.low_percent > 4 or serious_lows(
        weeks, weeks.span_min[1] - 3 * 1440
    )
    assert result.replayed.gri <= result.observed.gri or calls_for_a_cut


def test_a_mistyped_basal_rate_is_left_out_and_strengthens_no_factor():
    t_min = START_MIN + np.array([0, 9 * 1440, 9 * 1440 + 480.0])
    right, mistyped = (
        review_settings(replace(person(), basal_u_per_h=Series(t_min, np.array([1.0, rate, 1]))))
        for rate in (1, 30)
    )
    assert "basal rate of implausible size (1)" in " ".join(mistyped.notes)
    assert right.days - mistyped.days == pytest.approx(14 / 24, abs=0.02)
    assert mistyped.suggested.correction_mmol_l_per_u == pytest.approx(
        right.suggested.correction_mmol_l_per_u, rel=0.06
    )


def test_someone_who_skips_boluses_is_told_that_and_not_only_to_keep_their_settings():
    record = person()
    lunches = np.arange(len(record.bolus_u)) % 3 == 1
    skipped_u = np.isin(record.glucose_mmol_l.t_min, record.bolus_u.t_min[lunches]).astype(float)
    skipped_u[skipped_u > 0] = record.bolus_u.values[lunches]
    glucose = record.glucose_mmol_l.values + glucose_change(-skipped_u, 0 * skipped_u)
    sensor = Series(record.glucose_mmol_l.t_min, glucose)
    result = review_settings(
        replace(record, glucose_mmol_l=sensor, bolus_u=record.bolus_u[~lunches])
    )
    assert len(result.episodes) == result.observed.high_events + result.observed.low_events
    assert sum(episode.cause == "missed_bolus" for episode in result.episodes) >= 10
    assert causes(result)[1].startswith("Look first at the highs put down to a missed bolus. Bolus")
