"""`workbench inspect`: how a table would be read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..config.settings import Experiment
from ..config.sources import resolve
from ..data.dataset import Dataset
from ..data.decisions import experiment_file
from ..data.load import inspect_table
from ..data.questions import Questions
from ..errors import WorkbenchError


def inspect(
    source: str, options: Mapping[str, Any], write: Path | None
) -> tuple[Dataset, Experiment, Questions]:
    """Read a table as a run would, without stopping on a question.

    Args:
        source: the path of a table or of an experiment file.
        options: the command line's settings. Even the target may be left open.
        write: where to save the decisions as an experiment file, if anywhere.

    Returns:
        The table as it is read so far, the settings, and the open questions.
    """
    if write is not None and (write.suffix.lower() != ".toml" or write.exists()):
        raise WorkbenchError(
            f"--write: {write} exists already, or does not end in .toml. Give a new FILE.toml."
        )
    request = resolve(source, options, defaults={"target": ""})
    dataset, questions = inspect_table(request.data, request.experiment, request.test)
    if write is not None:
        from ..store.files import write_text
        from ..store.folder import disk_errors

        with disk_errors(write):
            write.parent.mkdir(parents=True, exist_ok=True)
            write_text(write, experiment_file(dataset, request.experiment, questions, write.parent))
    return dataset, request.experiment, questions
