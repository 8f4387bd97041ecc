"""One parent run and its children. Sending anything twice, or again after a kill, duplicates nothing."""

import json
import socket
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunTag

from ..decision.summary import kinds_of
from ..metrics.curves import Curves
from ..plots.run_plots import Frame, RunPlots
from ..store.manifest import Manifest, digest_of
from ..store.records import Record
from . import facts
from .connection import Connection
from .facts import FRAME, KEY, MODEL
from .parents import PARENT, WRITER, children_of, claim_parent
from .publication import ArmRun, Note, Publication
from .signposts import OPENING, signposts
from .view import FORMER_WINNER_ORDER, ORDER_TAG, PARENT_ORDER, VIEW_TAG, order_of, run_address, saved_view

_EVALUATION, _STEP = "workbench.evaluation", "workbench.step"
_NOTE = "mlflow.note.content"
_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_plots = lru_cache(2)(RunPlots)


class _Run(NamedTuple):
    id: str
    artifacts: str
    name: str
    state: str
    winner: bool = False


class RunLog:
    """After any error, build a new one: it learns from the store what has arrived."""

    def __init__(self, out: Path, uri: str | None, manifest: Manifest) -> None:
        settings, self.manifest = manifest.settings, manifest
        self.store = Connection(out, uri, settings.name, manifest.identity)
        self.client, self.experiment = self.store.client, self.store.experiment
        self.runs: dict[str, _Run] = {}
        self.sent: set[str] = set()
        self.evaluation_sent, self.status, self._next_step = "", "RUNNING", 0
        # On a server, the same experiment may come from another folder too, with another policy.
        self._writer = digest_of(f"{socket.gethostname()} {out}".encode(errors="replace")) if uri else None
        if (parent := claim_parent(self.store, manifest.identity, self._writer)) is None:
            tags = {"kind": PARENT, "arm": "all", "split": manifest.shipping, "booster": settings.booster}
            tags |= {ORDER_TAG: PARENT_ORDER} | ({WRITER: self._writer} if self._writer else {})
            self._create(PARENT, settings.name, facts.common_tags(manifest) | tags, time.time())
        else:
            self._survey(parent)
        if parent is None or not parent.data.params:
            self._log_data(self.runs[PARENT])
            self._log(self.runs[PARENT], {}, 0, facts.parent_params(manifest))
        self.client.set_experiment_tag(self.experiment, VIEW_TAG, saved_view(manifest))

    def send_trial(self, record: Record, curves: Curves | None, frame: Frame, word: str = "trial") -> None:
        """A child run with a trial's metrics, its learning curves and, unless it failed, its plots."""
        key, name = facts.run_key(self.manifest, record, word), facts.title(self.manifest, record, word)
        if key not in self.sent:
            run = self._begin(key, record, facts.metrics(record), name)
            if curves:
                self._log_plots(run, curves, frame, f"{name}, validation")
            self._end(key, record)
        elif key in self.runs and (run := self.runs[key]).name.removesuffix(" (winner)") != name:
            # It was interrupted as it was being sent, or has since been found to break a constraint.
            self._tag(run, facts.tags(self.manifest, record) | {"mlflow.runName": name, "winner": "false"})
            self._end(key, record)
            self.runs[key] = run._replace(name=name, state=record.state, winner=False)

    def send_arms(self, publication: Publication, frame: Frame) -> dict[str, str]:
        """A child run and a logged model for each arm. Returns the models' addresses, by their runs' keys."""
        for arm in publication.arms:
            if arm.key not in self.sent:
                repairing = arm.key in self.runs
                run = self._begin(arm.key, arm.record, arm.metrics, arm.record.arm)
                self._log_data(run)
                self._tag(run, {FRAME: json.dumps(frame)})
                model = self._begin_model(run, arm, repairing)
                self._log_plots(run, arm.curves, frame, f"{run.name}, held out")
                self._log_model(run, arm, model, repairing)
                self._end(arm.key, arm.record)
        return {
            arm.key: f"runs:/{self.runs[arm.key].id}/model"
            for arm in publication.arms
            if arm.key in self.runs
        }

    def send_verdict(self, publication: Publication, frame: Frame) -> None:
        """The parent shows the recommended arm, and each new look adds a step. The winners are marked."""
        parent, summary, step = self.runs[PARENT], publication.summary, self._next_step
        (shipped,) = (arm for arm in publication.arms if arm.record.arm == summary.recommended)
        metrics = shipped.metrics | {
            f"{figure}_{name}": getattr(getattr(summary, figure), name)
            for figure in ("delta_ks", "gain")
            for name in ("estimate", "low", "high")
            if summary.verdicts
        }
        best = {
            f"best_{name}": float(value)
            for name, value in summary.best_params.items()
            if not isinstance(value, str)
        }
        self._log(
            parent,
            metrics | best | {name: summary.settings.get(name, 1) for name in ("trials", "repeats")},
            shipped.record.finished,
            step=step,
        )
        self._log_plots(parent, shipped.curves, frame, f"{summary.recommended} (recommended), held out")
        self.store.log_files(
            parent.artifacts, {file.name: file.read_bytes() for file in publication.attachments}
        )
        self._mark_winners(publication.winners)
        self._mark_arms(publication, shipped)
        links = {key: run_address(self.experiment, run.id) for key, run in self.runs.items()}
        brief = signposts(self.manifest, publication, links, PARENT)
        for record in publication.winners:
            if record.split == self.manifest.shipping and (
                run := self.runs.get(facts.run_key(self.manifest, record))
            ):
                self._tag(run, {_NOTE: brief})
        # A description that someone else has written stays.
        if self.client.get_experiment(self.experiment).tags.get(_NOTE, OPENING).startswith(OPENING):
            self.client.set_experiment_tag(self.experiment, _NOTE, brief[:4900])
        tags = {
            "recommended": summary.recommended,
            "metrics_of": summary.recommended,
            "flags": kinds_of(summary.flags),
            _NOTE: f"{brief}\n\n{publication.description}"[:7900],
        }
        for arm, verdict in [*summary.verdicts.items()][:1]:
            tags |= {"verdict": verdict, "delta_ks_of": f"{arm} - {summary.baseline}"}
        self._tag(parent, tags | {_EVALUATION: publication.stamp, _STEP: str(step)})
        self.evaluation_sent, self._next_step = publication.stamp, step + 1

    def send_note(self, note: Note) -> None:
        """Give the parent a description and files."""
        parent = self.runs[PARENT]
        self.store.log_files(parent.artifacts, {file.name: file.read_bytes() for file in note.attachments})
        self._tag(parent, {_NOTE: note.description[:7900]})

    def send_best(self, record: Record, curves: Curves | None, frame: Frame) -> None:
        """For a study with no verdict yet, the parent shows the best trial so far."""
        parent, best = self.runs[PARENT], self.runs.get(facts.run_key(self.manifest, record))
        if self.evaluation_sent or best is None or best.winner:
            return
        self._log(parent, record.metrics, record.finished, step=self._next_step)
        if curves:
            self._log_plots(parent, curves, frame, f"best: {best.name}, validation")
        self._tag(parent, {_NOTE: f"The best so far is {best.name}.", _STEP: str(self._next_step)})
        self._mark_winners([record])
        self._next_step += 1

    def withdraw_best(self) -> None:
        """The latest trial has the best score, and its constraints are not known yet."""
        if not self.evaluation_sent:
            note = "The latest trial is the best if it keeps the constraints. The next trial, or `flush()`, settles it."
            self._tag(self.runs[PARENT], {_NOTE: note})
            self._mark_winners([])

    def set_status(self, status: str) -> None:
        """The parent's status."""
        if status != self.status:
            if status == "RUNNING":
                self.client.update_run(self.runs[PARENT].id, status)
            else:
                self.client.set_terminated(self.runs[PARENT].id, status)
            self.status = status

    def _survey(self, parent: Run) -> None:
        """Learn what the store holds under a parent."""
        self.status, self.evaluation_sent = parent.info.status, parent.data.tags.get(_EVALUATION, "")
        self._next_step = int(parent.data.tags.get(_STEP, -1)) + 1
        if parent.info.lifecycle_stage == "deleted":
            self.client.restore_run(parent.info.run_id)
        for run in (parent, *children_of(self.store, parent)):
            tags, info = run.data.tags, run.info
            deleted = run is not parent and info.lifecycle_stage == "deleted"
            if KEY not in tags:  # A user's own.
                continue
            if run is not parent and (deleted or info.status != "RUNNING"):
                self.sent.add(tags[KEY])
            if not deleted:
                winner = tags.get("winner") == "true"
                self.runs[tags[KEY]] = _Run(
                    info.run_id, info.artifact_uri, info.run_name, tags.get("state", ""), winner
                )
                if not (asked := self.manifest.settings.tags or {}).items() <= tags.items():
                    self._tag(self.runs[tags[KEY]], asked)

    def _create(self, key: str, name: str, tags: Mapping[str, str], started: float) -> None:
        info = self.client.create_run(self.experiment, _ms(started), {**tags, KEY: key}, name).info
        self.runs[key] = _Run(info.run_id, info.artifact_uri, name, tags.get("state", ""))

    def _begin(self, key: str, record: Record, metrics: Mapping[str, float], name: str) -> _Run:
        if key not in self.runs:
            tags = facts.tags(self.manifest, record) | {
                "mlflow.parentRunId": self.runs[PARENT].id,
                ORDER_TAG: order_of(self.manifest, record),
            }
            self._create(key, name, tags, record.started)
        self._log(
            self.runs[key],
            metrics,
            record.finished,
            facts.params(self.manifest, record),
            points=facts.by_round(record),
        )
        return self.runs[key]

    def _end(self, key: str, record: Record) -> None:
        self.client.set_terminated(self.runs[key].id, _STATUS[record.state], _ms(record.finished))
        self.sent.add(key)

    def _mark_winners(self, records: Sequence[Record]) -> None:
        """Mark these trials, and unmark any that won before."""
        winners = {facts.run_key(self.manifest, record): record for record in records}
        for key, run in self.runs.items():
            if run.winner != (wins := key in winners):
                name = f"{run.name} (winner)" if wins else run.name.removesuffix(" (winner)")
                order = order_of(self.manifest, winners[key], winner=True) if wins else FORMER_WINNER_ORDER
                tags = {"winner": str(wins).lower(), "mlflow.runName": name, ORDER_TAG: order}
                self._tag(run, tags if wins else tags | {_NOTE: ""})
                self.runs[key] = run._replace(name=name, winner=wins)

    def _mark_arms(self, publication: Publication, shipped: ArmRun) -> None:
        """MLflow cannot rename a logged model. It shows its run's name, and the note beside Register."""
        current = {arm.key: arm for arm in publication.arms}
        logged = self.client.search_logged_models([self.experiment], max_results=1000)
        models = {model.source_run_id: model.model_id for model in logged}
        for key, run in ((key, run) for key, run in self.runs.items() if "/arm/" in key):
            arm, name, note = (
                current.get(key),
                run.name.removesuffix(" (superseded)"),
                "Not the recommended arm.",
            )
            if arm is None:
                name, note = (
                    f"{name} (superseded)",
                    "**Superseded** by a later run or report of this experiment.",
                )
            elif arm is shipped and publication.summary.action == "use_model":
                note = "**The recommended model.** Register this one."
            elif arm is shipped:
                note = "**Not to be used.** See the report."
            marks = {
                "recommended": str(arm is shipped).lower(),
                "superseded": str(arm is None).lower(),
                _NOTE: note,
            }
            tags = {"mlflow.runName": name, ORDER_TAG: FORMER_WINNER_ORDER}
            if arm is not None:
                tags |= {
                    ORDER_TAG: order_of(self.manifest, arm.record, arm is shipped),
                    MODEL: facts.mark_of(arm.model),
                }
                tags |= {"verdict": verdict} if (verdict := publication.summary.verdicts.get(name)) else {}
            self._tag(run, marks | tags)
            self.runs[key] = run._replace(name=name)
            if run.id in models:
                self.client.set_logged_model_tags(models[run.id], marks)

    def _log(
        self,
        run: _Run,
        metrics: Mapping[str, float],
        when: float,
        params: Mapping[str, str] | None = None,
        step: int = 0,
        points: Iterable[tuple[str, float, int]] = (),
        model: str | None = None,
    ) -> None:
        logged = [Metric(name, value, _ms(when), step, model_id=model) for name, value in metrics.items()]
        logged += [Metric(name, value, _ms(when), rounds) for name, value, rounds in points]
        self.client.log_batch(run.id, logged, [Param(*item) for item in (params or {}).items()])

    def _tag(self, run: _Run, tags: Mapping[str, str]) -> None:
        self.client.log_batch(run.id, tags=[RunTag(*item) for item in tags.items()])

    def _log_data(self, run: _Run) -> None:
        self.store.log_data(run.id, self.manifest.settings.data or "", self.manifest.data.fingerprint)

    def _log_plots(self, run: _Run, curves: Curves, frame: Frame, title: str) -> None:
        self.store.log_files(run.artifacts, _plots(frame).files(curves, title))

    def _begin_model(self, run: _Run, arm: ArmRun, repairing: bool) -> str:
        query = f"source_run_id = '{run.id}'"
        if repairing and (begun := self.client.search_logged_models([self.experiment], query)):
            return str(begun[0].model_id)
        tags = {"arm": arm.record.arm, "split": arm.record.split}
        params = facts.params(self.manifest, arm.record)
        return str(
            self.client.create_logged_model(self.experiment, arm.record.arm, run.id, tags, params).model_id
        )

    def _log_model(self, run: _Run, arm: ArmRun, model: str, repairing: bool) -> None:
        self.store.log_model(run.id, model, arm.model)
        main = {
            name: arm.metrics[name]
            for name in ("heldout_ks", "heldout_gini", "heldout_log_loss", "heldout_calibration_error")
        }
        self._log(run, main, arm.record.finished, model=model)
        linked = self.client.get_run(run.id).outputs if repairing else None
        if not (linked and linked.model_outputs):
            self.client.log_outputs(run.id, [LoggedModelOutput(model, 0)])


def _ms(seconds: float) -> int:
    return int(1000 * seconds)
