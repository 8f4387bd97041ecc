"""Hands out the trials and final arms that the ledger lacks, and stores what comes back."""

from collections.abc import Callable, Iterator, Sequence

from ..config import ARMS
from ..errors import WorkbenchError
from ..models.training import Pruner
from ..store.ledger import Ledger
from ..store.records import Job, Record
from ..tuning.search import Search
from .executors import Executor
from .tasks import Workspace


class Coordinator:
    def __init__(
        self, workspace: Workspace, ledger: Ledger, arms: Sequence[str] = ARMS, ablate: bool = True
    ) -> None:
        self.workspace, self.ledger, self.arms, self.ablate = workspace, ledger, arms, ablate
        self.searches = {
            (split.name, arm): Search(split.name, arm, space, workspace.experiment)
            for split in workspace.splits
            for arm, space in workspace.spaces.items()
            if arm in arms
        }
        self._finals: set[str] = set()
        self._running: set[str] = set()
        for record in ledger.records():
            self._note(record)

    @property
    def finished(self) -> bool:
        searched = all(search.finished for search in self.searches.values())
        return searched and self._finals >= {job.key for job in self.final_jobs()}

    def run(self, executor: Executor, on_record: Callable[[Record], None] = lambda record: None) -> None:
        self._fill(executor)
        while self._running:
            if (outcome := executor.collect()) is None:
                continue
            record, items = outcome
            if record.kind == "arm" and record.state == "failed":
                raise WorkbenchError(
                    f"The {record.arm} arm could not be trained: {record.reason}. "
                    "Check the features, the loss and the [boosting] settings."
                )
            self.ledger.add(record, items)
            self._running.remove(record.key)
            self._note(record)
            self._fill(executor)
            on_record(record)

    def final_jobs(self, only: str | None = None) -> Iterator[Job]:
        """The arms and ablations that are known so far."""
        splits, loss = self.workspace.splits, self.workspace.loss
        for split in [only] if only else [split.name for split in splits]:
            for arm in self.arms:
                if (search := self.searches.get((split, arm))) is None:
                    params = {} if arm == "bce" else self.workspace.spaces["ks_tuned"].first_trials[0]
                    yield Job(split, "arm", arm, 0, params)
                elif search.finished:
                    winner = search.winner()
                    yield Job(split, "arm", arm, winner.number, winner.params)
                    if self.ablate and arm == "ks_tuned" and split == splits[-1].name:
                        for name, off in loss.plain_bce.items():
                            yield Job(split, "ablation", name, winner.number, winner.params | {name: off})

    def _fill(self, executor: Executor) -> None:
        while executor.has_room() and (task := self._next_task()):
            self._running.add(task[0].key)
            executor.submit(*task)

    def _next_task(self) -> tuple[Job, Pruner | None] | None:
        for split in self.workspace.splits:  # In order, so that workers can keep a split's bins.
            for job in self.final_jobs(split.name):
                if job.key not in self._finals and job.key not in self._running:
                    return job, None
            searches = [search for search in self.searches.values() if search.split == split.name]
            for search in sorted(searches, key=lambda search: len(search.records)):
                if task := search.ask():
                    return task
        return None

    def _note(self, record: Record) -> None:
        if record.kind == "trial":
            self.searches[record.split, record.arm].tell(record)
        else:
            self._finals.add(record.key)
