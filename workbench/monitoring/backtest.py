"""A shipped model, judged on later loans."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..decision import alarms
from ..decision.alarms import TOLERANCE
from ..decision.summary import Flag
from ..evaluation.calibration import Band, Miss, bands_of
from ..evaluation.fairness import Group, groups_of
from ..evaluation.grades import Grade, grades_of
from ..evaluation.measuring import Measurer
from ..evaluation.policy import Swap, at_cutoff, rates_with, swaps
from ..evaluation.sample import FEWEST_OF_A_CLASS, Population, Sample, Score
from ..evaluation.slices import Slice, grouped, slices_of
from ..evaluation.stability import Drift, score_drift, shifts_among
from ..metrics.curves import Curves, summarise
from ..metrics.diagnostics import shares_in
from ..metrics.intervals import Interval
from ..metrics.proportions import Proportion
from ..scoring.card import ModelCard
from ..scoring.feed import describe
from .later_loans import LaterLoans
from .summary import Answer, BacktestSummary, Rival

_ROWS = "these loans"


@dataclass(frozen=True)
class BacktestFindings:
    """The summary of a back-test, and the detail behind it."""

    name: str
    loans: LaterLoans

    @property
    def card(self) -> ModelCard:
        """The model's."""
        return self.loans.model.card

    @cached_property
    def summary(self) -> BacktestSummary:
        """The main figures, the answers and the flags."""
        loans, drift, notes = self.loans, self.score_drift, list(self.loans.notes)
        found: dict[str, Any] = {"metrics": {}, "flags": []}
        if loans.sample is not None:
            found = self._on_outcomes(loans.sample)
        else:
            notes.append("Only the drift is measured, as no --target with outcomes was given.")
        if drift is None:
            notes.append(
                "This model is of format 1, which holds no distributions, so there is no PSI. "
                "Run its experiment again under a new --name to get one that does."
            )
        fairness = self._groups()
        found["metrics"] |= at_cutoff(loans.population, loans.score)
        found["metrics"] |= at_cutoff(loans.everyone, loans.everyones_score)
        found["flags"] = [
            *self._broken_feed(),
            *alarms.shift(drift, shifts_among(loans.feature_drift), _ROWS),
            *found["flags"],
            *alarms.fairness(fairness),
        ]
        return BacktestSummary(
            name=self.name,
            rows=int(loans.population.counted.sum()),
            cutoff=loans.model.cutoff,
            score_psi=drift.psi if drift else None,
            feature_psi={name: feature.psi for name, feature in loans.feature_drift.items()},
            psi_readable=bool(drift and drift.readable),
            moved={name: feature.move for name, feature in loans.feature_drift.items() if feature.move},
            development=dict(self.card.development),
            notes=notes,
            fairness=fairness,
            **found,
        )

    @cached_property
    def curves(self) -> Curves | None:
        """The curves of the three plots, if there are outcomes."""
        sample, score = self.loans.sample, self.loans.score
        if sample is None or score.margin is None:
            return None
        return summarise(sample.y, score.margin, score.forecast, sample.weight, self.summary.metrics["ks"])

    @cached_property
    def bands(self) -> list[Band]:
        """The loans by the model's own bands of PD. Empty if they have too few outcomes of a class."""
        sample = self.loans.sample
        if sample is None or sample.rarer_class < FEWEST_OF_A_CLASS:
            return []
        return bands_of(sample, self.loans.score.forecast, self._band_edges)

    def grades(self) -> list[Grade]:
        """On the model's rating scale, if it has one. Shares are of everyone, and the rest of the judged rows."""
        loans = self.loans
        everyone = grades_of(self.card.grades, loans.everyone, loans.everyones_score.forecast)
        judged = grades_of(self.card.grades, loans.population, loans.score.forecast)
        return [
            own._replace(share=whole.share) if own.outcomes else whole
            for own, whole in zip(judged, everyone, strict=True)
        ]

    @cached_property
    def score_drift(self) -> Drift | None:
        """From the development rows' PDs to these."""
        if (bins := self.card.score_bins) is None:
            return None
        _, then, now = np.array(self.score_shares).T
        now_rows, edges = self.loans.everyone.effective_rows(), [f"{edge:.1%}" for edge in bins.edges]
        return score_drift(Proportion(then, bins.rows), Proportion(now, now_rows), edges)

    @cached_property
    def score_shares(self) -> list[tuple[float, float, float]]:
        """For each of the model's bands: its highest PD, its share in development, and its share now."""
        if (bins := self.card.score_bins) is None:
            return []
        now = shares_in(np.array(bins.edges), self.loans.everyones_score.forecast, self.loans.everyone.weight)
        return list(zip([*bins.edges, 1.0], bins.shares, now.tolist(), strict=True))

    def slices(self) -> dict[str, list[Slice]]:
        """By period, segment and so on. Approval rates are of everyone, and the rest of the judged rows."""
        judged = _slices(self.loans.population, self.loans.score)
        for role, parts in _slices(self.loans.everyone, self.loans.everyones_score, ranked=False).items():
            rates = {part.name: part.approval_rate for part in parts}
            judged[role] = [part._replace(approval_rate=rates.get(part.name)) for part in judged[role]]
        return judged

    def swaps(self, rival: str) -> list[Swap]:
        """Whom the model approves in place of a rival's, also at the share that its own cut-off approves."""
        assert self.loans.sample is not None
        rate = round(self.summary.metrics.get("approval_rate", 0), 3)
        rates = rates_with(rate if 0 < rate < 1 else None)
        return swaps(self.loans.sample, self.loans.score, self.loans.rivals[rival], rates)

    @property
    def _band_edges(self) -> list[float] | None:
        return list(self.card.score_bins.edges) if self.card.score_bins else None

    def _groups(self) -> dict[str, dict[str, Group]]:
        """The protected groups' approvals among everyone, and their other figures among the judged rows."""
        everyone, judged = groups_of(self.loans.everyone, self.loans.everyones_score), self.loans.population
        for column, groups in groups_of(judged, self.loans.score).items():
            for name in groups.keys() & everyone[column].keys():
                own = groups[name]
                everyone[column][name] = replace(
                    everyone[column][name], ks=own.ks, observed_over_expected=own.observed_over_expected
                )
        return everyone

    def _on_outcomes(self, sample: Sample) -> dict[str, Any]:
        """The summary's fields that need outcomes."""
        measurer, score = Measurer(sample), self.loans.score
        metrics = measurer.figures(score)
        rivals = {
            name: Rival(metrics=measurer.figures(other), differences=measurer.differences(score, other))
            for name, other in self.loans.rivals.items()
        }
        found: dict[str, Any] = {
            "bad": int(sample.y[sample.counted].sum()),
            "ks": metrics["ks"],
            "auc": metrics["auc"],
            "metrics": metrics,
        }
        if rivals:
            name, first = next(iter(rivals.items()))
            found |= {"rivals": rivals, "against": name, "against_metrics": first.metrics}
            found |= {"differences": first.differences, "delta_ks": first.differences["ks"]}
        if cause := self.loans.why_not_new:
            message = f"{cause} A model flatters the loans that it has learnt. Back-test it on later ones."
            return found | {"why_not_new": cause, "flags": [Flag(kind="leak", message=message)]}
        return found | self._answers(sample, metrics)

    def _answers(self, sample: Sample, metrics: Mapping[str, float]) -> dict[str, Any]:
        """Ranking and calibration have worsened only on a flag, and hold only if the interval is within tolerance."""
        before, enough = self.card.development, sample.rarer_class >= FEWEST_OF_A_CLASS
        miss = Miss.of(sample, self.loans.score.forecast, self._band_edges)
        # Without the riskiest loans, KS and the bad rate fall though nothing has changed.
        comparable = not self.loans.lacks_the_declined
        flags = [*alarms.changed_ranking(before, metrics)] if before and enough and comparable else []
        flags += self._moved_bad_rate(sample) if comparable else ()
        flags += alarms.calibration(miss, _ROWS)
        kinds = {flag.kind for flag in flags}
        low, high = metrics["observed_over_expected_low"], metrics["observed_over_expected_high"]
        true_enough = low * (1 + TOLERANCE) >= 1 >= high * (1 - TOLERANCE) and miss.by_band <= TOLERANCE
        found: dict[str, Any] = {"flags": flags, "pd_error": miss.level, "band_error": miss.by_band}
        found["calibration"] = _answer("calibration" in kinds, enough and true_enough)
        if before.get("ks") and comparable:
            estimate, low, high = (metrics[name] / before["ks"] - 1 for name in ("ks", "ks_low", "ks_high"))
            found["ks_change"] = Interval(estimate, low, high, (high - low) / 2 / 1.96)
            found["ranking"] = _answer("overfit" in kinds, enough and low >= -TOLERANCE)
        return found

    def _moved_bad_rate(self, sample: Sample) -> Iterator[Flag]:
        """Against the loans that the PDs were last fitted to, or else tested on."""
        test, refit = self.card.development, self.card.recalibrated
        if refit is not None:
            before, side = Proportion(refit.bad_rate, refit.effective_rows or refit.rows), "the recalibration"
        elif test:
            rate = test.get("bad_rate", test["bad"] / test["rows"])
            before, side = Proportion(rate, test.get("effective_rows", test["rows"])), "the held-out test"
        else:
            return
        yield from alarms.bad_rate(before, sample.proportion(sample.y), (side, _ROWS))

    def _broken_feed(self) -> Iterator[Flag]:
        if broken := [finding for finding in self.loans.feed if finding.broken]:
            message = f"The feed looks broken: {describe(broken)}. Mend it before trusting the other figures."
            yield Flag(kind="feed", message=message, columns=[finding.column for finding in broken])


def _slices(population: Population, score: Score, ranked: bool = True) -> dict[str, list[Slice]]:
    return {
        role: slices_of(population, grouped(population, labels), score, {"": score} if ranked else {})
        for role, labels in population.slices.items()
    }


def _answer(flagged: bool, within_tolerance: bool) -> Answer:
    return "worsened" if flagged else "holds" if within_tolerance else "too_few_loans"
