"""From a finished look to its Summary, flags included."""

from typing import Any

from ..decision.decide import decide
from ..decision.flags import flags_of
from ..execution.executors import Executor
from ..store.evaluation import Evaluation, details_of
from ..store.ledger import EXPERIMENT, Ledger
from ..store.review import Review
from .review import review


def conclude(ledger: Ledger, executor: Executor) -> dict[str, Any]:
    """Decide, have a worker review the recommended model, and store that review. Returns the summary."""
    evaluation = Evaluation.read(ledger)
    summary = decide(evaluation)
    arm = summary.recommended
    models = [ledger.model(record) for record in evaluation.tested(arm)]
    importance = details_of(evaluation.final(arm)).importance
    reviewed: Review = executor.call(
        "the review of the features",
        review,
        models,
        importance,
        evaluation.scores[arm].pd,
        evaluation.rows.rows_per_borrower,
    )
    ledger.put(EXPERIMENT, {"review": reviewed.model_dump()})
    return summary.model_copy(update={"flags": flags_of(evaluation, summary, reviewed)}).model_dump(
        mode="json"
    )
