"""An experiment with no folder, MLflow or report, for scripts and tests."""

from ..execution.executors import InProcess
from ..store.evaluation import Evaluation
from ..store.ledger import Ledger
from .coordinator import Coordinator
from .description import describe
from .resuming import begin
from .workspace import Workspace


def evaluate(workspace: Workspace, ledger: Ledger | None = None, ablate: bool = False) -> Evaluation:
    """Train the workspace's arms in this process, and score the held-out rows.

    Args:
        workspace: from `prepare`. Its list of arms may be cut down first.
        ledger: one to keep the models in, or to extend. By default a new one in memory.
        ablate: whether to train the winners without each of their terms too.
    """
    ledger = ledger or Ledger()
    begin(ledger, workspace, describe(workspace))
    coordinator = Coordinator(workspace, ledger, ablate)
    coordinator.run(InProcess(workspace))
    coordinator.record_look()
    return Evaluation.read(ledger)
