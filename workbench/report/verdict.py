"""The paired comparisons, the verdict and the recommended arm."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import norm
from scipy.stats import t as student

from ..metrics.intervals import (
    COMPARED,
    Interval,
    Scored,
    bootstrap,
    corrected_t_interval,
    percentile_interval,
)
from ..store.evaluation import Evaluation
from ..store.ledger import FORMAT_VERSION

PROXIES, BASELINES = ("ks_tuned", "ks_default"), ("bce", "bce_tuned")
Comparisons = dict[tuple[str, str], dict[str, Interval]]


def decide(delta_ks: Interval, min_gain: float) -> str:
    if delta_ks.high < 0:
        return "worse"
    if delta_ks.high < min_gain:
        return "no_gain"
    return "better" if delta_ks.low > 0 else "inconclusive"


def compare(evaluation: Evaluation) -> Comparisons:
    """Each proxy arm minus each BCE arm, on held-out rows."""
    arms = evaluation.arms
    pairs = [(proxy, base) for proxy in PROXIES for base in BASELINES if proxy in arms and base in arms]
    nested = len(evaluation.tested) > 1
    if nested:
        by_fold = [[evaluation.final(arm, split).metrics for arm in arms] for split in evaluation.tested]
        table = np.array(
            [[[arm[f"heldout_{name}"] for name in COMPARED] for arm in fold] for fold in by_fold]
        )
        splits = [split for split in evaluation.manifest["splits"] if split["held_out"]]
        ratio = float(np.mean([split["held_out"] / split["development"] for split in splits]))
    else:
        rows = [evaluation.columns(arm) for arm in arms]
        units = len(np.unique(rows[0]["row" if rows[0]["group"] is None else "group"]))
        scored = [
            Scored(own["margin"], own["pd"], evaluation.final(arm).details["cutoff"])
            for arm, own in zip(arms, rows, strict=True)
        ]
        table = bootstrap(
            rows[0]["y"], scored, rows[0]["weight"], rows[0]["group"], evaluation.settings["seed"]
        )
    comparisons = {}
    for proxy, base in pairs:
        differences = (table[:, arms.index(proxy)] - table[:, arms.index(base)]).T
        intervals = [
            corrected_t_interval(d, ratio) if nested else percentile_interval(d, units) for d in differences
        ]
        comparisons[proxy, base] = dict(zip(COMPARED, intervals, strict=True))
    return comparisons


@dataclass(frozen=True)
class Findings:
    evaluation: Evaluation
    comparisons: Comparisons

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Findings":
        return cls(evaluation, compare(evaluation))

    @property
    def baseline(self) -> str:
        """When the proxy's study also tunes the booster, only the tuned BCE arm is a fair match."""
        return "bce_tuned" if self.evaluation.settings["joint"] else "bce"

    @property
    def delta_ks(self) -> Interval:
        return self.comparisons["ks_tuned", self.baseline]["ks"]

    @property
    def verdict(self) -> str:
        return decide(self.delta_ks, self.evaluation.settings["min_gain"])

    @property
    def best_bce(self) -> str:
        """Chosen on inner folds alone."""
        return max(BASELINES, key=lambda arm: self.evaluation.final(arm).score or 0.0)

    @property
    def recommended(self) -> str:
        ahead_of_control = self.comparisons["ks_tuned", "bce_tuned"]["ks"].estimate >= 0
        return "ks_tuned" if self.verdict == "better" and ahead_of_control else self.best_bce

    @property
    def chose_plain_bce(self) -> bool:
        plain = self.evaluation.manifest["loss"]["plain_bce"]
        winners = [self.evaluation.final("ks_tuned", split).params for split in self.evaluation.tested]
        return bool(plain) and all(params | plain == params for params in winners)

    @property
    def detectable_gain(self) -> float:
        """The true gain that these rows would show four times in five."""
        # A winner that is plain BCE differs from it by nothing, which says nothing about the noise.
        arm = "ks_default" if self.chose_plain_bce else "ks_tuned"
        folds = len(self.evaluation.tested)
        law = student(folds - 1) if folds > 1 else norm
        return float(law.ppf([0.975, 0.8]).sum() * self.comparisons[arm, self.baseline]["ks"].standard_error)

    @property
    def rows_to_settle(self) -> int:
        """Held-out rows that would move the interval off 0 or off the worthwhile gain, if the estimate stood."""
        delta, min_gain = self.delta_ks, self.evaluation.settings["min_gain"]
        room = max(delta.estimate, min_gain - delta.estimate, 1e-4)
        rows = sum(split["held_out"] for split in self.evaluation.manifest["splits"])
        return int(float(f"{rows * max(1.2, ((delta.high - delta.low) / 2 / room) ** 2):.2g}"))

    def mean(self, arm: str, metric: str) -> float:
        """Over the splits that have held-out rows."""
        return float(
            np.mean([self.evaluation.final(arm, split).metrics[metric] for split in self.evaluation.tested])
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        evaluation = self.evaluation
        first = evaluation.final("bce", evaluation.tested[0]).metrics
        held_out = [name.removeprefix("heldout_") for name in first if name.startswith("heldout_")]
        return {
            "format_version": FORMAT_VERSION,
            "name": evaluation.settings["name"],
            "verdict": self.verdict,
            "baseline": self.baseline,
            "delta_ks": self.delta_ks._asdict(),
            "detectable_gain": self.detectable_gain,
            "recommended": self.recommended,
            "best_params": evaluation.final("ks_tuned").params,
            "control_params": evaluation.final("bce_tuned").params,
            "arms": {
                arm: {name: self.mean(arm, f"heldout_{name}") for name in held_out} for arm in evaluation.arms
            },
            "comparisons": {
                f"{proxy} - {base}": {name: interval._asdict() for name, interval in intervals.items()}
                for (proxy, base), intervals in self.comparisons.items()
            },
            "evaluations": len(evaluation.looks),
            "fingerprint": evaluation.manifest["data"]["fingerprint"],
            "splits": evaluation.manifest["splits"],
            "settings": evaluation.settings,
            "versions": evaluation.manifest["versions"],
        }
