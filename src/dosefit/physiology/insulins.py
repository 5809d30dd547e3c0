"""The one table of insulins, with their brands, premixes and fixed combinations.

Each is absorbed through two depots in a row. The slow depot of a long-acting insulin is its
half-life under the skin over ln 2; the other time constants are assumptions (docs/insulins.md).

Icodec's first depot reproduces the shares of its effect on days 1 to 7 (Pieber et al. 2023). A
premix's basal part is NPH, or degludec in Ryzodeg. A fixed combination has 1 U in a dose step.
"""

import functools
import re
from dataclasses import dataclass, replace

from dosefit.core.errors import InputError
from dosefit.physiology import insulin_names
from dosefit.record.units import MIN_PER_H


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
    variant_of: str | None = None
    """The plain insulin that this one concentrates, speeds up, or mixes with something else."""
    fast_part: str | None = None
    """The mealtime insulin in a premix."""
    pen_step_u: float = 1.0
    """The pen dials only multiples of this."""

    @property
    def days_between(self) -> int:
        return 7 if self.weekly else 1

    @property
    def insulin_alone(self) -> str:
        """The name, without the other drug of a fixed combination."""
        return (self.combined_with and self.variant_of) or self.name


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


def _long(name: str, first_h: float, second_h: float, days: int, cv: float, names: str) -> Insulin:
    depots_min = first_h * MIN_PER_H, second_h * MIN_PER_H
    return Insulin(name, *depots_min, _names(names), days, cv, weekly=days >= 7)


def _combination(basal: Insulin, drug: str, most_u: float, brands: str) -> Insulin:
    named = replace(basal, name=f"{basal.name} with {drug}", aliases=(drug, *_names(brands)))
    return replace(named, combined_with=drug, most_u=most_u, variant_of=basal.name)


def _in_twos(basal: Insulin, name: str, brands: str) -> Insulin:
    return replace(basal, name=name, aliases=_names(brands), variant_of=basal.name, pen_step_u=2)


def _premix(family: str, fast_percent: int) -> Insulin:
    basal = _DEGLUDEC if family == "degludec/aspart" else _NPH
    # Labels write 70/30 and 30/70 for the same mix, so the one that is mostly fast is spelt out.
    ratio = f"{100 - fast_percent}/{fast_percent}" if fast_percent <= 50 else "with 70 % fast"
    return replace(
        basal,
        name=f"premixed {family} {ratio}",
        aliases=(),
        fast_share=fast_percent / 100,
        variant_of=basal.name,
        fast_part="regular" if family == "human" else "rapid",
    )


_RAPID_NAMES = (
    "aspart, lispro, glulisine, novorapid, novolog, trurapi, kirsty, merilog, humalog, admelog, "
    "liprolog, truvelog, apidra, новорапид, хумалог, апидра, 门冬, 赖脯, 诺和锐, 优泌乐"
)
_REGULAR_NAMES = (
    "human, soluble, actrapid, humulin r, humulin s, novolin r, gansulin r, scilin r, gensulin r, "
    "insuman rapid, huminsulin normal, berlinsulin h normal, актрапид"
)
_NPH_NAMES = (
    "isophane, insulatard, protaphane, humulin n, humulin i, novolin n, gansulin n, scilin n, "
    "gensulin n, insuman basal, huminsulin basal, berlinsulin h basal, протафан, нпх"
)
_GLARGINE_NAMES = (
    "glargine u100, lantus, basaglar, abasaglar, semglee, rezvoglar, basalog, basalin, glaritus, "
    "optisulin, ondibta, lusduna, лантус, гларгин, 甘精, 来得时"
)
_NPH = _long("nph", 4.5, 4.5, 2, 0.28, _NPH_NAMES)
_GLARGINE = _long("glargine", 4, 17.3, 3, 0.33, _GLARGINE_NAMES)
_DEGLUDEC = _long("degludec", 4.5, 36, 4, 0.2, "tresiba, тресиба, 德谷, 诺和达")
_U300 = _long("glargine-u300", 6, 27.4, 4, 0.2, "toujeo, lantus xr, glargine 300, gla 300, туджео")
_ICODEC = replace(_long("icodec", 24, 283, 28, 0.2, "awiqli"), most_u=700, pen_step_u=10)
_FAST_PERCENTS = {
    "human": (10, 15, 20, 25, 30, 40, 50),
    "aspart": (30, 50, 70),
    "lispro": (25, 50),
    "degludec/aspart": (30,),
}
_PREMIXES: dict[tuple[str, int | None], Insulin] = {
    (f, p): _premix(f, p) for f, percents in _FAST_PERCENTS.items() for p in percents
}

FAST = (
    Insulin("rapid", 55, 55, _names(_RAPID_NAMES)),
    Insulin(
        "ultra-rapid", 45, 45, _names("faster aspart, fiasp, lyumjev, фиасп"), variant_of="rapid"
    ),
    Insulin("regular", 120, 120, _names(_REGULAR_NAMES)),
)
LONG_ACTING = (
    _NPH,
    _long("detemir", 4, 8.7, 2, 0.14, "levemir, левемир, 地特, 诺和平"),
    _GLARGINE,
    replace(_U300, variant_of="glargine"),
    _DEGLUDEC,
    _ICODEC,
    _in_twos(_U300, "glargine-u300-max", "toujeo max, toujeo doublestar, toujeo double star"),
    _in_twos(_DEGLUDEC, "degludec-u200", "degludec 200"),
    _combination(_DEGLUDEC, "liraglutide", 50, "xultophy, ideglira"),
    _combination(_GLARGINE, "lixisenatide", 60, "soliqua, suliqua, iglarlixi"),
    _combination(_ICODEC, "semaglutide", 350, "kyinsu, icosema"),
    *_PREMIXES.values(),
)
DEFAULT_LONG_ACTING = "glargine"

_BY_NAME = {
    insulin_names.spelling(name): insulin
    for insulin in (*FAST, *LONG_ACTING)
    for name in (insulin.name, *insulin.aliases)
}
_ORDINARY_WORDS = {"rapid", "regular", "human", "soluble"}
"""These name an insulin only where nothing more exact stands beside them."""
_NAME_WORDS = {word for name in _BY_NAME for word in name.split()} - {"with", "fast", "basal"}
_NAME_WORDS |= {"mix", "m", "comb", "biphasic", "novo", "log"}
_OTHER_DRUGS = {insulin.combined_with for insulin in LONG_ACTING}


@functools.lru_cache(maxsize=256)
def fast_insulin(name: str) -> Insulin:
    """The pump or bolus insulin of that kind, drug name or brand."""
    return _find(name, FAST, "pump or bolus")


@functools.lru_cache(maxsize=256)
def long_acting_insulin(name: str | None) -> Insulin:
    """The long-acting or premixed insulin of that drug name or brand; glargine U100 for None."""
    return _find(name or DEFAULT_LONG_ACTING, LONG_ACTING, "long-acting")


@functools.lru_cache(maxsize=1024)
def insulin_in(text: str, misspelt: bool = True) -> Insulin | None:
    """The one insulin that free text names. A brand is more exact than the drug beside it.

    None for two different insulins, for a premix whose ratio is not given, and for U500.
    """
    spelt = insulin_names.spelling(text)
    if spelt in _BY_NAME and spelt not in _OTHER_DRUGS:
        return _BY_NAME[spelt]
    strength = insulin_names.strength(text)
    if strength == 500:
        return None
    if premix := insulin_names.premix(text):
        return _PREMIXES.get(premix)
    names = insulin_names.found_in(spelt, tuple(_BY_NAME), misspelt)
    found = {_BY_NAME[name] for name in names - _ORDINARY_WORDS or names}
    if names <= _OTHER_DRUGS:
        return None
    # A drug such as semaglutide is part of a combination only beside that combination's insulin.
    found -= {
        _BY_NAME[drug]
        for drug in names & _OTHER_DRUGS
        if {_BY_NAME[name].insulin_alone for name in names - {drug}} != {_BY_NAME[drug].variant_of}
    }
    found = {i for i in found if i.name not in {other.variant_of for other in found}}
    exact = {i.name for i in found}
    if exact == {"glargine"} and strength == 300:
        exact = {_U300.name}
    if "glargine-u300-max" in exact or (exact == {_U300.name} and "max" in spelt.split()):
        exact = exact - {"glargine", _U300.name} | {"glargine-u300-max"}
    if exact == {"degludec"} and (strength == 200 or re.search(r"\b200$", spelt)):
        exact = {"degludec-u200"}
    if found == {_DEGLUDEC, FAST[0]} and {"degludec", "aspart"} <= names:
        return _PREMIXES["degludec/aspart", 30]
    return _BY_NAME[insulin_names.spelling(exact.pop())] if len(exact) == 1 else None


def mentions_insulin(text: str) -> bool:
    """Whether any brand or drug is named, even if `insulin_in` cannot tell which insulin it is."""
    names = insulin_names.found_in(insulin_names.spelling(text), tuple(_BY_NAME), misspelt=False)
    specific = names - _ORDINARY_WORDS - _OTHER_DRUGS
    return bool(specific or insulin_names.premix(text) or insulin_names.names_a_brand(text))


@functools.lru_cache(maxsize=1024)
def is_part_of_a_name(word: str) -> bool:
    """Whether a word of a `spelling` can stand in an insulin's name."""
    if word in _NAME_WORDS:
        return word not in _OTHER_DRUGS
    return word.isascii() and len(word) < 13 and bool(insulin_in(word) or mentions_insulin(word))


@functools.lru_cache(maxsize=1024)
def brand_in(text: str) -> str | None:
    """The product in a header or a cell: "Lantus" for "lantus SoloStar (U), bedtime"."""
    insulin = insulin_in(text)
    if insulin is None:
        return None
    if insulin.fast_share:  # premixes have too many spellings for a list
        kept: list[str] = []
        for word in re.findall(r"[^\s(),_]+", text[:200]):
            parts = [part for part in insulin_names.spelling(word).split() if not part.isdigit()]
            named = all(map(is_part_of_a_name, parts)) and parts != ["u"]
            if named and not insulin_names.amounts_in(" ".join([*kept, word])):
                kept += [word] * bool(insulin_names.spelling(word))
        return " ".join(kept) if insulin_in(" ".join(kept)) == insulin else None
    names = insulin_names.found_in(insulin_names.spelling(text), tuple(_BY_NAME), misspelt=True)
    plain = long_acting_insulin(insulin.variant_of) if insulin.pen_step_u == 2 else insulin
    brands = names & {*insulin.aliases, *plain.aliases} - _OTHER_DRUGS
    brand = min((name for name in brands if not re.search(r"\d", name)), default=plain.name)
    brand = re.sub(r"\b(Nph|Xr)\b", lambda found: found[0].upper(), brand.title())
    if insulin.pen_step_u == 2 and brand.lower() not in insulin.aliases:
        brand += f" {insulin.name.rpartition('-')[2].title()}"
    return brand.replace("-", " ").replace(" With ", " with ")


def _find(name: str, insulins: tuple[Insulin, ...], role: str) -> Insulin:
    insulin = insulin_in(name, misspelt=False)
    if insulin is not None and insulin in insulins:
        return insulin
    known = ", ".join(i.name for i in insulins if not i.fast_share)
    premix = ", or a premix with its ratio, such as Novolin 70/30" * (insulins is LONG_ACTING)
    message = f"{name!r} is no known {role} insulin. Use one of {known}{premix}."
    raise InputError("unknown_insulin", message)
