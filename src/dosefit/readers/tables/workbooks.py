"""A workbook's cells as text."""

import io
import re
import zipfile
from itertools import zip_longest

from dosefit.core.errors import InputError

MAX_SHEET_CELLS = 30_000_000


def sheets(data: bytes) -> dict[str, list[tuple[str, ...]]]:
    from python_calamine import CalamineWorkbook

    book, found = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        found[title] = [tuple(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
    if re.search(rb"xl/comments[\w/]*\.xml", data):
        _add_comments(data, found)
    return found


def _add_comments(data: bytes, found: dict[str, list[tuple[str, ...]]]) -> None:
    """The comments on a row's cells become one more cell. Calamine does not read them."""
    from openpyxl import load_workbook

    for page in load_workbook(io.BytesIO(data)).worksheets:
        rows = found[page.title]
        said = [
            " ".join(cell.comment.text for cell in row if cell.comment) for row in page.iter_rows()
        ]
        if any(said):
            blank = ("",) * max(map(len, rows), default=0)
            found[page.title] = [
                (*(row or blank), text and f"Comment: {text}")
                for row, text in zip_longest(rows, said, fillvalue="")
            ]


def prepared(name: str, archive: zipfile.ZipFile) -> bytes | None:
    """The xlsx with its error cells as text, if it has any: calamine reads #DIV/0! as empty."""
    mended = {}
    for member in archive.namelist():
        if member.startswith("xl/worksheets/"):
            xml = archive.read(member)
            _check_size(name, xml)
            if b' t="e"' in xml:
                mended[member] = xml.replace(b' t="e"', b' t="str"')
    if not mended:
        return None
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as copy:
        for member in archive.namelist():
            copy.writestr(member, mended.get(member) or archive.read(member))
    return stream.getvalue()


def _check_size(name: str, xml: bytes) -> None:
    """Calamine allocates the whole rectangle, so one far-off cell could take all memory."""
    beyond_z = set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>/]*>', xml))
    width = max((26 ** (len(c) - 1) * (c[0] - ord("A") + 2) for c in beyond_z), default=26)
    height = max(map(int, re.findall(rb'row r="(\d+)"', xml)), default=0)
    if width * height > MAX_SHEET_CELLS:
        message = f"{name} has cells far from its table. Delete them, or save it as CSV."
        raise InputError("too_large", message)
