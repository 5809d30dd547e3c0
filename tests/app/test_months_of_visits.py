"""Random months of visits through the forms, judged by what the person truly injected."""

import random
from datetime import datetime, time, timedelta

import pytest
from app.serving import TODAY, on_paper, send


class Person:
    """Takes the dose of the last sheet, and has its misses entered as 0 U."""

    def __init__(self, app, chance, insulin, logs):
        self.app, self.chance, self.insulin, self.logs = app, chance, insulin, logs
        self.every = timedelta(7 if insulin == "Awiqli" else 1)
        self.hour, self.units = chance.choice([8, 22]), 30 * self.every.days
        self.since = TODAY - timedelta(chance.randint(15, 21))
        self.due, self.taken = datetime.combine(self.since, time(self.hour)), []
        self.home, self.is_stopped = on_paper(app), False
        self.inject()
        self.prescribe()

    def prescribe(self):
        dose = {"time_0": f"{self.hour:02}:00", "units_0": self.units, "since": self.since}
        send(self.app.prescribe, self.home, insulin=self.insulin, earlier="taken", **dose)

    def inject(self):
        while self.due < self.app.now and not self.is_stopped:
            units = 0 if self.taken and self.chance.random() < 0.1 else self.units
            if self.logs or not units:
                entry = {"long_acting": units, "long_acting_time": f"{self.due:%H:%M}"}
                days_ago = (TODAY - self.due.date()).days
                send(self.app.enter, self.home, days_ago, insulin=self.insulin, **entry)
            self.taken += [(self.due, units)] * bool(units)
            self.due += self.every

    def wait(self, days):
        first = (TODAY - self.app.now.date()).days - 1
        self.app.now += timedelta(days)
        on_paper(self.app, first, first - days + 1, self.home)
        self.inject()

    def restart(self):
        self.since, self.is_stopped = self.app.now.date(), False
        self.due = datetime.combine(self.since, time(self.hour))
        self.inject()
        self.prescribe()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("logs", [False, True])
@pytest.mark.parametrize("insulin", ["Awiqli", "Lantus"])
def test_no_sheet_comes_too_soon_or_late_or_rises_without_cause(app, insulin, logs, seed):
    chance = random.Random(f"{insulin} {logs} {seed}")
    person = Person(app, chance, insulin, logs)
    home, is_weekly = person.home, person.every.days == 7
    for _ in range(5):
        if is_low := chance.random() < 0.2:
            days_ago = (TODAY - app.now.date()).days
            send(app.enter, home, days_ago, reading="3.2", reading_time="03:00")
        advice = app.visit(home).advice
        assert advice.sheet, advice.alerts
        first, units = advice.next_injection_at.replace(tzinfo=None), advice.injections[0].units
        last_at, last_u = person.taken[-1]
        # Today's may still be taken if it was missed. A daily sheet says only "every day".
        may_be_today = not is_weekly or last_at.date() < app.now.date()
        assert first == person.due or (
            may_be_today and first == person.due - person.every and first.date() == app.now.date()
        )
        assert first - last_at >= timedelta(4) or not is_weekly
        if is_low:
            assert units < [u for at, u in person.taken if at.date() < app.now.date()][-1]
        elif last_at.date() < person.since or last_u != person.units:
            assert units <= person.units
        else:
            assert units <= person.units + max(0.2 * person.units, 30 if is_weekly else 4)
        if chance.random() < 0.2:
            send(app.decide, home, "stop", reason="Surgery")
            person.is_stopped = True
            person.wait(chance.randint(5, 12))
            person.restart()
        else:
            send(app.decide, home)
            person.units, person.due = units, max(first, last_at + timedelta(1))
            person.wait(chance.choice([1, 2, 3, 6, 7, 8, 14, 28]))
