import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from dosefit import InputError, NoAnswerError, inspect_record, load_result
from dosefit.readers import write_table
from dosefit.readers.comparison import DailyFigures, compare_periods, compared, daily_figures
from dosefit.record import Boluses, Record, Series

T_MIN, NOONS_MIN = np.arange(0, 20 * 1440, 15.0), np.arange(720, 20 * 1440, 1440.0)
DATE, LATER = "1970-01-11", T_MIN >= 10 * 1440
WAVES = 7 + 2 * np.sin(T_MIN / 200) + np.random.default_rng(0).normal(0, 0.3, 20).repeat(96)
RECORD = Record(
    glucose_mmol_l=Series(T_MIN, WAVES),
    bolus_u=Boluses.at_once(NOONS_MIN, np.resize([4.0, 6], 20)),
    long_acting_u=Series(NOONS_MIN, np.repeat([20.0, 24], 10)),
    carbs_g=Series(NOONS_MIN[:11], np.full(11, 60.0)),
)
LOWER = replace(RECORD, glucose_mmol_l=Series(T_MIN, WAVES - 2 * LATER))


def figures(record):
    return {figure.name: figure for figure in inspect_record(record, DATE).comparison.figures}


def test_a_planted_change_is_found_and_measured():
    found, later = figures(LOWER), WAVES[LATER] - 2
    assert found["mean_mmol_l"].verdict == "lower"
    assert (
        found["mean_mmol_l"].difference_interval[0]
        < -2
        < found["mean_mmol_l"].difference_interval[1]
    )
    assert found["low_percent"].after == pytest.approx(100 * (later < 3.885).mean())
    assert found["cv_percent"].after == pytest.approx(100 * later.std() / later.mean(), abs=0.2)
    assert (found["insulin_u_per_day"].before, found["insulin_u_per_day"].after) == (25, 29)


def test_gaps_in_a_log_are_not_days_without_insulin():
    logged = ~np.isin(np.arange(20), [2, 3, 5, 7, 8])
    boluses = Boluses.at_once(np.ravel(np.c_[NOONS_MIN[logged]] + [0, 300]), np.full(30, 5.0))
    found = figures(replace(RECORD, long_acting_u=RECORD.long_acting_u[logged], bolus_u=boluses))
    assert (found["basal_u_per_day"].before, found["basal_u_per_day"].days_before) == (20, 5)
    assert found["bolus_u_per_day"].before == 10


@pytest.mark.parametrize(("day", "codes"), [(9, []), (10, ["very_low_glucose"])])
def test_a_serious_low_after_the_change_is_named(day, codes):
    record = replace(RECORD, meter_mmol_l=Series(NOONS_MIN[[day]], np.array([2.4])))
    assert [alert.code for alert in inspect_record(record, DATE).alerts] == [*codes, "short_period"]


def test_unknown_basal_is_an_alert():
    rates = Series(np.array([0.0, 600, 780]), np.array([1, np.nan, 1]))
    (alert,) = inspect_record(replace(RECORD, basal_u_per_h=rates)).alerts
    assert (alert.code, "for 3 hours" in alert.message) == ("unknown_basal", True)


def test_only_what_changed_is_claimed_and_a_log_that_ended_is_not_zero():
    comparison = inspect_record(RECORD, DATE).comparison
    claimed = {figure.name for figure in comparison.figures if figure.verdict != "may_be_chance"}
    assert claimed == {"basal_u_per_day", "insulin_u_per_day"}
    assert comparison.not_compared == ("carbs_g_per_day",)
    assert figures(RECORD)["very_low_percent"].after_interval[1] > 0


@pytest.mark.parametrize("lengths", [(3, 3), (14, 14), (40, 5)])
@pytest.mark.parametrize("correlation", [0, 0.4])
def test_without_a_change_at_most_a_tenth_claim_one(lengths, correlation):
    rng, days = np.random.default_rng(1), np.arange(float(sum(lengths)))
    claims = []
    for _ in range(150):
        noise = lfilter([1], [1, -correlation], rng.normal(size=(3, 20 + len(days))))[:, 20:]
        values = {
            "mean_mmol_l": 8 + noise[0],
            "low_percent": np.exp(noise[1]),
            "bolus_u_per_day": 20 + 4 * noise[2],
        }
        found = compared(DailyFigures(days, values), days >= lengths[0]).figures
        claims.append(any(figure.verdict != "may_be_chance" for figure in found))
    assert np.mean(claims) <= 0.1


def test_days_that_are_excluded_or_mostly_unseen_are_not_used():
    record = replace(RECORD, glucose_mmol_l=RECORD.glucose_mmol_l[(T_MIN < 1440) | (T_MIN > 2000)])
    days = daily_figures(record.window(exclude="1970-01-05T10:00..1970-01-05T11:00")).days
    assert np.setdiff1d(np.arange(20), days).tolist() == [1, 4]


def test_a_diary_is_compared_by_its_finger_sticks():
    sticks = Series(NOONS_MIN, np.repeat([10, 7.0], 10) + np.resize([0, 0.5], 20))
    assert figures(Record(meter_mmol_l=sticks))["mean_meter_mmol_l"].verdict == "lower"


@pytest.mark.parametrize(
    ("day", "error"),
    [
        ("1970-01-19", NoAnswerError),
        ("1971-01-01", NoAnswerError),
        ("1970-01-11T09:00", InputError),
    ],
)
def test_an_unusable_date_is_refused(day, error):
    with pytest.raises(error, match="date"):
        compare_periods(RECORD, day)


def test_the_command_says_it_in_words_and_warns_of_lows(dosefit, tmp_path):
    write_table(LOWER, path := tmp_path / "record.csv")
    options = "--compare", DATE, "--units", "mg/dL"
    text = dosefit("inspect", path, *options, "--report", tmp_path / "page.html").out
    for shown in (text, (tmp_path / "page.html").read_text()):
        assert "more than chance explains" in shown
        assert "the goal is under 4 %" in shown
        assert (
            f"{18.016 * WAVES[~LATER].mean():.0f} to {18.016 * (WAVES[LATER].mean() - 2):.0f} mg"
            in shown
        )
    (saved := tmp_path / "saved.json").write_text(dosefit("inspect", path, *options, "--json").out)
    assert load_result(saved).comparison.after.days == 10
    write_table(RECORD, path)
    assert "may be chance." in dosefit("inspect", path, *options).out


def test_excluded_days_leave_the_metrics_but_their_lows_are_told(dosefit, tmp_path):
    mmol_l = np.where(T_MIN // 1440 == 4, 15, WAVES)
    mmol_l[4 * 96 + 12] = 2.6
    write_table(Record(glucose_mmol_l=Series(T_MIN, mmol_l)), path := tmp_path / "record.csv")
    result = json.loads(dosefit("inspect", path, "--exclude", "1970-01-05", "--json").out)
    assert (result["readings"], result["metrics"]["very_high_percent"]) == (len(T_MIN), 0)
    assert result["metrics"]["coverage_percent"] == pytest.approx(100)
    assert "2.6, at 1970-01-05 03:00" in result["alerts"][0]["message"]
