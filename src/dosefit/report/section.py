"""What is said of one result, in the terminal, the report and the notebook alike.

All text here is plain: the page escapes it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from dosefit.core.arrays import Floats
from dosefit.record import Clock, GlucoseUnit, Record
from dosefit.record.clock import time_of_day

if TYPE_CHECKING:
    from dosefit.report.answers.patient_page import PatientPage

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class View:
    """Whose record goes with a result, and how to show it."""

    record: Record | None
    unit: GlucoseUnit
    detail_days: int
    """How much of the record is drawn reading by reading. With 0, nothing at all is drawn."""
    most_rows: int = 31
    """Of a table that grows with the record."""

    def draw(
        self, result: _Result, *charts: "Callable[[_Result, View], Figure | list[Figure]]"
    ) -> "list[Figure]":
        drawn = [chart(result, self) for chart in charts if self.detail_days]
        return [one for each in drawn for one in (each if isinstance(each, list) else [each])]

    @property
    def clock(self) -> Clock:
        return self.record.clock if self.record else Clock()

    def wall_min(self, start: datetime, minutes: Floats) -> Floats:
        """The x on an axis of dates, for the minutes since `start`."""
        return self.clock.wall_min(self.clock.to_minutes(start) + minutes)

    def local_time(self, iso: str) -> str:
        """A result's time, which may be in UTC, on the person's clock if their record is known."""
        if self.record is None:
            return local_time(iso)
        t_min = self.clock.to_minutes(datetime.fromisoformat(iso))
        return self.clock.to_datetime(t_min).isoformat(" ", "minutes")

    def between(self, low_mmol_l: float, high_mmol_l: float) -> str:
        return f"{self.unit.number(low_mmol_l)} to {self.unit.number(high_mmol_l)}"


class Fact(NamedTuple):
    label: str
    value: str
    detail: str = ""
    known: bool = True
    """If not, the value is set in a way that cannot be taken for a finding."""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    half_width: bool = False
    is_cut: bool = False
    """Whether it has more rows than the view's `most_rows`."""


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    plot: dict[str, Any]
    """Plotly's `data` and `layout`."""
    half_width: bool = False


class RangeShare(NamedTuple):
    name: str
    limits: str
    percent: float
    goal: str


class Thumbnail(NamedTuple):
    label: str
    path: str
    """For SVG: x is the minute of the day, and y runs from 0 at the top to 100."""


@dataclass(frozen=True, kw_only=True)
class GlucoseProfile:
    """The ambulatory glucose profile, which prints on one sheet."""

    period: str
    ranges: Sequence[RangeShare]
    statistics: Sequence[Fact]
    percentiles: Sequence[Figure]
    days: Sequence[Thumbnail]
    target_percent: tuple[float, float]
    """The top and the bottom of the target range in a thumbnail."""
    target_labels: tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Section:
    topic: str
    alerts: Sequence[str] = ()
    """The result's own, most urgent first. A module that describes a result adds none."""
    profile: GlucoseProfile | None = None
    verdict: str
    """A word or two on what kind of answer this is."""
    tone: Literal["answer", "caution", "refusal"] = "answer"
    premise: str = ""
    """What the answer starts from. It opens the section."""
    headline: str
    large: Sequence[Fact] = ()
    """The headline as figures. The page shows them in its place, and keeps all others small."""
    reasons: Sequence[str] = ()
    facts_title: str = ""
    facts: Sequence[Fact] = ()
    rests_on: str = ""
    notes: Sequence[str] = ()
    overview: Mapping[str, str] = field(default_factory=dict)
    """This person's cells in the table of everyone, if they are not the `facts`."""
    patient_page: "PatientPage | None" = None
    body: Sequence[Figure | Table] = ()
    small_print: Sequence[str] = ()
    diagnostics: Sequence[Figure | Table] = ()
    """The page has them last, and the terminal only when asked."""
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_figures(self) -> bool:
        parts = *self.body, *self.diagnostics, *(self.profile.percentiles if self.profile else ())
        return any(isinstance(part, Figure) for part in parts)


def percent(share: float | None, digits: int = 0) -> str:
    return "\N{EN DASH}" if share is None else f"{100 * share:z.{digits}f} %"


def change(mmol_l: float, view: View) -> str:
    """A difference in glucose, which takes one more digit than a reading."""
    return f"{mmol_l * view.unit.per_mmol_l:z.{2 if view.unit is GlucoseUnit.MMOL_L else 1}f}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def duration(minutes: float) -> str:
    if minutes < 120:
        return counted(minutes, "minute")
    return counted(minutes / 60, "hour") if minutes < 5760 else counted(minutes / 1440, "day")


def hours_of_day(*hours: float) -> str:
    return " to ".join(time_of_day(60 * hour) for hour in hours)


def local_time(iso: str) -> str:
    """With its offset, if it has one."""
    return datetime.fromisoformat(iso).isoformat(" ", "minutes")


def words(name: str) -> str:
    return name.replace("_", " ")
