"""The kinds of value that a setting can hold, each with its check."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ..errors import WorkbenchError

LARGEST_PRICE = 1e18
_OUR_TAGS = {
    *("kind", "arm", "split", "state", "learner", "booster", "loss", "trial", "reason", "winner", "order"),
    *("fingerprint", "version", "verdict", "recommended", "superseded", "flags", "metrics_of", "delta_ks_of"),
    *("source_model", "ranking", "calibration"),
}


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | Path) or hasattr(value, "dtype") else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false")
    return value


def _number_or_column(value: Any) -> Any:
    try:
        number = float(not_bool(value))
    except (TypeError, ValueError):
        return not_bool(value)
    if not 0 < number < LARGEST_PRICE:
        raise ValueError(f"it must be a number above 0 and below {LARGEST_PRICE:g}, or a column's name")
    return number


def usable_tags(tags: dict[str, str]) -> dict[str, str]:
    for name, value in tags.items():
        if not re.fullmatch(r"\w[\w -]{0,99}", name) or len(value) > 2000:
            raise ValueError(f"name {name!r} with letters, digits, spaces, - and _, and keep its value short")
        if name in _OUR_TAGS:
            raise ValueError(f"the workbench has a tag {name!r} of its own. Give yours another name")
    return tags


def rating_scale(grades: dict[str, float]) -> dict[str, float]:
    """The grades, safest first."""
    if grades and not all(0 < pd <= 1 for pd in grades.values()):
        raise ValueError("give each grade's highest PD as a share above 0 and up to 1, such as 0.02 for 2%")
    if grades and max(grades.values()) < 1:
        raise ValueError("the last grade's highest PD must be 1, so that every loan has a grade")
    if len(set(grades.values())) < len(grades):
        raise ValueError("two grades have the same highest PD. Give each its own")
    if not all(name.strip() == name != "" and name.isprintable() for name in grades):
        raise ValueError("give each grade a name, with no space around it")
    return dict(sorted(grades.items(), key=lambda grade: grade[1]))


def judge_named(name: Any) -> str:
    """A judge's name in its one spelling. It raises `WorkbenchError` if there is no such judge."""
    kind, at, share = str(name).strip().lower().partition("@")
    if kind in ("ks", "auc", "profit") and not at:
        return kind
    if kind in ("capture", "bad_rate") and re.fullmatch(r"0?\.\d+", share) and 0.01 <= float(share) <= 0.99:
        return f"{kind}@{float(share):g}"
    raise WorkbenchError(
        f"{name!r} is none of ks, auc, capture@SHARE, bad_rate@SHARE and profit. A share is from 0.01 to 0.99, as in "
        "capture@0.1."
    )


Price = Annotated[float | str | None, BeforeValidator(_number_or_column)]
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Whole = Annotated[int, BeforeValidator(not_bool)]
Real = Annotated[float, BeforeValidator(not_bool)]
JudgeName = Annotated[str, BeforeValidator(judge_named)]
MetricName = Annotated[
    str, BeforeValidator(lambda name: name if name == "smoothed_ks" else judge_named(name))
]
