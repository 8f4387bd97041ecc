"""Format 1 of the ledger, rewritten as format 2."""

import json
import sqlite3
import zlib
from typing import Any

import numpy as np

from ..scoring.calibrator import Calibrator

# Format 1 did not have these settings, and behaved as they say.
_IMPLIED_BOOSTING = {"extra_trees": False, "max_levels": 1_000_000}
_ARMS = (
    ("bce", "baseline", None, "the booster's built-in BCE"),
    ("bce_tuned", "control", None, "BCE with tuned booster settings"),
    ("ks_default", "default", "ks", "the proxy at its default weights"),
    ("ks_tuned", "tuned", "ks", "the proxy at its best weights"),
)


def migrate(db: sqlite3.Connection) -> None:
    """Rewrite the manifest and the records, inside the caller's transaction. Scores and models stay as they are."""
    where = "WHERE owner = 'experiment' AND name = 'manifest'"
    for (content,) in db.execute(f"SELECT content FROM items {where}").fetchall():
        manifest = _manifest(json.loads(zlib.decompress(content)))
        db.execute(f"UPDATE items SET content = ? {where}", (zlib.compress(json.dumps(manifest).encode()),))
    for key, body in db.execute("SELECT key, body FROM records").fetchall():
        db.execute("UPDATE records SET body = ? WHERE key = ?", (json.dumps(_record(json.loads(body))), key))
    for owner, content in db.execute("SELECT owner, content FROM items WHERE name = 'curves'").fetchall():
        curves = json.dumps(_curves(json.loads(zlib.decompress(content))))
        db.execute("REPLACE INTO items VALUES (?, 'curves', ?)", (owner, zlib.compress(curves.encode())))


def _manifest(old: dict[str, Any]) -> dict[str, Any]:
    loss, ranges, settings = old.pop("loss"), old.pop("ranges"), old["settings"]
    settings["boosting"] = _IMPLIED_BOOSTING | settings["boosting"]
    arms = [
        {"name": name, "role": role, "learner": settings["booster"], "description": text, "loss": own}
        | {"ranges": ranges.get(name, {})}
        for name, role, own, text in _ARMS
    ]
    losses = [loss | {"name": "ks", "class_name": loss["class"], "built_in": loss["standard"]}]
    return old | {"arms": arms, "losses": losses}


def _record(old: dict[str, Any]) -> dict[str, Any]:
    if not (details := old.pop("details")):
        return old
    cutoff = float(Calibrator(**details["calibrator"])(np.array([details["cutoff"]]))[0])
    return old | {
        "history": details["history"],
        "details": details | {"cutoff": cutoff, "importance": details["gains"]},
    }


def _curves(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had histograms over 50 bins of the raw score, even on a square-root scale."""
    edges = np.clip(np.linspace(0, 1, 51) ** 2, 1e-4, 1 - 1e-4)
    edges = np.log(edges / (1 - edges))
    filled = np.flatnonzero(np.add(old["good_histogram"], old["bad_histogram"]))
    grid = np.linspace(edges[filled[0]], edges[filled[-1] + 1], 96)
    densities = {
        f"{name}_density": np.interp(
            grid, (edges[1:] + edges[:-1]) / 2, old[f"{name}_histogram"] / np.diff(edges)
        ).tolist()
        for name in ("good", "bad")
    }
    kept = {name: old[name] for name in ("peak", "good", "bad", "raw", "calibrated")}
    return kept | densities | {"ks": old["peak"][2] - old["peak"][1], "margins": [grid[0], grid[-1]]}
