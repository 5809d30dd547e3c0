"""The app on a port of its own, a client that uses its forms as a browser would, and diaries."""

import html
import re
import socket
import uuid
from datetime import datetime, timedelta
from threading import Thread

import httpx
import uvicorn

from dosefit.app.clinic import Clinic
from dosefit.app.database import Database
from dosefit.app.server import create_app
from dosefit.app.worklist import Worklist

NOW = datetime(2026, 3, 20, 11, 0)
TODAY = NOW.date()


class Client:
    def __init__(self, address):
        self.address, self.origin = address, address.partition("/?")[0]
        self.http = httpx.Client(base_url=self.origin, trust_env=False, timeout=120)
        self.root = self.http.get(address).headers["location"].rstrip("/")

    def get(self, path, **query):
        return self.http.get(self.root + path, params=query or None)

    def text(self, path, **query):
        """What the page says."""
        response = self.get(path, **query)
        assert response.status_code == 200, response.text
        page = re.sub(r"<script.*?</script>", "", response.text, flags=re.S)
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())

    def field(self, path, name):
        return html.unescape(re.search(f'name="{name}" value="(.*?)"', self.get(path).text)[1])

    def post(self, path, files=None, **fields):
        headers = {"origin": self.origin, "accept": "application/json"}
        data = {"form_id": uuid.uuid4().hex} | fields
        return self.http.post(self.root + path, data=data, files=files, headers=headers)

    def save(self, path, files=None, **fields):
        """Returns the path that the form leads to."""
        response = self.post(path, files, **fields)
        assert response.status_code == 200, response.text
        return response.json()["location"].removeprefix(self.root)

    def add_person(self, name="Ann", diabetes_type=2, unit="mmol/L"):
        path = self.save("/people/new", name=name, diabetes_type=diabetes_type, unit=unit)
        return path.removesuffix("/diary")

    def upload(self, path, content, name="diary.csv"):
        return self.save(path, files={"files": (name, content)})

    def keep(self, preview, **fields):
        answers = {key: value for key, value in fields.items() if key != "diabetes_type"}
        shown = re.search('name="shown" value="(.*?)"', self.get(preview, **answers).text)[1]
        return self.save(preview, shown=shown, **fields)

    def with_diary(self, content=None, **person):
        home = self.add_person(**person)
        self.keep(self.upload(f"{home}/files", content or diary()))
        return home

    def enter(self, home, days_ago=0, **entries):
        return self.post(f"{home}/diary", **entry_fields(days_ago, **entries))

    def prescribe(self, home, **fields):
        shown = {name: self.field(home, name) for name in ("prescription", "target", "since")}
        return self.post(f"{home}/prescription", **shown | fields)

    def decide(self, home, decision="accept", **fields):
        fields["shown"] = fields.get("shown") or self.field(home, "shown")
        return self.post(f"{home}/decisions", decision=decision, **fields)


class Served(Client):
    """In this process, with a clock that a test can move."""

    def __init__(self, path):
        self.now, self.path = NOW, path
        self.clinic = Clinic(Database(path), lambda: self.now)
        self.store, self.worklist = self.clinic.store, Worklist(self.clinic)
        listening = socket.create_server(("127.0.0.1", 0))
        guarded = create_app(self.clinic, self.worklist, listening.getsockname()[1])
        self._server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, lifespan="off"))
        self._thread = Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()
        super().__init__(guarded.address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.should_exit = self._server.force_exit = True

    def person(self, home):
        return self.store.person(int(home.rpartition("/")[2]))

    def visit(self, home):
        return self.clinic.visit(self.person(home))

    def checked(self, **query):
        """The worklist, once everyone is checked."""
        while self.worklist.rows(60)[1]:
            pass
        return self.text("/", **query)


def entry_fields(days_ago=0, unit="mmol/L", **entries):
    times = {f"{kind}_time": "07:00" for kind in ("reading", "bolus", "carbs", "low", "note")}
    day = TODAY - timedelta(days_ago)
    return (
        {"day": day, "unit": unit, "mark": "before breakfast", "long_acting_time": "22:00"}
        | times
        | entries
    )


def diary(mornings=(9.6, 10.1, 9.4) * 5, units=20, ends_days_ago=0, person=None):
    """Fasting readings, and Lantus at 22:00 on each evening but the last."""
    rows = ["Date,Time,Fasting (mmol/L),Lantus,Injection time"]
    for ago, mmol_l in zip(range(len(mornings) - 1, -1, -1), mornings, strict=True):
        dose = f"{units},22:00" if ago else ","
        rows.append(f"{TODAY - timedelta(ago + ends_days_ago)},07:00,{mmol_l},{dose}")
    if person:
        rows = [f"Patient,{rows[0]}", *(f"{person},{row}" for row in rows[1:])]
    return "\n".join(rows) + "\n"


def table(**diaries):
    """Of several people, from the keywords of each one's `diary`."""
    parts = [diary(**keywords, person=name) for name, keywords in diaries.items()]
    return parts[0] + "".join(part.partition("\n")[2] for part in parts[1:])


def codes(visit):
    return [alert.code for alert in visit.advice.alerts]


def on_paper(app, first_days_ago=28, last_days_ago=0, home=None):
    """Mornings of 10 mmol/L, and no injections."""
    home = home or app.add_person()
    days = (TODAY - timedelta(ago) for ago in range(last_days_ago, first_days_ago + 1))
    rows = (f"{day}T07:00,{10 + day.day % 3 / 10}" for day in days)
    app.keep(app.upload(f"{home}/files", "\n".join(["time,meter_mmol_l", *rows])))
    return home


def send(form, *arguments, **fields):
    """A nurse who has told the truth confirms what is queried."""
    answer = form(*arguments, **fields)
    if "confirm" in answer.json():
        answer = form(*arguments, **fields, confirmed=answer.json()["confirm"])
    assert answer.status_code == 200, answer.text


def confirmed(form):
    """What was queried."""
    answer = form().json()
    assert form(confirmed=answer["confirm"]).status_code == 200
    return answer["message"]
