"""The columns that scoring adds. The command line, Python and the exports' checks all get them here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import WorkbenchError
from .card import grade_edges
from .features import Matrix
from .names import Columns
from .reasons import Reasons, values_behind
from .scorecard import Scale

if TYPE_CHECKING:
    from .model import Model

APPROVE, DECLINE = "approve", "decline"


def results_of(
    model: "Model", table: Any, matrix: Matrix, reasons: int = 0, scale: Scale | None = None
) -> Any:
    """Score some rows.

    Args:
        model: what scores.
        table, matrix: the rows as an Arrow table, and as the model has encoded them.
        reasons: how many reasons to give for each row's risk, with the row's own values.
        scale: adds `points` on this scale. A scorecard always adds its own.

    Returns:
        An Arrow table of the results alone.
    """
    require_possible(model, reasons, scale)
    margin = model.margin_of(matrix)
    results = {"pd": pa.array(model.calibrator(margin))}
    if model.scorecard:
        results["points"] = pa.array(model.scorecard.points_of(matrix))
    elif scale is not None:
        results["points"] = pa.array(scale.points(model.calibrator.calibrated_log_odds(margin)))
    if model.card.decides:
        results["decision"] = pc.if_else(pc.less_equal(results["pd"], model.cutoff), APPROVE, DECLINE)
    if grades := model.card.grades:
        results["grade"] = pa.array([*grades]).take(np.searchsorted(grade_edges(grades), results["pd"]))
    if reasons:
        ranked, cells = dict(enumerate(Reasons(model).of(matrix, reasons), 1)), _features_in(table, model)
        results |= {f"reason_{rank}": reason.text for rank, reason in ranked.items()}
        for rank, reason in ranked.items():
            results[f"reason_{rank}_value"] = values_behind(reason, model.features, matrix, cells)
    return pa.table(results)


def require_possible(model: "Model", reasons: int, scale: Scale | None) -> None:
    """Refuse what this model cannot give."""
    if scale and model.scorecard:
        raise WorkbenchError("A scorecard has its own scale. Remove --base-score, --base-odds and --pdo.")
    if isinstance(reasons, bool) or not hasattr(reasons, "__index__") or reasons < 0:
        raise WorkbenchError(f"--reasons: give a whole number from 0 up, not {reasons!r}.")
    if reasons > len(model.features) and not model.scorecard:
        raise WorkbenchError(f"--reasons: the model has only {len(model.features)} features. Ask for fewer.")


def _features_in(table: Any, model: "Model") -> Sequence[Any]:
    places = Columns(table.column_names).require_all([feature.name for feature in model.features])
    return [table.column(at) for at in places]
