"""A member after its training, and members put together as a model."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..scoring.calibrator import Calibrator
from ..scoring.features import Feature
from ..scoring.members import Inputs, Member
from ..scoring.model import Model
from .base import Growing
from .prepared import Prepared
from .selection import Selection


class Exported(NamedTuple):
    """A member as it stood at a checkpoint. It is small, and travels between processes."""

    text: str
    start_margin: float
    importance: dict[str, float]
    """For each feature that it reads, in their order."""
    levels: dict[str, Sequence[str]]
    """The labels that it knows, of each category."""
    rates: dict[str, list[float]]
    directions: dict[str, int]
    """The constraint on each feature that it reads, or 0 for none."""
    selection: Selection | None

    @classmethod
    def of(cls, prepared: Prepared, member: Growing, checkpoint: Any) -> "Exported":
        """Export a member of this fit."""
        (text, by_column), features = member.export(checkpoint), prepared.setup.features
        by_feature = np.bincount(Inputs(features).owners, by_column).tolist()
        return cls(
            text,
            prepared.setup.start_margin,
            {feature.name: own for feature, own in zip(features, by_feature, strict=True)},
            {feature.name: feature.levels for feature in features if feature.levels is not None},
            prepared.rates,
            {feature.name: way for feature, way in zip(features, prepared.setup.monotone, strict=False)},
            prepared.selection,
        )

    def member_for(self, features: Sequence[Feature]) -> Member:
        """The member in a model of these features, which may have labels that its own rows did not teach it."""
        lookups: dict[str, Sequence[float | None]] = {}
        for feature in features:
            own = self.levels.get(feature.name)
            if own is not None and (feature.name in self.rates or list(own) != list(feature.levels or ())):
                values = self.rates.get(feature.name, [*range(len(own)), None])
                value_of = dict(zip(own, values, strict=False))
                lookups[feature.name] = [value_of.get(level, values[-1]) for level in feature.levels or ()]
                lookups[feature.name] = [*lookups[feature.name], values[-1]]
        return Member(self.text, lookups)


def assemble(
    format: str, members: Sequence[Exported], features: Sequence[Feature], calibrator: Calibrator
) -> Model:
    """The mean of members that read the same columns. It keeps only those of the `features`."""
    used = [feature for feature in features if feature.name in members[0].importance]
    start_margin = float(np.mean([member.start_margin for member in members]))
    return Model(format, [member.member_for(used) for member in members], start_margin, used, calibrator)


def importance_of(members: Sequence[Exported], names: Iterable[str]) -> dict[str, float]:
    """The shares of those of these features that the members use, largest first."""
    totals = {name: sum(member.importance[name] for member in members) for name in names}
    whole = sum(totals.values())
    return {
        name: total / whole for name, total in sorted(totals.items(), key=lambda item: -item[1]) if total > 0
    }
