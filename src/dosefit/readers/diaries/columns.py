"""Which column of a home-made sheet is which column of the plain table."""

import functools
import re
from collections.abc import Mapping

from dosefit.core.errors import InputError
from dosefit.physiology import insulin_names
from dosefit.physiology.insulins import FAST, insulin_in, mentions_insulin
from dosefit.readers.diaries.moments import moment_in
from dosefit.readers.logs.remarks import NOTES
from dosefit.readers.sources import TextRow
from dosefit.readers.tables.cells import unit_in, words
from dosefit.readers.tables.table import ABSENT
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import GLUCOSE

# Patterns match the `words` of a header, run together.
UNITS = r"(?:u|iu|ie|ui|e|units?|einheiten|unites|unidades)"
PER_HOUR = rf"{UNITS}? ?(?:per|pro)? ?(?:h|hr|hour|std)"
GRAMS = r"(?:g|gr|grams?|gramm|grammes|gramos)"
_GLUCOSE_UNIT = r"(?:in)?(?:mg(?:per)?(?:dl|100ml)?|mmol(?:per)?l?|gl)"
_DETAIL = (
    r"(?:insulin|doses?|amount|value|wert|level|readings?|results?|volume|delivered|taken|given"
    r"|injected|injection|total|in)*"
)
_RESULT = r"(?:readings?|results?|levels?|tests?|checks?|messwert|ergebnis)"
_DOSE = r"(?:insulin[ae]?|dos(?:es?|age|is)|injections?|shot|taken|given|amount|daily|of)"
_STAMP = (
    r"(?:time(?:stamp|ofday)?|date(?:and)?time|ts|(?:recorded|created)at|heure|hora|tijd"
    r"|(?:datum(?:und)?)?(?:uhr)?zeit(?:stempel|punkt)?)"
)
_SOURCE = r"(?:sensor|cgm|interstitial|historic)"
_SENSOR = rf"(?:{_SOURCE}?{GLUCOSE}{_SOURCE}?|cgm|sgv?|egv|gl|sensor|gewebezucker)"
_METER = r"(?:(?:gluco)?meter|fingerstick|fingerprick|finger|s?mbg|cbg|capillary|strip)"
_BLOOD = rf"(?:(?:blood|plasma){GLUCOSE}|b[gs]l?|blutzucker|bz|bloedsuiker|blodsocker)"
_SUGAR = rf"(?:{_BLOOD}|{GLUCOSE})"
_FAST = r"(?:bolus(?:es)?|(?:rapid|fast|short)(?:acting)?|(?:meal|mealtime)(?:bolus|insulin))"
_LONG = r"(?:(?:long|slow|intermediate)(?:acting)?|background|basal(?:insulin)?(?:injection|pen))"
_MEAL = r"(?:meal|mahlzeit)"
_CARBS = r"(?:carbs?|carbohydrates?|cho|kh|kohlenhydrate|glucides|carbohidratos|koolhydraten)"

_NAMES = {
    "time": rf"(?:local|device|event|reading|measurement)?{_STAMP}(?:local|utc|iso|[ymdhst]+)?",
    "date": r"(?:date|datum|day|fecha|data|tag|dato|дата|日期)(?:local|[ymd]+)?",
    "glucose": rf"{_SENSOR}{_DETAIL}{_GLUCOSE_UNIT}?",
    "meter": rf"{_SUGAR}?{_METER}{_SUGAR}?{_DETAIL}\d?{_GLUCOSE_UNIT}?",
    "blood": rf"{_BLOOD}{_DETAIL}{_GLUCOSE_UNIT}?",
    "basal_u_per_h": rf"(?:pump|insulin)?basal{_DETAIL}(?:rate|(?:rate)?(?:in)?{PER_HOUR})",
    "bolus_minutes": r"(?:bolus|extended)+(?:duration(?:in)?)?min(?:s|utes)?",
    "bolus_u": rf"(?:insulin)?(?:{_FAST}|correction(?:bolus)?){_DETAIL}{UNITS}?",
    "long_acting_u": rf"(?:insulin)?{_LONG}{_DETAIL}{UNITS}?",
    "carbs_g": rf"(?:meal)?{_CARBS}(?:input|intake|eaten)?{_DETAIL}{GRAMS}?|{_MEAL}{GRAMS}",
    "meal": r"meal(?:type|flag|10|01|yesno|yn)?",
    "insulin_name": r"insulinname",
    "long_acting_name": r"longactingname",
    "format_version": r"formatversion",
    "injection_times": r"injectiontimes",
    "other_unit_mmol_l": r"otherunitmmoll",
    "entry": r"entry",
    "checksum": r"checksum",
    "brand": r"longactingbrand",
    "person": (
        r"(?:subject|patient|person|participant|user|client|resident|pt)(?:id|number|no|name|code)?"
        r"|(?:full|first|last|sur)?name|who|usubjid|subjid|mrn|nom|nombre|naam"
    ),
    "id": r"id",
    "unit": r"(?:glucose)?units?|einheit",
    # What these hold shows only in their cells, or in the columns beside them.
    "reading": rf"(?:(?:{GLUCOSE}|{_BLOOD}|{_RESULT})+\d?{_GLUCOSE_UNIT}?|{_GLUCOSE_UNIT}|)",
    "value": r"value|amount|wert",
    "dose": rf"(?:{_DOSE}|{UNITS}){{1,6}}\d?",
    "basal": rf"(?:insulin)?basal(?:insulin|dose|taken)*{UNITS}?",
}
_TIME_OR_DATE = re.compile(f"{_NAMES['time']}|{_NAMES['date']}")
READINGS = ("glucose", "meter", "blood", "reading", "fasting")
DOSES = ("bolus_u", "long_acting_u", "dose", "basal")
DATA = (*READINGS, "other_unit_mmol_l", *DOSES, "basal_u_per_h", "basal_u", "carbs_g", "meal")
_SLEEP = r"((last )?night s? ?)?(sleep(ing)?|schlafen|dormir|slapen)( (last night|time|at night))?"
_OTHER_MEDICINE = (
    r"\b(mg|mcg)\b(?! ?dl)|metformin|ozempic|trulicity|victoza|mounjaro|tide\b|tablet|pill"
)
_PLANNED = r"\b(new|next|change|adjust\w*|recommended|suggested|prescribed|planned|target)\b"
_NOT_UNITS_INJECTED = rf"\b({UNITS} (per )?(h|hr|hour|kg)|rate|pump|clicks?|mg)\b|(?<!u )\bml\b"
_NOT_A_READING = (
    r"target|goal|average|avg|mean|a1c|[kc]eton|cholest|ldl|hdl|trigl|creat|predict|forecast|range"
    r"|factor|isf|sensitiv|change|delta|diff|rate|trend|max|sd\b|limit|threshold|urine"
    r"|potassium|kalium|lactat|urea|calcium|sodium|natrium"
)
_MEASURE = (
    r"(weight|gewicht|peso|poids|bmi|(hb ?)?a1c|pulse?|pouls|heart ?rate|(blood ?)?pressure|bp"
    r"|(sys|dia)(\w?tolic)?|exercise|activity|walk(ing)?|steps|sleep|slept|calories|water|alcohol"
    r"|mood)"
)
_OF_A_MEASURE = (
    r"(body|daily|morning|evening|resting|of|in|count|kg|lbs?|st|min\w*|h|hrs|hours|units|km|miles"
    r"|m?l|mmhg|bpm|kcal|y|n|\d+)"
)
_OTHER_MEASURES = (
    rf"\b{_MEASURE}\b|hours|minutes|stress|score|pain|week|visit"
    r"|\b(age|kg|lbs?|hr|bpm|km|miles|day|no|nr|id)\b"
)
_SOUNDS_LIKE_A_DOSE = r"insulin|bolus|basal|\bdos[ei]|carb(?! ?ratio)|\bcho\b|acting|\bi?u\b|\bg$"
_NOT_A_DOSE = (
    r"\b(type|kind|name|brand|notes?|comments?|ratio|board|iob|cob|sensitivity|site"
    r"|fat|protein|fibre|fiber|left|remaining|stock|expiry|by|initials|averages?|avg|mean)\b"
)
MAPPABLE = (
    "time", "date", "glucose_mmol_l", "glucose_mg_dl", "meter_mmol_l", "meter_mg_dl",
    "basal_u_per_h", "basal_u", "bolus_u", "bolus_minutes", "long_acting_u", "carbs_g", "meal",
    "fasting", "person", "ignore",
)  # fmt: skip


class ColumnRoles(list[str]):
    """What each column holds: one of `roles`, or "empty", or "ignored" if that is not known."""

    def of(self, *wanted: str) -> list[int]:
        """The positions of the columns with these roles, role by role."""
        present = [name for name in wanted if name in self]
        return [index for name in present for index, role in enumerate(self) if role == name]

    def first(self, *wanted: str) -> int:
        return next((self.index(role) for role in wanted if role in self), ABSENT)

    def change(self, indices: list[int], role: str) -> None:
        for index in indices:
            self[index] = role


def roles(header: TextRow, mapping: Mapping[str, str]) -> list[str | None]:
    """Each column's name in the plain table; glucose and meter stand without their unit.

    "blood" is the only glucose column, if its name would suit a sensor and a meter alike. A column
    that may hold insulin or food but is not understood is "unclear". "own_time" holds the times
    of another column, and "planned" a dose that was advised.
    """
    mapped = [re.sub("_(mmol_l|mg_dl)", "", named_as(title, mapping)) for title in header]
    # What the user names replaces what would have been recognised, but doses only ever add.
    taken = set(mapped) - {"bolus_u", "long_acting_u", "carbs_g"}
    found = [
        role or (None if _role(title) in taken and not moment_in(title)[0] else _role(title))
        for role, title in zip(mapped, header, strict=True)
    ]
    return ["meter" if role == "blood" and "glucose" in found else role for role in found]


def named_as(title: str, mapping: Mapping[str, str]) -> str:
    """The column of the plain table that the user says this one is, if any."""
    for ours, theirs in reversed(list(mapping.items())):
        if ours not in MAPPABLE:
            message = f"`columns` {ours}={theirs}: OURS must be one of {', '.join(MAPPABLE)}."
            raise InputError("bad_option", message)
        if title and words(title) in map(words, (theirs, *theirs.split(","))):
            return ours
    return ""


def written_unit(title: str, mapping: Mapping[str, str]) -> GlucoseUnit | None:
    joined = words(title).replace(" ", "")
    return unit_in(named_as(title, mapping)) or unit_in(joined) or unit_in(title)


def names_a_time(names: list[str], mapping: Mapping[str, str]) -> bool:
    """Of the `words` of a row's cells. This spares rows of data the work of `roles`."""
    named = not {"time", "date"}.isdisjoint(mapping)
    return named or any(_TIME_OR_DATE.fullmatch(name.replace(" ", "")) for name in names)


@functools.lru_cache(maxsize=1024)
def names_other_medicine(text: str) -> bool:
    return re.search(_OTHER_MEDICINE, words(text[:200])) is not None and not insulin_in(text[:200])


@functools.lru_cache(maxsize=1024)
def names_no_reading(title: str) -> bool:
    """Whether a header says that its numbers are something other than glucose readings."""
    moment = moment_in(title)[0]
    if moment and moment.is_relative and not names_other_medicine(title):
        return False  # "After walk" is a time for a reading
    pattern = f"{_NOT_A_READING}|{_OTHER_MEASURES}|{_OTHER_MEDICINE}|{_SOUNDS_LIKE_A_DOSE}"
    return bool(
        re.search(r"(?i)[(\[](min|h|std)\b", title) or re.search(pattern, words(title[:200]))
    )


def names_a_measure(title: str) -> bool:
    """Whether a header says an average; or weight, steps or the like, and no more than its unit."""
    form = rf"({_OF_A_MEASURE} )*{_MEASURE}( {_OF_A_MEASURE})*|.*\b(averages?|avg|mean)\b.*"
    return re.fullmatch(form, words(title[:200])) is not None


def times_the_readings(title: str) -> bool:
    """Whether a header of times is of the main readings, and not of a dose, meter or moment."""
    moment, rest = moment_in(title)
    of_another = re.search(rf"{_SOUNDS_LIKE_A_DOSE}|inj|taken|{_METER}", rest) or insulin_in(title)
    return not (moment or of_another)


@functools.lru_cache(maxsize=1024)
def _role(title: str) -> str | None:
    title = title[:200]
    if re.fullmatch(NOTES, words(title)) and not unit_in(title) and not insulin_in(title):
        return "notes"
    if re.fullmatch(_SLEEP, words(title)):
        return None
    moment, rest = moment_in(title)
    role = _named(words(title)) if words(title) else None
    if role in (None, "reading") and moment:
        role = _named(rest)
        role = {"time": "own_time", "unit": "dose", "value": "reading"}.get(role or "", role)
        if role == "glucose" and not re.search(_SOURCE, rest):
            role = "blood"
        elif role not in (*READINGS, *DOSES, "own_time", "carbs_g"):
            role = None
    return role or _described(title, rest)


def _named(name: str) -> str | None:
    joined = name.replace(" ", "")
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, joined)), None)


def _described(title: str, rest: str) -> str | None:
    """The role of a header that is none of the usual names."""
    insulin = insulin_in(title)
    dosed = insulin or re.search(_SOUNDS_LIKE_A_DOSE + r"|inject|\binj\b", rest)
    glucose = re.search(rf"\b({GLUCOSE}|{_BLOOD}|readings?|tests?)\b", rest) or unit_in(title)
    if re.search(r"\b(time|uhrzeit|heure|hora)\b", rest) and not re.search(r"\b(in|meal)\b", rest):
        return "own_time" if dosed or glucose or "taken" in rest else None
    if re.search(_NOT_A_DOSE, rest) or names_other_medicine(title):
        return None
    if glucose and not re.search(_SOUNDS_LIKE_A_DOSE, rest.removesuffix("g l")):
        return None if re.search(rf"{_NOT_A_READING}|min\b", rest) else "reading"
    if dosed and re.search(_PLANNED, rest) and "carb" not in rest:
        return "planned"
    if insulin and not re.search(_NOT_UNITS_INJECTED, rest):
        if insulin not in FAST:
            return "long_acting_u"
        return "unclear" if "basal" in rest else "bolus_u"
    if insulin_names.premix(title) or insulin_names.strength(title):
        return "dose"
    unclear = insulin or mentions_insulin(title) or re.search(_SOUNDS_LIKE_A_DOSE, rest)
    return "unclear" if unclear else None
