"""Runs a job's tiles side by side on the CPU, each on one core.

torch's own threads meet after every layer. That is fast only on an idle machine: while a slide is being decoded, or
QuPath draws, they spend most of their time waiting for each other.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Barrier, Lock
from typing import TypeVar

import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_WORKERS = 8
"""Each holds a tile's features, and reading could not feed more."""
_starting = Lock()


def in_parallel(
    function: Callable[[Item], Outcome], items: Iterable[Item], most_workers: int = MOST_WORKERS
) -> Iterator[Outcome]:
    """Like `map`, and only a few items ahead. All jobs share the workers, so `function` must not wait for anything."""
    with _starting:
        workers = min(torch.get_num_threads(), most_workers)
        pool = _pool(workers, os.getpid())
    ahead: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) >= 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        for future in ahead:
            future.cancel()


@cache
def _pool(workers: int, _process: int) -> ThreadPoolExecutor:
    """A forked process needs its own."""
    threads = torch.get_num_threads()
    all_started = Barrier(workers)

    def keep_to_one_core() -> None:
        torch.get_num_threads()  # A thread's first use of torch would undo the setting.
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(workers, "sectio-worker")
    wait([pool.submit(keep_to_one_core) for _ in range(workers)])
    # The setting belongs to a thread, but the latest is also the default for new threads.
    torch.set_num_threads(threads)
    return pool
