"""The alerts on the record's age and on how the titration is going."""

from dataclasses import replace

import pytest
from dosing.cases import (
    alerts_of,
    answer,
    diary,
    during_study,
    plus,
    pump_record,
    with_injections,
    with_notes,
    with_sensor,
    with_sticks,
)

from dosefit.dosing.safety import alerts


def test_every_alert_has_a_record_that_raises_it():
    ramp = during_study(pump_record(), "basal_u_per_h", 8.0, 40)
    records = [
        with_sticks(diary(30, days=30), (1, 3, 2.5), (2, 3, 3.5), (20, 3, 3), (0, 7, 25)),
        with_notes(diary([30] * 9 + [82], 4.2), (1, "flu")),
        replace(diary([30] * 9 + [None] * 3), prescribed={"current_dose": {"22:00": 20}}),
        replace(diary(100, days=30), conflicts=("It differs.",), prescribed={"max_step_u": 1}),
        plus(with_injections(diary(30), (-3, 22, 30)), "other_unit_mmol_l", (1, 8, 9)),
        with_sticks(diary(44), (1, 22.5, 21), (2, 22.5, 21), (-9, 7, 9)),
        with_sticks(diary(40, 6), *[(n, 14, 13) for n in (1, 2, 3)]),
        with_sensor(diary(30), dips=[(1, 2, 300, 12)]),
        ramp,
        with_sticks(diary(30), (0, 3, 2.5)).window(until="2026-05-26"),
    ]
    raised = [list(alerts_of(record, max_step_u=2)) for record in records]
    assert {code for codes in raised for code in codes} == set(alerts.ORDER)
    assert all(codes == sorted(codes, key=alerts.ORDER.index) for codes in raised)
    assert not alerts_of(diary(30))


@pytest.mark.parametrize(
    ("today", "says"),
    [("2026-05-28", None), ("2026-05-29", "2 days ago"), ("2026-05-26", "in the future")],
)
def test_an_old_record_or_one_from_the_future(today, says):
    for record in (diary(30), diary([None] * 5)):
        message = alerts_of(record, today=today).get("stale_record")
        assert says in message if says else message is None


def test_lows_are_listed_for_two_weeks_and_then_as_uncut_for_two_more():
    def after(days_ago, doses=30):
        return alerts_of(with_sticks(diary(doses, 7.0, days=35), (days_ago, 8, 3.5)))

    assert after(14) == {
        "recent_lows": "Glucose was low: 3.5 mmol/L at 2026-05-13 08:00 on a finger-stick."
    }
    assert "low 15 days before" in after(15)["low_without_cut"]
    assert not after(29) and not after(15, [30] * 20 + [25] * 15)
    many = with_sticks(diary(30), *[(n, 3, 3.5) for n in range(5)])
    assert "and 2 more" in alerts_of(many)["recent_lows"]


@pytest.mark.parametrize(
    ("record", "options", "why"),
    [
        (diary(30, 7.3, days=28), {}, "has not been raised"),
        (diary([26] * 20 + [30] * 9), {}, "from 26 U to 30 U"),
        (diary([30, 30, None, 30] * 7), {}, "7 of 28 injections were missed"),
        (with_sticks(diary(30, days=28), (20, 3, 3.0)), {}, "Lows have held"),
        (diary(30, days=28), {"most_u": 30}, "as high as it may go"),
        (diary(30, 7.1, days=28), {}, None),
        (diary(30, days=20), {}, None),
        (diary(30, [6.5] * 8 + [13] * 28, days=35), {}, "has not been raised"),
        (diary(30, [13] * 15 + [6.5] * 7 + [13] * 7, days=28), {}, None),
        (diary(30, [13] * 22 + [11.4] * 7, days=28), {}, None),
    ],
)
def test_four_weeks_above_the_target_and_why(record, options, why):
    message = alerts_of(record, **options).get("stuck_above_target")
    assert why in message if why else message is None


def test_a_very_high_dose_is_an_alert_once_it_cannot_rise():
    assert "for a weight of 80 kg" in alerts_of(diary(95))["very_high_dose"]
    assert "very_high_dose" in alerts_of(diary(60), weight_kg=50)
    assert not alerts_of(diary(94)) and not alerts_of(diary(95), most_u=120)


def test_when_basal_insulin_has_done_what_it_can_no_rise_is_planned():
    result = answer(with_sticks(diary(40, 6.9), *[(n, 14, 13) for n in (1, 2, 3)]))
    assert "averages 13.0 mmol/L by day" in result.alerts[0].message
    assert result.maintenance_u_per_day == result.sheet.tables[0].most_u == 40


def test_what_has_happened_since_the_last_visit():
    record = diary([30] * 10 + [None, 30, 30, 30], [13] * 8 + [9] * 7)
    record = with_sticks(record, (2, 3, 2.5), (3, 15, 3.5), (9, 3, 3.5))
    since = answer(with_injections(record, (2, 9, 8)), dose_since="2026-05-19").since_last_visit
    assert (since.fasting_readings, since.mean_fasting_mmol_l) == (9, 9.89)
    assert (since.last_week_fasting_mmol_l, since.lows, since.very_lows) == (9, 2, 1)
    assert (since.doses_due, since.missed_doses) == (8, 1)
