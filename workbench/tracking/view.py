"""The address that lands on an experiment's runs, with the winners and their weights in view."""

import json
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

if TYPE_CHECKING:
    from ..store.manifest import Manifest
    from ..store.records import Record

VIEW_TAG = "mlflow.sharedViewState.workbench"
ORDER_TAG = "order"
"""The view lists runs by this tag, from the highest down. MLflow can sort by only one thing, and cannot share pins."""
PARENT_ORDER, FORMER_WINNER_ORDER = "8", "5 1"


def order_of(manifest: "Manifest", record: "Record", winner: bool = False) -> str:
    """A loss's winner, the parent, the arms, the control's winner, and then each study's trials by their KS."""
    of_loss = manifest.arm(record.arm).loss is not None
    if winner:
        return "9" if of_loss else "6"
    return f"{7 if record.kind == 'arm' else 5 if of_loss else 4} {record.metrics.get('val_ks', 0):.4f}"


def saved_view(manifest: "Manifest") -> str:
    """The UI's own state, as it keeps it in an experiment's tag: the shipping split's runs, and their columns."""
    weights = [name for name in manifest.studied[0].ranges if name in manifest.losses[0].params]
    columns = [
        *(f"metrics.`{name}`" for name in ("val_ks", "heldout_ks")),
        *(f"params.`{name}`" for name in weights),
    ]
    view = {
        "searchFilter": f"tags.split = '{manifest.shipping}'",
        "orderByKey": f"tags.`{ORDER_TAG}`",
        "orderByAsc": False,
        "selectedColumns": columns,
    }
    return json.dumps(view)


def runs_address(experiment: str, has_view: bool) -> str:
    """The part of the address after the server's. Without `workflowType`, the UI opens on an empty page for traces."""
    by_ks = {"orderByKey": "metrics.`val_ks`", "orderByAsc": "false"}
    query = {"workflowType": "machine_learning"} | (
        {"viewStateShareKey": VIEW_TAG.rpartition(".")[2]} if has_view else by_ks
    )
    return f"/#/experiments/{experiment}/runs?{urlencode(query, quote_via=quote)}"
