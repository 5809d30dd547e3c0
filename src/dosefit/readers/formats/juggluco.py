"""Juggluco's files of glucose and of amounts. An amount's label is the person's own.

Labels are cut to 11 letters, and the default ones are translated.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.marks import KETONES
from dosefit.readers.logs.remarks import add_ketones, departures
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables import dates
from dosefit.readers.tables.cells import evident_unit, words
from dosefit.readers.tables.search import header_row, table_under
from dosefit.readers.tables.table import TextTable
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_TIME, _GLUCOSE = "unix ?time", "mg ?d ?l|mmol ?l"
_LABELS = {
    "carbs_g": r"carb|kohlenh|koolh|glucid|hidrat|kolhydr|w.glowod|углевод|\b(kh|cho)\b|碳水",
    "meal": r"dextro|glucose tab|glucosio|traubenz|druivens",
    "meter": r"^(blood|blut|bloed|blod|sang|krew|кров|capillar|finger|meter|bg\b|血)",
    "ignore": (
        r"bike|walk|run\b|sport|exerc|weight|ketone|fiets|lopen|wandel|gewicht|rad\b|gehen|laufen"
        r"|bici|camin|andar|peso|velo|marche|poids|rower|spacer|cykel|promenad|велос|ходьб"
    ),
}


def recognises(document: Document) -> bool:
    return header_row(document, _TIME, "tz") is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("juggluco", documents, options, _read)


def _read(document: Document, log: SourceLog) -> None:
    table = table_under(document, header_row(document, _TIME) or 0)
    table = table[table.first_copies == np.arange(len(table))]
    t_min = table.numbers(_TIME) / 60
    t_min[t_min > 1e8] /= 1000  # saved again in milliseconds
    if (undated := ~dates.in_range(t_min) | (t_min < 1e7)).any():
        raise table.error(undated, "bad_time", "its UnixTime is no time. Export the data again.")
    log.adopt_offsets(t_min, table.numbers("tz") * MIN_PER_H)
    if table.find("label|value") is None:
        log.add_glucose(t_min, table.numbers(_GLUCOSE, LOW_AND_HIGH), table.glucose_unit(_GLUCOSE))
    else:
        table.require("value", "the amounts")
        table.require("label", "their labels")
        _read_amounts(table, t_min, log)


def _meaning(label: str, options: Options) -> str:
    for ours, theirs in options.columns.items():
        if words(label) in map(words, theirs.split(",")):
            return "insulin" if ours.endswith("_u") else re.sub("_(mg_dl|mmol_l)", "", ours)
    known = (name for name, pattern in _LABELS.items() if re.search(pattern, words(label)))
    if kind_of(label, options) and not re.search(_LABELS["ignore"] + "|carb", words(label)):
        return "insulin"
    return next(known, "insulin" if re.search("insu|инсул|mix", label.lower()) else "unknown")


def _read_amounts(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    values, labels = table.numbers("value"), table.texts("label")
    meanings = table.each("label", lambda label: _meaning(label, log.options), object)
    kinds = {
        kind[0]
        for label in set(labels[meanings == "insulin"])
        if (kind := kind_of(label, log.options))
    }
    if len(kinds) < 2:  # then a label that is not understood may be the other insulin
        meanings[meanings == "unknown"] = "insulin"
    log.note(
        "Amounts with a label that is neither insulin nor food: {}.", (meanings == "unknown").sum()
    )
    dose_u = np.where(meanings == "insulin", np.nan_to_num(values, nan=UNKNOWN), np.nan)
    add_injections(log, table, t_min, dose_u, labels, editable=False)
    carbs_g = np.select([meanings == "carbs_g", meanings == "meal"], [values, UNKNOWN], np.nan)
    log.add_carbs(t_min, carbs_g, table)
    blood = np.where(meanings == "meter", values, np.nan)
    log.add_glucose(t_min, blood, evident_unit(blood), True, table)
    ketones = table.matches("label", f".*({KETONES}).*")
    add_ketones(log, table[ketones], t_min[ketones], "value")
    days = log.clock.wall_min(t_min) // MIN_PER_DAY
    for label in set(labels[(meanings == "unknown") & ~ketones]):
        rows = labels == label
        texts = f"{label}: " + table.texts("value")[rows]
        kept = departures(texts, days[rows], np.unique(days))
        log.add_remarks(t_min[rows][kept], texts[kept])
