"""From a record to suggested settings: current settings, replay, estimate, and then the policy."""

import numpy as np

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.core.errors import DosefitError, NoAnswerError
from dosefit.core.results import refusing
from dosefit.episodes import find_episodes, summarise_causes
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.physiology.type1 import Diary, fit_type1, unexplained_food_g
from dosefit.record import Record
from dosefit.record.lows import later_low_alerts, serious_low_alerts, serious_lows
from dosefit.record.units import MIN_PER_DAY
from dosefit.settings import habits, limits, policy, search
from dosefit.settings.alerts import LAPSED_DAYS, alerts_on, doubt_message, lows_come_first, notes_on
from dosefit.settings.current import Current, current_settings
from dosefit.settings.evidence import Findings
from dosefit.settings.options import in_model_units, parse_options, with_typed_basal
from dosefit.settings.readings import Lows, Readings
from dosefit.settings.replayed import Food, Outcomes, Replays
from dosefit.settings.result import BlockReview, Delivery, SettingsResult, TherapySettings
from dosefit.settings.schedules import Block, Schedules, Setting, Typed, accepted_values, blocks_of


@refusing("settings")
@one_blas_thread()
def review_settings(
    record: Record,
    *,
    basal: Typed | None = None,
    carb_ratio: Typed | None = None,
    correction_factor: Typed | None = None,
    long_acting_dose: float | None = None,
    basal_step: float | None = None,
) -> SettingsResult:
    """Suggest basal rates or a long-acting dose, carb ratios and a correction factor.

    The options are the settings in use: a number, 24 hourly numbers, or text such as
    "00:00=1.2,06:00=0.9". The correction factor is in `record.unit` per U, and the long-acting
    dose in U a day. Those not given come from the export, or else from the person's doses.
    `basal_step` is the pump's smallest step in U/h, where its rates do not show it.
    """
    typed = parse_options(basal, carb_ratio, correction_factor, long_acting_dose, basal_step)
    try:
        return _review(record, in_model_units(typed, record.unit), basal_step)
    except DosefitError as error:
        since_min = record.span_min[1] - limits.RECENT_LOW_DAYS * MIN_PER_DAY
        serious = serious_lows(record.with_earlier or record, since_min)
        urgent = *serious_low_alerts(record, serious), *later_low_alerts(record)
        message = " ".join([*(alert.message for alert in urgent), error.message])
        raise type(error)(error.reason, message, urgent) from None


def _review(record: Record, options: Schedules, basal_step: float | None) -> SettingsResult:
    with_basal = with_typed_basal(record, options)
    fit = fit_type1(with_basal.to_learn_from())
    diary, bins = habits.recent_weeks(fit.diary)
    closed_loop = diary.is_on_closed_loop(record)
    unlogged_u = MIN_PER_DAY * fit.estimate.parameters.unlogged_insulin
    daily_u = diary.per_day(diary.insulin_u) + unlogged_u
    given = current_settings(with_basal, diary, options, closed_loop, daily_u, basal_step)
    _check_reviewable(record, diary, given)
    current = given.reviewed
    insulin = long_acting_insulin(record.long_acting_insulin)
    days_between = insulin.days_between if Setting.LONG_ACTING in given.schedules else 1
    rates = current.get(Setting.BASAL, np.empty(0))
    accepted = {
        s: accepted_values(s, record.unit, days_between, rates, basal_step) for s in Setting
    }

    blocks = [block for setting, values in current.items() for block in blocks_of(setting, values)]
    unexplained_g = unexplained_food_g(fit)
    food = Food.from_unexplained(diary, unexplained_g[bins], fit.estimate)
    replays = Replays(diary, fit.estimate, current)
    replayed = replays.of_blocks(blocks, food, closed_loop)
    best = search.best_changes(replayed, blocks)

    start_min, end_min = diary.t_min[diary.used][[0, -1]]
    lows, observed = Lows.count(record, start_min, end_min), Readings.replayed(diary, record)
    drop = replays.largest_drop_mmol_l_per_u()
    in_doubt = any(setting.is_background for setting in given.schedules.keys() - current.keys())
    findings = Findings(
        diary, current, replayed, food, lows, observed, accepted, in_doubt, daily_u, drop
    )
    evidence = list(map(findings.about, blocks, np.exp(best.change), best.chance_of_more))
    least, most = np.log([policy.allowed(e) for e in evidence]).T
    factors = np.exp(search.best_within(replayed, blocks, best, least, most))

    def schedules(by_block: list[Floats]) -> Schedules:
        changed = {setting: values.copy() for setting, values in current.items()}
        for block, values in zip(blocks, by_block, strict=True):
            changed[block.setting][block.hours] = values
        return changed

    outcomes = Outcomes(observed, replays)
    evidence, by_block = policy.suggest_all(
        evidence, factors, accepted, lambda values: outcomes.metrics(schedules(values))
    )
    reviews = tuple(map(_block_review, blocks, evidence, factors, by_block, np.exp(best.intervals)))
    suggested = schedules(by_block)
    # A first factor may be stronger than the unknown one in use.
    if Setting.CORRECTION not in given.schedules and not lows.fresh:
        used = habits.used_factors_mmol_l_per_u(diary, current.get(Setting.CARB_RATIO))
        # Where corrections follow no one rule, the fuller ones are still a bound.
        fuller = None if used is None else float(np.quantile(used, 0.25))
        first = policy.first_correction_mmol_l_per_u(
            daily_u, drop, fuller, accepted[Setting.CORRECTION]
        )
        suggested[Setting.CORRECTION] = np.full(24, first)

    found = find_episodes(
        with_basal, fit, since_min=lows.recent.sensor.t_min[0], unexplained_g=unexplained_g
    )
    # Once the logs have lapsed, no high has a known cause, and they would crowd out the rest.
    lapsed = record.clock.to_datetime(end_min + LAPSED_DAYS * MIN_PER_DAY)
    episodes = tuple(
        one for one in found if one.start < lapsed or one.excluded or one.kind == "low"
    )
    result = SettingsResult(
        source=record.source,
        delivery=_delivery(given.schedules, closed_loop),
        current=TherapySettings.from_schedules(given.schedules),
        suggested=TherapySettings.from_schedules(suggested),
        current_from=given.origins,
        blocks=reviews,
        limited_by=tuple(dict.fromkeys(name for review in reviews for name in review.limited_by)),
        start=record.clock.to_datetime(start_min),
        end=record.clock.to_datetime(end_min),
        days=diary.days,
        daily_insulin_u=daily_u,
        days_between_injections=days_between,
        low_percent_by_hour=tuple(observed.low_percent_by_hour.tolist()),
        unlogged_food_g_per_day=diary.per_day(food.unlogged_g),
        observed=observed.metrics,
        replayed=outcomes.metrics(suggested),
        replayed_days=outcomes.days(suggested),
        episodes=episodes,
    )
    alerts = alerts_on(result, record, lows, given.doubts, evidence, fit.estimate.mostly_prior)
    # A rise that passed the policy is not to be contradicted by the advice on highs.
    lows_first = lows_come_first(alerts) and all(one.advice != "more_insulin" for one in reviews)
    causes = summarise_causes(episodes, lows_first)
    update = {
        "alerts": alerts,
        "notes": (*notes_on(result), *diary.notes),
        "episode_causes": causes,
    }
    return result.model_copy(update=update).about(record)


def _check_reviewable(record: Record, diary: Diary, given: Current) -> None:
    current = given.schedules
    if not current.keys() - {Setting.CORRECTION}:
        raise NoAnswerError(
            "no_settings",
            "The record shows no basal rate, no long-acting dose and no meal with both carbs and "
            "a bolus. Log them, or give `basal` or `long_acting_dose`, and `carb_ratio`.",
        )
    if not given.reviewed:
        messages = (doubt_message(doubt, given.origins[doubt.setting]) for doubt in given.doubts)
        raise NoAnswerError("no_settings", " ".join(messages))
    if Setting.LONG_ACTING not in current:
        return
    if (
        insulin := long_acting_insulin(record.long_acting_insulin)
    ).fast_share or insulin.combined_with:
        raise NoAnswerError(
            "fixed_mixture",
            f"The insulin {insulin.name} is a fixed mixture, so its dose changes more than the "
            "background insulin. This review is for a pump, or for separate long-acting and "
            "mealtime insulins. See `dosefit dose`.",
        )
    if not diary.bolus_u.any():
        raise NoAnswerError(
            "basal_only",
            "The record has long-acting injections but no bolus. Log the mealtime insulin, or, if "
            "there is none, use `dosefit dose`, which titrates basal insulin alone.",
        )


def _block_review(
    block: Block, e: policy.Evidence, factor: float, suggested: Floats, interval: Floats
) -> BlockReview:
    setting, current = block.setting, e.current.mean()
    more = np.sign(suggested.mean() - current) * (1 if setting.is_background else -1)
    low, high = sorted(setting.scaled(current, interval))
    return BlockReview(
        **block._asdict(),
        advice="keep" if not more else "more_insulin" if more > 0 else "less_insulin",
        current=current,
        suggested=suggested.mean(),
        estimate=setting.scaled(current, e.best_factor),
        interval=(low, high),
        chance_of_more=e.chance_of_more,
        limited_by=policy.limited_by(e, factor),
        glucose_mmol_l=e.observed_mmol_l,
        low_percent=e.observed_low_percent,
        boluses=e.boluses,
    )


def _delivery(current: Schedules, closed_loop: bool) -> Delivery:
    if Setting.BASAL in current:
        return "closed_loop" if closed_loop else "pump"
    return "pen" if Setting.LONG_ACTING in current else "unknown"
