"""From the posterior to an aim and to steps, by comparisons that hold whatever the tuning."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from dosing.cases import (
    answer,
    diary,
    pump_record,
    settles_at,
    situation,
    weekly,
    with_sensor,
)

from dosefit.dosing.titration.sheet import Steps

ORDINARY_MORNINGS = [9.0, 10.4, 7.9, 9.6, 8.1, 10.6, 7.7, 9.0, 10.2, 8.0, 9.9, 7.8, 10.1, 8.3, 9.0]


def rises(record, **options):
    """The last table's rises by their thresholds, the lowest first."""
    rows = answer(record, **options).sheet.tables[-1].rows
    return {row.above_mmol_l: row.change_u for row in reversed(rows) if row.above_mmol_l}


def rises_stop_at(record, **options):
    return min(rises(record, **options))


def titrated(insulin="glargine", hour=22, true_dose_u=36):
    """Six weeks that show the whole curve up to half the true dose."""
    doses_u = np.repeat(np.linspace(0, true_dose_u / 2, 7).round(), 6)
    readings = settles_at(np.array([0, 0, *doses_u[:-1]]), true_dose_u=true_dose_u)
    return diary(list(doses_u), list(readings), insulin, hour)


def test_the_aim_is_higher_where_no_sensor_shows_the_lowest_hour():
    watched, unwatched = with_sensor(diary(30), 9.0), diary(30, ORDINARY_MORNINGS)
    assert 6.3 < rises_stop_at(watched) < 6.8 < rises_stop_at(unwatched) < 8
    assert not any("short of the target" in note for note in answer(watched).notes)
    assert any("finger-sticks do not show" in note for note in answer(unwatched).notes)


def test_steady_mornings_bring_the_aim_down_as_they_add_up_but_not_for_a_premix():
    def stops_at(days, *insulin):
        return rises_stop_at(
            diary(21, np.resize([10.8, 11.2, 11.0], days + 1).tolist(), *insulin, days=days)
        )

    assert stops_at(90) == pytest.approx(6.4, abs=0.15)
    assert stops_at(4) > stops_at(18) > stops_at(90)
    assert stops_at(90, "NovoMix 30") > 7


def test_a_first_dose_stays_under_the_labels_however_high_glucose_is():
    result = answer(diary([0] * 3, 16.0, "nph"), weight_kg=120)
    assert 0.15 * 120 <= result.start_u_per_day <= 0.18 * 120 < result.interval_u_per_day[0]


def test_mornings_a_little_under_the_target_lower_the_next_dose_as_the_sheet_would():
    steps = planted_steps(diary(40, 4.6), 5)
    (row,) = (row for row in steps.table(40, 40, 40).rows if row.below_mmol_l)
    assert 36 <= steps.wanted_u == 40 + row.change_u < 40
    assert planted_steps(diary(40, 4.9), 5).wanted_u == 40


def test_the_aim_is_higher_for_days_that_dip_or_vary_and_for_a_short_watch():
    def dipping(mmol_l, days=13):
        dips = [(n, 16, 120, mmol_l + n / 100) for n in range(1, days + 1)]
        return with_sensor(diary(30), 9.0, dips, days=days)

    assert rises_stop_at(dipping(8)) < rises_stop_at(dipping(5.2)) < rises_stop_at(dipping(5.2, 2))
    assert any("much lower at other hours" in note for note in answer(dipping(4.5)).notes)
    steady, varying = (diary(30, [9 / k, 9 * k] * 14 + [9], days=28) for k in (1, 1.3))
    assert rises_stop_at(steady) + 0.3 < rises_stop_at(varying)


def test_the_aim_is_higher_for_an_insulin_that_peaks_when_nobody_reads():
    flat, peaked = (rises_stop_at(diary(30, 11.0, name, hour=7.5)) for name in ("degludec", "nph"))
    assert flat + 0.3 < peaked
    assert rises_stop_at(diary(30, 11.0, "nph")) < peaked
    assert rises_stop_at(diary(30, 11.0, "nph")) < rises_stop_at(diary(21, 11.0, "NovoMix 30"))


def test_a_higher_target_is_the_aim_itself_and_a_lower_one_lowers_it():
    assert rises_stop_at(diary(30), target_mmol_l=9) == pytest.approx(9.6, abs=0.15)
    assert rises_stop_at(diary(30), target_mmol_l=5) < rises_stop_at(diary(30)) - 0.5


@pytest.mark.parametrize("true_dose_u", [24, 60])
def test_no_row_oversteps_a_planted_need(true_dose_u):
    def dose_u(mmol_l):
        return true_dose_u * np.log(12 / mmol_l) / np.log(12 / 5.8)

    record = titrated(true_dose_u=true_dose_u)
    rows = rises(record)
    assert all(change_u <= dose_u(5.8) - dose_u(level) for level, change_u in rows.items())
    assert rows[min(rows)] == 1 < rows[max(rows)]
    assert answer(record).estimate_u_per_day == pytest.approx(true_dose_u, rel=0.25)


def planted_steps(record, u_per_mmol_l, best_u=0.0, seen=False, aim=6.0, **prescribed):
    """For a straight response from 12 mmol/L without insulin."""
    response = SimpleNamespace(
        acting_u=lambda levels: [u_per_mmol_l * (12 - level) for level in levels],
        **{
            "aim_mmol_l": aim,
            "is_short_of_target": aim > 6.4,
            "fasting_hour": 7,
            "at_fasting": 1.0,
        },
        **{"best_u": best_u, "median_u": 99.0, "most_u": 99.0, "lows_are_seen": seen},
    )
    now = situation(record, **prescribed)
    return Steps(now, now.injections[-1], response)


def planted_rises(record, u_per_mmol_l):
    usual_u = situation(record).usual_u
    rows = planted_steps(record, u_per_mmol_l).table(usual_u, 2 * usual_u, usual_u).rows
    assert rows[-1].below_mmol_l
    return {row.above_mmol_l: row.change_u for row in reversed(rows[:-1])}


@pytest.mark.parametrize(("insulin", "pen_step_u"), [("glargine", 1), ("Toujeo Max", 2)])
def test_a_rise_is_no_larger_a_share_of_the_dose_than_its_readings_are_above_the_aim(
    insulin, pen_step_u
):
    level, change_u = list(planted_rises(diary(8, insulin=insulin), 50).items())[1]
    assert 0 <= change_u - 8 * (level / 6 - 1) < pen_step_u


def test_a_slow_insulin_takes_a_smaller_share_of_the_way_at_each_step():
    level, change_u = max(planted_rises(weekly(560), 2).items())
    assert 0.15 < change_u / (7 * 2 * (level - 6)) < 0.5


def test_an_insulin_that_acts_less_when_glucose_is_read_takes_larger_steps():
    spent, acting = (
        max(planted_rises(diary(60, insulin="nph", hour=h), 1.5).values()) for h in (7.5, 22)
    )
    assert spent > acting


def test_the_least_first_dose_goes_by_weight_and_need():
    record = diary([0] * 3)
    assert planted_steps(record, 5, weight_kg=100).wanted_u == pytest.approx(10)
    assert planted_steps(record, 1, weight_kg=100).wanted_u == pytest.approx(6)
    assert planted_steps(pump_record(72, 0, 0.15), 5, best_u=3, weight_kg=100).wanted_u == 3


def test_a_first_dose_is_large_enough_to_show_an_effect_but_only_where_it_is_needed():
    assert 10 <= answer(diary([0] * 3, 9.0), weight_kg=100).start_u_per_day <= 20
    assert answer(diary([0] * 3, 9.0, "icodec")).injections[0].units >= 50
    small_need = pump_record(72, 0, 0.15, untreated=8, true_dose_u=5)
    assert answer(small_need, weight_kg=120).start_u_per_day < 8  # and not 0.1 U/kg


def test_two_first_injections_share_the_dose():
    record = replace(pump_record(), long_acting_insulin="degludec")
    once, twice = (answer(record, inject_at=times) for times in (["20:00"], ["08:00", "20:00"]))
    assert twice.start_u_per_day == pytest.approx(once.start_u_per_day, abs=3)


def test_at_the_target_the_sheet_leaves_a_little_room():
    for record in (diary(40, 5.6, days=40), diary(40, 5.6, "Toujeo Max", days=40)):
        (table,) = answer(record).sheet.tables
        assert table.start_u == 40 < table.most_u <= 50


@pytest.mark.parametrize(
    ("aim", "lowest", "seen", "rises"),
    [
        (7, 6.9, False, False),
        (7, 7.0, False, True),
        (7, 6.9, True, True),
        (6, 5.9, False, True),
        (8, 7.2, False, True),
        (8, 7.1, False, False),
    ],
)
def test_where_lows_may_go_unseen_one_good_reading_holds_the_next_dose(aim, lowest, seen, rises):
    record = diary(30, [10.0] * 13 + [lowest, 10.0])
    assert (planted_steps(record, 5, seen=seen, aim=aim).wanted_u > 30) == rises
