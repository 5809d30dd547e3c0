import json
import tomllib

import pytest
from pydantic import ValidationError

from dosefit.dosing.titration.table import Sheet, TitrationTable

CLINICS = """
time_of_day = 07:30:00
rows = [{ above_mmol_l = 7, change_u = 2 }, { below_mmol_l = 4.4, change_u = -2 }]
"""


def test_a_clinics_table_gets_safe_defaults_and_survives_json():
    sheet = Sheet(valid_days=28, tables=[TitrationTable.model_validate(tomllib.loads(CLINICS))])
    assert json.loads(sheet.model_dump_json())["tables"] == [
        {
            "time_of_day": "07:30",
            "insulin": None,
            "pen_step_u": None,
            "start_u": None,
            "most_u": None,
            "reading": "fasting",
            "readings": 3,
            "every_days": 7,
            "rows": [{"above_mmol_l": 7, "change_u": 2}, {"below_mmol_l": 4.4, "change_u": -2}],
            "hold_below_mmol_l": 4.4,
            "cut_share": 0.15,
            "pause_days": 7,
        }
    ]
    assert Sheet.model_validate_json(sheet.model_dump_json()) == sheet


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"every_day": 3}, "every_day"),
        ({"every_days": True}, "every_days"),
        ({"time_of_day": "25:00"}, "no time of day"),
        ({"start_u": 20, "most_u": 10}, "above most_u"),
        ({"cut_share": 0}, "cut_share"),
        ({"cut_share": 15}, "cut_share"),
        ({"hold_below_mmol_l": 3}, "hold_below_mmol_l"),
        ({"rows": [{"change_u": 2}]}, "one of"),
        ({"rows": [{"above_mmol_l": 7, "below_mmol_l": 9, "change_u": 0}]}, "one of"),
        ({"rows": [{"above_mmol_l": 130, "change_u": 2}]}, "above_mmol_l"),
        ({"rows": [{"above_mmol_l": 4, "change_u": 2}]}, "lead to lows"),
        ({"rows": [{"above_mmol_l": 7, "change_u": -2}]}, "cannot lower"),
        ({"rows": [{"below_mmol_l": 4, "change_u": 2}]}, "cannot raise"),
        ({"rows": [{"above_mmol_l": 7, "change_u": u} for u in (2, 4)]}, "one threshold"),
    ],
)
def test_a_table_that_is_mistyped_or_unsafe_is_refused(change, complaint):
    with pytest.raises(ValidationError, match=complaint):
        TitrationTable.model_validate(tomllib.loads(CLINICS) | change)
