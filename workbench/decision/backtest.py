"""A shipped model, judged on later loans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, take
from ..errors import WorkbenchError
from ..metrics.curves import Curves, summarise
from ..metrics.diagnostics import shares_in
from ..scoring.feed import Finding, describe
from ..scoring.model import Model
from ..store.evaluation import HeldOut, Scores
from ..store.manifest import digest_of_outcomes
from . import flags
from .comparisons import Judge
from .drift import Drift, moved
from .fairness import groups_of, ratio_flags
from .grades import FEWEST_FOR_GRADES, Grade, grades_of
from .portfolio import Slice, Swap, slices, swaps
from .summary import Answer, BacktestSummary, Flag, Group

_ROWS = "these loans"
_KS_KEPT = 0.8  # Of the held-out test's.
_TRUE_ENOUGH = (0.8, 1.25)  # Observed over expected.
# From good to bad or back. Two files that are sorted by outcome may well have the same order.
_FEWEST_TURNS = 40
_SEEN_BEFORE = Flag(
    kind="leak",
    message="These outcomes are, row for row, those of the table that the model was built on. A model flatters the "
    "loans that it has learnt. Back-test it on later ones.",
)


class Rival(NamedTuple):
    """Another score of the rows that have an outcome."""

    name: str
    order: Array
    pd: Array | None
    """None if it only ranks them."""
    note: str = ""


@dataclass(frozen=True)
class LaterLoans:
    """The scored rows of a later table."""

    margin: Array
    judged: Array
    """The rows that have an outcome."""
    y: Array | None
    """Their outcomes."""
    feature_drift: dict[str, Drift]
    feed: Sequence[Finding]
    notes: Sequence[str]
    weight: Array | None = None
    period: Array | None = None
    segment: Array | None = None
    protected: Mapping[str, Array] = field(default_factory=dict)
    rival: Rival | None = None

    def trained(self, model: Model) -> bool:
        """Whether these are the loans of the model's own experiment, by the order of their outcomes."""
        if self.y is None or np.count_nonzero(np.diff(self.y)) < _FEWEST_TURNS:
            return False
        return digest_of_outcomes(self.y) == model.card.outcomes


@dataclass(frozen=True)
class BacktestFindings:
    """The summary of a back-test, and the detail behind it."""

    name: str
    model: Model
    loans: LaterLoans

    @cached_property
    def summary(self) -> BacktestSummary:
        """The main figures and the flags."""
        loans, (y, _, pd, weight) = self.loans, self._judged
        before: dict[str, float] = dict(self.model.card.development)
        drift, notes, metrics = self._score_drift(), list(loans.notes), {}
        found = [*self._broken_feed(), *flags.shift(drift, moved(loans.feature_drift), _ROWS)]
        ranking = calibration = None
        if y is not None:
            metrics = self._judge.metrics("model")
            if self.model.cutoff is None:
                del metrics["ks_at_cutoff"]
            if before:
                fitted = vars(self.model.card.recalibrated) if self.model.card.recalibrated else before
                then = fitted["bad"], fitted.get("bad_rate", fitted["bad"] / fitted["rows"])
                side = "the held-out test" if fitted is before else "the recalibration"
                found += flags.changed_ranking(before, metrics)
                found += flags.bad_rate(then, (int(y.sum()), metrics["bad_rate"]), (side, _ROWS))
            found += flags.calibration(y, pd, weight, metrics, _ROWS)
            kinds, enough = {flag.kind for flag in found}, min(y.sum(), (~y).sum()) >= FEWEST_FOR_GRADES
            calibration = _answer(
                metrics, "observed_over_expected", _TRUE_ENOUGH, "calibration" in kinds, enough
            )
            if before:
                ranking = _answer(
                    metrics, "ks", (_KS_KEPT * before["ks"], np.inf), "overfit" in kinds, enough
                )
            if loans.trained(self.model):
                found = [_SEEN_BEFORE, *(flag for flag in found if flag.kind not in ("leak", "calibration"))]
                ranking = calibration = None
        else:
            notes.append("Only the drift is measured, as no --target with outcomes was given.")
        if drift is None:
            notes.append(
                "This model is of format 1, which holds no distributions, so there is no PSI. "
                "Run its experiment again under a new --name to get one that does."
            )
        fairness = {name: self._groups(labels) for name, labels in loans.protected.items()}
        found += ratio_flags(fairness)
        notes += [loans.rival.note] if loans.rival and loans.rival.note else []
        return BacktestSummary(
            fairness=fairness,
            **self._comparison(),
            name=self.name,
            rows=len(pd),
            bad=None if y is None else int(y.sum()),
            ks=metrics.get("ks"),
            auc=metrics.get("auc"),
            score_psi=None if drift is None else drift.psi,
            feature_psi={name: own.psi for name, own in loans.feature_drift.items()},
            flags=found,
            ranking=ranking,
            calibration=calibration,
            metrics=metrics,
            development=before,
            notes=notes,
        )

    @cached_property
    def curves(self) -> Curves | None:
        """The curves of the three plots, if there are outcomes."""
        y, margin, pd, weight = self._judged
        return None if y is None else summarise(y, margin, pd, weight, self.summary.metrics["ks"])

    def grades(self) -> list[Grade]:
        """The tenths of the rows that have an outcome."""
        y, _, pd, weight = self._judged
        return [] if y is None else grades_of(y, pd, weight)

    def slices(self, column: str) -> list[Slice]:
        """By "period" or "segment". Empty without that column."""
        (y, _, pd, weight), labels = self._judged, take(getattr(self.loans, column), self.loans.judged)
        return (
            []
            if labels is None
            else slices(labels, y, pd, weight, self.model.cutoff, {} if y is None else {"": pd})
        )

    def swaps(self) -> list[Swap]:
        """Whom the model approves in place of its rival's, also at the share that its own cut-off approves."""
        _, _, pd, weight = self._judged
        assert self.loans.rival is not None
        own = round(float(np.average(pd <= (self.model.cutoff or 0), weights=weight)), 3)
        return swaps(self._judge.rows, pd, self.loans.rival.order, own if 0 < own < 1 else None)

    def score_shares(self) -> list[tuple[float, float, float]]:
        """For each tenth of the development scores: its highest PD, its share then, and its share now."""
        if (bins := self.model.card.score_bins) is None:
            return []
        now = shares_in(np.array(bins.edges), self.model.calibrator(self.loans.margin), self.loans.weight)
        return list(zip([*bins.edges, 1.0], bins.shares, now.tolist(), strict=True))

    @cached_property
    def _judged(self) -> tuple[Array | None, Array, Array, Array | None]:
        margin = self.loans.margin[self.loans.judged]
        return self.loans.y, margin, self.model.calibrator(margin), take(self.loans.weight, self.loans.judged)

    @cached_property
    def _judge(self) -> Judge:
        y, margin, pd, weight = self._judged
        assert y is not None
        scores = {"model": Scores(margin, pd, pd, pd > (self.model.cutoff or y.mean()))}
        if (rival := self.loans.rival) is not None:
            stated = np.full(len(y), y.mean()) if rival.pd is None else rival.pd.clip(1e-6, 1 - 1e-6)
            scores["rival"] = Scores(rival.order, stated, rival.order, stated > y.mean())
        return Judge(
            HeldOut(self.loans.judged, y, np.zeros(len(y), np.int8), weight, None, None, None), scores
        )

    def _comparison(self) -> dict[str, Any]:
        """The summary's fields on the rival. One that is no PD is compared on its ranking alone."""
        if (rival := self.loans.rival) is None:
            return {}
        kept: tuple[str, ...] = ("ks", "auc", "gini")
        kept += (
            () if rival.pd is None else ("log_loss", "brier", "calibration_error", "observed_over_expected")
        )
        metrics, differences = (
            self._judge.metrics("rival", has_raw_scores=False),
            self._judge.compare("model", "rival"),
        )
        return {
            "against": rival.name,
            "delta_ks": differences["ks"],
            "against_metrics": {
                name: own for name, own in metrics.items() if name.startswith(kept) and "cutoff" not in name
            },
            "differences": {name: own for name, own in differences.items() if name in kept},
        }

    def _groups(self, labels: Array) -> dict[str, Group]:
        if self.model.cutoff is None:
            raise WorkbenchError(
                "--protected needs a cut-off, which a model of version 0.1.0 lacks. Train it again."
            )
        y, _, pd, weight = self._judged
        return groups_of(labels[self.loans.judged], y, pd, weight, None, self.model.cutoff)

    def _score_drift(self) -> Drift | None:
        if not (shares := self.score_shares()):
            return None
        _, then, now = np.array(shares).T
        assert self.model.card.score_bins is not None
        return Drift.between(then, now, self.model.card.score_bins.rows, len(self.loans.margin))

    def _broken_feed(self) -> list[Flag]:
        broken = [finding for finding in self.loans.feed if finding.broken]
        message = f"The feed looks broken: {describe(broken)}. Mend it before trusting the other figures."
        columns = [finding.column for finding in broken]
        return [Flag(kind="feed", message=message, columns=columns)] if broken else []


def _answer(
    metrics: Mapping[str, float], name: str, bounds: tuple[float, float], flagged: bool, enough: bool
) -> Answer:
    """A metric holds if its whole interval lies within the bounds, and has worsened if none of it does."""
    low, high = metrics[f"{name}_low"], metrics[f"{name}_high"]
    if flagged or (enough and (high < bounds[0] or low > bounds[1])):
        return "worsened"
    return "holds" if enough and bounds[0] <= low and high <= bounds[1] else "too_few_loans"
