"""Keeping paths out of a report, since they often hold a person's name or a serial number."""

import os
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from pathlib import PurePath
from typing import Any, TypeVar

from dosefit.core.addresses import is_url
from dosefit.report.section import Figure, Section

Part = TypeVar("Part")

# A name cannot be told from any other word, so only what is plainly a code is shown.
_WORD = "arm|diary|example|id|participant|patient|pen|person|pump|record|study|subject|type"
_FILE_CODE = re.compile(
    rf"(?:(?:{_WORD}|[a-z](?=\d)|\d{{1,4}}(?!\d))[ _-]?){{1,5}}(\.[a-z]{{3,4}})?", re.IGNORECASE
)
_PERSON_CODE = re.compile(
    rf"\w|(?=.*\d)(?:(?:(?i:{_WORD}|[a-z])|[A-Z]{{2,4}})(?![A-Za-z])|[\d _-])+"
)
_FILE_NAME = r".*?\.(?:csv|tsv|txt|json|xml|xls[xm]?|ods|zip)\b"
_OUR_OWN_WORDS = "tone", "profile", "patient_page"
_SKIPPED = re.compile(r"Skipped .*(?=: it is in no known format)")  # in results of version 0.1.0


def label(source: str, number: int) -> str:
    """What a report calls a source. `number` counts from 1, in the order given."""
    path, person = _path_and_person(source)
    if person:
        return f"Person {person}" if _PERSON_CODE.fullmatch(person) else f"Record {number}"
    name = PurePath(path).name
    return name if _FILE_CODE.fullmatch(name) and not is_url(path) else f"Record {number}"


def without_paths(section: Section, source: str, shown: str) -> Section:
    """With `shown` in place of the source, and of each file in it or beside it."""
    path = PurePath(given := _path_and_person(source)[0])
    spellings = dict.fromkeys([source, given, str(path)])
    inside = [rf"{re.escape(str(path))}(?:[/\\]{_FILE_NAME})+"]
    beside = [rf"{re.escape(str(path.parent))}[/\\]{_FILE_NAME}"] if path.parent.name else []
    # A folder's bare name may be an ordinary word, and only a refusal would use it as a name.
    is_refusal = section.tone == "refusal"
    if is_refusal and not path.parts:  # the files of the folder "." are named without it
        inside.append(rf"^{_FILE_NAME}(?:[/\\]{_FILE_NAME})*")
    whole = [
        rf"{re.escape(text)}(?!\w)"
        for text in spellings
        if text.strip("./\\") and (is_refusal or not text.isalnum())
    ]
    paths = re.compile(rf"(?<!\w)(?:{'|'.join([*inside, *whole, *beside])})", re.IGNORECASE)
    return _each_text(section, lambda text: paths.sub(shown, _SKIPPED.sub("Skipped a file", text)))


def _path_and_person(source: str) -> tuple[str, str]:
    """A person in a study's table is PATH#PERSON, but a path may hold a # too."""
    if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises on a long name)
        for mark in re.finditer("#", source):
            path = source[: mark.start()]
            if os.path.exists(path) or re.fullmatch(_FILE_NAME, path):  # noqa: PTH110
                return path, source[mark.end() :]
    return source, ""


def _each_text(part: Part, change: Callable[[str], str]) -> Part:
    changed: Any = part
    if isinstance(part, str):
        changed = change(part)
    elif isinstance(part, dict):
        changed = {key: _each_text(value, change) for key, value in part.items()}
    elif isinstance(part, list | tuple):
        items = [_each_text(item, change) for item in part]
        changed = part._make(items) if hasattr(part, "_make") else items
    elif is_dataclass(part) and not isinstance(part, Figure | type):
        names = [field.name for field in fields(part) if field.name not in _OUR_OWN_WORDS]
        changed = replace(part, **{name: _each_text(getattr(part, name), change) for name in names})
    return changed
