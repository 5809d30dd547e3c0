"""From a path to one person's documents: files, the members of a zip, the sheets of a workbook."""

import csv
import functools
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

from dosefit.errors import InputError

MAX_BYTES = 1_000_000_000
"""Of one person's files together, unpacked."""
MAX_FILES = 2000
MAX_CELLS = 200_000_000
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
                lists = (
                    [value.get(key) for key in _WRAPPERS] if isinstance(value, dict) else [value]
                )
                lists = [items for items in lists if isinstance(items, list)]
                found += chain.from_iterable(lists or [[value]])
        except (ValueError, RecursionError) as error:
            message = f"{self.name} is damaged JSON ({error}). Export it again."
            raise InputError("unreadable_file", message) from None
        return [value for value in found if isinstance(value, dict)]

    @functools.cached_property
    def head(self) -> list[Row]:
        return [] if self.is_json else list(islice(self.rows(), HEAD_ROWS))

    @functools.cached_property
    def delimiter(self) -> str:
        """The one that splits most of the first lines; a comma only if no other does as well."""
        lines = re.sub(r'"[^"\n]*"', "", self.text[:20_000]).splitlines()[:HEAD_ROWS]
        reach = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
        return next(mark for mark in reach if reach[mark] >= 0.7 * max(reach.values()))

    def rows(self) -> Iterator[Row]:
        if self.sheet_rows is not None:
            yield from self.sheet_rows
            return
        lines = (line.group() for line in re.finditer(r"[^\r\n]*(\r*\n|\r)|[^\r\n]+", self.text))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        try:
            yield from map(tuple, reader)
        except csv.Error as error:
            message = f"{self.name}, row {reader.line_num}: {error}. Look for an unclosed quote."
            raise InputError("malformed_row", message) from None


def is_url(path: str | os.PathLike[str]) -> bool:
    return re.match(r"\s*https?:/", os.fspath(path), re.IGNORECASE) is not None


def source_name(path: str | os.PathLike[str]) -> str:
    """The path as outputs show it: a URL loses its token, user and password."""
    name = os.fspath(path)
    if is_url(name):
        scheme, address = re.split(r":/+", name.strip(), maxsplit=1)
        address = re.split(r"[?#&/]?(?:token|secret)=", address, flags=re.I)[0]
        host_and_path = re.split(r"[?#&]", address.rpartition("@")[2])[0]
        return f"{scheme}://{host_and_path}"
    name = re.split(r"[?&](?:token|secret)=", name, flags=re.I)[0]  # a URL without its scheme
    return name.encode(errors="replace").decode()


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
        name = source_name(path)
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
                self.charge(sum(member.file_size for member in archive.infolist()), name)
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    return _sheets(name, data)
                if in_zip:
                    raise InputError("unreadable_file", f"{name} is a zip in a zip. Unpack it.")
                return [
                    document
                    for member in sorted(_few(filter(_is_data, archive.namelist()), name))
                    for document in self.contents(f"{name}/{member}", archive.read(member), True)
                ]
        except (InputError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a panic in calamine is no Exception
            message = f"{name} is a damaged or locked zip or workbook. Export it again."
            raise InputError("unreadable_file", message) from error


def _sheets(name: str, data: bytes) -> list[Document]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = []
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
            raise InputError("too_large", f"{name} has too many cells. Delete the stray ones.")
        rows = [tuple(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
        label = f"{name}, sheet {title}" if len(book.sheet_names) > 1 else name
        sheets.append(Document(label, sheet=title, sheet_rows=rows))
    return sheets
