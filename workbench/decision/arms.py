"""What an arm's stored records add to its held-out scores."""

from typing import NamedTuple

import numpy as np

from ..evaluation.measuring import Measurer
from ..evaluation.stability import Drift, score_drift
from ..learners.describing import SCORED_ROWS
from ..metrics.intervals import Interval
from ..metrics.proportions import Proportion
from ..store.evaluation import Evaluation, details_of


class Stability(NamedTuple):
    """One arm, from its development rows to the held-out ones."""

    drift: Drift
    training_ks: float | None


def stability_of(evaluation: Evaluation, arm: str) -> Stability:
    """The arm's score drift and training KS, over the tested splits together."""
    finals, manifest, sample = evaluation.tested(arm), evaluation.manifest, evaluation.sample
    worth = (
        sample.effective_rows() / sample.size
    )  # Of one row. Development rows are taken to be worth as much.
    drifts = []
    for split, details in zip(manifest.tested, map(details_of, finals), strict=True):
        scored = min(split.development, SCORED_ROWS // len(manifest.splits))
        # Format 1 kept no shares.
        then = Proportion(np.array(details.development_shares or [1.0]), worth * scored)
        now = Proportion(np.array(details.held_out_shares or [1.0]), worth * split.held_out)
        drifts.append(score_drift(then, now, [f"band {number}" for number in range(1, len(then.rate))]))
    drift = max(drifts, key=lambda one: (one.move is not None, one.psi))._replace(
        psi=float(np.mean([one.psi for one in drifts])),
        beyond_noise=float(np.mean([one.beyond_noise for one in drifts])),
    )
    seen = [final.metrics["train_ks"] for final in finals if "train_ks" in final.metrics]
    return Stability(drift, float(np.mean(seen)) if seen else None)


def without_each_term(evaluation: Evaluation, arm: str) -> dict[str, Interval]:
    """An arm's KS without each of its terms, minus its KS with them all. Empty if it was not ablated."""
    if all(name != arm for name, _ in evaluation.ablations):
        return {}
    sample, whole, without = evaluation.ablated(arm)
    measurer = Measurer(sample)
    return {term: measurer.difference(score, whole) for term, score in without.items()}
