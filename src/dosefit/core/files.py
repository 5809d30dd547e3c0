"""Writing outputs: whole or not at all, and never over an input or a file of another kind."""

import os
import re
import signal
import stat
import sys
import threading
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from dosefit.core.errors import InputError

_HEAD_BYTES = 16_384
BLANK_CHECKSUM = "crc-00000000"
_CHECKSUM = re.compile(rb"crc-[0-9a-f]{8}(?=,\d\n)")


@dataclass(frozen=True)
class FileKind:
    """A kind of output, and how to recognise an earlier one, which alone may be replaced."""

    name: str
    start: bytes
    """A regular expression that the file's first bytes match."""
    zip_member: str | None = None
    """For an archive, the member that `start` is about."""
    has_checksum: bool = False
    """Whether people may type into it, so that it is replaced only while it is unchanged."""

    def recognises(self, path: Path) -> bool:
        try:
            file = zipfile.Path(path, self.zip_member) if self.zip_member else path
            with file.open("rb") as stream:
                return re.match(self.start, stream.read(_HEAD_BYTES), re.DOTALL) is not None
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
            return False


REPORT = FileKind("report", rb'\s*<!DOCTYPE html>.*<meta name="generator" content="dosefit ')
TABLE = FileKind("plain table", rb"time,glucose_[^\n]*,format_version\n", has_checksum=True)
WORKBOOK = FileKind(
    "workbook",
    rb'.*<sheets><sheet [^>]*"dosefit"[^>]*></sheets>',
    "xl/workbook.xml",
    has_checksum=True,
)
SUMMARY = FileKind("summary table", rb"source,status,[^\n]*format_version\n")
PREDICTIONS = FileKind("table of predictions", rb"source,origin,minutes,")
TRIAL_PEOPLE = FileKind("table of a trial's people", rb"arm,person,")
SCENARIO = FileKind("designed scenario", rb"# Written by dosefit design")
FORECASTER = FileKind("forecaster", rb"\x93NUMPY", "format_version.npy")

Output = tuple[Path | None, FileKind]
"""A path of None is an output that was not asked for."""


def table_kind(path: Path, replace: bool = False) -> FileKind:
    if replace:
        return FileKind("file", b"")
    return WORKBOOK if path.suffix.lower() == ".xlsx" else TABLE


def add_checksum(path: Path) -> None:
    """A workbook has it as its archive's comment, and a CSV file in place of `BLANK_CHECKSUM`."""
    checksum = _checksums(path)[1]
    if WORKBOOK.recognises(path):
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = checksum
    else:
        path.write_bytes(_CHECKSUM.sub(checksum, path.read_bytes(), count=1))


def _checksums(path: Path) -> tuple[bytes, bytes]:
    """The one that a table holds, and the one of its contents."""
    if WORKBOOK.recognises(path):
        with zipfile.ZipFile(path) as archive:
            stored, data = archive.comment, str([m.CRC for m in archive.infolist()]).encode()
    else:
        data = path.read_bytes()
        found = _CHECKSUM.search(data)
        stored, data = found[0] if found else b"", _CHECKSUM.sub(b"", data, count=1)
    return stored, b"crc-%08x" % zlib.crc32(data)


def check_outputs(outputs: Iterable[Output], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, paths that cannot or must not be written."""
    wanted = [(path, kind) for path, kind in outputs if path is not None]
    sources = [Path(source) for source in inputs if os.path.exists(source)]  # noqa: PTH110 (URLs)
    for path, kind in wanted:
        with _as_input_error(path):
            _check_output(path, kind, sources)
    for (first, _), (second, _) in combinations(wanted, 2):
        if first.resolve() == second.resolve():
            raise _refused(f"Two outputs are both named {second}. Give each its own file.")


def _check_output(path: Path, kind: FileKind, sources: Iterable[Path]) -> None:
    if (os.path.lexists(path) and not path.is_file()) or not path.parent.is_dir():
        raise _refused(f"Cannot write {path}. Name a file in a folder that exists.")
    if not path.exists():
        return
    for source in sources:
        # Every file of an input folder may be data, except a report, which nothing reads.
        inside = kind is not REPORT and path.resolve().is_relative_to(source.resolve())
        if inside or path.samefile(source):
            raise _refused(f"{path} is an input. Choose another output file.")
    existing = path.stat()
    if existing.st_size and not kind.recognises(path):
        raise _refused(
            f"{path} exists and is not a {kind.name} that dosefit wrote, so it was left as it is. "
            "Name another output file, or delete this one first"
            f"{' (convert also takes `replace`)' * kind.has_checksum}."
        )
    if existing.st_size and kind.has_checksum and len(set(_checksums(path))) > 1:
        raise _refused(
            f"{path} may have been changed since dosefit wrote it, so it was left as it is. Name "
            "another output file, or delete this one first (convert also takes `replace`)."
        )
    if not (existing.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise _refused(f"{path} is write-protected. Name another output file.")


@contextmanager
def whole_file(path: Path, kind: FileKind, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, with its permissions, if the block finishes."""
    check_outputs([(path, kind)], inputs)
    target = path.resolve()  # through a link, not over it
    scratch = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with _as_input_error(path), _unwinding_if_terminated():
        earlier = target.stat() if target.exists() else None
        scratch.touch(0o600 if earlier else 0o666, exist_ok=False)
        try:
            yield scratch
            if earlier:
                with scratch.open("ab") as stream:
                    os.fsync(stream.fileno())  # some file systems report a full disk only now
                _copy_permissions(earlier, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def _unwinding_if_terminated() -> Iterator[None]:
    """SIGTERM would end Python on the spot, and leave health data in temporary files."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def write_text(path: Path, text: str, kind: FileKind, inputs: Iterable[str | Path] = ()) -> None:
    with whole_file(path, kind, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def _copy_permissions(earlier: os.stat_result, path: Path) -> None:
    for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
        with suppress(OSError, AttributeError):  # not allowed, or Windows
            os.chown(path, owner, group)
    # What the earlier file allowed its group must not pass to another group.
    withheld = 0 if path.stat().st_gid == earlier.st_gid else stat.S_IRWXG
    path.chmod(stat.S_IMODE(earlier.st_mode) & ~withheld)


def _refused(message: str) -> InputError:
    return InputError("bad_output", message)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise _refused(f"Cannot write {path}: {cause}. Choose another place.") from error


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot drive the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
