from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info

from qpgd_np.network.threads import serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def held():
    with serial_blas():
        return blas_threads()


def test_any_thread_can_hold_blas_to_one_and_it_is_let_go():
    usual = blas_threads()
    with ThreadPoolExecutor(1) as other:
        assert [held(), other.submit(held).result(), held()] == [{1}] * 3
    assert blas_threads() == usual
