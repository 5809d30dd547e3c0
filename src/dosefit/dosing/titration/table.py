"""The titration sheet: for each injection, a table that its reader follows until the next visit.

What is printed for a patient and what a virtual person follows in a trial are this one type.
"""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_serializer, model_validator

from dosefit.core.results import Frozen
from dosefit.record.clock import clock_time
from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L

MOST_ROWS = 50
Days = Annotated[int, Field(ge=1, le=60, strict=True)]
Glucose = Annotated[float, Field(ge=1, le=30, strict=True)]
Dose = Annotated[float, Field(ge=0, le=7000, strict=True)]


class _Checked(Frozen):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid")


class Row(_Checked):
    """A change of dose, for a mean that is above or below a threshold."""

    above_mmol_l: Glucose | None = None
    below_mmol_l: Glucose | None = None
    change_u: Annotated[float, Field(ge=-200, le=200, strict=True)]

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if (self.above_mmol_l is None) == (self.below_mmol_l is None):
            raise ValueError("Give each row one of above_mmol_l and below_mmol_l")
        if self.below_mmol_l and self.change_u > 0:
            raise ValueError("A row below cannot raise the dose. Make change_u 0 or negative")
        return self

    @model_serializer
    def _without_the_other_condition(self) -> dict[str, float]:
        return {key: value for key, value in self if value is not None}

    @property
    def precedence(self) -> tuple[bool, float]:
        """A row below outranks any rise, and a further threshold outranks a nearer one."""
        return (True, -self.below_mmol_l) if self.below_mmol_l else (False, self.above_mmol_l or 0)


class TitrationTable(_Checked):
    """For one injection. Doses are what the pen dials, so a week's for a weekly insulin.

    A clinic's own table may leave out the first five keys, which its prescription supplies.
    """

    time_of_day: Annotated[str, BeforeValidator(clock_time)] | None = None
    """HH:MM; also None if the diary gives no times."""
    insulin: str | None = None
    pen_step_u: Annotated[float, Field(gt=0, le=50, strict=True)] | None = None
    start_u: Dose | None = None
    """The dose from today."""
    most_u: Dose | None = None
    """The highest dose that the table may reach."""
    reading: Literal["fasting", "before_dinner"] = "fasting"
    readings: Days = 3
    """Of how many of the last days the mean is taken."""
    every_days: Days = 7
    """The dose is reviewed so many days after the visit, and every so many days from then on."""
    rows: Annotated[tuple[Row, ...], Field(max_length=MOST_ROWS)]
    """At a review, of the rows that the mean passes, the one of highest `precedence` applies."""
    hold_below_mmol_l: Annotated[float, Field(ge=LOW_MMOL_L, le=30, strict=True)] = (
        FASTING_RANGE_MMOL_L[0]
    )
    """No rise if one of those readings is under it."""
    cut_share: Annotated[float, Field(ge=0.05, le=0.5, strict=True)] = 0.15
    """Any reading under 3.9 cuts the dose by this, rounded down, at most once in `every_days`."""
    pause_days: Annotated[int, Field(ge=0, le=365, strict=True)] = 7
    """There is no rise for so long after a cut."""

    @model_validator(mode="after")
    def _safe_to_follow(self) -> Self:
        if self.start_u is not None and self.most_u is not None and self.start_u > self.most_u:
            raise ValueError("start_u is above most_u. Lower the one, or raise the other")
        if len({row.precedence for row in self.rows}) < len(self.rows):
            raise ValueError("Two rows have one threshold. Give each its own")
        for row in self.rows:
            if row.above_mmol_l and row.change_u < 0:
                raise ValueError("A row above cannot lower the dose. Use below_mmol_l for that")
            if row.change_u > 0 and (row.above_mmol_l or 0) < FASTING_RANGE_MMOL_L[0]:
                raise ValueError(
                    f"A rise at {row.above_mmol_l:g} mmol/L would lead to lows. Make above_mmol_l "
                    f"{FASTING_RANGE_MMOL_L[0]} or more"
                )
        return self


class Sheet(_Checked):
    valid_days: Annotated[int, Field(ge=1, strict=True)]
    """After so many days from the visit there are no further rises."""
    tables: Annotated[tuple[TitrationTable, ...], Field(min_length=1)]
    """One for each injection."""
