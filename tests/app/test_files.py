"""Files and sites: what is shown before it is kept, and what keeping it does."""

import json
from datetime import UTC, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest
from app.serving import NOW, TODAY, diary, table

from dosefit.app import uploads

AMBIGUOUS = "Date,Fasting,Lantus\n03/02/2026,9.1,20\n01/03/2026,9,20\n02/01/2026,8,20\n"


def days(app, home):
    record = app.clinic.record(app.person(home))
    return [f"{time:%d %b}" for time in record.clock.to_datetimes(record.meter_mmol_l.t_min)]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "is empty"),
        (bytes(range(256)) * 9, "binary file"),
        (b"PK\x03\x04 cut short", "damaged"),
        (diary().replace(",20,", ",2000,", 1), "row 2"),
        (table(Ann={}, Bea={}), "This table holds 2 people"),
    ],
)
def test_a_bad_file_is_explained_and_changes_nothing(app, content, says):
    home = app.add_person()
    before, preview = app.person(home), app.upload(f"{home}/files", content)
    assert says in (text := app.text(preview))
    assert "Keep this" not in text
    assert app.post(preview, shown="").status_code == 422
    assert (app.person(home), app.store.imports(1)) == (before, [])


def test_an_oversized_request_is_refused_by_its_stated_length(app):
    home = app.add_person()
    megabytes = (bytes(1_000_000) for _ in range(uploads.MOST_BYTES // 1_000_000 + 1))
    headers = {"origin": app.origin, "content-length": str(uploads.MOST_BYTES + 1_000_000)}
    refused = app.http.post(f"{app.root}{home}/files", content=megabytes, headers=headers)
    assert (refused.status_code, "limit of 300 MB" in refused.text) == (413, True)
    assert app.enter(home, note="x" * 200_000).status_code == 413


def test_nothing_is_kept_before_it_is_shown_and_the_original_is_kept_as_it_came(app):
    home, content = app.add_person(), b"\xef\xbb\xbf" + diary().replace("\n", "\r\n").encode()
    preview = app.upload(f"{home}/files", content, r"C:\Users\ann\diary.csv")
    assert "15 readings from 2026-03-06 to 2026-03-20" in app.text(preview)
    assert not app.store.imports(1)
    app.keep(preview)
    assert app.store.originals(1) == [("diary.csv", content)]
    assert app.get(preview).status_code == 404


def test_the_answer_on_dates_holds_for_its_own_file_alone(app):
    home = app.add_person()
    app.keep(app.upload(f"{home}/files", AMBIGUOUS), date_order="dmy")
    assert days(app, home) == ["02 Jan", "03 Feb", "01 Mar"]
    preview = app.upload(f"{home}/files", AMBIGUOUS)
    assert "Order of dates" in app.text(preview)
    assert "Keep this" not in app.text(preview)
    app.keep(preview, date_order="mdy")
    assert days(app, home) == ["02 Jan", "03 Jan", "01 Feb", "03 Feb", "01 Mar", "02 Mar"]


def test_unknown_columns_are_asked_about(app):
    home = app.add_person()
    preview = app.upload(f"{home}/files", "When;Sugar;Pen\n14.03.2026 07:00;8,4;18\n")
    assert "What the columns hold When" in app.text(preview)
    answers = {"heading": ["When", "Sugar", "Pen"], "meaning": ["time", "fasting", "long_acting_u"]}
    app.keep(preview, **answers)
    assert app.clinic.record(app.person(home)).long_acting_u.values.tolist() == [18]


def test_overlapping_files_and_typed_entries_count_nothing_twice(app):
    home = app.with_diary(diary([9.0] * 10, ends_days_ago=5))
    app.enter(home, 2, reading="9", long_acting="20")
    preview = app.upload(f"{home}/files", diary([9.0] * 10))
    assert "4 of them are new" in app.text(preview)
    app.keep(preview)
    record = app.clinic.record(app.person(home))
    assert (len(record.meter_mmol_l), record.long_acting_u.values.tolist()) == (15, [20] * 14)
    app.save(f"{home}/files/2", remove="yes")
    assert len(days(app, home)) == 11
    app.save(f"{home}/files/2")
    assert app.clinic.record(app.person(home)) == record


def test_a_file_that_names_someone_else_is_kept_only_once_that_is_confirmed(app):
    home = app.add_person("Ann Lee")
    app.keep(app.upload(f"{home}/files", diary(person="LEE ANN", ends_days_ago=20)))
    other = app.add_person("Cy")
    preview = app.upload(f"{other}/files", diary(person="Bob Smith"))
    assert "The file names “ Bob Smith ”" in app.text(preview)
    answer = app.post(preview, shown=app.field(preview, "shown")).json()
    assert (answer["message"], app.store.imports(2)) == (
        "The file names “Bob Smith”. Is that Cy?",
        [],
    )
    assert "new to Cy" in app.text(app.upload("/import", diary(person="cy")))


def test_a_file_that_contradicts_an_earlier_one_says_so_before_it_is_kept(app):
    home = app.with_diary()
    assert "20 U and 24 U" in app.text(app.upload(f"{home}/files", diary(units=24)))


def test_times_in_utc_need_a_zone_and_a_fault_in_a_file_hides_no_typed_low(app):
    home = app.add_person()
    rows = (f"{NOW - timedelta(hours=n):%Y-%m-%dT%H:%M}Z,9.{n % 7}" for n in range(12, 200))
    preview = app.upload(f"{home}/files", "\n".join(["time,glucose_mmol_l", *rows]))
    assert "where was this person" in (text := app.text(preview))
    assert "Keep this" not in text
    app.keep(preview, timezone="Europe/Berlin")
    app.enter(home, reading="9")
    details = {"name": "Ann", "diabetes_type": 2, "unit": "mmol/L"}
    refused = app.post(f"{home}/details", shown=app.field(f"{home}/details", "shown"), **details)
    assert refused.json()["message"].startswith("Time zone: the record could then not be read")
    with app.store.database.transaction():
        app.store.update_person(1, timezone="")
    app.enter(home, reading="2.5", reading_time="09:00", note="Fainted")
    assert "Dangerously low glucose. No dose." in app.checked()
    assert "Fainted" in app.text(home).partition("Notes to read")[2]


def test_a_site_is_read_and_its_token_is_not_kept(app, caplog):
    times = [NOW.replace(tzinfo=UTC) - timedelta(minutes=5 * n) for n in range(50)]
    entries = [{"type": "sgv", "sgv": 120, "date": t.timestamp() * 1000} for t in times]

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            bounds = {
                key[-4:-1].lstrip("$"): float(v) for key, v in query.items() if "[date]" in key
            }
            found = [
                entry
                for entry in entries * ("entries" in self.path)
                if bounds.get("gte", 0) <= entry["date"] <= bounds.get("lte", 1e15)
                and bounds.get("gt", 0) < entry["date"] < bounds.get("lt", 1e15)
            ]
            self.send_response(200 if query.get("token") == "app-0123456789abcdef" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

        def log_message(self, *_):
            pass

    home = app.add_person()
    with HTTPServer(("127.0.0.1", 0), Site) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{site.server_port}?token=app-0123456789abcde"
        refused = app.post(f"{home}/files", address=f"{address}0").text
        preview = app.save(f"{home}/files", address=f"{address}f")
        site.shutdown()
    assert "refused access" in refused
    assert "Time zone: where was this person?" in app.text(preview).partition("Other ways")[0]
    app.keep(preview, timezone="Europe/Berlin")
    app.enter(home, reading="6.6")
    record = app.clinic.record(app.person(home))
    assert record.clock.to_datetime(record.span_min[1]).isoformat() == f"{TODAY}T12:00:00+01:00"
    assert "0123456789" not in refused + caplog.text + app.path.read_text("latin-1")
