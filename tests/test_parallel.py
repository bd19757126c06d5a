import threading

import pytest

from equiview import parallel


@pytest.mark.skipif(parallel.THREADS < 2, reason="needs two threads")
def test_a_slow_item_does_not_hold_up_a_stage():
    count, last_done = 20 * parallel.THREADS, threading.Event()

    def work(item):
        if item == count - 1:
            last_done.set()
        return item if item or last_done.wait(10) else None

    assert parallel.thread_map(work, range(count), "Working") == list(range(count))


def test_an_error_ends_the_work_that_waits_and_outlasts_the_work_that_runs():
    begun, ended = [], []

    def work(item):
        if not item:
            raise ValueError
        begun.append(item)
        threading.Event().wait(0.02)
        ended.append(item)

    with pytest.raises(ValueError):
        parallel.thread_map(work, range(1000), "Working")
    assert sorted(begun) == sorted(ended) and len(begun) < 900
