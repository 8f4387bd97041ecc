"""How often the verdict is wrong, on simulated portfolios where the truth is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from workbench import KSFocusedLoss, ks_statistic, simulate_portfolio
from workbench.metrics.intervals import Scored, bootstrap, percentile_interval
from workbench.pipeline.prepare import prepare
from workbench.report.verdict import Findings, decide
from workbench.store.ledger import Ledger

from .common import NOT_FEATURES, evaluate, parser, publish, run_steps, without_shipping

ROWS, TRUTH_ROWS, BAD_RATE, MIN_GAIN = 3000, 30_000, 0.15, 0.005
STUDY = {"target": "bad", "trials": 6, "inner_folds": 2, "boosting": {"learning_rate": 0.25, "patience": 10}}
GAPS, SIZES = (0.0, 0.01, 0.02), (1000, 4000, 16_000)
SHARED_NOISE, OWN_NOISE = 0.4, 0.15


@dataclass(frozen=True)
class Placebo(KSFocusedLoss):
    """BCE with each row's weight jittered by up to 5%. Each `draw` grows other trees, and none better ones."""

    ks_weight: float = 0.0
    var_weight: float = 0.0
    focus_weight: float = 0.0
    draw: float = 0.5

    ranges: ClassVar[Mapping[str, Any]] = {"draw": (0.0, 1.0)}
    plain_bce: ClassVar[Mapping[str, float]] = {}

    def boosting_terms(self, y, margin, w):
        return super().boosting_terms(y, margin, jitter(self.draw, len(y)))


@lru_cache(8)
def jitter(draw: float, rows: int) -> np.ndarray:
    return np.random.default_rng(int(draw * 2**31)).uniform(0.95, 1.05, rows).astype(np.float32)


@cache
def population(repeat_share: float) -> pd.DataFrame:
    return simulate_portfolio(TRUTH_ROWS, bad_rate=BAD_RATE, repeat_share=repeat_share, seed=10**6)


def true_ks(score: np.ndarray, true_pd: np.ndarray) -> float:
    """Each row counts as bad by its true probability, which removes the noise of drawn labels."""
    return ks_statistic(np.repeat([1, 0], len(score)), np.tile(score, 2), np.r_[true_pd, 1 - true_pd])


def replication(case: str, seed: int) -> list[dict[str, Any]]:
    grouped, real = case == "grouped", case in ("rows", "grouped")
    loans = simulate_portfolio(ROWS, bad_rate=BAD_RATE, repeat_share=0.5 * grouped, seed=seed)
    settings = STUDY | {"seed": seed, "drop": NOT_FEATURES, "outer_folds": 5 if case == "nested" else None}
    settings |= {"group": "customer"} if grouped else {}
    workspace = without_shipping(prepare(loans, None if real else Placebo(), **settings))
    ledger = Ledger()
    evaluation = evaluate(workspace, ["bce", "ks_tuned"], ledger)
    findings = Findings.of(evaluation)
    row = {
        "case": case,
        "verdict": findings.verdict,
        "naive": findings.mean("ks_tuned", "val_ks") > findings.mean("bce", "val_ks"),
        "plain": findings.chose_plain_bce,
    } | findings.delta_ks._asdict()
    if case != "nested":
        fresh = population(0.5 * grouped)
        margins = [ledger.model(evaluation.final(arm)).predict_margin(fresh) for arm in ("ks_tuned", "bce")]
        row["truth"] = np.subtract(*(true_ks(margin, fresh.true_pd.to_numpy()) for margin in margins))
    return [row]


def rivals(loans: pd.DataFrame, noises: list[float], seed: int) -> list[np.ndarray]:
    """Scores that share most of their error, as two models of one data set do."""
    rng = np.random.default_rng([seed, 1])
    shared = logit(loans.true_pd.to_numpy()) + SHARED_NOISE * rng.standard_normal(len(loans))
    return [shared + noise * rng.standard_normal(len(loans)) for noise in noises]


@cache
def noises_for_gaps() -> list[float]:
    loans = simulate_portfolio(400_000, bad_rate=BAD_RATE, seed=10**6)

    def excess(noise: float, gap: float) -> float:
        better, worse = (
            true_ks(score, loans.true_pd.to_numpy()) for score in rivals(loans, [OWN_NOISE, noise], 0)
        )
        return better - worse - gap

    return [brentq(excess, OWN_NOISE, 1, (gap,), xtol=1e-3) if gap else OWN_NOISE for gap in GAPS]


def power_replication(seed: int) -> list[dict[str, Any]]:
    rows = []
    for size in SIZES:
        loans = simulate_portfolio(size, bad_rate=BAD_RATE, seed=seed)
        arms = [
            Scored(score, expit(score), 0) for score in rivals(loans, [OWN_NOISE, *noises_for_gaps()], seed)
        ]
        ks = bootstrap(loans.bad.to_numpy(bool), arms, None, None, seed)[:, :, 0]
        for place, gap in enumerate(GAPS, 1):
            verdict = decide(percentile_interval(ks[:, 0] - ks[:, place], size), MIN_GAIN)
            rows.append({"size": size, "gap": gap, "found": verdict == "better"})
    return rows


def share(flags: pd.Series) -> str:
    return f"{flags.mean():.1%} ({flags.sum()} of {len(flags)})"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--replications", type=int, default=200)
    args = arguments.parse_args()
    seeds = range(args.replications)
    cases = [(case, seed) for case in ("holdout", "nested", "rows", "grouped") for seed in seeds]
    runs = dict(list(run_steps(replication, cases, args.work / "proof").groupby("case")))
    power = run_steps(power_replication, [(seed,) for seed in seeds], args.work / "proof-power")

    nulls = [
        {
            "Outer split": case,
            "Verdict: better": share(runs[case].verdict == "better"),
            "The best trial beats the baseline": share(runs[case].naive),
            "Mean held-out ΔKS": f"{runs[case].estimate.mean():+.4f}",
        }
        for case in ("holdout", "nested")
    ]
    coverage = []
    for case in ("rows", "grouped", "holdout"):
        own = runs[case]
        covered = own.truth.between(own.low - 1e-9, own.high + 1e-9)
        coverage.append(
            {
                "Case": {
                    "rows": "KS loss",
                    "grouped": "KS loss, repeat customers, grouped",
                    "holdout": "placebo",
                }[case],
                "Covered": share(covered),
                "Covered, where the winner is not plain BCE": share(covered[~own.plain]),
                "Mean true ΔKS": f"{own.truth.mean():+.4f}",
            }
        )
    found = (
        power.pivot_table("found", "size", "gap").map("{:.1%}".format).rename(columns="True gap {:g}".format)
    )
    publish(
        args.reports / "verdict_proof.md",
        "How often the verdict is wrong",
        "python -m experiments.verdict_proof",
        f"Each replication simulates {ROWS:,} loans at a {BAD_RATE:.0%} bad rate and runs the product's own splits, "
        f"study ({STUDY['trials']} trials, {STUDY['inner_folds']} inner folds, fast boosting), intervals and verdict. "
        f"A model's true KS is taken on {TRUTH_ROWS:,} fresh loans with known probabilities.",
        "## False gains\n\nThe tuned loss is a placebo: BCE with row weights jittered by up to 5%, so that trials "
        "differ only by chance. The target is at most 5% `better`. The usual comparison is on validation KS.",
        pd.DataFrame(nulls),
        "## Coverage\n\nHow often the 95% holdout interval holds the two fitted models' true ΔKS. The target is 92%.",
        pd.DataFrame(coverage),
        "## Power\n\nThe share of `better` verdicts by held-out rows. No trained pair has a chosen gap, so these "
        f"scores are built: the true log-odds, a shared error (s.d. {SHARED_NOISE}), and an own error "
        f"(s.d. {OWN_NOISE}, more for the worse score until the gap is reached).",
        found.rename(index="{:,}".format).reset_index(names="Held-out rows"),
    )


if __name__ == "__main__":
    main()
