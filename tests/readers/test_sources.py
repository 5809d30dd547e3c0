import io
import random
import sqlite3
import zipfile
from contextlib import closing

import pytest
from openpyxl import Workbook
from readers import made_up

from dosefit import read
from dosefit.readers import source_name, sources
from dosefit.readers.frames import table_text
from dosefit.readers.options import Options
from dosefit.readers.reading import read_documents


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty_file"),
        (random.Random(1).randbytes(5000), "unreadable_file"),
        ("time,glucose\n".encode("utf-16"), "unreadable_file"),
        (b"PK\x03\x04 cut short", "unreadable_file"),
        (b"\xd0\xcf\x11\xe0 cut short", "unreadable_file"),
        (b'[{"sgv": 100, "da', "unreadable_file"),
        (b'[{"a":' * 100_000, "unreadable_file"),
        (b"Dear diary,\n", "unknown_format"),
    ],
    ids=range(8),
)
def test_files_that_hold_no_data(tmp_path, refusal, content, reason):
    (tmp_path / "data.csv").write_bytes(content)
    assert refusal(read, tmp_path / "data.csv").reason == reason


def test_a_missing_file(tmp_path, refusal):
    assert refusal(read, tmp_path / "absent.csv").reason == "unreadable_file"


def test_a_skipped_file_is_counted_but_not_named(tmp_path):
    made_up.plain(made_up.person(0.1), tmp_path)
    (tmp_path / "pens.txt").write_text("Monday: 12 units")
    (tmp_path / ".hidden.csv").write_text("x")
    assert read(tmp_path).notes == ("Files or sheets skipped, being in no known format: 1.",)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_FILES"])
@pytest.mark.parametrize("write", [made_up.plain, made_up.glooko])
def test_limits(tmp_path, refusal, monkeypatch, limit, write):
    write(made_up.person(), tmp_path)
    monkeypatch.setattr(sources, limit, {"MAX_BYTES": 8000, "MAX_ROWS": 100, "MAX_FILES": 0}[limit])
    assert refusal(read, tmp_path).reason == "too_large"


def test_a_zip_that_swells_is_not_unpacked(tmp_path, refusal):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(51_000_000))
    assert refusal(read, tmp_path / "a.zip").reason == "too_large"


def test_a_far_off_cell_allocates_nothing(tmp_path, refusal):
    book = Workbook()
    book.active["A1"], book.active["XFD1048576"] = "time", 1
    book.save(tmp_path / "a.xlsx")
    assert refusal(read, tmp_path / "a.xlsx").reason == "too_large"


def test_a_span_of_decades_is_refused(sheet, refusal):
    assert (
        refusal(sheet, "time,glucose", "1994-05-14 10:00,5", "2024-05-14 10:05,6").reason
        == "too_large"
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example?token=s3cret",
        "https://a.example?days=3&token=s3@cret",
        "https://s3cret@a.example",
        "https://me:s3cret@a.example#top",
        "https:/a.example?TOKEN=s3cret",
    ],
)
def test_a_source_name_has_no_secret(url):
    assert source_name(url) == "https://a.example"


def test_files_in_memory_give_the_record_of_their_folder(tmp_path):
    steps = made_up.person(0.2)
    paths = made_up.tandem(steps, tmp_path), made_up.clarity(steps, tmp_path)
    found = sources.documents_in((path.name, path.read_bytes()) for path in paths)
    record = read_documents(found, Options(), "upload")
    assert record == read(tmp_path)
    assert made_up.NAME not in str([document.name for document in found])
    again = sources.documents_in([("table.csv", table_text(record).encode())])
    assert read_documents(again, Options(), "upload") == record


def test_two_workbooks_of_one_name_are_both_read():
    files = []
    for day in (14, 15):
        book, stream = Workbook(), io.BytesIO()
        book.active.title = "CGM"
        book.active.append(["Zulu Time", "Value", "Units"])
        book.active.append([f"2024-05-{day}T10:00:00Z", 7, "mmol/L"])
        book.save(stream)
        files.append(("TidepoolExport.xlsx", stream.getvalue()))
    assert len(read_documents(sources.documents_in(files), Options(), "upload").glucose_mmol_l) == 2


@pytest.mark.parametrize("name", ["export.sqlite", "export.zip"])
def test_xdrips_database_is_refused_as_one_but_hinders_no_other_file(tmp_path, refusal, name):
    with closing(sqlite3.connect(tmp_path / "export.sqlite")) as database:
        database.execute("CREATE TABLE Treatments AS SELECT 4 AS insulin, '2024-05-14' AS day")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(tmp_path / "export.sqlite", "export.sqlite")
    assert "Export CSV (SiDiary format)" in refusal(read, tmp_path / name).message
    made_up.xdrip(made_up.person(0.1), tmp_path)
    assert read(tmp_path).format == "xdrip"


def test_a_zip_of_reports_is_not_called_empty(tmp_path, refusal):
    path = made_up.zipped(tmp_path / "reports.zip", {"report.pdf": ["%PDF"]})
    assert "holds no CSV" in refusal(read, path).message
