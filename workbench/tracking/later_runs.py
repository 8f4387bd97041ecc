"""Runs about a model that has shipped. They join its experiment, and link to its arm's run."""

import json
import re

from mlflow.entities import LoggedModelInput, LoggedModelOutput, Metric, Param, Run

from ..plots.run_plots import Frame, RunPlots
from ..scoring.model import Model
from .connection import Connection
from .facts import FRAME, MODEL, code_tags, mark_of
from .publication import LaterRun
from .view import LATER_RUN_ORDER, ORDER_TAG, run_address


def log_later_run(store: Connection, later: LaterRun) -> str:
    """Log the run, with its model and its data as inputs. Returns its id."""
    client, card, source = store.client, later.origin.card, _source(store, later.origin)
    tags = {**card.tags, **code_tags(), "kind": later.kind, ORDER_TAG: LATER_RUN_ORDER, **later.tags}
    about, frame, models = (
        "The model is not in this store.",
        later.curves and Frame.around([later.curves]),
        [],
    )
    if source is not None:
        known, address = source.data.tags, run_address(store.experiment, source.info.run_id)
        tags |= {name: known[name] for name in ("arm", "split", FRAME) if name in known}
        tags["source_model"] = f"runs:/{source.info.run_id}/model"
        relation = "The model is" if later.model is None else "It is recalibrated from"
        about = f"{relation} [{card.arm}{', recalibrated' if card.recalibrated else ''}]({address})."
        frame = Frame(*json.loads(known[FRAME])) if FRAME in known else frame
        if source.outputs:
            models = [LoggedModelInput(output.model_id) for output in source.outputs.model_outputs]
    note = {"mlflow.note.content": f"{about}\n\n{later.description}"[:7900]}
    tags |= {MODEL: mark_of(later.model)} if later.model else {}
    info = client.create_run(store.experiment, tags=tags | note, run_name=later.name).info
    metrics = [Metric(name, value, info.start_time, 0) for name, value in later.metrics.items()]
    client.log_batch(info.run_id, metrics, [Param("model", card.title), Param("data", later.data[0])])
    store.log_data(info.run_id, *later.data)
    if models:
        client.log_inputs(info.run_id, models=models)
    plots = RunPlots(frame).files(later.curves, later.name) if later.curves and frame else {}
    store.log_files(info.artifact_uri, {**later.files, **plots})
    if later.model is not None:
        name = re.sub(r"[^\w-]+", "_", f"{card.arm}-{later.name.replace(': ', '-')}")[:200]
        own = {"source": card.title} | {key: tags[key] for key in ("arm", "source_model") if key in tags}
        made = client.create_logged_model(store.experiment, name, info.run_id, own | note).model_id
        store.log_model(info.run_id, made, later.model)
        client.log_outputs(info.run_id, [LoggedModelOutput(made, 0)])
    client.set_terminated(info.run_id)
    return str(info.run_id)


def _source(store: Connection, model: Model) -> Run | None:
    """The run that made this very model, if the store has it. An earlier release's runs go by their figures."""
    card, mark = model.card, mark_of(model)
    kind, figures = "arm", {"heldout_auc": card.development.get("auc")}
    if refit := card.recalibrated:
        kind, figures = "recalibration", {"shift": refit.shift, "slope": refit.slope}
    alike = [
        run
        for run in store.client.search_runs([store.experiment], f"tags.kind = '{kind}'")
        if figures.items() <= run.data.metrics.items() and run.data.tags.get("arm", card.arm) == card.arm
    ]
    found = [run for run in alike if run.data.tags.get(MODEL) == mark]
    found += [run for run in alike if MODEL not in run.data.tags]
    return store.client.get_run(found[0].info.run_id) if found else None
