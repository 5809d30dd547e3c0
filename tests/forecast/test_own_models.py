import numpy as np
import pytest

from dosefit import InputError, backtest
from dosefit.forecast import backtest_predictions, write_predictions


@pytest.fixture(scope="module")
def short(record):
    return record.until(record.span_min[0] + 1440)


@pytest.fixture(scope="module")
def rows(short):
    return backtest_predictions(short, horizons=[20, 30]).to_frame()


def errors(result, method):
    return {a.minutes: (a.pairs, a.rmse_mmol_l) for a in result.accuracy if a.method == method}


class LastReading:
    def fit(self, record):
        self.trained_until_min = record.span_min[1]

    def predict(self, record, minutes):
        assert self.trained_until_min < record.span_min[1]
        last = np.full(len(minutes), record.sensor_mmol_l().values[-1])
        return {"glucose_mmol_l": last, "low": last - 99, "high": last + 99}


def test_an_own_model_sees_only_the_past_and_is_scored_like_a_baseline(short):
    models = {"class": LastReading, "function": lambda r, _: r.sensor_mmol_l().values[-1]}
    result = backtest(short, models=models, horizons=[25, 60])
    expected = {minutes: errors(result, "persistence")[minutes] for minutes in (25, 60)}
    assert errors(result, "class") == errors(result, "function") == expected
    assert [(b.method, b.coverage_percent) for b in result.own_bands] == [("class", 100)] * 2


def test_predictions_carry_the_outcome_and_the_baselines(short, rows):
    result, at_20 = backtest(short, horizons=[20]), rows[rows.minutes == 20]
    for method, column in ("dosefit", "glucose_mmol_l"), ("ridge", "ridge_mmol_l"):
        rmse = np.sqrt(((at_20[column] - at_20.measured_mmol_l) ** 2).mean())
        assert rmse == pytest.approx(errors(result, method)[20][1], abs=1e-4)
    np.testing.assert_allclose(at_20.measured_mmol_l[:-4], at_20.persistence_mmol_l[4:])


def test_a_file_of_predictions_is_scored_on_the_pairs_that_it_has(short, tmp_path):
    write_predictions([backtest_predictions(short)], path := tmp_path / "theirs.csv")
    lines = path.read_text().splitlines()
    path.write_text("\r\n".join([lines[0], *lines[21:61], *lines[81:101]]), encoding="utf-8-sig")
    result = backtest(short, models={"theirs": path})
    assert result.train_until == lines[21].split(",")[1]
    for minutes in 30, 60:
        assert errors(result, "theirs")[minutes] == pytest.approx(
            errors(result, "dosefit")[minutes], abs=1e-4
        )
        assert errors(result, "linear")[minutes][0] == 30


def test_predictions_may_be_in_mg_dl(short, rows):
    theirs = rows[["origin", "minutes"]].assign(glucose_mg_dl=18.016 * rows.linear_mmol_l)
    result = backtest(short, models={"theirs": theirs})
    assert errors(result, "theirs")[30] == pytest.approx(errors(result, "linear")[30], abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="minutes"), "needs the columns"),
        (lambda t: t.assign(glucose_mmol_l=120), "mg/dL"),
        (lambda t: t.assign(glucose_mmol_l="high"), "cannot be used"),
        (lambda t: t.assign(glucose_mmol_l=np.inf), "infinite"),
        (lambda t: t.assign(minutes=30), "two rows"),
        (lambda t: t.assign(minutes=500), "5 to 240"),
        (lambda t: t.assign(p_low=40), "0 to 1"),
        (lambda t: t.assign(source="another"), "no row whose source"),
        (lambda t: t.assign(origin="2001-01-01"), "No origin"),
        (lambda t: t.assign(origin=None), "is no time"),
        (lambda t: lambda record, minutes: [1, 2, 3], "each of the 2 horizons"),
        (lambda t: 7, "no function"),
    ],
)
def test_unusable_forecasts_are_refused_with_their_cause(short, rows, change, message):
    with pytest.raises(InputError, match=message):
        backtest(short, models={"theirs": change(rows)})
