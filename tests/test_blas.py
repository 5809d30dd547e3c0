from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from response.planted import planted
from threadpoolctl import ThreadpoolController

from dosefit import backtest, fit_forecaster, fit_response
from dosefit.compiled.threads import _controller, one_blas_thread
from dosefit.forecast.networks.network import Network


@pytest.fixture
def threads():
    """Reads the thread count, in a process whose user has two."""
    blas: ThreadpoolController = _controller().select(user_api="blas")
    if not blas.info():
        pytest.skip("this BLAS has no thread control")
    with blas.limit(limits=2):
        yield lambda: max(library["num_threads"] for library in blas.info())


def test_the_limit_lasts_until_the_last_of_two_overlapping_calls_ends(threads):
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert threads() == 1
    second.__exit__(None, None, None)
    assert threads() == 2


def test_the_limit_is_lifted_by_another_thread_than_the_one_that_set_it():
    blas = _controller().select(user_api="blas")
    if {library.get("threading_layer") for library in blas.info()} != {"pthreads"}:
        pytest.skip("this BLAS has no limit for the whole process")
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as setup:  # a thread that has ended does not control the limit
        users = setup.submit(blas.limit, limits=2).result()
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result(), second.__enter__()
        other.submit(first.__exit__, None, None, None).result()
        during = {library["num_threads"] for library in blas.info()}
        second.__exit__(None, None, None)
        after = {library["num_threads"] for library in blas.info()}
    with ThreadPoolExecutor(1) as teardown:
        teardown.submit(users.restore_original_limits).result()
    assert (during, after) == ({1}, {2})


@pytest.mark.parametrize("job", [backtest, fit_forecaster, fit_response])
def test_fits_run_on_one_thread_and_restore_the_users_setting(threads, monkeypatch, job):
    seen = []

    def watch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, **k: seen.append(threads()) or original(*a, **k)
        )

    for owner, name in (np.linalg, "solve"), (np.linalg, "lstsq"), (Network, "trained"):
        watch(owner, name)
    watch(Network, "__call__")
    job(planted(4, per_u=4.0))
    assert (set(seen), threads()) == ({1}, 2)
