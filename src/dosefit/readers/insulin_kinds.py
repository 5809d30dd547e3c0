"""Telling fast from long-acting injections by the words that exports put beside them."""

import re
from collections import Counter

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import FAST, insulin_in, long_acting_insulin
from dosefit.readers.cells import Texts, words
from dosefit.readers.log import Log
from dosefit.readers.options import Options
from dosefit.readers.table import Table

_LONG = (
    r"\b(long|lang|basa+l|basis|depot|slow|lent[aeo]|larg[ao]|prolong|intermedia|background|traag"
    r"|dlugo|pitka|длин|длит|продл|базал)|长效|長效|持効|基础"
)
_FAST = (
    r"\b(fast|rapid|short|quick|bolus|meal ?time|schnell|kurz|snel|kort|snabb|hurtig|szybko|krotko"
    r"|pika|быстр|коротк|ультракоротк|болюс)|速效|速効|短效"
)
_FILLERS = r"acting|insulin|injection|dose|\b(pen|units?|i?u|ie|took|of|my)\b|\d"
_NOT_TAKEN = r"\b(forg[oe]t\w*|miss\w*|skip\w*|no|not|without|didn|tomorrow|remind\w*|order\w*)\b"
_FAST_NAMES = {insulin.name for insulin in FAST}

Kind = tuple[str, str | None]
"""The stream, `bolus_u` or `long_acting_u`, and the insulin's name if it is given."""


def kind_of(label: str, options: Options) -> Kind | None:
    """None if the label does not tell. `--column bolus_u=LABEL` settles a person's own label."""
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
    kind = kind_of(note, options) if note else None
    others = re.sub(_FILLERS, " ", words(note[:200])).split()
    if kind is None or re.search(_NOT_TAKEN, words(note[:200])):
        return "unclear" if kind is None and insulin_names.premix(note) else ""
    if kind[1] is None:
        return note if len(others) == 1 and words(note) not in ("slow", "fast") else ""
    return note if len(others) <= 3 or kind[0] == "bolus_u" else "unclear"


def is_air_shot(note: str) -> bool:
    return re.match(r"priming\b|(prime|air ?shot)[\d\s.,u]*$", note.strip(), re.I) is not None


def add_injections(
    log: Log,
    table: Table,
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
    fast_names: Counter[str] = Counter()
    for kind, found in rows_of.items():
        rows = np.array(found)
        units = dose_u[rows] if same_min is None else log.once(t_min[rows], dose_u[rows], same_min)
        if kind is None:
            _add_unknown(log, table[rows], t_min[rows], editable)
        elif kind[0] == "long_acting_u":
            log.add_long_acting(t_min[rows], units, table[rows], kind[1])
        else:
            log.add_boluses(t_min[rows], units, table[rows])
            fast_names.update({kind[1]: len(rows)} if kind[1] else {})
    log.insulin = max(fast_names, key=fast_names.__getitem__, default=log.insulin)


def _add_unknown(log: Log, table: Table, t_min: Floats, editable: bool) -> None:
    remedy = (
        "Say what its label means with --column bolus_u=LABEL or --column long_acting_u=LABEL, and "
        "name a premix with --long-acting."
    )
    if editable:
        message = f"this injection is of no known kind. {remedy}"
        raise table.error(np.ones(len(table), bool), "unknown_insulin", message)
    log.note(
        f"Injections of no known kind, which leave the totals unknown: {{}}. {remedy}", len(table)
    )
    log.add_unsized(t_min)
