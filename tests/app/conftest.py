import pytest
from app.serving import Served


@pytest.fixture
def app(tmp_path):
    with Served(tmp_path / "data" / "clinic.sqlite") as served:
        yield served
