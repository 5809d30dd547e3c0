"""The basal schedule in force on a Nightscout site, from its profiles and profile switches.

It is that of the latest profile or switch, with its percentage and time shift, and unknown before
the first. The user's zone replaces a profile's unless that is a fixed offset.

AAPS uploads a profile at every edit, but runs it only after a switch. So one that was saved after
its first entry counts only from a switch to it. Until the export shows a switch, the profile saved
last before that entry is assumed, with a note.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.json_stream import JsonObject, nested
from dosefit.readers.logs import basal, schedules
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.options import named_zone
from dosefit.readers.tables import dates
from dosefit.readers.tables.cells import json_number, unit_in, words
from dosefit.readers.tables.times import UTC_CLOCK
from dosefit.record import Clock, PumpSettings, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

AAPS = r".*\b(android ?|a)aps\b.*"


@dataclass(frozen=True)
class _Choice:
    """A profile that takes over at a time: for a duration, or with 0 until the next."""

    start_min: float
    profile: JsonObject
    duration_min: float = 0.0
    factor: float = 1.0
    shift_min: float = 0.0


class Profiles:
    def __init__(
        self,
        documents: list[JsonObject],
        switches: list[JsonObject],
        switched_min: Floats,
        all_min: Floats,
        aaps_min: Floats,
        log: SourceLog,
    ) -> None:
        """`all_min` has the times of everything on the site, and `aaps_min` of AAPS's entries."""
        self.log, self.start_min, self.end_min = log, all_min.min(), all_min.max() + basal.PULSE_MIN
        texts = [str(d.get("startDate") or d.get("created_at")) for d in documents]
        stamps = dates.parse(texts, "mdy")
        starts_min = np.nan_to_num(stamps.wall_min - np.nan_to_num(stamps.offset_min, posinf=0))
        order = starts_min.argsort(kind="stable")
        documents, starts_min = [documents[row] for row in order], starts_min[order]
        choices = _saved(documents, starts_min, aaps_min, switched_min, log)
        for row in switched_min.argsort(kind="stable")[: np.isfinite(switched_min).sum()]:
            latest = starts_min.searchsorted(switched_min[row], side="right") - 1
            document = documents[latest] if latest >= 0 else {}
            choices.append(_switch(switched_min[row], switches[row], document))
        self.choices = choices
        units = [str(o.get("units", "")) for o in (*documents, *(c.profile for c in choices))]
        self.unit = next(filter(None, map(unit_in, reversed(units))), None)

    def _periods(self) -> Iterator[tuple[float, float, _Choice]]:
        """When a timed switch ends, the choice before it returns."""
        start_min = np.array([choice.start_min for choice in self.choices])
        duration_min = np.array([choice.duration_min for choice in self.choices])
        numbers, lasting = np.arange(len(start_min), dtype=float), duration_min <= 0
        chosen = basal.overlay(
            basal.steps(start_min[lasting], numbers[lasting]),
            basal.segments(start_min, duration_min, numbers),
        )
        edges_min = np.append(chosen.t_min, np.inf).clip(self.start_min, self.end_min)
        for start, end, number in zip(edges_min, edges_min[1:], chosen.values, strict=False):
            if start < end:
                choice = _Choice(start, {}) if np.isnan(number) else self.choices[int(number)]
                yield start, end, choice

    def clock(self) -> Clock:
        """The person's clock, as the user or else the profiles give it."""
        zones = [(start, end, _zone(choice)) for start, end, choice in self._periods()]
        zones = zones or [(self.start_min, self.end_min, _zone(c)) for c in self.choices[:1]]
        known = [(start, end, zone) for start, end, zone in zones if zone]
        if self.log.options.zone.has_zone or not known:
            return self.log.clock
        known[0] = (self.start_min, *known[0][1:])
        parts = [zone.during(start, end).offsets_min for start, end, zone in known]
        return Clock(basal.changes(basal.joined(parts)), inferred=True)

    def rates(self) -> Series:
        if not self.choices:
            return Series()
        periods = list(self._periods()) or [(self.start_min, self.end_min, _Choice(0, {}))]
        return basal.changes(basal.joined([self._laid_out(*period) for period in periods]))

    def settings(self, has_pump: bool) -> list[PumpSettings]:
        """Of the last profile that was chosen to stay. A percentage scales all three schedules."""
        lasting = [c for c in self.choices if c.duration_min <= 0 and c.start_min <= self.end_min]
        if not lasting:
            return []
        choice = max(reversed(lasting), key=lambda c: c.start_min)
        if not choice.profile or choice.factor <= 0:
            return []

        def schedule(key: str, factor: float) -> Series | None:
            minute_of_day, values = _schedule(choice.profile, key).T
            due_min = minute_of_day + choice.shift_min
            return schedules.listed(due_min, values * factor, positive=key != "basal")

        unit = unit_in(str(choice.profile.get("units", ""))) or self.unit
        settings = PumpSettings(
            as_of_min=self.end_min,
            basal_u_per_h=schedule("basal", choice.factor) if has_pump else None,
            carb_ratio_g_per_u=schedule("carbratio", 1 / choice.factor),
            correction_mmol_l_per_u=self.log.in_mmol_l(schedule("sens", 1 / choice.factor), unit),
        )
        return [settings]

    def _laid_out(self, start_min: float, end_min: float, choice: _Choice) -> Series:
        minute_of_day, rates = _schedule(choice.profile).T
        zone = _zone(choice)
        # A pump keeps a fixed offset wherever it is, but an uploader's named zone can be a guess.
        if zone is None or (self.log.options.zone.has_zone and len(zone.offsets_min) > 1):
            zone = self.log.clock
        if not len(rates) or (zone is UTC_CLOCK and np.ptp(rates) > 0):
            why = "has no time zone (give `timezone`)" if len(rates) else "is missing"
            self.log.note(f"Scheduled basal is unknown while the profile in force {why}.")
            return Series(np.array([start_min]), np.array([np.nan]))
        due_min = (minute_of_day + choice.shift_min) % MIN_PER_DAY
        return basal.daily(due_min, rates * choice.factor, zone, start_min, end_min)


def _saved(
    documents: list[JsonObject],
    starts_min: Floats,
    aaps_min: Floats,
    switched_min: Floats,
    log: SourceLog,
) -> list[_Choice]:
    """A saved profile takes over at once, but AAPS saves every edit and runs only a switch."""
    aaps_from_min = aaps_min.min(initial=np.inf)
    choices: list[_Choice] = []
    for start_min, document in zip(starts_min, documents, strict=True):
        profile = _named(document, document.get("defaultProfile"))
        uploader = words(str(document.get("enteredBy") or document.get("app") or ""))
        has_switched = (switched_min <= start_min).any()
        if re.fullmatch(AAPS, uploader):
            runs = start_min <= aaps_from_min and not has_switched
        else:
            by_another_loop = "loopSettings" in document or schedules.names_a_loop(uploader)
            runs = start_min <= aaps_from_min or by_another_loop
        log.note("Profiles that AAPS saved, which count only from a switch to them: {}.", not runs)
        if runs or not (choices or has_switched):  # its zone is still the best guess
            zone_only = {"timezone": profile.get("timezone")}
            choices.append(_Choice(start_min, profile if runs else zone_only))
    log.note(
        "Until the export shows a profile switch, AAPS is assumed to run the profile that was "
        "saved last before its entries start. Check the schedules against the app.",
        bool(len(aaps_min) and (starts_min <= aaps_from_min).any())
        and not (switched_min <= aaps_from_min).any(),
    )
    return choices


def profile_switches(treatments: list[JsonObject]) -> list[JsonObject]:
    return [t for t in treatments if "profileJson" in t or _says_switch(t)]


def _says_switch(treatment: JsonObject) -> bool:
    return words(str(treatment.get("eventType"))) == "profile switch"


def _zone(choice: _Choice) -> Clock | None:
    return named_zone(str(choice.profile.get("timezone")))


def _named(document: JsonObject, name: Any) -> JsonObject:
    store = document.get("store")
    if not isinstance(store, dict):
        return document  # the legacy form is the profile itself
    alike = (p for key, p in store.items() if not name or words(key) == words(str(name)))
    found = store.get(str(name)) or next(alike, None)
    return found if isinstance(found, dict) else {}


def _switch(start_min: float, treatment: JsonObject, document: JsonObject) -> _Choice:
    def value(key: str, default: float = 0.0) -> float:
        return float(np.nan_to_num(json_number(treatment.get(key)), nan=default))

    profile = treatment.get("profileJson")
    profile = nested(profile) if isinstance(profile, str) else profile
    if not isinstance(profile, dict):
        name = str(treatment.get("originalProfileName") or treatment.get("profile"))
        without_percentage = name.rpartition("(")[0].strip() or name
        profile = _named(document, name) or _named(document, without_percentage)
    elif not _says_switch(treatment):  # AAPS's note is scaled and shifted
        return _Choice(start_min, profile, value("originalDuration") / 60_000)
    duration_min = value("durationInMilliseconds") / 60_000 or value("duration")
    shift = value("timeshift")
    shift_min = shift * MIN_PER_H if abs(shift) <= 24 else shift / 60_000
    return _Choice(start_min, profile, duration_min, value("percentage", 100) / 100, shift_min)


def _schedule(profile: JsonObject, key: str = "basal") -> Floats:
    """Rows of the minute of the day and the value; none if any step is unreadable."""
    steps = profile.get(key)
    rows = []
    for step in steps if isinstance(steps, list) else [{"time": "00:00", "value": steps}]:
        step = step if isinstance(step, dict) else {}
        minute = schedules.clock_minutes(str(step.get("time")))
        minute = json_number(step.get("timeAsSeconds")) / 60 if np.isnan(minute) else minute
        rows.append((minute, json_number(step.get("value"))))
    schedule = np.reshape(rows, (-1, 2))
    return schedule[:0] if np.isnan(schedule).any() else schedule
