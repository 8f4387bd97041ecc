"""The report on what a change costs: one experiment's model against another's."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from ..decision.change import Change
from ..errors import listing
from ..store.files import write_text
from .blocks import Aside, Block, Lead, Section, Table
from .cells import Cell, count, fixed, percent, signed_together
from .comparisons import difference_table
from .document import write
from .opening import carried_over
from .portfolio import swap_set
from .wording import ABOUT_EQUAL


def write_change(change: Change, folder: Path) -> None:
    """Write the documents and summary.json."""
    new, old = change.names
    pair = {f"{new} − {old}": change.differences}
    blocks = [
        *opening(change),
        models_table(change),
        difference_table(pair, ["ranking", "probability"], "On the same loans, with 95% intervals"),
        Aside(
            "ΔKS is the difference in smoothed KS, which lets a loan near the cut-off count in part and so is steadier."
        ),
        *swap_set(new, old, change.swaps()),
    ]
    write([Section("The change", "Change", blocks)], f"{new} against {old}", folder)
    summary = {
        "compared": dict(zip(change.names, change.figures, strict=True)),
        "delta_ks": asdict(change.differences["ks"]),
        "differences": {name: asdict(interval) for name, interval in change.differences.items()},
    }
    write_text(folder / "summary.json", json.dumps(summary, indent=1) + "\n")


def opening(change: Change) -> Iterator[Block]:
    """What the change does to the ranking, the features and the approvals."""
    (new, old), lead = change.names, change.differences["ks"]
    finding = f"These loans cannot tell whether {new} ranks better or worse than {old}."
    if lead.low > 0 or lead.high < 0:
        finding = f"{new} ranks {'better' if lead.low > 0 else 'less well'} than {old}."
    elif max(-lead.low, lead.high) < ABOUT_EQUAL:
        finding = f"{new} ranks about as well as {old}."
    flattered = [any(carried_over(one)) for one in change.findings]
    if flattered[0] != flattered[1] and (lead.low > 0 if flattered[0] else lead.high < 0):
        finding = (
            f"{change.names[flattered.index(True)]} scores higher, but its choices may have seen these loans."
        )
    yield Lead(finding)
    if flattered[0] != flattered[1]:
        yield (
            "The comparison favours the one whose features or bins were fixed. To see what an edit costs, run the "
            "revision file unedited too, and compare with that."
        )
    sentences = [
        "Smoothed KS changes by {}, and the truth is likely between {} and {}.".format(*signed_together(lead))
    ]
    if (error := change.differences["log_loss"]).low > 0 or error.high < 0:
        sentences.append(f"Its probabilities are {'less' if error.low > 0 else 'more'} accurate.")
    for verb, own, others in (("adds", *change.features), ("drops", *reversed(change.features))):
        if names := [name for name in own if name not in others]:
            sentences.append(f"It {verb} {listing(names)}.")
    yield " ".join(sentences)
    swapped = [
        f"{share:.1%} of the loans are approved only by {name}"
        + (f", and {bad.rate:.1%} of those are bad" if bad else "")
        for name, (share, bad) in zip(change.names, change.swapped_at_cutoffs(), strict=True)
    ]
    yield f"At their own cut-offs, {'; '.join(swapped)}."
    rows, bad = change.findings[0].summary.tested_rows
    seen = (sentence for one in change.findings for sentence in carried_over(one, f" in {one.summary.name}"))
    yield " ".join([f"Both were tested on the same {rows:,} loans, {bad:,} of them bad.", *seen])


def models_table(change: Change) -> Table:
    """A row for each model."""
    rows: list[dict[str, Cell]] = [
        {
            "Experiment": name,
            "Arm": findings.summary.recommended,
            "Features": count(len(features)),
            "KS": fixed(figures["ks"], 3),
            "Smoothed KS": fixed(figures["ks_smoothed"], 3),
            "Approved": percent(figures["approval_rate"]),
            "Of those, bad": percent(figures.get("bad_rate_approved"), 2),
        }
        for name, findings, features, figures in zip(
            change.names, change.findings, change.features, change.figures, strict=True
        )
    ]
    return Table(rows, "Each model on the held-out loans, at its own cut-off")
