"""What a reader must know to act on a review."""

from dosefit.settings.result import SettingsResult
from dosefit.settings.schedules import Setting

_GOOD_FROM_DAYS = 10
_MUCH_UNLOGGED_G_PER_DAY = 20

_BY_DELIVERY = {
    "closed_loop": "The pump sets its own rate, so these are the rates of its profile and not "
    "those delivered. Some closed loops ignore the profile while they are in automatic mode.",
    "pen": "The long-acting dose is the day's total. Keep its timing as it is.",
    "unknown": "No basal rate or long-acting dose is known, so it is not reviewed, and an error in "
    "it can show as an error in the ratios. Give --basal or --long-acting-dose.",
}
_OPTIONS = {
    Setting.BASAL: "--basal",
    Setting.LONG_ACTING: "--long-acting-dose",
    Setting.CARB_RATIO: "--carb-ratio",
    Setting.CORRECTION: "--correction-factor",
}


def notes_on(result: SettingsResult) -> tuple[str, ...]:
    notes = [_BY_DELIVERY.get(result.delivery, "")]
    if guessed := [_OPTIONS[s] for s, origin in result.current_from.items() if origin == "habit"]:
        notes.append(
            "Settings marked as habits were worked out from the doses. Check them, and give the "
            f"real ones if they differ: {', '.join(guessed)}."
        )
    if result.current.carb_ratio_g_per_u is None:
        notes.append("Carb ratios need at least three meals logged with both grams and a bolus.")
    if result.current.correction_mmol_l_per_u is None:
        notes.append(
            "The current correction factor is unknown, so the suggestion is a cautious first one, "
            "from the daily insulin. Give --correction-factor to have your own reviewed."
        )
    if result.days < _GOOD_FROM_DAYS:
        notes.append(f"Only {result.days:.0f} days were replayed. Fourteen would tell more.")
    if result.unlogged_food_g_per_day > _MUCH_UNLOGGED_G_PER_DAY:
        notes.append(
            f"Rises with no logged food add up to about {result.unlogged_food_g_per_day:.0f} g a "
            "day. Their highs were not counted as a need for more insulin."
        )
    return tuple(filter(None, [*notes, *result.notes]))
