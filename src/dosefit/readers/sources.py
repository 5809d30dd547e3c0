"""From a path to one person's documents: files, the members of a zip, the sheets of a workbook."""

import csv
import functools
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from dosefit.addresses import source_name
from dosefit.errors import InputError
from dosefit.readers import workbooks

MAX_BYTES = 1_000_000_000
"""Of one person's files together, unpacked."""
MAX_FILES = 2000
MAX_ROWS = 6_000_000
MAX_CELLS = 150_000_000
MAX_PACKING = 200
"""Data shrinks some 20 times in a zip. A large one that shrank this much is something else."""
HEAD_ROWS = 40
"""A header is looked for in this many rows."""

Row = tuple[str, ...]
_DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".xls", ".xlsm", ".ods", ".zip")
_WRAPPERS = ("entries", "treatments", "profile", "profiles", "result", "data")
_ZIP_MAGIC, _XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass
class Document:
    """A text file, or one sheet of a workbook."""

    name: str
    """As messages name it."""
    text: str = ""
    sheet: str = ""
    sheet_rows: list[Row] | None = None

    @property
    def is_json(self) -> bool:
        return re.match(r'\s*(\[\s*[{\]]|\{\s*["}])', self.text) is not None

    @functools.cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The objects of a JSON file: one, a list, or one a line."""
        if not self.is_json:
            return []
        found: list[Any] = []
        decoder, position = json.JSONDecoder(), 0
        try:
            while start := re.compile(r"\S").search(self.text, position):
                value, position = decoder.raw_decode(self.text, start.start())
                found += _unwrapped(value)
        except (ValueError, RecursionError) as error:
            message = f"{self.name} is damaged JSON ({error}). Export it again."
            raise InputError("unreadable_file", message) from None
        return [value for value in found if isinstance(value, dict)]

    @functools.cached_property
    def head(self) -> list[Row]:
        """The first rows, by which the format is recognised."""
        if self.sheet_rows is not None:
            return self.sheet_rows[:HEAD_ROWS]
        if self.is_json or self.is_binary:
            return []
        return list(map(tuple, islice(self._reader(self.text[:100_000], strict=False), HEAD_ROWS)))

    @property
    def is_binary(self) -> bool:
        start = self.text[:4096]
        return start.count("\0") + start.count("\ufffd") > len(start) / 5

    @functools.cached_property
    def delimiter(self) -> str:
        """The one that splits most of the first lines; a comma only if no other does as well."""
        lines = re.sub(r'"[^"\n]*"', "", self.text[:20_000]).splitlines()[:HEAD_ROWS]
        reach = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
        return next(mark for mark in reach if reach[mark] >= 0.7 * max(reach.values()))

    def rows(self) -> list[Row]:
        return list(map(tuple, self.each_row()))

    def each_row(self) -> Iterator[Sequence[str]]:
        if self.sheet_rows is not None:
            yield from self.sheet_rows
            return
        if max(self.text.count("\n"), self.text.count("\r")) > MAX_ROWS:
            message = f"{self.name} has over {MAX_ROWS:,} rows. Export a shorter period."
            raise InputError("too_large", message)
        whole_rows = 0
        try:
            for row in self._reader(self.text, strict=True):
                whole_rows += 1
                yield row
        except csv.Error as error:
            message = f"{self.name}, row {whole_rows + 1}: {error}. Look for an unclosed quote."
            raise InputError("malformed_row", message) from None

    def _reader(self, text: str, strict: bool) -> Iterator[list[str]]:
        # A StringIO would take four bytes a character.
        lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)


def _unwrapped(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    lists = [value.get(key) for key in _WRAPPERS] if isinstance(value, dict) else []
    return [item for items in lists if isinstance(items, list) for item in items] or [value]


def files_at(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        return [path]
    found = (file for file in path.rglob("*") if _is_data(file.relative_to(path).as_posix()))
    return sorted(file for file in _few(found, source_name(path)) if file.is_file())


def documents(files: Iterable[Path]) -> list[Document]:
    unpacker = _Unpacker()
    return [document for file in files for document in unpacker.file(file)]


def _is_data(name: str) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)
    return name.lower().endswith(_DATA_SUFFIXES) and not hidden


def _few(files: Iterable[Any], name: str) -> list[Any]:
    first = list(islice(files, MAX_FILES + 1))
    if len(first) > MAX_FILES:
        message = f"{name} holds over {MAX_FILES} files. Give one person's files only."
        raise InputError("too_large", message)
    return first


class _Unpacker:
    """Opens files within one budget of bytes, which is charged before anything is unpacked."""

    def __init__(self) -> None:
        self.bytes_left = MAX_BYTES

    def charge(self, size: int, name: str) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            message = f"{name} takes the input over {MAX_BYTES / 1e9:g} GB, unpacked."
            raise InputError("too_large", f"{message} Export a shorter period.")

    def file(self, path: Path) -> list[Document]:
        name = _without_serial(source_name(path))
        try:
            size = path.stat().st_size
            self.charge(size, name)
            with path.open("rb") as stream:
                data = stream.read(size or self.bytes_left)  # a pipe has no size
        except OSError as error:
            message = f"Cannot read {name}: {error.strerror}. Check the path."
            raise InputError("unreadable_file", message) from None
        return self.contents(name, data, in_zip=False)

    def contents(self, name: str, data: bytes, in_zip: bool) -> list[Document]:
        if not data.startswith((_ZIP_MAGIC, _XLS_MAGIC)):
            return [Document(name, data.decode("utf-8-sig", errors="replace"))]
        try:
            if data.startswith(_XLS_MAGIC):
                return _sheets(name, data)
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                size = sum(member.file_size for member in archive.infolist())
                self.charge(size, name)
                if size > max(MAX_BYTES / 20, MAX_PACKING * len(data)):
                    message = f"{name} unpacks to over {MAX_PACKING} times its size."
                    raise InputError("too_large", f"{message} Export the data again.")
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    return _sheets(name, workbooks.prepared(name, archive) or data)
                if in_zip:
                    raise InputError("unreadable_file", f"{name} is a zip in a zip. Unpack it.")
                found = []
                for member in sorted(_few(filter(_is_data, archive.namelist()), name)):
                    label = f"{name}/{_without_serial(member)}"
                    found += self.contents(label, archive.read(member), in_zip=True)
                return found
        except (InputError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a panic in calamine is no Exception
            message = f"{name} is a damaged or locked zip or workbook. Export it again."
            raise InputError("unreadable_file", message) from error


def _without_serial(name: str) -> str:
    """Tandem names its files after the person and the pump."""
    return re.sub(r"[^/\\]*_\d{6,}_\d+[A-Za-z]{3}\d{4}_\d+(?=-)", "...", name)


def _sheets(name: str, data: bytes) -> list[Document]:
    sheets = workbooks.sheets(data)
    return [
        Document(f"{name}, sheet {title}" if len(sheets) > 1 else name, "", title, rows)
        for title, rows in sheets.items()
    ]
