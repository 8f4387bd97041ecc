"""Hands out the trials and final arms that the ledger lacks, and stores what comes back."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain

from ..errors import WorkbenchError
from ..evaluation.measuring import Measurer
from ..execution.executors import Executor
from ..learners.training import Trained
from ..search.search import Search
from ..store.evaluation import held_out_scores
from ..store.ledger import EXPERIMENT, Ledger, Outcome
from ..store.manifest import Look
from ..store.records import EVERY_TERM, Job, Record
from .plan import Arm
from .tasks import Step, perform
from .workspace import Workspace

Task = list[Step]
"""Jobs that differ only in their split, and go to one worker."""


class Coordinator:
    """Runs the plan. A recipe that was trained as a trial is not trained again as an arm."""

    def __init__(self, workspace: Workspace, ledger: Ledger, ablate: bool = True) -> None:
        self.workspace, self.ledger, self.ablate = workspace, ledger, ablate
        experiment, self._own_study = (
            workspace.experiment,
            bool(ledger.manifest and ledger.manifest.own_study),
        )
        # A user's own study cannot be run again, so its repeats train both sides' winners afresh.
        searched = workspace.repeats[:1] if self._own_study else workspace.repeats
        self.searches = {
            (split.name, arm.name): Search(
                split.name,
                arm.name,
                arm.space,
                experiment,
                experiment.pareto and arm.role == "tuned",
                split.shared,
                given=self._own_study and arm.role == "tuned",
            )
            for split in chain(*searched)
            for arm in workspace.arms
            if arm.space is not None
        }
        self._families: list[list[str]] = []
        for repeat in workspace.repeats:
            names = [split.name for split in repeat]
            self._families += [names] if repeat[0].shared else [[name] for name in names]
        self._begun: set[str] = set()
        self._waiting: list[Task] = []
        self._in_training: set[tuple[str, str]] = set()
        self._trained: dict[tuple[str, str], Trained] = {}
        self._running = 0
        self._finals: dict[tuple[str, str], Record] = {}
        self._to_explain: dict[str, bool] = {}
        for record in ledger.records():
            self._note(record)

    @property
    def finished(self) -> bool:
        """Whether the ledger holds every trial and final arm. Ask only before or after `run`."""
        searched = all(search.finished for search in self.searches.values())
        return searched and self._begun >= {job.key for job in self.final_jobs()}

    def start(self, executor: Executor) -> None:
        """Give the executor all that it has room for, and return."""
        while executor.has_room() and (task := self._next_task()):
            steps = [step._replace(trained=self._trained.get(self._recipe(step.job))) for step in task]
            self._in_training |= {self._recipe(step.job) for step in steps if step.trained is None}
            self._running += 1
            executor.submit(task[0].job.key, perform, steps)

    def run(self, executor: Executor, on_record: Callable[[Record], None] = lambda record: None) -> None:
        """Train all that is missing. `on_record` gets each record once it is stored."""
        self.start(executor)
        while self._running:
            done: list[tuple[Outcome, Trained | None]] | None = executor.collect()
            if done is None:
                continue
            self._running -= 1
            for (record, _), _ in done:
                if record.kind == "arm" and record.state == "failed":
                    raise WorkbenchError(
                        f"The {record.arm} arm could not be trained: {record.reason}. "
                        "Check the features, the loss and the [boosting] settings."
                    )
            self.ledger.add(outcome for outcome, _ in done)
            for (record, _), trained in done:
                self._note(record, trained)
            self.start(executor)
            for (record, _), _ in done:
                on_record(record)

    def final_jobs(self, splits: Iterable[str] | None = None) -> Iterator[Job]:
        """The arms and ablations that are known so far, on these splits or on all."""
        explained = [split.name for split in self.workspace.splits if len(split.held_out) and self.ablate]
        for split in splits or chain(*self._families):
            sampled = self.workspace.split(split).sample is not None
            for arm in self.workspace.arms:
                number, params = 0, dict(arm.params)
                if arm.space is not None:
                    search = self.searches[
                        self.workspace.splits[0].name if self._own_study else split, arm.name
                    ]
                    if not search.finished:
                        continue
                    winner = search.winner()
                    number, params = winner.number, winner.params
                job = Job(split=split, kind="arm", arm=arm.name, number=number, params=params)
                yield job
                if split in explained and (arm.space is not None or self._needs_explaining(arm)):
                    yield from _ablations(arm, job, sampled)

    def record_look(
        self, elsewhere: dict[str, int] | None = None, origins: dict[str, bool] | None = None
    ) -> None:
        """Note one look at the held-out rows, unless this one is noted already."""
        looks, experiment = self.ledger.looks, self.workspace.experiment
        if looks and looks[-1].is_of(experiment):
            return
        look = Look(
            trials=experiment.trials,
            repeats=experiment.repeats,
            finals=[job.key for job in self.final_jobs()],
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            elsewhere=elsewhere or {},
            origins=origins or {},
            importances={
                search.arm: search.importances()
                for search in self.searches.values()
                if search.split == self.workspace.splits[-1].name
            },
        )
        self.ledger.put(EXPERIMENT, {"evaluations": [one.model_dump() for one in (*looks, look)]})

    def _needs_explaining(self, arm: Arm) -> bool:
        """Whether a default arm has turned out worse than BCE. Only then is it trained again without each term."""
        if arm.role != "default":
            return False
        if arm.name not in self._to_explain:
            tested = [split.name for split in self.workspace.splits if len(split.held_out)]
            pair = arm.name, self.workspace.arms[0].name
            if any((split, name) not in self._finals for split in tested for name in pair):
                return False
            if looks := self.ledger.looks:  # A look that is over gains no model.
                self._to_explain[arm.name] = any(f"/ablation/{arm.name}/" in key for key in looks[0].finals)
            else:
                records = [[self._finals[split, name] for split in tested] for name in pair]
                sample, (default, bce) = held_out_scores(self.ledger, records)
                self._to_explain[arm.name] = Measurer(sample).difference(default, bce).high < 0
        return self._to_explain[arm.name]

    def _next_task(self) -> Task | None:
        """The first task whose recipe no worker is training now. It can then reuse that training."""
        while True:
            for task in self._waiting:
                if self._in_training.isdisjoint(self._recipe(step.job) for step in task):
                    self._waiting.remove(task)
                    return task
            if not (steps := self._next_steps()):
                return None
            tasks: dict[str, Task] = {}
            for step in steps:
                self._begun.add(step.job.key)
                tasks.setdefault(self._recipe(step.job)[1], []).append(step)
            self._waiting += tasks.values()

    def _next_steps(self) -> list[Step]:
        """One trial, or one final job, on the splits that train side by side."""
        for family in self._families:  # In order, so that workers can keep a split's bins.
            due = [self._due(family, arm.name) for arm in self.workspace.arms if arm.space is not None]
            if ready := [own for own in due if own is not None]:
                _, searches = min(ready, key=lambda own: own[0])
                return [Step(*search.ask()) for search in searches]
            if jobs := [job for job in self.final_jobs(family) if job.key not in self._begun]:
                first = min(jobs, key=lambda job: job.kind != "arm")  # The arms take longest.
                return [Step(job) for job in jobs if (job.arm, job.term) == (first.arm, first.term)]
        return []

    def _due(self, family: list[str], arm: str) -> tuple[int, list[Search]] | None:
        """An arm's lowest trial number that is yet to begin, and the searches at it. None if any must wait."""
        searches = (self.searches.get((split, arm)) for split in family)
        left = [search for search in searches if search and not search.all_asked]
        numbers = [number for search in left if (number := search.next_number()) is not None]
        if not left or len(numbers) < len(left):
            return None
        return min(numbers), [search for search in left if search.next_number() == min(numbers)]

    def _note(self, record: Record, trained: Trained | None = None) -> None:
        self._begun.add(record.key)
        if self._in_training:
            self._in_training.discard(self._recipe(record))
        if record.kind == "arm":
            self._finals[record.split, record.arm] = record
        # A repeat that was begun and then no longer asked for has no search.
        if record.kind != "trial" or (record.split, record.arm) not in self.searches:
            return
        search = self.searches[record.split, record.arm]
        before = search.leader() if trained else None
        search.tell(record)
        if trained is not None:
            self._trained[self._recipe(record)] = trained
            leader = search.leader()
            for loser in (before, record):  # Only the first trials and the leader can be wanted again.
                if loser and loser is not leader and loser.number >= len(search.space.first_trials):
                    self._trained.pop(self._recipe(loser), None)

    def _recipe(self, job: Job) -> tuple[str, str]:
        """Equal for two jobs that would train the same models."""
        key = self.workspace.arm(job.arm).training_key(job.params)
        on_every_row = job.kind == "arm" and self.workspace.split(job.split).sample is not None
        return job.split, f"{key} on every row" if on_every_row else key


def _ablations(arm: Arm, winner: Job, sampled: bool) -> Iterator[Job]:
    """An arm without each term. With one term, that would be the baseline, which is there already."""
    terms = arm.loss.plain_bce if arm.loss else {}
    if len(terms) < 2:
        return
    if sampled:  # They train on the search's sample, and so need their like to be set beside.
        yield winner.model_copy(update={"kind": "ablation", "term": EVERY_TERM})
    for term, off in terms.items():
        yield winner.model_copy(
            update={"kind": "ablation", "term": term, "params": winner.params | {term: off}}
        )
