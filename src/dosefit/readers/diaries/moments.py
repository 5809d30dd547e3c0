"""The times of day that diaries name instead of giving a clock time: fasting, lunch, bedtime."""

import functools
import re
from dataclasses import dataclass, replace

from dosefit.readers.tables.cells import words
from dosefit.record.clock import time_of_day
from dosefit.record.units import MIN_PER_DAY


@dataclass(frozen=True)
class TimeOfDay:
    """Minutes from the midnight that begins the row's day."""

    name: str
    reading_min: float
    dose_min: float
    is_clock_time: bool = False
    is_vague: bool = False
    """A meal or a part of the day alone, which could head food or insulin as well as glucose."""

    @property
    def is_relative(self) -> bool:
        """Before or after a meal, without saying which."""
        return self.name in ("before", "after")

    def minute(self, of_dose: bool) -> float:
        return self.dose_min if of_dose else self.reading_min

    def next_day(self) -> "TimeOfDay":
        """A night's dose is still taken at bedtime, unless its clock time is given."""
        dose_min = self.dose_min + MIN_PER_DAY * self.is_clock_time
        return replace(self, reading_min=self.reading_min + MIN_PER_DAY, dose_min=dose_min)


def _at(name: str, hour: int, minute: int = 0) -> TimeOfDay:
    return TimeOfDay(name, hour * 60 + minute, hour * 60 + minute + 5)


# The times keep a reading after a meal out of the hours that count as fasting or as bedtime.
FASTING, LUNCH, DINNER = _at("fasting", 7), _at("lunch", 12), _at("dinner", 18)
BEDTIME = _at("bedtime", 21, 55)
NIGHT = replace(BEDTIME, name="night", reading_min=180)
BEFORE_A_MEAL, AFTER_A_MEAL = _at("before", 12), _at("after", 14)
ANY_TIME = replace(BEDTIME, name="random", reading_min=720)
_AFTER = {
    FASTING: _at("after breakfast", 10, 30),
    LUNCH: _at("after lunch", 14),
    DINNER: _at("after dinner", 19, 55),
}

# The first that matches holds. Each has the words that can only head glucose, then the vague ones.
_WORDS = {
    replace(BEDTIME, name="last night", reading_min=-125, dose_min=-120): (
        "(last|previous|prev|prior) (night|evening)( s)?|(night|evening) before",
        "",
    ),
    _at("mid morning", 10, 30): ("", "(mid|late) ?morning|vormittags?"),
    FASTING: (
        "fasting|fasted|f[bp]gl?|fbs|out of bed|wak(e|ing)( ?up)?|n(u|ue)chtern?|ayunas|a jeun"
        "|jejum|digiuno|натощак|空腹",
        "breakfast|b ?fast|bkfs?t|morning|a ?m|fruh(stuck)?|morgens?|desayuno|manana|matin"
        "|petit dej(euner)?|ontbijt|ochtend|colazione|утро",
    ),
    BEDTIME: (
        "bed ?(time)?|q?hs|sleep(ing)?|late evening|spat|schlafen(gehen)?|coucher|acostarse|dormir"
        "|slapen|睡前",
        "",
    ),
    NIGHT: (
        "over ?night|(middle of|during)( the)? night|nocturnal|madrugada",
        "night ?(time)?|nightly|nachts?|nuit|noche|notte|ночь",
    ),
    _at("afternoon", 15): ("", "(mid )?afternoon|nachmittags?|apres midi|tarde"),
    LUNCH: (
        "",
        "lunch ?(time)?|noon|mid ?day|mittag(s|essen)?|almuerzo|dejeuner|midi|pranzo|comer|обед",
    ),
    DINNER: (
        "",
        "(dinner|supper|tea) ?(time)?|evening|eve|p ?m|abend(s|essen)?|cenar?|diner|soir|sera"
        "|avond(eten)?|вечер|ужин",
    ),
    ANY_TIME: ("random|rb[sg]|hypos?|lowest|recheck|retest", "other|extra|snack"),
}
_HOURS_AFTER = r"[1-3] ?(h|hrs?|hours?|std)"
_AFTER_WORDS = (
    rf"({_HOURS_AFTER} )?(after|post|pp(bs|bg|g)?|pc|nach|apres|despues|na)|{_HOURS_AFTER}"
)
_BEFORE_WORDS = "before|pre|ac|vor|avant|antes|voor"
_ABBREVIATED = {
    f"{when[0]}{meal[0]}": f"{when} {meal}"
    for when in ("before", "after")
    for meal in ("breakfast", "lunch", "dinner")
} | {
    f"{chinese_meal}餐{chinese_when}": f"{when} {meal}"
    for chinese_when, when in (("前", "before"), ("后", "after"))
    for chinese_meal, meal in (("", ""), ("早", "breakfast"), ("午", "lunch"), ("晚", "dinner"))
}
_CHINESE = "空腹|睡前|[早午晚]?餐[前后]"
"""No space parts these from the words beside them."""
_JOINERS = (
    r"\b(at?|on|in the|the|with|de[lmr]?|du|l[ea]|en|al|meals?|food|eating|prandial|essen|mahlzeit"
    r"|repas|comida)\b"
)
CLOCK = re.compile(
    r"(?<![\d.:/])(0?\d|1[0-2])(?:[:.](\d\d))? ?([ap])\.?m\b|\b(\d\d?):(\d\d)\b", re.I
)


def clock_min(text: str) -> float | None:
    """The first clock time in a text, such as 3am or 22:30."""
    if not (found := CLOCK.search(text)):
        return None
    hour = int(found[1]) % 12 + 12 * (found[3].lower() == "p") if found[3] else int(found[4])
    minutes = hour * 60 + int(found[2] or found[5] or 0)
    return minutes if minutes <= MIN_PER_DAY else None


@functools.lru_cache(maxsize=1024)
def moment_in(title: str) -> tuple[TimeOfDay | None, str]:
    """The time of day that a header or a cell names, and its other `words`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", " ", CLOCK.sub(" ", title[:200]))
    spaced = re.sub(_CHINESE, lambda found: f" {_ABBREVIATED.get(found[0], found[0])} ", spaced)
    spaced = _ABBREVIATED.get(words(spaced), spaced)
    rest = re.sub(
        r"\b(pre|post)(?=breakf|lunch|dinner|supper|bed|meal|prand)", r"\1 ", words(spaced)
    )
    moment, vague = None, False
    for candidate, patterns in _WORDS.items():
        for is_vague, pattern in enumerate(patterns):
            rest, count = re.subn(rf"\b({pattern})\b", " ", rest) if pattern else (rest, 0)
            if count and moment is None:
                moment, vague = candidate, bool(is_vague)
    rest, after = re.subn(rf"\b({_AFTER_WORDS})\b", " ", rest)
    rest, before = re.subn(rf"\b({_BEFORE_WORDS})\b", " ", rest)
    if (minutes := clock_min(title[:200])) is not None:
        moment = TimeOfDay(time_of_day(minutes), minutes, minutes, is_clock_time=True)
    elif after and not (moment is FASTING and not vague):
        moment = _AFTER.get(moment, moment) if moment else AFTER_A_MEAL
    elif before:
        moment = BEDTIME if moment is NIGHT else moment or BEFORE_A_MEAL
    elif moment:
        moment = replace(moment, is_vague=vague)
    rest = " ".join(re.sub(_JOINERS, " ", rest).split())
    return moment, rest if moment else words(spaced)


def moment_word(text: str) -> str:
    """The cell of a time column, if it is a word such as Fasting."""
    return text if not re.search(r"\d", text) and moment_in(text)[0] else ""
