"""Whole studies, and what their reports give away."""

import csv
import json
import zipfile
from pathlib import Path

import pytest

from dosefit import read, read_people, summary_frame
from dosefit.readers.inspection import inspect_record
from dosefit.report.privacy import label

HEADER = "time,meter_mmol_l,long_acting_u\n"


def diary(mmol_l, dose_u, person=""):
    return "".join(f"{person}2025-03-0{day} 07:00,{mmol_l},{dose_u}\n" for day in range(1, 8))


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = diary(9, 18, "A,") + diary(7, -1, "Jane Doe,") + diary(6, 30, "=B2,")
    Path("study.csv").write_text(f"Name,{HEADER}{rows}")


def printed(run, key):
    return [json.loads(line).get(key) for line in run.out.splitlines()]


def test_a_study_gives_each_person_one_table_and_one_report(dosefit):
    run = dosefit("inspect", "study.csv", "--summary", "all.csv", "--report", "all.html")
    assert run.status == 2
    everyone = [" ".join(line.split()) for line in run.out.partition("Everyone\n")[2].splitlines()]
    assert everyone[1:] == [
        "1 study.csv#A Read 7 7 0 9.0 mmol/L",
        "2 study.csv#Jane Doe No answer",
        "3 study.csv#=B2 Read 7 7 0 6.0 mmol/L",
    ]
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert [(row["long_acting_u"], row["reason"]) for row in rows] == [
        ("126.0", ""),
        ("", "impossible_value"),
        ("210.0", ""),
    ]
    page = Path("all.html").read_text().partition("</main>")[0]
    assert ("Person A" in page, "Record 2" in page, "Jane" in page) == (True, True, False)
    assert dosefit("inspect", "study.csv", "--person", "a", "--summary", "all.csv").status == 0


def test_dose_needs_to_be_told_that_a_table_is_a_study(dosefit):
    run = dosefit("dose", "study.csv", "--json")
    assert (run.status, printed(run, "reason")) == (2, ["several_people"])
    assert "3 people" in run.err
    assert "--study" in run.err
    sources = printed(dosefit("dose", "study.csv", "--study", "--json"), "source")
    assert sources == ["study.csv#A", "study.csv#Jane Doe", "study.csv#=B2"]


def test_convert_takes_one_chosen_person(dosefit):
    assert "--person" in dosefit("convert", "study.csv", "--out", "one.csv").err
    assert dosefit("convert", "study.csv", "--person", "C", "--out", "one.csv").status == 2
    assert not Path("one.csv").exists()
    assert dosefit("convert", "study.csv", "--person", "A", "--out", "one.csv").status == 0
    assert read("one.csv").long_acting_u.values.tolist() == [18] * 7


def test_python_gives_the_same_period_and_summary():
    Path("study.csv").write_text(f"id,{HEADER}{diary(9, 18, '1,')}{diary(6, 30, '2,')}")
    frame = summary_frame(map(inspect_record, read_people("study.csv", last="2d")))
    assert frame["long_acting_u"].tolist() == [36, 60]
    Path("one.csv").write_text(HEADER + diary(9, 18))
    assert len(read("one.csv", since="2025-03-02", until="2025-03-04").meter_mmol_l) == 3


@pytest.mark.parametrize("dose_u", [18, -1], ids=["read", "refused"])
@pytest.mark.parametrize(
    "path",
    ["Jane Doe/Roe_SN7654321.csv", "Jane Doe", "./Jane Doe/", "Jane.zip", "Jane", "Doe/x.csv"],
)
def test_no_name_or_serial_number_from_a_path_reaches_the_report(dosefit, path, dose_u):
    for folder in map(Path, ("Jane Doe", "Jane")):
        folder.mkdir()
        (folder / "Roe_SN7654321.csv").write_text(HEADER + diary(9, dose_u))
        (folder / "Letter to Dr Roe.txt").write_text("Dear doctor")
    with zipfile.ZipFile("Jane.zip", "w") as archive:
        archive.write("Jane Doe/Roe_SN7654321.csv")
    dosefit("inspect", path, "--report", "r.html")
    page = Path("r.html").read_text().partition("</main>")[0]
    assert [word for word in ("Jane", "Doe", "Roe", "7654321") if word in page] == []
    dosefit("inspect", path, "--report", "r.html", "--show-names")
    assert f"<h2>{path}</h2>" in Path("r.html").read_text()


def test_a_file_of_the_working_folder_is_not_named_in_the_report(dosefit):
    Path("Jane Roe.csv").write_text(HEADER + diary(9, "abc"))
    assert "Jane Roe.csv" in dosefit("inspect", ".", "--report", "r.html").err
    assert "Roe" not in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("home/jane/p12.csv", "p12.csv"),
        ("Subject_003", "Subject_003"),
        ("study.csv#ABC-001", "Person ABC-001"),
        ("study.csv#Jane2", "Record 4"),
        ("p12_123456.csv", "Record 4"),
        ("jd.csv", "Record 4"),
        ("Jane#A", "Record 4"),
        ("https://jane.example/p1", "Record 4"),
    ],
)
def test_only_a_plain_code_is_shown(source, shown):
    assert label(source, 4) == shown


def test_the_summary_spells_out_a_terminal_escape_in_an_id(dosefit):
    rows = diary(9, 18, "A\x1b[2J,") + diary(6, 30, "B,")
    Path("study.csv").write_text(f"id,{HEADER}{rows}")
    dosefit("inspect", "study.csv", "--summary", "all.csv")
    assert r"study.csv#A\x1b[2J," in Path("all.csv").read_text()
