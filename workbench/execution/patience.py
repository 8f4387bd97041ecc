"""How long a run waits in silence for a worker or a server."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS, LOOKS = 25.0, 10


def silent() -> str:
    """The middle of a sentence about one that is frozen."""
    return f"has not answered for {SECONDS:g} seconds"


@contextmanager
def waiting_for(server: str, notify: Callable[[str], None]) -> Iterator[None]:
    """Say so, if the block takes too long."""
    message = f"Waiting for {server}, which {silent()}. Ctrl-C stops the run, and finished trials are kept."
    timer = threading.Timer(SECONDS, notify, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
