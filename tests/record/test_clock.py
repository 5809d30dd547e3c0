from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.readers.options import named_zone
from dosefit.record import Clock
from dosefit.record.clock import clock_difference, clock_time, minute_of_day

ZONES = ["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Africa/Cairo", "Etc/GMT+5"]
BERLIN = named_zone("Europe/Berlin")
BACK_MIN = datetime(2024, 10, 27, 1, tzinfo=UTC).timestamp() / 60


@given(st.sampled_from(ZONES), st.integers(20_000_000, 35_000_000))
def test_local_time_agrees_with_zoneinfo(name, t_min):
    clock, theirs = named_zone(name), datetime.fromtimestamp(60 * t_min, ZoneInfo(name))
    assert clock.to_datetime(t_min).isoformat() == theirs.isoformat()
    assert clock.to_minutes(theirs) == t_min
    assert clock.minute_of_day(np.array([t_min])) == 60 * theirs.hour + theirs.minute


@pytest.mark.parametrize("order", ["oldest first", "newest first", "by the clock"])
def test_the_repeated_hour_is_told_apart(order):
    t_min = BACK_MIN + np.arange(-120, 120, 15.0)
    if order == "newest first":
        t_min = t_min[::-1]
    if order == "by the clock":
        t_min = t_min[BERLIN.wall_min(t_min).argsort(kind="stable")]
    assert BERLIN.from_wall(BERLIN.wall_min(t_min)).tolist() == t_min.tolist()


def test_a_part_of_a_clock_keeps_its_changes():
    part = BERLIN.during(BACK_MIN - 10, BACK_MIN + 10).offsets_min
    assert (part.t_min.tolist(), part.values.tolist()) == ([BACK_MIN - 10, BACK_MIN], [120, 60])


def test_without_a_zone_times_stay_as_written():
    moment = datetime(2024, 5, 14, 7, 30, 15)
    assert Clock().to_datetime(Clock().to_minutes(moment)) == moment


@pytest.mark.parametrize(("typed", "minute"), [("7:05", 425), ("23:59", 1439), (time(22), 1320)])
def test_a_time_of_day_is_read_and_written_back(typed, minute):
    assert minute_of_day(typed) == minute
    assert time.fromisoformat(clock_time(typed)) == time(*divmod(minute, 60))


@pytest.mark.parametrize("typed", ["24:00", "7:5", "07:60", "7", "", 700, "07:00 pm"])
def test_what_is_no_time_of_day_is_refused(typed):
    with pytest.raises(ValueError, match="no time of day"):
        minute_of_day(typed)


def test_times_of_day_differ_by_the_shorter_way_round():
    assert clock_difference(30.0, 1410.0) == 60
    assert clock_difference(np.array([23.0, 1.0]), 2, 24).tolist() == [-3, -1]
