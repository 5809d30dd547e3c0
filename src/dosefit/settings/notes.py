"""What a reader must know to act on a review."""

import numpy as np

from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY, VERY_LOW_MMOL_L
from dosefit.settings.current import latest_background
from dosefit.settings.lows import Lows
from dosefit.settings.options import OPTIONS
from dosefit.settings.result import SettingsResult
from dosefit.settings.schedules import Setting

_GOOD_FROM_DAYS, _STALE_DAYS = 10, 3
_MUCH_UNLOGGED_G_PER_DAY = 20
_WORSE_GRI = 2
_MOST_OVER_GIVEN = 1.2

_BY_DELIVERY = {
    "closed_loop": "The pump sets its own rate, so these are the rates of its profile and not "
    "those delivered. Some closed loops ignore the profile while they are in automatic mode.",
    "pen": "The long-acting dose is the day's total. Keep its timing as it is.",
    "unknown": "No basal rate or long-acting dose is known, so it is not reviewed, and an error in "
    "it can show as an error in the ratios. Give --basal or --long-acting-dose.",
}


def notes_on(result: SettingsResult, record: Record, lows: Lows) -> tuple[str, ...]:
    notes = [_BY_DELIVERY.get(result.delivery, ""), _more_than_given(result, record)]
    if len(lows.serious_min):
        notes.insert(
            0,
            f"Glucose was under {record.unit.show(VERY_LOW_MMOL_L)} as lately as "
            f"{record.clock.to_datetime(lows.serious_min[-1]):%Y-%m-%d %H:%M}. Tell the clinic, "
            "even where the advice is to keep a setting.",
        )
    later_min = record.sensor_mmol_l().t_min[-1] - record.clock.to_minutes(result.end)
    if later_min > _STALE_DAYS * MIN_PER_DAY:
        notes.append(
            f"The readings go on for {later_min / MIN_PER_DAY:.0f} days after the replayed ones, "
            "without full logs of insulin and food. The settings may have changed since."
        )
    if guessed := [OPTIONS[s][0] for s, origin in result.current_from.items() if origin == "habit"]:
        notes.append(
            "Settings from habits were worked out from the doses. Check them, and give the real "
            f"ones if they differ ({', '.join(guessed)})."
        )
    if result.delivery == "closed_loop" and result.current_from[Setting.BASAL] == "habit":
        notes.append(
            "The profile is only estimated from what the loop delivered. Apply the changes in "
            "percent to the pump's own rates, and do not enter these."
        )
    if result.current.carb_ratio_g_per_u is None:
        notes.append("Carb ratios need at least three meals logged with both grams and a bolus.")
    if result.current.correction_mmol_l_per_u is None:
        notes.append(
            "The current correction factor is unknown, so the suggestion is a cautious first one. "
            "Give --correction-factor to have your own reviewed."
        )
    if result.replayed.gri > result.observed.gri + _WORSE_GRI:
        notes.append(
            "The cuts are for the lows, and the replay has more highs in return. Once the lows "
            "are gone, review again for the highs."
        )
    if result.days < _GOOD_FROM_DAYS:
        notes.append(f"Only {result.days:.0f} days were replayed. Fourteen would tell more.")
    if result.unlogged_food_g_per_day > _MUCH_UNLOGGED_G_PER_DAY:
        notes.append(
            f"Rises with no logged food add up to about {result.unlogged_food_g_per_day:.0f} g a "
            "day. Their highs were not counted as a need for more insulin."
        )
    return tuple(filter(None, notes))


def _more_than_given(result: SettingsResult, record: Record) -> str:
    """A step from a mistyped or outdated setting can be a large rise over what is really taken."""
    for setting, latest in latest_background(record).items():
        if result.delivery == "closed_loop" or not (current := result.current.of(setting)):
            continue
        if np.mean(current) > _MOST_OVER_GIVEN * latest.mean():
            option, _, _, label = OPTIONS[setting]
            return (
                f"The latest doses show only {latest.mean():.3g} {label}, where the current "
                f"setting averages {np.mean(current):.3g}. If they are right, do not use this "
                f"suggestion, and review again with the real {option}."
            )
    return ""
