"""Telling fast from long-acting injections by the words that exports put beside them."""

import functools
import re
from collections import Counter

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import (
    FAST,
    insulin_in,
    is_part_of_a_name,
    long_acting_insulin,
    mentions_insulin,
)
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.options import Options
from dosefit.readers.tables.cells import Texts, words
from dosefit.readers.tables.table import TextTable

_LONG = (
    r"\b(long|lang|basa+l|basis|depot|slow|lent[aeo]|larg[ao]|prolong|intermedia|background|traag"
    r"|dlugo|pitka|длин|длит|продл|базал)|长效|長效|持効|基础"
)
_FAST = (
    r"\b(fast(?!ing|ed)|rapid|short|quick|bolus|meal ?time|schnell|kurz|snel|kort|snabb|hurtig"
    r"|szybk|krotko|pika|быстр|коротк|ультракоротк|болюс)|速效|速効|短效"
)
_FILLERS = r"acting|insulin|injection|dose|\b(pen|units?|i?u|ie|took|of|my)\b|\d"
_NOT_TAKEN = r"\b(forg[oe]t\w*|miss\w*|skip\w*|no|not|without|didn|tomorrow|remind\w*|order\w*)\b"
UNCLEAR = "unclear"
"""A label of no known kind."""
_FAST_NAMES = {insulin.name for insulin in FAST}

Kind = tuple[str, str | None]
"""The stream, `bolus_u` or `long_acting_u`, and the insulin's name if it is given."""


def kind_of(label: str, options: Options) -> Kind | None:
    """None if the label does not tell. `columns` settles a person's own label."""
    text, insulin = words(label[:200]), insulin_in(label[:200])
    named = insulin and ("bolus_u" if insulin.name in _FAST_NAMES else "long_acting_u")
    for stream in ("bolus_u", "long_acting_u"):
        labels = filter(None, map(words, options.columns.get(stream, "").split(",")))
        if any(f" {given} " in f" {text} " for given in labels):
            return stream, insulin.name if insulin and named == stream else None
    if insulin and named:
        return named, insulin.name
    if insulin_names.premix(label):  # without its ratio, which the option may give
        premixed = long_acting_insulin(options.long_acting).fast_share
        return ("long_acting_u", options.long_acting) if premixed else None
    long, fast = (re.search(pattern, text) is not None for pattern in (_LONG, _FAST))
    if long == fast or insulin_names.strength(label) == 500:
        return None
    return "long_acting_u" if long else "bolus_u", None


def insulin_in_note(note: str, options: Options) -> str:
    """The label that a note gives its dose: an insulin's name, or a kind with nothing beside it.

    "Long walk" and "forgot Lantus" give none. A sentence about a long-acting insulin leaves the
    dose's kind unknown.
    """
    text = words(note[:200])
    # What follows a word such as "forgot" was not taken, and the word casts doubt on the rest.
    taken, *negated = re.split(_NOT_TAKEN, text, maxsplit=1)
    if negated:
        kind = kind_of(taken, options)
        return UNCLEAR if kind and kind[0] == "long_acting_u" and names_an_insulin(taken) else ""
    kind, others = kind_of(note, options) if note else None, re.sub(_FILLERS, " ", text).split()
    if kind is None:
        return UNCLEAR if note and mentions_insulin(note[:200]) else ""
    if len(others) == 1 and text not in ("slow", "fast"):
        return note
    if kind[0] == "bolus_u":
        return note if kind[1] else ""
    return note if kind[1] and len(others) <= 3 else UNCLEAR if names_an_insulin(text) else ""


def names_an_insulin(text: str) -> bool:
    """Whether the words can only be about an insulin, unlike "long" or "basal" alone."""
    by_kind = re.search(r"acting|(basal|basis|depot) ?(insulin|inj)", words(text))
    return bool(by_kind or insulin_in(text))


@functools.lru_cache(maxsize=4096)
def only_names_a_dose(text: str, by_kind: bool = True) -> bool:
    """Whether the text has nothing but an insulin's name or kind, numbers and units."""
    kinds = f"({_LONG}|{_FAST})\\w*|acting|injection|dose|pen|" if by_kind else ""
    return re.fullmatch(r"[\w\s()/.,:®™-]{0,200}", text) is not None and all(
        re.fullmatch(rf"{kinds}\d+|i?[ue]|ui|units?|ml", word) or is_part_of_a_name(word)
        for word in insulin_names.spelling(text).split()
    )


def only_names_insulin(text: str) -> bool:
    if (insulin := insulin_in(text[:200])) and text == insulin.name:
        return True
    return only_names_a_dose(text) and not insulin_names.amounts_in(
        re.sub(r"\b[123]00\b", "", text)
    )


def is_air_shot(note: str) -> bool:
    return re.match(r"priming\b|(prime|air ?shot)[\d\s.,u]*$", note.strip(), re.I) is not None


def add_noted_doses(
    log: SourceLog,
    table: TextTable,
    t_min: Floats,
    dose_u: Floats,
    notes: str,
    same_min: float = 1e-6,
) -> None:
    """Doses in one column, which are boluses unless the column `notes` says otherwise."""
    dose_u = np.where(table.each(notes, is_air_shot, bool) | (dose_u == 0), np.nan, dose_u)
    labels = table.each(notes, lambda note: insulin_in_note(note, log.options), object)
    log.note(
        "Doses without a note that names their insulin, counted as boluses: {}. If some were "
        "long-acting, write that insulin's name in their note.",
        ((dose_u > 0) & (labels == "")).sum(),
    )
    labels = np.where(labels == "", "bolus", labels)
    add_injections(log, table, t_min, dose_u, labels, same_min=same_min)


def add_injections(
    log: SourceLog,
    table: TextTable,
    t_min: Floats,
    dose_u: Floats,
    labels: Texts,
    editable: bool = True,
    same_min: float | None = 1e-6,
) -> None:
    """Add each dose as the kind that its label gives. Equal ones within `same_min` count once.

    One of no known kind is refused in a file that people can edit, and else has no known amount.
    """
    rows_of: dict[Kind | None, list[int]] = {}
    given = np.flatnonzero(~np.isnan(dose_u))
    kinds = {label: kind_of(label, log.options) for label in set(labels[given])}
    for row, label, units in zip(
        given.tolist(), labels[given], dose_u[given].tolist(), strict=True
    ):
        if kinds[label] or units:
            rows_of.setdefault(kinds[label], []).append(row)
    log.check_strength(kinds)
    fast_names: Counter[str] = Counter()
    for kind, found in rows_of.items():
        rows = np.array(found)
        units = dose_u[rows] if same_min is None else log.once(t_min[rows], dose_u[rows], same_min)
        if kind is None:
            _add_unknown(log, table[rows], t_min[rows], editable)
        elif kind[0] == "long_acting_u":
            log.add_long_acting(t_min[rows], units, table[rows], kind[1])
            last = rows[np.nan_to_num(t_min[rows]).argmax()]
            log.add_brand(labels[last], t_min[last])
        else:
            log.add_boluses(t_min[rows], units, table[rows])
            fast_names.update({kind[1]: len(rows)} if kind[1] else {})
    log.insulin = max(fast_names, key=fast_names.__getitem__, default=log.insulin)


def _add_unknown(log: SourceLog, table: TextTable, t_min: Floats, editable: bool) -> None:
    remedy = (
        "Say what its label means with `columns` bolus_u=LABEL or `columns` long_acting_u=LABEL, "
        "and name a premix with `long_acting`."
    )
    if editable:
        message = f"this injection is of no known kind. {remedy}"
        raise table.error(np.ones(len(table), bool), "unknown_insulin", message)
    log.note(
        f"Injections of no known kind, which leave the totals unknown: {{}}. {remedy}", len(table)
    )
    log.add_unsized(t_min)
