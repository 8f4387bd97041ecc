"""From a finished look to its Summary, flags included."""

from collections.abc import Mapping
from typing import Any

from ..decision.findings import summary_of
from ..decision.review import Reviewed, review
from ..execution.executors import Executor
from ..store.evaluation import Evaluation, details_of
from ..store.ledger import Ledger
from ..store.review import REVIEWS, Review
from .workspace import Workspace


def conclude(ledger: Ledger, executor: Executor) -> dict[str, Any]:
    """Have a worker review every arm's features, store the reviews, and decide. Returns the summary."""
    evaluation = Evaluation.read(ledger)
    arms = {
        arm.name: Reviewed(
            [ledger.model(record) for record in evaluation.tested(arm.name)],
            details_of(evaluation.final(arm.name)).importance,
            evaluation.scores[arm.name].forecast,
        )
        for arm in evaluation.manifest.arms
        if arm.role != "incumbent"
    }
    reviews = executor.call("the review of the features", _review, arms)
    ledger.put(REVIEWS, {arm: own.model_dump() for arm, own in reviews.items()})
    return summary_of(ledger, evaluation)


def _review(workspace: Workspace, arms: Mapping[str, Reviewed]) -> dict[str, Review]:
    tested = [split for split in workspace.splits if len(split.held_out)]
    return review(workspace.dataset, workspace.features, tested, arms)
