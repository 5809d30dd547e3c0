import json

import pytest

from dosefit import InputError, load_result, load_results, read
from dosefit.core.results import Refusal
from dosefit.readers.inspection import inspect_record

REFUSAL = Refusal(source="a.csv", reason="empty_file", message="Export it again.")


def test_the_lines_of_several_people_reopen_in_order(dosefit, tmp_path):
    (diary := tmp_path / "diary.csv").write_text("time,glucose_mmol_l\n2024-05-14 10:00,5\n")
    (saved := tmp_path / "saved.json").write_text(dosefit("inspect", "absent", diary, "--json").out)
    refusal, inspection = load_results(saved)
    assert (refusal.reason, inspection) == ("unreadable_file", inspect_record(read(diary)))
    with pytest.raises(InputError, match=r"2 results\. Use dosefit\.load_results"):
        load_result(saved)


def test_indented_json_with_a_byte_order_mark_reopens(tmp_path):
    (tmp_path / "saved").write_text(REFUSAL.model_dump_json(indent=2), encoding="utf-8-sig")
    assert load_result(tmp_path / "saved") == REFUSAL


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (REFUSAL.model_dump_json()[:-9], "not whole JSON"),
        ("[" * 100_000, "not whole JSON"),
        ("3", "no result"),
        ('{"format_version": 1, "source": "a"}', "no result"),
        (json.dumps(REFUSAL.model_dump() | {"format_version": 99}), "Upgrade dosefit"),
        (json.dumps(REFUSAL.model_dump() | {"reason": None}), "reason: Input should be"),
    ],
    ids=range(7),
)
def test_other_files_get_a_message_with_the_cause(text, cause, tmp_path):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_result(tmp_path / "saved")
