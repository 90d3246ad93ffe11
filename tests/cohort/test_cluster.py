import os
import signal
from pathlib import Path

import pytest

from sectio.cohort.pools import DaskPool
from sectio.errors import SectioError
from support.cohorts import CRASHES, SLOW, contents, run, statuses, write_slide

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    """A real scheduler on loopback, with two worker processes."""
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        env={"PYTHONPATH": str(Path(__file__).parents[1])},
    ) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_cohort_survives_a_crashing_reader_and_the_loss_of_a_worker(tmp_path, cluster):
    for number in range(10):
        write_slide(tmp_path / f"in/{number}.tif", SLOW, tissue_px=10 * number)
    run([tmp_path / "in"], tmp_path / "local")
    write_slide(tmp_path / "in/crash.tif", CRASHES)
    victims = [cluster.workers[0].pid]

    def lose_a_worker(entry):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    finished = run([tmp_path / "in"], tmp_path / "out", DaskPool(cluster.scheduler_address, 60), lose_a_worker)
    assert len(finished.entries) == 11
    assert statuses(tmp_path / "out") == statuses(tmp_path / "local") | {"crash.tif": "failed"}
    for number in range(10):
        assert contents(tmp_path / f"out/{number}") == contents(tmp_path / f"local/{number}")


def test_an_address_that_is_none_is_an_error():
    with pytest.raises(SectioError, match="No connection to a Dask scheduler"):
        DaskPool("nonsense://127.0.0.1:1", 60)
