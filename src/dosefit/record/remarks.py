"""Words that a reader did not understand, and the lows that they plainly report.

The word lists are short on purpose. Whatever they miss is still a remark, for a person to read.
"""

import functools
import math
import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

from dosefit.record.units import LOW_MMOL_L, METER_RANGE_MMOL_L, MG_DL_PER_MMOL_L, GlucoseUnit

if TYPE_CHECKING:
    from dosefit.record.record import Record


class Remark(NamedTuple):
    t_min: float
    text: str
    """As written, after its column's name where that is needed: "Hypo?: yes"."""


class ReportedLow(NamedTuple):
    t_min: float
    mmol_l: float
    """NaN if the remark gives no number."""
    severe: bool
    text: str


# Patterns match text in lower case and without accents.
NO = r"no|n|none|nil|never|false|0(\.0)?|nein|keine?|non|nee|nej|nei|nie|nao|нет|无|否|没有|なし"
GLUCOSE = (
    r"(?:glucose|glukose|glucosa|glycemie|glucemia|glicemia|glicose|gluc|sugars?|zucker"
    r"|сахар|глюкоза|血糖)"  # noqa: RUF001
)
_GLUCOSE = rf"\b(b[gsz]l?|blood|(blut)?{GLUCOSE}|readings?|meter)\b|血糖"
_HYPO = (
    r"\b(hypos?|hipos?|(h[yi]|i)po(gl|gh)\w+|\w*unterzucker\w*|гипо|гипогликем\w+"
    r"|low (blood (sugars?|glucose)|bgl?|glucose))\b|低血糖|저혈당"
)
_LOW = r"\b(lows?|lo)\b"
_GLUCAGON = r"(glu[ck]agon|glucagen|baqsimi|gvoke)"
_RESCUED = rf"\b((needed|gave|given|used) {_GLUCAGON}|{_GLUCAGON} (was )?(needed|given|used))\b"
_SEVERE = (
    rf"\b(sever[eao]|schwere?|grave|тяжел\w+|ambulan\w+|paramedics?|notarzt|rettung\w+|{_GLUCAGON}"
    r"|unconscious|bewusstlos|seizure|passed out|needed help)\b|严重|重度|重症"
)
_CLOCK = r"\b\d\d?(([:.]\d\d)? ?([ap]\.?m\b\.?|uhr\b)|[:h]\d\d\b)|(?<=\bat )\d\.[0-5]\d\b(?! ?[gm])"
_AT_NIGHT = r"\b(0?[0-5]([:.]\d\d)? ?(a\.?m\b\.?|uhr\b)|0[0-5][:h]\d\d\b)"
_CIRCUMSTANCE = r"\b(at|before|after|during|while|when)\b"
_WHEN = (
    rf"@|{_CIRCUMSTANCE}|\b(um|a las|a|around|about|in|the|this|last|on|(over)?night|nachts?|ночью"
    r"|morning|afternoon|evening|today|yesterday|bed(time)?|breakfast|lunch|dinner|waking)\b"
)
_LINKS = (
    r"\b(i|was|were|is|had|went|felt|got|woke|up|dropped|down|fell|to|of|with|only|very|too|bit"
    r"|mild|bad|severe|again|twice|two|one|yes|y|x|true|any|lowest|fasting|symptoms?|feeling|health"
    r"|shak\w+|sweat\w+|said|number)\b"
)
# A denial reaches over a few words, unless it is of one of them, as in "no lunch had hypo".
_DENIED_BEFORE = (
    r"(\b(no|not|never|nor|nil|without|zero|0|\w+n't|deni(es|ed)|kein\w*|ohne|sin|sem|sans|pas"
    r"|aucune?|geen|senza|nessuna|без|нет|avoid|prevent|discussed|(risk|fear|afraid|case) of|if)"
    r"( had)?( (?!(had|eat|eaten|food|snack|breakfast|lunch|dinner|why|from|because|due"
    r"|warning|feeling)\b"
    rf"|{_CIRCUMSTANCE})[^\W\d]+){{0,3}} |\babout |无|没有|未)(d')?$"
)
_DENIED_AFTER = (
    rf"[\s?:=-]*(({NO}|n/a)\W*$|(none|nil|free|kit|awareness|training|education|risk|is a)\b)"
)
_UNIT = r" ?(mmol(/l)?|mg ?/? ?dl|g/l)\b"
_NUMBER = rf"(?<![\d.,:/])(\d\d?(?:[.,]\d\d?)?)(?![\d:/]|[.,]\d)({_UNIT})?"
_CLAUSE_END = r"[;!()\[\]\n。、|]|[.,](?!\d)|(?<!\d)[.,]| - (?!none$)|\b(?:but|and|then|so)\b"
_NEAR_A_DOSE_U = 4
_BESIDE = 80  # the characters on each side that can say what a number is
LONGEST_REMARK, _LONGEST_QUOTE = 4000, 500


def quoted(text: str) -> str:
    return f'"{text[:_LONGEST_QUOTE]}{"..." * (len(text) > _LONGEST_QUOTE)}"'


def reported_lows(record: "Record") -> list[ReportedLow]:
    """In order of time. One of them may be among the record's readings as well."""
    if not record.remarks:
        return []
    doses_u = frozenset(record.long_acting_u.values.tolist())
    found = ((remark, low_in(remark.text, record.unit, doses_u)) for remark in record.remarks)
    return [ReportedLow(remark.t_min, *low, remark.text) for remark, low in found if low]


@functools.lru_cache(maxsize=4096)
def low_in(
    text: str, unit: GlucoseUnit, doses_u: frozenset[float] = frozenset()
) -> tuple[float, bool] | None:
    """The lowest reading that a text reports (NaN without a number), and whether it was severe."""
    under_range = re.search(r"\bLO\b", text[:LONGEST_REMARK])  # as a meter shows it
    text = unicodedata.normalize("NFKD", text[:LONGEST_REMARK].replace("\u2019", "'"))
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", text)).lower()
    if re.fullmatch(rf"[^:]*: *({NO})\W*", text):
        return None
    text = re.sub(_CLOCK, " @ ", re.sub(f"(?<![:.]){_AT_NIGHT}", " @@ ", text))
    title, colon, text = text.rpartition(": ")
    text = re.sub(r"[()\[\]]|\.(?!\d)", " ", title) + colon + text  # a column's name is one clause
    clauses = [clause.strip() for clause in re.split(_CLAUSE_END, text)]
    mentioned = any(map(_mentions_a_low, clauses))
    # A number that stands alone, as in "walked (3.5)", is whatever the other clauses are about.
    alone_counts = mentioned or _only_about_glucose(text)
    numbered = [clause for clause in clauses if alone_counts or re.search(r"[^\d.,]", clause)]
    values = [x for clause in numbered for x in _low_numbers(clause, unit, mentioned, doses_u)]
    if not (mentioned or values):
        return None
    lowest = min(values, default=METER_RANGE_MMOL_L[0] if under_range else math.nan)
    return lowest, any(_affirms(_SEVERE, clause) for clause in clauses)


def _affirms(pattern: str, clause: str) -> bool:
    return any(
        not re.search(_DENIED_BEFORE, clause[: found.start()])
        and not re.match(_DENIED_AFTER, clause[found.end() :])
        for found in re.finditer(pattern, clause)
    )


def _mentions_a_low(clause: str) -> bool:
    """Much else can be low, so that word counts only with nothing beside it but its occasion."""
    if _affirms(_HYPO, clause) or _affirms(_RESCUED, clause):
        return True
    return _affirms(_LOW, clause) and _only_about_glucose(
        re.sub(rf"({_LOW}.*?){_CIRCUMSTANCE}.*", r"\1", clause)
    )


def _only_about_glucose(words: str) -> bool:
    rest = re.sub("|".join((_HYPO, _LOW, _GLUCOSE, _UNIT, _WHEN, _LINKS)), " ", words)
    return re.search(r"[^\W\d]|%", rest) is None


def _low_numbers(
    clause: str, unit: GlucoseUnit, low_mentioned: bool, doses_u: frozenset[float]
) -> list[float]:
    """The numbers under 3.9 mmol/L that no word beside them makes something else."""
    lows = []
    for found in re.finditer(_NUMBER, clause):
        before, after = clause[: found.start()][-_BESIDE:], clause[found.end() :][:_BESIDE]
        named = re.search(rf"({_HYPO}|{_LOW}|{_GLUCOSE})({_LINKS}|{_WHEN}|\W)*$", before)
        ends = re.match(rf"\W*$|\s*({_WHEN}|{_HYPO}|{_LOW})", after) and "%" not in after[:2]
        timed = "@" in after
        # Medicines and meals have their numbers by day, and "down 1.5" is a change.
        alone = _only_about_glucose(before) or re.match(r" (at|um|a las|@)? +@@", after)
        if (
            "keto" in clause
            or re.search(r"(?<!woke )\b(up|down) $", before)
            or not (named or alone)
        ):
            continue
        value = float(found[1].replace(",", "."))
        if found[2]:
            in_mg_dl = value * (1 if "mg" in found[2] else 100)
            mmol_l = value if "mmol" in found[2] else in_mg_dl / MG_DL_PER_MMOL_L
        elif not (ends or (named and not found[1].isdigit() and not _has_other_unit(after))):
            continue
        elif not found[1].isdigit():
            mmol_l = value if named or timed or unit is GlucoseUnit.MMOL_L else math.nan
        elif unit is GlucoseUnit.MG_DL or (named and value > METER_RANGE_MMOL_L[1]):
            # A whole number alone may be a dose or a weight.
            placed = re.search(_WHEN, clause) and value > METER_RANGE_MMOL_L[1]
            placed = placed and all(abs(value - dose_u) > _NEAR_A_DOSE_U for dose_u in doses_u)
            mmol_l = value / MG_DL_PER_MMOL_L if named or low_mentioned or placed else math.nan
        else:  # or a count of lows, or an hour
            mmol_l = value if re.search(rf"({_GLUCOSE})( was| of|\W)*$", before) else math.nan
        lows += [mmol_l] * (1 <= mmol_l < LOW_MMOL_L - 0.04)  # 70 mg/dL is not low
    return lows


def _has_other_unit(after: str) -> bool:
    return re.match(r" ?(%|(h|hrs?|hours?|km|miles?|m?g|kg|i?u|units?|l)\b)", after) is not None
