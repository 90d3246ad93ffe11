"""How many slides this machine can work on at once."""

from contextlib import suppress
from pathlib import Path

import psutil

from sectio.models.memory import free_memory

BYTES_PER_JOB = 1_500_000_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """Those that this process may use, which under SLURM or in a container are fewer than the machine's."""
    process = psutil.Process()
    cores: int = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CONTAINER_LIMIT.read_text().split())
        cores = min(cores, max(quota // period, 1))
    return cores


def fitting_jobs(wanted: int) -> int:
    return max(min(wanted, usable_cores(), free_memory() // BYTES_PER_JOB), 1)
