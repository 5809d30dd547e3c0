"""The Nightscout client, against a local server that behaves as the real API does."""

import hashlib
import json
import logging
import random
import sys
import threading
from datetime import UTC, datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import made_up

from dosefit import read
from dosefit.readers.nightscout import site
from dosefit.readers.nightscout.site import TREATMENTS, IncompleteError, all_pages

TOKEN = "reader-0123456789abcdef"


class Nightscout(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        secret = hashlib.sha1(TOKEN.encode()).hexdigest()
        if server.failures:
            return self.answer(*server.failures.pop(0))
        if query.get("token") != TOKEN and self.headers.get("api-secret") != secret:
            return self.answer(401, f"bad token in {self.path}")
        name = url.path.removeprefix("/api/v1/").removesuffix(".json")
        items = server.collections[name]
        if field := {"entries": "date", "treatments": "created_at"}.get(name):
            kind = float if field == "date" else str  # times are compared as text
            low, high = (query.get(f"find[{field}][${side}]") for side in ("gte", "lte"))
            items = [i for i in items if low and i[field] >= kind(low)]  # else: the last 4 days
            items = [i for i in items if not high or i[field] <= kind(high)]
            items = [i for i in items if query.get("find[eventType]") in (None, i.get("eventType"))]
            items.sort(key=lambda item: item[field], reverse=not server.oldest_first)
            items = server.collections[name] if server.ignores_filters else items
        return self.answer(200, json.dumps(items[: min(int(query.get("count", 10)), 50)]))

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(site, "RETRY_WAITS_S", (0, 0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Nightscout) as running:
        running.failures, running.steps = [], made_up.person(1)
        running.oldest_first = running.ignores_filters = False
        running.collections = made_up.nightscout_collections(running.steps)
        for items in running.collections.values():
            for number, item in enumerate(items):
                item["_id"] = number + 1
        running.address = f"http://127.0.0.1:{running.server_port}"
        running.url = f"{running.address}/?token={TOKEN}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_pages_give_the_same_record_as_files(server, tmp_path, caplog):
    server.failures += [(503, ""), (429, ""), (200, '[{"sgv": 1')]
    with caplog.at_level(logging.DEBUG):
        record = read(server.url)
    assert record == read(made_up.nightscout(server.steps, tmp_path))
    assert TOKEN not in record.source + caplog.text


def test_local_offsets_and_a_page_of_equal_times_lose_nothing(server, tmp_path):
    treatments = server.collections["treatments"]
    for item in treatments:
        moment = datetime.fromisoformat(item["created_at"])
        item["created_at"] = moment.astimezone(server.steps[0].local.tzinfo).isoformat()
    noon = "2024-05-13T12:02:00.000Z"
    treatments += [
        {"_id": -i, "eventType": "Sensor Start", "created_at": noon} for i in range(1, 80)
    ]
    assert read(server.url) == read(made_up.nightscout(server.steps, tmp_path))


def test_recent_days_keep_the_switch_in_force(server, inspected):
    long_ago = datetime(2024, 1, 1, tzinfo=UTC).isoformat()
    switch = {"eventType": "Profile Switch", "profile": "Main", "percentage": 150}
    server.collections["treatments"] = [switch | {"created_at": long_ago}]
    result = inspected(f"{server.url}&days=0.5")
    assert (result.readings, result.basal_u) == (145, 18)


def test_the_api_secret_can_stand_before_the_host(server):
    assert len(read(server.address.replace("//", f"//{TOKEN}@")).glucose_mmol_l) == 289


@pytest.mark.parametrize(
    ("failures", "token", "reason"),
    [
        ([], "wrong-token", "access_denied"),
        ([(500, TOKEN)] * 4, TOKEN, "site_unreachable"),
        ([(302, "")], TOKEN, "site_unreachable"),
        ([(200, "<html>")], TOKEN, "site_unreachable"),
        ([], f"{TOKEN}&days=many", "bad_option"),
    ],
)
def test_refusals_never_show_the_token(server, dosefit, failures, token, reason):
    server.failures += failures
    run = dosefit("inspect", f"{server.address}?token={token}", "--json")
    assert (run.status, json.loads(run.out)["reason"]) == (2, reason)
    assert token[:11] not in run.out + run.err


@pytest.mark.parametrize("oldest_first", [False, True])
@pytest.mark.parametrize("days_ahead", [3, 25_000])
def test_a_reading_in_the_future_does_not_shorten_the_days(server, oldest_first, days_ahead):
    entries, server.oldest_first = server.collections["entries"], oldest_first
    newest = max(entries, key=lambda entry: entry["date"])
    entries.append(newest | {"_id": "stray", "date": newest["date"] + days_ahead * 86_400_000})
    fetched = site.download(f"{server.url}&days=0.5")
    assert sum("sgv" in item and item["_id"] != "stray" for item in fetched) == 145


def test_a_site_that_sorts_the_other_way_is_read_whole(server, tmp_path):
    server.oldest_first = True
    assert read(server.url) == read(made_up.nightscout(server.steps, tmp_path))


def test_a_site_that_ignores_filters_is_refused(server, dosefit):
    server.ignores_filters = True
    assert json.loads(dosefit("inspect", server.url, "--json").out)["reason"] == "site_incomplete"


@given(
    offsets_h=st.lists(st.sampled_from([None, -11, -5, 0, 2, 13]), min_size=1, max_size=3),
    compares=st.sampled_from([str, datetime.fromisoformat]),
    order=st.sampled_from(["newest first", "oldest first", "none"]),
    cap=st.sampled_from([7, 50, 1000]),
    seed=st.integers(0, 99),
)
def test_treatments_come_whole_however_the_site_compares_and_sorts(
    offsets_h, compares, order, cap, seed
):
    rng, items = random.Random(seed), []
    for number in range(1, 301):
        moment = datetime(2024, 5, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(3000))
        stamp = moment.isoformat(timespec=rng.choice(["seconds", "milliseconds"]))[:-6] + "Z"
        if (hours := rng.choice(offsets_h)) is not None:
            stamp = moment.astimezone(timezone(timedelta(hours=hours))).isoformat()
        items.append({"_id": number, "created_at": stamp})
    if order != "none":
        items.sort(key=lambda item: compares(item["created_at"]), reverse=order == "newest first")
    keyed = [(compares(item["created_at"]), item) for item in items]

    def get(query):
        low, high = map(compares, query.values())
        return [item for key, item in keyed if low <= key <= high][:cap]

    assert sorted(item["_id"] for item in all_pages(get, TREATMENTS, 1)) == list(range(1, 301))


def test_more_doses_at_one_time_than_fit_a_page_are_an_error():
    noon = "2024-05-13T12:00:00.000Z"
    page = [{"_id": n, "created_at": noon, "insulin": n} for n in range(1, 51)]
    with pytest.raises(IncompleteError, match="share a time"):
        all_pages(
            lambda query: page * (min(query.values()) <= noon <= max(query.values())), TREATMENTS, 1
        )


@pytest.mark.parametrize("token", [TOKEN, "Zq9sesame"])
@pytest.mark.parametrize(
    "command",
    [
        "inspect {host}?token={token}",
        "inspect {token}@{host}",
        "inspect htps://{host}/?token={token}",
        "inspect htps://me:{token}@{host}",
        "inspect http//{token}@{host}",
        "inspect http://{host}/%3Ftoken%3D{token}",
        "inspect http://{host}/token={token}",
        "inspect {encoded}",
        "inspect http://{host} token={token}",
        "forecast absent.csv http://{host}?token={token}",
        "forecast absent.csv http://{token}@{host}",
        "inspect absent.csv --timezone http://{host}?token={token}",
        "inspect absent.csv --report http://{host}?token={token}",
        "inspect absent.csv --token={token}",
        "dose absent.csv --weight http://{host}?token={token}",
        "trial http://{host}?token={token}",
        "http://{host}?token={token}",
    ],
)
def test_a_mistyped_command_never_shows_the_token(server, dosefit, tmp_path, command, token):
    host = server.address.removeprefix("http://")
    encoded = quote(f"{server.address}?token={token}", safe="")
    name, *arguments = command.format(host=host, token=token, encoded=encoded).split()
    run = dosefit(name, "--json", "--report", report := tmp_path / "report.html", *arguments)
    assert (run.status, bool(run.err)) == (2, True)
    assert token[-8:] not in run.out + run.err + (report.read_text() if report.exists() else "")


def test_a_bare_token_after_the_address_is_not_shown(server, dosefit):
    run = dosefit("inspect", server.address, TOKEN, "--json")
    assert TOKEN[-8:] not in run.out + run.err


@pytest.mark.parametrize("scheme", ["socks5", "gopher"])
def test_an_unusable_proxy_setting_gets_a_message(server, dosefit, monkeypatch, scheme):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", server.address.replace("http://", f"{scheme}://me:sesame@"))
    run = dosefit("inspect", server.url)
    assert (run.status, "ALL_PROXY" in run.err, "sesame" in run.err) == (2, True, False)


@pytest.mark.parametrize(
    ("age_min", "until_min", "reason"),
    [(5, None, None), (180, None, "stale_data"), (180, 60, "stale_data"), (180, -175, None)],
)
def test_a_forecast_judges_a_site_against_the_clock(server, dosefit, age_min, until_min, reason):
    now = datetime.now(UTC).replace(microsecond=0)
    steps = made_up.person(0.25, now - timedelta(hours=6, minutes=age_min))
    server.collections = made_up.nightscout_collections(steps)
    until = ["--until", (now + timedelta(minutes=until_min)).isoformat()] if until_min else []
    run = dosefit("forecast", server.url, "--json", *until)
    assert (run.status, json.loads(run.out).get("reason")) == (3 if reason else 0, reason)
