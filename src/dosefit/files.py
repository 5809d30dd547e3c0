"""Writing outputs: whole or not at all, never over an input, and with users' text kept as text."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dosefit.errors import InputError


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if (path.exists() and not path.is_file()) or not path.parent.is_dir():
        raise InputError("bad_output", f"Cannot write {path}. Name a file in a folder that exists.")
    if not path.exists():
        return
    for source in map(Path, inputs):
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises on a long URL)
            continue
        # Every file of an input folder may be data, except a report, which nothing reads.
        inside = path.resolve().is_relative_to(source.resolve()) and path.suffix != ".html"
        if inside or path.samefile(source):
            raise InputError("bad_output", f"{path} is an input. Choose another output file.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path = path.resolve()  # through a link, not over it
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(
            "bad_output", f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
