"""Several people's results as one table, with a row for each."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dosefit.core.files import SUMMARY, printable, spreadsheet_text, whole_file
from dosefit.core.options import worded
from dosefit.core.results import Result

if TYPE_CHECKING:
    import pandas as pd

_LAST_COLUMNS = "reason", "message", "format_version"


def summary_frame(results: Iterable[Result]) -> "pd.DataFrame":
    """The results' single figures, under their JSON keys. Glucose is in mmol/L."""
    import pandas as pd

    rows = [result.summary_row() for result in results]
    return pd.DataFrame(rows, columns=_columns(rows))


def write_summary(results: Iterable[Result], path: str | os.PathLike[str]) -> None:
    """The same table as a CSV file, in which an unknown figure is an empty cell."""
    rows = [result.summary_row() for result in results]
    with (
        whole_file(Path(path), SUMMARY) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, _columns(rows), lineterminator="\n")
        writer.writeheader()
        for row in rows:
            texts = {
                key: spreadsheet_text(printable(worded(cell)))
                for key, cell in row.items()
                if type(cell) is str
            }
            writer.writerow(row | texts)


def _columns(rows: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(["source", "status", *(key for row in rows for key in row)])
    return [*(key for key in keys if key not in _LAST_COLUMNS), *_LAST_COLUMNS]
