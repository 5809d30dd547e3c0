"""Words and marks in sheets and exports, and injections that are written twice."""

import csv
import io
import json
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError, Record, read
from dosefit.readers import write_table
from dosefit.readers.people import read_each_person
from dosefit.record.remarks import reported_lows

FASTING = (9.3, 8.6, 10.4, 9.9, 8.2)
DAYS = 15


def lines(header, cells):
    """A diary from 1 March on. `cells` gives the rest of each day's row."""
    rows = [[f"2025-03-{day + 1:02}", *map(str, cells(day))] for day in range(DAYS)]
    return as_csv([["Date", *header.split(",")], *rows])


def as_csv(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.fixture
def diary(sheet, tmp_path):
    """Read a diary, and check that the plain table holds all of it."""

    def read_diary(text, **options):
        record = sheet(text, **options)
        write_table(record, tmp_path / "plain.csv")
        for copy in (Record.from_frame(record.to_frame()), read(tmp_path / "plain.csv")):
            assert (copy, copy.brand, copy.prescribed) == (record, record.brand, record.prescribed)
        return record

    return read_diary


def texts(record):
    return [remark.text for remark in record.remarks]


def with_column(title, cell):
    return lines(f"Fasting,Levemir,{title}", lambda day: (FASTING[day % 5], 26, cell(day)))


def with_last_row(reading, dose):
    return lines("Fasting,Levemir", lambda day: (reading, dose) if day == 14 else (9.3, 26))


def once(text, usual=""):
    return lambda day: text if day == 13 else usual


def in_turn(*cells):
    return lambda day: cells[day % len(cells)]


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("Sleep", in_turn(7.2, 3.4, 6.1)),
        ("Sleep (h)", in_turn(7.2, 3.4, 6.1)),
        ("Uni", in_turn(7, 3.5, 6.5, 8)),
        ("Evening walk (km)", in_turn(3.1, 2.7, 3.6)),
        ("Weight", lambda day: 88 + day / 10),
        ("Verenpaine", lambda day: f"{120 + day}/80"),
        ("Tabletten", in_turn("Metformin 850")),
        ("Site", in_turn("left arm", "right arm", "left leg", "right leg")),
        ("Breakfast", lambda day: f"{day + 1} crackers"),
        ("Bedtime", in_turn("22:30", "23:00")),
        ("Hypo?", once("no")),
        ("Ketones", in_turn(0.1, 0.3)),
        ("Taken?", in_turn("yes")),
        ("Day", in_turn("Sat", "Sun", "Mon", "Tue", "Wed", "Thu", "Fri")),
        ("Notes", in_turn("-", "")),
        ("Exercise (min)", in_turn(0, 30, 45)),
        ("Exercise", in_turn("yes", "no")),
        ("Weight (kg)", in_turn(88, *[""] * 6)),
        ("Paino", lambda day: 88 if day < 12 else 87),
        ("Ozempic (mg)", in_turn(1, *[""] * 6)),
        ("Baseline weight", in_turn(88)),
        ("Visit", lambda day: f"V{day // 7}"),
        ("Symptoms", in_turn("no")),
        ("Dose missed?", in_turn("no")),
    ],
)
def test_a_daily_column_changes_nothing(diary, title, cell):
    assert diary(with_column(title, cell)) == diary(with_column("Empty", in_turn("")))


@pytest.mark.parametrize(
    ("title", "cell", "kept", "low"),
    [
        ("Notes", once("started antibiotics"), ["started antibiotics"], False),
        ("Bemerkung", in_turn("müde"), ["müde"] * DAYS, False),
        ("Muuta", once("kuumetta"), ["Muuta: kuumetta"], False),
        ("Hypo?", once("yes", "no"), ["Hypo?: yes"], True),
        ("Hypo?", in_turn("yes"), ["Hypo?: yes"] * DAYS, True),
        ("Hypos", once(1, 0), ["Hypos: 1"], True),
        ("Ill?", in_turn("no", "yes", "no"), ["Ill?: yes"] * 5, False),
        ("Pills", once("cortisone", "metformin"), ["Pills: cortisone"], False),
        ("Pills", lambda d: "cortisone" if d > 6 else "aspirin", ["Pills: cortisone"] * 7, False),
        ("Cortisone", once(20, 0), ["Cortisone: 20"], False),
        ("Weight", once("88, fainted", 88), ["Weight: 88, fainted"], False),
        ("Lows", once(3.2), ["Lows: 3.2"], True),
        ("Elevenses", lambda d: 2.9 if d == 13 else FASTING[d % 5], ["Elevenses: 2.9"], False),
        ("Food", once("juice for a hypo", "rice"), ["Food: juice for a hypo"], True),
        ("Ketones", once(1.7, 0.1), ["Ketones: 1.7"], False),
        ("Notes", once("ketones"), ["ketones"], False),
        ("Prednisolone", lambda d: 40 if d < 12 else 10, ["Prednisolone: 10"] * 3, False),
        ("Cortisone", lambda d: 20 if d > 5 else "", ["Cortisone: 20"] * 7, False),
        ("Cortisone", lambda d: 20 if d < 11 else "", ["Cortisone: empty from this day on"], False),
        ("Symptoms", in_turn("dizzy"), ["Symptoms: dizzy"] * DAYS, False),
        ("Tag", in_turn("po jídle"), ["Tag: po jídle"] * DAYS, False),
        ("Own goal", in_turn(8.5), ["Own goal: 8.5"] * DAYS, False),
        ("Diet", once("fast begins"), ["Diet: fast begins"], False),
        ("Hypos", once("?", 0), ["Hypos: ?"], True),
        ("Hypo time", once("03:00"), ["Hypo time: 03:00"], True),
        ("After walk", once(2.9, 7.1), ["After walk: 2.9"], False),
        ("", once("fell over"), ["fell over"], False),
    ],
)
def test_what_is_no_routine_is_kept(diary, title, cell, kept, low):
    record = diary(with_column(title, cell))
    assert (texts(record), bool(reported_lows(record))) == (kept, low)
    assert record.meter_mmol_l.values.tolist() == list(FASTING * 3)


@pytest.mark.parametrize(
    ("cell", "readings", "kept"),
    [
        ("8.8 (3.1 at 4am)", [8.8], True),
        ("8.8; 3.1 at 4am", [8.8], True),
        ("3.4 felt odd", [3.4], True),
        ("4.4 (ate at 11am)", [4.4], True),
        ("8.8, 2 biscuits", [8.8], True),
        ("8.8 (poor control)", [8.8], True),
        ("15.1 ketones", [15.1], True),
        ("6.6|3.1", [3.1, 6.6], False),
        ("low battery", [], True),
        ("not well", [], True),
        ("shaky 2.9", [], True),
        ("９．４", [9.4], False),
        ("0.1 ketones", [], False),
        ("1.2 ketones", [], True),
        ("2.6 (control solution)", [], False),
    ],
)
def test_a_reading_with_words(diary, cell, readings, kept):
    record = diary(with_last_row(cell, 26))
    assert record.meter_mmol_l.values[14:].tolist() == readings
    assert (record.clock.minute_of_day(record.meter_mmol_l.t_min) == 7 * 60).all()
    assert [text.partition(": ")[2] for text in texts(record)] == [cell] * kept


@pytest.mark.parametrize(
    ("cell", "dose_u", "kept"),
    [
        ("26 right arm", 26, True),
        ("26 cortisone 20mg", 26, True),
        ("26 (no Novorapid left)", 26, True),
        ("26 regular pen", 26, True),
        ("26; Levemir 30 from Monday", 26, True),
        ("26 (missed dinner)", 26, True),
        ("26 (not taken)", 0, False),
        ("Levemir 26 U, skipped", 0, False),
        ("missed (vomiting)", 0, True),
    ],
)
def test_a_dose_with_words(diary, cell, dose_u, kept):
    record = diary(with_last_row(9.3, cell))
    assert (record.long_acting_u.values[14:].tolist(), len(record.bolus_u)) == ([dose_u], 0)
    assert texts(record) == [f"Levemir: {cell}"] * kept


@pytest.mark.parametrize(
    "cells",
    [("about 9", 26), ("9.3 2.9", 26), ("1O.2", 26), ("9·4", 26), (9.3, "2 x 13"), (9.3, "26 mg")],
)
def test_a_cell_that_could_be_misread_is_refused(sheet, refusal, cells):
    assert refusal(sheet, with_last_row(*cells)).reason == "bad_number"


def test_a_fasting_reading_that_is_moved_out_of_the_morning_is_quoted(diary):
    for cell in ("4.4 at 11am", "4.4 after breakfast"):
        assert texts(diary(with_last_row(cell, 26))) == [f"Fasting: {cell}"]


def test_a_column_says_that_a_dose_was_not_taken(diary):
    record = diary(with_column("Taken?", once("no", "yes")))
    assert record.long_acting_u.values[-3:].tolist() == [26, 0, 26]
    assert diary(with_column("Tablets", once("missed", "yes"))).long_acting_u.values.all()


def test_a_remark_without_a_time_is_within_its_day_and_the_record(diary):
    notes = {12: "tired", 13: "3.0 at 2am", 14: "tired"}
    record = diary(with_column("Notes", lambda day: notes.get(day, "")))
    times = [f"{record.clock.to_datetime(r.t_min):%d %H:%M}" for r in record.remarks]
    assert times == ["13 12:00", "14 02:00", "15 07:00"]
    assert record.until(record.span_min[1]).remarks == record.remarks


@pytest.mark.parametrize("row", ["fainted,,", "fainted", "Max dose and then a hypo,,"])
def test_words_in_a_row_without_a_date_are_kept(diary, row):
    record = diary(with_last_row(9.3, 26) + f"Week 3,,\n{row}")
    assert texts(record) == [row.strip(",")]
    assert record.clock.to_datetime(record.remarks[0].t_min).day == DAYS


@pytest.mark.parametrize("row", ["NB:,fainted,", '"fainted on 12/03/2025, see nurse",,'])
def test_a_footer_is_of_the_latest_day(diary, row):
    header, *rows = with_last_row(9.3, 26).splitlines()
    record = diary("\n".join([header, *reversed(rows), row]))
    assert ["fainted" in text for text in texts(record)] == [True]
    assert record.clock.to_datetime(record.remarks[0].t_min).day == DAYS


@pytest.mark.parametrize(
    ("line", "kept"),
    [("Name: Ann", False), ("Note: flu", True), ("hypos", True), ("on steroids this week", True)],
)
def test_words_above_the_header(diary, line, kept):
    record = diary(f"My blood sugar and insulin\n{line}\n{with_last_row(9.3, 26)}")
    assert texts(record) == [line] * kept


@pytest.mark.parametrize(
    ("name", "row", "kept"),
    [
        ("Notes", ["flu"], ["flu"]),
        ("Events", ["2025-03-14", "flu"], ["Another sheet or file has words that were not read."]),
        ("Lists", ["left arm"], []),
    ],
)
def test_a_workbooks_comments_and_other_sheets(tmp_path, name, row, kept):
    from openpyxl import Workbook
    from openpyxl.comments import Comment

    book = Workbook()
    for cells in csv.reader(with_last_row(9.3, 26).splitlines()):
        book.active.append(cells)
    book.active["B14"].comment = Comment("3.1 at 2am", "Ann")
    book.create_sheet(name).append(row)
    book.save(tmp_path / "log.xlsx")
    record = read(tmp_path / "log.xlsx")
    assert texts(record) == ["Comment: 3.1 at 2am", *kept]
    assert [low.mmol_l for low in reported_lows(record)] == [3.1]


def test_a_chinese_header_needs_no_spaces(diary):
    record = diary("日期,空腹血糖,早餐后血糖\n2025-03-01,8.1,11.2\n")
    assert record.clock.minute_of_day(record.meter_mmol_l.t_min).tolist() == [420, 630]
    assert len(record.after_meal) == 1


def test_the_tag_fasting_names_no_fast_insulin(diary):
    rows = "07:00,9.3,Fasting,,", "09:00,2.6,Control solution L1,,", "22:00,,,Levemir,26"
    record = diary("Time,BG,Type,Insulin,Units\n" + "\n".join(f"2025-03-01 {r}" for r in rows))
    assert (record.meter_mmol_l.values.tolist(), record.remarks) == ([9.3], ())


@pytest.mark.parametrize(
    ("title", "before"),
    [("NovoMix 30", None), ("Ryzodeg", None), ("Xultophy", None), ("Tresiba", "degludec")],
)
def test_a_mixture_is_not_in_use_before_its_first_injection(diary, title, before):
    record = diary(lines(f"Fasting,{title}", lambda day: (9.3, 20 if day > 9 else "")))
    earlier, later = (record.window(until=f"2025-03-{day}") for day in (10, 11))
    assert (earlier.long_acting_insulin, later.brand) == (before, title)


def test_a_file_of_notes_beside_the_diary_is_read(sheet, tmp_path):
    sheet(with_last_row(9.3, 26))
    (tmp_path / "notes.csv").write_text("Date,Comment\n2025-03-14,flu\n")
    assert texts(read(tmp_path)) == ["flu"]


def test_an_event_without_a_value_is_kept(diary):
    rows = "2025-03-01 07:00,Blood glucose,8.1,mmol/L", "2025-03-01 11:00,Hypo,,"
    assert texts(diary("\n".join(["Time,Type,Value,Unit", *rows]))) == ["Hypo"]


@pytest.mark.parametrize(
    ("header", "cells", "after_meal", "before_dinner"),
    [
        ("BG,When", ("Fasting", "After breakfast", "Before dinner"), [1], [2]),
        ("BG,Meal marker", ("", "After meal", "Before meal"), [1], [2]),
        ("BG,Notes", ("fasting", "2 h after breakfast", ""), [1], []),
        ("BG,After meal", ("", "X", ""), [1], []),
        ("BG,After meal", (0, 1, 0), [1], []),
        ("Postprandial glucose,Other", ("", "", ""), [0, 1, 2], []),
        ("BG,When", ("Fasting", "Morning", "Afternoon"), [], []),
    ],
)
def test_meal_marks(diary, header, cells, after_meal, before_dinner):
    rows = zip(("07:00", "09:30", "18:00"), cells, strict=True)
    record = diary(f"Time,{header}\n" + "\n".join(f"2025-03-01 {t},8.1,{c}" for t, c in rows))
    t_min = record.meter_mmol_l.t_min
    assert (len(t_min), record.remarks) == (3, ())
    assert record.after_meal.t_min.tolist() == t_min[after_meal].tolist()
    assert record.before_dinner.t_min.tolist() == t_min[before_dinner].tolist()


@pytest.mark.parametrize(
    ("title", "cell", "kept"),
    [("Control test", "X", []), ("Tag", "QC", []), ("Comment", "Ketones", ["Ketones: 2.4"])],
)
def test_a_test_that_is_not_of_the_persons_glucose_is_left_out(diary, title, cell, kept):
    rows = f"2025-03-01,06:50,2.4,{cell}", "2025-03-01,07:00,9.3,", "2025-03-02,07:00,8.6,"
    above = "Meter 12,2025-03-03,10:00,,"
    record = diary(
        "\n".join([above, f"Date,Time,Result,{title},Before meal", *(f"{r},X" for r in rows)])
    )
    assert (record.meter_mmol_l.values.tolist(), texts(record)) == ([9.3, 8.6], kept)


@pytest.mark.parametrize("name", ["plain.csv", "plain.xlsx"])
def test_a_remark_stays_text_in_a_spreadsheet(sheet, tmp_path, name):
    from dosefit.readers.sources import documents

    record = sheet(with_column("Notes", in_turn("=1+1; a|b", '-3 "kg"; \x1b[2J')))
    write_table(record, tmp_path / name)
    assert read(tmp_path / name) == record
    cells = [cell for row in documents([tmp_path / name])[0].head for cell in row]
    assert "'=1+1; a|b" in cells
    assert not any(cell.startswith(("=", "-")) or "\x1b" in cell for cell in cells)


LAYOUTS = (
    (["Date", "Fasting", "Before dinner", "Levemir", "Weight", "Hypo?", "Notes"],
     lambda day: [["8.6", "3.4", "26", "88", "no", ""]]),
    (["Date", "Time", "When", "Result", "Unit", "Insulin type", "Units"],
     lambda day: [["07:00", "Fasting", "3.4", "mmol/L", "", ""],
                  ["22:00", "Bedtime", "8.6", "mmol/L", "Levemir", "26"]]),
    (["Date", "Time", "BG (mg/dL)", "Medication"],
     lambda day: [["Fasting", "61", ""], ["Bedtime", "150", "Levemir 26 U"]]),
)  # fmt: skip
WORDS = ("hypo", "ill", "not", "no", "after", "lunch", "low", "2.8", "12", "at 3am", "mg", "Fiasp")
WORDS += ("test", "long", "flu", "x", "头晕", "?", "(", ")", ",", "=", "😵", "tablet", "regular")


@given(
    layout=st.sampled_from(LAYOUTS),
    added=st.lists(st.sampled_from(WORDS) | st.text(max_size=6), max_size=3).map(" ".join),
    word=st.sampled_from(("unwell", "Fieber", "头晕", "hypo")),
    chance=st.randoms(use_true_random=False),
)
@settings(max_examples=200, derandomize=True)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_words_in_any_cell_are_refused_or_kept(tmp_path_factory, layout, added, word, chance):
    header, of_day = layout
    rows = [[f"2025-03-{day + 1:02}", *row] for day in range(DAYS) for row in of_day(day)]
    path = tmp_path_factory.mktemp("diary") / "log.csv"
    path.write_text(as_csv([header, *rows]), encoding="utf-8")
    before = read(path)
    row, column = chance.choice(rows[-3:]), chance.randrange(len(header))
    parts = [row[column], *chance.sample([added, word], 2)]
    row[column] = " ".join(parts if chance.random() < 0.8 else parts[::-1])
    path.write_text(as_csv([header, *rows]), encoding="utf-8")
    try:
        after = read(path)
    except InputError:
        return
    assert not before.remarks
    assert any(word in text for text in texts(after))
    lows_mmol_l = np.append(after.meter_mmol_l.values, [x.mmol_l for x in reported_lows(after)])
    assert np.sum(lows_mmol_l < 3.9) >= np.sum(before.meter_mmol_l.values < 3.9)
    assert Record.from_frame(after.to_frame()) == after


def daily_u(record):
    days = record.clock.wall_min(record.long_acting_u.t_min) // 1440
    return set(np.bincount(np.unique(days, return_inverse=True)[1], record.long_acting_u.values))


@pytest.mark.parametrize("title", ["Levemir per day", "Levemir total", "Basal", "Levemir"])
def test_a_column_that_adds_up_the_others_is_left_out(diary, title):
    header = f"Fasting,Levemir AM,{title},Levemir PM"
    record = diary(lines(header, lambda day: (9.3, 12, 62 if day == 13 else 26, 14)))
    assert (daily_u(record), texts(record)) == ({26}, [f"{title}: 62"])


@pytest.mark.parametrize(
    "header", ["Levemir,Detemir", "Levemir bedtime,Basal", "Levemir 1,Levemir 2"]
)
def test_columns_that_may_repeat_each_other_are_refused(sheet, refusal, header):
    text = lines(f"Fasting,{header}", lambda day: (9.3, 26, 26))
    assert "may hold the same injections" in refusal(sheet, text).message
    assert daily_u(sheet(text, columns={"long_acting_u": header})) == {52}


def test_equal_doses_in_the_morning_and_the_evening_are_two(diary):
    text = lines("Fasting,NPH morning,NPH dinner", lambda d: (9.3, 14, 14 if d % 4 else "missed"))
    record = diary(text)
    minutes = record.clock.minute_of_day(record.long_acting_u.t_min)
    assert minutes.tolist() == [425, 1085] * DAYS
    assert record.long_acting_u.values[::2].tolist() == [14] * DAYS


@pytest.mark.parametrize("time", ["08:00", "21:40", "22:00"])
@pytest.mark.parametrize("last_u", [26, 62])
def test_the_injections_of_two_files_count_once(sheet, tmp_path, time, last_u):
    sheet(with_last_row(9.3, 26))
    app = lines("Time,Long-acting", lambda day: (time, last_u if day == 14 else 26))
    (tmp_path / "app.csv").write_text(app)
    record = read(tmp_path)
    assert (daily_u(record), len(record.long_acting_u)) == ({26}, DAYS)
    assert (record.long_acting_insulin, record.other_long_acting) == ("detemir", {})
    assert len(record.remarks) == (last_u != 26)


def test_a_reading_in_a_diary_and_in_the_meters_export_counts_once(sheet, tmp_path):
    sheet(with_last_row(9.3, 26))
    (tmp_path / "meter.csv").write_text(lines("Time,Meter", lambda day: ("06:20", 9.3)))
    record = read(tmp_path)
    assert record.clock.minute_of_day(record.meter_mmol_l.t_min).tolist() == [380] * DAYS


@pytest.mark.parametrize(
    ("title", "insulin", "brand"),
    [
        ("lantus SoloStar (U), bedtime", "glargine", "Lantus"),
        ("Tresiba 200 U/mL", "degludec-u200", "Tresiba U200"),
        ("Toujeo Max", "glargine-u300-max", "Toujeo Max"),
        ("NovoMix 30 dinner (U)", "premixed aspart 70/30", "NovoMix 30"),
        ("Suliqua", "glargine with lixisenatide", "Suliqua"),
        ("Kyinsu", "icodec with semaglutide", "Kyinsu"),
    ],
)
@pytest.mark.parametrize("dose", [20, ""])
def test_a_header_names_the_product_even_if_its_column_is_empty(diary, title, insulin, brand, dose):
    record = diary(as_csv([["Date", "Fasting", title], ["2025-03-01", 9.3, dose]]))
    assert (record.long_acting_insulin, record.brand) == (insulin, brand)


@pytest.mark.parametrize(
    ("title", "option", "insulin", "brand", "conflicts"),
    [
        ("Lantus", "glargine", "glargine", "Lantus", 0),
        ("Basal", "semglee", "glargine", "Semglee", 0),
        ("Tresiba U200", "Tresiba", "degludec-u200", "Tresiba U200", 0),
        ("Lantus", "Tresiba", "degludec", "Tresiba", 1),
        ("Xultophy", "Tresiba", "degludec with liraglutide", "Xultophy", 1),
    ],
)
def test_an_option_beside_the_files_own_name(diary, title, option, insulin, brand, conflicts):
    text = lines(f"Fasting,NPH,{title}", lambda day: (9.3, 30, "") if day < 9 else (9.3, "", 20))
    record = diary(text, long_acting=option)
    assert (record.long_acting_insulin, record.brand) == (insulin, brand)
    assert (len(record.conflicts), set(record.other_long_acting.values())) == (conflicts, {"nph"})


def test_an_option_that_contradicts_the_fast_insulin(sheet):
    text = lines("Fasting,Actrapid", lambda day: (9.3, 6))
    assert [len(sheet(text, insulin=name).conflicts) for name in ("Fiasp", "regular")] == [1, 0]


@pytest.mark.parametrize(
    ("title", "cell", "option"),
    [("Notes", "", "Humalog U200"), ("insulin_name", "Lyumjev 200", None), ("Drug", "U-200", None)],
)
def test_concentrated_insulin_in_a_pump_is_refused(sheet, refusal, title, cell, option):
    rows = f"time,glucose_mmol_l,basal_u_per_h,{title}", f"2025-03-01 07:00,8,1.1,{cell}"
    assert refusal(sheet, *rows, insulin=option).reason == "concentrated_insulin"
    assert sheet(rows[0].replace("basal_u_per_h", "bolus_u"), rows[1], insulin=option)


def test_a_studys_columns_prescribe_for_each_person(tmp_path):
    header = "Patient,Date,Fasting,Lantus,Weight (lb),Target,Current dose,Since,Max dose,Max step"
    rows = [
        f"{header},Next visit".split(","),
        ["A", "2025-03-02", 160, 20, 220, "", "7:00=20, 18:00=16", "2025-02-20", 60, 4, 14],
        ["A", "2025-03-01", 170, 20, 200, 126, "22:00=30", "", "", "", ""],
        ["B", "2025-03-01", 150, 20, "", "", "", "", "", "", ""],
        ["C", "2025-03-01", 150, 20, "", "ask", "", "", "", "", ""],
        ["D", "2025-03-01", 150, 20, "", "", "30", "", "", "", ""],
    ]
    (path := tmp_path / "study.csv").write_text(as_csv(rows))
    a, b, c, d = read_each_person(path).values()
    assert a.prescribed == {
        "weight_kg": pytest.approx(99.79, abs=0.01),
        "target_mmol_l": pytest.approx(7.0, abs=0.01),
        "current_dose": {"07:00": 20, "18:00": 16},
        "since": date(2025, 2, 20),
        "most_u": 60,
        "max_step_u": 4,
        "next_visit_days": 14,
    }
    assert (a.remarks, daily_u(a), b.prescribed) == ((), {20}, {})
    assert Record.from_frame(a.to_frame()).prescribed == a.prescribed
    assert "'ask' under 'Target'" in c.message
    assert "22:00=30" in d.message


def test_one_persons_diary_prescribes_only_a_target(diary):
    text = lines("Fasting,Levemir,Weight,Target", lambda day: (9.3, 26, 88, "6-8"))
    assert diary(text).prescribed == {"target_mmol_l": 7}


STAMP = "2025-03-01T07:00:00Z"
EXPORTS = {
    "nightscout.json": json.dumps([
        {"sgv": 120, "dateString": STAMP},
        {"eventType": "Note", "created_at": STAMP, "notes": "flu"},
        {"eventType": "Note", "created_at": STAMP, "notes": "Tresiba 20 U"},
        {"eventType": "Note", "created_at": STAMP, "notes": "AAPS started"},
        {"eventType": "Profile Switch", "created_at": STAMP, "notes": "Weekend"},
        {"eventType": "Announcement", "created_at": STAMP, "notes": "Eat 9 g", "enteredBy": "AAPS"},
    ]),
    "tidepool.json": json.dumps(
        [{"type": "smbg", "time": STAMP, "value": 7, "units": "mmol/L", "notes": ["flu"]}]
    ),
    "xdrip.csv": "DAY;TIME;UDT_CGMS;BG_LEVEL;CH_GR;BOLUS;REMARK\n01.03.2025;07:00;120;;;;flu\n"
    "01.03.2025;07:05;121;;;20;Lantus",
    "diabetes-m.csv": "DateTimeFormatted,glucose,carb_bolus,correction_bolus,basal,notes\n"
    "2025-03-01 07:00:00,7,0,0,0,flu",
    "mysugr.csv": "Date,Time,Tags,Blood Sugar Measurement (mmol/L),Insulin Injection Units (Pen),"
    "Basal Injection Units,Insulin Injection Units (pump),Insulin (Meal),Insulin (Correction),"
    'Temporary Basal Percentage,Meal Carbohydrates (Grams),Meal Descriptions,Note\n'
    '2025-03-01,09:00,"Breakfast, After the meal",7,,,,,,,,oats,flu',
    "libre.csv": "Device Timestamp,Record Type,Historic Glucose mmol/L,Notes\n"
    "2025-03-01 07:00,0,7,\n2025-03-01 07:05,6,,flu",
    "clarity.csv": "Index,Timestamp,Event Type,Event Subtype,Glucose Value (mmol/L)\n"
    "1,,Alert,Low,3.9\n2,2025-03-01T07:00:00,EGV,,7\n3,2025-03-01T07:01:00,Health,flu,",
    "carelink.csv": "Index,Date,Time,Sensor Glucose (mmol/L),Event Marker\n"
    "0,2025/03/01,07:05:00,,flu\n1,2025/03/01,07:00:00,7,Code: 1003",
    "notes_data_1.csv": "Name:A,Date Range:2025-03-01 - 2025-03-02\nTimestamp,Value\n"
    "2025-03-01 07:00,flu",
}  # fmt: skip


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_keeps_a_persons_words_and_not_a_machines(tmp_path, name):
    (tmp_path / name).write_text(EXPORTS[name])
    if "_data_" in name:
        (tmp_path / "log.csv").write_text(with_last_row(9.3, 26))
    record = read(tmp_path)
    assert record.format != "plain"
    assert [text.removeprefix("Health: ") for text in texts(record)] == ["flu"]
    assert len(record.after_meal) == (record.format == "mysugr")
    assert Record.from_frame(record.to_frame()) == record


def test_inspect_lists_the_remarks(dosefit, tmp_path):
    (path := tmp_path / "log.csv").write_text(with_column("Notes", once("hypo \x1b[2J")))
    assert "2025-03-14 12:00  hypo \\x1b[2J (read as a low)" in dosefit("inspect", path).out


@pytest.mark.parametrize(
    ("name", "readings"),
    [("accuchek_control_test", 3), ("sheet_ketone_in_comment", 2), ("diary_two_readings_bar", 7)],
)
def test_shared_marks(shared, name, readings):
    record = read(shared / "exports/more-cases" / name)
    assert (len(record.meter_mmol_l), len(record.glucose_mmol_l)) == (readings, 0)
