"""The Summary, and the detail behind it. The report and MLflow take every figure from here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..arrays import Array
from ..evaluation.calibration import Band, Reliability, bands_of
from ..evaluation.grades import Grade, grades_of
from ..evaluation.measuring import Measurer
from ..evaluation.policy import Policy, Swap, at_cutoff, policy_at, rates_with, swaps
from ..evaluation.sample import FEWEST_OF_A_CLASS
from ..evaluation.slices import Slice, grouped, slices_of
from ..metrics.curves import Curves, summarise
from ..metrics.intervals import Interval
from ..scoring.card import ReasonRules
from ..scoring.model import Model
from ..scoring.names import Columns
from ..scoring.scorecard import Scorecard, cutoff_in_words
from ..store.evaluation import Evaluation, details_of, published
from ..store.ledger import FORMAT_VERSION, Ledger
from ..store.manifest import Manifest
from ..store.review import REVIEWS, Review
from .arms import Stability, stability_of, without_each_term
from .decide import decide
from .economics import Economics, Profit
from .flags import flags_of
from .summary import Summary

_FEWEST_FOR_CORRELATION = 5


class Ablation(NamedTuple):
    """A tuned arm without one term, minus the arm."""

    arm: str
    term: str
    held_out: Interval | None
    on_inner_folds: float | None
    """All that format 1 measured."""


class Faithfulness(NamedTuple):
    """The rank correlation of a loss's value with KS, over a study's complete trials."""

    trials: int
    correlation: float
    beyond_chance: bool


@dataclass(frozen=True)
class Findings:
    """Everything is worked out from the stored scores, when first asked for."""

    evaluation: Evaluation
    summary: Summary
    review: Review | None
    """Of the recommended arm. None if the release that trained it did not review that arm."""
    scorecard: Scorecard | None = None
    """The recommended arm's table, if it is one."""

    @classmethod
    def read(cls, ledger: Ledger, stored: dict[str, Any]) -> "Findings":
        """The findings behind a published summary. One of an earlier format keeps its figures, and gains the rest."""
        evaluation, summary = Evaluation.read(ledger), Summary.model_validate(stored)
        if summary.format_version < 3:
            manifest = evaluation.manifest
            added: dict[str, Any] = {
                "verdicts": summary.verdicts or dict.fromkeys(manifest.named("tuned"), summary.verdict),
                "cutoff": details_of(evaluation.final(summary.recommended)).cutoff,
                "winners": {arm.name: evaluation.final(arm.name).params for arm in manifest.studied},
                "roles": {arm.name: arm.role for arm in manifest.arms},
                "favoured": summary.recommended,
                "best_booster": summary.recommended,
            }
            summary = summary.model_copy(update=added)
        table = ledger.model(evaluation.final(summary.recommended)).scorecard
        return cls(evaluation, summary, _review(ledger, summary.recommended), table)

    @property
    def manifest(self) -> Manifest:
        """The data, the settings and the plan."""
        return self.evaluation.manifest

    @property
    def cutoff_in_words(self) -> str:
        """The shipped model's."""
        assert self.summary.cutoff is not None
        return cutoff_in_words(self.summary.cutoff, self.scorecard)

    @property
    def main_arms(self) -> list[str]:
        """The recommended arm, and the two that the first verdict compares."""
        return list(
            dict.fromkeys(
                [self.summary.recommended, *self.manifest.named("tuned")[:1], self.summary.baseline]
            )
        )

    @cached_property
    def copies_of_baseline(self) -> list[str]:
        """The arms that score every held-out row as the untuned baseline does, as the control may."""
        scores, (plain,) = self.evaluation.scores, self.manifest.named("baseline")
        return [
            arm
            for arm, score in scores.items()
            if arm != plain and np.array_equal(score.ranking, scores[plain].ranking)
        ]

    @cached_property
    def curves(self) -> dict[str, Curves]:
        """Each arm's held-out curves. An existing score has no raw probability, so its PD is drawn in that place."""
        sample, curves = self.evaluation.sample, {}
        for arm, score in self.evaluation.scores.items():
            margin = logit(score.forecast) if score.margin is None else score.margin
            ks = self.summary.arms[arm]["ks"]
            curves[arm] = summarise(sample.y, margin, score.forecast, sample.weight, ks, score.ranking)
        return curves

    def stages(self, arm: str) -> dict[str, Array]:
        """An arm's probabilities: "raw" where it has those, and "calibrated" or "as it stands"."""
        score = self.evaluation.scores[arm]
        stages = {} if score.margin is None else {"raw": expit(score.margin)}
        return stages | {"calibrated" if score.stated is None else "as it stands": score.forecast}

    def reliability(self, arm: str) -> dict[str, Reliability]:
        """Of each of its `stages`."""
        return {stage: Reliability.of(self.evaluation.sample, pd) for stage, pd in self.stages(arm).items()}

    def bands(self, arm: str, raw: bool = False) -> list[Band]:
        """An arm's tenths, with its calibrated or its raw probabilities. Empty if a class has too few rows."""
        sample, predicted = self.evaluation.sample, self.stages(arm).get("raw") if raw else None
        if min(sample.y.sum(), (~sample.y).sum()) < FEWEST_OF_A_CLASS or (raw and predicted is None):
            return []
        return bands_of(sample, self.evaluation.scores[arm].forecast, predicted=predicted)

    def grades(self) -> list[Grade]:
        """The held-out rows on the lender's rating scale, by the shipped arm's PDs. Empty if there is no scale."""
        shipped = self._economics.as_shipped(self.summary.recommended).forecast
        return grades_of(self.manifest.settings.grades or {}, self.evaluation.sample, shipped)

    def approvals(self) -> dict[float, dict[str, Policy]]:
        """Each arm at equal approval rates."""
        sample, scores = self.evaluation.sample, self.evaluation.scores
        return {
            rate: {arm: policy_at(sample, score, rate) for arm, score in scores.items()}
            for rate in rates_with(self.manifest.settings.approve)
        }

    def swaps(self) -> tuple[str, str, list[Swap]]:
        """Two arms and their swap set: the recommended one and the incumbent, the verdict's two, or it and a rival."""
        arm, named = self.summary.recommended, self.manifest.named
        pairs = [(arm, today) for today in named("incumbent")]
        pairs += [(tuned, self.summary.baseline) for tuned in named("tuned")]
        pairs += [(arm, rival) for rival in named("baseline", "challenger", "yardstick")]
        arm, other = next(pair for pair in pairs if pair[0] != pair[1])
        scores, rates = self.evaluation.scores, rates_with(self.manifest.settings.approve)
        return arm, other, swaps(self.evaluation.sample, scores[arm], scores[other], rates)

    def profit(self) -> Profit | None:
        """The recommended arm's profit, if the prices were given."""
        if self.manifest.settings.loss_on_bad is None:
            return None
        return self._economics.profit_curve(self.summary.recommended)

    def stability(self, arm: str) -> Stability:
        """An arm's score PSI and training KS."""
        return stability_of(self.evaluation, arm)

    def slices(self) -> dict[str, list[Slice]]:
        """The held-out rows by period, segment and so on, under the recommended arm's cut-off."""
        sample, shipped = self.evaluation.sample, self._economics.as_shipped(self.summary.recommended)
        shown = (*self.main_arms, *self.manifest.named("challenger", "incumbent"))
        ranked = {arm: self.evaluation.scores[arm] for arm in shown}
        return {
            role: slices_of(sample, grouped(sample, labels), shipped, ranked)
            for role, labels in sample.slices.items()
        }

    def at_cutoff(self, arm: str) -> dict[str, float]:
        """The approval rate on the held-out rows under an arm's shipped cut-off, and the bad rate among those."""
        return at_cutoff(self.evaluation.sample, self._economics.as_shipped(arm))

    def ablations(self) -> list[Ablation]:
        """What each term adds to each tuned loss."""
        evaluation = self.evaluation
        table = [
            Ablation(arm, term, change, None)
            for arm in self.manifest.named("default", "tuned")
            for term, change in without_each_term(evaluation, arm).items()
        ]
        winner = evaluation.final(self.manifest.named("tuned")[0])
        return table or [
            Ablation(winner.arm, record.arm, None, record.metrics["val_ks"] - winner.metrics["val_ks"])
            for record in evaluation.select("ablation")
            if record.term is None and record.metrics
        ]

    def promised(self, arm: str, metric: str) -> tuple[float, float]:
        """An arm's gain in "ks" or "auc" over the untuned baseline: on the inner folds, and on held-out rows."""
        (plain,) = self.manifest.named("baseline")
        own, base = (
            np.mean([r.metrics[f"val_{metric}"] for r in self.evaluation.tested(name)])
            for name in (arm, plain)
        )
        return float(own - base), self.summary.arms[arm][metric] - self.summary.arms[plain][metric]

    def trials(self, arm: str | None = None, split: str | None = None) -> Any:
        """A DataFrame of trials: of every study, or of one arm's on one split."""
        return pd.DataFrame(
            {"split": r.split, "arm": r.arm, "number": r.number, "state": r.state, "score": r.score}
            | r.params
            | r.metrics
            | {"reason": r.reason}
            for r in self.evaluation.select("trial", arm, split)
        )

    def faithfulness(self, arm: str) -> Faithfulness | None:
        """Whether a lower loss went with a higher KS in an arm's shipping study. None if too few trials can say."""
        trials = self.trials(arm, self.manifest.shipping).query("state == 'complete'")
        trials = trials.reindex(columns=["val_proxy_value", "val_ks"]).dropna()
        if trials.nunique().min() < _FEWEST_FOR_CORRELATION:
            return None
        correlation = float(trials.rank().corr().iloc[0, 1])
        return Faithfulness(
            len(trials), correlation, abs(correlation) > max(0.3, 1.96 / math.sqrt(len(trials) - 1))
        )

    def pareto_front(self, arm: str) -> Any:
        """The complete trials that no other beats on both the score and the raw calibration error."""
        trials = self.trials(arm, self.manifest.shipping).query("state == 'complete'")
        ordered = trials.sort_values(["val_raw_calibration_error", "score"], ascending=[True, False])
        return ordered[ordered.score > ordered.score.cummax().shift(fill_value=-math.inf)]

    def model(self, ledger: Ledger, arm: str) -> Model:
        """An arm's shipping model, with its held-out results for a later back-test to set its own beside."""
        model, summary, sample = (
            ledger.model(self.evaluation.final(arm)),
            self.summary,
            self.evaluation.sample,
        )
        figures, (rows, bad) = summary.arms[arm], summary.tested_rows
        if (
            self.evaluation.scores[arm].stated is not None
        ):  # The model gives our PDs, and not those that were judged.
            figures = Measurer(sample).figures(replace(self.evaluation.scores[arm], stated=None))
        sizes = {"rows": rows, "bad": bad, "effective_rows": sample.proportion(sample.y).rows}
        return replace(model, cutoff=self._economics.cutoff(arm)).with_card(
            experiment=summary.name,
            roles=self.manifest.data.roles,
            outcomes=self.manifest.outcomes,
            development=figures | self.at_cutoff(arm) | sizes,
            cutoff_by=summary.cutoff_by,
            grades=self.manifest.settings.grades or {},
            reasons=self._reason_rules(),
            tags=self.manifest.settings.tags or {},
        )

    @cached_property
    def _economics(self) -> Economics:
        return Economics(self.evaluation)

    def _reason_rules(self) -> ReasonRules:
        """The settings' [reasons], with each feature spelled as the model has it."""
        if (reasons := self.manifest.settings.reasons) is None:
            return ReasonRules()
        columns = Columns(self.manifest.data.features)

        def spelled(name: str) -> str:
            return columns.names[columns.require(name, "reasons")]

        return ReasonRules(
            {spelled(name): words for name, words in reasons.wording.items()},
            [spelled(name) for name in reasons.exclude],
        )


def summary_of(ledger: Ledger, evaluation: Evaluation | None = None) -> dict[str, Any]:
    """Decide on the latest look by this release's rules. A model that an earlier release shipped stays."""
    evaluation, before = evaluation or Evaluation.read(ledger), published(ledger)
    earlier = before and (before["format_version"] < FORMAT_VERSION or before["restated"])
    summary = decide(evaluation, before["recommended"] if before and earlier else None)
    # What a review says of the data holds for any arm, and an earlier release made only one.
    reviews = (_review(ledger, arm) for arm in (summary.recommended, *summary.arms))
    flags = flags_of(evaluation, summary, next(filter(None, reviews), None))
    return summary.model_copy(update={"flags": flags}).model_dump(mode="json")


def _review(ledger: Ledger, arm: str) -> Review | None:
    stored = ledger.get(REVIEWS, arm)
    return None if stored is None else Review.model_validate(stored)
