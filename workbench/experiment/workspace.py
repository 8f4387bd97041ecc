"""All that the jobs of one experiment share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..config.settings import Experiment
from ..data.dataset import Dataset
from ..data.splits import Fold, Split, make_splits
from ..errors import counted
from ..learners.criterion import Criterion
from ..learners.describing import sketch_for
from ..learners.prepared import Preparer
from ..learners.registry import LEARNERS
from ..scoring.card import Sketch
from ..scoring.features import Feature
from ..scoring.model import Model
from .plan import Arm


@dataclass
class Workspace:
    """The data, its splits, the settings and the plan. It travels to each worker once, without any address."""

    dataset: Dataset
    splits: Sequence[Split]
    experiment: Experiment
    arms: Sequence[Arm]
    threads: int = 1
    _kept: threading.local = field(default_factory=threading.local, repr=False, init=False)
    _features: dict[str, list[Feature]] = field(default_factory=dict, repr=False, init=False)
    _samples: dict[str, Dataset] = field(default_factory=dict, repr=False, init=False)
    _sketches: dict[tuple[str, ...], Sketch | None] = field(default_factory=dict, repr=False, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        without_secrets = Experiment.of(**self.experiment.stored())
        # The features take a pass over the whole table, which each worker would repeat.
        return (
            Workspace,
            (self.dataset, self.splits, without_secrets, self.arms, self.threads),
            {"features": self.features},
        )

    def arm(self, name: str) -> Arm:
        """The arm of that name."""
        return next(arm for arm in self.arms if arm.name == name)

    def split(self, name: str) -> Split:
        """The split of that name."""
        return next(split for repeat in self.repeats for split in repeat if split.name == name)

    @cached_property
    def repeats(self) -> list[Sequence[Split]]:
        """Each repeat's splits. The first's are `splits`, and the others ship nothing."""
        later = range(2, self.experiment.repeats + 1)
        return [self.splits, *(make_splits(self.dataset, self.experiment, number) for number in later)]

    @property
    def notes(self) -> list[str]:
        """Each decision that groups or removes rows, with its counts."""
        notes = list(self.dataset.notes)
        purged = sum(split.purged for split in self.splits)
        untested = sum(split.untested for split in self.splits)
        if purged:
            notes.append(
                "Most later rows are of borrowers with earlier rows, so a third of the borrowers are set aside for "
                f"the test, by lot: {counted(purged, 'earlier row')} not learnt from."
            )
        if untested:
            notes.append(
                f"No borrower that was learnt from is tested: {counted(untested, 'later row')} left out."
            )
        if sample := self.splits[-1].sample:
            notes.append(
                f"The trials search a weighted sample of {len(sample.rows):,} of the "
                f"{len(self.splits[-1].development):,} "
                "development rows. The arms then train on the whole table."
            )
        return notes

    @cached_property
    def criterion(self) -> Criterion:
        """What every arm stops on, and every study is ranked by."""
        return Criterion.of(self.experiment)

    @cached_property
    def features(self) -> list[Feature]:
        """The features as the shipped model's rows define them."""
        return self.dataset.features_learnt_on(self.splits[-1].development)

    def features_of(self, arm: Arm, split: Split) -> Sequence[Feature]:
        """The features of an arm's model on one split. Its held-out rows have no say in their labels or profiles."""
        # Today's score must rank alike in every fold.
        if split is self.splits[-1] or arm.role == "incumbent":
            return self.preparer(arm).features if arm.role == "incumbent" else self.features
        if split.name not in self._features:
            self._features[split.name] = self.dataset.features_learnt_on(split.development)
        return self._features[split.name]

    def sketch(self, model: Model, dataset: Dataset) -> Sketch | None:
        """That of a shipping model's rows in `dataset`. It takes a pass over them, which most arms can share."""
        if dataset is not self.dataset:
            return sketch_for(model, dataset, self.splits[-1].development)
        if (names := tuple(feature.name for feature in model.features)) not in self._sketches:
            self._sketches[names] = sketch_for(model, dataset, self.splits[-1].development)
        return self._sketches[names]

    def searched(self, split: Split) -> tuple[Dataset, Sequence[Fold]]:
        """The rows and the folds that a split's trials train on."""
        if split.sample is None:
            return self.dataset, split.folds
        if split.name not in self._samples:
            self._samples.clear()  # The splits are trained in turn.
            self._samples[split.name] = self.dataset.subset(split.sample.rows, split.sample.weight)
        return self._samples[split.name], split.sample.folds

    def preparer(self, arm: Arm, dataset: Dataset | None = None) -> Preparer:
        """What prepares an arm's rows, or those of a sample. Each thread keeps the last that the studies share."""
        learner = LEARNERS[arm.learner]
        dataset, features = dataset or self.dataset, self.features
        kept: Preparer | None = getattr(self._kept, "preparer", None)
        if arm.on_shared_booster and kept and kept.dataset is dataset:
            return kept
        if arm.role == "incumbent":
            assert dataset.incumbent is not None
            dataset = dataset.incumbent
            features = dataset.features_learnt_on(self.splits[-1].development)
        preparer = Preparer(dataset, features, learner, arm.shared, self.experiment.seed, self.threads)
        if arm.on_shared_booster:
            self._kept.preparer = preparer
        return preparer
