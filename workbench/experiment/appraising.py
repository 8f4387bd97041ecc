"""Pricing a look's rows by the price columns. This needs the table, and trains no arm."""

import hashlib
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from ..arrays import Array, take
from ..data.prices import PRICES
from ..execution.executors import Executor
from ..learners.amounts import estimator_of
from ..scoring.model import Model
from ..store.appraisal import Appraisal, appraised
from ..store.evaluation import Evaluation
from ..store.ledger import Ledger
from .tasks import approvals_of
from .workspace import Workspace

_SAMPLE = 10_000


def needs_appraisal(ledger: Ledger, workspace: Workspace) -> bool:
    """Whether there are price columns, and the stored appraisal is of other values or of an earlier look."""
    return bool(workspace.dataset.prices) and appraised(ledger) != _about(ledger, workspace)


def appraise(ledger: Ledger, workspace: Workspace, executor: Executor) -> None:
    """Have a worker price the latest look's rows, and store the result."""
    finals = Evaluation.read(ledger).select("arm")
    models = {(record.split, record.key): ledger.model(record) for record in finals}
    executor.call("the pricing of the loans", _appraisal, models, _about(ledger, workspace)).save(ledger)


def _about(ledger: Ledger, workspace: Workspace) -> dict[str, Any]:
    prices = workspace.dataset.prices
    return {
        "columns": workspace.experiment.price_columns,
        "digest": hashlib.sha256(
            b"".join(np.nan_to_num(own.values).tobytes() for own in prices.values())
        ).hexdigest(),
        "known": [role for role, own in prices.items() if own.known],
        "look": len(ledger.looks),
    }


def _appraisal(
    workspace: Workspace, models: Mapping[tuple[str, str], Model], about: dict[str, Any]
) -> Appraisal:
    dataset, approvals = workspace.dataset, {}
    expected: dict[str, list[Array]] = {role: [] for role in dataset.prices}
    first = {split.name for split in workspace.splits if len(split.held_out)}
    for split in chain(*workspace.repeats):
        sample = np.sort(np.random.default_rng(0).permutation(split.development)[:_SAMPLE])
        amounts: dict[str, Array | float] = dict.fromkeys(PRICES, 1.0)
        for role, price in dataset.prices.items():
            estimate = price.values.take
            if not price.known:
                applies = split.development[dataset.y[split.development] == PRICES[role]]
                estimate = estimator_of(price.values, dataset, workspace.features, applies)  # type: ignore[assignment]
            amounts[role] = estimate(sample)
            expected[role] += [estimate(split.held_out)] if split.name in first else []
        for (name, key), model in models.items():
            if name == split.name:
                rows = dataset.incumbent if model.card.arm == "incumbent" and dataset.incumbent else dataset
                pd = model.calibrator(model.margin_of(rows.encoded(sample, model.features), 1))
                # By its PD and not its outcome, since the model has learnt these rows' outcomes.
                earned, lost = (1 - pd) * amounts["margin_on_good"], pd * amounts["loss_on_bad"]
                approvals[key] = approvals_of(pd, earned, lost, take(dataset.weight, sample))
    held_out = np.concatenate([split.held_out for split in workspace.splits])
    actual = {role: np.nan_to_num(price.values[held_out]) for role, price in dataset.prices.items()}
    return Appraisal(
        about, actual, {role: np.concatenate(parts) for role, parts in expected.items()}, approvals
    )
