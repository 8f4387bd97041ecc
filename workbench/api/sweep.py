"""`sweep`. Like `run` it is light, so that the helper processes can start first."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config.sources import Request
from ..errors import WorkbenchError
from ..session.helpers import Helpers
from ..session.progress import Progress
from .run import sigterm_interrupts

if TYPE_CHECKING:
    from ..decision.sweep import SweepFindings
    from ..experiment.workspace import Workspace


class Sweep:
    """A finished sweep. In a notebook it shows its findings and plots.

    Attributes:
        table: a DataFrame with a row for plain BCE and one for each point: the parameters, ks, delta_ks, delta_ks_low,
            delta_ks_high, calibration_error and raw_calibration_error.
        sentences: what was found, the main finding first.
        report: the path of its report.html.
        findings: the detail behind the report.
    """

    def __init__(self, findings: "SweepFindings", folder: Path) -> None:
        from ..report.sweep import headline, sentences

        self.findings, self.report = findings, folder.absolute() / "report.html"
        self.table: Any = findings.table
        self.sentences = [headline(findings), *sentences(findings)]

    def __repr__(self) -> str:
        return f"<Sweep {self.report.parent.name!r}: {self.sentences[0]}>"

    def _repr_html_(self) -> str:
        from ..report.blocks import link_to
        from ..report.document import to_html
        from ..report.sweep import sections

        first = sections(self.findings)[0]
        first.blocks.append(link_to(self.report))
        return to_html([first])


def sweep_request(
    request: Request,
    on_progress: Callable[[Progress], None],
    notify: Callable[[str], None],
    on_start: Callable[["Workspace"], None] = lambda workspace: None,
) -> Sweep:
    """Map the request's loss on its development rows. The arguments are those of `run_request`."""
    experiment = request.experiment
    if experiment.joint:
        raise WorkbenchError(
            "A sweep holds the booster's settings fixed, so joint would do nothing. Remove it."
        )
    own = experiment.model_copy(update={"name": f"{experiment.name}-sweep"})
    with sigterm_interrupts(), closing(Helpers(own, notify)) as helpers:
        from ..experiment.prepare import prepare_request
        from ..session.sweeping import sweep_workspace

        workspace = prepare_request(request)
        on_start(workspace)
        for note in workspace.notes:
            notify(note)
        return Sweep(*sweep_workspace(workspace, helpers, on_progress, notify))
