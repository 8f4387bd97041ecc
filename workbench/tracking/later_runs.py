"""Runs about a model that has shipped. They join its experiment, and link to its arm's run."""

import json

from mlflow.entities import LoggedModelInput, LoggedModelOutput, Metric, Param, Run

from ..plots.run_plots import Frame, RunPlots
from ..scoring.card import ModelCard
from .connection import Connection
from .facts import FRAME, code_tags
from .publication import LaterRun
from .view import LATER_RUN_ORDER, ORDER_TAG


def log_later_run(store: Connection, later: LaterRun) -> str:
    """Log the run, with its model and its data as inputs. Returns its id."""
    client, source = store.client, _source(store, later.origin)
    model = later.origin.title
    tags = {**later.origin.tags, **code_tags(), "kind": later.kind, ORDER_TAG: LATER_RUN_ORDER, **later.tags}
    note, frame, models = later.description[:7500], later.curves and Frame.around([later.curves]), []
    if source is not None:
        known, address = source.data.tags, f"#/experiments/{store.experiment}/runs/{source.info.run_id}"
        tags |= {
            "arm": known["arm"],
            "split": known["split"],
            "source_model": f"runs:/{source.info.run_id}/model",
        }
        note = f"The source model is [{known['arm']}]({address}).\n\n{note}"
        frame = Frame(*json.loads(known[FRAME])) if FRAME in known else frame
        if source.outputs:
            models = [LoggedModelInput(output.model_id) for output in source.outputs.model_outputs]
    info = client.create_run(
        store.experiment, tags=tags | {"mlflow.note.content": note}, run_name=later.name
    ).info
    metrics = [Metric(name, value, info.start_time, 0) for name, value in later.metrics.items()]
    client.log_batch(info.run_id, metrics, [Param("model", model), Param("data", later.data[0])])
    store.log_data(info.run_id, *later.data)
    if models:
        client.log_inputs(info.run_id, models=models)
    plots = RunPlots(frame).files(later.curves, later.name) if later.curves and frame else {}
    store.log_files(info.artifact_uri, {**later.files, **plots})
    if later.model is not None:
        made = client.create_logged_model(
            store.experiment, "recalibrated", info.run_id, {"source": model}
        ).model_id
        store.log_model(info.run_id, made, later.model)
        client.log_outputs(info.run_id, [LoggedModelOutput(made, 0)])
    client.set_terminated(info.run_id)
    return str(info.run_id)


def _source(store: Connection, origin: ModelCard) -> Run | None:
    """The arm's run that has the model's own held-out results, if the store has it."""
    wanted = origin.development.get("auc")
    for run in store.client.search_runs([store.experiment], "tags.kind = 'arm'"):
        if (run.data.tags["arm"], run.data.metrics.get("heldout_auc")) == (origin.arm, wanted):
            return store.client.get_run(run.info.run_id)
    return None
