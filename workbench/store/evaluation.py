"""A finished experiment, read back from its ledger."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..config import ARMS
from ..errors import WorkbenchError, suggest
from ..scoring.calibrator import Calibrator
from .ledger import FILE_NAME, Ledger
from .records import Record

EXPERIMENT = "experiment"
"""The ledger's owner of the `manifest`, the list of `evaluations` and the `published` summary."""
ROW_COLUMNS = ("row", "y", "weight", "group", "period", "segment")
"""What the ledger keeps of each split's held-out rows. No feature is among them."""
_UNFINISHED = "The experiment has not finished. Run its command again to resume it."


def require_experiment(folder: Path) -> None:
    if not (folder / FILE_NAME).is_file():
        known = [path.parent.name for path in folder.parent.glob(f"*/{FILE_NAME}")]
        hint = suggest(folder.name, known) if known else "Check the name and --out."
        raise WorkbenchError(f"There is no experiment {folder.name!r} in {folder.parent}. {hint}")


@dataclass(frozen=True)
class Evaluation:
    """The experiment as it stood the last time that its held-out rows were scored."""

    manifest: dict[str, Any]
    looks: list[dict[str, Any]]
    records: list[Record]
    scores: Any
    """A DataFrame of held-out rows: row, split, arm, y, margin, pd, and any other `ROW_COLUMNS` in use."""
    published: dict[str, Any] | None
    """The summary, once the report and model of this look have been written."""

    @classmethod
    def read(cls, ledger: Ledger) -> "Evaluation":
        manifest, looks = ledger.get(EXPERIMENT, "manifest"), ledger.get(EXPERIMENT, "evaluations")
        if not looks:
            raise WorkbenchError(_UNFINISHED)
        trials, finals = looks[-1]["trials"], set(looks[-1]["finals"])
        records = [
            r for r in ledger.records() if r.key in finals or (r.kind == "trial" and r.number < trials)
        ]
        splits = [split["name"] for split in manifest["splits"]]
        records.sort(key=lambda record: (splits.index(record.split), record.arm, record.number))
        parts = []
        for record in records:
            if (margin := ledger.get(record.key, "margin")) is not None:
                rows = {name: ledger.get(record.split, name) for name in ROW_COLUMNS}
                first = {"row": rows["row"], "split": record.split, "arm": record.arm, "y": rows["y"]}
                scored = {"margin": margin, "pd": Calibrator(**record.details["calibrator"])(margin)}
                parts.append(pd.DataFrame(first | scored | {k: v for k, v in rows.items() if v is not None}))
        manifest["settings"]["trials"] = trials
        summary = ledger.get(EXPERIMENT, "published")
        current = summary if summary and summary["evaluations"] == len(looks) else None
        return cls(manifest, looks, records, pd.concat(parts, ignore_index=True), current)

    @classmethod
    def open(cls, folder: Path) -> "Evaluation":
        require_experiment(folder)
        with closing(Ledger(folder)) as ledger:
            evaluation = cls.read(ledger)
        if evaluation.published is None:  # Its model folder may still hold an earlier look's arm.
            raise WorkbenchError(_UNFINISHED)
        return evaluation

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.manifest["settings"])

    @property
    def tested(self) -> list[str]:
        """The splits that have held-out rows."""
        return [split["name"] for split in self.manifest["splits"] if split["held_out"]]

    @property
    def shipping(self) -> str:
        """The split whose models are shipped."""
        return str(self.manifest["splits"][-1]["name"])

    @cached_property
    def arms(self) -> list[str]:
        return [arm for arm in ARMS if any(r.kind == "arm" and r.arm == arm for r in self.records)]

    def select(self, kind: str, arm: str | None = None, split: str | None = None) -> list[Record]:
        return [
            r for r in self.records if r.kind == kind and arm in (None, r.arm) and split in (None, r.split)
        ]

    def final(self, arm: str, split: str | None = None) -> Record:
        return self.select("arm", arm, split or self.shipping)[0]

    def columns(self, arm: str, split: str | None = None) -> dict[str, Any]:
        """An arm's held-out rows as arrays, with `y` boolean and None for what is not in use."""
        scores = self.scores
        rows = scores[(scores.arm == arm) & (scores.split == split if split else True)]
        arrays = {
            name: rows[name].to_numpy() if name in rows else None for name in (*ROW_COLUMNS, "margin", "pd")
        }
        return arrays | {"y": rows.y.to_numpy(bool)}
