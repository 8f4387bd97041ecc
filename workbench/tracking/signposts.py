"""The winner and the recommended model in a few linked lines, for the descriptions that MLflow always shows."""

from collections.abc import Mapping

from ..store.manifest import Manifest
from . import facts
from .publication import Publication

OPENING = "**Recommended: "


def signposts(manifest: Manifest, publication: Publication, addresses: Mapping[str, str], parent: str) -> str:
    """Markdown. `addresses` has those of the runs that MLflow holds, by key, and `parent` is the parent's key."""

    def link(text: str, key: str) -> str:
        return f"[{text}]({addresses[key]})" if key in addresses else text

    summary = publication.summary
    (shipped,) = (arm for arm in publication.arms if arm.record.arm == summary.recommended)
    usable = link(summary.recommended, shipped.key) if summary.action == "use_model" else "none"
    parts, details = [f"{OPENING}{usable}.**"], []
    for record in publication.winners:
        if record.split == manifest.shipping and record.arm in summary.verdicts:
            trial = link(facts.title(manifest, record), facts.run_key(manifest, record))
            weights = ", ".join(f"{name}={value}" for name, value in facts.params(manifest, record).items())
            parts.append(f"**Winner: {trial}**, val_ks={record.metrics['val_ks']:.3f}, {weights}.")
    for arm in dict.fromkeys([summary.recommended, *summary.verdicts]):
        verdict = f", and its verdict is {summary.verdicts[arm]}" if arm in summary.verdicts else ""
        details.append(f"The held-out KS of {arm} is {summary.arms[arm]['ks']:.3f}{verdict}.")
    # Above a list of runs, MLflow shows the first line alone.
    return f"{' '.join(parts)}\n\n{' '.join(details)} {link('The findings and the report', parent)}."
