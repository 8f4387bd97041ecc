"""Estimating a price that is known only afterwards, from the features that are known when the loan is decided."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array, take
from ..data.dataset import Dataset
from ..scoring.features import Feature
from ..scoring.members import Inputs

_MOST_ROWS, _ROUNDS = 100_000, 120
_SETTINGS = {"learning_rate": 0.07, "num_leaves": 8, "min_data_in_leaf": 30, "max_bin": 63, "verbose": -1}
_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True}


def estimator_of(
    values: Array, dataset: Dataset, features: Sequence[Feature], rows: Array
) -> Callable[[Array], Array]:
    """Boosted trees for the mean of `values` among `rows`. Returns what estimates it for any other rows."""
    import lightgbm

    inputs, rows = Inputs(features), np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    categories = [at for at, count in enumerate(inputs.level_counts) if count is not None]
    columns, weight = inputs.shared(dataset.encoded(rows, features)), take(dataset.weight, rows)
    known = lightgbm.Dataset(columns, values[rows], weight=weight, categorical_feature=categories)
    booster = lightgbm.train(_SETTINGS | _REPEATABLE | {"feature_pre_filter": False}, known, _ROUNDS)
    return lambda others: np.asarray(
        booster.predict(inputs.shared(dataset.encoded(others, features)), num_threads=1)
    )
