import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit import InputError, NoAnswerError
from dosefit.readers import write_table
from dosefit.record import Boluses, Clock, Record, Series, grid

T_MIN = np.arange(0, 10 * 1440, 5.0)  # 1 to 10 January 1970
RECORD = Record(
    glucose_mmol_l=Series(T_MIN, np.where(T_MIN == 100, 3.0, 6.0)),
    basal_u_per_h=Series(np.array([2000.0, 5000, 6000, 9000]), np.array([1, np.nan, 2, 0.5])),
    bolus_u=Boluses(
        np.array([2800.0, 3000, 7000]), np.array([6.0, 2, 3]), np.array([600.0, 0, 90])
    ),
)


@pytest.mark.parametrize(
    ("options", "span_min"),
    [
        ({"since": "1970-01-03", "until": date(1970, 1, 4)}, (2880, 5755)),
        ({"since": "1970-01-03 00:05", "until": "1970-01-04T00:00"}, (2885, 4320)),
        ({"last": "2d"}, (8 * 1440, T_MIN[-1])),
        ({"last": "1 week"}, (3 * 1440, T_MIN[-1])),
        ({"last": timedelta(hours=24), "until": "1970-01-04"}, (4320, 5755)),
    ],
)
def test_the_ends_are_included_and_a_date_is_a_whole_day(options, span_min):
    assert RECORD.window(**options).span_min == span_min


def test_times_are_on_the_persons_clock_unless_they_have_an_offset():
    record = replace(RECORD, clock=Clock(Series(np.zeros(1), np.array([120.0]))))
    assert record.window("1970-01-02", "1970-01-03T00:00Z").span_min == (1320, 2880)


@given(st.integers(0, 14_000))
def test_the_insulin_delivered_within_a_window_is_unchanged(start_min):
    part = RECORD.window(since=RECORD.clock.to_datetime(start_min))
    edges_min = np.arange(start_min, 14_400, 100.0)
    for delivered_u, name in ((grid.basal_u, "basal_u_per_h"), (grid.bolus_u, "bolus_u")):
        expected = delivered_u(getattr(RECORD, name), edges_min)
        np.testing.assert_allclose(delivered_u(getattr(part, name), edges_min), expected, atol=1e-9)
        assert (getattr(part, name).t_min >= start_min).all()


def test_basal_before_the_pumps_log_stays_unknown():
    rates = RECORD.window(until="1970-01-01").basal_u_per_h
    assert np.isnan(grid.basal_u(rates, np.array([0.0, 1000]))).all()


def test_a_stray_reading_does_not_move_the_last_days():
    glucose = Series(np.append(T_MIN, 40 * 1440), np.full(len(T_MIN) + 1, 6.0))
    assert len(Record(glucose_mmol_l=glucose).window(last="2d").glucose_mmol_l) == 2 * 288 + 1


def test_the_note_counts_the_lows_that_are_left_out():
    assert "576 of 2,880 readings" in RECORD.window(last="2d").notes[0]
    assert "Low readings left out in the 14 days before it: 1." in RECORD.window(last="2d").notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"since": "3/1/1970"},
        {"until": "1970-02-30"},
        {"exclude": "1970-01-04..1970-01-02"},
        {"exclude": "1970-01-04.."},
        {"exclude": "1970-01-04T10:00"},
        {"exclude": ["1970-01-02..1970-01-03..1970-01-04"]},
        {"exclude": "Tuesday"},
        {"last": "14"},
        {"last": "0d"},
        {"last": "3m"},
        {"since": "1970-01-03", "last": "1d"},
        {"since": "1970-01-03", "until": "1970-01-02"},
    ],
)
def test_an_unclear_window_is_refused(options):
    with pytest.raises(InputError):
        RECORD.window(**options)


def test_an_empty_window_names_the_records_own_period():
    with pytest.raises(NoAnswerError, match="1970-01-01 00:00 to 1970-01-10 23:55"):
        RECORD.window(since="1971-01-01")


def test_a_command_sees_only_the_window(dosefit, tmp_path):
    write_table(RECORD, path := tmp_path / "record.csv")
    run = dosefit("inspect", path, "--since", "1970-01-08", "--json")
    assert [json.loads(run.out)[key] for key in ("readings", "bolus_u")] == [864, 0]
    assert dosefit("convert", path, "--last", "1d", "--out", tmp_path / "day.csv").status == 0
    assert len((tmp_path / "day.csv").read_text().splitlines()) < 291


@pytest.mark.parametrize(
    "exclude",
    [
        "1970-01-01..1970-01-03",
        [date(1970, 1, 3), "1970-01-01", "1970-01-02T10:00..1970-01-02T11:00", "1970-01-02"],
        [(date(1970, 1, 1), "1970-01-03")],
    ],
)
def test_excluded_days_keep_their_lows_insulin_and_food_but_teach_nothing(exclude):
    record = RECORD.window(exclude=exclude)
    assert record == RECORD
    assert record.excluded_days() == ("1970-01-01..1970-01-03",)
    later = RECORD.glucose_mmol_l[3 * 288 :]
    assert record.to_learn_from() == replace(RECORD, glucose_mmol_l=later)


def test_excluded_days_are_the_persons_own_and_hold_before_the_window_too():
    record = replace(RECORD, clock=Clock(Series(np.zeros(1), np.array([120.0]))))
    earlier = record.window(last="2d", exclude="1970-01-02").to_learn_from().with_earlier
    missing_min = np.setdiff1d(T_MIN, earlier.glucose_mmol_l.t_min)
    assert (missing_min[0], missing_min[-1]) == (1320, 2755)


def test_excluding_every_reading_is_refused():
    with pytest.raises(NoAnswerError, match="Exclude fewer days"):
        RECORD.window(last="1d", exclude="1970-01-10")


def test_a_command_names_the_days_left_out_and_a_mistyped_one(dosefit, tmp_path):
    write_table(RECORD, path := tmp_path / "record.csv")
    options = "--exclude", "1970-01-02..1970-01-03", "--exclude", "1971-01-05"
    text = dosefit("inspect", path, *options, "--report", tmp_path / "page.html").out
    assert "no reading in 1971-01-05" in text
    for shown in (text, (tmp_path / "page.html").read_text()):
        assert "Left out of what is learned: 1970-01-02 to 1970-01-03." in shown
    result = json.loads(dosefit("inspect", path, *options, "--json").out)
    assert result["excluded_days"] == ["1970-01-02..1970-01-03"]
