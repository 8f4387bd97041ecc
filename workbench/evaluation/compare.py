"""`workbench.compare`: any two scores of the same loans."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..config.values import judge_named
from ..errors import WorkbenchError
from ..metrics.inputs import checked
from ..metrics.intervals import Interval
from .judges import judge_of
from .measuring import Measurer
from .sample import Sample, Score


def compare(
    y: ArrayLike,
    score: ArrayLike,
    against: ArrayLike,
    sample_weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    *,
    judge: str = "ks",
) -> Interval:
    """The gain of one risk score over another on the same loans, as an experiment's report measures it.

    Args:
        y: outcomes, 0 for good and 1 for bad.
        score, against: a finite score for each row, where higher is riskier. Only their order matters, so negate a
            score in which higher is safer.
        sample_weight: a sampling weight for each row.
        group: each row's borrower, if a borrower may have several rows.
        judge: "ks", which is smoothed; "auc"; "capture@0.1", the share of the bad loans among the riskiest 10%; or
            "bad_rate@0.7", the bad rate among the safest 70%.

    Returns:
        How much better `score` is than `against`: `estimate`, and `low` and `high` of its 95% interval.
    """
    if (aim := judge_of(judge_named(judge))).name == "profit":
        raise WorkbenchError("Profit needs prices and cut-offs. Give judge='profit' to run() instead.")
    bad, first, weight = checked(y, score, sample_weight)
    second = checked(y, against, None)[1]
    sample = Sample(y=bad, weight=weight, borrower=None if group is None else _numbered(group, len(bad)))
    if not sample.rarer_class:
        raise WorkbenchError("A comparison needs both good and bad rows, and only one class is present.")
    return aim.gain(Measurer(sample).difference(Score(first), Score(second), aim.metric(sample)))


def _numbered(group: ArrayLike, rows: int) -> Array:
    import pandas as pd

    labels = np.asarray(group)
    numbers = pd.factorize(labels)[0] if labels.shape == (rows,) else np.array([-1])
    if numbers.min() < 0 or numbers.max() < 4:
        raise WorkbenchError(
            f"Give a group for each of the {rows:,} rows, with at least five groups among them."
        )
    return np.asarray(numbers)
