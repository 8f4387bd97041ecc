"""An additive logistic model: a broken line for each number and an effect for each label, as in a scorecard."""

import json
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from ..arrays import Array, or_ones, take
from ..config.settings import Boosting
from .base import Growing, Learner, Recipe, Rows, Schedule, Setup

_KNOTS, _GRID = 6, 40
_FIRST_PENALTY, _EASING, _ROUNDS = 64.0, 2.5, 8
_BEND_SHARE, _MOST_REFITS = 3.0, 4
_LONG_VECTOR = 5000
_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 20_000  # Beyond these, more good rows cost time and change nothing.


class _Term(NamedTuple):
    """A column's coefficients are its values at the knots or levels, and last its value at a blank."""

    size: int
    at: Array | None = None
    """A number's quantiles."""
    place: Array | None = None
    """Where each of those lies among the knots, which are evenly spaced in rank."""

    def places(self, column: Array) -> Array:
        filled = column if self.at is None or self.place is None else np.interp(column, self.at, self.place)
        return np.where(np.isnan(column), self.size - 1, filled)


class Logistic(Learner):
    """Each round eases a ridge penalty and refits, so that early stopping chooses the penalty."""

    role, format = "challenger", "additive"
    reads_in_batches = True
    description = "an additive logistic model, with a curve for each feature"

    def __init__(self, training: Rows, validation: Rows | None, setup: Setup) -> None:
        training, self.setup = _thinned(training, setup.seed), setup
        self.terms = [
            _term(column, count) for column, count in zip(training.matrix.T, setup.level_counts, strict=True)
        ]
        self.starts = np.cumsum([1, *(term.size for term in self.terms)])
        self.y, self.weight = training.y, or_ones(training.weight, len(training.y))
        self.design = self._design(training.matrix)
        # These rows are not thinned, and a design of them would take several times the memory.
        self.validation = () if validation is None else self._places(validation.matrix)

    def start(self, recipe: Recipe) -> Growing:
        return _Path(self)

    @staticmethod
    def schedule(boosting: Boosting) -> Schedule:
        return Schedule(1, _ROUNDS, 2)

    def _places(self, matrix: Array) -> list[Array]:
        return [term.places(column) for term, column in zip(self.terms, matrix.T, strict=True)]

    def _design(self, matrix: Array) -> Any:
        """Sparse: a row has the intercept, and for each column the two knots that it lies between."""
        from scipy.sparse import csr_array

        places = np.array(self._places(matrix)).T
        lower = places.astype(np.int32)
        upper_share = places - lower
        lower += self.starts[:-1].astype(np.int32)
        values = np.column_stack([np.ones(len(matrix)), 1 - upper_share, upper_share])
        columns = np.column_stack([np.zeros(len(matrix), np.int32), lower, lower + (upper_share > 0)])
        rows = np.arange(len(matrix) + 1) * values.shape[1]
        design = csr_array((values.ravel(), columns.ravel(), rows), (len(matrix), self.starts[-1]))
        design.eliminate_zeros()
        return design


class _Path(Growing):
    def __init__(self, rows: Logistic) -> None:
        self.rows, self.penalty = rows, _FIRST_PENALTY * _EASING
        self.coefficients = np.zeros(rows.starts[-1])
        # The inner knots, where a line may bend.
        self.bends = np.concatenate(
            [
                np.arange(start + 1, start + term.size - 2)
                for term, start in zip(rows.terms, rows.starts, strict=False)
                if term.at is not None
            ]
            + [np.empty(0, int)]
        )

    def grow(self, rounds: int) -> None:
        # BLAS shares out a long dot product among threads, and their number would then change the last digits.
        with threadpool_limits(1, "blas") if len(self.coefficients) > _LONG_VECTOR else nullcontext():
            for _ in range(rounds):
                self.penalty /= _EASING
                self._fit()

    def validation_margin(self) -> Array:
        intercept, *terms, _ = np.split(self.coefficients, self.rows.starts)
        parts = (
            np.interp(places, np.arange(len(own)), own)
            for places, own in zip(self.rows.validation, terms, strict=True)
        )
        return np.asarray(sum(parts, self.rows.setup.start_margin + intercept))

    def checkpoint(self) -> Array:
        return self.coefficients

    def export(self, checkpoint: Array) -> tuple[str, Array]:
        rows, terms, importance = self.rows, [], []
        use = rows.design.T @ rows.weight / rows.weight.sum()
        intercept = checkpoint @ use
        for term, start in zip(rows.terms, rows.starts, strict=False):
            shares, own = use[start : start + term.size], checkpoint[start : start + term.size]
            own = own - shares @ own  # Centred, so that a term says how far the row is from the average.
            if term.at is None or term.place is None:
                terms.append({"values": own[:-1].tolist(), "blank": own[-1]})
            else:
                values = np.interp(term.place, np.arange(term.size - 1), own[:-1])
                terms.append({"at": term.at.tolist(), "values": values.tolist(), "blank": own[-1]})
            importance.append(shares @ own**2)
        return json.dumps({"intercept": intercept, "terms": terms}), np.array(importance)

    def _fit(self) -> None:
        """Newton's method. Knots that break a monotone constraint are tied to their neighbours, and the rest refit."""
        tied = np.arange(len(self.coefficients))
        for _ in range(_MOST_REFITS):
            for _ in range(8):
                if self._newton_step(tied) < 0.5:
                    break
            if not self._make_monotone(tied):
                break

    def _make_monotone(self, tied: Array) -> bool:
        """Pool the knots that are out of order, and give them one number in `tied`. Returns whether there were any."""
        from scipy.optimize import isotonic_regression

        rows, before = self.rows, self.coefficients
        if not any(rows.setup.monotone):
            return False
        self.coefficients, use = before.copy(), rows.design.T @ rows.weight + self.penalty
        for term, start, direction in zip(rows.terms, rows.starts, rows.setup.monotone, strict=False):
            knots = slice(start, start + term.size - 1)
            if direction and (direction * np.diff(before[knots]) < 0).any():
                pooled = isotonic_regression(before[knots], weights=use[knots], increasing=direction > 0)
                self.coefficients[knots] = pooled.x
                tied[knots] = start + np.repeat(pooled.blocks[:-1], np.diff(pooled.blocks))
        return not np.array_equal(self.coefficients, before)

    def _penalised(self, coefficients: Array) -> Array:
        """The penalty's gradient: a ridge on every coefficient but the intercept, and another on every bend."""
        result, at = np.r_[0, coefficients[1:]], self.bends
        bend = _BEND_SHARE * (coefficients[at - 1] - 2 * coefficients[at] + coefficients[at + 1])
        for offset, factor in ((-1, 1), (0, -2), (1, 1)):
            result[at + offset] += factor * bend
        return np.asarray(self.penalty * result)

    def _newton_step(self, tied: Array) -> float:
        """One step, solved by conjugate gradients, in which coefficients with one number in `tied` move together.

        Returns:
            About twice the fall in the penalised log loss, for a thousand rows.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        rows, size = self.rows, len(self.coefficients)
        design, across = rows.design, rows.design.T
        p = expit(rows.setup.start_margin + design @ self.coefficients)
        curvature = rows.weight * p * (1 - p)
        descent = across @ (rows.weight * (rows.y - p)) - self._penalised(self.coefficients)
        scale = np.bincount(tied, across @ curvature, size) + self.penalty * (1 + 6 * _BEND_SHARE)

        def times_hessian(free: Array) -> Array:
            move = free[tied]
            return np.bincount(tied, across @ (curvature * (design @ move)) + self._penalised(move), size)

        hessian = LinearOperator((size, size), times_hessian, dtype=float)
        preconditioner = LinearOperator((size, size), lambda free: free / scale, dtype=float)
        step = cg(hessian, np.bincount(tied, descent, size), rtol=0.05, maxiter=40, M=preconditioner)[0][tied]
        # A long step can overshoot where a class is rare.
        self.coefficients = self.coefficients + step / max(1.0, np.sqrt(np.mean((design @ step) ** 2)))
        return float(descent @ step) * 1000 / max(1000, len(p))


def _term(column: Array, levels: int | None) -> _Term:
    if levels is not None:
        return _Term(levels + 1)
    filled = np.sort(column[~np.isnan(column)]).astype(np.float64)
    if not len(filled):
        return _Term(2, np.zeros(1), np.zeros(1))
    shares = np.r_[0.002, np.arange(1, _GRID) / _GRID, 0.99, 0.998]
    at = np.unique(filled[(shares * len(filled)).astype(int)])
    # Half by rank, and half by distinct value, so that a column that is mostly 0 still has knots in its tail.
    rank = (filled.searchsorted(at) + filled.searchsorted(at, "right")) / (2 * len(filled)) + np.linspace(
        0, 1, len(at)
    )
    knots = min(_KNOTS, len(at))
    nearest = np.unique(np.abs(rank[:, None] - np.linspace(rank[0], rank[-1], knots)).argmin(axis=0))
    return _Term(len(nearest) + 1, at, np.interp(rank, rank[nearest], np.arange(len(nearest))))


def _thinned(rows: Rows, seed: int) -> Rows:
    """A large table's rows, sampled within each class and weighted up to the whole."""
    most = max(_FEWEST_ROWS, _MOST_CELLS // rows.matrix.shape[1]) / 2
    chance = np.minimum(1, most / np.bincount(rows.y))[rows.y.astype(int)]
    if chance.min() == 1:
        return rows._replace(matrix=rows.matrix[:])
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    return Rows(rows.matrix[kept], rows.y[kept], or_ones(take(rows.weight, kept), len(kept)) / chance[kept])
