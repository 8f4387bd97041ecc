"""Telling an edited loss from the one that was trained on, though its name and parameters are the same."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from ..arrays import Array, or_ones
from .base import Loss


def behaviour_of(loss: Loss, points: Iterable[Mapping[str, Any]]) -> str:
    """A digest of all that training calls, at the loss's own parameters and at each of these points.

    It covers what the loss computes, and so any helper or constant that it uses, on rows with and without weights.
    """
    digest = hashlib.sha256()
    for variant in (loss, *(dataclasses.replace(loss, **point) for point in points)):
        for sample in _samples():
            digest.update(" ".join(_results(variant, *sample)).encode())
    return digest.hexdigest()[:16]


def trains_as_bce(loss: Loss) -> bool:
    """Whether it gives a booster BCE's gradient and curvature, whatever its value."""
    for y, margin, weight in _samples():
        p, w = expit(margin), or_ones(weight, len(y))
        if not np.allclose(loss.boosting_terms(y, margin, weight), [w * (p - y), w * p * (1 - p)], atol=1e-5):
            return False
    return True


def _samples() -> Iterator[tuple[Array, Array, Array | None]]:
    """Labels, margins and weights to try a loss on."""
    rng = np.random.default_rng(0)
    for rows, bad_rate, spread in ((64, 0.4, 4.0), (2000, 0.08, 1.2)):
        margin = rng.normal(np.log(bad_rate), spread, rows)
        y = (rng.random(rows) < expit(margin)).astype(np.float32)
        yield y, margin, None
        yield y, margin, rng.uniform(0.2, 3, rows).astype(np.float32)


def _results(loss: Loss, y: Array, margin: Array, weight: Array | None) -> Iterator[str]:
    """Each result as one weighted sum, to six digits, so that another processor's rounding does not show."""
    mix = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    try:
        with np.errstate(all="ignore"):
            yield f"{loss(y, expit(margin), weight):.6g}"
            for terms in loss.boosting_terms(y, margin, weight):
                yield f"{np.sum(mix * terms):.6g} {np.sum(mix * np.abs(terms)):.6g}"
    except (ArithmeticError, ValueError) as error:  # In training, that fails one trial and the study goes on.
        yield type(error).__name__
