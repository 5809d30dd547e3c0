"""A cohort's table: a person to a row, and a parameter or a baseline value to a column."""

from pathlib import Path

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.readers.sources import Document, documents, files_at
from dosefit.readers.tables.cells import words
from dosefit.readers.tables.search import table_under
from dosefit.readers.tables.table import TextTable
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.trial.scenario import BASELINE_RANGES, TrialCohort

_LARGEST_BYTES = 2**27
_IN_MG_DL = "fasting_mg_dl"
# Any other unknown column may be a misspelt parameter, so it is refused.
_SKIPPED_COLUMNS = {"id", "person", "subject", "name", "notes", "remarks", "comment", "comments"}


def read_cohort_table(cohort: TrialCohort) -> dict[str, Floats]:
    path = Path(cohort.table or "")
    if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
        raise _bad(f"{path} is not a file of up to {_LARGEST_BYTES >> 20} MB. Check the path.")
    names = dict.fromkeys([*cohort.equations.parameters, *BASELINE_RANGES, _IN_MG_DL])
    known = {_spelling(name): name for name in names}
    try:
        sheets = [sheet for sheet in documents(files_at(path)) if not sheet.is_empty]
        if len(sheets) > 1:
            raise _bad(f"{path} has several sheets. Save the cohort's alone.")
        columns = _columns(_table(sheets[0], known), known) if sheets else {}
    except InputError as error:
        raise _bad(error.message.replace(" or leave it empty", "")) from None
    if not any(map(len, columns.values())):
        raise _bad(f"{path} needs a header of distinct parameters, and a row for each person.")
    fasting = [name for name in columns if "fasting" in name or name == cohort.equations.fasting]
    if len(fasting) > 1:
        raise _bad(f"{path} gives fasting glucose as {' and '.join(fasting)}. Keep one column.")
    if _IN_MG_DL in columns:
        columns["fasting_mmol_l"] = columns.pop(_IN_MG_DL) / MG_DL_PER_MMOL_L
    return columns


def _bad(message: str) -> InputError:
    return InputError("bad_scenario", message)


def _spelling(title: str) -> str:
    return words(title[:200].replace("%", "percent")).replace(" ", "")


def _table(sheet: Document, known: dict[str, str]) -> TextTable:
    if not sheet.head:
        raise _bad(f"{sheet.name} is no table. Save it as CSV in UTF-8, or as a workbook.")
    named = (any(_spelling(cell) in known for cell in row) for row in sheet.head)
    return table_under(sheet, next((i for i, has in enumerate(named) if has), 0), even_rows=True)


def _columns(table: TextTable, known: dict[str, str]) -> dict[str, Floats]:
    columns = {}
    for index, title in enumerate(table.header):
        if _spelling(title) in _SKIPPED_COLUMNS or not (title.strip() or table.filled(index).any()):
            continue
        if (name := known.get(_spelling(title))) is None:
            raise _bad(
                f"{table.name}: {title[:60]!r} is no parameter or baseline value. Remove that "
                f"column, or name it one of {', '.join(known.values())}."
            )
        if name in columns:
            raise _bad(f"{table.name} has two columns of {name}. Keep one.")
        columns[name] = values = table.numbers(index)
        low, high = BASELINE_RANGES.get(name, (0.0, np.inf))
        if name == _IN_MG_DL:
            low, high = MG_DL_PER_MMOL_L * np.array(BASELINE_RANGES["fasting_mmol_l"])
        if (wrong := ~((values > low) & (values < high))).any():
            wanted = f"a number from {low:.0f} to {high:.0f}" if low else "a positive number"
            raise table.error(wrong, "bad_scenario", f"Give {wanted} for {name}.")
    return columns
