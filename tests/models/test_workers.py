import subprocess
import sys
from itertools import count, islice

import pytest

from sectio.models.devices import in_parallel

THREADS_OF_EACH = """
from concurrent.futures import ThreadPoolExecutor
import torch
from sectio.models.devices import in_parallel
torch.set_num_threads(3)
in_workers = set(in_parallel(lambda _: torch.get_num_threads(), range(50)))
print(*in_workers, torch.get_num_threads(), ThreadPoolExecutor().submit(torch.get_num_threads).result())
"""


def test_outcomes_keep_their_order_and_few_items_are_taken_ahead():
    items = count()
    assert list(islice(in_parallel(str, items, most_workers=2), 20)) == [str(number) for number in range(20)]
    assert next(items) <= 24


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 1 / number, [2, 1, 0, 3]))


def test_workers_keep_to_one_core_and_other_threads_keep_theirs():
    run = subprocess.run([sys.executable, "-c", THREADS_OF_EACH], capture_output=True, text=True)
    assert run.stdout.split() == ["1", "3", "3"], run.stderr
