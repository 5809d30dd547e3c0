"""Results with sheets that the tests choose, so that none depends on the dose that is advised."""

import random
from datetime import date, datetime

from dosefit.core.results import Alert
from dosefit.dosing.result import DoseResult, PlannedInjection
from dosefit.dosing.titration.table import Row, Sheet, TitrationTable

TODAY = date(2026, 9, 2)
URGENT = "very_low_glucose", "very_high_glucose", "unread_notes"
URGENT += "option_conflict", "injections_stopped"


def table(above=((7.4, 4), (6.4, 2)), below=((4.9, -2),), **keys):
    rows = [Row(above_mmol_l=level, change_u=change) for level, change in above]
    rows += [Row(below_mmol_l=level, change_u=change) for level, change in below]
    usual = {"time_of_day": "22:00", "insulin": "glargine", "pen_step_u": 1, "every_days": 3}
    usual |= {"start_u": 26, "most_u": 44, "cut_share": 0.1}
    return TitrationTable(rows=rows, **usual | keys)


def result(*tables, valid_days=28, alerts=(), **keys):
    tables = tables or (table(),)
    days = 7 if tables[0].insulin == "icodec" else 1
    injections = [
        PlannedInjection(time_of_day=one.time_of_day, units=one.start_u, insulin=one.insulin)
        for one in tables
    ]
    usual = {
        "source": "p1.csv",
        "status": "estimated",
        "method": "robust",
        "target_mmol_l": 5.8,
        "estimate_u_per_day": 977,
        "interval_u_per_day": (966, 988),
        "start_u_per_day": sum(one.start_u for one in tables) / days,
        "injections": injections,
        "usual_injections": injections,
        "regimen_from": "diary",
        "days_between_injections": days,
        "next_injection_at": datetime(2026, 9, 2, 22),
        "sheet": Sheet(valid_days=valid_days, tables=tables),
        "today": TODAY,
        "alerts": [Alert(code=code, message=f"About {code}.") for code in alerts],
        "data_start": datetime(2026, 8, 5, 7),
        "data_end": datetime(2026, 9, 2, 7),
    }
    return DoseResult(**usual | keys)


def last_day(record):
    return record.clock.to_datetime(record.span_min[1]).date()


PREMIX = [
    table(insulin="premixed aspart 70/30", **keys)
    for keys in (
        {"time_of_day": "07:00", "reading": "before_dinner"},
        {"time_of_day": "18:00", "start_u": 18, "most_u": 30},
    )
]
ICODEC = table(
    [(7.2, 20)],
    [(4.4, -20)],
    insulin="icodec",
    pen_step_u=10,
    every_days=7,
    start_u=140,
    most_u=220,
)
OWN = table(
    [(10, 8), (7.8, 6), (6.7, 4), (5.6, 2)],
    [(4.4, -2), (4.0, -4)],
    readings=2,
    every_days=7,
    pen_step_u=2,
    cut_share=0.2,
    pause_days=14,
)
KINDS = {
    "bedtime": result(brand="Lantus"),
    "premix": result(*PREMIX, brand="NovoMix 30", next_injection_at=datetime(2026, 9, 2, 7)),
    "icodec": result(ICODEC, brand="Awiqli"),
    "twelve weeks": result(valid_days=84),
    "no rise": result(table(above=(), most_u=26), alerts=["very_low_glucose"]),
    "clinic's own": result(OWN),
    "one reading": result(table([(5.5, 1)], readings=1, every_days=1, pause_days=0)),
}


def any_result(seed):
    """From one plain injection to three with a clinic's long tables and every urgent alert."""
    draw = random.Random(seed)
    times = draw.choice([["22:00"], [None], ["07:00", "18:00"], ["07:00", "12:30", "18:00"]])
    weekly = len(times) == 1 and draw.random() < 0.3
    step, differ = 10 if weekly else draw.choice([1, 1, 2]), draw.random() < 0.3
    above = [(6.4 + 1.1 * n, step * (n + 1)) for n in range(draw.randint(0, 7))]
    below = [(5.3 - 0.5 * n, -step * (n + 1)) for n in range(draw.randint(1, 2))]
    start_u = step * draw.choice([8, 20, 45])
    tables = [
        table(
            above,
            below,
            time_of_day=time,
            insulin="icodec" if weekly else draw.choice(["nph", "premixed degludec/aspart 70/30"]),
            pen_step_u=step,
            start_u=start_u,
            most_u=start_u * draw.choice([1, 2, 6]),
            reading="fasting" if time == times[-1] else "before_dinner",
            every_days=7 if weekly else 3 + differ * n,
            pause_days=7 + 7 * differ * n,
            cut_share=0.1 + 0.1 * differ * n,
        )
        for n, time in enumerate(times)
    ]
    return result(
        *tables,
        valid_days=draw.choice([7, 14, 28, 28, 91, 183]),
        alerts=draw.sample(URGENT, draw.choice([0, 0, 1, 2, len(URGENT)])),
        brand=draw.choice([None, "Lantus", "Humalog Mix25 KwikPen 100 units/mL suspension"]),
        regimen_from=draw.choice(["diary"] * 5 + ["pump"]),
        next_injection_at=datetime(2026, 9, draw.choice([2, 3]), 22),
    )
