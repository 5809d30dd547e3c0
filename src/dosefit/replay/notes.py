"""What a replay must say about itself: its alerts, and what it holds fixed."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.results import Alert
from dosefit.physiology.type1 import Type1Fit
from dosefit.record import Clock, GlucoseUnit, Record
from dosefit.record.metrics import is_below
from dosefit.record.units import LOW_MMOL_L, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.replay.therapy import TherapyChange
from dosefit.replay.without_basal import HARDLY_ANY, LONGEST_WINDOW_MIN, no_basal_alerts

_WORTH_SAYING_MMOL_L = 0.3
_UNTRIED = 0.1
_SHOWS_WITHIN_H = 4


def new_lows(
    times: Sequence[datetime], observed: Floats, glucose: Floats, low: Floats, unit: GlucoseUnit
) -> list[Alert]:
    """The gravest of what the replay or its band shows."""
    for values, threshold_mmol_l, text in (
        (glucose, VERY_LOW_MMOL_L, "brings a serious low, under {} from {}"),
        (glucose, LOW_MMOL_L, "brings a low, under {} from {}"),
        (low, LOW_MMOL_L, "may bring a low: the band is under {} from {}"),
    ):
        lower = is_below(values, threshold_mmol_l) & (values < observed - _WORTH_SAYING_MMOL_L)
        if lower.any():
            when = times[int(np.argmax(lower))].strftime("%Y-%m-%d %H:%M")
            message = f"This change {text.format(unit.show(threshold_mmol_l), when)}."
            return [Alert(code="risk_of_low", message=message)]
    return []


def missing_basal(
    record: Record, asked: TherapyChange, period_min: tuple[float, float], last_min: float
) -> list[Alert]:
    """Whether the change or the record has it. A stop counts beyond the last reading too."""
    start_min, end_min = period_min
    if record.has_pump and asked.basal_factor <= HARDLY_ANY and end_min > last_min:
        asked_min = record.clock.to_minutes(asked.end) if asked.end else np.inf
        end_min = min(asked_min, max(end_min, start_min + LONGEST_WINDOW_MIN))
    changed = asked.applied_to(record, (start_min, end_min))
    return no_basal_alerts(record, changed, start_min, end_min)


def unseen_effects(
    asked: TherapyChange, start_min: float, readings_min: Floats, clock: Clock
) -> list[Alert]:
    """A replay has points only at readings, and must not look calm for want of them."""
    changes_min = [clock.to_minutes(moment) for moment, _ in asked.bolus_u + asked.carbs_g]
    if (asked.basal_factor, asked.bolus_factor) != (1, 1):
        changes_min.append(start_min)
    for first_min in sorted(changes_min):
        hours = (readings_min - first_min) // MIN_PER_H
        if not np.isin(np.arange(_SHOWS_WITHIN_H), hours).all():
            message = (
                f"Readings are missing in the {_SHOWS_WITHIN_H} hours after "
                f"{clock.when(first_min)}, so the replay may not show a low "
                "or high that this change brings. `dosefit forecast` looks past the last reading."
            )
            return [Alert(code="readings_missing", message=message)]
    return []


def unsure_strength(fit: Type1Fit, asked: TherapyChange) -> list[Alert]:
    changes_insulin = asked.bolus_u or (asked.basal_factor, asked.bolus_factor) != (1, 1)
    message = (
        "The record says little about insulin's strength, so the replay leans on what is usual "
        "for this daily dose. The change may do much more or less."
    )
    alert = Alert(code="mostly_prior", message=message)
    return [alert] if changes_insulin and fit.estimate.mostly_prior else []


def limits_of(
    fit: Type1Fit, asked: TherapyChange, *, closed_loop: bool, untried: float, basal_unknown: bool
) -> list[str]:
    notes = [
        "All other doses, food and activity are held as they were. A person would have treated "
        "a new low, corrected a new high, and not treated a low that is now gone."
    ]
    if closed_loop:
        notes.append(
            "The pump is a closed loop, and its delivery is held fixed too. It would have reacted "
            "and undone part of the change."
        )
    if untried > _UNTRIED:
        notes.append(
            "The change takes insulin or glucose beyond what this record has seen, so the band "
            "is wider there."
        )
    if asked.carbs_g and not fit.diary.has_counted_carbs:
        notes.append("Hardly any meal is logged in grams, so the effect of a gram is a guess.")
    if basal_unknown and asked.basal_factor != 1:
        notes.append(
            "Pump basal is unknown in part of the period, where the average rate is scaled."
        )
    return notes
