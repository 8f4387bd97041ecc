"""Training health, how the data was read, and what a rerun needs."""

from collections.abc import Iterator
from functools import partial

import tomli_w

from ..config.settings import OF_A_STUDY
from ..config.sources import DATA_FRAME
from ..decision.findings import Findings
from ..learners.criterion import Criterion
from ..plots.arms import learning_curves
from ..plots.style import Lines
from ..store.manifest import Manifest
from .blocks import Block, Code, Picture, Table
from .cells import NONE, Cell, count, fixed
from .reading import reading

_MOST_LISTED, _MOST_ROWS_UNSAMPLED = 200, 12_000


def health(findings: Findings, lines: Lines) -> Iterator[Block]:
    """How long each boosted arm trained."""
    settings = findings.manifest.settings
    finals = {
        arm.name: findings.evaluation.final(arm.name)
        for arm in findings.manifest.arms
        if arm.learner == settings.booster
    }
    rows = [
        {
            "Arm": arm,
            "Rounds": count(final.metrics["rounds"]),
            "Stopped by": "the round limit"
            if final.history[-1].rounds == settings.boosting.max_rounds
            else "early stopping",
            "Largest margin": fixed(final.metrics["largest_margin"], 1),
            "Seconds to fit": fixed(final.metrics["fit_seconds"], 2),
        }
        for arm, final in finals.items()
    ]
    yield Table(rows, "The shipped boosters")
    histories = {arm: final.history for arm, final in finals.items()}
    rounds = {arm: final.metrics["rounds"] for arm, final in finals.items()}
    yield Picture(
        "learning",
        partial(learning_curves, histories, rounds, lines, Criterion.of(settings).title),
        "Validation score by round",
    )


def record(manifest: Manifest) -> Iterator[Block]:
    """The data, the splits, the versions and the settings."""
    for block in reading(manifest.data, manifest.settings.target):
        if isinstance(block, Table) and len(block.rows) > _MOST_LISTED:
            block = Table(
                block.rows[:_MOST_LISTED], f"{block.caption}: the first {_MOST_LISTED} of {len(block.rows):,}"
            )
        yield Table(block.rows, block.caption, len(block.rows) > 25) if isinstance(block, Table) else block
    titles = {
        "development": "Development rows",
        "development_bad": "of which bad",
        "held_out": "Held-out rows",
        "held_out_bad": "of them bad",
        "inner_folds": "Inner folds",
    }
    if any(split.purged or split.untested for split in manifest.splits):
        titles["purged"] = "Not learnt from, as the borrower is set aside for the test"
        titles["untested"] = "Not tested, as the borrower was learnt from"
    splits: list[dict[str, Cell]] = [
        {"Split": one.name, **{title: count(getattr(one, key)) for key, title in titles.items()}}
        for one in manifest.splits
    ]
    for row, one in zip(splits, manifest.splits, strict=True):
        if one.development_period:
            row |= {
                "Development period": one.development_period,
                "Held-out period": one.held_out_period or NONE,
            }
    yield Table(splits, f"Splits, from seed {manifest.settings.seed}; scores.parquet lists their rows")
    yield from _sampling(manifest)
    yield "Versions: " + ", ".join(f"{name} {version}" for name, version in manifest.versions.items()) + "."
    if manifest.own_study:
        yield "The loss's trials came from your own study, so a rerun needs that too. These were the settings:"
    else:
        yield f"To rerun, save these settings beside the data as experiment.toml, and use: {_command(manifest)}"
    idle = () if manifest.settings.has_studies else (*OF_A_STUDY, "pruning")
    settings = manifest.settings.stored().items()
    yield Code(
        tomli_w.dumps({key: value for key, value in settings if value not in ([], {}) and key not in idle})
    )


def _sampling(manifest: Manifest) -> Iterator[str]:
    if not manifest.settings.time:
        yield "No time column was given, so the development period is not known."
    if manifest.settings.weight:
        yield f"The rows are a sample, and every rate is weighted by {manifest.settings.weight}. Counts are of rows."
    else:
        yield "No weights were given, so the rows are taken for the whole portfolio, and PDs follow their bad rate."
    if (rows := manifest.splits[-1].development) > _MOST_ROWS_UNSAMPLED:
        yield (
            f"Of the {rows:,} development rows, training KS and the score's deciles use a sample of "
            f"{_MOST_ROWS_UNSAMPLED:,}. The logistic arm thins a class of very many rows, and weights it up again."
        )


def _command(manifest: Manifest) -> str:
    arguments = [
        f"{key}=frame_for_{key}" for key in ("data", "test") if getattr(manifest.settings, key) == DATA_FRAME
    ]
    by_name = [loss.name if loss.built_in else None for loss in manifest.losses]
    if by_name and by_name != list(manifest.settings.loss):
        losses = (
            repr(loss.name)
            if loss.built_in
            else f"{loss.class_name}({', '.join(f'{k}={v!r}' for k, v in loss.params.items())})"
            for loss in manifest.losses
        )
        arguments.append(f"loss=[{', '.join(losses)}]")
    return (
        f'workbench.run("experiment.toml", {", ".join(arguments)})'
        if arguments
        else "workbench run experiment.toml"
    )
