"""The stock MLflow UI and optuna-dashboard on an output folder, on loopback only."""

import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import psutil

from ..errors import WorkbenchError, import_extra, suggest
from ..store import LEDGER_FILE_NAME
from ..store.files import sqlite_url
from . import ENVIRONMENT, FILE_NAME, OPTUNA_FILE_NAME
from .relocation import artifact_root, damaged, relocate
from .schema import is_about_mlflows_schema, upgrade_in_place, upgrade_mlflow
from .view import VIEW_TAG, runs_address

_HOST = "127.0.0.1"


def locate(name: str | None, out: Path | None) -> tuple[Path, str | None]:
    """The output folder and the experiment's name. Either argument may be an experiment's own folder."""
    for folder in (Path(given) for given in (name, out) if given):
        if (folder / LEDGER_FILE_NAME).is_file():
            return folder.resolve().parent, folder.resolve().name
    if name and out is None and (Path(name) / FILE_NAME).is_file():
        return Path(name), None
    if out is None and Path(LEDGER_FILE_NAME).is_file():
        return Path.cwd().parent, name or Path.cwd().name
    return out or Path("runs"), name


def serve_mlflow(out: Path, name: str | None, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until stopped. `on_ready` gets the address of the named experiment's runs, or of the latest one's."""
    database = _require(out / FILE_NAME, port)
    relocate(out)
    landing = _landing(database, name)

    def announce() -> None:
        on_ready(f"http://{_HOST}:{port}{landing}")

    failure = _serve(out, port, announce)
    if is_about_mlflows_schema(failure):
        if not upgrade_in_place(database, upgrade_mlflow):
            raise WorkbenchError(
                f"{database} was made by a release of MLflow that this one cannot read. Run each experiment's command "
                "again: that sets the file aside and fills a new one, with no training."
            )
        failure = _serve(out, port, announce)
    if failure:
        raise WorkbenchError(f"The MLflow server stopped: {failure.splitlines()[-1]}")


def _serve(out: Path, port: int, announce: Callable[[], None]) -> str:
    """Returns the server's log if it failed."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", sqlite_url(out / FILE_NAME), "--no-serve-artifacts"]
    command += ["--default-artifact-root", artifact_root(out), "--app-name", "workbench"]
    with tempfile.TemporaryFile("w+") as log:
        server = psutil.Popen(command, env=os.environ | ENVIRONMENT, stdout=log, stderr=subprocess.STDOUT)
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                announce()
            if server.wait() <= 0:
                return ""
            log.seek(0)
            return log.read().strip() or "it gave no reason"
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*server.children(recursive=True), server):
                    process.kill()


def serve_optuna(out: Path, name: str | None, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve optuna-dashboard until stopped. `on_ready` gets the address of the named study, or of the list."""
    from .optuna_store import open_storage

    dashboard = import_extra("optuna_dashboard", "dashboard")
    _require(out / OPTUNA_FILE_NAME, port)
    storage = open_storage(out, None)
    studies, landing = [study.study_name for study in storage.get_all_studies()], ""
    if name is not None:
        # A user's own study is in their own storage, and only its control is here.
        if not (own := [title for title in studies if title.partition("/")[0] == name]):
            raise WorkbenchError(f"{out / OPTUNA_FILE_NAME} has no study {name!r}. {suggest(name, studies)}")
        landing = f"/dashboard/studies/{storage.get_study_id_from_name(min(own, key=len))}"
    on_ready(f"http://{_HOST}:{port}{landing}")
    dashboard.run_server(storage, host=_HOST, port=port)


def _landing(database: Path, name: str | None) -> str:
    query = """SELECT name, experiment_id, experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = ?)
        FROM experiments e WHERE lifecycle_stage = 'active' AND experiment_id != 0
        ORDER BY (SELECT max(start_time) FROM runs WHERE experiment_id = e.experiment_id)"""
    try:
        with closing(sqlite3.connect(database, timeout=60)) as db:
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            known = {title: rest for title, *rest in db.execute(query, (VIEW_TAG,))}
    except sqlite3.DatabaseError as error:
        raise damaged(database, str(error)) from None
    if name is not None and name not in known:
        raise WorkbenchError(f"{database} has no experiment {name!r}. {suggest(name, known)}")
    return runs_address(*known[name or list(known)[-1]]) if known else ""


def _require(database: Path, port: int) -> Path:
    if not database.exists():
        raise WorkbenchError(
            f"There is no {database}. Run an experiment first, or give its folder with --out."
        )
    if _listening(port):
        raise WorkbenchError(f"Port {port} is in use. Choose another with --port.")
    return database


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
