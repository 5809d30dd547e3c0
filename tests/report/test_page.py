import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit import InputError, read, write_report
from dosefit.core.results import Alert, Refusal
from dosefit.readers import write_table
from dosefit.readers.inspection import Inspection, inspect_record
from dosefit.record import GlucoseUnit, Series
from dosefit.report.drawing import plot


def digest(page):
    return re.search(r"SHA-256 of the data as read (\w{64})", page.text)[1]


def test_the_hash_follows_the_data_and_not_its_file(type2, report, tmp_path):
    write_table(type2, tmp_path / "copy.xlsx")
    copy = replace(read(tmp_path / "copy.xlsx"), unit=GlucoseUnit.MG_DL)
    carbs = Series(type2.carbs_g.t_min, type2.carbs_g.values + 1)
    records = type2, copy, replace(type2, carbs_g=carbs), replace(type2, insulin="regular")
    first, same, *changed = (digest(report([(r, inspect_record(r))])) for r in records)
    assert first == same
    assert first not in changed


def test_a_result_remembers_its_record_but_json_and_equality_do_not(type2, report):
    result = inspect_record(type2).about(type2)
    returned = Inspection.model_validate_json(result.model_dump_json())
    assert returned == result
    assert "The record" in report(result).figures
    assert report(returned).figures == {}


def test_plotly_is_embedded_once_and_only_if_needed(type2, report):
    assert report([(type2, inspect_record(type2))] * 3).html.count("* plotly.js v") == 1
    page = report(
        Refusal(source="a\x1b\udcff.csv", reason="unknown_unit", message="Name it."),
        show_names=True,
    )
    assert "<script" not in page.html
    assert r"a\x1b\udcff.csv No answer Name it." in page.text


def test_unreadable_people_keep_their_row(dosefit, examples, page):
    run = dosefit("inspect", "absent.csv", examples / "type2-pump.csv", "--report", page.path)
    assert run.status == 2
    assert re.search(r"Record 1 No answer .*type2-pump\.csv Read 1 alert 4 ", page.text)


def test_bad_requests_are_refused(type2, tmp_path):
    write_table(type2, data := tmp_path / "data.csv")
    result = inspect_record(read(data))
    for path, people in ((data, result), (tmp_path / "no" / "r.html", result), ("r.html", [])):
        with pytest.raises(InputError):
            write_report(path, people)
    assert read(data) == type2


@given(st.text("<>&/ab;#\"' "))
def test_no_label_reaches_plotly_as_a_tag(text):
    assert not set("<>") & set(plot.encoded({"data": [{"name": text}]})["data"][0]["name"])


def test_a_report_loads_no_slow_library(examples, page):
    program = (
        "import sys, dosefit, dosefit.readers.inspection as i;"
        "r = dosefit.read(sys.argv[1]);"
        "dosefit.write_report(sys.argv[2], [(r, i.inspect_record(r))]);"
        "print({'plotly', 'pandas', 'scipy', 'numba'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, examples / "type2-pump.csv", page.path]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"


def test_alerts_come_before_the_answer_in_their_order(type2, report):
    alerts = Alert(code="low", message="A low."), Alert(code="gap", message="A <gap>.")
    result = inspect_record(type2).model_copy(update={"alerts": alerts, "metrics": None})
    text = report([result] * 2).text
    assert "A low. A <gap>. Read The record has" in text
    assert "Read 2 alerts" in text
