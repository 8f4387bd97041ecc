"""Older formats of the ledger, rewritten as the present one. Scores and models stay as they are."""

import json
import re
import sqlite3
import zlib
from collections.abc import Callable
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


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Bring a ledger of this version up to date, inside the caller's transaction."""
    if version < 2:
        _rewrite_items(db, _manifest, "manifest")
        _rewrite_items(db, _curves, "curves")
        for key, body in db.execute("SELECT key, body FROM records").fetchall():
            db.execute(
                "UPDATE records SET body = ? WHERE key = ?", (json.dumps(_record(json.loads(body))), key)
            )
    if version < 3:
        _rewrite_items(db, _manifest_of_format_3, "manifest")
        _file_review_under_its_arm(db)
    if version < 4:
        _rewrite_items(db, _review_of_format_4, owner="reviews")


def _rewrite_items(
    db: sqlite3.Connection, change: Callable[[Any], Any], name: str = "", owner: str = ""
) -> None:
    """Change the items of this name, or of this owner."""
    found = db.execute("SELECT * FROM items WHERE name = ? OR owner = ?", (name, owner)).fetchall()
    for *key, content in found:
        changed = json.dumps(change(json.loads(zlib.decompress(content))))
        db.execute("REPLACE INTO items VALUES (?, ?, ?)", (*key, zlib.compress(changed.encode())))


def _review_of_format_4(old: dict[str, Any]) -> dict[str, Any]:
    """Format 3 kept the PSI of the features that had moved, and not how they had."""
    moved = old.pop("moved")
    return old | {"shifts": {name: f"at a PSI of {psi:.2f}" for name, psi in moved.items() if psi > 0.25}}


def _file_review_under_its_arm(db: sqlite3.Connection) -> None:
    """Format 2 reviewed only the recommended arm, and knew a blank's bin by its label."""
    items = dict(db.execute("SELECT name, content FROM items WHERE owner = 'experiment'").fetchall())
    if "review" in items and "published" in items:
        review, summary = (json.loads(zlib.decompress(items[name])) for name in ("review", "published"))
        for feature in review["features"]:
            for own in feature["curve"]:
                own["in_trend"] = feature["ordered"] and own["label"] != "(blank)"
        content = zlib.compress(json.dumps(review).encode())
        db.execute("INSERT INTO items VALUES ('reviews', ?, ?)", (summary["recommended"], content))


def _manifest_of_format_3(old: dict[str, Any]) -> dict[str, Any]:
    """Format 2 listed a lone code although it read it as an amount, and quoted the lines under a table."""
    data = old["data"]
    codes = {name: own for name, own in data.get("special_codes", {}).items() if len(own) > 1}
    notes = [re.sub(r"(?s)( under the table):.*", r"\1.", note) for note in data.get("notes", [])]
    return old | {"data": data | {"special_codes": codes, "notes": notes}}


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
