"""How people and devices write an insulin's name, its strength and a premix's ratio."""

import functools
import re
import unicodedata
from difflib import get_close_matches

_FILLERS = r"\binsulin[ae]?|solo ?star|flex ?(pen|touch)|kwik ?pen|penfill|胰岛素"
_RATIO = r"(?<![\d.])(\d\d) ?[/:_ -] ?(\d\d)(?![\d.])"
_FAST_PERCENT = r"(?:mix|mixtard|comb|actraphane|profil|biasp|\bm|микс) (\d0|\d5|\d)\b|\b(\d0) r\b"
_FAST_PERCENT += r"|(?:门冬|赖脯|诺和锐|优泌乐) (25|30|50)\b"
_MIXED = (
    r"mix|\bcomb\b|biphasic|bifasic|actraphane|ryzodeg|idegasp|biasp|\bmisch|mezcla|预混|микс"
    r"|\bnpl\b|(aspart|lispro) protamin"
)
_INSULIN_WORDS = (
    r"(u|o|i)lin\b|insu|novo|humalog|liprolog|aspart|lispro|nph|human|pre ?mix|mixtard|actraphane"
    r"|ryzodeg|degludec|idegasp|biasp|bi(ph|f)asic|胰岛素|预混|门冬|赖脯|诺和锐|优泌乐|ново|хумалог"
)
_OTHER_WORDS = (
    r"\b(mix(ed)?|[mru]|iu|ie|units?|dose|pen|[ap]m|morning|evening|breakfast|dinner)\b|\d"
)
_FAMILIES = {
    "degludec/aspart": r"ryzodeg|idegasp|degludec",
    "aspart": r"aspart|novo ?(mix|log|rapid)|biasp|门冬|诺和锐|новомикс",
    "lispro": r"lispro|humalog|liprolog|赖脯|优泌乐|хумалог",
}
_SOLD_AS_30 = r"ryzodeg|idegasp|degludec|novo ?(log )?mix|mixtard|actraphane"
"""Brands whose other ratios are rare enough that people leave the 30 out."""
_UNSPECIFIC_BRANDS = (
    r"\b(humulin|huminsulin|novolin|insuman|insugen|wosulin|g[ae]nsulin|scilin|berlinsulin|hypurin"
    r"|relion|entuzity|afrezza|efsitora|хумулин|ринсулин|инсуман)|诺和灵|优泌林"
)


@functools.lru_cache(maxsize=1024)
def spelling(text: str) -> str:
    """Lower-case words and numbers, without accents, the word insulin or the pen's name."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:200]))
    bare = re.sub("(?<=[a-z])(?=[A-Z])|(?<=[a-z]{4})(?=dose|units)", " ", bare).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(_FILLERS, " ", bare.replace("_", " "))))


def strength(text: str) -> int | None:
    """Units per mL. Pens count true units at every strength, but U300 and U500 act for longer."""
    written = r"\bu[ -]?([1-5]00)\b|\b([1-5]00) ?(?:i?u|ie|e|units?) ?(?:/|per) ?ml"
    found = re.search(written, text[:200].lower().replace("_", " "))
    return int(found[1] or found[2]) if found else None


@functools.lru_cache(maxsize=1024)
def premix(text: str) -> tuple[str, int | None] | None:
    """The family of a premixed insulin and its fast part in percent, if that is given."""
    spelt = spelling(text)
    of_insulin = re.search(_INSULIN_WORDS, f"{text[:200].lower()} {spelt}")
    if not of_insulin and re.sub(_OTHER_WORDS, "", spelt).strip():
        return None  # trail mix, or a pizza shared 50/50
    pairs = (tuple(map(int, pair)) for pair in re.findall(_RATIO, text[:200]))
    percent = next((min(pair) for pair in pairs if sum(pair) == 100), None)
    if percent is None and (found := re.search(_FAST_PERCENT, spelt)):
        percent = int(found[found.lastindex or 0].ljust(2, "0"))  # Humulin M3 has 30 %
    if percent is None and not re.search(_MIXED, spelt):
        return None
    family = next((name for name, words in _FAMILIES.items() if re.search(words, spelt)), "human")
    return family, percent or (30 if re.search(_SOLD_AS_30, spelt) else None)


def names_a_brand(text: str) -> bool:
    """Whether the text has a brand that does not by itself tell which insulin of the table."""
    return re.search(_UNSPECIFIC_BRANDS, spelling(text)) is not None


def found_in(spelt: str, names: tuple[str, ...], misspelt: bool) -> set[str]:
    """The names that stand in a `spelling`, or failing that, those that nearly do."""
    found = set()
    joined = spelt.replace(" ", "")
    for name in sorted((n for n in names if n.replace(" ", "") in joined), key=len, reverse=True):
        letters = " ?".join(name.replace(" ", ""))
        spelt, count = re.subn(rf"(?<![a-z]){letters}(?![a-z])", "-", spelt)
        if count:
            found.add(name)
    if found or not misspelt:
        return found
    for word in re.findall(r"\b(?!baseline)[a-z]{6,}", spelt):  # which is no misspelt Basalin
        # One letter tells Novolin R from Novolin N, so names of two words must be spelt right.
        alike = [name for name in names if name[0] == word[0] and " " not in name]
        found.update(get_close_matches(word, alike, n=1, cutoff=0.8))
    return found


def amounts_in(text: str) -> list[str]:
    """The numbers in "Novolin 70/30, 24 U" that are not part of the insulin's name."""
    name = r"\d+ ?/ ?[\d.]+|\bu[ -]?\d00|\d00 ?\w+ ?/ ?ml|(mix|mixtard|comb|\bm) ?\d+(/\d+)?"
    name += r"|\d0 ?r\b"
    return re.findall(r"\d+(?:[.,]\d+)?", re.sub(name, " ", text.lower()))
