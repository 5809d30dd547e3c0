"""Which column of a home-made sheet is which column of the plain table."""

import functools
import re
from collections.abc import Mapping

from dosefit.errors import InputError
from dosefit.physiology.insulins import FAST, LONG_ACTING, Insulin
from dosefit.readers.sources import Row
from dosefit.readers.table import unit_in, words
from dosefit.record import GlucoseUnit

# Patterns match the `words` of a header, run together.
UNITS = r"(?:u|iu|ie|ui|e|units?|einheiten|unites|unidades)"
PER_HOUR = rf"{UNITS}? ?(?:per|pro)? ?(?:h|hr|hour|std)"
GRAMS = r"(?:g|gr|grams?|gramm|grammes|gramos)"
_GLUCOSE_UNIT = r"(?:in)?(?:mg(?:per)?(?:dl|100ml)?|mmol(?:per)?l?)"
_GLUCOSE = r"(?:glucose|glukose|glucosa|glycemie|glucemia|gluc|sugar|zucker)"
_DETAIL = r"(?:insulin|doses?|amount|value|wert|level|readings?|volume|delivered|total|in)*"
_STAMP = (
    r"(?:time(?:stamp|ofday)?|date(?:and)?time|ts|(?:recorded|created)at|heure|hora|tijd"
    r"|(?:datum(?:und)?)?(?:uhr)?zeit(?:stempel|punkt)?)"
)
_SOURCE = r"(?:sensor|cgm|interstitial|historic)"
_SENSOR = rf"(?:{_SOURCE}?{_GLUCOSE}{_SOURCE}?|cgm|sgv?|egv|gl|sensor|gewebezucker)"
_METER = r"(?:(?:gluco)?meter|fingerstick|fingerprick|finger|smbg|cbg|capillary|strip)"
_BLOOD = rf"(?:blood{_GLUCOSE}|bgl?|blutzucker|bz|fasting(?:blood)?{_GLUCOSE}|f[bp]g)"
_FAST = r"(?:bolus(?:es)?|(?:rapid|fast|short)(?:acting)?|(?:meal|mealtime)(?:bolus|insulin))"
_LONG = r"(?:long(?:acting)?|basalinjection)"
_CARBS = r"(?:carbs?|carbohydrates?|cho|kh|kohlenhydrate|glucides|carbohidratos|koolhydraten)"

_NAMES = {
    "time": rf"(?:local|device|event|reading|measurement)?{_STAMP}(?:local|utc|iso|[ymdhst]+)?",
    "date": r"(?:date|datum|day|fecha)(?:local|[ymd]+)?",
    "glucose": rf"{_SENSOR}{_DETAIL}{_GLUCOSE_UNIT}?",
    "meter": rf"(?:{_BLOOD}|{_GLUCOSE})?{_METER}(?:{_BLOOD}|{_GLUCOSE})?{_DETAIL}{_GLUCOSE_UNIT}?",
    "blood": rf"{_BLOOD}{_DETAIL}{_GLUCOSE_UNIT}?",
    "basal_u_per_h": rf"(?:pump|insulin)?basal{_DETAIL}(?:rate|(?:rate)?(?:in)?{PER_HOUR})",
    "bolus_minutes": r"(?:bolus|extended)+(?:duration(?:in)?)?min(?:s|utes)?",
    "bolus_u": rf"(?:insulin)?(?:{_FAST}|correction(?:bolus)?){_DETAIL}{UNITS}?",
    "long_acting_u": rf"(?:insulin)?{_LONG}{_DETAIL}{UNITS}?",
    "carbs_g": rf"(?:meal)?{_CARBS}(?:input|intake|eaten)?{_DETAIL}{GRAMS}?",
    "meal": r"meal(?:type|flag|10|01|yesno|yn)?",
    "insulin_name": r"insulinname",
    "long_acting_name": r"longactingname",
    "format_version": r"formatversion",
    "person": r"(?:subject|patient|person|participant|user|pt)(?:id|number|no)?|id",
    "unit": r"(?:glucose)?units?",
}
_SOUNDS_LIKE_A_DOSE = r"insulin|bolus|basal|\bdos[ei]|carb(?! ?ratio)|\bcho\b|acting|\bi?u\b|\bg$"
_NOT_A_DOSE = (
    r"\b(type|kind|name|brand|notes?|comments?|ratio|board|iob|cob|sensitivity|site"
    r"|fat|protein|fibre|fiber)\b"
)
MAPPABLE = (
    "time", "date", "glucose_mmol_l", "glucose_mg_dl", "meter_mmol_l", "meter_mg_dl",
    "basal_u_per_h", "basal_u", "bolus_u", "bolus_minutes", "long_acting_u", "carbs_g", "meal",
    "ignore",
)  # fmt: skip


def roles(header: Row, mapping: Mapping[str, str]) -> list[str | None]:
    """Each column's name in the plain table; glucose and meter have no unit if none is written.

    "blood" is the only glucose column, if its name would suit a sensor and a meter alike. A column
    that may hold insulin or food but is not understood is "unclear".
    """
    given: dict[str, str] = {}
    for ours, theirs in mapping.items():
        if ours not in MAPPABLE:
            message = f"--column {ours}={theirs}: OURS must be one of {', '.join(MAPPABLE)}."
            raise InputError("bad_option", message)
        given |= {words(name): ours for name in (theirs, *theirs.split(","))}
    mapped = [given.get(words(title)) if title else None for title in header]
    # What the user names replaces what would have been recognised, but doses only ever add.
    taken = {_kind(role) for role in mapped if role} - {"bolus_u", "long_acting_u", "carbs_g"}
    guessed = [_role(title) for title in header]
    found = [
        m or (None if g and _kind(g) in taken else g) for m, g in zip(mapped, guessed, strict=True)
    ]
    if any(role and _kind(role) == "glucose" for role in found):
        return [role and role.replace("blood", "meter") for role in found]
    return found


def drug_in(title: str) -> Insulin | None:
    """The insulin after which a column is named, as in "Lantus (U)"."""
    name = re.sub(rf"\b({UNITS}|insulin|dose)\b| ", "", words(title))
    named = (
        i
        for i in (*FAST, *LONG_ACTING)
        for n in (i.name, *i.aliases)
        if name == words(n).replace(" ", "")
    )
    return next(named, None)


def _kind(role: str) -> str:
    return re.sub(r"_(mmol_l|mg_dl)$", "", role)


@functools.lru_cache(maxsize=1024)
def _role(title: str) -> str | None:
    name = words(title[:200])
    joined = name.replace(" ", "")
    role = next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, joined)), None)
    if role in ("glucose", "meter", "blood") and (unit := unit_in(joined) or unit_in(name)):
        return f"{role}_{'mg_dl' if unit is GlucoseUnit.MG_DL else 'mmol_l'}"
    if role is None and (drug := drug_in(title)):
        return "long_acting_u" if drug in LONG_ACTING else "bolus_u"
    if role is None and re.search(_SOUNDS_LIKE_A_DOSE, name) and not re.search(_NOT_A_DOSE, name):
        return "unclear"
    return role
