"""The two paths from one reading: what usually follows, and what follows if nobody acts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.effects import Effects
from dosefit.forecast.history import INSTANT_MIN
from dosefit.forecast.mixture import with_effect
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.no_action import no_action_outlook
from dosefit.forecast.outputs import HORIZONS_MIN, Outlook
from dosefit.forecast.result import ForecastPoint
from dosefit.forecast.usual import CAUSES
from dosefit.forecast.what_if import WhatIf
from dosefit.record import Record, Series

Points = tuple[ForecastPoint, ...]
_NOTABLE_CHANCE, _NOTABLE_MMOL_L = 0.2, 1.0


@dataclass(frozen=True)
class Paths:
    forecast: Points
    if_no_action: Points
    without_what_if: Points | None
    effects_mmol_l: dict[str, float]
    """In 4 hours, named as in `Effects`, with the what-if. Long-acting counts if unusual."""
    lacks_background: bool
    """Whether there is unusually little basal or long-acting insulin, for this person."""
    adds_insulin: bool
    """Whether insulin is added by the what-if, or is logged and unusual for this person."""

    @classmethod
    def at(cls, model: PersonalModel, record: Record, origin: Series, what_if: WhatIf) -> Self:
        origin_min, responses = float(origin.t_min[0]), model.responses
        logged = Effects(
            *np.add(
                responses.still_acting(record, origin.t_min),
                responses.logged_later(record, origin_min),
            )
        )
        seen = _with_later_entries_at(record, origin_min)
        excess = model.excess(seen, origin, logged)
        logged = logged._replace(**dict(zip(CAUSES[1:], excess.mmol_l[1:], strict=True)))
        plain = usual = model.outlook(seen, origin, excess)
        added = what_if.effects(responses, record, origin_min)
        if what_if:
            for effect in added:
                usual = with_effect(usual, effect, model.error_factor)
        total = Effects(*np.add(logged, added))
        raised = np.minimum(responses.of_present_rate(record, origin.t_min), 0)
        held = total._replace(basal=total.basal + raised)
        no_action = no_action_outlook(
            what_if.logged_in(record, origin_min), origin_min, model.draws, held
        )
        causes = {name: float(effect[0, -1]) for name, effect in held._asdict().items()}
        unusual = dict(zip(CAUSES, excess.chance[:, 0, -1] >= _NOTABLE_CHANCE, strict=True))
        if not unusual["long_acting"]:
            causes["long_acting"] = 0.0  # within what this person's log of it often shows
        beyond = (excess.cautious_chance >= _NOTABLE_CHANCE) & (excess.mmol_l < -_NOTABLE_MMOL_L)
        typed = min(added.bolus.min(), added.basal.min()) < 0
        now = float(origin.values[0])
        return cls(
            forecast=_points(usual.tidied(), total, now),
            if_no_action=_points(no_action, held, now),
            without_what_if=_points(plain, logged, now) if what_if else None,
            effects_mmol_l=causes,
            lacks_background=any(unusual[name] and causes[name] > 0 for name in CAUSES[1:]),
            adds_insulin=bool(typed or beyond[:, 0, -1].any()),
        )


def _with_later_entries_at(record: Record, origin_min: float) -> Record:
    """Boluses and food since the last reading, moved back to it for the networks to see.

    They then count as they will once the next reading has arrived.
    """
    moved = {
        name: replace(log, t_min=np.minimum(log.t_min, origin_min))
        for name, log in (("bolus_u", record.bolus_u), ("carbs_g", record.carbs_g))
        if len(log) and log.t_min[-1] > origin_min + INSTANT_MIN
    }
    return replace(record, **moved) if moved else record  # type: ignore[arg-type]


def _points(path: Outlook, effects: Effects, now_mmol_l: float) -> Points:
    insulin = effects.bolus + effects.basal + effects.long_acting
    drift = path.glucose_mmol_l - now_mmol_l - insulin - effects.food
    table: Floats = np.vstack([HORIZONS_MIN, *path, insulin, effects.food, drift]).T
    names, rows = ForecastPoint.model_fields, (table.round(5) + 0.0).tolist()
    return tuple(ForecastPoint(**dict(zip(names, row, strict=True))) for row in rows)
