"""A workbook's cells as text."""

import io
import re
import zipfile

from dosefit.errors import InputError

MAX_SHEET_CELLS = 30_000_000


def sheets(data: bytes) -> dict[str, list[tuple[str, ...]]]:
    from python_calamine import CalamineWorkbook

    book, found = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        found[title] = [tuple(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
    return found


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
