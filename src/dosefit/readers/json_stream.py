"""The objects of a JSON file, a block at a time, so that a long export is never all in memory.

The standard library can only load a whole list. ijson makes reading an export 1.2 to 1.4 times as
slow, and refuses all of it for one NaN, one byte that is not UTF-8, or half an emoji in a note.
"""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from pydantic_core import from_json  # twice as fast as the json module, on whole lists only

from dosefit.core.errors import InputError

JsonObject = dict[str, Any]
_BLOCK, _LONGEST_CELL = 1 << 18, 100_000
_BETWEEN = re.compile(r"[\s,]*")
_TO_LAST_GAP = re.compile(r"(?s).*\}(?=\s*,\s*\{)")
_WRAPPERS = ("entries", "treatments", "profile", "profiles", "result", "data")


def nested(cell: str) -> Any:
    """The list or object that a cell holds as JSON or as a Python literal; else None."""
    for parse in (json.loads, ast.literal_eval) if cell.lstrip().startswith(("[", "{")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell[:_LONGEST_CELL])
    return None


def batches(stream: TextIO, name: str) -> Iterator[list[JsonObject]]:
    """From one object, a list, or one a line."""
    try:
        yield from _batches(stream)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", error)  # its position is only that in a block
        message = f"{name} is damaged JSON ({problem}). Export it again."
        raise InputError("unreadable_file", message) from None


def _batches(stream: TextIO) -> Iterator[list[JsonObject]]:
    decode, text, in_list = json.JSONDecoder().raw_decode, "", False
    # The end of a block may cut a value off. Reading as much again keeps a long one linear.
    while block := stream.read(max(_BLOCK, len(text))):
        text += block
        values, position = _whole_objects(text) if in_list else ([], 0)
        while between := _BETWEEN.match(text, position):
            position = between.end()
            if text.startswith("]" if in_list else "[", position):
                position, in_list = position + 1, not in_list
                continue
            try:
                value, position = decode(text, position)
            except ValueError:
                break
            values += [value] if in_list else _unwrapped(value)
        text = text[position:]
        yield [value for value in values if type(value) is dict]
    if text:
        decode(text)
    if in_list:
        raise ValueError("its list is not closed")


def _whole_objects(text: str) -> tuple[list[Any], int]:
    """A list's items up to the last gap between two objects, unless that gap is inside one."""
    end = found.end() if (found := _TO_LAST_GAP.match(text)) else 0
    try:
        return from_json(f"[{text[:end]}]", cache_strings="keys"), end
    except ValueError:
        return [], 0


def _unwrapped(value: Any) -> list[Any]:
    lists = [value.get(key) for key in _WRAPPERS] if isinstance(value, dict) else []
    return [item for items in lists if isinstance(items, list) for item in items] or [value]
