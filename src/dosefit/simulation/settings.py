"""What every table of a scenario shares."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from dosefit.core.results import Frozen, no_flag

STEP_MIN = 5
"""The sensor reads and the pump decides this often. Bodies move a minute at a time."""
STEPS_PER_H = 60 // STEP_MIN
STEPS_PER_DAY = 24 * STEPS_PER_H
START_MINUTE_OF_DAY = 7 * 60
"""Simulated days run from 07:00, the time of the fasting reading."""
START_MIN = 20_094 * 1440.0 + START_MINUTE_OF_DAY  # Monday 6 January 2025


class Settings(Frozen):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid")


Number = Annotated[float, BeforeValidator(no_flag)]
Share = Annotated[Number, Field(ge=0, le=1)]
HourOfDay = Annotated[Number, Field(ge=0, le=24)]
