import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from settings.planted import START_MIN, glucose_change, person

from dosefit import InputError, NoAnswerError, Record, read, replay_therapy
from dosefit.record import Boluses, Series
from dosefit.replay import Replayer

RECORD = person(0.9)
DAY, FIRST = "2024-01-11", 10 * 288
T_MIN = RECORD.glucose_mmol_l.t_min
TODAY = np.arange(len(T_MIN)) // 288 == 10
BOLUS_U = np.bincount(T_MIN.searchsorted(RECORD.bolus_u.t_min), RECORD.bolus_u.values, len(T_MIN))
LUNCH = RECORD.bolus_u[31:32]
LUNCH_TIME = RECORD.clock.to_datetime(LUNCH.t_min[0])


@pytest.fixture(scope="module")
def replay():
    return Replayer(RECORD).replay


def changes(result):
    """Of the trace, and of its band's edges."""
    points = np.array([(p.observed_mmol_l, p.glucose_mmol_l, p.low, p.high) for p in result.trace])
    return points.T[1:] - points[:, 0]


def at(hour):
    return 1.0 * (np.arange(len(T_MIN)) == FIRST + 12 * hour)


def test_with_no_change_the_replay_is_the_record(replay):
    result = replay(DAY, DAY)
    assert [p.observed_mmol_l for p in result.trace] == RECORD.glucose_mmol_l.values[
        FIRST:
    ].tolist()
    assert result.trace[0].time == datetime(2024, 1, 11)
    assert not changes(result).any()
    assert (result.replayed, result.alerts) == (result.observed, ())


@pytest.mark.parametrize(
    ("options", "insulin_u", "carbs_g"),
    [
        ({"basal_factor": 0.8}, -0.2 * 0.9 / 12 * TODAY, 0 * TODAY),
        ({"bolus_factor": 1.15}, 0.15 * BOLUS_U * TODAY, 0 * TODAY),
        ({"bolus": {"15:00": 1}}, at(15), 0 * TODAY),
        ({"carbs": ["2024-01-11T15:00=20"]}, 0 * TODAY, 20 * at(15)),
    ],
    ids=["basal", "boluses", "a bolus", "food"],
)
def test_the_change_is_near_the_planted_one_and_inside_the_band(
    replay, options, insulin_u, carbs_g
):
    result = replay(DAY, DAY, **options)
    truth, (change, low, high) = glucose_change(insulin_u, carbs_g)[FIRST:], changes(result)
    assert np.linalg.norm(change - truth) < 0.35 * np.linalg.norm(truth)
    assert ((low <= truth) & (truth <= high))[abs(truth) > 0.1].mean() > 0.75
    assert np.linalg.norm(high - low) < 2 * np.linalg.norm(truth)
    assert result.insulin_change_u == pytest.approx(insulin_u.sum(), abs=0.01)


def test_a_bolus_that_is_taken_away_and_put_back_changes_nothing(replay):
    dose_u = LUNCH.values[0]
    result = replay(DAY, bolus=[(LUNCH_TIME, -dose_u), (LUNCH_TIME, dose_u)])
    assert abs(changes(result)).max() < 1e-6


def test_a_later_bolus_gives_a_higher_peak_and_no_more_insulin(replay):
    result = replay(DAY, bolus={LUNCH_TIME: -LUNCH.values[0], "14:30": LUNCH.values[0]})
    change = changes(result)[0]
    assert change.max() > 1.5
    assert change.argmax() < change.argmin()
    assert result.insulin_change_u == 0
    assert result.end == datetime(2024, 1, 11, 20, 30)


def test_nothing_moves_before_the_change_and_it_wears_off(replay):
    result = replay(DAY, DAY, bolus={"15:00": 1})
    assert abs(changes(result)[:, : 15 * 12]).max() < 0.1
    assert abs(changes(result)[:, -288:]).max() < 0.05


def test_a_new_low_is_announced_and_glucose_stays_positive(replay):
    result = replay(DAY, DAY, bolus={"03:00": 15})
    assert "serious low" in result.alerts[0].message
    assert min(point.low for point in result.trace) > 1
    assert result.replayed.low_percent > result.observed.low_percent + 10


def test_stopping_insulin_never_warns_of_a_low(replay):
    result = replay("2023-06-01", basal_factor=0, bolus_factor=0)
    assert result.start == datetime(2024, 1, 1)
    assert [alert.code for alert in result.alerts] == ["no_basal_insulin"]
    assert changes(result)[1].min() > -0.01
    assert max(point.high for point in result.trace) <= 33.3


def test_a_bolus_whose_effect_falls_after_the_last_reading_is_not_called_harmless(replay):
    assert "Readings are missing" in replay("2024-01-14", bolus={"23:00": 5}).alerts[-1].message
    assert replay("2024-01-14", bolus={"19:00": 0.1}).alerts == ()


def test_the_band_widens_beyond_what_the_person_has_tried(replay):
    def width(result):
        change, _, high = changes(result)
        return np.linalg.norm(high - change) / np.linalg.norm(change)

    near, far = (replay(DAY, DAY, bolus_factor=f, basal_factor=f) for f in (0.97, 0.2))
    assert width(far) > 1.3 * width(near)
    assert ["beyond" in " ".join(result.notes) for result in (near, far)] == [False, True]


def test_the_band_widens_where_the_record_says_little(replay):
    unsized = replace(RECORD, carbs_g=Series(RECORD.carbs_g.t_min, np.nan * RECORD.carbs_g.values))
    known, guessed = (run(DAY, carbs={"15:00": 20}) for run in (replay, Replayer(unsized).replay))
    widths = [np.ptp(changes(r)[1:], axis=0).max() / changes(r)[0].max() for r in (known, guessed)]
    assert widths[1] > 1.3 * widths[0]
    assert any("a guess" in note for note in guessed.notes)


def test_a_mistyped_bolus_is_kept_from_the_fit_but_can_be_taken_away():
    values = np.where(RECORD.bolus_u.t_min == LUNCH.t_min, 40, RECORD.bolus_u.values)
    record = replace(RECORD, bolus_u=Boluses.at_once(RECORD.bolus_u.t_min, values))
    assert changes(replay_therapy(record, DAY, bolus={LUNCH_TIME: -36}))[0].max() > 5


def test_on_pens_the_factor_scales_the_injections_of_the_period():
    replay = Replayer(person(pen=True)).replay
    result = replay(DAY, DAY, basal_factor=0.75)
    change = changes(result)[0]
    assert result.insulin_change_u == -6
    assert abs(change[: 22 * 12]).max() < 0.01 < 0.3 < change[36 * 12]
    with pytest.raises(NoAnswerError, match="before the injection"):
        replay(DAY, "12:00", basal_factor=0.75)


def test_a_gap_in_the_readings_has_no_points():
    kept = abs(T_MIN - (START_MIN + 10.5 * 1440)) > 180
    record = replace(RECORD, glucose_mmol_l=RECORD.glucose_mmol_l[kept])
    assert len(replay_therapy(record, DAY, basal_factor=0.8).trace) == kept[FIRST:].sum()


@pytest.mark.parametrize(
    ("period", "options", "says"),
    [
        (["yesterday"], {}, "`start`"),
        (["2025-01-01"], {}, "runs from 2024-01-01"),
        ([DAY, "2024-01-10"], {}, "later than `start`"),
        ([DAY], {"basal_factor": 80}, "0 to 3"),
        ([DAY], {"bolus_factor": float("nan")}, "0 to 3"),
        ([DAY], {"bolus": ["15:00"]}, "TIME=U"),
        ([DAY], {"bolus": {"15:00": 101}}, "-100 to 100"),
        ([DAY], {"bolus": {"03:00": -2}}, "only 0 is logged"),
        ([DAY], {"carbs": {LUNCH_TIME: -200}}, "Nearest"),
        ([DAY, DAY], {"carbs": {"2024-01-13T12:00": 20}}, "outside the period"),
    ],
)
def test_bad_requests_name_their_cause(replay, period, options, says):
    with pytest.raises(InputError, match=says):
        replay(*period, **options)


def test_a_factor_whose_effect_lies_past_the_last_reading_does_not_look_calm(replay):
    assert "Readings are missing" in replay("2024-01-14T23:00", basal_factor=3).alerts[-1].message
    assert not replay("2024-01-14T12:00", basal_factor=0.9).alerts


def test_a_time_of_day_is_the_person_s_own_across_a_clock_change():
    frame = person(days=4).to_frame()
    utc = frame["time"].dt.tz_localize("UTC") + np.timedelta64(88, "D")
    record = Record.from_frame(frame.assign(time=utc.dt.tz_convert("Europe/Berlin")))
    result = replay_therapy(record, "2024-03-30T12:00+01:00", bolus={"08:00": 1})
    assert result.bolus_changes[0].time.isoformat() == "2024-03-31T08:00:00+02:00"


def test_a_start_at_the_end_of_the_calendar_is_refused(replay):
    with pytest.raises(InputError, match="within the record"):
        replay("9999-12-31T23:00", bolus={"01:00": 1})


def ketones(result):
    message = "".join(a.message for a in result.alerts if a.code == "no_basal_insulin")
    assert not message or "ketones" in message
    return message


def test_hours_without_the_pumps_basal_name_ketones(replay):
    message = ketones(replay(f"{DAY}T02:00", "05:00", basal_factor=0))
    assert "no basal insulin for 3 hours from 2024-01-11 02:00" in message
    assert "hardly any" in ketones(replay(DAY, DAY, basal_factor=0.2))
    assert ketones(replay("2024-01-14T23:30", basal_factor=0))
    assert not ketones(replay(f"{DAY}T02:00", "03:00", basal_factor=0))
    assert not ketones(replay(DAY, DAY, basal_factor=0.5))


@pytest.mark.parametrize(("rate", "factor"), [(np.nan, 0), (0, 1)], ids=["unknown", "stopped"])
def test_a_stop_counts_where_basal_is_unknown_and_where_the_record_has_it(rate, factor):
    rates = Series(T_MIN, np.where(TODAY & (T_MIN % 1440 < 300), rate, 0.9))
    replay = Replayer(replace(RECORD, basal_u_per_h=rates)).replay
    assert ketones(replay(DAY, "04:00", basal_factor=factor))
    assert not ketones(replay(f"{DAY}T12:00", DAY))


@pytest.mark.parametrize("logged", [14, 5])
def test_a_long_acting_dose_that_is_taken_away_names_ketones(logged):
    record = person(pen=True)
    replay = Replayer(replace(record, long_acting_u=record.long_acting_u[:logged])).replay
    assert "2024-01-11 22:00 is 0 U" in ketones(replay(f"{DAY}T21:30", "22:30", basal_factor=0))
    assert not ketones(replay(DAY, DAY, basal_factor=0.7))


def test_an_excluded_day_is_not_learned_from_and_can_be_replayed():
    ill = Series(T_MIN, np.where(TODAY, 2, 1) * RECORD.glucose_mmol_l.values)
    well, unwell = (
        Replayer(record.window(exclude=[DAY])).replay
        for record in (RECORD, replace(RECORD, glucose_mmol_l=ill))
    )
    later = (replay("2024-01-13", bolus={"15:00": 1}) for replay in (well, unwell))
    np.testing.assert_allclose(*map(changes, later), atol=1e-6)
    result = unwell(DAY, DAY, bolus={"15:00": 1})
    assert result.trace[0].observed_mmol_l == ill.values[FIRST]
    assert changes(result)[0].min() < -1
    assert (result.days_learned_from, result.excluded_days) == (pytest.approx(13, abs=0.1), (DAY,))


def test_a_pump_users_injections_on_other_days_do_not_hide_a_stop():
    doses = Series(START_MIN + 1440 * np.array([5.0, 13]), np.full(2, 20.0))
    assert ketones(replay_therapy(replace(RECORD, long_acting_u=doses), DAY, DAY, basal_factor=0))


def test_a_change_of_insulin_whose_strength_is_mostly_the_priors_is_an_alert():
    tied = Boluses.at_once(RECORD.carbs_g.t_min, RECORD.carbs_g.values / 16)
    replay = Replayer(replace(RECORD, bolus_u=tied)).replay
    assert [alert.code for alert in replay(DAY, DAY, bolus_factor=0.9).alerts] == ["mostly_prior"]
    assert not replay(DAY, carbs={"15:00": 10}).alerts


def test_a_stop_that_cannot_be_replayed_still_names_ketones():
    refusal = replay_therapy(replace(RECORD, basal_u_per_h=Series()), DAY, basal_factor=0)
    assert re.search(r"no pump basal.*ketones", refusal.message)


def test_until_ends_the_trace_and_changes_nothing_before_it():
    replayer = Replayer(read(Path(__file__).parents[2] / "examples/type1-pump.csv"))
    whole, day = (
        replayer.replay("2025-01-09", "2025-01-09", basal_factor=0.8, until=until)
        for until in (None, "2025-01-09")
    )
    assert day.trace[-1].time.day == 9 < whole.trace[-1].time.day
    expected = [point.glucose_mmol_l for point in whole.trace[: len(day.trace)]]
    assert [point.glucose_mmol_l for point in day.trace] == pytest.approx(expected)
    with pytest.raises(InputError, match="before the first reading"):
        replayer.replay("2025-01-09", until="2020-01-01")
