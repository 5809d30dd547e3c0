"""Nothing that was saved is lost, and nothing is saved twice or over another's change."""

import io
import json
import shlex
import sqlite3
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import httpx
import pytest
from app.serving import TODAY, Client, Served, diary, entry_fields, table

from dosefit import InputError
from dosefit.app import database
from dosefit.app.database import Database

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It uses Linux's limits and /proc")


@contextmanager
def started(path):
    """The command itself, in a process of its own."""
    command = [sys.executable, "-m", "dosefit", "app", "--data", path, "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--today", str(TODAY)], **pipes) as process:
        try:
            yield process, Client(process.stdout.readline().strip())
        finally:
            process.kill()


def contents(path):
    with sqlite3.connect(path) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(file.iterdump())


@on_linux
def test_the_command_listens_on_loopback_logs_nothing_and_keeps_a_private_file(tmp_path):
    with started(path := tmp_path / "new" / "a.sqlite") as (process, app):
        port = f":{int(app.origin.rpartition(':')[2]):04X}"
        with open("/proc/net/tcp") as sockets:  # noqa: PTH123
            bound = [row[1] for row in map(str.split, sockets) if row[3] == "0A" and port in row[1]]
        assert bound == [f"0100007F{port}"]
        app.enter(app.add_person("Zebedee"), note="Quokka")
        app.get("/", search="Zebedee")
        process.terminate()
        out, err = process.communicate(timeout=60)
    assert app.address.startswith("http://127.0.0.1:")
    assert (out, err.count("\n")) == ("", 1)
    assert str(path) in err
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@on_linux
def test_a_kill_during_an_import_and_a_full_disk_lose_nothing(tmp_path):
    import resource

    path, many = tmp_path / "a.sqlite", table(**{f"P{n}": {} for n in range(400)})
    with started(path) as (process, app), ThreadPoolExecutor() as pool:
        home = app.with_diary()
        app.enter(home, reading="9.9")
        before, preview = contents(path), app.upload("/import", many)
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (path.stat().st_size, unlimited))
        refused = app.post(preview, shown=app.field(preview, "shown"), diabetes_type=2)
        assert refused.status_code == 507
        assert "Nothing was saved" in refused.json()["message"]
        assert contents(path) == before
        assert "9.9 mmol/L" in app.text(f"{home}/diary")

        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        saving = pool.submit(app.keep, preview, diabetes_type=2)
        while not (tmp_path / "a.sqlite-journal").exists():
            assert not saving.done()
            time.sleep(0.0005)
        process.kill()
        with suppress(httpx.TransportError):
            saving.result()
    with Served(path) as app:
        assert len(app.store.people()) in (1, 401)
        assert set(before) - {line for line in before if "sqlite_sequence" in line} <= set(
            contents(path)
        )
        app.keep(app.upload("/import", many), diabetes_type=2)
        assert len(app.store.people()) == 401


def test_a_form_that_is_sent_twice_is_saved_once(app):
    home = app.with_diary()
    decision = {"form_id": "a", "shown": app.field(home, "shown")}
    with ThreadPoolExecutor() as pool:
        for send in (
            lambda _: app.decide(home, **decision),
            lambda _: app.enter(home, form_id="a", reading="9"),
        ):
            assert [answer.status_code for answer in pool.map(send, range(4))] == [200] * 4
    assert len(app.store.entries(1)) == len(app.store.decisions(1)) == 1
    app.enter(home, form_id="a", reading="9.5")  # the same page with other words, after Back
    assert len(app.store.entries(1)) == 2


def test_the_second_of_two_tabs_overwrites_nothing(app):
    home, type1 = app.with_diary(), app.add_person("Bea", 1)
    app.enter(home, reading="9")
    details = {"shown": app.field(f"{home}/details", "shown"), "diabetes_type": 2, "unit": "mmol/L"}
    for path, shown, name, first, second in (
        (f"{home}/prescription", {"prescription": 0}, "weight", "80", "90"),
        (f"{home}/diary/1", entry_fields(), "reading", "8", "10"),
        (f"{home}/details", details, "name", "Anna", "Anne"),
        (
            f"{type1}/settings",
            {"shown": app.field(f"{type1}/settings", "shown")},
            "basal",
            "1",
            "2",
        ),
    ):
        app.save(path, **shown, **{name: first})
        before, refused = contents(app.path), app.post(path, **shown, **{name: second})
        assert refused.status_code == 409
        assert "another tab" in refused.json()["message"]
        assert contents(app.path) == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda app, home: app.enter(home, reading="2.9", reading_time="03:00"),
        lambda app, home: app.prescribe(home, weight="70"),
        lambda app, home: app.save(f"{home}/files/1", remove="yes"),
        lambda app, home: app.decide(home),
        lambda app, home: setattr(app, "now", app.now + timedelta(1)),
    ],
)
def test_advice_from_before_an_edit_or_from_yesterday_cannot_be_accepted(app, edit):
    home = app.with_diary()
    shown = app.field(home, "shown")
    edit(app, home)
    before = contents(app.path)
    assert app.decide(home, shown=shown).status_code == 409
    assert contents(app.path) == before


def test_a_deleted_person_leaves_no_trace_in_the_file(app):
    people = table(Zebedee={"mornings": [13.7] * 9}, Other={})
    app.keep(app.upload("/import", people), diabetes_type=2)
    app.enter("/people/1", note="Quokka")
    app.decide("/people/1", clinician="Wombat")
    assert b"Quokka" in app.path.read_bytes()
    assert app.post("/people/1/delete", name="Other").status_code == 422
    app.save("/people/1/delete", name="zebedee")
    assert not [
        w for w in (b"Zebedee", b"Quokka", b"Wombat", b"13.7") if w in app.path.read_bytes()
    ]
    assert [path.name for path in app.path.parent.iterdir()] == [app.path.name]
    assert app.visit("/people/2").advice.usual_u_per_day == 20


def test_an_export_gives_the_command_the_same_advice(app, dosefit, tmp_path, monkeypatch):
    people = table(Ann={"ends_days_ago": 3}, Bea={"units": 77})
    app.keep(app.upload("/import", people), diabetes_type=2)
    home = "/people/1"
    app.keep(app.upload(f"{home}/files", own := diary(ends_days_ago=1), "no suffix"))
    app.enter(home, 1, long_acting="20", note="=1+1, a walk")
    app.enter(home, reading="10,2")
    app.save(f"{home}/notes", shown=app.field(home, "shown"))
    app.prescribe(home, weight="200", weight_unit="lb", target="6.5")
    app.decide(home, "no_sheet")
    with zipfile.ZipFile(io.BytesIO(app.get(f"{home}/export").content)) as archive:
        texts = [archive.read(name).decode() for name in archive.namelist()]
        archive.extractall(folder := tmp_path / "export")
    assert own in texts
    assert not any("Bea" in text for text in texts)
    monkeypatch.chdir(folder)
    command = (folder / "README.md").read_text().partition("    dosefit ")[2].splitlines()[0]
    answer = json.loads(dosefit(*shlex.split(command), "--json", "--today", TODAY).out)
    advice = app.visit(home).advice
    assert answer | {"source": ""} == advice.model_dump(mode="json") | {"source": ""}
    assert (advice.weight_kg, advice.target_mmol_l) == (90.7, 6.5)
    assert advice.start_u_per_day > 20
    assert json.loads((folder / "decisions.jsonl").read_text())["advice"]["kind"] == "dose"


def test_an_earlier_file_is_migrated_whole_or_not_at_all(app, monkeypatch):
    home, known = app.with_diary(), database.MIGRATIONS
    before, added = contents(app.path), "ALTER TABLE imports ADD COLUMN later"
    monkeypatch.setattr(database, "MIGRATIONS", (*known, f"{added}; SELECT no_such_thing"))
    with pytest.raises(InputError):
        Database(app.path)
    assert contents(app.path) == before
    monkeypatch.setattr(database, "MIGRATIONS", (*known, added))
    assert Database(app.path).rows("PRAGMA user_version")[0][0] == len(known) + 1
    assert "15 readings" in app.text(f"{home}/files")
    monkeypatch.undo()
    with pytest.raises(InputError, match="Upgrade dosefit"):
        Database(app.path)


def test_another_file_is_left_as_it_is(tmp_path, dosefit):
    (tmp_path / "diary.csv").write_text(diary())
    with sqlite3.connect(tmp_path / "other.db") as other:
        other.execute("CREATE TABLE people (name)")
    for path in tmp_path.iterdir():
        before = path.read_bytes(), path.stat().st_mode
        run = dosefit("app", "--data", path, "--no-browser")
        assert (run.status, "Name another file" in run.err) == (2, True)
        assert (path.read_bytes(), path.stat().st_mode) == before
