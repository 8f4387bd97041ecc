"""A scorecard's features, directions and bins as an experiment file, for the modeller to edit and run."""

import re
from collections.abc import Mapping
from typing import Any

import tomli_w

from ..config.settings import NO_LOSS, OF_A_STUDY, Experiment
from ..config.sources import DATA_FRAME
from ..decision.findings import Findings
from ..scoring.scorecard import bins_as_settings
from ..store.evaluation import details_of

_HEAD = """\
# This scorecard, as an experiment. Edit it, give it to `workbench run`, and see what the change costs with
# `workbench report NEW --against OLD`. The points are fitted again. Once edited, this file is never replaced.
"""
_FEATURES = "# To drop a feature, delete it here and lower max_features. To let one more be chosen, raise max_features."
_DIRECTIONS = "# 1: risk rises with the feature. -1: it falls."
_BINS = "# A number's edges, or a category's groups. Delete a line to have that feature binned afresh."
_SET_ANEW = (
    "name",
    "loss",
    "ship",
    "repeats",
    "pruning",
    "control_ranges",
    "require",
    "max_features",
    "refit",
)


def revision_text(findings: Findings, files: Mapping[str, str]) -> str:
    """The TOML. `files` has the tables' paths from the experiment's folder, where those are known."""
    assert findings.scorecard is not None
    settings, final = findings.manifest.settings, findings.evaluation.final(findings.summary.recommended)
    usual = Experiment.of(target="", judge=settings.judge, boosting={"extra_trees": False}).stored() | {
        "judge": "ks"
    }
    given = _changed(settings.stored() | dict(files), usual)
    for key in (*OF_A_STUDY, *_SET_ANEW):
        given.pop(key, None)
    frames = [f"{key}=frame" for key in ("data", "test") if given.get(key) == DATA_FRAME]
    head = _HEAD + (
        f"# Its table was a DataFrame, so use workbench.run(this_file, {', '.join(frames)}).\n"
        if frames
        else ""
    )
    boosting, options = given.pop("boosting", {}), given.pop(settings.booster, {})
    boosting |= {
        name: value for name, value in final.params.items() if name in ("learning_rate", "lambda_l2")
    }
    boosting.pop("monotone", None)
    options.pop("bins", None)
    bins = bins_as_settings(findings.scorecard)
    directions = {name: way for name, way in details_of(final).choices[0].items() if way}
    chosen = {"require": [*bins], "max_features": len(bins)}
    return "\n".join(
        [
            head,
            _lines({"name": _next_name(settings.name), "out": "..", "loss": NO_LOSS} | given),
            f"{_FEATURES}\n{tomli_w.dumps(chosen)}",
            *(
                f"[{title}]\n{_lines(table)}"
                for title, table in (("boosting", boosting), ("scorecard", options))
                if table
            ),
            f"{_DIRECTIONS}\n[boosting.monotone]\n{_lines(directions)}",
            f"{_BINS}\n[scorecard.bins]\n{_lines(bins)}",
        ]
    )


def _changed(settings: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(value, usual[key]) if key == "boosting" else value
        for key, value in settings.items()
        if value != usual.get(key)
    }


def _next_name(name: str) -> str:
    """cards becomes cards-r1, and that cards-r2."""
    numbered = re.fullmatch(r"(.*)-r(\d+)", name)
    return f"{numbered[1]}-r{int(numbered[2]) + 1}" if numbered else f"{name[:95]}-r1"


def _lines(table: Mapping[str, Any]) -> str:
    """A key to a line, so that it is easy to delete, and no table begins."""
    return "".join(f"{_key(key)} = {_inline(value)}\n" for key, value in table.items())


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_inline(own)}" for key, own in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip("\n")
