import numpy as np
import pandas as pd
import pytest

from dosefit import InputError, run_trial
from dosefit.simulation import Cohort, Conditions, Integrator, RealRecords, Simulation

DAYS, BREAKFAST_HOUR = 8, 9


def ratio_at(hour):
    """A flat night, and a rise of 60 % after breakfast."""
    return 1 + 0.6 * np.maximum(0, 1 - abs(hour - BREAKFAST_HOUR - 2) / 2)


def write_record(path, level=8.0, days=DAYS, basal_u=lambda day: 20):
    time = pd.date_range("2025-03-03", periods=96 * days + 8, freq="15min")
    hour, day = time.hour + time.minute / 60, np.arange(len(time)) // 96
    columns = {
        "time": time,
        "glucose_mmol_l": level * ratio_at(hour),
        "carbs_g": np.where(hour == BREAKFAST_HOUR, 55, np.nan),
        "long_acting_u": np.where(hour == 22, basal_u(day), np.nan),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    write_record(folder / "1_steady.csv")
    write_record(folder / "2_short.csv", days=3)
    write_record(folder / "3_titrating.csv", basal_u=lambda day: 10 + 4 * day)
    write_record(folder / "4_low.csv", level=4.0)
    (folder / "notes.txt").write_text("not a record")
    return folder


def planted(folder, **cohort):
    cohort = Cohort(body="real-days", records={"folder": str(folder)}, **cohort)
    return cohort.draw(range(200), 1)


def on_pump(people, share_of_true_dose):
    run = Simulation(people, Conditions(sensor={"gain_sd": 0}), Integrator(hours=0), 96)
    run.run(96, basal_u_per_h=share_of_true_dose * people.true_dose_u_per_day[:, None] / 24)
    return run


def test_a_day_is_the_real_one_times_the_planted_level_and_nothing_more(folder):
    people = planted(folder)
    hour = (7 + np.arange(288) / 12) % 24
    for share, level in (0, people.drawn["g0"][:, None]), (1, 5.8):
        last_day = on_pump(people, share).readings_mmol_l[:, -289:-1]
        np.testing.assert_allclose(last_day / level / ratio_at(hour), 1, atol=0.005)


def test_the_record_keeps_the_real_meals_and_reading_times(folder):
    record = on_pump(planted(folder), 1).record(0)
    assert record.carbs_g.values.tolist() == [55] * 4
    assert set(record.carbs_g.t_min % 1440) == {60 * BREAKFAST_HOUR}
    assert set(np.diff(record.glucose_mmol_l.t_min)) == {15}


def test_planted_curves_run_from_steepening_to_a_strong_plateau(folder):
    people = planted(folder)
    dose_u = people.true_dose_u_per_day
    level = [people.steady_glucose_mmol_l(share * dose_u) for share in (0, 0.01, 0.99, 1)]
    slope_ratio = (level[0] - level[1]) / (level[2] - level[3])
    np.testing.assert_allclose(slope_ratio, people.drawn["flattening"], rtol=0.04)
    assert slope_ratio.min() < 0.8 and slope_ratio.max() > 6


def test_a_trial_says_which_records_were_left_out_and_why(folder):
    cohort = {"body": "real-days", "records": {"folder": str(folder)}}
    settings = {"cohort": cohort, "arms": [{"strategy": "ada"}]}
    (note,) = run_trial("meals-72h", people=2, settings=settings).notes
    for words in "1 records", "under 5 whole days", "change in insulin", "under 4.4", "error":
        assert words in note


def test_a_folder_without_a_suitable_record_is_refused(tmp_path):
    write_record(tmp_path / "short.csv", days=3)
    with pytest.raises(InputError, match="1 with under 5 whole days"):
        planted(tmp_path)


def test_all_of_a_persons_records_are_held_out_or_none(tmp_path):
    for person in range(90):
        for visit in "ab":
            (tmp_path / f"{person}_{visit}.csv").touch()
    tuning, held_out = (
        [path.name[:-6] for path in RealRecords(folder=str(tmp_path), use=use).chosen_paths()]
        for use in ("tuning", "held-out")
    )
    assert not set(tuning) & set(held_out) and len(tuning + held_out) == 180
    assert 40 < len(held_out) < 80
