"""The stock MLflow UI and optuna-dashboard on an output folder, on loopback only."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from .. import tracking
from ..errors import WorkbenchError, import_extra
from ..store.files import sqlite_url
from ..tracking.relocation import artifact_root, relocate

_HOST = "127.0.0.1"


def serve_mlflow(out: Path, port: int, on_ready: Callable[[str], None]) -> None:
    database = _require(out / tracking.FILE_NAME, port)
    relocate(out)
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        _HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--backend-store-uri", sqlite_url(database), "--no-serve-artifacts"]
    command += ["--default-artifact-root", artifact_root(out)]
    with tempfile.TemporaryFile("w+") as log:
        server = psutil.Popen(
            command, env=os.environ | tracking.ENVIRONMENT, stdout=log, stderr=subprocess.STDOUT
        )
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                on_ready(f"http://{_HOST}:{port}")
            if server.wait() > 0:
                log.seek(0)
                raise WorkbenchError(
                    f"The MLflow server stopped: {(log.read().strip().splitlines() or ['?'])[-1]}"
                )
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*server.children(recursive=True), server):
                    process.kill()


def serve_optuna(out: Path, port: int, on_ready: Callable[[str], None]) -> None:
    from ..tuning.storage import FILE_NAME, open_storage

    dashboard = import_extra("optuna_dashboard", "dashboard")
    _require(out / FILE_NAME, port)
    storage = open_storage(out, None)
    on_ready(f"http://{_HOST}:{port}")
    dashboard.run_server(storage, host=_HOST, port=port)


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
