from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


def pictures(notebook):
    return sum(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb")), ids=lambda f: f.stem
)
def test_the_notebook_runs_and_is_committed_with_its_plots(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    committed = pictures(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures(notebook) == committed > 0
