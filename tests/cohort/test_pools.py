import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from sectio.cohort import pools
from sectio.cohort.pools import LocalPool
from sectio.cohort.worker import Worker
from sectio.progress import ignore_progress
from support.cohorts import (
    CRASHES,
    SLOW,
    contents,
    count_threads,
    hang,
    hold_memory,
    read_csv,
    run,
    run_in_processes,
    take_two_seconds,
    write_slide,
)


def reasons(out):
    return {row["slide"]: row["reason"] for row in read_csv(out / "slides.csv")}


def test_a_reader_that_crashes_costs_only_its_slide(tmp_path):
    for name, width in {"a": CRASHES, "b": CRASHES, "c": 320, "d": 320}.items():
        write_slide(tmp_path / f"in/{name}.tif", width)
    run_in_processes([tmp_path / "in"], tmp_path / "out")
    crashed = {name for name, reason in reasons(tmp_path / "out").items() if "crashed (" in reason}
    assert crashed == {"a.tif", "b.tif"}
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/result.json")) == ["c", "d"]


def test_a_reader_that_hangs_is_stopped_and_a_slow_one_is_not():
    children = multiprocessing.active_children()
    with closing(LocalPool(jobs=2, patience_s=1.5)) as pool:
        outcomes = dict(pool.run_all([hang, take_two_seconds, abs], 2, ignore_progress))
    assert str(outcomes[0]) == "No progress for 0.025 minutes, so it was stopped (--timeout)."
    assert outcomes[1] == "done"
    assert str(outcomes[2]).startswith("Unexpected TypeError")
    assert multiprocessing.active_children() == children


def test_a_worker_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    with closing(LocalPool(jobs=1, patience_s=60)) as pool:
        assert dict(pool.run_all([bool], 1, ignore_progress)) == {0: True}


@pytest.mark.slow
def test_killed_and_resumed_equals_a_clean_run(tmp_path):
    for number in range(10):
        write_slide(tmp_path / f"in/{number}.tif", SLOW, tissue_px=10 * number)
    (tmp_path / "in/3.tif").write_bytes(b"")
    script = "from support import cohorts; cohorts.run_in_processes(['in'], 'out')"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as process:
        while len(list(tmp_path.glob("out/*/result.json"))) < 2:
            assert process.poll() is None
            time.sleep(0.02)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert workers
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    assert 2 <= run([tmp_path / "in"], tmp_path / "out").skipped < 9
    run([tmp_path / "in"], tmp_path / "clean")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("cpu_max", "gigabytes", "threads"),
    [("max 100000", 99, "4"), ("600000 100000", 99, "3"), ("max 100000", 2, None), ("50000 100000", 99, None)],
)
def test_jobs_share_the_cores_as_far_as_memory_allows(tmp_path, monkeypatch, cpu_max, gigabytes, threads):
    (tmp_path / "cpu.max").write_text(cpu_max)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(pools, "_CONTAINER_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr(pools, "free_memory", lambda: gigabytes * 10**9)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(8), raising=False)
    with closing(LocalPool(jobs=None, patience_s=60)) as pool:
        assert dict(pool.run_all([count_threads] * 2, 16, ignore_progress)) == {0: threads, 1: threads}


@pytest.mark.parametrize(("megabytes", "together"), [(600, True), (1500, False), (9000, False)])
def test_large_slides_take_turns_at_the_memory(monkeypatch, megabytes, together):
    monkeypatch.setattr(pools, "usable_cores", lambda: 2)
    monkeypatch.setattr(pools, "free_memory", lambda: 2 * pools.BYTES_PER_JOB)
    with closing(LocalPool(jobs=None, patience_s=60)) as pool:
        list(pool.run_all([count_threads] * 2, 2, ignore_progress))
        works = [partial(hold_memory, megabytes * 10**6)] * 2
        (_, first_end), (second_start, _) = sorted(times for _, times in pool.run_all(works, 2, ignore_progress))
    assert (second_start < first_end) == together


@pytest.mark.parametrize("setting", ["", "1"])
def test_a_workers_start_leaves_the_users_safe_path_as_it_was(monkeypatch, setting):
    monkeypatch.setenv("PYTHONSAFEPATH", setting)
    Worker().stop()
    assert os.environ.get("PYTHONSAFEPATH", "") == setting
