"""All that the jobs of one experiment share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..config.settings import Experiment
from ..data.dataset import Dataset
from ..data.splits import Split
from ..errors import counted
from ..learners.prepared import Preparer
from ..learners.registry import LEARNERS
from ..scoring.features import Feature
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

    def __reduce__(self) -> tuple[Any, ...]:
        without_secrets = Experiment.of(**self.experiment.stored())
        return Workspace, (self.dataset, self.splits, without_secrets, self.arms, self.threads)

    def arm(self, name: str) -> Arm:
        """The arm of that name."""
        return next(arm for arm in self.arms if arm.name == name)

    def split(self, name: str) -> Split:
        """The split of that name."""
        return next(split for split in self.splits if split.name == name)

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
        return notes

    @cached_property
    def features(self) -> list[Feature]:
        """The features as the shipped model's rows define them. No outcome has a say in that."""
        return self.dataset.features_learnt_on(self.splits[-1].development)

    def preparer(self, arm: Arm) -> Preparer:
        """What prepares an arm's rows. Each thread keeps the booster's, with its bins, for the next job."""
        learner, settings = LEARNERS[arm.learner], self.experiment
        if learner.role == "booster" and hasattr(self._kept, "preparer"):
            kept: Preparer = self._kept.preparer
            return kept
        if learner.role == "incumbent":
            dataset = self.dataset.incumbent
            assert dataset is not None
            features = dataset.features_learnt_on(self.splits[-1].development)
        else:
            dataset, features = self.dataset, self.features
        preparer = Preparer(dataset, features, learner, settings.boosting, settings.seed, self.threads)
        if learner.role == "booster":
            self._kept.preparer = preparer
        return preparer
