"""What a file's words say of a reading or a dose, and which of them are kept as remarks."""

import functools
import re
from collections import Counter
from enum import Flag, auto

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.readers.diaries.moments import CLOCK, DINNER, moment_in
from dosefit.readers.logs.insulin_kinds import is_air_shot, only_names_a_dose
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.tables.cells import Texts, each_distinct, json_number, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import NO, low_in
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

NOTES = (
    r"(.* )?(not(es?|as?|iz|izen|er|ities?)|comment(s|aires?|arios?|i)?|remar(ks?|ques?)|memo"
    r"|kommentare?|(be|an)merkung(en)?|opmerking(en)?|observa(tions?|ciones|coes)|anteckningar"
    r"|uwagi|заметки|примечани[ея]|комментари[ий]|备注|備考)( .*)?"
)
"""The `words` of a header whose entries are all kept."""
YES = r"y|yes|x|true|1(\.0)?|[✓✔]|ja|j|oui|s[iíì]|sim|tak|да|是|有"
RAISED_KETONES_MMOL_L = 0.6
_DINNER_H = (16.5, 20.5)
_NUMBER = r"[\da-f]{8}-[\da-f-]{27}|\b(?=[a-f]*\d)[\da-f]{8,}\b|\d+(?:[.,]\d+)?"
_NEW_FOR_DAYS = 7
_LEAST_DOSE_RATIO = 1.1
_MACHINE_MADE = (
    r"(android ?aps|aaps|xdrip)\b.*|.*\bnovopen\b.*|\w+ w\d\d .*|pen [a-z]+\d\w{3,}( \w+){0,3}"
    r"|(pump|pumpe|pompe) ?(suspend|resum|start|stop|demarr|gestart|gestopp)\w*"
)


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


def departures(texts: Texts, days: Floats, days_logged: Floats, daily: bool = True) -> Bools:
    """Which of a column's entries are not its routine. What is new becomes routine in a week.

    Only a column of most days has a routine, unless it need not be `daily`.
    """
    if not len(texts) or (daily and len(set(days.tolist())) <= len(days_logged) / 2):
        return np.ones(len(texts), bool)
    order = days.argsort(kind="stable")
    are_doses = _are_doses(texts[order])
    forms = [_form(text, are_doses) for text in texts.tolist()]
    counts = Counter(forms)
    most = max(counts.values())
    routine = {form for form, count in counts.items() if count >= max(2, most / 3) or form == "#"}
    if "no" in counts:  # "yes" among "no", a number among zeros, or the other way round
        routine &= {max(counts, key=lambda form: (counts[form], form == "no"))}
    first_day = {forms[row]: days[row] for row in order[::-1]}
    early = days_logged[(len(days_logged) - 1) // 3]
    opening = {form for form, day in first_day.items() if day <= early}
    if len(opening) > 2:  # the column takes turns, as weekdays and injection sites do
        opening |= {forms[row] for row in order[:_NEW_FOR_DAYS]}
    if counts.keys() == {"no"}:
        opening.add("no")
    return np.array(
        [
            form not in routine or (form not in opening and day < first_day[form] + _NEW_FOR_DAYS)
            for form, day in zip(forms, days.tolist(), strict=True)
        ]
    )


def _are_doses(texts: Texts) -> bool:
    """A measurement changes often or by little, and a dose seldom and by much."""
    if (texts[1:] != texts[:-1]).sum() > len(texts) / _NEW_FOR_DAYS:
        return False
    numbers = [re.findall(r"\d+(?:[.,]\d+)?", text[:200]) for text in set(texts.tolist())]
    return any(
        max(map(json_number, alike)) > _LEAST_DOSE_RATIO * min(map(json_number, alike))
        for alike in zip(*filter(None, numbers), strict=False)
    )


@functools.lru_cache(maxsize=4096)
def _form(text: str, with_numbers: bool) -> str:
    """Without their numbers, 81.5 kg and 82 kg are alike."""
    text = " ".join(text[:2000].casefold().split())
    if is_no(text):
        return "no"
    return text if with_numbers else re.sub(_NUMBER, "#", text).replace("# ", "#")


def is_yes(text: str) -> bool:
    return re.fullmatch(YES, text.strip().lower()) is not None


def is_no(text: str) -> bool:
    return re.fullmatch(NO, text.strip().lower()) is not None


def titled(title: str, texts: Texts) -> Texts:
    return f"{title}: " + texts if title else texts


def add_notes(
    log: SourceLog,
    table: TextTable,
    t_min: Floats,
    column: str | int = NOTES,
    dosed: Bools | None = None,
) -> None:
    """An export's notes or tags, but for times of day and the name of a `dosed` row's insulin."""
    rows = table.filled(column)
    if not rows.any():
        return
    texts, t_min = table.texts(column)[rows], t_min[rows]
    marks = each_distinct(texts, lambda text: marks_in(text).value, int)
    add_meal_marks(log, t_min, marks)
    unread = Mark.UNEXPLAINED | Mark.CONTROL_TEST | Mark.KETONES | Mark.NOT_TAKEN
    kept = has(marks, unread) & ~each_distinct(texts, _is_machine_made, bool)
    if dosed is not None:
        kept &= ~(dosed[rows] & each_distinct(texts, only_names_a_dose, bool))
    log.add_remarks(t_min[kept], texts[kept])


def _is_machine_made(text: str) -> bool:
    made = re.fullmatch(_MACHINE_MADE, words(text[:200])) and "||" not in text
    return bool(made or is_air_shot(text)) and not low_in(text, GlucoseUnit.MMOL_L)


def add_departures(log: SourceLog, table: TextTable, t_min: Floats, column: str | int) -> None:
    """The entries of an export's column, such as one of tablets, that are not its routine."""
    rows = table.filled(column) & ~np.isnan(t_min)
    if rows.any():
        days, texts = log.clock.wall_min(t_min) // MIN_PER_DAY, table.texts(column)[rows]
        kept = departures(texts, days[rows], np.unique(days[~np.isnan(days)]))
        log.add_remarks(t_min[rows][kept], titled(table.title(column), texts[kept]))


def add_ketones(log: SourceLog, table: TextTable, t_min: Floats, column: str | int) -> None:
    raised = table.each(column, json_number, float) >= RAISED_KETONES_MMOL_L
    log.add_remarks(t_min[raised], titled("Ketones", table[raised].texts(column)))


def has(marks: np.ndarray, wanted: Mark) -> Bools:
    """For an array of `Mark` values."""
    return (marks & wanted.value) > 0


def add_meal_marks(log: SourceLog, t_min: Floats, marks: np.ndarray) -> None:
    """Marks at a time without a finger-stick are dropped when the logs are merged."""
    if not marks.any():
        return
    hour = log.clock.minute_of_day(t_min) / MIN_PER_H
    evening = has(marks, Mark.BEFORE_MEAL) & (hour >= _DINNER_H[0]) & (hour <= _DINNER_H[1])
    after = has(marks, Mark.AFTER_MEAL)
    log.after_meal_min += t_min[after].tolist()
    log.before_dinner_min += t_min[(has(marks, Mark.BEFORE_DINNER) | evening) & ~after].tolist()
