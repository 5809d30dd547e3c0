import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dosefit.readers.inspection import inspect_record
from dosefit.record import Boluses, Clock, GlucoseUnit, Record, Series

MIDNIGHT_MIN = 20_000 * 1440.0


def steady(days, **streams):
    t_min = MIDNIGHT_MIN + np.arange(0, days * 1440, 5.0)
    return Record(glucose_mmol_l=Series(t_min, np.full(len(t_min), 6.0)), **streams)


@pytest.fixture
def show(report):
    return lambda record: report([(record, inspect_record(record))])


def test_glucose_and_its_range_are_in_the_persons_unit(show):
    page = show(replace(steady(1), unit=GlucoseUnit.MG_DL))
    strip = page.figures["The record"]["layout"]["shapes"][0]
    assert page.trace("The record", "Sensor")["y"] == pytest.approx(108.1, abs=0.01)
    assert (strip["y0"], strip["y1"]) == pytest.approx((70, 180), abs=0.3)
    assert "mmol" not in page.text


def test_the_profile_has_planted_percentiles_on_the_persons_clock(show):
    record = steady(20, clock=Clock(Series(np.zeros(1), np.array([-300.0]))))
    t_min, values = record.glucose_mmol_l.t_min, record.glucose_mmol_l.values
    values += (t_min - MIDNIGHT_MIN) // 1440 / 10  # 6.0 to 7.9 over the days
    values[np.abs(t_min % 1440 - 17 * 60) <= 60] += 5  # noon at UTC-5
    median = show(record).trace("Daily glucose profile", "Median")
    assert median["y"][np.isin(median["x"], [3, 12, 17])] == pytest.approx([6.95, 11.95, 6.95])


def test_gaps_and_unknown_basal_are_not_drawn_over(show):
    rates = Series(MIDNIGHT_MIN + np.array([0.0, 120, 240]), np.array([1, np.nan, 2]))
    record = steady(1, basal_u_per_h=rates)
    glucose = record.glucose_mmol_l
    page = show(replace(record, glucose_mmol_l=glucose[np.abs(glucose.t_min % 1440 - 720) > 60]))
    basal = page.trace("The record", "Pump basal")
    np.testing.assert_array_equal(basal["y"], [1, 1, np.nan, 2, 2])
    assert [date[-5:] for date in basal["x"]] == ["00:00", "02:00", "02:00", "04:00", "23:55"]
    assert np.isnan(page.trace("The record", "Sensor")["y"]).sum() == 1


def test_ten_years_stay_small_and_keep_their_one_low(show):
    record = steady(3650)
    record.glucose_mmol_l.values[123_456] = 2.5
    page = show(record)
    assert np.nanmin(page.trace("Day by day", "Lowest to highest")["y"]) == 2.5
    assert len(page.html.partition("</main>")[0]) < 800_000


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.sets(st.integers(0, 60_000), max_size=4), min_size=5, max_size=5))
def test_any_sparse_record_shows_its_last_reading(show, minutes):
    minutes[0].add(30_000)
    times = [MIDNIGHT_MIN + np.array(sorted(chosen), float) for chosen in minutes]
    meter, sensor, basal, bolus, carbs = (Series(t, np.full(len(t), 5.0)) for t in times)
    record = Record(
        meter_mmol_l=meter,
        glucose_mmol_l=sensor,
        basal_u_per_h=basal,
        bolus_u=Boluses.at_once(bolus.t_min, bolus.values),
        carbs_g=carbs,
    )
    figures = show(record).figures
    plot = figures.get("Day view") or figures["The record"]
    first, last = plot["layout"]["xaxis"]["range"]
    moment = record.clock.to_datetime(record.span_min[1]).isoformat(timespec="minutes")
    assert first < moment < last
    assert any(moment in trace["x"] for trace in plot["data"])


def test_the_profile_shows_planted_shares_and_draws_each_day_with_its_gaps(show):
    record = steady(20)
    sensor = record.glucose_mmol_l
    sensor.values[:] = np.resize([2.5, *[3.5] * 2, *[6] * 10, *[12] * 4, *[22.2] * 3], len(sensor))
    page = show(record)
    assert re.findall(r"(\S+) % goal", page.text)[:5] == ["15.0", "20.0", "50.0", "10.0", "5.0"]
    assert page.text.index("Time in ranges") < page.text.index("What was read")
    last_day = sensor.t_min - (MIDNIGHT_MIN + 19 * 1440)
    page = show(replace(record, glucose_mmol_l=sensor[(last_day < 600) | (last_day >= 720)]))
    paths = re.findall(r'<path d="([^"]*)" stroke="url', page.html)
    assert [re.findall(r"m(\d+)", path) for path in paths] == [["0"]] * 13 + [["0", "125"]]
