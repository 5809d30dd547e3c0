"""Who may use the app, and what it lets out."""

import logging
import re
from pathlib import Path

import httpx
import pytest
from app.serving import diary

from dosefit.app.clinic import Clinic
from dosefit.app.pages.page import WORDS
from dosefit.core.options import FLAGS

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7*7}} `since`"


def stranger(app, path, method="GET", **options):
    return httpx.request(method, app.origin + path, trust_env=False, **options)


@pytest.mark.parametrize("path", ["/", "/people/1", "/people/1/export", "/static/app.js", "/docs"])
def test_nothing_is_given_without_the_key(app, path):
    app.with_diary()
    for wrong in ({}, {"params": {"key": "é" * 43}}, {"headers": {"cookie": "dosefit_key=x"}}):
        for root in ("", app.root):
            response = stranger(app, root + path, **wrong)
            assert response.status_code == 403
            assert "Ann" not in response.text
            assert app.root not in response.text


def test_the_key_becomes_a_cookie_that_scripts_and_other_ports_do_not_get(app):
    response = httpx.get(app.address, trust_env=False)
    cookie = response.headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=strict" in cookie
    assert f"path={app.root.lower()};" in cookie
    assert len(app.root) > 12
    assert "key" not in response.headers["location"].removeprefix(app.root)


def test_another_host_name_is_turned_away_even_with_the_key(app):
    for address in (app.address, f"{app.root}/"):
        assert app.http.get(address, headers={"host": "clinic.example"}).status_code == 400


@pytest.mark.parametrize("origin", [None, "null", "http://clinic.example", "http://127.0.0.1:1"])
def test_a_change_from_another_origin_is_refused(app, origin):
    fields = {"form_id": "x", "name": "Ann", "diabetes_type": 2, "unit": "mmol/L"}
    headers = {"origin": origin} if origin else {}
    assert app.http.post(f"{app.root}/people/new", data=fields, headers=headers).status_code == 403
    assert not app.store.people()


@pytest.mark.parametrize("path", ["/", "/nowhere", "/people/9", f"/people/{10**30}"])
def test_every_answer_has_the_policy_and_is_not_cached(app, path):
    response = app.get(path)
    assert response.status_code == (200 if path == "/" else 404)
    policy = dict(p.split(" ", 1) for p in response.headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["script-src"]) == ("'none'", "'self'")
    assert policy["frame-ancestors"] == "'none'"
    assert response.headers["cache-control"] == "no-store"


def test_names_and_notes_stay_text(app):
    home = app.add_person(HOSTILE)
    app.keep(app.upload(f"{home}/files", diary(), f"{HOSTILE}.csv"))
    app.enter(home, note=HOSTILE)
    assert app.text(home).count(HOSTILE) == 2  # the heading, and the note to read
    app.decide(home, clinician=HOSTILE)
    app.checked()
    tabs = "", "/diary", "/diary/1", "/files", "/details", "/decisions/1"
    for path in ("/", *(home + tab for tab in tabs)):
        assert "<img src=x" not in app.get(path).text
        assert HOSTILE in app.text(path)
    assert "<img src=x" not in app.get("/", search=HOSTILE, show=HOSTILE).text


def test_a_fault_is_logged_without_its_words(app, monkeypatch, caplog):
    home = app.with_diary()

    def fail(self, person):
        raise ValueError(person.name)

    monkeypatch.setattr(Clinic, "visit", fail)
    with caplog.at_level(logging.ERROR):
        assert app.get(home).status_code == 500
        assert "failed to check this person" in app.checked()
    assert "ValueError" in caplog.text
    assert "Ann" not in caplog.text


def test_a_page_has_words_for_every_option_and_command_that_a_message_names():
    assert FLAGS.keys() <= WORDS.keys()
    assert not re.search("--|_", " ".join(WORDS.values()))
    source = Path(__file__).parents[2] / "src" / "dosefit"
    texts = (path.read_text() for path in source.rglob("*.py"))
    lines = (line for text in texts for line in text.splitlines() if '"""' not in line)
    named = {name for line in lines for name in re.findall(r'".*`(dosefit \w+)`', line)}
    assert named
    assert named <= WORDS.keys()
