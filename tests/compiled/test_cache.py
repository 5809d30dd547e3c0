import errno
import runpy
import struct

import pytest

from dosefit.compiled import kernels


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The answer of a freshly declared kernel, and whether it came from the cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    script = tmp_path / "scaling.py"
    script.write_text(
        "from dosefit.compiled import kernel\n@kernel\ndef f(x):\n    return 1.37 * x"
    )

    def run():
        kernel = runpy.run_path(str(script), run_name=__name__)["f"]
        return kernel(1.0), bool(kernel.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:200] + bytes(len(data) - 400) + data[-200:],
    ],
)
def test_a_damaged_cache_is_compiled_and_written_again(run, tmp_path, suffix, damage):
    assert run() == (1.37, False)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(1.37, False), (1.37, True)]


def test_a_changed_constant_in_the_machine_code_is_noticed(run, tmp_path):
    run()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes().replace(struct.pack("d", 1.37), struct.pack("d", 9.0)))
    assert run() == (1.37, False)


def test_a_full_disk_does_not_stop_a_kernel(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(kernels.IndexDataCacheFile, "_open_for_write", full)
    assert [run(), run()] == [(1.37, False)] * 2
