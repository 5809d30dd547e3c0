from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import train_forecaster
from hypothesis import given
from hypothesis import strategies as st

from dosefit import Record, backtest
from dosefit.forecast import BacktestResult, backtest_predictions
from dosefit.forecast.history import later_glucose, since
from dosefit.forecast.networks.features import MEMORY_MIN, features
from dosefit.forecast.networks.network import TrainingSchedule
from dosefit.forecast.networks.outputs import HORIZONS_MIN
from dosefit.forecast.scoring.baselines import baselines
from dosefit.forecast.scoring.scores import ZONES, LowEvents, clarke_zones
from dosefit.record import Boluses, Series


def ragged_record(seed, days):
    """Uneven readings, gaps, extended boluses, unsized meals and a pump that starts late."""
    rng = np.random.default_rng(seed)

    def times(count, first_day=0):
        return 29_000_000 + np.sort(rng.uniform(first_day, days, count)) * 1440

    t_min = times(100 * days)
    return Record(
        glucose_mmol_l=Series(t_min, 8 + 4 * np.sin(t_min / 70) + rng.normal(0, 0.2, len(t_min))),
        bolus_u=Boluses(times(40), rng.uniform(0, 9, 40), rng.choice([0.0, 120], 40)),
        carbs_g=Series(times(30), rng.choice([20, 70, np.nan], 30)),
        basal_u_per_h=Series(times(50, days / 2), rng.choice([0, 1, 2, np.nan], 50)),
    )


@given(seed=st.integers(0, 99), last=st.integers(0, 3499))
def test_inputs_use_nothing_later_than_the_origin_or_older_than_the_memory(seed, last):
    record = ragged_record(seed, 35)
    t_min = record.glucose_mmol_l.t_min
    known = since(record, t_min[last] - MEMORY_MIN).until(t_min[last])
    among_others = features(record, t_min[[0, last, -1]]).values[1]
    assert np.isfinite(among_others).all()
    np.testing.assert_allclose(features(known, t_min[[last]]).values[0], among_others, atol=1e-6)


@pytest.mark.parametrize("kept", [1, 37, 150])
def test_cutting_off_later_data_changes_no_earlier_forecast(kept):
    record = ragged_record(0, 6)
    t_min = record.glucose_mmol_l.t_min[400:]
    split = record.clock.to_datetime(t_min[0] - 0.01)
    cut = record.until(t_min[kept - 1])
    whole, part = backtest_predictions(record, split), backtest_predictions(cut, split)
    assert whole.personal
    np.testing.assert_allclose(np.array(whole.outlook)[:, :kept], part.outlook, atol=1e-8)
    others = baselines(record, t_min, HORIZONS_MIN)
    for name, forecast in baselines(cut, t_min[:kept], HORIZONS_MIN).items():
        np.testing.assert_allclose(others[name][:kept], forecast, atol=1e-8)
    assert part.score().origins == kept


def test_scores_match_a_join_on_measured_readings(record):
    record = replace(
        record, glucose_mmol_l=record.glucose_mmol_l[np.arange(len(record.glucose_mmol_l)) % 7 > 0]
    )
    person = backtest_predictions(record)
    result, rows = person.score(), person.to_frame().query("minutes == 60")
    measured = pd.to_numeric(record.to_frame().set_index("time").glucose_mmol_l, "coerce")
    rows["actual"] = (pd.to_datetime(rows.origin) + pd.Timedelta("1h")).map(measured)
    rows = rows.dropna()
    scores = result.to_frame().set_index(["method", "minutes"])
    assert scores.pairs["dosefit", 60] == len(rows)
    rmse = ((rows.actual - rows.glucose_mmol_l) ** 2).mean() ** 0.5
    assert scores.rmse_mmol_l["dosefit", 60] == pytest.approx(rmse, abs=1e-4)
    assert rmse < 0.8 * scores.rmse_mmol_l["persistence", 60]
    inside = 100 * rows.actual.between(rows.low, rows.high).mean()
    assert result.bands[3].coverage_percent == pytest.approx(inside, abs=0.3)
    assert BacktestResult.model_validate_json(result.model_dump_json()) == result
    assert len(result.warnings_frame()) == 8


def test_baselines_are_exact_on_what_they_model():
    t_min, horizons = np.arange(0.0, 5000, 5), np.array([30.0, 60])
    line = baselines(Record(glucose_mmol_l=Series(t_min, 4 + t_min / 500)), t_min[700:], horizons)
    np.testing.assert_allclose(line["linear"], 4 + (t_min[700:, None] + horizons) / 500)
    np.testing.assert_allclose(line["persistence"][:, 1], 4 + t_min[700:] / 500)
    wave = Record(glucose_mmol_l=Series(t_min, 8 + np.sin(t_min / 40)))
    expected = 8 + np.sin((t_min[700:, None] + horizons) / 40)
    np.testing.assert_allclose(baselines(wave, t_min[700:], horizons)["ridge"], expected, atol=0.05)


def test_warnings_on_a_planted_day():
    t_min = np.arange(0.0, 1440, 5)
    glucose, risk = np.full(288, 6.0), np.zeros(288)
    glucose[100:106] = glucose[200:206] = 3.5
    risk[95:100] = 0.9  # 25 minutes ahead
    risk[198:200] = 0.9  # too late
    risk[20:32] = 0.5  # an hour in vain, so two alarms
    lows = LowEvents(Series(t_min, glucose))
    found = lows.warnings("planted", 30, risk, 1)
    assert (len(lows), lows.days) == (2, 1)
    assert found.at_one_a_day.model_dump() == {
        "threshold": 0.9,
        "caught": 1,
        "false_alarms_per_day": 0,
        "median_warning_min": 25,
    }
    in_vain = lows.warnings("planted", 30, 1.0 * (risk == 0.5), 1).trade_off[0]
    assert (in_vain.threshold, in_vain.false_alarms_per_day) == (1, 2)
    follows = lows.within(30)
    before_low, before_none = (risk[(follows == outcome) & (glucose > 4)] for outcome in (1, 0))
    assert len(before_low) == 12
    assert found.auc == pytest.approx(np.mean(np.sign(before_low[:, None] - before_none) + 1) / 2)
    assert [b.observed_share for b in lows.calibration(30, risk)][1:] == [0, 1]


@pytest.mark.parametrize(
    ("measured", "forecast", "zone"),
    [
        *[(100, 119, "A"), (45, 65, "A"), (100, 130, "B"), (200, 120, "B"), (100, 220, "C")],
        *[(170, 45, "C"), (55, 100, "D"), (300, 150, "D"), (55, 200, "E"), (250, 60, "E")],
    ],
)
def test_error_grid(measured, forecast, zone):
    assert ZONES[clarke_zones(*np.array([[measured], [forecast]]) / 18.016)[0]] == zone


def test_refusals(record):
    assert backtest(record.until(record.span_min[0] + 60)).reason == "too_little_data"
    assert backtest(record, "2100-01-01").reason == "nothing_to_test"


def test_a_population_model_learns_from_scratch(monkeypatch):
    monkeypatch.setattr(train_forecaster, "POPULATION_SCHEDULE", TrainingSchedule(300, 128, 5e-3))
    start = train_forecaster.trained([ragged_record(seed, 9) for seed in (1, 2)], members=1)
    stranger = ragged_record(3, 4)
    readings = stranger.glucose_mmol_l
    measured = later_glucose(readings, readings.t_min, HORIZONS_MIN)[:, 3]
    ours = start.outlook(stranger, readings).glucose_mmol_l[:, 3]
    assert np.nanstd(ours - measured) < 0.5 * np.nanstd(readings.values - measured)
