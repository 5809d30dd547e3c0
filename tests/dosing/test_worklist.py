from datetime import date, datetime

from dosefit.core.results import Alert, Refusal
from dosefit.dosing import DoseResult
from dosefit.dosing.result import PlannedInjection, SinceLastVisit
from dosefit.dosing.worklist import worklist
from dosefit.record import GlucoseUnit


def person(name, *codes, fasting_mmol_l=6.0, missed=0, **keys):
    usual, new = ([PlannedInjection(time_of_day=None, units=u, insulin="nph")] for u in (20, 22))
    since = SinceLastVisit(
        start=datetime(2026, 2, 1),
        fasting_readings=28,
        mean_fasting_mmol_l=fasting_mmol_l,
        last_week_fasting_mmol_l=fasting_mmol_l,
        lows=0,
        very_lows=0,
        doses_due=28,
        missed_doses=missed,
    )
    given = {
        "status": "estimated",
        "start_u_per_day": 22,
        "usual_injections": usual,
        "injections": new,
        "target_mmol_l": 5.8,
        "since_last_visit": since,
        "today": date(2026, 3, 11),
        "data_end": datetime(2026, 3, 1, 7),
        "alerts": [Alert(code=code, message=f"About {code}.") for code in codes],
    }
    return DoseResult(source=name, method="robust", **given | keys)


def test_the_most_urgent_come_first():
    people = [
        person("severe low", "very_low_glucose"),
        person("very high, and notes", "very_high_glucose", "unread_notes"),
        person("very high", "very_high_glucose", fasting_mmol_l=18),
        person("low", "recent_lows"),
        Refusal(source="unreadable", reason="empty_file", message="It is empty. Export it again."),
        person("silent", "stale_record"),
        person("forgetful", missed=9),
        person("stuck higher", "stuck_above_target", fasting_mmol_l=12),
        person("stuck", "stuck_above_target", fasting_mmol_l=8),
        person("an alert of a later version", "new_code"),
        person("fine"),
    ]
    listed = worklist(people[::-1])
    assert [entry.source for entry in listed] == [one.source for one in people]
    assert [entry.position for entry in listed] == list(range(len(people)))[::-1]
    assert [bool(entry.reasons) for entry in listed] == [True] * 10 + [False]


def test_reasons_are_in_words_with_their_figures():
    one = person("a", "stuck_above_target", "stale_record", fasting_mmol_l=10, missed=9)
    (entry,) = worklist([one], GlucoseUnit.MG_DL)
    assert list(entry.reasons.values()) == [
        "No entry for 10 days",
        "Missed 9 of 28 injections",
        "Stuck above the target, at 180 mg/dL",
    ]


def test_a_dose_is_listed_only_if_it_is_for_today():
    message = "About recent_lows. The pen is unknown. Name it."
    refused = person("c", "recent_lows", status="refused", message=message, start_u_per_day=None)
    listed = worklist([person("a"), person("b", "stale_record"), refused])
    assert [entry.next_dose for entry in listed] == ["none", "none for today", "22 U (was 20)"]
    assert listed[0].reasons["refused"] == "No dose. The pen is unknown"
