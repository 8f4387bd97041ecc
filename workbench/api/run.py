"""`run`. This module is light, so that the helper processes can start before the heavy libraries are imported."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from ..config.sources import Request, resolve
from ..errors import in_python_terms
from ..session.helpers import Helpers
from ..session.progress import Progress, notebook_bar

if TYPE_CHECKING:
    from ..experiment.workspace import Workspace
    from .results import Results


@in_python_terms
def run(
    source: Any,
    *,
    loss: Any = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] = warnings.warn,
    **settings: Any,
) -> "Results":
    """Tune each loss, track every run, and weigh them against BCE. Calling it again resumes or extends.

    Args:
        source: a DataFrame, or the path of a table or of a TOML experiment file.
        loss: a built-in loss's name ("ks", "focal", "smooth_ks" or "auc"), a `Loss` of your own, an object with
            hscredit's `gradient` and `hessian`, or a list of them. The default is "ks".
        on_progress: called after each trial with `(done, total, best_ks)`. By default a notebook shows a bar.
        on_notice: called with each message that does not stop the run.
        settings: the command line's options and the experiment file's keys, such as
            `target="bad", trials=40, booster="xgboost", incumbent="bureau_score", name="cards"`.

    Returns:
        The finished experiment, which is also in the folder `out/name`.

    Raises:
        WorkbenchError: for a problem that you can fix. Finished trials are kept.
    """
    return run_request(resolve(source, settings | {"loss": loss}), on_progress or notebook_bar(), on_notice)


def run_request(
    request: Request,
    on_progress: Callable[[Progress], None],
    notify: Callable[[str], None],
    on_start: Callable[["Workspace"], None] = lambda workspace: None,
) -> "Results":
    """The same for settings that are gathered already. `on_start` is called once the data is read."""
    with sigterm_interrupts(), closing(Helpers(request.experiment, notify)) as helpers:
        from ..experiment.prepare import prepare_request
        from ..session.running import run_workspace
        from .results import Results

        workspace = prepare_request(request)
        on_start(workspace)
        for note in workspace.notes:
            notify(note)
        run_workspace(workspace, helpers, on_progress, notify)
    return Results(request.experiment.out / request.experiment.name)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, unless the program has a handler of its own."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
