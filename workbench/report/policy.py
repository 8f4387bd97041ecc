"""The constraints that the models were held to, and a scorecard's table."""

from collections.abc import Iterator

from ..config.settings import USUAL_CORRELATION
from ..decision.findings import Findings
from ..scoring.names import folded
from ..scoring.scorecard import Bin, Scorecard, group_name, information_value
from ..store.evaluation import details_of
from .blocks import Block, Table
from .cells import NONE, Cell, count, fixed, percent

_WAYS = {1: "rises", -1: "falls", 0: NONE}
_CAUSES = {
    "correlated": "it correlates at {correlation:.2f} with {nearest}",
    "explained": "it adds little to the others, of which {nearest} is nearest, at {correlation:.2f}",
    "reversed": "beside the others, it helps only against its own trend",
    "full": "it would add something, but the model has max_features already",
}


def scorecard(card: Scorecard | None) -> Iterator[Block]:
    """The table, and how to score with it."""
    if card is None:
        return
    scale = card.scale
    yield (
        "Add the points of the applicant's bin for each feature. A range holds its lower end and not its "
        "upper one, and "
        f"letter case does not matter. A total of {scale.base_score:g} stands for odds of "
        f"{scale.base_odds:g} good to 1 "
        f"bad, and the odds double with every {scale.points_to_double:g} points. So PD = 1 / (1 + "
        f"{scale.base_odds:g} × "
        f"2^((total − {scale.base_score:g}) / {scale.points_to_double:g}))."
    )
    rows = [_line(one, max(own.points for own in bins)) for bins in card.bins for one in bins]
    yield Table(rows, "The scorecard, with each bin's share and bad rate among the development rows")
    yield (
        "Weight of evidence is the log of a bin's share of the good rows over its share of the bad, so higher is "
        "safer. It is a feature's effect on its own, and the points are its effect beside the others."
    )
    features: list[dict[str, Cell]] = [
        {
            "Feature": bins[0].feature,
            "Information value": fixed(information_value(bins), 3),
            "Points from worst bin to best": count(
                max(one.points for one in bins) - min(one.points for one in bins)
            ),
        }
        for bins in sorted(card.bins, key=information_value, reverse=True)
    ]
    yield Table(features, "Each feature, in those bins")


def choices(findings: Findings) -> Iterator[Block]:
    """The features and directions that were chosen, and how far the folds agreed."""
    manifest, evaluation = findings.manifest, findings.evaluation
    (baseline,) = manifest.named("baseline")
    given = manifest.settings.boosting.monotone
    arm = findings.summary.recommended
    made = details_of(evaluation.final(arm)).choices or details_of(evaluation.final(baseline)).choices
    if not made:
        if given:
            rows = [{"Feature": name, "Risk": _WAYS[way]} for name, way in given.items()]
            yield Table(rows, "The directions that you gave, as each feature rises")
        return
    shipped, *folds = made
    required = {folded(name) for name in manifest.settings.require or ()}
    names = dict.fromkeys(name for choice in made for name in choice)
    rule = "A direction is the feature's own trend, unless you gave one."
    if not manifest.selection:
        rule = "An earlier version chose these, and let a direction differ from the feature's own trend."
    yield f"Every fit chooses afresh from its own training rows, so the held-out figures pay for the choice. {rule}"
    agreed = sum(all(fold.get(name) == way for fold in folds) for name, way in shipped.items())
    yield f"All {len(folds)} inner folds agree with {agreed} of the {len(shipped)} features and their directions."
    table: list[dict[str, Cell]] = [
        {
            "Feature": name,
            "In the model": "required" if folded(name) in required else "yes" if name in shipped else "no",
            "As it rises, risk": _WAYS[shipped.get(name, 0)],
            "Folds that chose it": count(sum(name in fold for fold in folds)),
            "Of those, with the same direction": count(sum(fold.get(name) == shipped[name] for fold in folds))
            if shipped.get(name)
            else NONE,
        }
        for name in names
    ]
    yield Table(
        table, f"What was chosen, and by how many of the {len(folds)} inner folds", folded=len(table) > 30
    )


def evidence(findings: Findings) -> Iterator[Block]:
    """The largest correlations among the chosen features, and why strong ones were passed over."""
    arms = findings.summary.recommended, *findings.manifest.named("baseline")
    made = (details_of(findings.evaluation.final(arm)) for arm in arms)
    if (details := next((one for one in made if one.selection), None)) is None or details.selection is None:
        return
    selection, kept = details.selection, details.choices[0]
    limit = findings.manifest.settings.max_correlation or USUAL_CORRELATION
    yield (
        "Features are added one at a time, each the one that best explains what the others leave, until the next is no "
        f"better than noise. None is added that correlates above {limit:g} with one that is in, unless you require it. "
        "A correlation is that of the ranks or that of the weights of evidence, whichever is larger."
    )
    pairs: list[dict[str, Cell]] = [
        {"Feature": one, "And": other, "Correlation": fixed(correlation, 2)}
        for one, other, correlation in selection.correlations
        if one in kept and other in kept
    ]
    if pairs:
        yield Table(pairs, "The largest correlations in the model, without their signs")
    passed_over: list[dict[str, Cell]] = [
        {
            "Feature": one.feature,
            "Information value": fixed(one.information_value, 3),
            "Why it is not in": _CAUSES[one.cause].format(nearest=one.nearest, correlation=one.correlation),
        }
        for one in selection.passed_over
    ]
    if passed_over:
        yield Table(passed_over, "The strongest features that were passed over, in their finest bins")


def _line(one: Bin, best: int) -> dict[str, Cell]:
    return {
        "Feature": one.feature,
        "Bin": group_name(one.labels, len(one.labels)) if one.kind == "labels" else one.name,
        "Points": count(one.points),
        "Points lost": count(best - one.points),
        "Share": percent(one.share),
        "Bad rate": percent(one.bad_rate),
        "Weight of evidence": fixed(one.woe, 3),
    }
