"""The columns that results are reported by: a segment, and the protected attributes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..evaluation.slices import OTHERS
from ..scoring.card import Bands
from ..scoring.encoder import Dialect, Encoder
from ..scoring.features import is_code
from .bands import MOST_VALUES_UNBANDED, banded, bands_for
from .columns import Column, decide, with_codes
from .dataset import Dataset
from .decimals import Marks
from .leaks import LeakScreen
from .roles import read_labels

_LARGEST_GROUPS, _FEWEST_ROWS = 6, 30
_ATTRIBUTES = re.compile(
    r"sex|gender|sexo|sexe|geschlecht|male|female|age|edad|idade|alter|birth|dob|marital|marriage|married|personal|"
    r"race|ethnicity|ethnic|religion|nationality|citizenship|foreign|disability|disabled|pregnant|pregnancy"
)
_FILLERS = re.compile(
    r"applicant|borrower|customer|client|person|cust|status|state|code|cd|type|flag|is|in|of|at|years?|yrs|days|date|"
    r"group|band|origin|worker|application|and"
)


def names_an_attribute(header: str) -> bool:
    """Whether a header plainly names a protected attribute. `applicant_age` does, and `account_age` does not."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())
    telling = [word for word in words if not _FILLERS.fullmatch(word)]
    return bool(telling) and all(_ATTRIBUTES.fullmatch(word) for word in telling)


def read_groups_of(
    parts: Sequence[tuple[Column, Dialect]], marks: Marks, bands: Bands | None = None
) -> tuple[Array, Bands | None]:
    """Each row's group, for one column of several tables; and its bands, if it has any.

    A number is cut into the given `bands`, or else into bands of its own if it has many values. A blank is "".
    """
    first = parts[0][0]
    if bands is not None:
        first = first._replace(categorical=False, codes=bands.codes, missing=bands.missing)
    feature, values = with_codes(*decide(first, marks), first)
    if bands is None and (feature.levels is not None or _few_values(values)):
        return read_labels([(column.cells, column.codebook) for column, _ in parts], first.name), None
    later = (
        Encoder([feature], dialect).encode_column(feature, one.cells, one.codebook)
        for one, dialect in parts[1:]
    )
    values = np.concatenate([values, *later])
    bands = replace(bands, codes=feature.codes) if bands else bands_for(feature, values)
    return banded(bands, values), bands


def without_rare_groups(dataset: Dataset, labels: Array) -> Array:
    """Groups are stored row by row, so those that could name a borrower are pooled."""
    positions = pd.factorize(labels)[0]
    shown = np.isin(positions, dataset.shared_levels(positions)) | (labels == "")
    return np.where(shown, labels, OTHERS)


def stand_ins(dataset: Dataset, labels: Array) -> Mapping[str, float]:
    """How well each feature alone tells one of the main groups from the rest, as a KS. The best come first."""
    positions = pd.factorize(labels)[0]
    sizes, best = np.bincount(positions), dict.fromkeys((feature.name for feature in dataset.features), 0.0)
    for group in np.argsort(-sizes, kind="stable")[:_LARGEST_GROUPS]:
        if min(sizes[group], len(labels) - sizes[group]) >= max(_FEWEST_ROWS, len(labels) / 50):
            screen = LeakScreen(positions == group)
            for feature, column in zip(dataset.features, dataset.matrix.T, strict=True):
                best[feature.name] = max(
                    best[feature.name], screen.ks_alone(column, feature.levels is not None)
                )
    return {name: round(ks, 4) for name, ks in sorted(best.items(), key=lambda item: -item[1])}


def _few_values(values: Array) -> bool:
    return len(np.unique(values[~np.isnan(values) & ~is_code(values)])) <= MOST_VALUES_UNBANDED
