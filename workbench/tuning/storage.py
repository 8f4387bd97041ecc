"""Keeps ordinary Optuna studies in step with the ledger.

Trials arrive finished and in order, each in one transaction, so none is ever left RUNNING.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.storages import RDBStorage
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkbenchError, import_extra, redact
from ..store.files import remove_drafts, replacing, sqlite_url, store_lock
from .search import Search
from .studies import as_trial, directions, quiet

FILE_NAME = "optuna.db"


def open_storage(out: Path, url: str | None) -> RDBStorage:
    database = out / FILE_NAME
    if url is not None and url.startswith("postgres"):
        import_extra("psycopg", "postgres")
    with _explained(url or str(database)), store_lock(database):
        if url is None and not database.exists():
            remove_drafts(out, FILE_NAME)
            with replacing(database) as draft:
                RDBStorage(sqlite_url(draft)).engine.dispose()
        url = url or sqlite_url(database)
        waits = {"timeout": 60} if url.startswith("sqlite") else {"connect_timeout": 10}
        return RDBStorage(url, engine_kwargs={"connect_args": waits, "pool_pre_ping": True})


class StudyMirror:
    def __init__(self, out: Path, url: str | None) -> None:
        self._storage, self._where = open_storage(out, url), url or str(out / FILE_NAME)
        self._ids: dict[Search, int] = {}
        self._written: dict[Search, int] = {}

    def attach(self, searches: Sequence[Search], name: str, identity: str) -> None:
        """The shipping split's loss study is called `name`; the others add their split and arm to it."""
        for search in searches:
            split = [] if search.split == searches[-1].split else [search.split]
            title = "/".join([name, *split, *([] if search.arm == "ks_tuned" else [search.arm])])
            with _explained(self._where), quiet():
                study = optuna.create_study(
                    storage=self._storage,
                    study_name=title,
                    directions=directions(search.pareto),
                    load_if_exists=True,
                )
                trials = study.get_trials(deepcopy=False)
                if trials and study.user_attrs.get("identity") != identity:
                    raise WorkbenchError(
                        f"{redact(self._where)} already holds a study {title!r} from other data or settings. "
                        "Give this experiment another --name."
                    )
                study.set_user_attr("identity", identity)
                self._ids[search] = self._storage.get_study_id_from_name(title)
            self._written[search] = sum("workbench" in trial.user_attrs for trial in trials)

    def catch_up(self, search: Search) -> None:
        for number in range(self._written[search], search.unbroken):
            trial = as_trial(search.records[number], search.space.ranges, search.pareto)
            with _explained(self._where):
                self._storage.create_new_trial(self._ids[search], trial)
            self._written[search] += 1

    def close(self) -> None:
        self._storage.remove_session()
        self._storage.engine.dispose()


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except WorkbenchError:
        raise
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError, ImportError, ValueError) as error:
        cause = str(getattr(error, "orig", None) or error.__cause__ or error).splitlines()[0]
        if "@" in where.partition("@")[2] or isinstance(error, ValueError):
            cause = "the URL cannot be parsed; percent-encode any special character in the password"
        raise WorkbenchError(
            f"Cannot use the Optuna storage {redact(where) if '://' in where or '@' not in where else ''}: "
            f"{redact(cause)}. Check it and run the same command again; finished trials are kept."
        ) from None
