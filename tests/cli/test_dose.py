import json
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/type2-pump.csv"


def test_the_answer_comes_with_its_interval_plan_and_limits(dosefit):
    run = dosefit("dose", EXAMPLE, "--units", "mg/dL")
    assert run.status == 0
    for words in ("Next injection", "90 % interval", "104 mg/dL", "From day", "Not for type 1"):
        assert words in run.out


def test_each_person_gets_a_line_in_order_and_the_highest_status_wins(dosefit, tmp_path):
    no_insulin = tmp_path / "sensor.csv"
    no_insulin.write_text("time,glucose_mmol_l\n2026-01-01 07:00,8\n2026-01-01 07:05,8.1\n")
    run = dosefit("dose", tmp_path / "absent.csv", EXAMPLE, no_insulin, "--json")
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert [line["status"] for line in lines] == ["refused", "estimated", "refused"]
    assert lines[2]["reason"] == "unknown_basal"
    assert run.status == 3
    assert dosefit("dose", tmp_path / "absent.csv", EXAMPLE).status == 2


def test_a_target_may_be_in_either_unit(dosefit):
    first, second = (
        json.loads(dosefit("dose", EXAMPLE, "--json", "--target", target).out)
        for target in (7, 7 * 18.016)
    )
    assert first["estimate_u_per_day"] == pytest.approx(second["estimate_u_per_day"])


def test_a_report_never_replaces_an_input(dosefit, tmp_path):
    record = tmp_path / "record.csv"
    record.write_bytes(EXAMPLE.read_bytes())
    run = dosefit("dose", record, "--report", record)
    assert (run.status, record.read_bytes()) == (2, EXAMPLE.read_bytes())


def test_a_file_name_cannot_drive_the_terminal(dosefit, tmp_path):
    record = tmp_path / "a\x1b[2Jb.csv"
    record.write_bytes(EXAMPLE.read_bytes())
    assert "\\x1b[2J" in dosefit("dose", record).out
