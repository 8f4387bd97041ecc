"""Options in, progress and errors out."""

import atexit
import gc
import io
import signal
import sys
import warnings

from ..errors import WorkbenchError, redact


def main() -> None:
    """The `workbench` command."""
    gc.set_threshold(200_000)  # At the default, collections take a fifth of the time spent importing.
    atexit.register(gc.freeze)  # Python would go through every object once more as it ends.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe may not be able to encode Δ.
        sys.stdout.reconfigure(errors="replace")
    warnings.formatwarning = lambda message, *where, **line: f"{message}\n"
    try:
        from .commands import app

        app(prog_name="workbench")
    except WorkbenchError as error:
        sys.exit(f"Error: {redact(error.with_flags)}")
    except MemoryError:
        sys.exit(
            "Error: out of memory. Lower --jobs, or use fewer rows or columns; finished trials are kept."
        )
    except KeyboardInterrupt:
        sys.exit(130)
