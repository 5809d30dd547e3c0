"""What the prescription columns of a table of several people do to a prescription.

They are the prescription until it has a dose, or a clinician saves one. From then on they change
nothing, and where they differ there is no advice until a clinician has settled it.
"""

from datetime import date
from math import isclose
from textwrap import shorten
from typing import NamedTuple

from dosefit.app.store import REGIMEN, Store
from dosefit.dosing import Prescription
from dosefit.physiology.insulins import long_acting_insulin

_SAME_WEIGHT_SHARE = 0.05  # it differs a little at every weighing
_DAYS_TO_BEGIN = 6  # a weekly dose may begin so long after its visit
_MOST_WORDS_CHARACTERS = 800  # a prescription's `on_hold` has to hold them


class Effect(NamedTuple):
    is_taken: bool = False
    is_unsettled: bool = False


def effect_of(store: Store, person: int, table: Prescription, day: date, is_old: bool) -> Effect:
    """The table ends on `day`, and `is_old` if the person's record goes on past it."""
    told = store.prescription(person)[1]
    if not (is_old or told.current_dose or store.own_prescriptions(person)):
        return Effect(is_taken=bool(table.stated()))
    new = _other_differences(told, table)
    # A clinician may have changed a target or a limit that the tables go on repeating.
    used = [one.prescribed for one in store.imports(person) if one.prescribed and not one.removed]
    new = {key for key in new if not used or used[-1].get(key) != table.to_keys()[key]}
    agrees = any(_has_regimen(one, table) for one in store.prescriptions_from(person, day))
    return Effect(is_unsettled=bool(new) or not agrees)


def differs(told: Prescription, table: Prescription) -> bool:
    return bool(_other_differences(told, table)) or not _has_regimen(told, table)


def _other_differences(told: Prescription, table: Prescription) -> set[str]:
    keys = {key for key, value in table.stated().items() if value != getattr(told, key)}
    if isclose(told.weight_kg or 0, table.weight_kg or 0, rel_tol=_SAME_WEIGHT_SHARE):
        keys.discard("weight_kg")
    return keys - set(REGIMEN)


def _has_regimen(told: Prescription, table: Prescription) -> bool:
    """As far as the table gives one."""
    if table.since and (table.since - (told.since or date.min)).days > _DAYS_TO_BEGIN:
        return False
    if table.insulin and long_acting_insulin(table.insulin) != long_acting_insulin(told.insulin):
        return False
    return not table.current_dose or table.current_dose == told.current_dose


def all_in_words(tables: list[Prescription]) -> str:
    """The latest first."""
    words = ". An earlier one has ".join(dict.fromkeys(map(in_words, tables)))
    return shorten(words, _MOST_WORDS_CHARACTERS, placeholder=" and more")


def in_words(told: Prescription) -> str:
    """What a table's columns can say."""
    doses = " and ".join(f"{units:g} U at {time}" for time, units in told.current_dose.items())
    parts = {
        "insulin": told.insulin,
        "current_dose": doses,
        "on_hold": "a dose of 0 U",
        "since": f"since {told.since}",
        "inject_at": f"injections at {' and '.join(told.inject_at)}",
        "new_to_insulin": "new to insulin" * told.new_to_insulin,
        "target_mmol_l": f"a target of {told.target_mmol_l:.1f} mmol/L",
        "weight_kg": f"a weight of {told.weight_kg or 0:g} kg",
        "most_u": f"at most {told.most_u or 0:g} U",
        "max_step_u": f"rises of at most {told.max_step_u or 0:g} U",
    }
    given = told.model_fields_set
    return ", ".join(words for key, words in parts.items() if words and key in given) or "changes"
