"""From the posterior to an aim and to steps, by comparisons that hold whatever the tuning."""

from dataclasses import replace

import numpy as np
import pytest
from dosing.cases import (
    answer,
    diary,
    pump_record,
    settles_at,
    weekly,
    with_sensor,
)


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
    watched, unwatched = with_sensor(diary(30), 9.0), diary(30, 9.0)
    assert 6.3 < rises_stop_at(watched) < 6.8 < rises_stop_at(unwatched) < 8
    assert not any("short of the target" in note for note in answer(watched).warnings)
    assert any("finger-sticks do not show" in note for note in answer(unwatched).warnings)


def test_the_aim_is_higher_for_days_that_dip_or_vary_and_for_a_short_watch():
    def dipping(mmol_l, days=13):
        dips = [(n, 16, 120, mmol_l + n / 100) for n in range(1, days + 1)]
        return with_sensor(diary(30), 9.0, dips, days=days)

    assert rises_stop_at(dipping(8)) < rises_stop_at(dipping(5.2)) < rises_stop_at(dipping(5.2, 2))
    assert any("much lower at other hours" in note for note in answer(dipping(4.5)).warnings)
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


def test_a_rise_is_no_larger_a_share_of_the_dose_than_its_readings_are_above_the_target():
    for record in (diary(8, 15.0), diary(12, 15.0, "Tresiba U200")):
        (table,) = answer(record).sheet.tables
        for level, change_u in rises(record).items():
            assert change_u <= table.start_u * (level / 5.8 - 1) + table.pen_step_u


def test_a_weekly_insulin_takes_a_smaller_share_of_the_way_at_each_step():
    def share(record, days):
        (table,) = answer(record).sheet.tables
        return list(rises(record).values())[1] / days / (table.start_u / days)

    assert share(weekly(280, 7.6), 7) < share(diary(40, 7.6, days=28), 1)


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
