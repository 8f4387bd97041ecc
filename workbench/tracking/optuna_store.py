"""Keeps ordinary Optuna studies in step with the ledger.

Trials arrive finished and in order, each in one transaction, so none is ever left RUNNING.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import optuna
import sqlalchemy
from filelock import FileLock, Timeout
from optuna.storages import RDBStorage
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkbenchError, import_extra, redact
from ..learners.criterion import Criterion
from ..scoring.files import replacing
from ..search.search import Search
from ..search.studies import OURS, as_shown, as_trial, directions, name_objectives, quiet
from ..store.files import remove_drafts, sqlite_url, store_lock
from ..store.manifest import Manifest
from . import OPTUNA_FILE_NAME
from .relocation import damaged
from .schema import mend

# A server frees these locks when their connection ends, however it ends.
_TRY_LOCK = {"postgresql": "SELECT pg_try_advisory_lock(:key)", "mysql": "SELECT GET_LOCK(:key, 0)"}
_WAIT_FOR_LOCK = {
    "postgresql": "SELECT pg_advisory_lock(:key) IS NOT NULL",
    "mysql": "SELECT GET_LOCK(:key, 60)",
}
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
        options = {"connect_args": _waits(address), "pool_pre_ping": not address.startswith("sqlite")}
        with _reserved(address, "", wait=True):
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

    def __init__(self, out: Path, url: str | None, manifest: Manifest, searches: Sequence[Search]) -> None:
        self._storage, self._where = open_storage(out, url), url or str(out / OPTUNA_FILE_NAME)
        self._manifest, self._stack = manifest, ExitStack()
        self._stack.callback(self._storage.engine.dispose)
        self._stack.callback(self._storage.remove_session)
        self._ids: dict[Search, int] = {}
        self._written: dict[Search, int] = {}
        try:
            with _explained(self._where), quiet():
                self._stack.enter_context(
                    _reserved(url or sqlite_url(out / OPTUNA_FILE_NAME), manifest.settings.name)
                )
                for search in searches:
                    self._attach(search, manifest)
        except BaseException:
            self.close()
            raise

    def catch_up(self) -> None:
        """Write the trials that have finished since."""
        for search, study in self._ids.items():
            for number in range(self._written[search], search.unbroken):
                with _explained(self._where):
                    self._storage.create_new_trial(
                        study,
                        as_trial(
                            as_shown(search.records[number], self._manifest),
                            search.space.ranges,
                            search.pareto,
                        ),
                    )
                self._written[search] += 1

    def close(self) -> None:
        """Let go of the storage and the name."""
        self._stack.close()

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
def _reserved(url: str, name: str, wait: bool = False) -> Iterator[None]:
    """Hold a lock on a name in a storage, against every process on any machine."""
    address, key = sqlalchemy.make_url(url), zlib.crc32(f"ks-workbench/{name}".encode())
    busy = WorkbenchError(
        f"Another run is writing the study {name!r} to this Optuna storage. Wait for it, or use another --name."
    )
    with ExitStack() as stack:
        if address.get_backend_name() == "sqlite" and address.database:
            file = Path(address.database)
            try:
                stack.enter_context(
                    FileLock(
                        file.with_name(f".{file.name}.{key:x}.lock"), 60 if wait else 1, thread_local=False
                    )
                )
            except Timeout:
                raise busy from None
        elif query := (_WAIT_FOR_LOCK if wait else _TRY_LOCK).get(
            address.get_backend_name().replace("mariadb", "mysql")
        ):
            engine = sqlalchemy.create_engine(url, connect_args=_waits(url), isolation_level="AUTOCOMMIT")
            stack.callback(engine.dispose)
            if not stack.enter_context(engine.connect()).scalar(sqlalchemy.text(query), {"key": key}):
                raise busy
        yield


def _waits(url: str) -> dict[str, int]:
    return {"timeout": 60} if url.startswith("sqlite") else {"connect_timeout": 10}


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
