import os
import time
from contextlib import closing

from workbench.execution.executors import LocalWorkers


def test_a_worker_that_grows_by_400_mb_is_not_replaced():
    def grow(kept, size):
        kept.append(b"x" * size)
        time.sleep(1.1)  # loky looks at a worker's memory once a second.
        return os.getpid(), len(kept)

    with closing(LocalWorkers(1)) as worker:
        worker.load([])
        pids, counts = zip(*(worker.call("growing", grow, size) for size in (1, 400_000_000, 1)), strict=True)
    assert len(set(pids)) == 1 and counts == (1, 2, 3)
