"""The Nightscout client, against a local server that behaves as the real API does."""

import hashlib
import json
import logging
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from readers import made_up

from dosefit import read
from dosefit.readers import site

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
            items.sort(key=lambda item: item[field], reverse=True)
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
