"""The one list of insulins.

Each is absorbed through two depots in a row. The slow depot of a long-acting insulin is its
half-life under the skin over ln 2; the other time constants are assumptions (docs/insulins.md).
"""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H


@dataclass(frozen=True)
class Insulin:
    name: str
    first_depot_min: float
    second_depot_min: float
    aliases: tuple[str, ...]
    steady_days: int = 1
    """Days of equal injections after which fasting glucose shows nearly their whole effect."""
    injection_cv: float = 0.0
    """Spread of the exposure from one injection to the next."""
    weekly: bool = False
    fast_share: float = 0.0
    """Of a premixed insulin's units, the share that is mealtime insulin."""
    combined_with: str | None = None
    """The other drug in a fixed combination, which a change of dose changes too."""
    most_u: float | None = None
    """The highest single dose that the label allows, where it sets one."""

    def daily_profile(self, since_injection_min: Floats) -> Floats:
        """The rate of absorption under one injection a day, as a share of its mean."""
        t_min = since_injection_min % MIN_PER_DAY
        # The formula divides by the difference of the time constants.
        first_min, second_min = self.first_depot_min, self.second_depot_min + 1e-3
        first, second = (
            np.exp(-t_min / tau) / -np.expm1(-MIN_PER_DAY / tau) for tau in (first_min, second_min)
        )
        return MIN_PER_DAY * (second - first) / (second_min - first_min)

    @property
    def daily_peak(self) -> float:
        return float(self.daily_profile(np.arange(0, MIN_PER_DAY, 30)).max())


def _long(
    name: str, first_h: float, second_h: float, days: int, cv: float, *aliases: str
) -> Insulin:
    return Insulin(name, first_h * MIN_PER_H, second_h * MIN_PER_H, aliases, days, cv, days >= 7)


FAST = (
    Insulin(
        "rapid",
        55,
        55,
        ("aspart", "lispro", "glulisine", "novorapid", "novolog", "humalog", "admelog", "apidra"),
    ),
    Insulin("ultra-rapid", 45, 45, ("faster aspart", "fiasp", "lyumjev")),
    Insulin(
        "regular",
        120,
        120,
        ("human", "actrapid", "humulin r", "novolin r", "gansulin r", "scilin r"),
    ),
)
LONG_ACTING = (
    _long(
        "nph", 4.5, 4.5, 2, 0.28, "isophane", "insulatard", "protaphane", "humulin n", "novolin n"
    ),
    _long("detemir", 4, 8.7, 2, 0.14, "levemir"),
    _long(
        "glargine", 4, 17.3, 3, 0.33, "glargine u100", "lantus", "basaglar", "abasaglar", "semglee"
    ),
    _long("glargine-u300", 6, 27.4, 4, 0.2, "toujeo"),
    _long("degludec", 4.5, 36, 4, 0.2, "tresiba"),
    _long("icodec", 4, 283, 28, 0.2, "awiqli"),
)
DEFAULT_LONG_ACTING = "glargine"


def fast_insulin(name: str) -> Insulin:
    """The pump or bolus insulin of that kind, drug name or brand."""
    return _find(name, FAST, "pump or bolus")


def long_acting_insulin(name: str | None) -> Insulin:
    """The long-acting insulin of that drug name or brand; glargine U100 for None."""
    return _find(name or DEFAULT_LONG_ACTING, LONG_ACTING, "long-acting")


def insulin_in(text: str, insulins: tuple[Insulin, ...]) -> Insulin | None:
    """The insulin that free text names, perhaps misspelt; of several, the longest name."""
    names = {_spelling(name): i for i in insulins for name in (i.name, *i.aliases)}
    spelt = _spelling(text)
    found = sorted((name for name in names if name in spelt), key=len, reverse=True)
    # One letter tells Novolin R from Novolin N, so such names must be spelt right.
    drugs = [name for name in names if not name[:-1].endswith("lin")]
    found = found or get_close_matches(spelt, drugs, n=1, cutoff=0.8)
    return names[found[0]] if found else None


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())).removeprefix("insulin")


def _find(name: str, insulins: tuple[Insulin, ...], role: str) -> Insulin:
    wanted = _spelling(name)
    for insulin in insulins:
        if wanted in map(_spelling, (insulin.name, *insulin.aliases)):
            return insulin
    known = ", ".join(insulin.name for insulin in insulins)
    raise InputError("unknown_insulin", f"{name!r} is no known {role} insulin. Use one of {known}.")
