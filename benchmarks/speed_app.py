"""The app's pages, from the request to the last byte, with 1,000 people: docs/speed.md."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

TODAY, PEOPLE, DAYS = date(2026, 3, 20), 1000, 84
PUMP = Path(__file__).parents[1] / "examples" / "type1-pump.csv"


def clinic_table() -> str:
    random, rows = (
        np.random.default_rng(1),
        ["Patient,Date,Time,Fasting (mmol/L),Lantus,Injection time"],
    )
    for person in range(PEOPLE):
        level, units = random.uniform(6, 12), random.integers(10, 50)
        for ago in range(DAYS):
            reading, dose = level * random.lognormal(0, 0.18), f"{units},22:00" if ago else ","
            rows.append(f"P{person},{TODAY - timedelta(ago)},07:00,{reading:.1f},{dose}")
    return "\n".join(rows)


def pump_record(fortnights: int) -> str:
    """The example, repeated back from today."""
    example = pd.read_csv(PUMP, parse_dates=["time"]).iloc[:-1, :6]
    shift = pd.Timestamp(TODAY) - example.time.iloc[-1].normalize()
    times = (example.time + shift - pd.Timedelta(days=14 * n) for n in range(fortnights))
    return pd.concat(example.assign(time=each) for each in times).to_csv(index=False)


class App:
    def __init__(self, address: str) -> None:
        self.origin = address.partition("/?")[0]
        self.http = httpx.Client(base_url=self.origin, trust_env=False, timeout=600)
        self.root = self.http.get(address).headers["location"].rstrip("/")

    def get(self, path: str, **query: str) -> str:
        return self.http.get(self.root + path, params=query or None).raise_for_status().text

    def post(self, path: str, files: dict | None = None, **fields: str) -> str:
        sent = self.http.post(
            self.root + path,
            data={"form_id": uuid.uuid4().hex} | fields,
            files=files,
            headers={"origin": self.origin, "accept": "application/json"},
        )
        return sent.raise_for_status().json()["location"].removeprefix(self.root)

    def add(self, content: str, **fields: str) -> str:
        preview = self.post("/import", {"files": ("a.csv", content)})
        shown = re.search('name="shown" value="(.*?)"', self.get(preview))[1]
        return self.post(preview, shown=shown, **fields).partition("?")[0]

    def check_everyone(self) -> None:
        while "data-again" in self.get("/"):
            time.sleep(0.5)


def timed(label: str, work, times: int = 1):
    seconds = []
    for number in range(times):
        start = time.perf_counter()
        result = work(number)
        seconds.append(time.perf_counter() - start)
    print(f"{label:<52}{1000 * statistics.median(seconds):8.0f} ms", flush=True)
    return result


def type1(app: App, fortnights: int) -> None:
    name, content = f"{14 * fortnights} days", pump_record(fortnights)
    person = {"name": name, "diabetes_type": "1", "unit": "mmol/L"}
    home, day = (
        timed(f"Import {name} of a pump", lambda _: app.add(content, **person)),
        TODAY - timedelta(5),
    )
    timed("  overview, first", lambda _: app.get(home))
    timed("  its lows and highs, first", lambda _: app.get(f"{home}/episodes"))
    timed("  review of settings, after that", lambda _: app.get(f"{home}/settings/review"))
    page = timed("  a day", lambda _: app.get(f"{home}/day", day=str(day)), 5)
    bolus = re.search('name="(bolus .*?)"', page)[1]
    timed("  a replay, first", lambda _: app.get(f"{home}/replay", day=str(day), **{bolus: "1"}))
    changed = timed(
        "  a changed replay",
        lambda n: app.get(f"{home}/replay", day=str(day), **{bolus: f"2.{n}"}),
        9,
    )
    assert "90 % band" in changed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "dosefit", "app", "--no-browser", "--today", str(TODAY)]
        with subprocess.Popen(
            [*command, "--data", f"{folder}/a"], stdout=subprocess.PIPE
        ) as server:
            try:
                app = timed("Start", lambda _: App(server.stdout.readline().decode().strip()))
                table = clinic_table()
                time.sleep(10)  # for the kernels, which compile in the background
                timed(
                    f"Import {PEOPLE} diaries of {DAYS} days",
                    lambda _: app.add(table, diabetes_type="2"),
                )
                timed("Check everyone, as once a day", lambda _: app.check_everyone())
                timed("Worklist", lambda _: app.get("/"), 9)
                timed("Worklist, searched", lambda n: app.get("/", search=f"P{n}"), 9)
                timed(
                    "A visit, of a person not yet opened", lambda n: app.get(f"/people/{n + 1}"), 9
                )
                for fortnights in (2, 26):
                    type1(app, fortnights)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
