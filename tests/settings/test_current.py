"""Where the current settings come from, and how they are typed."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from settings.planted import START_MIN, person

from dosefit import InputError, review_settings
from dosefit.record import Boluses, GlucoseUnit, Series
from dosefit.record.pump_settings import PumpSettings
from dosefit.settings.schedules import Setting, blocks_of, hourly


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
    record = person(0.9, ratio=25, snack_hour=22)
    sensor = record.glucose_mmol_l
    rates = 0.7 * (1 + 0.25 * (sensor.values - 6.5)).clip(0, 3)
    result = review_settings(replace(record, basal_u_per_h=Series(sensor.t_min, rates)))
    assert rates.mean() > 1
    assert result.delivery == "closed_loop"
    assert result.current.basal_u_per_h == pytest.approx([0.7] * 24, abs=0.03)
    assert any("do not enter these" in note for note in result.notes)


def test_a_schedule_that_is_adjusted_every_day_is_no_closed_loop():
    record = person()
    rates = Series(START_MIN + 1440 * np.arange(14.0), np.linspace(0.6, 1.5, 14))
    assert review_settings(replace(record, basal_u_per_h=rates)).delivery == "pump"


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
    assert hourly("22:00=1, 6:30=2", "--basal").tolist() == [1] * 6 + [1.5] + [2] * 15 + [1] * 2


def test_blocks_start_where_the_current_schedule_steps():
    current = hourly("00:00=1,07:00=2,22:00=1", "--basal")
    assert [b.from_hour for b in blocks_of(Setting.BASAL, current)] == [0, 3, 7, 10, 16, 22]


@given(st.lists(st.integers(0, 1), min_size=24, max_size=24), st.sampled_from(Setting))
def test_blocks_cover_each_hour_once(values, setting):
    assert (sum(b.hours for b in blocks_of(setting, np.array(values))) == 1).all()


@given(st.text("0123456789:=,. -en", max_size=20))
def test_any_text_is_a_schedule_or_a_clear_error(text):
    with suppress(InputError):
        assert hourly(text, "--basal").shape == (24,)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"basal": "00:00=1,00:00=2"}, "each time once"),
        ({"basal": "1,2"}, "one number"),
        ({"basal": "nan"}, "must be 0 to 35"),
        ({"basal": 0}, "not all 0"),
        ({"basal": 24}, "doses show about 1"),
        ({"basal": 1, "long_acting_dose": 20}, "or --long-acting-dose"),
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


@pytest.mark.parametrize(("typed", "warned"), [(24, False), (42, True)])
def test_a_typed_dose_far_over_the_logged_one_is_pointed_out(typed, warned):
    notes = review_settings(person(days=6, pen=True), long_acting_dose=typed).notes
    assert any("show only 24 U a day" in note for note in notes) == warned


def test_a_closed_loop_s_real_profile_is_not_refused_for_a_poor_estimate_of_it():
    record = person(0.6)
    sensor = record.glucose_mmol_l
    rates = 0.1 + 0.25 * (sensor.values - 6.5).clip(0)
    record = replace(record, basal_u_per_h=Series(sensor.t_min, rates))
    typed = round(rates.mean(), 1)
    assert np.mean(review_settings(record).current.basal_u_per_h) < typed / 3
    assert review_settings(record, basal=typed).current.basal_u_per_h == (typed,) * 24
