import os
import sys
import time
from contextlib import closing
from importlib import import_module

from workbench.execution.executors import LocalWorkers
from workbench.experiment.coordinator import Coordinator
from workbench.experiment.description import describe
from workbench.experiment.prepare import prepare
from workbench.experiment.resuming import begin
from workbench.session.helpers import Helpers
from workbench.store.ledger import Ledger

from ..support import HOLDOUT


def test_a_worker_that_grows_by_400_mb_is_not_replaced():
    def grow(kept, size):
        kept.append(b"x" * size)
        time.sleep(1.1)  # loky looks at a worker's memory once a second.
        return os.getpid(), len(kept)

    with closing(LocalWorkers(1)) as worker:
        worker.load([])
        pids, counts = zip(*(worker.call("growing", grow, size) for size in (1, 400_000_000, 1)), strict=True)
    assert len(set(pids)) == 1 and counts == (1, 2, 3)


def test_workers_train_without_pandas_and_a_loss_may_still_import_it(table, tmp_path):
    workspace, ledger = prepare(table, **HOLDOUT | {"jobs": 2}, out=tmp_path), Ledger()
    begin(ledger, workspace, describe(workspace))
    with closing(Helpers(workspace.experiment)) as helpers:
        executor = helpers.executor(workspace, print)
        Coordinator(workspace, ledger).run(executor)
        loaded = executor.call("looking", lambda _: {"lightgbm", "pandas", "sklearn"} & set(sys.modules))
        assert loaded == {"lightgbm"}
        assert executor.call("importing", lambda _: int(import_module("pandas").Series([1, 2]).sum())) == 3
