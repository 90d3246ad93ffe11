"""Running a network: on which device, in which precision, and on how many cores."""

import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from threading import Barrier, Lock, RLock
from typing import TypeVar

import cv2
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sectio.errors import ResourceError
from sectio.progress import Progress

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_WORKERS = 8
"""Each holds a tile's features, and reading could not feed more."""
_starting = Lock()
_apple_gpu = RLock()


def available_devices() -> list[str]:
    """Those that work, the best first."""
    return [name for name in _gpus() if not _fault(name)] + ["cpu"]


def choose_device(name: str) -> torch.device:
    """A GPU that is there but cannot compute gives way to the CPU. `device_notices` says so."""
    name = name.strip().lower()
    if name == "auto":
        return torch.device(available_devices()[0])
    numbered = re.fullmatch(r"cuda:(\d+)", name)
    if name == "cpu" or name in _gpus() or (numbered and int(numbered[1]) < torch.cuda.device_count()):
        return torch.device("cpu" if _fault(name) else name)
    raise ResourceError(f"There is no device '{name}' here. Choose from: auto, {', '.join(available_devices())}.")


def device_notices(name: str) -> list[str]:
    """Why `choose_device` passed over a GPU."""
    name = name.strip().lower()
    faults = [_fault(each) for each in (_gpus() if name == "auto" else [name])]
    return [f"The GPU cannot run this version of torch ({fault}), so the CPU was used." for fault in faults if fault]


@cache
def _gpus() -> dict[str, str | None]:
    """Those that are there. A driver that is too old shows only in a warning, which is kept."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    complaints = [str(each.message) for each in caught if "CUDA initialization" in str(each.message)]
    return {name: None for name in found if found[name]} | ({"cuda": complaints[0]} if complaints else {})


@cache
def _fault(name: str) -> str | None:
    """torch calls a card available even if it has no code for it. Only a computation tells."""
    fault = None if name == "cpu" else _gpus().get(name)
    if name != "cpu" and not fault:
        try:
            with _apple_gpu:
                ones = torch.ones(1, 1, 2, 2, device=name)
                functional.conv2d(ones, ones).item()
        except RuntimeError as error:
            fault = None if is_out_of_memory(error) else str(error)
    return fault and re.split(r"\n|\. ", fault.strip())[0]


@contextmanager
def device_turn(device: torch.device, progress: Progress) -> Iterator[None]:
    """One job at a time on Apple's GPU, where torch crashes if two threads compute at once."""
    if device.type != "mps":
        yield
        return
    while not _apple_gpu.acquire(timeout=0.2):
        progress("Waiting for the GPU", 0)
    try:
        yield
    finally:
        _apple_gpu.release()


def is_out_of_memory(error: Exception) -> bool:
    """Each library says so in its own way, and torch has a class of error only for CUDA."""
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem
    if isinstance(error, RuntimeError) and re.search("DefaultCPUAllocator|MPS backend out of memory", str(error)):
        return True
    return isinstance(error, MemoryError | torch.OutOfMemoryError)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training, which keeps its weights in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16)


def use_huge_pages() -> None:
    """For work on large tensors, where Linux's page faults take up to a third of the time. Call it before the first.

    Not for a slide with the bundled models: on a virtual machine, fresh huge pages cost more than they save it.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def fold_normalization(network: nn.Module) -> None:
    """Fold each normalization into the convolution before it. The network cannot be trained afterwards."""
    for module in network.eval().modules():
        if isinstance(module, nn.Sequential):
            for index in range(len(module) - 1):
                convolution, normalization = module[index], module[index + 1]
                if isinstance(convolution, nn.Conv2d) and isinstance(normalization, nn.BatchNorm2d):
                    module[index] = fuse_conv_bn_eval(convolution, normalization)
                    module[index + 1] = nn.Identity()


def in_parallel(
    function: Callable[[Item], Outcome], items: Iterable[Item], most_workers: int = MOST_WORKERS
) -> Iterator[Outcome]:
    """Like `map`, with each item on one core of the CPU, and only a few items ahead.

    torch's own threads meet after every layer. That is fast only on an idle machine: while a slide is being decoded, or
    QuPath draws, they mostly wait for each other. All jobs share the workers, so `function` must not wait for anything.
    """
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
