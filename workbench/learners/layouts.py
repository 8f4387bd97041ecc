"""What is settled of a scorecard's bins before it trains: the user's edges and groups, and the order of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, or_ones, take
from ..data.dataset import Dataset
from ..errors import WorkbenchError, suggest
from ..evaluation.slices import FEWEST_BORROWERS
from ..scoring.features import Feature, code_name
from ..scoring.labels import label
from ..scoring.members import Inputs
from ..scoring.names import Columns
from ..scoring.steps import Steps

MOST_BINS = 40


class Layout(NamedTuple):
    """One feature's edges, or its groups of labels."""

    edges: Sequence[float] = ()
    groups: Sequence[Sequence[str]] = ()
    fixed: bool = True
    """False for an ordered category, whose neighbouring labels may still be merged."""
    in_order: bool = True
    """False for groups that are only listed. Risk need not rise or fall along them."""

    def group_of(self, feature: Feature) -> list[int]:
        """Each level's group. One that is not listed goes after them all, with the blanks."""
        places = {name: at for at, group in enumerate(self.groups) for name in group}
        return [places.get(level, len(self.groups)) for level in feature.levels or ()]


def layouts_of(dataset: Dataset, given: Mapping[str, Any], monotone: Mapping[str, int]) -> dict[str, Layout]:
    """By feature. It raises `WorkbenchError` for bins that do not fit the table.

    Args:
        dataset: the rows.
        given: the table [scorecard.bins].
        monotone: the user's directions. Groups that are given one are taken to be listed in their order.
    """
    columns = Columns(feature.name for feature in dataset.features)
    directed = {columns.find(name) for name in monotone}
    layouts = {
        name: Layout(groups=[list(part) for part in _runs_of(order)], fixed=False)
        for name, order in dataset.orders.items()
    }
    for name, bins in given.items():
        feature = dataset.features[at := columns.require(name, "scorecard.bins, among the features")]
        if feature.name in layouts and layouts[feature.name].fixed:
            raise _refusal(feature, "it is given twice. Remove one line")
        if feature.levels is None:
            layouts[feature.name] = Layout(edges=_edges(feature, bins))
        else:
            in_order = at in directed or feature.name in dataset.orders
            layouts[feature.name] = Layout(groups=_groups(feature, bins), in_order=in_order)
    return layouts


def require_filled(
    layouts: Mapping[str, Layout], features: Sequence[Feature], dataset: Dataset, rows: Array
) -> None:
    """Refuse a fixed bin that the development `rows` leave empty, and a label that a model of them cannot hold."""
    weight = or_ones(take(dataset.weight, rows), len(rows))
    for feature in features:
        if (layout := layouts.get(feature.name)) is None or not layout.fixed:
            continue
        for name in (name for group in layout.groups for name in group if name not in (feature.levels or ())):
            raise _refusal(
                feature,
                f"under {FEWEST_BORROWERS} borrowers among the training rows have the label {name!r}, so no model may "
                "hold it. Leave it out, and it counts as any other label",
            )
        if feature.levels is None:
            amounts = Inputs([feature]).shared(dataset.encoded(rows, [feature]))
            steps = Steps(0, [], layout.edges)
            mass = np.bincount(steps.bins(amounts), weight, steps.ordered)[: steps.ordered]
            for at in np.flatnonzero(mass == 0).tolist():
                ends = [f"from {code_name(edge)}" for edge in layout.edges[max(at - 1, 0) : at]]
                ends += [f"below {code_name(edge)}" for edge in layout.edges[at : at + 1]]
                raise _refusal(feature, f"no training row is in the bin {' to '.join(ends)}. Remove an edge")


def simplified(steps: Steps, layout: Layout | None) -> Steps:
    """The same function in fewer bins: those with one value are joined, unless that would undo the layout."""
    if layout is not None and layout.fixed:
        return steps
    amounts, rest = steps.values[: steps.ordered], steps.values[steps.ordered :]
    if steps.level_bins is None:
        kept = [at for at, (below, above) in enumerate(pairwise(amounts)) if below != above]
        values = [amounts[0], *(amounts[at + 1] for at in kept), *rest]
        return replace(steps, edges=[steps.edges[at] for at in kept], values=values)
    # Labels in an order join only their neighbours, and the others join any with their value.
    keys = amounts if layout is None else np.r_[0, np.diff(amounts) != 0].cumsum().tolist()
    value_of = dict(sorted((keys[own], amounts[own]) for own in steps.level_bins if own < steps.ordered))
    places = {key: at for at, key in enumerate(value_of)}
    bins = [places[keys[own]] if own < steps.ordered else len(places) for own in steps.level_bins]
    return replace(steps, level_bins=bins, values=[*value_of.values(), *rest])


def as_listed(steps: Steps, layout: Layout | None, feature: Feature) -> Steps:
    """Fixed groups in the order in which the user listed them."""
    if layout is None or not layout.fixed or steps.level_bins is None:
        return steps
    groups, blank = layout.group_of(feature), steps.values[-1]
    value_of = {group: steps.values[own] for group, own in zip(groups, steps.level_bins, strict=True)}
    return replace(
        steps,
        level_bins=groups,
        values=[*(value_of.get(at, blank) for at in range(len(layout.groups))), blank],
    )


def _runs_of(order: Sequence[str]) -> list[Sequence[str]]:
    """Each label alone, or very many in runs of neighbours."""
    size = -(-len(order) // MOST_BINS)
    return [order[start : start + size] for start in range(0, len(order), size)]


def _edges(feature: Feature, given: Sequence[Any]) -> list[float]:
    if not all(isinstance(edge, float) for edge in given):
        raise _refusal(feature, "it holds numbers, so give its edges, such as [10, 20]")
    if any(low >= high for low, high in pairwise(given)):
        raise _refusal(feature, "each edge must be above the one before it. Sort them")
    return list(given)


def _groups(feature: Feature, given: Sequence[Any]) -> list[list[str]]:
    if not given or any(isinstance(group, float) or not group for group in given):
        raise _refusal(feature, 'it holds labels, so give groups of one or more, such as [["a", "b"], ["c"]]')
    levels, groups, seen = feature.levels or (), [], set()
    for group in given:
        groups.append(own := list[str]())
        for name in group:
            if (position := feature.position(label(name))) < 0:
                raise _refusal(feature, f"there is no label {name!r}. {suggest(name, levels)}")
            if position in seen:
                raise _refusal(feature, f"{name!r} is listed twice. Keep it in one group")
            seen.add(position)
            own.append(levels[int(position)])
    return groups


def _refusal(feature: Feature, reason: str) -> WorkbenchError:
    return WorkbenchError(f"scorecard.bins, {feature.name!r}: {reason}{'' if reason[-1] in '.?' else '.'}")
