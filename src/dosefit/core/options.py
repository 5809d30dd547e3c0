"""The options that messages name.

The library names an option by its keyword in Python, between backticks: "Give `date_order`."
The command and the app put their own word for it in that place.
"""

import re
from collections.abc import Mapping

_LIKE_THE_KEYWORD = (
    "at basal basal_factor basal_step bolus bolus_factor carb_ratio carbs compare "
    "correction_factor current_dose date_order dose_since exclude inject_at insulin last "
    "long_acting long_acting_dose margin method new_to_insulin notes_read predictions "
    "prescription replace since three_quarters timezone today train_until units until"
)
FLAGS = {name: "--" + name.replace("_", "-") for name in _LIKE_THE_KEYWORD.split()} | {
    "basal_u_per_h": "--basal",
    "columns": "--column",
    "end": "--to",
    "models": "--model",
    "most_u": "--most",
    "people": "--person",
    "start": "--from",
}
UNUSED_EXCLUSION = "`exclude` leaves nothing out, for there is no reading in"
"""How the note begins that a record keeps of it, and every result makes an alert of."""
_NAMED = re.compile(r"`([a-z_ ]+)`")


def options_in(message: str) -> list[str]:
    return [name for name in _NAMED.findall(message) if name in FLAGS]


def worded(text: str, words: Mapping[str, str] = FLAGS) -> str:
    """With each option as `words` has it, by default as the command's flag."""
    return _NAMED.sub(lambda found: words.get(found[1], found[0]), text) if "`" in text else text
