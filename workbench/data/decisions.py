"""Every decision about a table, as an experiment file from which a run guesses nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ..config.settings import PACKAGED, Experiment
from .dataset import Dataset
from .features import UNREAD
from .questions import OpenQuestion


def experiment_file(
    dataset: Dataset, experiment: Experiment, questions: Sequence[OpenQuestion], folder: Path
) -> str:
    """The text of a TOML file for `folder`: the decisions with comments, then the user's other settings."""
    lines = [
        _comment("How the table is read. Check each line, change what is wrong, and give this file to `run`.")
    ]
    lines += [_comment(f"OPEN QUESTION: {question.message}") for question in questions]
    settings = experiment.stored()
    settings = {key: value for key, value in settings.items() if value != _default(key)}
    for key in ("name", "drop"):  # The file has a name of its own, and lists the features.
        settings.pop(key, None)
    for key in ("data", "test"):
        if key in settings and not settings[key].startswith(PACKAGED):
            settings[key] = Path(
                os.path.relpath(Path(getattr(experiment, key)).expanduser(), folder)
            ).as_posix()
    for key, value, why in _decisions(dataset, experiment, settings):
        settings.pop(key, None)
        if value not in (None, [], {}, ""):
            lines += ["", *map(_comment, why), _toml(key, value)]
    return "\n".join([*lines, "", tomli_w.dumps(settings)]).rstrip() + "\n"


def _decisions(
    dataset: Dataset, experiment: Experiment, given: dict[str, Any]
) -> Iterator[tuple[str, Any, list[str]]]:
    """Each key, its value and its comment."""
    features = [*dataset.features, *(dataset.incumbent.features if dataset.incumbent else ())]
    unread = [name for name, why in dataset.dropped.items() if why == UNREAD]
    left_out = [f"  {name}: {why}" for name, why in dataset.dropped.items() if why != UNREAD]
    commas = {feature.decimal_comma for feature in features if feature.levels is None and not feature.whole}
    commas = commas or {feature.decimal_comma for feature in features if feature.levels is None}
    decimal = experiment.decimal or (None if unread or len(commas) != 1 else "," if commas.pop() else ".")
    yield "data", given["data"], []
    yield "guess", False, ["No feature, category, code or borrower is looked for beyond those below."]
    yield "target", experiment.target, ["The outcome."]
    yield "bad", list(dataset.bad or experiment.bad), ["The statuses that are bad."]
    yield "good", list(dataset.good or experiment.good), ["Those that are good. Other rows are left out."]
    yield "decimal", decimal, ["The decimal mark."]
    yield (
        "date_order",
        dataset.time.order if dataset.time else experiment.date_order,
        ["The order in a date."],
    )
    yield (
        "borrower",
        dataset.borrower,
        ["Rows that agree in all the columns of any one list are one borrower's."],
    )
    names = [feature.name for feature in dataset.features]
    yield "features", names + unread, ["The features." + (" Left out:" if left_out else ""), *left_out]
    categories = [feature.name for feature in features if feature.levels is not None]
    yield (
        "categorical",
        list(dict.fromkeys(categories)),
        ["These are labels. The other features are numbers."],
    )
    codes = {feature.name: list(feature.codes) for feature in features if feature.codes}
    yield "codes", codes, ["Special codes, which are told apart and never taken for amounts."]


def _default(key: str) -> Any:
    return Experiment.of(target="").stored().get(key)


def _toml(key: str, value: Any) -> str:
    """A table is written with dotted keys, so that the lines after it stay outside it."""
    if isinstance(value, dict):
        return "\n".join(f"{key}.{tomli_w.dumps({name: own}).strip()}" for name, own in value.items())
    return tomli_w.dumps({key: value}).strip()


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)
