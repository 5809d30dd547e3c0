"""Where the current settings come from, and how they are typed."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from settings.planted import START_MIN, person

from dosefit import InputError, read, review_settings
from dosefit.record import Boluses, GlucoseUnit, Series
from dosefit.record.pump import PumpSettings
from dosefit.settings.schedules import Setting, blocks_of, hourly


def typed_basal(text):
    return hourly(text, Setting.BASAL, "--basal")


def said(result, code):
    return " ".join(alert.message for alert in result.alerts if alert.code == code)


def looped(profile=0.7, basal=0.9):
    record = person(basal, ratio=25, snack_hour=22)
    sensor = record.glucose_mmol_l
    rates = profile * (1 + 0.25 * (sensor.values - 6.5)).clip(0, 3)
    return replace(record, basal_u_per_h=Series(sensor.t_min, rates))


def schedule(*pairs):
    return Series(*np.array(pairs, dtype=float).T)


def test_options_come_before_the_export_and_the_export_before_habits():
    exported = PumpSettings(
        as_of_min=START_MIN + 14 * 1440,
        carb_ratio_g_per_u=schedule((0, 17), (660, 19)),
        correction_mmol_l_per_u=schedule((0, 3)),
    )
    rates = [0.9] * 5 + [1.1] * 19
    record = replace(person(rates), pump_settings=exported, unit=GlucoseUnit.MG_DL)
    result = review_settings(record, correction_factor="45")
    assert result.current_from == {"basal": "habit", "carb_ratio": "export", "correction": "option"}
    assert result.current.basal_u_per_h == pytest.approx(rates)
    assert result.current.carb_ratio_g_per_u == (17,) * 11 + (19,) * 13
    assert result.current.correction_mmol_l_per_u == pytest.approx([2.5] * 24, abs=0.01)


def test_the_habitual_ratio_is_that_of_the_boluses():
    assert review_settings(person(ratio=10)).current.carb_ratio_g_per_u == pytest.approx(
        [10] * 24, rel=0.1
    )


def test_under_a_closed_loop_the_profile_is_reviewed_and_not_the_delivered_rate():
    result = review_settings(record := looped())
    assert record.basal_u_per_h.values.mean() > 1
    assert result.delivery == "closed_loop"
    assert result.current.basal_u_per_h == pytest.approx([0.7] * 24, abs=0.03)
    assert "do not enter these" in said(result, "estimated_settings")


def test_a_calm_loop_is_known_by_days_that_do_not_repeat():
    t_min = START_MIN + np.arange(0.0, 14 * 1440, 5)

    def delivery(period_min):
        rates = Series(t_min, 0.9 + 0.15 * np.sin(2 * np.pi * t_min / period_min))
        return review_settings(replace(person(), basal_u_per_h=rates)).delivery

    assert (delivery(1000), delivery(720)) == ("closed_loop", "pump")


def test_camaps_is_reviewed_as_a_closed_loop(shared):
    record = read(shared / "exports/samples/glooko/camaps_de_synthetic.zip")
    assert review_settings(record).delivery == "closed_loop"


def test_a_small_child_s_exported_factor_of_16_is_reviewed_as_it_is():
    adult = person()
    child = replace(
        adult,
        basal_u_per_h=Series(adult.basal_u_per_h.t_min, adult.basal_u_per_h.values / 5),
        bolus_u=Boluses.at_once(adult.bolus_u.t_min, adult.bolus_u.values / 5),
        pump_settings=PumpSettings(as_of_min=START_MIN, correction_mmol_l_per_u=schedule((0, 16))),
    )
    result = review_settings(child)
    assert not said(result, "doubtful_setting")
    assert result.suggested.correction_mmol_l_per_u[0] == pytest.approx(16, rel=0.2)


def test_a_schedule_that_is_adjusted_every_day_is_no_closed_loop():
    record = person()
    rates = Series(START_MIN + 1440 * np.arange(14.0), np.linspace(0.6, 1.5, 14))
    assert review_settings(replace(record, basal_u_per_h=rates)).delivery == "pump"


@pytest.mark.parametrize(
    ("last_u", "current_u"),
    [
        ([26], 24),
        ([26, 26], 26),
        ([48, 48], 24),
        ([22], 22),
        ([8], 24),
        ([8, 8], 8),
    ],
)
def test_a_step_is_from_the_usual_dose_but_a_rise_or_deep_cut_must_be_taken_twice(
    last_u, current_u
):
    record = person(pen=True)
    doses = Series(record.long_acting_u.t_min, np.r_[[24.0] * (14 - len(last_u)), last_u])
    result = review_settings(replace(record, long_acting_u=doses))
    assert result.current.long_acting_u_per_day == current_u


def test_of_two_injections_a_day_an_unlogged_one_does_not_halve_the_dose():
    t_min = np.delete(START_MIN + 480 + 720 * np.arange(28.0), [19, 22, 25])
    record = replace(person(pen=True), long_acting_u=Series(t_min, np.full(25, 12.0)))
    assert review_settings(record).current.long_acting_u_per_day == 24


def test_no_step_is_from_an_injection_that_may_have_been_stopped():
    t_min = np.delete(START_MIN + 480 + 720 * np.arange(28.0), [24, 26])
    record = replace(person(pen=True), long_acting_u=Series(t_min, np.full(26, 12.0)))
    assert review_settings(record).current.long_acting_u_per_day == 12


def with_corrections(factors):
    """Each night at 02:00, when glucose is near 9 on too little basal."""
    record = person(0.6)
    t_min = START_MIN + 120 + 1440 * np.arange(14.0)
    doses_u = (record.glucose_mmol_l.held_at(t_min) - 6.1).clip(0.1) / np.resize(factors, 14)
    times, amounts = np.r_[record.bolus_u.t_min, t_min], np.r_[record.bolus_u.values, doses_u]
    return replace(record, bolus_u=Boluses.at_once(np.sort(times), amounts[times.argsort()]))


def test_corrections_that_follow_one_rule_give_the_current_factor():
    assert review_settings(with_corrections([4])).current.correction_mmol_l_per_u == (4,) * 24


def test_a_first_factor_is_no_stronger_than_irregular_corrections():
    result = review_settings(with_corrections([8, 20]))
    assert result.current.correction_mmol_l_per_u is None
    assert result.suggested.correction_mmol_l_per_u[0] >= 6


def test_a_typed_schedule_runs_round_midnight_and_is_averaged_by_hour():
    assert typed_basal("22:00=1, 6:30=2").tolist() == [1] * 6 + [1.5] + [2] * 15 + [1] * 2


def test_blocks_start_where_the_current_schedule_steps():
    current = typed_basal("00:00=1,07:00=2,22:00=1")
    assert [b.from_hour for b in blocks_of(Setting.BASAL, current)] == [0, 3, 7, 10, 16, 22]


@given(st.lists(st.integers(0, 1), min_size=24, max_size=24), st.sampled_from(Setting))
def test_blocks_cover_each_hour_once(values, setting):
    assert (sum(b.hours for b in blocks_of(setting, np.array(values))) == 1).all()


@given(st.text("0123456789:=,. -en", max_size=20))
def test_any_text_is_a_schedule_or_a_clear_error(text):
    with suppress(InputError):
        assert typed_basal(text).shape == (24,)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"basal": "00:00=1,00:00=2"}, "each time once"),
        ({"basal": "1,2"}, "one number"),
        ({"basal": "nan"}, "must be 0 to 35"),
        ({"basal": 0}, "not all 0"),
        ({"basal_step": 0.5}, "must be one of"),
        ({"basal": 24}, "doses show about 1"),
        ({"basal": 1, "long_acting_dose": 20}, "or `long_acting_dose`"),
        ({"long_acting_dose": 24}, "shows a pump"),
        ({"carb_ratio": 1.2}, "doses show about 1[56]"),
        ({"carb_ratio": "00:00=16,06:00=1.6,10:00=16"}, "both 1.6 and 16"),
        ({"basal": "00:00=1,03:00=10,05:00=1"}, "both 1 and 10"),
        ({"correction_factor": "00:00=3,06:00=0.3"}, "both 0.3 and 3"),
        ({"correction_factor": 50}, "0.1 to 30 mmol/L"),
        ({"correction_factor": 25}, "Give it in mmol/L"),
    ],
)
def test_a_setting_that_cannot_be_this_person_s_is_refused(options, says):
    with pytest.raises(InputError, match=says):
        review_settings(person(days=6), **options)


def test_basal_rates_are_refused_for_someone_on_pens():
    with pytest.raises(InputError, match="shows long-acting injections"):
        review_settings(person(days=6, pen=True), basal=1)


@pytest.mark.parametrize("pen", [False, True])
@pytest.mark.parametrize(("days_ago", "share"), [(1, 1), (2, 0.7)])
def test_a_cut_that_was_repeated_is_the_current_setting(pen, days_ago, share):
    record, name = person(0.7, pen=pen), "long_acting_u" if pen else "basal_u_per_h"
    given = getattr(record, name)
    cut = np.where(given.t_min >= START_MIN + 1440 * (14 - days_ago), 0.7, 1)
    result = review_settings(replace(record, **{name: Series(given.t_min, given.values * cut)}))
    setting, latest = Setting.LONG_ACTING if pen else Setting.BASAL, share * given.values[0]
    assert result.current.of(setting) == pytest.approx([latest] * 24)
    assert max(result.suggested.of(setting)) <= 1.2 * latest


@pytest.mark.parametrize(
    ("record", "option", "typed", "says"),
    [
        (person(), "basal", 2, "is 2 U/h, but the record's doses show 1."),
        (person(), "basal", 0.5, "is 0.5 U/h, but"),
        (person(), "basal", "00:00=1,03:00=2,05:00=1", "2 U/h at 03:00"),
        (looped(), "basal", 1.6, "about 0.7 near its target"),
        (looped(), "basal", 0.35, "about 0.7 near its target"),
        (person(pen=True), "long_acting_dose", 42, "doses show 24."),
        (person(pen=True), "long_acting_dose", 12, "doses show 24."),
        (person(), "carb_ratio", 8, "is 8 g per U"),
        (person(), "carb_ratio", "04:00=16,11:00=32,16:00=16", "meals from 11:00"),
        (person(), "correction_factor", 0.5, "about 2.9 mmol/L per U is usual"),
        (person(), "correction_factor", 15, "about 2.9 mmol/L per U is usual"),
    ],
)
def test_a_slip_in_typing_is_queried_and_no_step_starts_from_it(record, option, typed, says):
    result = review_settings(record, **{option: typed})
    setting = Setting(option.removesuffix("_dose").removesuffix("_factor"))
    assert says in said(result, "doubtful_setting")
    assert result.current.of(setting)
    assert result.suggested.of(setting) is None
    assert result.blocks
    assert setting not in {block.setting for block in result.blocks}


@pytest.mark.parametrize(
    ("record", "options", "says"),
    [
        (person(), {"basal": 1.15, "carb_ratio": 12, "correction_factor": 2}, ""),
        (looped(), {"basal": 0.9}, ""),
        (looped(basal=1), {"basal": 1.1}, "averages 1.1 U/h"),
        (person(pen=True), {"long_acting_dose": 30}, "show only 24"),
        (person(), {"correction_factor": 1.2}, "is usual on 34 U"),
        (with_corrections([4]), {"correction_factor": 4}, ""),
        (with_corrections([4]), {"correction_factor": 2.2}, "record show about"),
    ],
)
def test_a_setting_that_is_only_odd_is_queried_and_still_reviewed(record, options, says):
    result = review_settings(record, **options)
    assert says in (message := said(result, "doubtful_setting"))
    assert bool(message) == bool(says)
    assert {block.setting for block in result.blocks} == set(result.current_from)


def test_a_loop_that_is_never_near_its_target_is_held_to_its_mean_rate():
    sensor = (record := looped()).glucose_mmol_l
    high = replace(record, glucose_mmol_l=Series(sensor.t_min, sensor.values + 2.5))
    assert not said(review_settings(high, basal=0.7), "doubtful_setting")
    assert review_settings(high, basal=2).suggested.basal_u_per_h is None


def test_an_exported_factor_18_times_too_small_is_not_followed():
    exported = PumpSettings(
        as_of_min=START_MIN, correction_mmol_l_per_u=schedule((0, 3), (60, 0.17), (120, 3))
    )
    result = review_settings(replace(person(), pump_settings=exported))
    assert "in the export is 0.17 mmol/L per U" in said(result, "doubtful_setting")
    assert result.suggested.correction_mmol_l_per_u is None


def test_no_ratio_is_strengthened_while_the_basal_is_in_doubt():
    result = review_settings(person(ratio=30), basal=2, carb_ratio=30)
    assert result.suggested.carb_ratio_g_per_u == (30,) * 24
    assert "doubtful_basal" in result.limited_by


def test_with_every_setting_in_doubt_there_is_no_answer():
    refusal = review_settings(person(), basal=2, carb_ratio=8)
    assert re.search(r"is 2 U/h.*is 8 g per U", refusal.message)


def half_hour_step():
    t_min = START_MIN - 2 + 30 * np.arange(14 * 48.0)
    rates = np.resize(np.where(np.arange(48) < 13, 0.7, 0.85), len(t_min))
    return replace(person(0.8), basal_u_per_h=Series(t_min, rates))


@pytest.mark.parametrize(
    ("record", "options", "step"),
    [
        (looped(0.73), {}, 0.05),
        (looped(0.73), {"basal_step": 0.1}, 0.1),
        (half_hour_step(), {}, 0.05),
        (person(), {"basal": "00:00=0.95,06:20=1,21:30=1.05"}, 0.05),
        (person(0.7), {"basal_step": 0.1}, 0.1),
    ],
)
def test_every_suggested_rate_is_on_the_pump_s_steps(record, options, step):
    steps = np.array(review_settings(record, **options).suggested.basal_u_per_h) / step
    assert steps == pytest.approx(steps.round())


def test_a_cut_that_needs_a_finer_step_is_told_and_made_once_the_step_is_given():
    adult = person(1.33)
    sixth = {
        "basal_u_per_h": Series(adult.basal_u_per_h.t_min, np.full(14 * 288, 0.2)),
        "bolus_u": Boluses.at_once(adult.bolus_u.t_min, adult.bolus_u.values * 0.15),
    }
    child = replace(adult, **sixth)
    result = review_settings(child)
    assert result.suggested.basal_u_per_h == (0.2,) * 24
    assert "less insulin" in said(result, "coarse_steps")
    assert min(review_settings(child, basal_step=0.025).suggested.basal_u_per_h) == 0.175


def test_a_closed_loop_s_real_profile_is_not_refused_for_a_poor_estimate_of_it():
    record = person(0.6)
    sensor = record.glucose_mmol_l
    rates = 0.1 + 0.25 * (sensor.values - 6.5).clip(0)
    record = replace(record, basal_u_per_h=Series(sensor.t_min, rates))
    typed = round(rates.mean(), 1)
    assert np.mean(review_settings(record).current.basal_u_per_h) < typed / 3
    assert review_settings(record, basal=typed).current.basal_u_per_h == (typed,) * 24
