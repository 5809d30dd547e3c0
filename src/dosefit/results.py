"""What all results share: they are frozen, versioned, and survive a trip through JSON."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from dosefit.errors import DosefitError


class Frozen(BaseModel):
    """An immutable part of a result. Unknown figures are None, since JSON has no NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Result(Frozen):
    """One person's or one trial's answer.

    `model_dump_json()` is what `--json` prints, and `model_validate_json()` reads it back.
    """

    format_version: Literal[1] = 1
    source: str
    status: str = "ok"


class Refusal(Result):
    """No answer: `reason` is a documented code, and `message` gives the cause and the remedy."""

    status: Literal["refused"] = "refused"
    reason: str
    message: str

    @classmethod
    def from_error(cls, source: str, error: DosefitError) -> Self:
        return cls(source=source, reason=error.reason, message=error.message)
