"""Writing an experiment's outputs from its ledger and its summary."""

import sqlite3
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..config.settings import CUTOFFS, POLICY, PRICING, Experiment
from ..data.prices import PRICES
from ..decision.findings import Findings, summary_of
from ..errors import WorkbenchError, flag
from ..experiment.plan import require_features, require_policy_to_fit
from ..experiment.resuming import adopt_name
from ..scoring.files import replacing
from ..store.appraisal import appraised
from ..store.evaluation import published
from ..store.folder import locked, unfinished_mark
from ..store.ledger import EXPERIMENT, FORMAT_VERSION, Ledger
from ..store.portable import save_mlflow_model
from ..tracking import FILE_NAME as MLFLOW_FILE_NAME
from ..tracking.publication import Publication, publication_of
from ..tracking.relocation import relocate
from ..tracking.sender import Sender, tracking_address
from ..tracking.tracker import Tracker
from .revisions import write_revision

_MODELS, _ON_A_SERVER = "mlflow models", "on a server"
_ATTACHED = ("report.html", "report.xlsx", "summary.json")
_OUTPUTS = (*_ATTACHED, "report.md", "scores.parquet", "figures", "model/MLmodel")


def has_outputs(folder: Path) -> bool:
    """Whether every output file is there, and all are of one publication."""
    return all((folder / name).exists() for name in _OUTPUTS) and not unfinished_mark(folder).exists()


def publish(
    ledger: Ledger,
    folder: Path,
    summary: dict[str, Any],
    write: bool,
    on_ready: Callable[[Publication], None] = lambda publication: None,
) -> Publication:
    """Publish a look.

    Args:
        ledger: the experiment's.
        folder: its folder, which the caller has locked.
        summary: what summary.json is to hold.
        write: whether to write the report and the model, or they are there already.
        on_ready: gets what MLflow needs, before the slow work of drawing the report.
    """
    from ..report.description import description

    findings = Findings.read(ledger, summary)
    models = {arm.name: findings.model(ledger, arm.name) for arm in findings.manifest.arms}
    publication = publication_of(
        findings, models, description(findings), [folder / name for name in _ATTACHED]
    )
    on_ready(publication)
    if write:
        from ..report.single import write_report

        summary = _with_model_uri(ledger, summary, publication)
        unfinished_mark(folder).touch()
        ledger.put(EXPERIMENT, {"published": summary})
        write_report(findings, summary, folder)
        write_revision(ledger, folder, findings)
        with replacing(folder / "model") as draft:
            save_mlflow_model(models[findings.summary.recommended], draft)
        unfinished_mark(folder).unlink()
    return publication


def republish(folder: Path, policy: Mapping[str, Any], notify: Callable[[str], None] = warnings.warn) -> None:
    """Write a finished experiment's outputs again, with those of the `POLICY` settings that are given.

    MLflow is told if any is, so that it marks the model that now ships.
    """
    uri, out, changing = (
        tracking_address(None),
        folder.resolve().parent,
        any(one is not None for one in policy.values()),
    )
    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        ledger, sender = stack.enter_context(closing(Ledger(folder))), None
        if changing and (
            uri or ((out / MLFLOW_FILE_NAME).exists() and not ledger.get(EXPERIMENT, _ON_A_SERVER))
        ):
            sender = stack.enter_context(closing(Sender(notify)))
        with suppress(WorkbenchError, sqlite3.Error, OSError):  # The report does not need MLflow's store.
            relocate(out)
        set_policy(ledger, folder, policy)
        assert ledger.manifest is not None
        manifest = adopt_name(ledger, ledger.manifest, folder.resolve().name)
        publication = publish(ledger, folder, current_summary(ledger) or summary_of(ledger), write=True)
        if sender is not None:
            tracker = Tracker(sender, out, uri, manifest, False, notify)
            tracker.finish(publication, partial(note_models, ledger, folder, publication, uri))
        elif changing:
            notify(
                "This experiment's MLflow store is not in its output folder, so it still marks the earlier model. Set "
                "MLFLOW_TRACKING_URI to your server, and give this command again."
            )


def note_models(
    ledger: Ledger, folder: Path, publication: Publication, server: str | None, addresses: Mapping[str, str]
) -> None:
    """Keep the arms' addresses in MLflow, and put the recommended one's into summary.json."""
    from ..report.single import write_summary

    assert ledger.manifest is not None
    if ledger.get(_MODELS, ledger.manifest.identity) != addresses:
        ledger.put(_MODELS, {ledger.manifest.identity: addresses})
        ledger.put(EXPERIMENT, {_ON_A_SERVER: server is not None})
    if (before := published(ledger)) and (summary := _with_model_uri(ledger, before, publication)) != before:
        write_summary(summary, folder)
        ledger.put(EXPERIMENT, {"published": summary})


def _with_model_uri(ledger: Ledger, summary: dict[str, Any], publication: Publication) -> dict[str, Any]:
    assert ledger.manifest is not None
    (key,) = (arm.key for arm in publication.arms if arm.record.arm == summary["recommended"])
    return summary | {"model_uri": (ledger.get(_MODELS, ledger.manifest.identity) or {}).get(key)}


def set_policy(ledger: Ledger, folder: Path, given: Mapping[str, Any], has_table: bool = False) -> None:
    """Store those of the `POLICY` settings that are given. They stand until they are given again.

    `has_table` says that the caller has read the price columns that it gives.
    """
    manifest = ledger.manifest
    assert manifest is not None
    changes = {key: given[key] for key in POLICY if given.get(key) is not None}
    replaced = dict.fromkeys(() if changes.keys().isdisjoint(CUTOFFS) else CUTOFFS)
    settings = Experiment.of(**manifest.settings.stored() | replaced | changes)
    if settings.aims_at_profit and any(
        getattr(settings, key) != getattr(manifest.settings, key) for key in PRICING
    ):
        raise WorkbenchError(
            "This experiment aims at profit, so its prices and cut-off are fixed. For others, run it under a "
            "new --name."
        )
    require_policy_to_fit(settings, [arm.name for arm in manifest.arms])
    require_features(settings.reasons, manifest.data.features)
    stored = appraised(ledger) or {}
    at_hand = has_table and any(key in changes for key in settings.price_columns)
    # An appraisal is of one look, and a run may be about to make another.
    same_look = stored.get("look") == len(ledger.looks) and not (has_table and _is_extended(ledger, given))
    if settings.price_columns and not (
        at_hand or (stored.get("columns") == settings.price_columns and same_look)
    ):
        options = " ".join(flag(f"--{key.replace('_', '-')}", str(getattr(settings, key))) for key in PRICES)
        raise WorkbenchError(
            f"Prices that are columns need the table, which the results do not hold. Give `workbench run` its "
            f"command again with {options}. That trains nothing, if you --keep a column that was a feature."
        )
    if settings != manifest.settings:
        if published(ledger):
            unfinished_mark(folder).touch()
        ledger.put_manifest(manifest.model_copy(update={"settings": settings}))


def _is_extended(ledger: Ledger, given: Mapping[str, Any]) -> bool:
    return bool(given["trials"] > ledger.looks[-1].trials or given["repeats"] > ledger.looks[-1].repeats)


def current_summary(ledger: Ledger) -> dict[str, Any] | None:
    """The published summary, if it is of the latest look, by today's method, and under the stored policy."""
    summary, manifest = published(ledger), ledger.manifest
    if summary is None or manifest is None or summary["format_version"] < FORMAT_VERSION:
        return None
    settings = manifest.settings.stored()
    return (
        summary
        if all(summary["settings"].get(key) == settings.get(key) for key in (*POLICY, "name"))
        else None
    )
