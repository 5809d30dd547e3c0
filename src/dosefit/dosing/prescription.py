"""What a clinician has prescribed and asked for: from options, a file, or a table's columns."""

import os
import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from dosefit.core.errors import InputError
from dosefit.core.results import Frozen, no_flag
from dosefit.dosing.safety import limits
from dosefit.dosing.titration.table import TitrationTable
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record.clock import clock_time
from dosefit.record.units import FASTING_TARGET_MMOL_L, MG_DL_PER_MMOL_L

WEIGHT_RANGE_KG = (30, 350)
MOST_INJECTIONS_A_DAY = 3
_MOST_BYTES = 100_000
_MG_DL_FROM = 35


def target_in_mmol_l(typed: float) -> float:
    """No fasting target lies near 35 in either unit, so the number itself tells which is meant."""
    return typed / MG_DL_PER_MMOL_L if typed >= _MG_DL_FROM else typed


def _within(least: float, most: float, unit: str) -> AfterValidator:
    def check(value: float) -> float:
        if not least <= value <= most:
            given = str(value).removesuffix(".0")
            raise ValueError(f"{given:.20} is out of range. Give {least:g} to {most:g} {unit}")
        return value

    return AfterValidator(check)


def _day(given: Any) -> Any:
    if not isinstance(given, date | str):
        raise ValueError("Give a day, such as 2026-05-20")
    return given


def _each_time_once(given: Any) -> Any:
    if isinstance(given, Mapping) and len(set(map(clock_time, given))) < len(given):
        raise ValueError("A time is named twice. Give each injection its own")
    return given


def _known(name: str) -> str:
    long_acting_insulin(name)
    return name


_Time = Annotated[str, BeforeValidator(clock_time)]
# Infinity and NaN pass, so that `_within` words the error.
_Number = Annotated[float, Field(allow_inf_nan=True), BeforeValidator(no_flag)]
_Day = Annotated[date, BeforeValidator(_day)]
_Times = Annotated[
    tuple[_Time, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
    Field(max_length=MOST_INJECTIONS_A_DAY),
]


Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
WEEKDAYS = get_args(Weekday)


class Prescription(Frozen):
    """Every part is optional. Doses are what the pen dials, so a week's for a weekly insulin."""

    model_config = ConfigDict(extra="forbid")

    format_version: Literal[1] = 1
    insulin: Annotated[str, AfterValidator(_known)] | None = None
    """The product, by its brand or its drug's name."""
    current_dose: Annotated[
        dict[_Time, Annotated[_Number, _within(0.5, 1400, "U")]],
        Field(max_length=MOST_INJECTIONS_A_DAY),
        BeforeValidator(_each_time_once),
    ] = Field(default_factory=dict)
    """The units of each injection, by its time of day."""
    since: _Day | None = None
    """The day on which this was prescribed. It is a weekly dose's weekday, if none is logged."""
    weekday: Weekday | None = None
    """Of a weekly injection from now on, whatever the day of those that are logged."""
    on_hold: Annotated[str, Field(max_length=1000)] = ""
    """Why no dose may be advised, such as that insulin was stopped."""
    target_mmol_l: _Number = FASTING_TARGET_MMOL_L
    weight_kg: Annotated[_Number, _within(*WEIGHT_RANGE_KG, "kg")] | None = None
    most_u: Annotated[_Number, _within(1, 7000, "U")] | None = None
    """The highest dose, of all the day's injections together."""
    max_step_u: Annotated[_Number, _within(0, 7000, "U")] | None = None
    """Lowers the largest rise, of all the day's injections together."""
    next_visit_days: Annotated[int, BeforeValidator(no_flag), _within(1, 183, "days")] = 28
    notes_read: _Day | None = None
    """The diary's notes have been read up to and including this day."""
    new_to_insulin: bool = False
    inject_at: _Times = ()
    """The times of a first dose, or the time of the one daily injection from now on."""
    three_quarters: bool = False
    check_on_pump: bool = False
    tables: Annotated[tuple[TitrationTable, ...], Field(max_length=MOST_INJECTIONS_A_DAY)] = ()
    """The clinic's own, in place of the personal ones."""

    @model_validator(mode="before")
    @classmethod
    def _target_in_either_unit(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and "target_mg_dl" in given):
            return given
        given = dict(given)
        if "target_mmol_l" in given or type(mg_dl := given.pop("target_mg_dl")) not in (int, float):
            raise ValueError("Give one number, as either target_mmol_l or target_mg_dl")
        if not 0 < mg_dl < 1000:
            raise ValueError("target_mg_dl is out of range. Give 80 to 180 mg/dL")
        return given | {"target_mmol_l": mg_dl / MG_DL_PER_MMOL_L}

    @model_validator(mode="after")
    def _one_regimen(self) -> Self:
        if self.current_dose and self.inject_at and set(self.inject_at) != set(self.current_dose):
            raise ValueError("current_dose and inject_at give different times. Drop inject_at")
        if len(set(self.inject_at)) < len(self.inject_at):
            raise ValueError("inject_at names a time twice. Give each injection its own")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a TOML file, whose keys are these fields."""
        name = os.fspath(path)
        try:
            with Path(path).open("rb") as file:
                content = file.read(_MOST_BYTES + 1)
            if len(content) > _MOST_BYTES:
                raise ValueError(f"it is over {_MOST_BYTES // 1000} kB")
            keys = tomllib.loads(content.decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"Cannot read the prescription {name}: {cause}. Give a TOML file in UTF-8."
            raise InputError("bad_prescription", message) from None
        return cls.of(keys, "bad_prescription", f"{name}: ")

    @classmethod
    def of(cls, keys: Mapping[str, Any], reason: str = "bad_option", where: str = "") -> Self:
        """Like the constructor, but a fault is an `InputError` that names the key."""
        try:
            return cls.model_validate(dict(keys))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(f"{part!s:.40}" for part in first["loc"] if part != "[key]")
            cause = first["msg"].removeprefix("Value error, ").rstrip(".")
            if first["type"] == "extra_forbidden":
                known = TitrationTable if len(first["loc"]) > 1 else cls
                cause = f"This key is unknown. Use {', '.join(known.model_fields)}"
            elif key == "format_version":
                cause = "This format is unknown. Upgrade dosefit"
            raise InputError(reason, f"{where}{key}{': ' * bool(key)}{cause}.") from None

    @classmethod
    def layered(cls, columns: Mapping[str, Any], *layers: Mapping[str, Any]) -> Self:
        """Each set of keys overrules a table's columns, and the sets before it."""
        keys = dict(columns)
        has_later_dose = any("current_dose" in layer for layer in layers)
        if 0 in keys.get("current_dose", {}).values() and not has_later_dose:
            del keys["current_dose"]
            keys["on_hold"] = "The table has a dose of 0 U. Find out why, and give `current_dose`."
        for layer in layers:
            if "current_dose" in layer:  # the date was that of another dose
                keys.pop("since", None)
            keys |= layer
        return cls.of(keys)

    def to_keys(self) -> dict[str, Any]:
        """What was given, with the format's version, as JSON and TOML can hold it."""
        keys = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return {"format_version": self.format_version} | keys

    def high_dose_warning(self, u_per_day: float) -> tuple[str, ...]:
        """Beyond this, more basal insulin is seldom the whole remedy."""
        most = limits.HIGH_DOSE_U_PER_KG
        whom = "" if self.weight_kg else f" for anyone under {u_per_day / most:.0f} kg"
        warning = f"{u_per_day:.0f} U a day is over {most:g} U/kg{whom}. "
        warning += "Review the whole treatment before going that high."
        return (warning,) * (u_per_day > most * (self.weight_kg or limits.ASSUMED_WEIGHT_KG))

    def stated(self) -> dict[str, Any]:
        """The parts that were given, without the defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set}
