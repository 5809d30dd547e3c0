"""What `forecast` and `backtest` answer."""

from typing import TYPE_CHECKING

from dosefit.results import Frozen, Result

if TYPE_CHECKING:
    import pandas as pd


class ForecastPoint(Frozen):
    """The three parts add up to the change since the last reading."""

    minutes: int
    glucose_mmol_l: float
    low: float
    high: float
    """With `low`, the 90 % band."""
    p_low: float
    """The chance of a reading under 3.9 mmol/L at any time within `minutes`."""
    p_high: float
    """The same for a reading over 10 mmol/L."""
    insulin_mmol_l: float
    carbs_mmol_l: float
    drift_mmol_l: float


class Reading(Frozen):
    minutes: float
    """From the origin, so 0 or less."""
    glucose_mmol_l: float


class ForecastResult(Result):
    origin: str
    """The time of the last reading."""
    last_glucose_mmol_l: float
    bolus_u: float
    carbs_g: float
    forecast: tuple[ForecastPoint, ...]
    without_what_if: tuple[ForecastPoint, ...] | None
    """The forecast without `bolus_u` and `carbs_g`, if either is given."""
    recent: tuple[Reading, ...]
    personal_forecast: bool
    personal_curves: bool
    notes: tuple[str, ...]

    def to_frame(self) -> "pd.DataFrame":
        return _frame(self.forecast)


class Accuracy(Frozen):
    method: str
    minutes: int
    pairs: int
    rmse_mmol_l: float
    mae_mmol_l: float
    zone_percent: dict[str, float]
    """The share of the pairs in each zone of the Clarke error grid, A to E."""


class Band(Frozen):
    minutes: int
    coverage_percent: float
    width_mmol_l: float


class Pairs(Frozen):
    """An even sample of dosefit's forecasts with their outcomes, for drawing the error grid."""

    minutes: int
    measured_mmol_l: tuple[float, ...]
    forecast_mmol_l: tuple[float, ...]
    zones: str
    """One letter for each pair."""


class Alarm(Frozen):
    """What one alarm threshold achieves."""

    threshold: float
    """For dosefit a `p_low` to reach; for a baseline, a forecast in mmol/L to fall to."""
    caught: int
    false_alarms_per_day: float
    median_warning_min: float | None


class Warnings(Frozen):
    """How well one method's forecast for one horizon warns of lows."""

    method: str
    minutes: int
    auc: float | None
    """The chance that a reading before a low is ranked above one before none."""
    at_one_a_day: Alarm | None
    """The threshold that catches most with at most one false alarm a day."""
    trade_off: tuple[Alarm, ...]


class CalibrationBin(Frozen):
    minutes: int
    forecasts: int
    mean_p_low: float
    observed_share: float


class BacktestResult(Result):
    train_until: str
    origins: int
    days: float
    """Of sensor wear in the test period."""
    personal_forecast: bool
    accuracy: tuple[Accuracy, ...]
    bands: tuple[Band, ...]
    pairs: tuple[Pairs, ...]
    low_events: int
    warnings: tuple[Warnings, ...]
    calibration: tuple[CalibrationBin, ...]

    def to_frame(self) -> "pd.DataFrame":
        """The errors, a row for each method and horizon."""
        return _frame(self.accuracy)

    def warnings_frame(self) -> "pd.DataFrame":
        return _frame(self.warnings, "trade_off")

    def calibration_frame(self) -> "pd.DataFrame":
        return _frame(self.calibration)


def _frame(rows: tuple[Frozen, ...], *left_out: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.json_normalize([row.model_dump(exclude=set(left_out)) for row in rows])
