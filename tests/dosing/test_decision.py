"""A clinician's own dose never opens the way to more than they or the policy allowed."""

import pytest
from app.serving import TODAY, diary
from hypothesis import given
from hypothesis import strategies as st

from dosefit import estimate_dose, read
from dosefit.dosing.decision import with_doses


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
