"""Entries that no estimator may believe. Each is left out, with an alert that names it.

A pump whose log has no closing zero is taken to stop at the first injection after its last row. The
paper's method has the same screening.
"""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats, runs
from dosefit.core.errors import NoAnswerError
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.safety import limits
from dosefit.record import Record, Series
from dosefit.record.lows import Low, find_lows
from dosefit.record.remarks import Remark
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H, SENSOR_RANGE_MMOL_L

HISTORY_DAYS = 112
"""Older entries describe a body that has moved on, and would make daily use ever slower."""
_LEAST_FLAT_READINGS = 10
_RATE_MARGIN_U_PER_H = 0.2
_HARMLESS_EXCESS_U = 0.1
_FEW_RATES = 8


class Finding(NamedTuple):
    code: str
    t_min: float
    message: str


@dataclass(frozen=True)
class Screened:
    record: Record
    now_min: float
    """The time of the last entry that is believed."""
    lows_age_from_min: float
    """The present, as far as lows are concerned. They grow old only while glucose is being read."""
    findings: tuple[Finding, ...]
    lows: list[Low]
    """These are taken from the record as it came, since a doubtful low still counts."""
    remarks: tuple[Remark, ...]

    def unread_notes(self, prescription: Prescription) -> list[Remark]:
        """Those of the last two weeks, and any others since the prescription was written."""
        if not self.remarks:
            return []
        first_min = self.lows_age_from_min - limits.NOTES_DAYS * MIN_PER_DAY
        if prescription.since:
            first_min = min(first_min, self.record.clock.day_start_min(prescription.since))
        read = prescription.notes_read or date.min
        recent = (note for note in self.remarks if note.t_min >= first_min)
        return [note for note in recent if self.record.clock.to_datetime(note.t_min).date() > read]


def screen(chosen: Record, today: date) -> Screened:
    """A chosen period limits only the readings that are learned from. It hides nothing else."""
    record, findings = chosen.with_earlier or chosen, list[Finding]()

    def found(code: str, t_min: float, message: str) -> None:
        when = record.clock.when(t_min)
        findings.append(Finding(code, t_min, message.format(when)))

    tomorrow_min = record.clock.day_start_min(today) + MIN_PER_DAY
    logs = record.long_acting_u, record.unsized_doses
    if any(len(log) and log.t_min[-1] >= tomorrow_min for log in logs):
        message = "The injections from {} on are dated in the future, and count as not taken."
        first_min = min(t for log in logs for t in log.t_min if t >= tomorrow_min)
        found("future_dose", first_min, message)
        injected, unsized = (log[log.t_min < tomorrow_min] for log in logs)
        record = replace(record, long_acting_u=injected, unsized_doses=unsized)

    now_min, stray_min = _last_entry_min(record)
    kept = record
    if stray_min is not None:
        kept = record.until(now_min)
        found(
            "stray_row",
            stray_min,
            "The row of {} comes long after all the others, and is left out. Check its date.",
        )
    first_min = now_min - HISTORY_DAYS * MIN_PER_DAY
    mistyped = record.other_unit_mmol_l
    for t_min, mmol_l in zip(mistyped.t_min.tolist(), mistyped.values.tolist(), strict=True):
        message = "The reading of {} seems to be typed in the other glucose unit. It would be "
        message += f"{chosen.unit.show(mmol_l)}, and counts only if that is a low. Correct it."
        found("other_unit", t_min, message)

    period_min = max(first_min, chosen.span_min[0]) if chosen.with_earlier else first_min
    sensor = kept.glucose_mmol_l.between(period_min, now_min)
    stuck_min = _flat_spans_min(sensor)
    if len(stuck_min):
        sensor = sensor[stuck_min.searchsorted(sensor.t_min) % 2 == 0]
        for start_min, end_min in stuck_min.reshape(-1, 2):
            hours = (end_min - start_min) / MIN_PER_H
            message = f"The sensor showed one value for {hours:.0f} hours, until {{}}. "
            found("flat_sensor", end_min, message + "Those readings are left out.")

    rates = kept.basal_u_per_h
    if len(rates.between(first_min, now_min)) > 2:
        expected = rates.values.copy()
        for row, rate_u_per_h in _suspect_rates(rates, now_min):
            message = f"The pump rate of {rates.values[row]:g} U/h at {{}} is far from those "
            message += f"around it, and is taken as {rate_u_per_h:g} U/h. Check it."
            found("suspect_rate", rates.t_min[row], message)
            expected[row] = rate_u_per_h
        rates = Series(rates.t_min, expected)

    injected = kept.long_acting_u
    last_min = injected.t_min[-1] if len(injected) else now_min
    if len(rates) and rates.values[-1] > 0:
        # A pump's log often lacks its closing zero, and injections have taken over all the same.
        since_min = injected.t_min[(injected.t_min > rates.t_min[-1]) & (injected.values > 0)]
        if len(since_min):
            rates = Series(np.append(rates.t_min, since_min[0]), np.append(rates.values, 0.0))
    lows_min = min(now_min, _third_last_day_read_min(kept) + limits.STRAY_ROW_DAYS * MIN_PER_DAY)
    kept = replace(
        kept,
        unit=chosen.unit,
        glucose_mmol_l=sensor,
        basal_u_per_h=rates,
        out_of_range=kept.out_of_range.between(period_min, now_min),
        meter_mmol_l=kept.meter_mmol_l.between(period_min, now_min),
        long_acting_u=injected.between(min(first_min, last_min), now_min),
    )
    recent = tuple(finding for finding in findings if finding.t_min >= first_min)
    lows = find_lows(
        record, lows_min - (limits.NO_RISE_DAYS + limits.REPEATED_LOW_DAYS) * MIN_PER_DAY
    )
    return Screened(kept, now_min, lows_min, recent, lows, record.remarks)


def _third_last_day_read_min(record: Record) -> float:
    """Two misdated rows, or doses that are filled in ahead, do not move it."""
    last_min = np.inf
    for _ in range(3):
        before_min = last_min - 0.75 * MIN_PER_DAY
        streams = record.glucose_mmol_l.t_min, record.meter_mmol_l.t_min
        found = [t_min[n - 1] for t_min in streams if (n := t_min.searchsorted(before_min))]
        last_min = max(found, default=last_min)
    return float(last_min)


def _last_entry_min(record: Record) -> tuple[float, float | None]:
    """The time of the last entry that belongs to the record, and that of a stray one after it."""
    sensors = record.glucose_mmol_l, record.out_of_range
    others = [record.meter_mmol_l, record.long_acting_u, record.basal_u_per_h]
    others += [record.other_unit_mmol_l, record.unsized_doses]
    typed_min = {t for series in others for t in series.t_min[-8:].tolist()}
    t_min = sorted(typed_min.union(*(series.t_min[-8:].tolist() for series in sensors)))[-8:]
    if not t_min:
        raise NoAnswerError("too_little_glucose", "The record has no glucose readings. Add some.")
    # A diary's row can hold readings for several times of one day.
    row = [t for t in t_min if t > t_min[-1] - 0.75 * MIN_PER_DAY]
    for last_row in (t_min[-1:], row if typed_min.issuperset(row) else []):
        rest = t_min[: -len(last_row)]
        if len(rest) < 3:
            continue
        usual_gap_min = max(b - a for a, b in pairwise(rest))
        stray_after_min = limits.STRAY_ROW_DAYS * MIN_PER_DAY
        if last_row[0] not in typed_min:
            stray_after_min = limits.STRAY_READING_H * MIN_PER_H
        if last_row[0] - rest[-1] > max(stray_after_min, 2 * usual_gap_min):
            return rest[-1], last_row[0]
    return t_min[-1], None


def _flat_spans_min(sensor: Series) -> Floats:
    """The edges of each long run of equal readings. A sensor may rest at its range's ends."""
    t_min, mmol_l, reach = sensor.t_min, sensor.values, _LEAST_FLAT_READINGS - 1
    same = mmol_l[1:] == mmol_l[:-1]
    if bytes([True]) * reach not in same.tobytes():  # the quickest search for so long a run
        return np.empty(0)
    first, last = runs(same).T
    flat = (last - first >= reach) & (
        t_min[last] - t_min[first] >= limits.FLAT_SENSOR_H * MIN_PER_H
    )
    first, last, (floor, ceiling) = first[flat], last[flat], SENSOR_RANGE_MMOL_L
    inside = (floor + 0.1 < mmol_l[first]) & (mmol_l[first] < ceiling - 0.1)
    return np.array([t_min[first] - 1e-3, t_min[last]]).T[inside].ravel()


def _suspect_rates(rates: Series, now_min: float) -> list[tuple[int, float]]:
    """Each row that is far from those around it and a day from it, with the nearest of those."""
    (rows,) = (rates.values > 0).nonzero()
    t_min, own, margin = rates.t_min[rows], rates.values[rows], _RATE_MARGIN_U_PER_H
    if not (abs(own[1:] - own[:-1]) > margin).any():
        return []
    # A schedule repeats its steps, but a ramp is always higher on the next day.
    later = rates.t_min.searchsorted(t_min + MIN_PER_DAY, side="right") - 1
    repeats = (later > rows) & (abs(rates.values[later] - own) < margin)
    tomorrow = np.where(repeats & (t_min <= now_min - MIN_PER_DAY), rates.values[later], np.nan)
    beside = np.concatenate([[np.nan], own, [np.nan]])
    others = np.array([beside[:-2], beside[2:], rates.held_at(t_min - MIN_PER_DAY), tomorrow])
    highest, lowest = np.fmax.reduce(others), np.fmin.reduce(others)
    # Rates that are set by hand a few times may well double.
    ratio = limits.SUSPECT_RATE * (2 if len(rows) < _FEW_RATES else 1)
    far = (own > ratio * highest + margin) | (own < lowest / ratio**2 - margin)
    held_min = np.append(rates.t_min[1:], now_min + MIN_PER_DAY)[rows] - t_min
    far &= abs(own - highest) * held_min > _HARMLESS_EXCESS_U * MIN_PER_H
    return list(zip(rows[far].tolist(), own.clip(lowest, highest)[far].tolist(), strict=True))
