"""Diaries with several slips, and with added words."""

import csv

import numpy as np
import pytest
from dosing.cases import (
    TODAY,
    at,
    series,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError, Record, read
from dosefit.dosing import Prescription
from dosefit.dosing.estimate import advice_for

HOURS = {1: ([22], [7.5], [19]), 2: ([7.5, 18], [8, 22], [8, 20])}
SLIPS = {
    "missed": lambda t, u, rng: [],
    "late": lambda t, u, rng: [(t + 60 * rng.uniform(2, 10), u)],
    "am and pm": lambda t, u, rng: [(t + (720 if t % 1440 < 720 else -720), u)],
    "entered twice": lambda t, u, rng: [(t, u), (t + rng.uniform(1, 90), u)],
    "wrong day": lambda t, u, rng: [(t - 1443, u)],
    "doubled": lambda t, u, rng: [(t, 2 * u)],
    "digits swapped": lambda t, u, rng: [(t, int(str(u)[::-1]))],
    "digit dropped": lambda t, u, rng: [(t, int(rng.choice(list(str(u)))))],
    "digit added": lambda t, u, rng: [(t, min(10 * u, 280))],
    "next key": lambda t, u, rng: [(t, u + int(rng.choice([-10, -3, -1, 1, 3, 10])))],
    "extra": lambda t, u, rng: [(t, u), (t - 60 * rng.uniform(3, 11), u // 2)],
}


def slipped_diary(rng, injections, slips):
    """The record and its true doses. The slips lie in the last week."""
    days, hours = int(rng.integers(8, 30)), HOURS[injections][rng.integers(3)]
    doses_u = [int(units) for units in rng.integers(12, 60, injections)]
    rows = [
        [(at(day, hour + rng.uniform(-0.5, 0.5)), units)]
        for day in range(days, 0, -1)
        for hour, units in zip(hours, doses_u, strict=True)
    ]
    for back in rng.choice(7 * injections, slips, replace=False):
        rows[-1 - back] = SLIPS[rng.choice(list(SLIPS))](*rows[-1 - back][0], rng)
    level = rng.uniform(6, 13)
    sticks = [
        (at(day, hour), level + rng.normal(0, 0.5))
        for day in range(days + 1)
        for hour in (7, 17)[: 1 + bool(day)]
    ]
    record = Record(
        meter_mmol_l=series(sticks),
        long_acting_u=series(entry for row in rows for entry in row),
        long_acting_insulin=str(rng.choice(["nph", "glargine", "degludec", "detemir"])),
    )
    return record, doses_u


@pytest.mark.parametrize("injections", [1, 2])
@pytest.mark.parametrize("slips", [2, 3])
def test_several_slips_cost_a_step_at_most_and_lose_no_injection(injections, slips):
    rng, count, refused = np.random.default_rng([injections, slips]), 250, 0
    for _ in range(count):
        record, doses_u = slipped_diary(rng, injections, slips)
        if not (advice := advice_for(record, Prescription(), TODAY)):
            refused += 1
            continue
        next_u, usual_u = advice.next_u, sum(doses_u)
        assert 0.75 * usual_u <= sum(next_u) <= usual_u + min(max(4, usual_u / 5), 8)
        assert np.count_nonzero(next_u) == injections
    assert refused <= count / 10


_WORDS = "hypo no not taken after breakfast 2.8 54 60 U at 3am ( ) 低血糖 x"
WORDS = st.text(st.characters(codec="utf-8"), max_size=30) | st.lists(
    st.sampled_from(_WORDS.split()), min_size=1, max_size=4
).map(" ".join)


@settings(max_examples=150)
@given(st.sampled_from([5.0, 6.3, 11.0, 3.4]), st.integers(1, 5), st.integers(1, 3), WORDS)
def test_adding_text_to_a_recent_row_never_raises_the_dose(
    tmp_path_factory, last, back, cell, text
):
    rows = [[f"2026-05-{day:02}", f"{9 + day % 3}.4", "30", ""] for day in range(8, 28)]
    rows[-back][1] = str(last)
    path = tmp_path_factory.getbasetemp() / "worded.csv"

    def next_u():
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["Date", "Fasting", "Lantus", "Notes"], *rows])
        advice = advice_for(read(path), Prescription(), TODAY)
        return advice and advice.next_u

    (plain_u,) = next_u()
    rows[-back][cell] += f" {text}"
    try:
        worded_u = next_u()
    except InputError:
        return
    assert sum(worded_u or ()) <= plain_u
