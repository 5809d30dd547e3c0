"""Each rule and limit on both sides of its edge. The numbers are written out on purpose."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit.record import GlucoseUnit, Series
from dosefit.record.metrics import cgm_metrics
from dosefit.settings import policy
from dosefit.settings.schedules import Setting, accepted_values, possible_u_per_h

BASAL, LONG_ACTING, RATIO, CORRECTION = Setting
USUAL = {BASAL: 1.0, LONG_ACTING: 20.0, RATIO: 8.0, CORRECTION: 4.0}
ACCEPTED = {
    setting: accepted_values(setting, GlucoseUnit.MMOL_L, 1, np.ones(1)) for setting in Setting
}
FINE = np.arange(1, 20_000) / 100


def evidence(setting=BASAL, current=None, **changes):
    """By default, clear evidence for a tenth more insulin, with nothing against it."""
    clear = policy.Evidence(
        setting=setting,
        current=np.array([current or USUAL[setting]]),
        best_factor=1.1,
        chance_of_more=0.99,
        low_percent=0,
        overall_low_percent=0,
        serious_low=False,
        dip_share=0,
        treated_share=0,
        glucose_mmol_l=9,
        boluses=None if setting.is_background else 14,
        use=1,
        daily_u=40,
        drop_mmol_l_per_u=1,
    )
    return replace(clear, **changes)


def suggested(e, accepted=FINE):
    return policy.suggest(e, e.best_factor, accepted)[0]


def outcome(low_percent=0, gri=30, **others):
    flat = cgm_metrics(Series(np.arange(3.0), np.full(3, 6.0)))
    return replace(flat, low_percent=low_percent, gri=gri, **others)


def limited_by(e):
    return policy.limited_by(e, e.best_factor)


EDGES = [
    ("lows_follow", Setting, "low_percent", 4.0, 4.1),
    ("frequent_lows", Setting, "overall_low_percent", 4.0, 4.1),
    ("earlier_lows", Setting, "earlier_low_percent", 4.0, 4.1),
    ("serious_low", Setting, "serious_low", False, True),
    ("serious_low", Setting, "fresh_low", False, True),
    ("near_lows", [BASAL], "dip_share", 0.5, 0.51),
    ("treated_lows", [BASAL], "treated_share", 0.25, 0.26),
    ("in_range", [BASAL, LONG_ACTING], "glucose_mmol_l", 6.35, 6.3),
    ("in_range", [BASAL, LONG_ACTING], "glucose_mmol_l", 6.35, None),
    ("in_range", [RATIO, CORRECTION], "glucose_mmol_l", 5.55, 5.5),
    ("few_boluses", [RATIO, CORRECTION], "boluses", 5, 4),
    ("ratio_not_followed", [RATIO], "use", 0.85, 0.84),
    ("weak_evidence", Setting, "chance_of_more", 0.85, 0.84),
    ("doubtful_basal", [RATIO, CORRECTION], "background_in_doubt", False, True),
]


@pytest.mark.parametrize(
    ("rule", "setting", "field", "allows", "forbids"),
    [(rule, setting, *edge) for rule, settings, *edge in EDGES for setting in settings],
)
def test_a_rule_stops_a_rise_and_is_named(rule, setting, field, allows, forbids):
    free, held = (evidence(setting, **{field: value}) for value in (allows, forbids))
    assert suggested(free) == pytest.approx(setting.scaled(USUAL[setting], 1.1), abs=0.01)
    assert (suggested(held), limited_by(held)) == (USUAL[setting], (rule,))
    assert limited_by(free) == ()
    cut = replace(held, best_factor=0.9, chance_of_more=0)
    assert suggested(cut) == pytest.approx(setting.scaled(USUAL[setting], 0.9), abs=0.01)


def test_high_readings_that_food_explains_are_not_called_in_range():
    e = evidence(glucose_mmol_l=4.3, observed_mmol_l=9.1)
    assert (suggested(e), limited_by(e)) == (1, ("explained_highs",))


def test_the_rules_for_basal_leave_the_ratios_alone():
    assert suggested(evidence(RATIO, dip_share=1, treated_share=1, glucose_mmol_l=6)) < 8


def test_less_insulin_needs_evidence_too():
    assert suggested(evidence(best_factor=0.9, chance_of_more=0.195)) == 0.9
    assert suggested(evidence(best_factor=0.9, chance_of_more=0.205)) == 1


@pytest.mark.parametrize(
    ("setting", "least", "most"),
    [(BASAL, 0.8, 1.2), (LONG_ACTING, 16, 24), (RATIO, 9.6, 6.67), (CORRECTION, 4.8, 3.34)],
)
def test_a_change_is_at_most_a_fifth(setting, least, most):
    less, more = (
        evidence(setting, best_factor=0.3, chance_of_more=0),
        evidence(setting, best_factor=3),
    )
    assert (suggested(less), suggested(more)) == (least, most)
    assert limited_by(less) == limited_by(more) == ("largest_change",)


def test_a_rule_is_not_named_if_the_other_settings_left_less_to_do():
    assert policy.limited_by(evidence(best_factor=1.5), 1.1) == ()


def test_a_small_change_is_not_made_and_rounding_does_not_make_one():
    assert [suggested(evidence(best_factor=f)) for f in (1.039, 1.041)] == [1, 1.04]
    assert suggested(evidence(RATIO, 3, best_factor=1.045), ACCEPTED[RATIO]) == 3


def test_a_large_injection_rises_by_at_most_8_u():
    e = evidence(LONG_ACTING, 80, best_factor=1.2)
    assert (suggested(e), limited_by(e)) == (88, ("largest_injection_rise",))
    assert suggested(evidence(BASAL, 60, best_factor=1.2)) == 72


def test_the_correction_factor_is_not_lowered_past_the_daily_insulin_or_the_drop():
    by_daily_u = evidence(CORRECTION, 2.5, best_factor=1.2)
    assert (suggested(by_daily_u), limited_by(by_daily_u)) == (2.25, ("correction_floor",))
    assert suggested(evidence(CORRECTION, 2.0, best_factor=1.2)) == 2
    assert suggested(evidence(CORRECTION, best_factor=1.2, drop_mmol_l_per_u=3.6)) == 3.6


@pytest.mark.parametrize(("drop", "raised_to"), [(4.4, 4.4), (9, 4.8)])
def test_a_correction_factor_that_overshoots_is_raised_whatever_the_evidence(drop, raised_to):
    assert suggested(evidence(CORRECTION, drop_mmol_l_per_u=drop)) == raised_to


@pytest.mark.parametrize(
    ("daily_u", "drop", "used", "first"),
    [(50, 1, None, 2.2), (50, 3.01, 2, 3.1), (50, 3, 4, 4), (2, 1, None, 30)],
)
def test_a_first_correction_factor_is_the_most_cautious_of_three(daily_u, drop, used, first):
    assert policy.first_correction_mmol_l_per_u(daily_u, drop, used, ACCEPTED[CORRECTION]) == first


@pytest.mark.parametrize(
    ("now_percent", "percent_per_step", "basal"),
    [
        (0.5, 0.5, 1.2),
        (0.55, 0.5, 1.1),
        (2, 0.25, 1.2),
        (2, 0.255, 1.1),
        (3.5, 0.25, 1.1),
        (3.5, 0.3, 1),
    ],
)
def test_rises_shrink_until_their_replay_has_few_lows(now_percent, percent_per_step, basal):
    both = evidence(best_factor=1.2), evidence(RATIO, best_factor=0.9, chance_of_more=0)
    limited, values = policy.suggest_all(
        both,
        np.array([1.2, 0.9]),
        ACCEPTED,
        lambda v: outcome(now_percent + percent_per_step * round((v[0][0] - 1) / 0.05)),
    )
    assert np.ravel(values).tolist() == [basal, 8.9]
    assert limited_by(limited[0]) == ("replayed_lows",) * (basal < 1.2)


@pytest.mark.parametrize(
    ("lows", "risks", "fresh_low", "dose_u"),
    [
        ((2.8, 1, 0), (30, 30, 30), False, 16),
        ((2.8, 1, 0), (30, 30, 30.1), False, 18),
        ((4.0, 1, 0), (30, 30.1, 35), False, 20),
        ((4.1, 1, 0), (30, 30.1, 35), False, 18),
        ((6.0, 5, 3), (30, 30.1, 35), False, 16),
        ((6.0, 6, 6), (30, 30.1, 35), False, 20),
        ((2.8, 1, 0), (30, 30.1, 35), True, 18),
    ],
)
def test_a_cut_raises_the_risk_only_as_far_as_the_lows_need(lows, risks, fresh_low, dose_u):
    """The lows and risks are those at 20, 18 and 16 U."""
    e = evidence(
        LONG_ACTING, best_factor=0.8, chance_of_more=0, fresh_low=fresh_low, serious_low=True
    )
    replays = dict(zip((20, 18, 16), map(outcome, lows, risks), strict=True))
    limited, values = policy.suggest_all([e], [0.8], ACCEPTED, lambda v: replays[v[0][0]])
    assert values[0][0] == dose_u
    assert limited_by(limited[0]) == ("replayed_risk",) * (dose_u > 16)


@pytest.mark.parametrize(("very_low_percent", "dose_u"), [(1, 20), (1.1, 18)])
def test_time_under_3_has_a_goal_too(very_low_percent, dose_u):
    def replay(values):
        cut_u = 20 - values[0][0]
        return outcome(2, 30 + cut_u, very_low_percent=very_low_percent - cut_u / 10)

    e = evidence(LONG_ACTING, best_factor=0.8, chance_of_more=0)
    assert policy.suggest_all([e], [0.8], ACCEPTED, replay)[1][0][0] == dose_u


@pytest.mark.parametrize("capped", [False, True])
def test_only_the_change_that_raises_the_risk_is_dropped_even_if_a_rule_forced_it(capped):
    def replay(values):
        risk = 30 - 5 * values[0][0] + 4 * values[1][0]
        return outcome(gri=100, hbgi=risk) if capped else outcome(gri=risk)

    both = evidence(), evidence(CORRECTION, drop_mmol_l_per_u=9)
    assert suggested(both[1]) == 4.8
    assert np.ravel(policy.suggest_all(both, [1.1, 1.1], ACCEPTED, replay)[1]).tolist() == [1.1, 4]


@given(st.lists(st.tuples(st.floats(0.7, 1.3), st.floats(-9, 9), st.floats(0, 9)), max_size=5))
def test_with_few_lows_the_rounded_advice_never_raises_the_risk(blocks):
    def replay(values):
        changes = np.ravel(values) - 1
        return outcome(2 + changes @ lows, 30 + changes @ risks + 20 * changes.sum() ** 2)

    factors, risks, lows = np.reshape(blocks, (-1, 3)).T
    every = [evidence(best_factor=f, chance_of_more=float(f > 1)) for f in factors]
    after = replay(policy.suggest_all(every, factors, ACCEPTED, replay)[1])
    assert after.gri <= 30
    assert after.low_percent <= 3


@pytest.mark.parametrize(
    ("in_use", "step", "lowest"),
    [
        ([0.4, 0.9], None, [0.1, 0.15]),
        ([0, 0.05], None, [0.05, 0.1]),
        ([0.325], None, [0.1, 0.125]),
        ([0.33], None, [0.1, 0.11]),
        ([0.333], None, [0.1, 0.125]),
        ([0.3], 0.025, [0.1, 0.125]),
        ([0.3], 0.1, [0.1, 0.2]),
    ],
)
def test_a_pump_s_step_and_least_rate_are_those_that_its_rates_show(in_use, step, lowest):
    rates = possible_u_per_h(np.array(in_use), step)
    assert rates[:2].tolist() == lowest
    assert rates[rates > 0.5] * 20 == pytest.approx((rates[rates > 0.5] * 20).round())
    assert rates[rates > 10][0] == 10.1


@given(
    setting=st.sampled_from(Setting),
    scales=st.lists(st.floats(0.1, 5), min_size=1, max_size=4),
    factor=st.floats(0.3, 3),
    chance=st.sampled_from([0, 0.5, 1]),
    low_percent=st.sampled_from([0, 10]),
)
def test_any_suggestion_is_within_a_fifth_and_can_be_entered(
    setting, scales, factor, chance, low_percent
):
    e = evidence(setting, best_factor=factor, chance_of_more=chance, low_percent=low_percent)
    e = replace(e, current=USUAL[setting] * np.array(scales))
    new = policy.suggest(e, factor, ACCEPTED[setting])
    insulin = setting.scaled(1, new / e.current)
    assert abs(np.r_[new / e.current, insulin] - 1).max() <= 0.2 + 1e-6
    assert np.isin(new[new != e.current], ACCEPTED[setting]).all()
    assert insulin.max() <= 1 or (chance == 1 and not low_percent and factor > 1)


@pytest.mark.parametrize(
    ("setting", "unit", "days", "scale", "neighbours"),
    [
        (BASAL, GlucoseUnit.MMOL_L, 1, 1, [0.45, 0.5, 0.55]),
        (RATIO, GlucoseUnit.MMOL_L, 1, 1, [9.9, 10, 11]),
        (LONG_ACTING, GlucoseUnit.MMOL_L, 1, 1, [9.5, 10, 11]),
        (LONG_ACTING, GlucoseUnit.MMOL_L, 7, 7, [130, 140, 150]),
        (CORRECTION, GlucoseUnit.MMOL_L, 1, 1, [2.4, 2.5, 2.6]),
        (CORRECTION, GlucoseUnit.MG_DL, 1, GlucoseUnit.MG_DL.per_mmol_l, [44, 45, 46]),
    ],
)
def test_the_steps_of_devices(setting, unit, days, scale, neighbours):
    values = (scale * accepted_values(setting, unit, days, np.ones(1))).round(6).tolist()
    first = values.index(neighbours[0])
    assert values[first : first + 3] == neighbours
