"""What `fit_response` returns. Intervals and bands are 90 %."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field

from dosefit.core.arrays import Floats
from dosefit.core.results import Frozen, Result

if TYPE_CHECKING:
    import pandas as pd

Interval = tuple[float, float]
Numbers = tuple[float, ...]
Trace = tuple[float | None, ...]
"""None in gaps."""


def numbers(values: Floats) -> Numbers:
    return tuple(np.round(values, 5).tolist())


def trace(values: Floats) -> Trace:
    return tuple(None if np.isnan(value) else value for value in np.round(values, 2).tolist())


class Band(Frozen):
    value: Numbers
    low: Numbers
    high: Numbers

    @classmethod
    def of(cls, value: Floats, one_end: Floats, other_end: Floats) -> Self:
        low, high = np.sort([one_end, other_end], axis=0)
        return cls(value=numbers(value), low=numbers(low), high=numbers(high))


def _frame(part: Frozen, index: str) -> "pd.DataFrame":
    import pandas as pd

    columns: dict[str, Numbers] = {}
    for name, member in part:
        if isinstance(member, Band):
            columns |= {name: member.value, f"{name}_low": member.low, f"{name}_high": member.high}
        elif member is not None:
            columns[name] = member
    return pd.DataFrame(columns).set_index(index)


class ResponseCurves(Frozen):
    """The change in glucose after 1 U or 1 g more, all other insulin unchanged."""

    minutes: Numbers
    insulin_mmol_l_per_u: Band
    carbs_mmol_l_per_g: Band | None


class ByHour(Frozen):
    hour: Numbers
    background_mmol_l_per_h: Band
    """The rise that comes back every day and that no logged insulin or food explains."""
    basal_given_u_per_h: Numbers | None
    isf_mmol_l_per_u: Band | None
    """For a dose at that hour. None, as is the ratio, unless the record shows a daily rhythm."""
    carb_ratio_g_per_u: Band | None

    def to_frame(self) -> "pd.DataFrame":
        return _frame(self, "hour")


class Stretch(Frozen):
    """The last week of the record, beside what one or more fits make of it."""

    start: datetime
    days: Numbers
    """Since `start`."""
    glucose_mmol_l: Trace
    fitted_mmol_l: dict[str, Trace]


class _Responses(Result):
    """A figure is None where the record cannot give it, as without any counted carbs."""

    kind: Literal["response"] = "response"
    isf_mmol_l_per_u: float
    """The largest drop within 6 h of 1 U."""
    isf_mmol_l_per_u_interval: Interval
    csf_mmol_l_per_g: float | None
    """The largest rise within 6 h of 10 g, per gram."""
    csf_mmol_l_per_g_interval: Interval | None
    carb_ratio_g_per_u: float | None
    """At which a meal and its bolus leave glucose, 4 to 6 h later, where it would have been."""
    carb_ratio_g_per_u_interval: Interval | None
    days: float
    """Of readings that were used."""
    curves: ResponseCurves
    stretch: Stretch

    def to_frame(self) -> "pd.DataFrame":
        """The curves with their bands, by minutes."""
        return _frame(self.curves, "minutes")


class ResponseResult(_Responses):
    method: Literal["robust"] = "robust"
    insulin_peak_min: float
    """When insulin acts most strongly."""
    insulin_peak_min_interval: Interval
    insulin_duration_min: float
    """When nine tenths of its action are spent."""
    insulin_duration_min_interval: Interval
    by_hour: ByHour
    mostly_prior: tuple[str, ...]
    """The keys of the figures that owe more to the prior than to this record."""
    prior_share: dict[str, float]
    """By key: 0 if the record decides the figure, and 1 if it adds nothing."""
    habitual_ratio_g_per_u: float | None
    mean_glucose_mmol_l: float
    daily_insulin_u: float
    """As far as it is logged."""


class ThesisOptions(Frozen, extra="forbid"):
    kernels: Annotated[int, Field(ge=1, le=60)] = 20
    spacing_min: Annotated[float, Field(ge=5, le=120)] = 18
    width_min: Annotated[float, Field(ge=1, le=240)] = 18
    """The kernels' sigma."""
    hours: (
        tuple[Annotated[float, Field(ge=0, le=24)], Annotated[float, Field(ge=0, le=24)]] | None
    ) = None
    """Fit only the readings between these hours of the day."""
    daily_offsets: bool = True
    nonnegative: bool = True


class Score(Frozen):
    """Shares explained: one less the norm of the residual over that of the baseline's."""

    data: Literal["all", "offsets", "subset"]
    model: Literal["least squares", "non-negative", "random", "average"]
    explained: float
    explained_later: float
    """On the last 30 % of the days, when fitted to the others."""


class ThesisResult(_Responses):
    method: Literal["thesis"] = "thesis"
    options: ThesisOptions
    scores: tuple[Score, ...]
    """The thesis's Table 1."""
    liver_mmol_l: Numbers
    """The response to the liver's daily event, at each full hour from midnight to midnight."""
    subset_hours: tuple[float, float]
    subset_carbs_mmol_l_per_g: dict[str, Numbers]
    """Figure 2, at `curves.minutes`. Like `subset_stretch`, it is empty if the subset is."""
    subset_stretch: Stretch | None
    """Figures 3 and 4. `stretch` is figure 1."""

    def scores_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(dict, self.scores)).set_index(["data", "model"])
