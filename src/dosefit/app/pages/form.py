"""What was typed into a form, checked field by field. An error names the field by its label."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date, time

from dosefit.app.store import File
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import long_acting_insulin

_MOST_CHARACTERS = 200


class UnconfirmedError(InputError):
    """The form is saved only when it comes back with this `token`."""

    def __init__(self, queries: Sequence[str], token: str) -> None:
        super().__init__("unconfirmed", " ".join(queries))
        self.token = token


def bad_field(label: str, remedy: str) -> InputError:
    return InputError("bad_entry", f"{label}: {remedy}")


class Form:
    def __init__(self, fields: Iterable[tuple[str, str]], files: Sequence[File] = ()) -> None:
        self.pairs, self.files = list(fields), list(files)
        self._fields = dict(self.pairs)

    def all(self, name: str) -> list[str]:
        return [value.strip() for key, value in self.pairs if key == name]

    def text(self, name: str, label: str = "", most: int = _MOST_CHARACTERS) -> str:
        """On one line, and without the control characters that could hide or reorder its words."""
        text = " ".join(self._fields.get(name, "").split())
        if len(text) > most:
            raise bad_field(label or name, f"write at most {most:,} characters.")
        return "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cs"))

    def required(self, name: str, label: str) -> str:
        if text := self.text(name, label):
            return text
        raise bad_field(label, "fill this in.")

    def choice(self, name: str, label: str, among: Collection[str]) -> str:
        if (text := self.text(name, label)) not in among:
            raise bad_field(label, "choose one.")
        return text

    def number(self, name: str, label: str) -> float | None:
        """With a decimal point or comma. Three decimals could as well be thousands."""
        if not (text := self.text(name, label)):
            return None
        if not re.fullmatch(r"\d{1,4}([.,]\d\d?)?|[.,]\d\d?", text):
            raise bad_field(label, "write a number alone, such as 12 or 7.5.")
        return float(text.replace(",", "."))

    def day(self, name: str, label: str) -> date:
        with suppress(ValueError):
            if (day := date.fromisoformat(self.text(name, label))).year in range(1970, 2100):
                return day
        raise bad_field(label, "choose a day.")

    def time_of_day(self, name: str, label: str) -> time:
        with suppress(ValueError):
            return time.fromisoformat(self.text(name, label)[:5])
        raise bad_field(label, "give the time of day.")

    def insulin(self, name: str) -> str:
        try:
            long_acting_insulin((text := self.text(name, "Insulin")) or None)
        except InputError:
            remedy = "check its spelling, or choose from the list. Give a premix with its ratio."
            raise bad_field(
                "Insulin", f"“{text}” is no long-acting insulin that is known: {remedy}"
            ) from None
        return text

    def confirm(self, queries: Sequence[str]) -> None:
        """Raises unless the user has seen these very queries, and has said that all is right."""
        token = _digest(queries)
        if queries and self.text("confirmed") != token:
            raise UnconfirmedError(queries, token)

    @property
    def digest(self) -> str:
        """Each page has its own `form_id`, so only the same form sent again has the same digest."""
        return _digest(self.pairs)


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
