import numpy as np
import pytest

from dosefit.record import Series
from dosefit.record.metrics import cgm_metrics, events


def readings(mg_dl, every_min=5.0):
    return Series(every_min * np.arange(len(mg_dl)), np.array(mg_dl) / 18.016)


def test_ranges_include_their_ends_in_both_units():
    in_mg_dl = readings([53, 54, 69, 70, 140, 141, 180, 181, 250, 251])
    in_mmol_l = Series(in_mg_dl.t_min, np.array([2.9, 3, 3.8, 3.9, 7.8, 7.9, 10, 10.1, 13.9, 14]))
    for m in map(cgm_metrics, (in_mg_dl, in_mmol_l)):
        shares = m.very_low_percent, m.low_percent, m.tight_range_percent, m.in_range_percent
        assert (*shares, m.high_percent, m.very_high_percent) == pytest.approx(
            (10, 30, 20, 40, 30, 10)
        )


def test_indices_at_known_values():
    m = cgm_metrics(readings([150] * 9 + [200]))
    assert (m.gmi_percent, m.gri, m.cv_percent) == pytest.approx((7.0176, 8, 10.2), abs=1e-3)
    # The risk function is built to reach 100 at 20 and at 600 mg/dL.
    extremes = cgm_metrics(readings([20, 600]))
    assert (extremes.lbgi, extremes.hbgi) == pytest.approx((50, 50), abs=0.1)


@pytest.mark.parametrize(
    ("pattern", "spans_min"),
    [
        (".LL.", []),
        (".LLL.", [(5, 20)]),
        ("LLL..L...", [(0, 30)]),
        ("LLL...LLL", [(0, 15), (30, 45)]),
        ("LL.LL.LL", []),
    ],
)
def test_an_event_takes_15_minutes_to_start_and_to_end(pattern, spans_min):
    found = events(readings([60 if mark == "L" else 100 for mark in pattern]))
    assert list(zip(found.start_min, found.end_min, strict=True)) == spans_min


def test_a_long_gap_ends_an_event_and_is_not_covered():
    t_min = np.append(np.arange(0, 151, 5.0), np.arange(250, 301, 5.0))
    m = cgm_metrics(Series(t_min, np.full(len(t_min), 3.5)))
    assert (m.low_events, m.extended_low_events, m.very_low_events) == (2, 1, 0)
    assert m.coverage_percent == pytest.approx(100 * 205 / 300)


@pytest.mark.parametrize(
    ("runs", "count"),
    [
        ([(300, 85)], 0),
        ([(300, 90)], 1),
        ([(300, 45), (200, 30), (300, 45)], 1),
        ([(300, 45), (200, 35), (300, 45)], 0),
        ([(300, 150), (200, 180), (300, 150)], 1),
        ([(300, 150), (180, 10), (300, 150)], 1),
        ([(300, 150), (180, 15), (300, 150)], 2),
        ([(300, 150), (180, 15), (300, 30)], 1),
    ],
)
def test_an_extended_high_is_90_of_120_minutes_over_250_and_ends_at_180(runs, count):
    mg_dl = [value for value, minutes in [(100, 30), *runs, (100, 30)] for _ in range(minutes // 5)]
    assert cgm_metrics(readings(mg_dl)).extended_high_events == count


def test_shares_are_of_time_whatever_the_sensors_interval():
    t_min = np.concatenate([np.arange(0, 600, 15.0), np.arange(600, 2400, 1.0)])
    m = cgm_metrics(Series(t_min, np.where(t_min < 600, 3.0, 7.0)))
    assert (m.low_percent, m.mean_mmol_l, m.coverage_percent) == pytest.approx((25, 6, 100), 0.01)
