"""Diaries with several slips, written as people write them and read by the readers."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError, Record, estimate_dose, read

TODAY = datetime(2026, 5, 20)
HOURS = {1: ([22], [7.5], [19]), 2: ([7.5, 18], [8, 22], [8, 20])}
SLIPS = {
    "missed": lambda t, u, rng: [],
    "late": lambda t, u, rng: [(t + timedelta(hours=rng.uniform(2, 10)), u)],
    "am and pm": lambda t, u, rng: [(t + timedelta(hours=12 if t.hour < 12 else -12), u)],
    "entered twice": lambda t, u, rng: [(t, u), (t + timedelta(minutes=rng.uniform(1, 90)), u)],
    "wrong day": lambda t, u, rng: [(t - timedelta(days=1, minutes=3), u)],
    "doubled": lambda t, u, rng: [(t, 2 * u)],
    "digits swapped": lambda t, u, rng: [(t, int(str(u)[::-1]))],
    "digit dropped": lambda t, u, rng: [(t, int(rng.choice(list(str(u)))))],
    "digit added": lambda t, u, rng: [(t, min(10 * u, 280))],
    "next key": lambda t, u, rng: [(t, u + int(rng.choice([-10, -3, -1, 1, 3, 10])))],
    "extra": lambda t, u, rng: [(t, u), (t - timedelta(hours=rng.uniform(3, 11)), u // 2)],
}


def slipped_diary(rng, injections, slips):
    """The record and its true doses. The slips lie in the last week."""
    days, hours = int(rng.integers(8, 30)), HOURS[injections][rng.integers(3)]
    doses_u = [int(units) for units in rng.integers(12, 60, injections)]
    rows = [
        [(TODAY - timedelta(days=day, hours=-hour - rng.uniform(-0.5, 0.5)), units)]
        for day in range(days, 0, -1)
        for hour, units in zip(hours, doses_u, strict=True)
    ]
    for back in rng.choice(7 * injections, slips, replace=False):
        rows[-1 - back] = SLIPS[rng.choice(list(SLIPS))](*rows[-1 - back][0], rng)
    level = rng.uniform(6, 13)
    sticks = [
        {
            "time": TODAY - timedelta(days=day, hours=-hour),
            "meter_mmol_l": level + rng.normal(0, 0.5),
        }
        for day in range(days + 1)
        for hour in (7, 17)[: 1 + bool(day)]
    ]
    given = [{"time": t.replace(microsecond=0), "long_acting_u": u} for row in rows for t, u in row]
    insulin = rng.choice(["nph", "glargine", "degludec", "detemir"])
    return Record.from_frame(pd.DataFrame(sticks + given), long_acting=str(insulin)), doses_u


@pytest.mark.parametrize("injections", [1, 2])
@pytest.mark.parametrize("slips", [2, 3])
def test_several_slips_cost_a_step_at_most_and_lose_no_injection(injections, slips):
    rng, count, refused = np.random.default_rng([injections, slips]), 250, 0
    for _ in range(count):
        record, doses_u = slipped_diary(rng, injections, slips)
        result = estimate_dose(record, today=TODAY)
        if result.status == "refused":
            assert result.reason == "unclear_regimen"
            refused += 1
            continue
        usual_u = sum(doses_u)
        assert 0.75 * usual_u <= result.start_u_per_day <= usual_u + min(max(4, usual_u / 5), 8)
        assert len(result.injections) == injections
    assert refused <= count / 10


WORDS = st.text(max_size=30) | st.lists(
    st.sampled_from(
        [
            *[
                "hypo",
                "no",
                "not",
                "taken",
                "after",
                "breakfast",
                "2.8",
                "54",
                "60",
                "U",
                "at",
                "3am",
                "(",
                ")",
                "低血糖",
                "x",
            ]
        ]
    ),
    min_size=1,
    max_size=4,
).map(" ".join)


@settings(max_examples=200)
@given(st.sampled_from([5.0, 6.3, 11.0, 3.4]), st.integers(1, 5), st.integers(1, 3), WORDS)
def test_adding_text_to_a_recent_row_never_raises_the_dose(
    tmp_path_factory, last, back, cell, text
):
    rows = [[f"2026-05-{day:02}", f"{9 + day % 3}.4", "30", ""] for day in range(1, 21)]
    rows[-back][1] = str(last)
    path = tmp_path_factory.getbasetemp() / "worded.csv"

    def answer():
        pd.DataFrame(rows, columns=["Date", "Fasting", "Lantus", "Notes"]).to_csv(path, index=False)
        return estimate_dose(read(path), today=TODAY)

    plain = answer()
    rows[-back][cell] += f" {text}"
    try:
        worded = answer()
    except InputError:
        return
    assert (worded.start_u_per_day or 0) <= plain.start_u_per_day
