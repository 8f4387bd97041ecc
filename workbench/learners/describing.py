"""What a model's card says of the rows that it learnt from."""

import numpy as np

from ..arrays import Array, take
from ..data.dataset import Dataset
from ..evaluation.overlap import sketch_of
from ..hashing import fingerprints
from ..metrics.calibration import quantile_edges
from ..metrics.diagnostics import shares_in
from ..metrics.ranking import rank
from ..scoring.card import ScoreBins, Sketch, Statuses
from ..scoring.model import Model
from ..version import __version__
from .rows import batches

SCORED_ROWS = 12_000


def with_development_rows(
    model: Model, dataset: Dataset, rows: Array, most: int = SCORED_ROWS
) -> tuple[Model, float | None]:
    """Note in a model its target's statuses, and how it scores a sample of the `rows` that it learnt from.

    Returns:
        The model, and its KS on that sample, if both classes are in it.
    """
    drawn = np.random.default_rng(0).permutation(rows)[:most]
    sample = dataset.sample(drawn)
    pd = model.calibrator(model.margin_of(dataset.encoded(drawn, model.features), 1))
    edges = quantile_edges(pd, sample.weight, 10)
    described = model.with_card(
        version=__version__,
        statuses=Statuses(list(dataset.good), list(dataset.bad)),
        status_labels=dict(dataset.status_labels),
        mean_pd=sample.mean(pd),
        score_bins=ScoreBins(
            edges.tolist(), shares_in(edges, pd, sample.weight).tolist(), sample.effective_rows()
        ),
        effective_rows=dataset.sample(rows).effective_rows(),
        last_time=float(dataset.time.values[rows].max()) if dataset.time else None,
        time_is_date=bool(dataset.time and dataset.time.are_dates),
    )
    return described, rank(sample.y, pd, sample.weight).ks if sample.rarer_class else None


def sketch_for(model: Model, dataset: Dataset, rows: Array) -> Sketch | None:
    """The sketch by which a model will know these rows again."""
    parts = [fingerprints(dataset.encoded(rows[part], model.features)) for part in batches(len(rows))]
    return sketch_of(np.concatenate(parts), take(dataset.group, rows))
