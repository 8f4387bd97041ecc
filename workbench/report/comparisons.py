"""The paired differences behind the first screen."""

from collections.abc import Iterator, Mapping, Sequence

from ..decision.findings import Findings
from ..decision.summary import Summary
from ..evaluation.metric import Kind
from ..evaluation.registry import of_kind
from ..metrics.intervals import Interval
from ..store.ledger import FORMAT_VERSION
from .blocks import Block, Table
from .cells import NONE, Cell, amount, difference, short
from .wording import causes


def comparisons(findings: Findings) -> Iterator[Block]:
    """Every paired difference, and how the intervals and the verdict come about."""
    summary, manifest = findings.summary, findings.manifest
    copies = set(findings.copies_of_baseline) & set(manifest.named("control")) - {summary.baseline}
    for arm in sorted(copies):
        yield (
            f"The search for {arm} found nothing better than the shared settings, so it is the same model as "
            f"{summary.baseline}."
        )
    shown = {key: own for key, own in summary.comparisons.items() if copies.isdisjoint(key.split(" - "))}

    rows = {key.replace(" - ", " − "): differences for key, differences in shown.items()}
    if summary.aim.kind not in ("ks", "auc"):
        gains: list[dict[str, Cell]] = [
            {
                "Difference": key.replace(" - ", " − "),
                summary.aim.gain_title: difference(summary.lead(*key.split(" - "))),
            }
            for key in shown
        ]
        yield Table(gains, f"Differences in {summary.aim.title}, with 95% intervals; higher is better")
    yield from _repeats(summary)
    yield difference_table(rows, ["ranking", "cutoff"], "Differences in ranking, with 95% intervals")
    yield _method(findings)
    if summary.verdicts:
        yield _rules(findings)
    yield from causes(summary)
    yield difference_table(rows, ["probability"], "Differences in the probabilities; a lower error is better")
    for arm in manifest.named("tuned"):
        best = ", ".join(f"{name} = {short(value)}" for name, value in summary.winners[arm].items())
        yield f"{arm} trains on {manifest.loss_of(arm).class_name}, with {best}."


def difference_table(
    pairs: Mapping[str, Mapping[str, Interval]], kinds: Sequence[Kind], caption: str
) -> Table:
    """A row for each pair of scores, and a column for each metric of these kinds that any pair has."""
    titles = {
        name: f"Δ({metric.title})" if " " in metric.title else f"Δ{metric.title}"
        for name, metric in of_kind(*kinds).items()
        if any(name in differences for differences in pairs.values())
    }
    rows = []
    for label, differences in pairs.items():
        row: dict[str, Cell] = {"Difference": label}
        for name, title in titles.items():
            row[title] = difference(differences[name]) if name in differences else NONE
        rows.append(row)
    return Table(rows, caption)


def _repeats(summary: Summary) -> Iterator[Block]:
    if not summary.by_repeat:
        return
    means = {arm: summary.lead(arm, summary.baseline) for arm in summary.verdicts}
    rows = [
        {"Repeat": str(name)}
        | {f"{arm} − {summary.baseline}": difference(gain) for arm, gain in gains.items()}
        for name, gains in [*enumerate(summary.by_repeat, 1), ("mean", means)]
    ]
    yield Table(rows, f"{summary.aim.gain_title} in each repeat, with 95% intervals")
    yield (
        "The repeats test the same loans, so their mean is steadier than any one, but worth less than as many new "
        "samples. The other differences in this section are means too. The rest of the report is of the first repeat."
    )


def _method(findings: Findings) -> str:
    summary = findings.summary
    if summary.format_version < FORMAT_VERSION:
        return "An earlier version stored these intervals. `workbench report` measures them again, by today's method."
    text = (
        "ΔKS is one arm's smoothed KS minus the other's. Its interval describes these fitted models, and leaves out "
        "what other training rows would change."
    )
    if summary.gain is None or summary.detectable_gain is None:
        return text
    return (
        f"{text} A true gain of {amount(summary.detectable_gain, summary.gain)} in {summary.aim.title} by "
        f"{findings.manifest.named('tuned')[0]} would be found four times in five."
    )


def _rules(findings: Findings) -> str:
    manifest, summary, losses = findings.manifest, findings.summary, len(findings.summary.verdicts)
    sentences = [
        f"A loss's verdict is on its tuned arm's gain over {summary.baseline} in {summary.aim.title}, by the first "
        "rule that holds: worse if the interval is below 0, no gain if it is below "
        f"{manifest.settings.least_gain:g}, better if it is above 0, and otherwise inconclusive."
    ]
    if manifest.settings.joint:
        sentences.append(f"To be better, it must also beat {manifest.named('baseline')[0]}.")
    if losses > 1:
        sentences.append(f"With {losses} losses, better needs a {1 - 0.05 / losses:.1%} interval above 0.")
    return " ".join([*sentences, "The other intervals are not adjusted for their number."])
