"""Options in, progress and errors out."""

import io
import signal
import sys

from ..errors import WorkbenchError, redact


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe may not be able to encode Δ.
        sys.stdout.reconfigure(errors="replace")
    try:
        from .commands import app

        app(prog_name="workbench")
    except WorkbenchError as error:
        sys.exit(f"Error: {redact(str(error))}")
    except MemoryError:
        sys.exit("Error: out of memory. Lower --jobs or sample the rows; finished trials are kept.")
    except KeyboardInterrupt:
        sys.exit(130)
