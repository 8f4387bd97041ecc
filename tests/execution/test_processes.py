import os
import signal
from contextlib import closing
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from workbench.execution import launching, patience
from workbench.execution.executors import LocalWorkers


def noted(kept):
    kept.append(None)
    return os.getpid(), len(kept), Path.cwd(), os.environ.get("LENDER")


@pytest.mark.parametrize("forks", [True, False])
def test_a_worker_keeps_its_resident_and_has_the_callers_present_surroundings(monkeypatch, tmp_path, forks):
    monkeypatch.setattr(launching, "FORKS", forks and launching.FORKS)
    for lender in ("first", "second"):
        (tmp_path / lender).mkdir()
        monkeypatch.chdir(tmp_path / lender)
        monkeypatch.setenv("LENDER", lender)
        with closing(LocalWorkers(1)) as worker:
            worker.load([])
            (pid, *first), second = (worker.call("noting", noted) for _ in range(2))
        assert first == [1, tmp_path / lender, lender] and second[:2] == (pid, 2)


def test_a_frozen_workers_job_goes_to_another_and_so_does_a_dead_fork_servers(monkeypatch):
    monkeypatch.setattr(patience, "SECONDS", 0.5)
    notices = []
    with closing(LocalWorkers(1, notify=notices.append)) as worker:
        worker.load([])
        frozen = psutil.Process(worker.call("noting", noted)[0])
        frozen.parent().kill()
        frozen.send_signal(signal.SIGSTOP)
        assert worker.call("noting", noted)[0] != frozen.pid
    assert notices == [
        f"Process {frozen.pid} has not answered for 0.5 seconds, so another takes over its work."
    ]


def test_a_worker_imports_from_the_present_folder_under_the_present_umask(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(".")
    before = os.umask(0o022)
    for umask in (0o027, 0o077):
        (folder := tmp_path / str(umask)).mkdir()
        (folder / "lender.py").write_text(f"NUMBER = {umask}")
        monkeypatch.chdir(folder)
        os.umask(umask)
        with closing(LocalWorkers(1)) as worker:
            os.umask(before)
            worker.load(None)
            assert worker.call("importing", lambda _: (import_module("lender").NUMBER, os.umask(0))) == (
                umask,
                umask,
            )


def test_a_frozen_fork_server_is_replaced(monkeypatch):
    monkeypatch.setattr(patience, "SECONDS", 0.5)
    with closing(LocalWorkers(1)) as worker:
        worker.load([])
        psutil.Process(worker.call("noting", noted)[0]).parent().suspend()
    with closing(LocalWorkers(1, notify=print)) as worker:
        worker.load([])
        assert worker.call("noting", noted)[1] == 1


def test_an_error_in_a_worker_keeps_its_type_and_its_place():
    with closing(LocalWorkers(1)) as worker, pytest.raises(AttributeError, match="in noted"):
        worker.load(None)
        worker.call("noting", noted)
