"""Each group of the protected attributes, under the model's cut-off."""

from collections.abc import Iterator, Mapping

from ..decision.findings import Findings
from ..decision.summary import pair
from ..evaluation.fairness import FEWEST_TO_JUDGE, FOUR_FIFTHS, Group, least_approved
from ..store.evaluation import details_of
from .blocks import Block, Heading, Table
from .cells import NONE, TOO_FEW, Cell, bounded, count, difference, fixed, percent, span

NO_OPINION = (
    f"A ratio is a group's approval rate over the standard's. That is the most approved group of {FEWEST_TO_JUDGE} "
    f"rows or more, other than the blanks. A ratio under {FOUR_FIFTHS} is a red flag if chance does not explain the "
    "gap, allowing for the number of groups. These are figures, and no legal opinion. A ratio near 1 does not show "
    "that a model is fair."
)
_FINDINGS = {
    None: "",
    "standard": "the standard",
    "confirmed": f"under {FOUR_FIFTHS}",
    "cannot_tell": f"under {FOUR_FIFTHS}, but cannot tell",
}


def fairness(findings: Findings) -> Iterator[Block]:
    """For each attribute: its groups, the arms compared, and the features that are proxies for it."""
    summary, shipped = findings.summary, findings.summary.recommended
    if summary.fairness:
        yield (
            f"{shipped} approves up to a PD of {percent(summary.cutoff, 2)}. No protected column is a "
            f"feature. {NO_OPINION}"
        )
    used = details_of(findings.evaluation.final(shipped)).importance
    for column, groups in summary.fairness.items():
        yield Heading(column)
        yield from group_table(column, groups)
        if ratios := summary.fairness_by_arm[column]:
            rows: list[dict[str, Cell]] = [
                {
                    "Arm": arm,
                    "Ratio": span(ratios[arm], lambda value: fixed(value, 3)),
                    f"Minus {shipped}": NONE if arm == shipped else difference(ratios[pair(arm, shipped)], 3),
                }
                for arm in summary.arms
            ]
            yield Table(
                rows, f"The ratio for {least_approved(groups)}, when every arm approves as many loans"
            )
        known = findings.manifest.data.stand_ins[column]
        if best := [f"{name} (KS {ks:.2f})" for name, ks in known.items() if name in used and ks > 0][:3]:
            yield (
                f"Of the model's features, these are the best proxies for {column}, by telling one group from the "
                f"rest: {', '.join(best)}."
            )


def group_table(column: str, groups: Mapping[str, Group]) -> Iterator[Block]:
    """A row for each group."""
    rows: list[dict[str, Cell]] = [
        {
            "Group": name,
            "Rows": count(group.rows),
            "Approved": percent(group.approved),
            "Ratio": bounded(vars(group), "ratio", 2),
            "Finding": _FINDINGS[group.finding],
            "Observed / expected": fixed(group.observed_over_expected, 2),
            "KS": fixed(group.ks, 3, TOO_FEW),
        }
        for name, group in groups.items()
    ]
    if rows:
        yield Table(rows, f"By {column}, with 95% intervals")
