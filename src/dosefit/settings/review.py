"""From a record to suggested settings: current settings, replay, estimate, and then the policy."""

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.physiology.type1 import Diary, fit_type1, infer_unexplained
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY
from dosefit.replay.closed_loop import is_closed_loop
from dosefit.settings import policy, search
from dosefit.settings.current import current_settings, in_model_units, parse_options, with_basal
from dosefit.settings.evidence import after_doses_mmol_l, doses_of, fasting_mmol_l, use_of
from dosefit.settings.food import Food
from dosefit.settings.lows import Lows
from dosefit.settings.notes import notes_on
from dosefit.settings.outcome import replayed_outcome
from dosefit.settings.period import recent_weeks
from dosefit.settings.replayed import Replays
from dosefit.settings.result import BlockReview, Delivery, SettingsResult, TherapySettings
from dosefit.settings.schedules import Block, Schedules, Setting, Typed, blocks_of


def review_settings(
    record: Record,
    *,
    basal: Typed | None = None,
    carb_ratio: Typed | None = None,
    correction_factor: Typed | None = None,
    long_acting_dose: float | None = None,
) -> SettingsResult:
    """Suggest basal rates or a long-acting dose, carb ratios and a correction factor.

    The options are the settings in use: a number, 24 hourly numbers, or text such as
    "00:00=1.2,06:00=0.9". The correction factor is in `record.unit` per U, and the long-acting
    dose in U a day. Those not given come from the export, or else from the person's doses.
    """
    typed = parse_options(basal, carb_ratio, correction_factor, long_acting_dose)
    options = in_model_units(typed, record.unit)
    fit = fit_type1(with_basal(record, options))
    diary, bins = recent_weeks(fit.diary)
    closed_loop = is_closed_loop(record, diary)
    unlogged_u = MIN_PER_DAY * fit.estimate.parameters.unlogged_insulin
    daily_u = diary.per_day(diary.insulin_u) + unlogged_u
    current, origins = current_settings(record, diary, options, closed_loop, daily_u)
    if not current.keys() - {Setting.CORRECTION}:
        raise NoAnswerError(
            "no_settings",
            "The record shows no basal rate, no long-acting dose and no meal with both carbs and "
            "a bolus. Log them, or give --basal or --long-acting-dose, and --carb-ratio.",
        )

    blocks = [block for setting in current for block in blocks_of(setting)]
    food = Food.sort(diary, infer_unexplained(fit).food_g[bins], fit.estimate)
    replays = Replays(diary, fit.estimate, current)
    replayed = replays.of_blocks(blocks, food, closed_loop)
    best = search.best_changes(replayed, blocks)

    lows = Lows.count(record, diary.t_min[diary.used][0])
    drop = replays.largest_drop_mmol_l_per_u()
    evidence = [
        policy.Evidence(
            setting=block.setting,
            current=current[block.setting][block.hours],
            best_factor=float(np.exp(change)),
            chance_of_more=float(chance),
            low_percent=lows.worst_hour_percent(block)
            if block.setting.is_background
            else lows.after_percent(diary.t_min[doses_of(diary, block)]),
            overall_low_percent=lows.overall_percent,
            glucose_mmol_l=fasting_mmol_l(replayed, block)
            if block.setting.is_background
            else after_doses_mmol_l(diary, block),
            use=use_of(diary, block, current),
            daily_u=daily_u,
            drop_mmol_l_per_u=drop,
        )
        for block, change, chance in zip(blocks, best.change, best.chance_of_more, strict=True)
    ]
    least, most = np.log([policy.allowed(e) for e in evidence]).T
    factors = np.exp(search.best_within(replayed, blocks, best, least, most))
    first_correction = policy.first_correction_mmol_l_per_u(daily_u, drop, record.unit)
    suggested = {Setting.CORRECTION: first_correction} | {s: v.copy() for s, v in current.items()}
    reviews = []
    for block, e, factor, ends in zip(blocks, evidence, factors, best.intervals, strict=True):
        suggested[block.setting][block.hours] = values = policy.suggest(e, factor, record.unit)
        reviews.append(_block_review(block, e, values, np.exp(ends), diary))

    weekly = (
        Setting.LONG_ACTING in current and long_acting_insulin(record.long_acting_insulin).weekly
    )
    start_min, end_min = diary.t_min[diary.used][[0, -1]]
    observed, outcome, days = replayed_outcome(
        diary, replays.change_mmol_l(suggested), record.clock
    )
    result = SettingsResult(
        source=record.source,
        delivery=_delivery(current, closed_loop),
        current=TherapySettings.from_schedules(current),
        suggested=TherapySettings.from_schedules(suggested),
        current_from=origins,
        blocks=tuple(reviews),
        limited_by=tuple(dict.fromkeys(name for review in reviews for name in review.limited_by)),
        start=record.clock.to_datetime(start_min),
        end=record.clock.to_datetime(end_min),
        days=diary.days,
        daily_insulin_u=daily_u,
        days_between_injections=7 if weekly else 1,
        low_percent_by_hour=tuple(lows.percent_by_hour.tolist()),
        unlogged_food_g_per_day=diary.per_day(food.unlogged_g),
        observed=observed,
        replayed=outcome,
        replayed_days=days,
        notes=diary.notes,
    )
    return result.model_copy(update={"notes": notes_on(result)}).about(record)


def _block_review(
    block: Block, e: policy.Evidence, suggested: Floats, factors: Floats, diary: Diary
) -> BlockReview:
    setting, current = block.setting, e.current.mean()
    more = np.sign(suggested.mean() - current) * (1 if setting.is_background else -1)
    low, high = sorted(setting.scaled(current, factors))
    return BlockReview(
        **block._asdict(),
        advice="keep" if not more else "more_insulin" if more > 0 else "less_insulin",
        current=current,
        suggested=suggested.mean(),
        estimate=setting.scaled(current, e.best_factor),
        interval=(low, high),
        chance_of_more=e.chance_of_more,
        limited_by=policy.limited_by(e),
        glucose_mmol_l=e.glucose_mmol_l,
        low_percent=e.low_percent,
        doses=None if setting.is_background else doses_of(diary, block).sum(),
    )


def _delivery(current: Schedules, closed_loop: bool) -> Delivery:
    if Setting.BASAL in current:
        return "closed_loop" if closed_loop else "pump"
    return "pen" if Setting.LONG_ACTING in current else "unknown"
