"""The marks that files put on a reading or a dose, such as "after a meal" and "not taken"."""

import functools
import re
from enum import Flag, auto

from dosefit.readers.diaries.moments import CLOCK, DINNER, moment_in
from dosefit.readers.tables.cells import words
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import low_in


class Mark(Flag):
    TIME_OF_DAY = auto()
    AFTER_MEAL = auto()
    BEFORE_MEAL = auto()
    BEFORE_DINNER = auto()
    CONTROL_TEST = auto()
    KETONES = auto()
    NOT_TAKEN = auto()
    UNEXPLAINED = auto()
    """There are other words too."""


KETONES = r"[kc]eton|кетон|酮"
TAKEN = r"((insulin|dose|injection) )?(taken|given|injected)( y n)?"
NOT_TAKEN = (
    r"((dose|insulin|injection|shot) )?(missed|forgot(ten)?|skip(ped)?|held|omitted|refused"
    r"|(not|none) (taken|given|injected)|did ?n.?t take|did not take|ran out|vergessen|oubli[eé]e?"
    r"|nicht gespritzt|olvidad[ao]|漏打|未注射)( (it|dose|insulin|injection|shot))?"
)
# Each must be all that a part of the text says: "poor control" and "missed lunch" are no marks.
_WORDED = {
    Mark.CONTROL_TEST: (
        r"(control|ctrl) (test|solution)( test)?( (l|level )?\d)?|quality control|qc"
        r"|kontroll?(losung|test)|funktionskontrolle|solu[ct]ion de controle?|质控液?"
    ),
    Mark.KETONES: r"(blood )?[kc]eton(e|es|as)?( test)?|кетоны|血酮",
    Mark.NOT_TAKEN: NOT_TAKEN,
    Mark(0): r"blood|glucose|capillary|meter|manual|general|correction|no (tag|mark)|",
}
_PART_END = r"[,;/|()\[\]]| - "
_PLAIN = r"[\w\s.:'\u2019@-]*"


@functools.lru_cache(maxsize=4096)
def marks_in(text: str) -> Mark:
    """What a tag, a note or the rest of a cell says of the entry beside it."""
    if len(text) > 200:
        return Mark.UNEXPLAINED
    marks, times = Mark(0), []
    for part in re.split(_PART_END, text):
        worded = next((m for m, form in _WORDED.items() if re.fullmatch(form, words(part))), None)
        moment, rest = moment_in(part)
        if worded is not None:
            marks |= worded
        elif moment and not rest:
            times.append(part)
        else:
            marks |= Mark.UNEXPLAINED
        if not re.fullmatch(_PLAIN, part):
            marks |= Mark.UNEXPLAINED
    if low_in(text, GlucoseUnit.MMOL_L):
        marks |= Mark.UNEXPLAINED
    return marks | Mark.TIME_OF_DAY | meal_marks_in(" ".join(times)) if times else marks


@functools.lru_cache(maxsize=1024)
def meal_marks_in(title: str) -> Mark:
    """Where the words of a header put its readings, with respect to meals."""
    moment = moment_in(CLOCK.sub(" ", title))[0]
    if moment is None:
        return Mark(0)
    if moment.name.split()[0] == "after":
        return Mark.AFTER_MEAL
    if moment == DINNER:
        return Mark.BEFORE_DINNER
    return Mark.BEFORE_MEAL if moment.name == "before" else Mark(0)
