from pathlib import Path

import pytest

from dosefit import fit_forecaster, read


@pytest.fixture(scope="package")
def record():
    """The first week of the simulated type 1 example."""
    whole = read(Path(__file__).parents[2] / "examples/type1-pump.csv")
    return whole.until(whole.span_min[0] + 7 * 1440)


@pytest.fixture(scope="package")
def forecaster(record):
    return fit_forecaster(record)
