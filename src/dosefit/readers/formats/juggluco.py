"""Juggluco's files of glucose and of amounts. An amount's label is the person's own.

The app's own labels are known in its translations. Amounts under an unknown label are remarks,
unless they are routine.
"""

import re

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.formats.declared import ExportTable, TableFormat
from dosefit.readers.logs.insulin_kinds import add_injections, kind_of
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import KETONES, add_ketones, departures
from dosefit.readers.options import Options
from dosefit.readers.tables.cells import evident_unit, words
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_TIME, _GLUCOSE = "unix ?time", "mg ?d ?l|mmol ?l"
_MEANINGS = {
    "carbs_g": r"carb|kohlenh|koolh|glucid|hidrat|kolhydr|w.glowod|углевод|\b(kh|cho)\b|碳水",
    "meal": r"dextro|glucose tab|glucosio|traubenz|druivens",
    "meter": r"^(blood|blut|bloed|blod|sang|krew|кров|capillar|finger|meter|bg\b|血)",
    "ignore": (
        r"bike|walk|run\b|sport|exerc|weight|ketone|fiets|lopen|wandel|gewicht|rad\b|gehen|laufen"
        r"|bici|camin|andar|peso|velo|marche|poids|rower|spacer|cykel|promenad|велос|ходьб"
    ),
}
# The app's own labels that neither `_MEANINGS` nor the words for kinds of insulin cover.
_IN_ENGLISH = {
    "carbs": "Вугляв|Вуглев|Karbonhidrt|Karbohidrat|Uglevod|糖質|탄수|كرب|کرب",
    "dextro": "Дэкстр|Сахар|Dekstro|右旋糖酐|葡萄糖|포도당|دكس|دکس",
    "fast": "Хуткі|Швидкий|HizliEtkili|Tez insulin|Tez Insuli|快速胰岛素|속효성|سري|سری",
    "long": (
        "Insul dług|Basinsulin|Долгий|Доўгі|Довгий|Uzun Etkili|UzunInsulin|Bazal ins|Lambi Insul"
        "|지속형|طوي|پای"
    ),
    "bike": "radeln|Cykling|Велик|Ровар|Bisiklet|Cycle|骑自行车|自転車|자전거|درج|دوچ",
    "walk": "Прагул|Yürüyüş|Gəzinti|Yurish|Paidal|步行|散歩|걷기|مشي|پیا",
    "blood": "Кроў|Kan Degeri|Qan|Qon|Khoon|혈당|دم|خون",
}
# A label has room for 11 bytes. Arabic letters are stored in the order in which they are drawn.
_DEFAULT_LABELS = {
    words(stored): english
    for english, labels in _IN_ENGLISH.items()
    for label in labels.split("|")
    for stored in (label, label.encode()[:11].decode(errors="ignore"), label[::-1])
    if stored != label[::-1] or re.match("[\u0600-\u06ff]", label)
}
_LOOK_ALIKES = str.maketrans("aeopcxyku", "аеорсхуки")  # Latin letters take a byte less


def _read(table: ExportTable, log: SourceLog) -> None:
    table, t_min = log.dated(table, _TIME)
    if (undated := np.isnan(t_min)).any():
        raise table.error(undated, "bad_time", "it has no UnixTime. Export the data again.")
    log.adopt_offsets(t_min, table.numbers("tz") * MIN_PER_H)
    if table.find("label|value") is None:
        log.add_glucose(t_min, table.numbers(_GLUCOSE, LOW_AND_HIGH), table.glucose_unit(_GLUCOSE))
    else:
        table.require("value", "the amounts")
        table.require("label", "their labels")
        _read_amounts(table, t_min, log)


def _understood(label: str, all_labels: list[str], options: Options) -> tuple[str, str]:
    """What a label's amounts are, and the words by which the kind of an insulin is told."""
    text = words(label[:200])
    for ours, theirs in options.columns.items():
        if text in map(words, theirs.split(",")):
            return "insulin" if ours.endswith("_u") else re.sub("_(mg_dl|mmol_l)", "", ours), label
    if re.search("[а-я]", text):
        text = text.translate(_LOOK_ALIKES)
    if text == "insulin" and "Basinsulin" in all_labels:  # the Swedish pair
        return "insulin", "fast"
    label = _DEFAULT_LABELS.get(text, text if re.search("[а-я]", text) else label)
    if kind_of(label, options) and not re.search(_MEANINGS["ignore"] + "|carb", words(label)):
        return "insulin", label
    known = (name for name, pattern in _MEANINGS.items() if re.search(pattern, words(label)))
    return next(known, "insulin" if re.search("insu|инсул|mix", text) else "unknown"), label


def _read_amounts(table: ExportTable, t_min: Floats, log: SourceLog) -> None:
    values, labels = table.numbers("value"), table.distinct("label")
    understood = {label: _understood(label, labels, log.options) for label in labels}
    meanings = table.each("label", lambda label: understood[label][0], object)
    named = (kind_of(text, log.options) for of, text in understood.values() if of == "insulin")
    if len({kind[0] for kind in named if kind}) < 2:  # an unknown label may be the other insulin
        meanings[meanings == "unknown"] = "insulin"
    unknown = meanings == "unknown"
    log.note("Amounts with a label that is neither insulin nor food: {}.", unknown.sum())
    dose_u = np.where(meanings == "insulin", np.nan_to_num(values, nan=UNKNOWN), np.nan)
    insulins = table.each("label", lambda label: understood[label][1], object)
    add_injections(log, table, t_min, dose_u, insulins, editable=False)
    carbs_g = np.select([meanings == "carbs_g", meanings == "meal"], [values, UNKNOWN], np.nan)
    log.add_carbs(t_min, carbs_g, table)
    blood = np.where(meanings == "meter", values, np.nan)
    log.add_glucose(t_min, blood, evident_unit(blood), True, table)
    ketones = table.matches("label", f".*({KETONES}).*")
    add_ketones(log, table[ketones], t_min[ketones], "value")
    days = log.clock.wall_min(t_min) // MIN_PER_DAY
    for label in table[unknown & ~ketones].distinct("label"):
        rows = table.texts("label") == label
        texts = f"{label}: " + table.texts("value")[rows]
        kept = departures(texts, days[rows], np.unique(days))
        log.add_remarks(t_min[rows][kept], texts[kept])


JUGGLUCO = TableFormat("juggluco", (_TIME, "tz"), {}, _read)
