"""What all results share: they are frozen, versioned, and survive a trip through JSON."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, is_dataclass
from typing import TYPE_CHECKING, Any, Final, Literal, ParamSpec, Self, TypeVar

from pydantic import BaseModel, ConfigDict, PrivateAttr

from dosefit.core.addresses import source_name
from dosefit.core.errors import DosefitError, InputError, NoAnswerError
from dosefit.core.options import UNUSED_EXCLUSION

if TYPE_CHECKING:
    from dosefit.record import Record

FORMAT_VERSION: Final = 2
Kind = Literal[
    "inspect", "convert", "dose", "response", "forecast", "backtest", "replay", "settings",
    "trial", "design",
]  # fmt: skip
_Options = ParamSpec("_Options")
_Answer = TypeVar("_Answer")


def no_flag(given: Any) -> Any:
    """A check for a field that takes a number, since Python would take true for 1."""
    if isinstance(given, bool):
        raise ValueError("Give a number here, and not true or false")
    return given


class Frozen(BaseModel):
    """An immutable part of a result. Unknown figures are None, since JSON has no NaN."""

    # A stored result keeps the keys that today's no longer has.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, extra="allow")

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        return ((name, _abridged(value)) for name, value in super().__repr_args__())


class _Placeholder(str):
    __repr__ = str.__str__


def _abridged(value: Any) -> Any:
    """Curves, tables and nested parts are named, not spelt out, so that a repr fits a screen."""
    if isinstance(value, BaseModel) or is_dataclass(value):
        return _Placeholder(f"{type(value).__name__}(...)")
    if isinstance(value, tuple | list | dict) and (len(value) > 20 or len(repr(value)) > 60):
        return _Placeholder(f"<{len(value)} item{'s' * (len(value) > 1)}>")
    return value


class Alert(Frozen):
    """A warning that is shown before the answer. `code` is documented, and stays the same."""

    code: str
    message: str


@dataclass(frozen=True)
class _Origin:
    """Stays out of JSON, and counts for nothing in comparisons."""

    record: "Record | None" = field(default=None, compare=False)


class Result(Frozen):
    """One person's or one trial's answer.

    `model_dump_json()` is what `--json` prints, and `model_validate_json()` reads it back.
    """

    format_version: Literal[1, 2] = FORMAT_VERSION
    kind: Kind | None
    """The name of its command. Only a refusal can lack one."""
    source: str
    status: str = "ok"
    """If it is "refused", there is no answer, and there are a `reason` and a `message`."""
    alerts: tuple[Alert, ...] = ()
    """What must be known before acting, most urgent first."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out, and how to read the answer."""
    excluded_days: tuple[str, ...] = ()
    """What `exclude` left out of what was learned, each as a date or as "FROM..TO"."""
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    def about(self, record: "Record") -> Self:
        """Remember the record, so that reports and notebooks draw it and use its glucose unit."""
        update: dict[str, Any] = {"excluded_days": days} if (days := record.excluded_days()) else {}
        if unused := [note for note in record.notes if note.startswith(UNUSED_EXCLUSION)]:
            alert = Alert(code="unused_exclusion", message=" ".join(unused))
            update["alerts"] = (*(one for one in self.alerts if one != alert), alert)
        result = self.model_copy(update=update) if update else self
        result._origin = _Origin(record)
        return result

    @property
    def exclusion_note(self) -> str:
        days = ", ".join(self.excluded_days).replace("..", " to ")
        return days and f"Left out of what is learned: {days}. Lows in that time still count."

    @property
    def record(self) -> "Record | None":
        """None for a trial, and after a trip through JSON."""
        return self._origin.record

    def summary_row(self) -> dict[str, Any]:
        """This person's row in the table of a study: the single values, without curves or lists."""
        row = {}
        for key, value in self.model_dump(mode="json").items():
            if "interval" in key:
                row[f"{key}_low"], row[f"{key}_high"] = value or (None, None)
            elif key == "alerts":
                row[key] = " ".join(alert["code"] for alert in value)
            elif not isinstance(value, list | dict | None) or self._is_single_value(key):
                row[key] = value
        return row

    def _is_single_value(self, key: str) -> bool:
        """An unknown figure keeps its column, unlike a curve or a table that is absent."""
        field = type(self).model_fields.get(key)
        return field is not None and field.annotation in (float | None, int | None, str | None)

    def _repr_html_(self) -> str:
        # Reports are a layer above results. The layer check in pyproject.toml lists this import.
        from dosefit.report import notebook_html

        return notebook_html(self)


class Refusal(Result):
    """No answer: `reason` is a documented code, and `message` gives the cause and the remedy."""

    kind: Kind | None = None
    status: Literal["refused"] = "refused"
    reason: str
    message: str
    unusable_input: bool = False
    """Whether the input or an option is at fault, and not what the data can show."""

    @classmethod
    def from_error(cls, source: str, error: DosefitError, kind: Kind | None) -> Self:
        return cls(
            kind=kind,
            source=source_name(source),
            alerts=error.alerts,
            reason=error.reason,
            message=error.message,
            unusable_input=isinstance(error, InputError),
        )


def refusing(
    kind: Kind,
) -> Callable[[Callable[_Options, _Answer]], Callable[_Options, _Answer | Refusal]]:
    """Makes a function of a record return a `Refusal` where the data supports no answer."""

    def decorate(method: Callable[..., _Answer]) -> Callable[..., _Answer | Refusal]:
        @functools.wraps(method)
        def answer(record: "Record", *given: Any, **options: Any) -> _Answer | Refusal:
            try:
                return method(record, *given, **options)
            except NoAnswerError as error:
                return Refusal.from_error(record.source, error, kind).about(record)

        return answer

    return decorate


def alerts_and_cause(refusal: Result) -> tuple[list[str], str]:
    """A refusal's message repeats its urgent alerts, for readers who look at nothing else."""
    alerts = [alert.message for alert in refusal.alerts]
    cause = getattr(refusal, "message", None) or ""
    for alert in alerts:
        cause = cause.replace(alert, "")
    return alerts, cause.strip()
