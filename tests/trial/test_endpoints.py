"""HbA1c, confirmed lows, the sensor's metrics, and sample sizes."""

import numpy as np
import pytest
from scipy import stats

from dosefit import InputError, run_trial
from dosefit.record.metrics import cgm_metrics
from dosefit.trial import load_scenario
from dosefit.trial.outcomes import intervals
from dosefit.trial.outcomes.measures import Glycation
from dosefit.trial.outcomes.power import sample_size
from dosefit.trial.setup.conduct import Power


def test_hba1c_goes_half_way_in_35_days_and_ends_on_the_adag_line():
    before = Glycation(np.array([212 / 18.016]), np.array([9.0]))  # ADAG: 9 % is 212 mg/dL
    after = [before.after(np.full((1, days), 154 / 18.016))[0] for days in (1, 35, 365)]
    np.testing.assert_allclose(after, [8.96, 8.0, 7.0], atol=0.02)


@pytest.fixture(scope="module")
def overdosed():
    table = {"rows": [{"above": 1, "change_u": 0}], "start_u": 120}
    settings = {"weeks": 4, "outcomes.cgm_weeks": [2, 3], "adherence.missed_readings": 0}
    settings["arms"] = [{"strategy": "table", "options": table, "inject_at": "22:00"}]
    result = run_trial("insulin-naive", people=16, settings=settings, keep_records=range(16))
    return result.people_frame(), list(result.records["table"].values())


def test_confirmed_lows_are_those_in_the_meters_log(overdosed):
    people, records = overdosed
    counts, nights = [], []
    for record in records:
        t_min = record.meter_mmol_l.t_min[record.meter_mmol_l.values < 3]
        fasting = t_min % 1440 == 420
        repeats = (abs(t_min[:, None] - 2 - t_min[fasting]) <= 60).any(axis=1) & ~fasting
        counts.append((~repeats).sum())
        nights.append((t_min[~repeats] % 1440 < 360).sum())
    assert 0 < sum(nights) < sum(counts)
    np.testing.assert_allclose(people.confirmed_lows_per_year * 28 / 365.25, counts)
    np.testing.assert_allclose(people.confirmed_night_lows_per_year * 28 / 365.25, nights)
    assert people.true_lows_per_year.sum() > people.confirmed_lows_per_year.sum()


def test_the_sensors_metrics_are_those_of_the_chosen_weeks(overdosed):
    people, records = overdosed
    first_min = records[0].span_min[0] + 7 * 1440
    metrics = [
        cgm_metrics(r.sensor_mmol_l().between(first_min, first_min + 20_160)) for r in records
    ]
    in_range = [m.in_range_percent for m in metrics]
    np.testing.assert_allclose(people.cgm_percent_in_range, in_range, atol=1.5)


@pytest.mark.parametrize(
    ("population", "hba1c_miss"),  # HbA1c is not fitted, and is too low in both
    [("insulin-naive", 0.5), ("insulin-naive-hovorka", 0.7)],
)
def test_the_calibration_still_gives_begin_once_long(population, hba1c_miss):
    """If this fails after a change to the simulator, run scripts/calibrate_trial.py."""
    begin = load_scenario("begin-once-long").model_dump(include={"weeks", "arms", "outcomes"})
    arms = run_trial(population, people=128, settings=begin).arms
    reported = {
        "last_fasting_mmol_l": pytest.approx(6.15, abs=0.3),
        "last_hba1c_percent": pytest.approx(7.05, abs=hba1c_miss),
        "final_dose_u": pytest.approx(57, rel=0.15),
        "confirmed_lows_per_year": pytest.approx(2.1, abs=1.25),  # half to twice 1.7
        "fasting_cv_percent": pytest.approx(15, abs=1.5),
    }
    assert {name: np.mean([arm.means[name].value for arm in arms]) for name in reported} == reported


def test_the_calibrated_populations_differ_only_in_their_body_and_its_fitted_values():
    fitted = {
        "description": True,
        "cohort": {"body", "typical", "weight_power"},
        "disturbances": {"drift_sd"},
        "physiology": {"felt_awake", "felt_asleep"},
        "adherence": {"no_rise_below_mmol_l"},
    }
    igi, hovorka = map(load_scenario, ("insulin-naive", "insulin-naive-hovorka"))
    assert igi.model_dump(exclude=fitted) == hovorka.model_dump(exclude=fitted)


def second_and_first_arm(scenario, people):
    first, second = run_trial(scenario, people=people).arms
    return {name: (second.means[name].value, mean.value) for name, mean in first.means.items()}


def test_glargine_in_the_morning_does_as_well_as_in_standl_2006():
    means = second_and_first_arm("standl-2006", 128)
    assert 1 < np.divide(*means["final_dose_u"]) <= 1.16
    assert 0 < np.subtract(*means["last_fasting_mmol_l"]) <= 0.5


def test_nph_reaches_glargines_hba1c_with_more_lows_as_in_treat_to_target():
    means = second_and_first_arm("treat-to-target-2003", 128)
    assert np.subtract(*means["last_hba1c_percent"]) == pytest.approx(0.01, abs=0.13)
    assert np.divide(*means["confirmed_lows_per_year"]) > 1


def needed(values, reference, **wanted):
    power = Power(**wanted)
    return sample_size(power, "", {power.outcome: values}, {power.outcome: reference})


NORMAL = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)


@pytest.mark.parametrize(
    ("difference", "wanted", "per_arm"),
    [
        (-0.5, {"power": 0.8}, 64),  # the t test's textbook sizes
        (-0.2, {}, 527),
        (0.1, {"margin": 0.3}, 527),
        (-0.2, {"dropout": 0.5}, 1053),
        (-0.2, {"sd": 0.4, "power": 0.8}, 64),
        (0.5, {"outcome": "cgm_percent_in_range", "power": 0.8}, 64),
        (0.2, {}, None),
        (0.4, {"margin": 0.3}, None),
    ],
)
def test_sample_sizes_for_means(difference, wanted, per_arm):
    assert needed(7 + NORMAL + difference, 7 + NORMAL, **wanted).per_arm == per_arm


def test_real_trials_of_that_size_have_the_power_for_a_rate_ratio():
    rng = np.random.default_rng(1)
    frailty = rng.gamma(0.8, 1 / 0.8, 20_000)
    ours, first = (rng.poisson(rate * frailty).astype(float) for rate in (1.4, 2.0))
    size = needed(ours, first, outcome="confirmed_lows_per_year", power=0.8)
    a, b = (rng.choice(counts, (2000, size.per_arm)) for counts in (ours, first))
    assert size.effect.low < 0.7 < size.effect.high and size.fewest < size.per_arm < size.most
    assert (stats.ttest_ind(a, b, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    ("ours", "first", "margin"), [(0.7, 0.7, 0.1), (0.97, 0.95, 0.05), (0.6, 0.4, None)]
)
def test_real_trials_of_that_size_have_the_power_for_shares(ours, first, margin):
    pair = (np.arange(4000) < share * 4000 for share in (ours, first))
    n = needed(*pair, outcome="in_target", margin=margin, power=0.8).per_arm
    a, b = np.random.default_rng(1).binomial(n, (ours, first), (1000, 2)).T
    # Newcombe's interval for the difference, from Wilson's for each share.
    low = np.array([stats.binomtest(k, n).proportion_ci(method="wilson").low for k in range(n + 1)])
    least = (a - b) / n - np.hypot(a / n - low[a], 1 - low[n - b] - b / n)
    assert (least > -(margin or 0)).mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(("outcome", "holds"), [("in_target", True), ("below_3_9", False)])
def test_shares_of_0_or_1_need_enough_people_to_rule_the_margin_out(outcome, holds):
    everyone = np.full(500, holds)
    n = needed(everyone, everyone, outcome=outcome, margin=0.1).per_arm
    assert 0.9**n < 0.025 < 0.9 ** (n / 2)
    n = needed(everyone, ~everyone, outcome=outcome).per_arm
    assert stats.fisher_exact([[n, 0], [0, n]]).pvalue < 0.05


def test_a_shares_margin_in_percent_is_refused():
    with pytest.raises(InputError, match="under 1"):
        run_trial("titration", settings={"power": {"outcome": "hba1c_below_7", "margin": 10}})


def test_a_rate_ratios_interval_holds_the_truth_and_no_events_give_none():
    rng = np.random.default_rng(1)
    pairs = rng.poisson(rng.gamma(1, 1, (400, 1, 200)) * [[3], [2]]).astype(float)
    ratios = [intervals.ratio(*pair) for pair in pairs]
    assert np.mean([r.low < 1.5 < r.high for r in ratios]) == pytest.approx(0.95, abs=0.03)
    assert needed(np.zeros(9), np.ones(9), outcome="true_lows_per_year").per_arm is None
