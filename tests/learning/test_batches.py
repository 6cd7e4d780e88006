from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from threading import Barrier

import pytest
import torch

from medssl.learning.batches import map_batches

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def cores_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_two_batches_run_at_once_on_a_core_each_and_come_back_in_order():
    both = Barrier(2, timeout=60)

    def work(batch):
        both.wait()
        return batch, torch.get_num_threads()

    assert list(map_batches(work, range(10), CPU)) == [(batch, 1) for batch in range(10)]
    assert cores_of_a_new_thread() == 2


def test_only_a_few_batches_are_read_ahead():
    endless = count()
    assert list(islice(map_batches(str, endless, CPU), 3)) == ["0", "1", "2"]
    assert next(endless) < 10


def test_a_fault_in_a_batch_reaches_the_caller_and_leaves_the_cores_as_they_were():
    with pytest.raises(ZeroDivisionError):
        list(map_batches(lambda batch: 1 / batch, range(-3, 20), CPU))
    assert cores_of_a_new_thread() == 2
