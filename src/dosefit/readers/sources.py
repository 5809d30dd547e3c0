"""From a path to one person's documents: files, the members of a zip, the sheets of a workbook."""

import csv
import functools
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, TextIO

from dosefit.core.addresses import source_name
from dosefit.core.errors import InputError
from dosefit.readers import json_stream
from dosefit.readers.tables import workbooks
from dosefit.readers.tables.cells import words

MAX_BYTES = 1_000_000_000
"""Of one person's files together, unpacked."""
MAX_XML_BYTES = 30_000_000_000
"""Of an Apple Health export, which is mostly steps and heart rates."""
MAX_FILES = 2000
MAX_ROWS = 6_000_000
MAX_CELLS = 150_000_000
MAX_PACKING = 200
"""Data shrinks some 20 times in a zip. A large one that shrank this much is something else."""
HEAD_ROWS = 40
"""A header is looked for in this many rows."""

TextRow = tuple[str, ...]
_DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xml", ".xlsx", ".xls", ".xlsm", ".ods", ".zip")
_APPLE_EXTRAS = r"(^|/)(clinical-records|electrocardiograms|workout-routes)/|_cda\.xml$"
_ZIP_MAGIC, _XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_START_CHARACTERS, _FIRST_OBJECTS = 100_000, 5000
_BATCH_ROWS = 1024
_DATE = re.compile(r"\d+[-./]\d+[-./]\d")

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass
class Document:
    """A text file, which is read as a stream, or one sheet of a workbook."""

    name: str
    """As messages name it."""
    opener: Opener = io.BytesIO
    sheet: str = ""
    sheet_rows: list[TextRow] | None = None

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        try:
            with self.opener() as stream:
                yield io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="")
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
            message = f"{self.name} is damaged, or cannot be read. Export it again."
            raise InputError("unreadable_file", message) from None

    @functools.cached_property
    def start(self) -> str:
        with self.opened() as stream:
            return stream.read(_START_CHARACTERS)

    @property
    def is_empty(self) -> bool:
        return not (self.start.strip() or self.sheet_rows)

    @property
    def is_json(self) -> bool:
        named = self.name.lower().endswith(".json") and not self.is_empty
        return named or re.match(r'\s*(\[\s*[{\]]|\{\s*["}])', self.start) is not None

    @property
    def is_binary(self) -> bool:
        start = self.start[:4096]
        return start.count("\0") + start.count("\ufffd") > len(start) / 5

    @property
    def is_database(self) -> bool:
        return self.start.startswith("SQLite format 3")

    def object_batches(self) -> Iterator[list[json_stream.JsonObject]]:
        if self.is_json:
            with self.opened() as stream:
                yield from json_stream.batches(stream, self.name)

    @functools.cached_property
    def first_keys(self) -> set[tuple[str, ...]]:
        """The type and the keys of the first JSON objects, by which the format is recognised."""
        first = islice(chain.from_iterable(self.object_batches()), _FIRST_OBJECTS)
        return {(str(item.get("type")), *item) for item in first}

    @functools.cached_property
    def head(self) -> list[TextRow]:
        """The first rows, by which the format is recognised."""
        if self.sheet_rows is not None:
            return self.sheet_rows[:HEAD_ROWS]
        if self.is_json or self.is_binary or self.is_database or re.match(r"\s*<[?!]", self.start):
            return []
        lines = io.StringIO(self.start, newline="")
        return list(map(tuple, islice(self._reader(lines, strict=False), HEAD_ROWS)))

    @functools.cached_property
    def head_words(self) -> list[list[str]]:
        """Of the rows that can be a header. One that begins with a date has none."""
        return [
            [] if any(map(_DATE.match, row[:2])) else [words(cell[:200]) for cell in row if cell]
            for row in self.head
        ]

    @functools.cached_property
    def delimiter(self) -> str:
        """The one that splits most of the first lines; a comma only if no other does as well."""
        lines = re.sub(r'"[^"\n]*"', "", self.start[:20_000]).splitlines()[:HEAD_ROWS]
        reach = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
        return next(mark for mark in reach if reach[mark] >= 0.7 * max(reach.values()))

    def batches(self, unquoted: bool = False) -> Iterator[Sequence[Sequence[str]]]:
        """The rows, some thousands at a time. In `unquoted` text, a lone quote opens nothing."""
        if self.sheet_rows is not None:
            for first in range(0, len(self.sheet_rows), _BATCH_ROWS):
                yield self.sheet_rows[first : first + _BATCH_ROWS]
            return
        with self.opened() as stream:
            lines: Iterable[str] = stream
            if unquoted:
                lines = (line.replace('"', "") if line.count('"') % 2 else line for line in stream)
            reader, done = self._reader(lines, strict=not unquoted), 0
            while done <= MAX_ROWS:
                rows: list[list[str]] = []
                try:
                    rows.extend(islice(reader, _BATCH_ROWS))
                except csv.Error as error:
                    where = f"{self.name}, row {done + len(rows) + 1}"
                    message = f"{where}: {error}. Look for an unclosed quote."
                    raise InputError("malformed_row", message) from None
                if not rows:
                    return
                done += len(rows)
                yield rows
        message = f"{self.name} has over {MAX_ROWS:,} rows. Export a shorter period."
        raise InputError("too_large", message)

    def _reader(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)


def files_at(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        return [path]
    found = (file for file in path.rglob("*") if is_data(file.relative_to(path).as_posix()))
    return sorted(file for file in _few(found, source_name(path)) if file.is_file())


def documents(files: Iterable[Path]) -> list[Document]:
    return _Unpacker().files(map(_opened, files))


def documents_in(files: Iterable[tuple[str, bytes]]) -> list[Document]:
    """As `documents`, for files in memory: each is a name and its content."""
    found, uses = [], Counter[str]()
    for name, data in _few(files, "The input"):
        uses[name := _without_serial(name)] += 1
        own = name if uses[name] == 1 else f"({uses[name]}) {name}"  # readers group by the name
        found.append((own, functools.partial(io.BytesIO, data), len(data)))
    return _Unpacker().files(found)


def _opened(path: Path) -> tuple[str, Opener, int]:
    name = _without_serial(source_name(path))
    try:
        with path.open("rb") as stream:
            if size := path.stat().st_size:
                return name, lambda: path.open("rb"), size
            data = stream.read(MAX_BYTES + 1)  # a pipe has no size, and can be read only once
            return name, functools.partial(io.BytesIO, data), len(data)
    except OSError as error:
        message = f"Cannot read {name}: {error.strerror}. Check the path."
        raise InputError("unreadable_file", message) from None


def is_data(name: str) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)
    known = name.lower().endswith((*_DATA_SUFFIXES, ".sqlite"))  # a database is refused as one
    return known and not hidden and not re.search(_APPLE_EXTRAS, name)


def _few(files: Iterable[Any], name: str) -> list[Any]:
    first = list(islice(files, MAX_FILES + 1))
    if len(first) > MAX_FILES:
        message = f"{name} holds over {MAX_FILES} files. Give one person's files only."
        raise InputError("too_large", message)
    return first


class _Unpacker:
    """Opens files within one budget of bytes, which is charged before anything is unpacked."""

    def __init__(self) -> None:
        self.bytes_left = {"data": MAX_BYTES, "xml": MAX_XML_BYTES}

    def charge(self, size: int, name: str) -> None:
        kind = "xml" if name.lower().endswith(".xml") else "data"
        self.bytes_left[kind] -= size
        if self.bytes_left[kind] < 0:
            most = MAX_XML_BYTES if kind == "xml" else MAX_BYTES
            message = f"{name} takes the input over {most / 1e9:g} GB, unpacked."
            raise InputError("too_large", f"{message} Export a shorter period.")

    def files(self, files: Iterable[tuple[str, Opener, int]]) -> list[Document]:
        found = []
        for name, opener, size in files:
            try:
                found += self.contents(name, opener, size, in_zip=False)
            except (InputError, KeyboardInterrupt):
                raise
            except BaseException as error:  # a panic in calamine is no Exception
                message = f"{name} is a damaged or locked zip or workbook. Export it again."
                raise InputError("unreadable_file", message) from error
        return found

    def contents(self, name: str, opener: Opener, size: int, in_zip: bool) -> list[Document]:
        self.charge(size, name)
        with opener() as stream:
            magic = stream.read(4)
            if magic == _XLS_MAGIC or (magic == _ZIP_MAGIC and in_zip):
                opener = functools.partial(io.BytesIO, magic + stream.read())
        if magic not in (_ZIP_MAGIC, _XLS_MAGIC):
            return [Document(name, opener)]
        with opener() as stream:
            if magic == _XLS_MAGIC:
                return _sheets(name, stream.read())
            archive = zipfile.ZipFile(stream)
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > max(MAX_BYTES / 20, MAX_PACKING * size):
                message = f"{name} unpacks to over {MAX_PACKING} times its size."
                raise InputError("too_large", f"{message} Export the data again.")
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                self.charge(unpacked, name)
                mended = workbooks.prepared(name, archive)
                stream.seek(0)
                return _sheets(name, mended or stream.read())
        if in_zip:
            raise InputError("unreadable_file", f"{name} is a zip in a zip. Unpack it.")
        found = []
        for member in sorted(_few(filter(is_data, archive.namelist()), name)):
            label, size = f"{name}/{_without_serial(member)}", archive.getinfo(member).file_size
            found += self.contents(label, functools.partial(_member, opener, member), size, True)
        return found


@contextmanager
def _member(opener: Opener, name: str) -> Iterator[IO[bytes]]:
    with opener() as stream, zipfile.ZipFile(stream) as archive, archive.open(name) as member:
        yield member


def _without_serial(name: str) -> str:
    """Tandem names its files after the person and the pump."""
    return re.sub(r"[^/\\]*_\d{6,}_\d+[A-Za-z]{3}\d{4}_\d+(?=-)", "...", name)


def _sheets(name: str, data: bytes) -> list[Document]:
    sheets = workbooks.sheets(data)
    label = "{}, sheet {}" if len(sheets) > 1 else "{}"
    return [Document(label.format(name, t), sheet=t, sheet_rows=rows) for t, rows in sheets.items()]
