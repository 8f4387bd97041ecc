"""Both boosters' trees in one form, with thresholds that split doubles as the booster splits their float32 values."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..scoring.features import LARGEST

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # It reads anything this small as 0.


class Test(NamedTuple):
    """A condition on one of a member's columns. A missing value never meets it."""

    column: int
    bound: float | None = None
    """The value must be at most this."""
    among: tuple[int, ...] = ()
    """Without a bound, the value must be one of these."""
    negated: bool = False


class Branch(NamedTuple):
    """An inner node. A leaf is just its value."""

    test: Test
    met: "Tree"
    otherwise: "Tree"


Tree = Branch | float


def lightgbm_trees(text: str) -> list[Tree]:
    """The trees of a member in LightGBM's format."""
    import lightgbm

    def node(dumped: dict[str, Any]) -> Tree:
        if "leaf_value" in dumped:
            return float(dumped["leaf_value"])
        left, right, column = node(dumped["left_child"]), node(dumped["right_child"]), dumped["split_feature"]
        if dumped["decision_type"] == "==":
            return Branch(
                Test(column, among=tuple(map(int, str(dumped["threshold"]).split("||")))), left, right
            )
        threshold = dumped["threshold"]
        highest = _float32_at_most(threshold, strictly=threshold == -_LIGHTGBM_ZERO)
        # A column that had no blank in training reads one as 0.
        blank_goes_left = dumped["default_left"] if dumped["missing_type"] == "NaN" else threshold >= 0
        return _oriented(Test(column, _last_double_of(highest)), left, right, blank_goes_left)

    return [
        node(tree["tree_structure"]) for tree in lightgbm.Booster(model_str=text).dump_model()["tree_info"]
    ]


def xgboost_trees(text: str) -> list[Tree]:
    """The trees of a member in XGBoost's format. Its base score is always a margin of 0."""

    def node(tree: dict[str, Any], at: int) -> Tree:
        value, column = float(np.float32(tree["split_conditions"][at] or 0.0)), tree["split_indices"][at]
        if tree["left_children"][at] < 0:
            return value
        left, right = node(tree, tree["left_children"][at]), node(tree, tree["right_children"][at])
        if at not in tree["categories_nodes"]:
            test = Test(column, _last_double_of(_float32_at_most(value, strictly=True)))
        else:
            place = tree["categories_nodes"].index(at)
            start, size = tree["categories_segments"][place], tree["categories_sizes"][place]
            test = Test(column, among=tuple(tree["categories"][start : start + size]), negated=True)
        return _oriented(test, left, right, bool(tree["default_left"][at]))

    return [node(tree, 0) for tree in json.loads(text)["learner"]["gradient_booster"]["model"]["trees"]]


def tests_in(tree: Tree) -> Iterator[Test]:
    """Every condition of a tree."""
    if isinstance(tree, Branch):
        yield tree.test
        yield from tests_in(tree.met)
        yield from tests_in(tree.otherwise)


def last_double_below(edge: float) -> float:
    """The largest double that is below an edge once both are rounded to float32."""
    return _last_double_of(_float32_at_most(float(np.float32(edge)), strictly=True))


def _oriented(goes_left: Test, left: Tree, right: Tree, blank_goes_left: bool) -> Branch:
    """Put the side that a missing value takes last."""
    if blank_goes_left:
        return Branch(goes_left._replace(negated=not goes_left.negated), right, left)
    return Branch(goes_left, left, right)


def _float32_at_most(threshold: float, strictly: bool) -> np.float32:
    nearest = np.float32(np.clip(threshold, -2 * LARGEST, 2 * LARGEST))
    too_high = float(nearest) >= threshold if strictly else float(nearest) > threshold
    return np.nextafter(nearest, np.float32(-np.inf)) if too_high else nearest


def _last_double_of(value: np.float32) -> float:
    """The largest double that a model reads as at most `value`."""
    if not -np.float32(LARGEST) <= value < np.float32(LARGEST):  # Amounts are clipped to this size.
        return math.copysign(math.inf, value)
    halfway = (float(value) + float(np.nextafter(value, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == value else math.nextafter(halfway, -math.inf)
