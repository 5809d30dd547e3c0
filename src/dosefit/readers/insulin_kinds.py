"""Telling fast from long-acting injections by the words that exports put beside them."""

import re

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology.insulins import FAST, LONG_ACTING, insulin_in
from dosefit.readers.log import Log
from dosefit.readers.table import Table, Texts, words

_LONG = r"\b(long|lang|basal|depot|lent[ae]|prolong|intermedia|traag|dlugo)"
_FAST = r"\b(fast|rapid|short|bolus|schnell|kurz|snel|kort|szybko)"
_MIXED = r"mix|\d\d \d\d|\d\d ?r\b"


def is_long_acting(label: str, log: Log) -> bool | None:
    """None if the label does not tell. The log keeps the name of a drug that the label gives."""
    text = words(label[:200])
    if re.search(_MIXED, text):
        return None
    if long := insulin_in(text, LONG_ACTING):
        log.long_acting_insulin = long.name
        return True
    if fast := insulin_in(text, FAST):
        log.insulin = fast.name
        return False
    return True if re.search(_LONG, text) else False if re.search(_FAST, text) else None


def add_injections(log: Log, table: Table, t_min: Floats, dose_u: Floats, labels: Texts) -> None:
    """Add each dose as the kind that its label gives, and refuse one of no known kind."""
    given = ~np.isnan(dose_u) & (dose_u != 0)
    table, t_min, dose_u, labels = table[given], t_min[given], dose_u[given], labels[given]
    kinds = {label: is_long_acting(label, log) for label in dict.fromkeys(labels[t_min.argsort()])}
    unclear = np.array([kinds[label] is None for label in labels], bool)
    if unclear.any():
        raise table.error(
            unclear,
            "unknown_insulin",
            "this injection is of no known kind. Label it Fast-Acting or Long-Acting; enter a "
            "premixed insulin as one dose of each.",
        )
    long = np.array([kinds[label] for label in labels], bool)
    log.add_boluses(t_min, log.once(t_min, np.where(long, np.nan, dose_u)), table)
    log.add_long_acting(t_min, log.once(t_min, np.where(long, dose_u, np.nan)), table)
