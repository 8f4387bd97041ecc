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
from ..store.manifest import Manifest
from ..store.portable import save_mlflow_model
from ..tracking.publication import Publication, publication_of
from ..tracking.relocation import relocate
from ..tracking.sender import NotSent, Sender, tracking_address
from ..tracking.tracker import Tracker
from .revisions import write_revision

_MODELS = "mlflow models"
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
    out = folder.resolve().parent
    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        ledger, sender = stack.enter_context(closing(Ledger(folder))), None
        if any(value is not None for value in policy.values()):
            sender = stack.enter_context(closing(Sender(notify)))
        with suppress(WorkbenchError, sqlite3.Error, OSError):  # The report does not need MLflow's store.
            relocate(out)
        set_policy(ledger, folder, policy)
        assert ledger.manifest is not None
        manifest = adopt_name(ledger, ledger.manifest, folder.resolve().name)
        publication = publish(ledger, folder, current_summary(ledger) or summary_of(ledger), write=True)
        if sender is not None:
            for uri in _stores_of(sender, out, manifest, notify):
                tracker = Tracker(sender, out, uri, manifest, False, notify)
                tracker.finish(publication, partial(note_models, ledger, folder, publication))


def _stores_of(
    sender: Sender, out: Path, manifest: Manifest, notify: Callable[[str], None]
) -> list[str | None]:
    """Those that hold the experiment already, of the output folder's and the server's."""
    stores, cause = [], "no store at hand holds this experiment"
    for uri in dict.fromkeys([None, tracking_address(None)]):
        try:
            stores += [uri] if sender.call_alone("holds", out, uri, manifest) else []
        except NotSent as error:
            cause = str(error).rstrip(".")
    if not stores:
        notify(
            f"MLflow has not been told of the change, as {cause}. For a server, set MLFLOW_TRACKING_URI and give this "
            "command again. The experiment's `run` command also tells it."
        )
    return stores


def note_models(ledger: Ledger, folder: Path, publication: Publication, addresses: Mapping[str, str]) -> None:
    """Keep the arms' addresses in MLflow, and put the recommended one's into summary.json."""
    from ..report.single import write_summary

    assert ledger.manifest is not None
    if ledger.get(_MODELS, ledger.manifest.identity) != addresses:
        ledger.put(_MODELS, {ledger.manifest.identity: addresses})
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
