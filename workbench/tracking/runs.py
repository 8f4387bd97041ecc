"""One parent run and its children. Sending anything twice, or again after a kill, duplicates nothing."""

import tempfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, RunTag, ViewType

from ..metrics.summary import Curves
from ..plots.run_plots import RunPlots
from ..scoring.model import Model
from ..store.files import remove_drafts, replacing, sqlite_url, store_lock
from ..store.records import Record
from ..version import __version__
from . import FILE_NAME
from .export import save_mlflow_model
from .relocation import ROOT_TAG, artifact_root, relocate

_IDENTITY, _KEY, _EVALUATION = "workbench.identity", "workbench.key", "workbench.evaluation"
_STEP = "workbench.step"
_PARENT = "parent"
_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_plots = cache(RunPlots)


def connect(out: Path, uri: str | None) -> MlflowClient:
    if uri is not None:
        return MlflowClient(uri, registry_uri=uri)
    database = out / FILE_NAME
    with store_lock(database):
        if not database.exists():  # Built aside, since a kill during MLflow's migrations would ruin it.
            remove_drafts(out, FILE_NAME)
            with replacing(database) as draft:
                store: Any = MlflowClient(sqlite_url(draft))._tracking_client.store
                store.engine.dispose()
    relocate(out)
    return MlflowClient(f"{sqlite_url(database)}?timeout=60")


class RunLog:
    """After any error, build a new one: it learns from the store what has arrived."""

    def __init__(self, out: Path, uri: str | None, manifest: Mapping[str, Any]) -> None:
        self.client, self.manifest = connect(out, uri), manifest
        settings = manifest["settings"]
        self.tags = {
            _IDENTITY: manifest["identity"],
            "booster": settings["booster"],
            "fingerprint": manifest["data"]["fingerprint"],
            "version": __version__,
            "loss": manifest["loss"]["class"],
        }
        self.experiment = self._experiment(settings["name"], None if uri else artifact_root(out))
        self.run_ids: dict[str, str] = {}
        self.sent: set[str] = set()
        self.evaluation_sent, self.status = "", "RUNNING"
        self._next_step = 0
        self._parent_has_params = False
        self._survey()
        if _PARENT not in self.run_ids:
            tags = self.tags | {_KEY: _PARENT, "kind": _PARENT, "arm": "all", "split": "all"}
            self.run_ids[_PARENT] = self.client.create_run(
                self.experiment, tags=tags, run_name=settings["name"]
            ).info.run_id
        if not self._parent_has_params:
            # A parameter cannot change, and the trial count does when a study is extended.
            fixed = {name: value for name, value in settings.items() if name not in ("trials", "boosting")}
            self._log(self.run_ids[_PARENT], {}, fixed | settings["boosting"], 0)

    def send(
        self,
        record: Record,
        curves: Curves | None,
        model: Callable[[], Model] | None = None,
        key: str | None = None,
    ) -> None:
        key = key or record.key
        if key in self.sent:
            return
        repairing, title = key in self.run_ids, _title(record)
        if not repairing:
            tags = {_KEY: key, "mlflow.parentRunId": self.run_ids[_PARENT], "kind": record.kind}
            tags |= {
                "arm": record.arm,
                "split": record.split,
                "state": record.state,
                "trial": str(record.number),
            }
            tags |= {"reason": record.reason[:2000]} if record.reason else {}
            run = self.client.create_run(self.experiment, _ms(record.started), self.tags | tags, title)
            self.run_ids[key] = run.info.run_id
        run_id = self.run_ids[key]
        self._log(run_id, record.metrics, self._params(record), _ms(record.finished))
        if curves is not None:
            rows = "held out" if "heldout_ks" in record.metrics else "validation"
            self._log_plots(run_id, curves, f"{title} ({rows})", 0, repairing)
        if model is not None:
            self._log_model(run_id, record, model(), repairing)
        self.client.set_terminated(run_id, _STATUS[record.state], _ms(record.finished))
        self.sent.add(key)

    def send_evaluation(
        self,
        stamp: str,
        summary: Mapping[str, Any],
        shipped: Record,
        finals: set[str],
        curves: Curves,
        folder: Path,
    ) -> None:
        """The parent shows the recommended arm. Each new evaluation, told by its `stamp`, adds a step."""
        parent, arm, step = self.run_ids[_PARENT], summary["recommended"], self._next_step
        metrics = shipped.metrics | {f"heldout_{name}": value for name, value in summary["arms"][arm].items()}
        metrics |= {f"delta_ks_{name}": summary["delta_ks"][name] for name in ("estimate", "low", "high")}
        metrics |= {f"best_{name}": float(value) for name, value in summary["best_params"].items()}
        self._log(
            parent, metrics | {"trials": summary["settings"]["trials"]}, {}, _ms(shipped.finished), step
        )
        self._log_plots(parent, curves, f"{arm}, recommended (held out)", step, repairing=True)
        for name in ("report.html", "summary.json"):
            self.client.log_artifact(parent, str(folder / name))
        for key, run_id in self.run_ids.items():
            if "/arm/" in key and (step or key not in finals):
                self.client.set_tag(run_id, "superseded", str(key not in finals).lower())
        tags = {"verdict": summary["verdict"], "recommended": arm, _EVALUATION: stamp, _STEP: str(step)}
        self.client.log_batch(parent, tags=[RunTag(name, value) for name, value in tags.items()])
        self.evaluation_sent, self._next_step = stamp, step + 1

    def send_best(self, record: Record, curves: Curves, step: int) -> None:
        """For a study with no verdict, the parent shows the best trial so far."""
        self._log(self.run_ids[_PARENT], record.metrics, {}, _ms(record.finished), step)
        self._log_plots(
            self.run_ids[_PARENT], curves, f"best: {_title(record)} (validation)", step, repairing=True
        )

    def set_status(self, status: str) -> None:
        if status != self.status:
            if status == "RUNNING":
                self.client.update_run(self.run_ids[_PARENT], status)
            else:
                self.client.set_terminated(self.run_ids[_PARENT], status)
            self.status = status

    def _experiment(self, name: str, root: str | None) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            tags = {"mlflow.experimentKind": "custom_model_development"} | ({ROOT_TAG: root} if root else {})
            return str(self.client.create_experiment(name, root and root + self.manifest["identity"], tags))
        if found.lifecycle_stage == "deleted":  # It keeps its name and takes no runs until restored.
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _survey(self) -> None:
        token, ours = None, f"tags.`{_IDENTITY}` = '{self.manifest['identity']}'"
        while True:
            page = self.client.search_runs([self.experiment], ours, ViewType.ALL, 500, page_token=token)
            for run in page:
                key, deleted = run.data.tags[_KEY], run.info.lifecycle_stage == "deleted"
                if key == _PARENT:
                    self.status, self.evaluation_sent = run.info.status, run.data.tags.get(_EVALUATION, "")
                    self._next_step = int(run.data.tags.get(_STEP, -1)) + 1
                    self._parent_has_params = bool(run.data.params)
                    if deleted:
                        self.client.restore_run(run.info.run_id)
                elif deleted or run.info.status != "RUNNING":
                    self.sent.add(key)
                if key == _PARENT or not deleted:
                    self.run_ids[key] = run.info.run_id
            if not (token := page.token):
                return

    def _params(self, record: Record) -> dict[str, Any]:
        if record.kind == "trial":  # The UI prints these above each plot. The parent has the rest.
            return record.params
        shared = dict(self.manifest["settings"]["boosting"])
        loss = {} if record.arm.startswith("bce") else self.manifest["loss"]["params"]
        return shared | {name: value for name, value in loss.items() if name != "name"} | record.params

    def _log(
        self, run_id: str, metrics: Mapping[str, float], params: Mapping[str, Any], time: int, step: int = 0
    ) -> None:
        self.client.log_batch(
            run_id,
            [Metric(name, value, time, step) for name, value in metrics.items()],
            [Param(name, str(value)[:6000]) for name, value in params.items() if value not in ([], {})],
        )

    def _log_plots(self, run_id: str, curves: Curves, title: str, step: int, repairing: bool) -> None:
        present = [file.path for file in self.client.list_artifacts(run_id, "images")] if repairing else []
        for key, image in _plots().images(curves, title).items():
            own = [path for path in present if path.startswith(f"images/{key}+step+{step}+")]
            if not any(path.endswith(".webp") for path in own):  # The thumbnail is written last.
                self.client.log_image(run_id, image, key=key, step=step)

    def _log_model(self, run_id: str, record: Record, model: Model, repairing: bool) -> None:
        begun = (
            self.client.search_logged_models([self.experiment], f"source_run_id = '{run_id}'")
            if repairing
            else []
        )
        tags = {"arm": record.arm, "split": record.split}
        logged = (
            begun[0] if begun else self.client.create_logged_model(self.experiment, "model", run_id, tags)
        )
        with tempfile.TemporaryDirectory() as scratch:
            save_mlflow_model(model, Path(scratch, "model"))
            self.client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
        self.client.finalize_logged_model(logged.model_id, "READY")
        linked = self.client.get_run(run_id).outputs if repairing else None
        if not (linked and linked.model_outputs):
            self.client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])


def _title(record: Record) -> str:
    name = (
        record.arm if record.kind == "arm" else f"{record.arm.removesuffix('_tuned')} trial {record.number}"
    )
    return name if record.split in ("holdout", "test") else f"{record.split} {name}"


def _ms(seconds: float) -> int:
    return int(1000 * seconds)
