"""The two ways in which dosefit gives no answer."""

from dosefit.core.addresses import without_secrets


class DosefitError(Exception):
    """Carries a documented `reason` code, and a message with the cause and the remedy."""

    def __init__(self, reason: str, message: str) -> None:
        message = without_secrets(message)  # an address can end up in any argument
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class InputError(DosefitError, ValueError):
    """The input or an option is unusable. The command exits with status 2."""


class NoAnswerError(DosefitError):
    """The data was read but supports no answer. The command exits with status 3."""
