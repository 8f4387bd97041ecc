"""Writing an experiment's outputs from its ledger and its summary."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..config.settings import PRICES, Experiment
from ..decision.findings import Findings
from ..store.files import replacing
from ..store.ledger import EXPERIMENT, Ledger
from ..store.portable import save_mlflow_model
from ..tracking.publication import Publication, publication_of

_ATTACHED = ("report.html", "report.xlsx", "summary.json")
_OUTPUTS = (*_ATTACHED, "report.md", "scores.parquet", "figures", "model/MLmodel")


def has_outputs(folder: Path) -> bool:
    """Whether every output file is there."""
    return all((folder / name).exists() for name in _OUTPUTS)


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
        findings, models, description(findings.summary), [folder / name for name in _ATTACHED]
    )
    on_ready(publication)
    if write:
        from ..report.single import write_report

        prices = findings.manifest.settings.model_dump(include=set(PRICES), exclude_none=True)
        summary = findings.summary.model_dump(mode="json") | {"settings": summary["settings"] | prices}
        write_report(findings, summary, folder)
        with replacing(folder / "model") as draft:
            save_mlflow_model(models[findings.summary.recommended], draft)
        ledger.put(EXPERIMENT, {"published": summary})
    return publication


def set_prices(ledger: Ledger, loss_on_bad: float | None, margin_on_good: float | None) -> bool:
    """Store the prices for the report, if any are given. Returns whether they have changed."""
    manifest = ledger.manifest
    if manifest is None or (loss_on_bad is None and margin_on_good is None):
        return False
    settings = Experiment.of(
        **manifest.settings.stored() | dict(zip(PRICES, (loss_on_bad, margin_on_good), strict=True))
    )
    if changed := settings != manifest.settings:
        ledger.put_manifest(manifest.model_copy(update={"settings": settings}))
    return changed
