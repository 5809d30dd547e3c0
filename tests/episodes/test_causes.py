"""One mistake is planted in the tidy days of a linear person, who is not the fitted model."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from response.planted import PER_DAY, STEP_MIN, glucose_change, lag

from dosefit.episodes import Episode, find_episodes, summarise_causes
from dosefit.physiology.type1 import fit_type1
from dosefit.record import Boluses, Clock, GlucoseUnit, Record, Remark, Series
from dosefit.report.answers.episodes import cause_table, episode_table, lead

DAYS, RATIO, START_MIN = 10, 12.5, 19_723 * 1440.0
DAY = datetime(2024, 1, 6)


def at(clock):
    hours, minutes = map(int, clock.split(":"))
    return 5 * PER_DAY + (60 * hours + minutes) // STEP_MIN


def record_with(bolus=(), logged=(), unlogged=(), basal=(), usual_basal=1.0):
    """On `DAY` the only meal is breakfast, and what is given here by time of day is added."""
    rng, steps = np.random.default_rng(0), DAYS * PER_DAY
    meals = np.add.outer(PER_DAY * np.arange(DAYS), [90, 150, 222]).ravel()
    meals = meals[(meals < at("09:00")) | (meals > at("24:00"))] + rng.integers(-6, 6, 28)
    carbs_g, snacks_g, bolus_u = np.zeros((3, steps))
    carbs_g[meals] = rng.integers(25, 55, len(meals))
    bolus_u[meals] = (carbs_g[meals] / RATIO * rng.lognormal(0, 0.04, len(meals))).round(1)
    for amounts, entries in ((bolus_u, bolus), (carbs_g, logged), (snacks_g, unlogged)):
        for clock, amount in dict(entries).items():
            amounts[at(clock)] += amount
    rates = np.full(steps, usual_basal)
    for first, last, rate in basal:
        rates[at(first) : at(last)] = rate
    glucose = 6.3 + lag(rng.normal(0, 0.3, steps), 15)
    glucose += glucose_change(bolus_u + (rates - 1) / 12, carbs_g + snacks_g, 3.5, 0.28)
    t_min = START_MIN + STEP_MIN * np.arange(steps)
    return Record(
        glucose_mmol_l=Series(t_min, glucose.clip(2.2)),
        basal_u_per_h=Series(t_min, rates),
        bolus_u=Boluses.at_once(t_min[bolus_u > 0], bolus_u[bolus_u > 0]),
        carbs_g=Series(t_min[carbs_g > 0], carbs_g[carbs_g > 0]),
    )


def episodes_of(record, **options):
    return find_episodes(record, fit_type1(record), **options)


def on_the_day(record, kind):
    hours = DAY + timedelta(hours=10), DAY + timedelta(hours=30)
    return [e for e in episodes_of(record) if e.kind == kind and hours[0] < e.start < hours[1]]


LUNCH = {"13:00": 60}
TOO_MUCH = {"13:00": 2.5}
CASES = {
    "missed": ("high", "missed_bolus", "60 g at 13:00 had no logged bolus", {"logged": LUNCH}),
    "late": (
        *("high", "late_bolus", "4.8 U at 14:15, so the insulin came 75 minutes late"),
        {"logged": LUNCH, "bolus": {"14:15": 4.8}},
    ),
    "late, and logged late": (
        *("high", "late_bolus", "rising since about 13:"),
        {"unlogged": {"13:00": 60, "14:15": -60}, "logged": {"14:15": 60}, "bolus": {"14:15": 4.8}},
    ),
    "small": (
        *("high", "bolus_too_small", "2.5 U at 13:00, which is less than usual"),
        {"logged": {"13:00": 70}, "bolus": {"13:00": 2.5}},
    ),
    "undercounted": (
        *("high", "bolus_too_small", "as if the meal was larger"),
        {"logged": {"13:00": 40}, "unlogged": {"13:00": 45}, "bolus": {"13:00": 3.2}},
    ),
    "large": (
        *("low", "bolus_too_large", "8 U at 13:00, which is more than usual"),
        {"logged": LUNCH, "bolus": {"13:00": 8}},
    ),
    "no food": ("low", "bolus_too_large", "2.5 U at 13:00 was given", {"bolus": TOO_MUCH}),
    "stacked": (
        *("low", "stacked_corrections", "2 U at 14:00, 2 U at 14:45 and 2 U at 15:30"),
        {"unlogged": {"13:00": 40}, "bolus": {"14:00": 2, "14:45": 2, "15:30": 2}},
    ),
    "unlogged": ("high", "unlogged_food", "from about 13:", {"unlogged": LUNCH}),
    "overtreated": (
        *("high", "overtreated_low", "none was logged"),
        {"bolus": TOO_MUCH, "unlogged": {"16:00": 70}},
    ),
    "overtreated, and logged": (
        *("high", "overtreated_low", "70 g at 16:00"),
        {"bolus": TOO_MUCH, "logged": {"16:00": 70}},
    ),
    "stopped pump": ("high", "basal", "where 5.0 U is usual", {"basal": [("13:00", "18:00", 0)]}),
    "raised basal": ("low", "basal", "where 5.0 U is usual", {"basal": [("22:00", "28:00", 1.7)]}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_planted_mistake_is_named_with_what_was_logged(case):
    kind, cause, words, planted = CASES[case]
    episode = on_the_day(record_with(**planted), kind)[0]
    assert episode.cause == cause
    assert words in episode.evidence


@pytest.mark.parametrize(("rate", "kind"), [(1.33, "low"), (0.65, "high")])
def test_a_basal_that_is_always_wrong_is_the_commonest_cause(rate, kind):
    causes = [e.cause for e in episodes_of(record_with(usual_basal=rate)) if e.kind == kind]
    assert causes.count("basal") > len(causes) / 2


def test_the_peaks_after_well_dosed_meals_get_no_cause():
    assert {e.cause for e in episodes_of(record_with())} == {"unknown"}


def with_dip(record, first, last, mmol_l):
    glucose = record.glucose_mmol_l.values.copy()
    glucose[at(first) : at(last)] = mmol_l
    return replace(record, glucose_mmol_l=Series(record.glucose_mmol_l.t_min, glucose))


def test_a_sudden_dip_is_unknown_and_has_the_readings_own_times():
    (low,) = on_the_day(with_dip(record_with(), "17:00", "17:40", 2.9), "low")
    assert (low.cause, low.extreme_mmol_l, low.seen_by) == ("unknown", 2.9, "sensor")
    assert (low.start, low.end) == (DAY.replace(hour=17), DAY.replace(hour=17, minute=40))
    assert Episode.model_validate_json(low.model_dump_json()) == low


def test_finger_sticks_deepen_a_sensors_low_or_are_one_of_their_own():
    record = with_dip(record_with(), "17:00", "17:40", 3.4)
    t_min = START_MIN + STEP_MIN * np.array([at("17:10"), at("21:00"), at("21:20"), at("200:00")])
    record = replace(record, meter_mmol_l=Series(t_min, np.array([2.7, 3.1, 2.4, 3.0])))
    lows = [(e.seen_by, e.extreme_mmol_l) for e in episodes_of(record) if e.kind == "low"]
    assert lows == [("sensor", 2.7), ("meter", 2.4), ("meter", 3.0)]


def test_a_low_that_only_a_note_shows_is_listed_without_a_cause():
    remarks = (Remark(START_MIN + STEP_MIN * at("17:00"), "hypo"),)
    (low,) = on_the_day(replace(record_with(), remarks=remarks), "low")
    assert (low.seen_by, low.extreme_mmol_l, low.cause) == ("note", None, "unknown")
    assert episode_table([low], GlucoseUnit.MG_DL).rows[0][1:3] == ["low", "in a note"]


def test_food_that_prevents_a_low_never_lacks_a_bolus():
    record = record_with(logged={"13:00": 25}, unlogged={"13:00": 30})
    assert on_the_day(record, "high")[0].cause == "missed_bolus"
    assert on_the_day(with_dip(record, "12:40", "13:00", 4.1), "high")[0].cause == "overtreated_low"


def test_too_little_insulin_is_not_blamed_beside_a_low():
    small = record_with(**CASES["small"][-1])
    assert on_the_day(with_dip(small, "10:30", "11:00", 3.2), "high")[0].cause == "unknown"
    for dip_mmol_l, cause in ((5.0, "basal"), (3.2, "unknown")):
        short = with_dip(record_with(usual_basal=0.65), "11:00", "11:30", dip_mmol_l)
        assert (
            next(e for e in episodes_of(short) if e.start > DAY + timedelta(hours=6)).cause == cause
        )


def test_a_late_bolus_is_not_called_too_small():
    record = record_with(logged=LUNCH, unlogged={"13:00": 50}, bolus={"13:35": 3})
    assert on_the_day(record, "high")[0].cause in ("late_bolus", "unknown")


def test_a_dose_too_unusual_to_learn_from_is_still_blamed():
    (low,) = on_the_day(record_with(logged=LUNCH, bolus={"13:00": 25}), "low")
    assert low.cause == "bolus_too_large"
    assert "25 U at 13:00" in low.evidence


def test_no_bolus_is_called_missed_while_their_log_has_lapsed():
    record = record_with(logged=LUNCH)
    kept = abs(record.bolus_u.t_min - (START_MIN + STEP_MIN * at("13:00"))) > 1440
    (high,) = on_the_day(replace(record, bolus_u=record.bolus_u[kept]), "high")
    assert high.cause == "unknown"
    assert "incomplete" in high.evidence


def test_a_long_acting_dose_logged_as_0_is_named():
    record, t_min = record_with(basal=[("12:00", "34:00", 0.35)]), np.arange(DAYS) * 1440.0
    doses = Series(START_MIN + t_min + 480, 24.0 * (np.arange(DAYS) != 5))
    high = on_the_day(replace(record, basal_u_per_h=Series(), long_acting_u=doses), "high")[0]
    assert high.cause == "basal"
    assert "24, 0 U" in high.evidence


def test_times_are_on_the_persons_clock():
    clock = Clock(Series(np.array([START_MIN]), np.array([120.0])))
    episodes = episodes_of(replace(record_with(logged=LUNCH), clock=clock))
    (missed,) = [e for e in episodes if e.cause == "missed_bolus"]
    assert "60 g at 15:00" in missed.evidence
    assert missed.start.utcoffset() == timedelta(hours=2)


def test_only_the_chosen_days_are_listed():
    record = record_with(logged=LUNCH)
    assert episodes_of(record, since_min=START_MIN + STEP_MIN * at("06:00"))[0].start > DAY
    assert episodes_of(record, since_min=START_MIN + STEP_MIN * at("200:00")) == ()


def test_an_excluded_days_lows_count_but_not_its_highs():
    record = record_with(**CASES["overtreated"][-1]).window(exclude=[DAY.date()])
    episodes = find_episodes(record, fit_type1(record.to_learn_from()))
    excluded = [e for e in episodes if e.excluded]
    assert [(e.kind, e.start.date()) for e in excluded] == [
        ("low", DAY.date()),
        ("high", DAY.date()),
    ]
    assert [(one.kind, one.cause) for one in summarise_causes(excluded)] == [("low", "unknown")]


def episode(kind, cause, day, hour):
    start = DAY + timedelta(days=day, hours=hour)
    times = {"start": start, "extreme_at": start, "end": start + timedelta(minutes=90)}
    extreme = 3.0 if kind == "low" else 15.0
    return Episode(
        kind=kind, cause=cause, extreme_mmol_l=extreme, seen_by="sensor", evidence="Why.", **times
    )


def test_the_summary_puts_lows_first_and_holds_back_more_insulin():
    highs = [episode("high", "bolus_too_small", day, 23 + day % 3) for day in range(4)]
    (alone,) = summarise_causes(highs)
    assert (alone.count, alone.hours, alone.usual_hours) == (4, 6.0, (23, 3))
    assert "raise no dose" not in alone.suggestion
    low, high = summarise_causes([*highs, episode("low", "unknown", 0, 4)], lows_first=True)
    assert (low.kind, low.usual_hours) == ("low", None)
    assert "raise no dose" in high.suggestion


def test_every_named_cause_is_worded_and_no_suggestion_is_a_dose():
    episodes = [episode(kind, cause, 0, 8) for kind, cause, *_ in CASES.values()]
    causes = summarise_causes([*episodes, episode("low", "late_bolus", 0, 8)])
    assert not any(re.search(r"\d ?(U|%)", one.suggestion) for one in causes)
    assert lead(causes).startswith("Of 5 lows, the commonest likely causes are too large a bolus")
    assert "too little basal" in [row[1] for row in cause_table(causes).rows]
    assert len(cause_table(causes).rows) == len(causes)
    assert episode_table(episodes[:1], GlucoseUnit.MG_DL).rows[0][:2] == [
        "2024-01-06 08:00",
        "high, 270",
    ]
    assert (lead(()), cause_table(()).rows) == ("", [])
