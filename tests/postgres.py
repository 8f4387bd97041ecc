"""A PostgreSQL server of our own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from .support import free_port

PASSWORD = "s3cret-pw"
POSTGRES = [
    *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
    *filter(None, [shutil.which("initdb")]),
]


@contextmanager
def postgres():
    programs, port = Path(POSTGRES[0]).resolve().parent, free_port()
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, **owner)

        def call(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, check=True, **owner)

        call("initdb", "-U", "team", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")

        def send(number):
            server = psutil.Process(int(Path(folder, "data/postmaster.pid").read_text().split()[0]))
            for process in (server, *server.children()):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)

        try:
            yield SimpleNamespace(
                url=f"postgresql://team:{PASSWORD}@127.0.0.1:{port}/postgres",
                restart=lambda: call("pg_ctl", "restart", "-l", "log", "-m", "fast"),
                signal=send,
            )
        finally:
            send(signal.SIGCONT)
            call("pg_ctl", "stop", "-m", "immediate")
