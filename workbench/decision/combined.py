"""Several experiments' findings, pooled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..config.sources import DATA_FRAME
from ..errors import WorkbenchError, listing
from ..evaluation.judges import Judge
from ..metrics.intervals import Interval
from ..store.manifest import Manifest
from .findings import Findings
from .summary import Summary, Verdict, pair
from .verdicts import by_data_set, pooled, verdict_of


@dataclass(frozen=True)
class PooledLoss:
    """One loss, over the experiments that tested it."""

    name: str
    tuned: str
    default: str
    """The names of its arms."""
    members: list[Findings]
    gain: Interval
    """In the judge's unit."""
    delta_ks: Interval
    verdict: Verdict

    @property
    def summaries(self) -> list[Summary]:
        """Its experiments' summaries."""
        return [member.summary for member in self.members]

    @property
    def aim(self) -> Judge:
        """What they were all judged on."""
        return self.members[0].summary.aim

    @property
    def data_sets(self) -> list[str]:
        """Each experiment's data set."""
        return data_sets(self.members)

    @property
    def verdicts(self) -> Counter[Verdict]:
        """How many experiments gave each verdict."""
        return Counter(summary.verdicts[self.tuned] for summary in self.summaries)

    def mean(self, values: Sequence[float]) -> float:
        """The mean over data sets of a value for each experiment."""
        return float(by_data_set(values, self.data_sets).mean())

    def difference(self, arm: str, other: str, metric: str = "ks") -> Interval | None:
        """A pooled comparison, or None unless every experiment made it."""
        if not all(pair(arm, other) in summary.comparisons for summary in self.summaries):
            return None
        return pooled([summary.difference(arm, other, metric) for summary in self.summaries], self.data_sets)

    def ablations(self) -> dict[str, Interval]:
        """The pooled change in held-out KS without each term, over the experiments that measured it."""
        measured: dict[str, list[tuple[Interval, str]]] = {}
        for member, data in zip(self.members, self.data_sets, strict=True):
            for one in member.ablations():
                if one.arm == self.tuned and one.held_out:
                    measured.setdefault(one.term, []).append((one.held_out, data))
        return {
            term: pooled([one for one, _ in own], [data for _, data in own]) for term, own in measured.items()
        }


def pool(experiments: Sequence[Findings]) -> list[PooledLoss]:
    """Each loss that any of the experiments tested, in the order of first appearance."""
    if without := [findings.summary.name for findings in experiments if not findings.summary.verdicts]:
        raise WorkbenchError(
            f"{listing(without)} tested no loss, so there is nothing to pool. To compare two models, use "
            "`workbench report NAME --against OTHER`."
        )
    if len(judges := dict.fromkeys(findings.summary.judge for findings in experiments)) > 1:
        raise WorkbenchError(
            f"These experiments are judged on {listing(judges)}. Combine those with one judge."
        )
    prices = {
        (one.manifest.settings.loss_on_bad, one.manifest.settings.margin_on_good) for one in experiments
    }
    if "profit" in judges and len(prices) > 1:
        raise WorkbenchError(
            "These experiments have different prices, so their profits cannot be pooled. Combine "
            "those with the same prices."
        )
    by_arm: dict[str, list[Findings]] = {}
    for findings in experiments:
        for arm in findings.manifest.named("tuned"):
            by_arm.setdefault(arm, []).append(findings)
    min_gain, losses = smallest_gain(experiments), []
    for arm, members in by_arm.items():
        manifest, loss = members[0].manifest, members[0].manifest.loss_of(arm)
        if len({member.manifest.loss_of(arm).class_name for member in members}) > 1:
            raise WorkbenchError(
                f"These experiments mean different losses by {loss.name!r}, so they cannot be pooled."
            )
        summaries = [member.summary for member in members]
        delta = pooled([s.difference(arm, s.baseline) for s in summaries], data_sets(members))
        gain = pooled([s.lead(arm, s.baseline) for s in summaries], data_sets(members))
        (default,) = (name for name in manifest.named("default") if manifest.arm(name).loss == loss.name)
        losses.append(
            PooledLoss(loss.name, arm, default, members, gain, delta, verdict_of(gain, min_gain, len(by_arm)))
        )
    return losses


def data_sets(experiments: Sequence[Findings]) -> list[str]:
    """A name for each experiment's loans, which is the same for any features, seed or split of one file."""

    def same_loans(one: Manifest, other: Manifest) -> bool:
        if _tested_on(one) == _tested_on(other):  # Such as one test file, after different training files.
            return True
        if (one.data.rows, one.data.bad) != (other.data.rows, other.data.bad):
            return False
        # An earlier release stored no digest, and a file that was sorted again keeps its name.
        same_name = one.settings.data == other.settings.data != DATA_FRAME
        return same_name or one.outcomes == other.outcomes or not (one.outcomes and other.outcomes)

    manifests = [findings.manifest for findings in experiments]
    return [
        next(str(at) for at, other in enumerate(manifests) if same_loans(own, other)) for own in manifests
    ]


def _tested_on(manifest: Manifest) -> list[str]:
    return [split.outcomes or split.digest for split in manifest.tested]


def smallest_gain(experiments: Sequence[Findings]) -> float:
    """The strictest of the experiments' smallest worthwhile gains."""
    return max(findings.manifest.settings.least_gain for findings in experiments)
