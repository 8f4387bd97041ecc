"""Find the parent run that a folder may write to, and its children."""

import time
from collections.abc import Iterator

from mlflow.entities import Run, ViewType

from .connection import Connection
from .facts import IDENTITY, KEY

PARENT, WRITER = "parent", "workbench.writer"
_SECONDS_TO_CLAIM = 1.0


def claim_parent(store: Connection, identity: str, writer: str | None) -> Run | None:
    """This folder's parent, or else one from a release that did not note its folder.

    `identity` is the experiment's. `writer` marks the folder on a server, and is None for a local store.
    """
    parents = [*_search(store, f"tags.`{IDENTITY}` = '{identity}' and tags.`{KEY}` = '{PARENT}'")]
    for run in parents:
        if writer in (None, run.data.tags.get(WRITER)):
            return run
    for run in parents:
        if WRITER not in run.data.tags:
            store.client.set_tag(run.info.run_id, WRITER, writer)
            time.sleep(_SECONDS_TO_CLAIM)  # MLflow has no lock, so the last of two claims stands.
            if (claimed := store.client.get_run(run.info.run_id)).data.tags[WRITER] == writer:
                return claimed
    return None


def children_of(store: Connection, parent: Run) -> Iterator[Run]:
    """Every run under a parent, deleted ones too."""
    return _search(store, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")


def _search(store: Connection, query: str) -> Iterator[Run]:
    token = None
    while True:
        yield from (
            page := store.client.search_runs([store.experiment], query, ViewType.ALL, 500, page_token=token)
        )
        if not (token := page.token):
            return
