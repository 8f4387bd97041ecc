"""Opening MLflow's store, and the few calls that every kind of run needs."""

import shutil
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from platformdirs import user_cache_path

from ..errors import WorkbenchError
from ..scoring.files import replacing
from ..scoring.model import Model
from ..store.files import remove_drafts, sqlite_url, store_lock
from ..store.portable import save_mlflow_model
from ..version import installed_version
from . import FILE_NAME
from .relocation import ROOT_TAG, artifact_root, relocate
from .schema import is_about_mlflows_schema, mend, upgrade_mlflow


class Connection:
    """A client, and the experiment of that name, which is created or restored if need be."""

    def __init__(self, out: Path, uri: str | None, name: str, folder: str) -> None:
        """`uri` is a server's, or None for the store in `out`. There, a new experiment's artifacts go into `folder`."""
        self.uri = uri or _local_store(out)
        try:
            self.client = MlflowClient(self.uri, registry_uri=self.uri)
        except Exception as error:
            if not is_about_mlflows_schema(str(error)):
                raise
            if uri:
                raise WorkbenchError(
                    "The tracking store was made by another release of MLflow. Back it up and run `mlflow db upgrade "
                    "URL` with its address, or install the release that made it. Then run this command again."
                ) from None
            mend(out / FILE_NAME, upgrade_mlflow, partial(_write_empty_store, out))
            self.client = MlflowClient(self.uri, registry_uri=self.uri)
        found = self.client.get_experiment_by_name(name)
        if found is None:
            root = None if uri else artifact_root(out)
            tags = {"mlflow.experimentKind": "custom_model_development"} | ({ROOT_TAG: root} if root else {})
            self.experiment = str(self.client.create_experiment(name, root and root + folder, tags))
        else:
            self.experiment = str(found.experiment_id)
            if found.lifecycle_stage == "deleted":  # It keeps its name and takes no runs until restored.
                self.client.restore_experiment(self.experiment)

    def log_files(self, artifact_uri: str, files: Mapping[str, bytes]) -> None:
        """Put files among a run's artifacts. The client's own call would first fetch the whole run again."""
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
            get_artifact_repository(artifact_uri, tracking_uri=self.uri).log_artifacts(scratch)

    def log_model(self, run_id: str, model_id: str, model: Model) -> None:
        """Give a logged model its files. Its run gets them too, so that runs:/RUN_ID/model finds it under any name."""
        with tempfile.TemporaryDirectory() as scratch:
            save_mlflow_model(model, Path(scratch))
            self.client.log_model_artifacts(model_id, scratch)
            self.client.log_artifacts(run_id, scratch, "model")
        self.client.finalize_logged_model(model_id, "READY")

    def log_data(self, run_id: str, name: str, fingerprint: str) -> None:
        """Name the run's data as its input. No row, schema or path goes with it."""
        self.client.log_inputs(
            run_id, [DatasetInput(Dataset(name[:500], fingerprint, "code", '{"tags": {}}'))]
        )


def _local_store(out: Path) -> str:
    database = out / FILE_NAME
    with store_lock(database):
        if not database.exists():  # Built aside, since a kill during MLflow's migrations would ruin it.
            remove_drafts(out, FILE_NAME)
            with replacing(database) as draft:
                _write_empty_store(out, draft)
    relocate(out)
    return sqlite_url(database)


def _write_empty_store(out: Path, path: Path) -> None:
    """MLflow's migrations take a second, so their result is kept in the user's cache folder."""
    kept = user_cache_path("ks-workbench") / f"empty-mlflow-{installed_version('mlflow')}.db"
    if kept.is_file():
        shutil.copyfile(kept, path)
    else:
        # It is built elsewhere and copied, since MLflow keeps open every store that it has opened.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            MlflowClient(sqlite_url(Path(scratch, FILE_NAME))).search_experiments()
            shutil.copyfile(Path(scratch, FILE_NAME), path)
        with suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            with replacing(kept) as draft:
                shutil.copyfile(path, draft)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE experiments SET artifact_location = ?", (artifact_root(out) + "0",))
