"""The interval's width on the small public sets, beside the released commit's."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

from workbench.config.sources import read_experiment_file
from workbench.decision.comparisons import Judge
from workbench.experiment.in_memory import evaluate

from ..common import Rows, cut_down, public_set, public_workspace


def half_widths(data: Path, released: Path, name: str) -> Rows:
    """Of ks_default − bce at default settings. Neither arm is tuned, so the released run needs only two trials."""
    evaluation = evaluate(cut_down(public_workspace(name, data), ["bce", "ks_default"]))
    ours = Judge(evaluation.rows, evaluation.scores).compare("ks_default", "bce")["ks"]
    file, table = public_set(name, data)
    with tempfile.TemporaryDirectory() as scratch:
        settings = read_experiment_file(file) | {"data": table, "trials": 2, "jobs": 1}
        experiment = Path(scratch, f"{name}.toml")
        experiment.write_text(tomli_w.dumps(settings), "utf-8")
        command = [sys.executable, "-m", "workbench", "run", experiment, "--out", scratch, "--name", "old"]
        subprocess.run(command, cwd=released, check=True, capture_output=True)
        summary = json.loads(Path(scratch, "old", "summary.json").read_bytes())
    theirs = summary["comparisons"]["ks_default - bce"]["ks"]
    return [{"set": name, "ours": ours.half_width, "released": (theirs["high"] - theirs["low"]) / 2}]
