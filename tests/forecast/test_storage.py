import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from train_forecaster import fingerprint

from dosefit import InputError
from dosefit.forecast import Forecaster
from dosefit.forecast.storage import POPULATION_FILE
from dosefit.physiology.type1 import MODEL
from dosefit.record import Series

STORED = Path(__file__).parents[1] / "released/stored"


@pytest.fixture(scope="module")
def saved(forecaster, tmp_path_factory):
    forecaster.save(path := tmp_path_factory.mktemp("saved") / "mine.npz")
    return path


def test_the_shipped_networks_were_trained_on_todays_features_and_model():
    with np.load(POPULATION_FILE) as arrays:
        np.testing.assert_allclose(arrays["fingerprint"], fingerprint(), atol=1e-6)


def test_a_saved_forecaster_gives_the_same_answers(forecaster, tmp_path):
    t_min = forecaster.record.span_min[1] - np.array([1500.0, 60])
    record = replace(
        forecaster.record,
        long_acting_u=Series(t_min, np.array([4.0, 5])),
        long_acting_insulin="degludec",
        other_long_acting={t_min[0]: "nph"},
    )
    forecaster = replace(forecaster, record=record)
    forecaster.save(tmp_path / "mine")
    loaded = Forecaster.load(tmp_path / "mine")
    assert loaded.forecast(bolus_u=2, carbs_g=20) == forecaster.forecast(bolus_u=2, carbs_g=20)


def test_a_forecaster_of_format_1_opens_and_forecasts_as_it_did(tmp_path):
    loaded = Forecaster.load(STORED / "forecaster.npz")
    result, then = loaded.forecast(bolus_u=1), json.loads((STORED / "forecast.json").read_text())
    assert len(loaded.record.sensor_mmol_l()) == 899
    for now, before in zip(result.forecast, then["forecast"], strict=True):
        assert now.glucose_mmol_l == pytest.approx(before["glucose_mmol_l"], abs=0.01)
    assert len(result.if_no_action) == len(result.forecast)
    loaded.save(tmp_path / "again")
    assert Forecaster.load(tmp_path / "again").forecast(bolus_u=1) == result


def test_parameters_that_were_fitted_for_another_model_are_not_used(saved, forecaster, tmp_path):
    with np.load(saved) as archive:
        arrays = dict(archive)
    arrays["parameter_draws"][:, MODEL.positions["return_rate"]] *= 3
    np.savez(tmp_path / "other.npz", **arrays)
    loaded = Forecaster.load(tmp_path / "other.npz")
    np.testing.assert_allclose(loaded.model.draws, forecaster.model.draws)
    for path in tmp_path / "other.npz", STORED / "forecaster.npz", STORED / "0.2.0/forecaster.npz":
        assert "outdated_forecaster" in [a.code for a in Forecaster.load(path).forecast().alerts]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("format_version", lambda x: x + 1),
        ("layer_1", lambda x: -x),
        ("layer_0", lambda x: x[:, 1:]),
        ("layer_2", lambda x: x[0, 0, 0]),
        ("curves", lambda x: -x),
        ("source", lambda x: np.array([{}])),
        ("glucose_mmol_l", lambda x: x[:, ::-1]),
        ("glucose_mmol_l", lambda x: x * np.nan),
        ("glucose_mmol_l", lambda x: x[0]),
        ("bolus_u", lambda x: x[:2]),
        ("carbs_g", lambda x: x.astype(str)),
        ("parameter_draws", lambda x: -x),
        ("parameter_draws", lambda x: 0 * x),
        ("usual_effects", lambda x: x[1:]),
        ("insulin", lambda x: "water"),
    ],
)
def test_a_damaged_array_is_refused(saved, tmp_path, name, damage):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(path := tmp_path / "damaged.npz", **arrays | {name: damage(arrays[name])})
    with pytest.raises(InputError, match="Fit and save"):
        Forecaster.load(path)


@pytest.mark.parametrize("offset", [0, -14], ids=["its name", "the length of its comment"])
def test_damage_to_the_list_of_members_hides_none(saved, tmp_path, offset):
    data = bytearray(saved.read_bytes())
    data[data.rindex(b"other_long_acting.npy" if offset else b"live.npy") + offset] ^= 0xFF
    (path := tmp_path / "damaged").write_bytes(data)
    with pytest.raises(InputError, match="Fit and save"):
        Forecaster.load(path)


@given(share=st.floats(0, 0.999) | st.floats(0.995, 0.99999), cut=st.booleans())
def test_damaged_bytes_are_refused_or_harmless(saved, forecaster, share, cut):
    data = bytearray(saved.read_bytes())
    data[place := int(share * len(data))] ^= 0xFF
    (path := saved.with_name("damaged")).write_bytes(data[:place] if cut else data)
    try:
        loaded = Forecaster.load(path)
    except InputError as error:
        assert error.reason == "bad_forecaster"
    else:
        assert loaded.forecast() == forecaster.forecast()


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text").write_text("hello")
    for path in (tmp_path / "text", tmp_path / "absent", POPULATION_FILE):
        with pytest.raises(InputError, match="Cannot load"):
            Forecaster.load(path)
