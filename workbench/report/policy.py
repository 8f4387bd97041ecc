"""The constraints that the models were held to, and a scorecard's table."""

from collections.abc import Iterator

from ..decision.findings import Findings
from ..scoring.scorecard import Bin, Scorecard, group_name
from ..store.evaluation import details_of
from .blocks import Block, Table
from .cells import NONE, Cell, count, percent

_WAYS = {1: "rises", -1: "falls", 0: NONE}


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
    names = dict.fromkeys(name for choice in made for name in choice)
    yield (
        "Features and directions are chosen by forward selection on BCE, afresh from the training rows "
        "of every fit, so "
        "the held-out figures pay for the choice. A direction is a feature's effect beside the others, and may differ "
        "from its own trend. Directions that you gave are kept."
    )
    agreed = sum(all(fold.get(name) == way for fold in folds) for name, way in shipped.items())
    yield f"All {len(folds)} inner folds agree with {agreed} of the {len(shipped)} features and their directions."
    table: list[dict[str, Cell]] = [
        {
            "Feature": name,
            "In the model": "yes" if name in shipped else "no",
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


def _line(one: Bin, best: int) -> dict[str, Cell]:
    return {
        "Feature": one.feature,
        "Bin": group_name(one.labels, len(one.labels)) if one.kind == "labels" else one.name,
        "Points": count(one.points),
        "Points lost": count(best - one.points),
        "Share": percent(one.share),
        "Bad rate": percent(one.bad_rate),
    }
