"""Keeps ordinary Optuna studies in step with the ledger.

Trials arrive finished and in order, each in one transaction, so none is ever left RUNNING.
"""

import sqlite3
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import optuna
from optuna.storages import RDBStorage
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkbenchError, import_extra, redact
from ..execution.patience import waiting_for
from ..learners.criterion import Criterion
from ..scoring.files import replacing
from ..search.search import Search
from ..search.space import CALIBRATION_OBJECTIVE
from ..search.studies import OURS, as_shown, as_trial, directions, name_objectives, quiet
from ..store.files import remove_drafts, sqlite_url, store_lock
from ..store.manifest import Manifest
from ..store.records import Record
from . import OPTUNA_FILE_NAME
from .name_lock import NameLock, timeouts
from .relocation import damaged
from .schema import mend

_NOTE_VERSION, _NOTE_TEXT = "dashboard:note_ver", "dashboard:note_str:0"  # Where optuna-dashboard looks.
_NOTE = """\
A reference trial, such as plain BCE, cannot win. It ran to its end, and is stored as pruned, with a `reason`.

Every other pruned trial shows the score that it had when it was stopped, and might have ended higher.

**The contour plot misplaces pruned trials.** To see what each weight does, run `workbench sweep`, which prunes nothing.
"""


def open_storage(out: Path, url: str | None) -> RDBStorage:
    """The storage at `url`, or else the output folder's own. Two processes never create its tables at once."""
    database = out / OPTUNA_FILE_NAME
    if url is not None and url.startswith("postgres"):
        import_extra("psycopg", "postgres")
    with _explained(url or str(database)):
        if url is None:
            with store_lock(database):
                if not database.exists():
                    remove_drafts(out, OPTUNA_FILE_NAME)
                    with replacing(database) as draft:
                        _write_empty_store(draft)
        address = url or sqlite_url(database)
        options = {"connect_args": timeouts(address), "pool_pre_ping": not address.startswith("sqlite")}
        with closing(NameLock(address, "", wait=True)):
            try:
                return RDBStorage(address, engine_kwargs=options)
            except RuntimeError:  # Optuna's only one here says that the schema is another release's.
                if url is not None:
                    raise WorkbenchError(
                        f"The Optuna storage {redact(url)} was made by another release of Optuna. Back it up and run "
                        "`optuna storage upgrade --storage URL` with its address, or install the release that made "
                        "it. Then run this command again."
                    ) from None
            mend(database, _upgrade, _write_empty_store)
            return RDBStorage(address, engine_kwargs=options)


class StudyMirror:
    """An experiment's studies in a storage. It holds the experiment's name there until it is closed."""

    def __init__(
        self,
        out: Path,
        url: str | None,
        manifest: Manifest,
        searches: Sequence[Search],
        notify: Callable[[str], None] = warnings.warn,
    ) -> None:
        self._where, self._manifest, self._searches = url or str(out / OPTUNA_FILE_NAME), manifest, searches
        self._patiently = partial(waiting_for, "the Optuna storage", notify) if url else nullcontext
        self._ids: dict[Search, int] = {}
        self._written: dict[Search, int] = {}
        with ExitStack() as stack, self._patiently():
            self._storage = open_storage(out, url)
            stack.callback(self._storage.engine.dispose)
            stack.callback(self._storage.remove_session)
            with _explained(self._where):
                lock = NameLock(url or sqlite_url(out / OPTUNA_FILE_NAME), manifest.settings.name)
                self._lock = stack.enter_context(closing(lock))
                self._attach_all()
            self._stack = stack.pop_all()

    def catch_up(self) -> None:
        """Write the trials that have finished since."""
        for search in self._searches:
            while self._written[search] < search.unbroken:
                with self._patiently(), _explained(self._where):
                    self._write_next(search)

    def close(self) -> None:
        """Let go of the storage and the name."""
        self._stack.close()

    def _write_next(self, search: Search) -> None:
        if self._lock.renew():  # Another run may have come and gone.
            self._attach_all()
            return
        record = as_shown(search.records[self._written[search]], self._manifest)
        if (
            search.split != self._manifest.shipping
        ):  # Optuna takes a query for each number, and MLflow has them all.
            record = record.model_copy(update={"history": [], "metrics": _main_metrics(record)})
        self._storage.create_new_trial(
            self._ids[search], as_trial(record, search.space.ranges, search.pareto)
        )
        self._written[search] += 1

    def _attach_all(self) -> None:
        with quiet():
            for search in self._searches:
                self._attach(search, self._manifest)

    def _attach(self, search: Search, manifest: Manifest) -> None:
        title = manifest.study_name(search.arm, search.split)
        study = optuna.create_study(
            storage=self._storage, study_name=title, directions=directions(search.pareto), load_if_exists=True
        )
        trials, identity = study.get_trials(deepcopy=False), study.user_attrs.get("identity")
        if trials and identity != manifest.identity:
            raise WorkbenchError(
                f"{redact(self._where)} already holds a study {title!r} from other data or settings. "
                "Give this experiment another --name."
            )
        if identity != manifest.identity:
            name_objectives(study, Criterion.of(manifest.settings).key)
            study.set_user_attr("identity", manifest.identity)
        self._ids[search] = self._storage.get_study_id_from_name(title)
        stored, note = self._storage.get_study_system_attrs(self._ids[search]), _note(search, manifest)
        # A note that someone has edited has a higher version, and stays.
        if stored.get(_NOTE_VERSION, 1) == 1 and stored.get(_NOTE_TEXT) != note:
            self._storage.set_study_system_attr(self._ids[search], _NOTE_TEXT, note)
            self._storage.set_study_system_attr(self._ids[search], _NOTE_VERSION, 1)
        self._written[search] = sum(OURS in trial.user_attrs for trial in trials)


def _main_metrics(record: Record) -> dict[str, float]:
    return {
        name: value for name, value in record.metrics.items() if name in ("val_ks", CALIBRATION_OBJECTIVE)
    }


def _note(search: Search, manifest: Manifest) -> str:
    """What the study's best trial is to the report."""
    best = "The trial with the highest first objective" if search.pareto else "The best trial"
    if search.split != manifest.shipping:
        shipping = manifest.study_name(search.arm, manifest.shipping)
        first = f"**This study serves only the test of `{search.split}`.** The report's winner is in `{shipping}`."
    elif manifest.arm(search.arm).role == "control":
        first = f"**This study tunes the booster on plain BCE.** {best} here gave the arm `{search.arm}`."
    else:
        first = f"**{best} here is the report's winner** for `{search.arm}`."
    if manifest.own_study:
        first += " The loss's trials are not here. They are in your own study's storage, and in MLflow."
    return f"{first}\n\n{_NOTE}"


def _upgrade(path: Path) -> bool:
    storage = RDBStorage(sqlite_url(path), skip_compatibility_check=True, skip_table_creation=True)
    try:
        if storage.get_current_version() not in storage.get_all_versions():
            return False
        storage.upgrade()
    except SQLAlchemyError:
        return False
    finally:
        storage.engine.dispose()
    return True


def _write_empty_store(path: Path) -> None:
    """It is built in memory, as each of its tables would otherwise wait for the disk."""
    engine = RDBStorage("sqlite://").engine
    with engine.connect() as memory, closing(sqlite3.connect(path)) as file:
        memory.connection.backup(file)
    engine.dispose()


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except WorkbenchError:
        raise
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError, ImportError, ValueError) as error:
        inner = getattr(error, "orig", None) or getattr(error.__cause__, "orig", None)
        if type(inner) is sqlite3.DatabaseError and "://" not in where:
            raise damaged(Path(where), str(inner)) from None
        cause = str(getattr(error, "orig", None) or error.__cause__ or error).splitlines()[0]
        if "@" in where.partition("@")[2] or isinstance(error, ValueError):
            cause = "the URL cannot be parsed; percent-encode any special character in the password"
        raise WorkbenchError(
            f"Cannot use the Optuna storage {redact(where) if '://' in where or '@' not in where else ''}: "
            f"{redact(cause)}. Check it and run the same command again; finished trials are kept."
        ) from None
