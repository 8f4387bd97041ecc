"""The address that lands on an experiment's runs, with the winners and their weights in view."""

import json
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

if TYPE_CHECKING:
    from ..store.manifest import Manifest
    from ..store.records import Record

VIEW_TAG = "mlflow.sharedViewState.workbench"
ORDER_TAG = "order"
"""The view lists runs by this tag, from the highest down. MLflow can sort by only one thing, and cannot share pins."""
PARENT_ORDER, LATER_RUN_ORDER, FORMER_WINNER_ORDER = "8", "7 9", "5 1"


def order_of(manifest: "Manifest", record: "Record", winner: bool = False) -> str:
    """A loss's winner, the parent, the shipped arm, later runs, the other arms, the control's winner, the trials."""
    of_loss = manifest.arm(record.arm).loss is not None
    if winner:
        return "7 99" if record.kind == "arm" else "9" if of_loss else "6"
    rank = 7 if record.kind == "arm" else 1 if record.state != "complete" else 5 if of_loss else 4
    return f"{rank} {record.score or 0:.4f}"


def saved_view(manifest: "Manifest") -> str:
    """The UI's own state, as it keeps it in an experiment's tag: the shipping split's runs, columns and charts."""
    weights = {
        loss.name: [name for name in manifest.arm(arm).ranges if name in loss.params]
        for arm, loss in zip(manifest.named("tuned"), manifest.losses, strict=True)
    }
    metrics = ["val_ks", "delta_ks", "val_raw_calibration_error"]
    if not manifest.sweep:
        from ..evaluation.judges import judge_of
        from ..learners.criterion import Criterion

        # More columns than these would push a weight off a laptop's screen.
        chosen_by, judged_on = Criterion.of(manifest.settings).key, judge_of(manifest.settings.judge).key
        metrics = [*dict.fromkeys([f"val_{chosen_by}", "val_ks", f"heldout_{judged_on}"])]
        metrics += [] if weights else ["backtest_ks"]
    columns = [f"metrics.`{name}`" for name in metrics]
    columns += dict.fromkeys(f"params.`{name}`" for own in weights.values() for name in own)
    charts: list[dict[str, Any]] = [
        {"type": "PARALLEL", "selectedParams": own, "selectedMetrics": ["val_ks"], "showAllRuns": False}
        for own in weights.values()
    ]
    charts += [
        {
            "type": "LINE",
            "metricKey": name,
            "selectedMetricKeys": [name],
            "xAxisKey": "step",
            "lineSmoothness": 0,
        }
        | {"scaleType": "linear", "xAxisScaleType": "linear", "yAxisKey": "metric", "yAxisExpressions": []}
        for name in ("val_ks_by_round", "val_auc_by_round")
    ]
    made_by_hand = {"deleted": False, "isGenerated": False}
    view = {
        "searchFilter": f"tags.split = '{manifest.shipping}'",
        "orderByKey": f"tags.`{ORDER_TAG}`",
        "orderByAsc": False,
        "selectedColumns": columns,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [
            {
                "uuid": "study",
                "name": "The study",
                "display": True,
                "isReordered": True,
                "columns": 2,
                "cardHeight": 400,
            }
            | made_by_hand,
            *(
                {
                    "uuid": name,
                    "name": name,
                    "display": False,
                    "isReordered": False,
                    "deleted": False,
                    "isGenerated": True,
                }
                for name in ("Model metrics", "System metrics")
            ),
        ],
        "compareRunCharts": [
            chart | made_by_hand | {"uuid": f"chart-{number}", "metricSectionId": "study"}
            for number, chart in enumerate(charts)
        ],
    }
    return json.dumps({"name": "Workbench", "createdAt": int(1000 * time.time()), "state": json.dumps(view)})


def runs_address(experiment: str, has_view: bool) -> str:
    """The part of the address after the server's. Without `workflowType`, the UI opens on an empty page for traces."""
    by_ks = {"orderByKey": "metrics.`val_ks`", "orderByAsc": "false"}
    query = {"workflowType": "machine_learning"} | (
        {"viewStateShareKey": VIEW_TAG.rpartition(".")[2]} if has_view else by_ks
    )
    return f"/#/experiments/{experiment}/runs?{urlencode(query, quote_via=quote)}"


def run_address(experiment: str, run: str) -> str:
    """A link from any page of the UI to a run's."""
    return f"#/experiments/{experiment}/runs/{run}"
