"""What `forecast` and `backtest` answer."""

from typing import TYPE_CHECKING, Any, Literal

from dosefit.core.results import Frozen, Result

if TYPE_CHECKING:
    import pandas as pd

PATH_TITLES = {
    "forecast": "If things go as they usually do",
    "if_no_action": "If nothing more is eaten or given",
}

OURS = "dosefit"
MAIN_HORIZONS_MIN = (30, 60)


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


class Entry(Frozen):
    minutes: float
    """From the origin."""
    kind: Literal["bolus_u", "carbs_g", "long_acting_u", "basal_u_per_h"]
    amount: float


class ForecastResult(Result):
    """The fields with defaults are empty in a result that an earlier version saved."""

    kind: Literal["forecast"] = "forecast"
    origin: str
    """The time of the last reading."""
    last_glucose_mmol_l: float
    bolus_u: float
    carbs_g: float
    basal_u_per_h: float | None = None
    basal_minutes: float | None = None
    forecast: tuple[ForecastPoint, ...]
    """If the person does what they usually do."""
    if_no_action: tuple[ForecastPoint, ...] = ()
    """With no further food or bolus, and the pump as it is."""
    more_dangerous: Literal["forecast", "if_no_action"] = "forecast"
    cause: str | None = None
    """The entries that move glucose most on that path, in words."""
    without_what_if: tuple[ForecastPoint, ...] | None
    """The forecast without the what-if, if there is one."""
    recent: tuple[Reading, ...]
    entries: tuple[Entry, ...] = ()
    """What was logged and still acts, and the changes of the basal rate."""
    personal_forecast: bool
    personal_curves: bool

    def to_frame(self, path: Literal["forecast", "if_no_action"] = "forecast") -> "pd.DataFrame":
        return _frame(getattr(self, path))


class PointAccuracy(Frozen):
    method: str
    minutes: int
    pairs: int
    rmse_mmol_l: float
    mae_mmol_l: float
    zone_percent: dict[str, float]
    """The share of the pairs in each zone of the Clarke error grid, A to E."""


class Coverage(Frozen):
    method: str = "dosefit"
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
    kind: Literal["backtest"] = "backtest"
    train_until: str
    origins: int
    days: float
    """Of sensor wear in the test period."""
    personal_forecast: bool
    accuracy: tuple[PointAccuracy, ...]
    bands: tuple[Coverage, ...]
    pairs: tuple[Pairs, ...]
    low_events: int
    warnings: tuple[Warnings, ...]
    calibration: tuple[CalibrationBin, ...]
    own_models: tuple[str, ...] = ()
    """The methods that the user brought."""
    own_bands: tuple[Coverage, ...] = ()

    def summary_row(self) -> dict[str, Any]:
        errors = {
            f"{a.method}_rmse_{a.minutes}_min_mmol_l": a.rmse_mmol_l
            for a in self.accuracy
            if a.minutes in MAIN_HORIZONS_MIN
        }
        return super().summary_row() | errors

    def to_frame(self) -> "pd.DataFrame":
        """The errors, a row for each method and horizon."""
        return _frame(self.accuracy)

    def warnings_frame(self) -> "pd.DataFrame":
        return _frame(self.warnings, "trade_off")


def _frame(rows: tuple[Frozen, ...], *left_out: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.json_normalize([row.model_dump(exclude=set(left_out)) for row in rows])
