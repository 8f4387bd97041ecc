"""Dask, PostgreSQL and an MLflow server together, all real and all on loopback."""

import os
import signal
import sys
import threading
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial

import optuna
import pytest
from distributed import Client
from mlflow import MlflowClient

from workbench import WorkbenchError, run
from workbench.execution import patience
from workbench.tracking.name_lock import NameLock

from ..postgres import PASSWORD, POSTGRES, postgres
from ..support import FINISHED, free_port, kill_tree, serving, wait_for
from .killing import outcome


def test_a_team_set_up_under_faults_gives_the_local_answer(table, finished, tmp_path, capfd, monkeypatch):
    scheduler_port, mlflow_port = free_port(), free_port()
    address, dask = f"tcp://127.0.0.1:{scheduler_port}", [sys.executable, "-m", "dask"]
    with ExitStack() as stack:

        def start(name, command, port=None):
            (tmp_path / name).mkdir(exist_ok=True)
            return stack.enter_context(serving(command, port, cwd=tmp_path / name))

        def start_worker(name):
            return start(
                name,
                [
                    *dask,
                    "worker",
                    address,
                    "--host=127.0.0.1",
                    "--nthreads=1",
                    "--no-nanny",
                    "--no-dashboard",
                    "--dashboard-address=127.0.0.1:0",
                ],
            )

        def start_mlflow():
            command = [sys.executable, "-m", "mlflow", "server", "--port", mlflow_port, "--workers=1"]
            return start("server", [*command, "--backend-store-uri=sqlite:///team.db"], mlflow_port)

        storage = stack.enter_context(postgres()).url if POSTGRES else None
        listen = [
            "--host=127.0.0.1",
            "--port",
            scheduler_port,
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        scheduler = start("scheduler", [*dask, "scheduler", *listen], scheduler_port)
        workers, server = [start_worker("first"), start_worker("second")], start_mlflow()
        with Client(address) as cluster:
            cluster.wait_for_workers(2, timeout=120)
        client = MlflowClient(f"http://127.0.0.1:{mlflow_port}")

        def logged():
            found = client.get_experiment_by_name("loans")
            return client.search_runs([found.experiment_id]) if found else []

        def outage():
            wait_for(logged)
            kill_tree(server)

        def intrude():
            with pytest.raises(WorkbenchError, match="Another run is writing"):
                run(table, **FINISHED, storage=storage, out=tmp_path / "other")

        def freeze(process, until):
            process.suspend()
            thaw = threading.Thread(
                target=lambda: wait_for(lambda: until in str(notices)) and process.resume()
            )
            thaw.start()
            stack.callback(thaw.join)

        monkeypatch.setattr(patience, "SECONDS", 5)
        faults = {
            2: lambda: freeze(scheduler, "the Dask scheduler"),
            **({0: intrude} if POSTGRES else {}),
            4: lambda: kill_tree(workers[0]),
            7: outage,
            10: lambda: (start_worker("late"), workers[1].suspend()),
            14: start_mlflow,
        }
        notices = []
        run(
            table,
            **FINISHED | {"jobs": None},
            out=tmp_path / "runs",
            scheduler=address,
            storage=storage,
            tracking_uri=f"http://team:{PASSWORD}@127.0.0.1:{mlflow_port}",
            on_progress=lambda progress: faults.pop(progress.done, lambda: None)(),
            on_notice=notices.append,
        )

        said = ("Waiting for the Dask scheduler", "The study goes on", "the others take over its work")
        assert not faults and len(notices) == 3 and all(words in str(notices) for words in said)
        assert outcome(tmp_path / "runs", "loans") == outcome(finished.folder.parent, "loans")
        with Client(address) as cluster:
            plugins = partial(cluster.run, lambda dask_worker: list(dask_worker.plugins))
            wait_for(lambda: "workbench" not in str(plugins()), 20)
        assert len(logged()) == 30
        for one in logged():
            plots = [file for file in client.list_artifacts(one.info.run_id) if file.path.endswith(".png")]
            assert one.info.status != "RUNNING" and len(plots) == 3

        def rival(progress):
            if progress.done == 3:
                wait_for(lambda: len(logged()) > 30)
                run(table, **twice, out=tmp_path / "theirs")

        twice = FINISHED | {"trials": 2, "seed": 1, "tracking_uri": f"http://127.0.0.1:{mlflow_port}"}
        run(table, **twice, out=tmp_path / "ours", on_progress=rival)
        children = Counter(one.data.tags.get("mlflow.parentRunId") for one in logged())
        assert children.pop(None) == 3 and sorted(children.values()) == [9, 9, 29]
        if POSTGRES:
            study = optuna.load_study(study_name="loans", storage=storage)
            assert [trial.params for trial in study.trials] == [
                trial.params for trial in finished.study.trials
            ]
    assert PASSWORD not in str(capfd.readouterr()) + str(notices)
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()
    ]
    if not POSTGRES:
        assert not os.environ.get("CI"), "CI must install PostgreSQL"
        pytest.skip("PostgreSQL is not installed: Dask and the MLflow server passed, with Optuna on SQLite")


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_a_database_that_restarts_or_freezes_never_mixes_two_runs(table, tmp_path, monkeypatch):
    settings, notices = FINISHED | {"trials": 4}, []
    with postgres() as server:

        def notice(message):
            notices.append(message)
            server.signal(signal.SIGCONT)

        def faults(progress):
            if progress.done == 2:
                server.restart()
                run(table, **settings, storage=server.url, out=tmp_path / "second")

        run(table, **settings, storage=server.url, out=tmp_path / "first", on_progress=faults)
        assert [
            trial.number for trial in optuna.load_study(study_name="loans", storage=server.url).trials
        ] == [0, 1, 2, 3]

        with closing(NameLock(server.url, "held")) as first:
            server.restart()
            with closing(NameLock(server.url, "held")), pytest.raises(WorkbenchError, match="Another run"):
                first.renew()

        monkeypatch.setattr(patience, "SECONDS", 2)
        server.signal(signal.SIGSTOP)
        run(table, **settings, storage=server.url, out=tmp_path / "first", on_notice=notice)
        assert notices[0].startswith("Waiting for the Optuna storage")
