from dataclasses import replace

import numpy as np
import pytest
from report.test_record_figures import MIDNIGHT_MIN, steady

from dosefit.record import Boluses, Series
from dosefit.record.record import UNSIZED_BOLUS
from dosefit.report.drawing import svg
from dosefit.report.drawing.day_view import day_view
from dosefit.report.section import View


def at(*hours):
    return MIDNIGHT_MIN + 60 * np.array(hours, float)


RECORD = steady(
    2,
    bolus_u=Boluses(at(22, 32, 43), np.array([10, 4.25, 3]), np.array([0, 0, 120.0])),
    carbs_g=Series(at(32, 36), np.array([45, np.nan])),
    long_acting_u=Series(at(46), np.array([22.0])),
)


def second_day(record, **options):
    return day_view(View(record, record.unit, 7), *at(24, 48), **options)


def traces(figure):
    return {trace["name"]: trace for trace in figure.plot["data"]}


def on_board_u(record, hour):
    line = traces(second_day(record))["Bolus on board"]
    return np.interp(at(hour)[0], line["x"].astype(float), line["y"])


def test_each_entry_has_its_amount_also_in_a_still_picture():
    figure = second_day(RECORD)
    labels = [text for trace in figure.plot["data"] for text in trace.get("hovertext", ())]
    assert labels == ["45", "?", "4.25", "3 over 2 hours", "22"]
    assert all(f">{text}</text>" in svg.picture(figure) for text in labels)


@pytest.mark.parametrize("record", [RECORD, RECORD.window(last="1d")])
def test_insulin_on_board_holds_the_bolus_of_the_day_before(record):
    for hours in (2, 4):
        expected_u = 10 * (1 + hours * 60 / 55) * np.exp(-hours * 60 / 55)
        assert on_board_u(record, 22 + hours) == pytest.approx(expected_u, rel=0.05)
    assert on_board_u(replace(record, insulin="regular"), 26) > 3


def test_insulin_on_board_is_unknown_after_a_bolus_without_an_amount():
    record = replace(RECORD, unsized_doses=Series(at(30), np.array([UNSIZED_BOLUS])))
    assert [bool(np.isnan(on_board_u(record, h))) for h in (29, 33, 37)] == [False, True, False]


def test_a_change_stands_beside_what_was_logged():
    boluses = Boluses(at(22, 32, 40, 43), np.array([10, 2, 1.5, 3]), np.array([0, 0, 0, 120.0]))
    drawn = traces(second_day(RECORD, changed=replace(RECORD, bolus_u=boluses)))
    assert drawn["Changed, U"]["hovertext"] == ["4.25→2", "0→1.5"]
    assert drawn["Bolus"]["hovertext"] == ["", "3 over 2 hours"]
    assert "Changed, g" not in drawn
    assert drawn["Changed"]["y"].sum() != drawn["Bolus on board"]["y"].sum()


def test_excluded_hours_are_marked():
    record = RECORD.window(exclude="2024-10-05T10:00..2024-10-05T14:00")
    ends = traces(second_day(record))["Left out"]["x"][:2]
    assert [str(end)[-5:] for end in ends] == ["10:00", "14:00"]
