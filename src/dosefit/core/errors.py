"""The two causes for which dosefit gives no answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dosefit.core.addresses import without_secrets

if TYPE_CHECKING:
    from dosefit.core.results import Alert


class DosefitError(Exception):
    """Carries a documented `reason` code, and a message with the cause and the remedy."""

    def __init__(self, reason: str, message: str, alerts: "Sequence[Alert]" = ()) -> None:
        message = without_secrets(message)  # an address can end up in any argument
        super().__init__(reason, message, alerts)
        self.reason = reason
        self.message = message
        self.alerts = tuple(alerts)
        """What must be known even without an answer, such as a serious low."""

    def __str__(self) -> str:
        return self.message


class InputError(DosefitError, ValueError):
    """The input or an option is unusable. The command exits with status 2."""


class NoAnswerError(DosefitError):
    """The data was read but supports no answer. The command exits with status 3.

    A function that returns a result returns a refusal instead: see `results.refusing`.
    """
