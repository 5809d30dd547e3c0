"""A clinician's own dose never opens the way to more than they or the policy allowed."""

from datetime import timedelta

import pytest
from app.serving import TODAY, diary
from hypothesis import given
from hypothesis import strategies as st

from dosefit import estimate_dose, read
from dosefit.dosing import Prescription
from dosefit.dosing.decision import is_within, with_doses


@pytest.fixture(scope="module")
def advice(tmp_path_factory):
    path = tmp_path_factory.mktemp("decision") / "diary.csv"
    path.write_text(diary([13.0, 14.0] * 8, 40))
    return estimate_dose(read(path), today=TODAY)


@given(dose_u=st.integers(1, 80), may_rise=st.booleans())
def test_a_changed_sheet_stays_within_the_advised_one(advice, dose_u, may_rise):
    advised, table = advice.sheet.tables[0], with_doses(advice, [dose_u], may_rise).sheet.tables[0]
    assert type(table).model_validate(table.model_dump()).start_u == dose_u
    assert table.most_u <= max(dose_u, advised.most_u * may_rise)
    assert table.most_u - dose_u <= advised.most_u - advised.start_u
    assert max(row.change_u for row in table.rows) <= dose_u * (table.most_u > dose_u)
    assert [r for r in table.rows if r.below_mmol_l] == [r for r in advised.rows if r.below_mmol_l]


def test_the_advised_dose_changes_nothing_and_none_has_no_sheet(advice):
    assert with_doses(advice, [advice.start_u_per_day]) == advice
    stopped = with_doses(advice, [0])
    assert (stopped.sheet, stopped.injections, stopped.start_u_per_day) == (None, (), 0)


def test_each_of_two_injections_is_within_its_own_table(tmp_path):
    """The evening dose rises to what the morning one has been from the first day."""

    def on_day(last, evening_u):
        rows = ["time,meter_mmol_l,long_acting_u,long_acting_name"]
        for n in range(-14, last):
            day = TODAY + timedelta(n)
            rows += [f"{day}T07:30,,16,NPH", f"{day}T22:00,,{evening_u(n)},NPH"]
            rows += [f"{day + timedelta(1)}T07:00,{10 + n % 3 / 2},,"]
        (tmp_path / "diary.csv").write_text("\n".join(rows))
        return estimate_dose(read(tmp_path / "diary.csv"), today=TODAY + timedelta(last))

    earlier = on_day(0, lambda n: 12)
    start_u = earlier.sheet.tables[1].start_u
    assert start_u < 16
    assert is_within(on_day(14, lambda n: 12 if n < 0 else start_u if n < 6 else 16), earlier)
    assert not is_within(on_day(14, lambda n: 12 if n < 0 else 16), earlier)


def test_the_dose_in_a_table_is_not_taken_for_that_of_another_insulin(tmp_path):
    rows = (f"Ann,{TODAY - timedelta(n)},9.{n},Awiqli,22:00=90" for n in range(10))
    (tmp_path / "t.csv").write_text(
        "\n".join(["Patient,Date,Fasting,Insulin type,Current dose", *rows])
    )
    told = Prescription(insulin="Lantus")
    result = estimate_dose(read(tmp_path / "t.csv"), prescription=told, today=TODAY)
    assert (result.reason, result.start_u_per_day) == ("unclear_regimen", None)
