import pytest

from dosefit import InputError, read
from dosefit.readers.inspection import inspect_record


@pytest.fixture
def sheet(tmp_path):
    """Write these lines to a file, and read it."""

    def read_lines(*lines, name="log.csv", **options):
        path = tmp_path / name
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read(path, **options)

    return read_lines


@pytest.fixture
def refusal():
    """The error with which a call is refused."""

    def refuse(call, *arguments, **options):
        with pytest.raises(InputError) as caught:
            call(*arguments, **options)
        return caught.value

    return refuse


@pytest.fixture
def inspected():
    return lambda path, **options: inspect_record(read(path, **options))
