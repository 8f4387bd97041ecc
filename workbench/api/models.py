"""Opening a model from its folder or from MLflow."""

import tempfile
from contextlib import closing
from pathlib import Path

from ..errors import WorkbenchError, in_python_terms
from ..scoring.model import Model
from ..scoring.model import load_model as load_folder
from ..tracking import FILE_NAME
from .mending import mend


@in_python_terms
def load_model(path: str | Path, *, out: str | Path | None = None, tracking_uri: str | None = None) -> Model:
    """Open a saved model.

    Args:
        path: a folder such as `runs/NAME/model`, or one that `Model.save` wrote; or an address in MLflow, such as
            `models:/NAME@ALIAS` or `runs:/RUN_ID/model`.
        out: the output folder whose MLflow store knows that address. The default is "runs".
        tracking_uri: an MLflow server to ask instead. MLFLOW_TRACKING_URI names one too.

    Raises:
        WorkbenchError: if there is no model, or one of its files is cut or altered.
    """
    if not is_address(path):
        mend(Path(path).expanduser().resolve().parent)
        return load_folder(path)
    from ..config.settings import check_address
    from ..tracking.sender import NotSent, Sender, tracking_address

    check_address(tracking_uri, "tracking_uri")
    store, uri = Path(out or "runs"), tracking_address(tracking_uri)
    cure = "Check the address, and name its store with --out or --tracking-uri."
    if uri is None and not (store / FILE_NAME).is_file():
        raise WorkbenchError(f"There is no {store / FILE_NAME} to look {path} up in. {cure}")
    with closing(Sender()) as sender, tempfile.TemporaryDirectory() as scratch:
        try:
            folder = sender.call_alone("fetch_model", store.resolve(), uri, str(path), scratch)
        except NotSent as error:
            raise WorkbenchError(f"MLflow cannot give {path}: {str(error).rstrip('.')}. {cure}") from None
        if not Path(folder, "MLmodel").is_file():
            raise WorkbenchError(f"There is no model at {path}. An arm's is at runs:/RUN_ID/model.")
        return load_folder(folder)


def is_address(path: object) -> bool:
    """Whether it names a model in MLflow."""
    return str(path).startswith(("models:/", "runs:/"))
