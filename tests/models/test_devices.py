import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
import torch

from sectio import pipeline
from sectio.models import devices
from sectio.models.devices import in_parallel
from sectio.options import Options
from sectio.slides.pyramid import ArraySlide

BLANK = ArraySlide(np.full((64, 64, 3), 243, np.uint8), 8)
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


@pytest.fixture
def fresh_devices():
    """What torch has found is remembered for a process's life."""
    for remembered in (devices._gpus, devices._fault):
        remembered.cache_clear()
    yield
    for remembered in (devices._gpus, devices._fault):
        remembered.cache_clear()


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_card_that_cannot_compute_gives_way_to_the_cpu_and_the_result_says_why(name, monkeypatch, fresh_devices):
    def no_kernel(*size, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "ones", no_kernel)
        assert devices.available_devices() == ["cpu"]
    (notice,) = pipeline.segment_slide(BLANK, Options(device=name)).notices
    assert "no kernel image is available for execution on the device), so the CPU was used" in notice


def test_a_driver_that_is_too_old_is_named(monkeypatch, fresh_devices):
    def complain():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. Please update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", complain)
    assert devices.choose_device("cuda").type == "cpu"
    assert "driver on your system is too old" in devices.device_notices("cuda")[0]
    assert devices.device_notices("cpu") == []


@pytest.mark.parametrize(("device", "most_at_once"), [("mps", 1), ("cpu", 3)])
def test_jobs_take_turns_on_apples_gpu_only(device, most_at_once, monkeypatch):
    blank, running, crowds, stages = pipeline.segment_slide(BLANK, Options(device="cpu")), [], [], set()

    def job(*arguments):
        running.append(1)
        time.sleep(0.4)
        crowds.append(len(running))
        running.pop()
        return blank

    def run(_):
        return pipeline.segment_slide(BLANK, Options(), progress=lambda stage, done: stages.add(stage))

    monkeypatch.setattr(pipeline, "choose_device", lambda name: torch.device(device))
    monkeypatch.setattr(pipeline, "_segment", job)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    assert max(crowds) == most_at_once
    assert ("Waiting for the GPU" in stages) == (device == "mps")
