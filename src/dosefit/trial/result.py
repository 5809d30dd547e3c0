"""What `run_trial` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PrivateAttr

from dosefit.core.results import Frozen, Result
from dosefit.record import Record
from dosefit.trial.outcomes.measures import Columns
from dosefit.trial.setup.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

PERCENTILES = (5, 25, 50, 75, 95)
Rows = tuple[tuple[float, ...], ...]


class Quantity(Frozen):
    """With its 95 % interval. None is unknown, or for days to target beyond the trial's end."""

    value: float | None
    low: float | None
    high: float | None


class EstimateScore(Frozen):
    """The first estimate of the lasting dose, in people, by where it would settle."""

    given: int
    overdosed: int
    in_range: int
    interval_holds_truth: int | None
    median_interval_ratio: float | None


class Course(Frozen):
    """An arm day by day. Rows are the `PERCENTILES` over people."""

    fasting_mmol_l: Rows
    """At 07:00 on days 0 to the last."""
    dose_u: Rows
    """Prescribed at 07:00 on days 0 to the last but one; 0 in the pump study."""
    reached_target: tuple[float, ...]
    """The share of people, by each day."""


class PersonCurves(Frozen):
    """The first people of a short trial, a row each, hour by hour from 07:00 on day 0."""

    glucose_mmol_l: Rows
    """The lowest of the hour up to then, so that no low is lost."""
    pump_u_per_h: Rows
    """The mean of each hour before the first injection."""
    injected_u: Rows
    """One a day."""
    below_3_9: tuple[bool, ...]


class ArmResult(Frozen):
    name: str
    strategy: str
    first_injection_day: int
    below_3_9: int
    """People whose true glucose went under 3.9 mmol/L on injections."""
    in_target: int
    """People whose last fasting glucose is in 4.4 to 7.2."""
    ever_below_3_0: int
    reached_target: int
    median_days_to_target: Quantity
    estimate: EstimateScore | None
    means: dict[str, Quantity]
    """Over people; a share for an outcome that is yes or no."""
    minus_first_arm: dict[str, Quantity]
    """The mean difference, person by person."""
    ratio_to_first_arm: dict[str, Quantity] = Field(default_factory=dict)
    """Of the rates. None where either arm has no event."""
    course: Course | None
    curves: PersonCurves | None


class SampleSize(Frozen):
    """To show the scenario's `power` of this arm against the first. None is no number at all."""

    arm: str
    effect: Quantity
    """The simulated difference, or for a rate the ratio."""
    sd: tuple[float, float] | None = None
    """Between people, in this arm and in the first."""
    per_arm: int | None = None
    fewest: int | None = None
    most: int | None = None
    """`fewest` and `most` are for the ends of the effect's interval."""


class SweepPoint(Frozen):
    settings: dict[str, Any]
    people: int
    arms: tuple[ArmResult, ...]


@dataclass
class Details:
    """Too large for JSON, so it stays behind and counts for nothing in comparisons."""

    columns: dict[str, Columns] = field(default_factory=dict, compare=False)
    records: dict[str, dict[int, Record]] = field(default_factory=dict, compare=False)


class TrialResult(Result):
    kind: Literal["trial"] = "trial"
    people: int
    days: int
    arms: tuple[ArmResult, ...]
    sweep: tuple[SweepPoint, ...] = ()
    sample_sizes: tuple[SampleSize, ...] = ()
    scenario: Scenario
    _details: Details = PrivateAttr(default_factory=Details)

    @property
    def records(self) -> dict[str, dict[int, Record]]:
        """By arm and person, for the people whom `run_trial` was asked to keep."""
        return self._details.records

    def to_frame(self) -> "pd.DataFrame":
        """A row for each arm and outcome, with its interval and its paired difference."""
        import pandas as pd

        return pd.DataFrame(_rows(self.arms))

    def sweep_frame(self) -> "pd.DataFrame":
        """As `to_frame`, for every combination of the swept settings."""
        import pandas as pd

        return pd.DataFrame([p.settings | row for p in self.sweep for row in _rows(p.arms)])

    def reached_target_frame(self) -> "pd.DataFrame":
        """The share of people who have reached target by each day, with a column for each arm."""
        import pandas as pd

        shares = {arm.name: arm.course.reached_target for arm in self.arms if arm.course}
        return pd.DataFrame(shares).rename_axis("day")

    def people_frame(self) -> "pd.DataFrame":
        """A row for each arm and person. Empty for a result that was read from JSON."""
        import pandas as pd

        frames = [
            pd.DataFrame({"arm": arm, "person": range(self.people), **columns})
            for arm, columns in self._details.columns.items()
        ]
        frame = pd.concat(frames or [pd.DataFrame()], ignore_index=True)
        return frame.replace(float("inf"), float("nan"))


def _rows(arms: tuple[ArmResult, ...]) -> list[dict[str, Any]]:
    rows = []
    for arm in arms:
        for outcome, mean in (arm.means | {"median_days": arm.median_days_to_target}).items():
            difference = dict(arm.minus_first_arm.get(outcome, ()))
            paired = {f"difference_{key}": value for key, value in difference.items()}
            ratio = dict(arm.ratio_to_first_arm.get(outcome, ()))
            paired |= {f"ratio_{key}": value for key, value in ratio.items()}
            rows.append({"arm": arm.name, "outcome": outcome, **dict(mean), **paired})
    return rows
