"""Where the proxy helps or hurts, on simulated portfolios whose best possible KS is known."""

from typing import Any

import pandas as pd

from workbench import ks_statistic, simulate_portfolio
from workbench.config import ARMS
from workbench.pipeline.prepare import prepare

from .common import NOT_FEATURES, evaluate, mean_with_error, parser, publish, run_steps

TEST_ROWS, TRIALS, SEEDS = 30_000, 8, range(200, 206)
CENTRE = {"rows": 5000, "bad_rate": 0.1, "label_noise": 0.0}
# Case → the portfolio and the booster settings, where they differ from the centre.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "centre": ({}, {}),
    "1,000 rows": ({"rows": 1000}, {}),
    "25,000 rows": ({"rows": 25_000}, {}),
    "2% bad": ({"bad_rate": 0.02}, {}),
    "30% bad": ({"bad_rate": 0.3}, {}),
    "20% of labels redrawn": ({"label_noise": 0.2}, {}),
    "40% of labels redrawn": ({"label_noise": 0.4}, {}),
    "stumps, at most 100": ({}, {"num_leaves": 2, "max_rounds": 100}),
    "64 leaves": ({}, {"num_leaves": 64}),
    "64 leaves, 300 rounds, no stopping": (
        {},
        {"num_leaves": 64, "max_rounds": 300, "patience": 0, "lambda_l2": 0},
    ),
}


def step(case: str, seed: int) -> list[dict[str, Any]]:
    portfolio, boosting = CENTRE | CASES[case][0], CASES[case][1]
    loans = simulate_portfolio(**portfolio, seed=seed)
    fresh = simulate_portfolio(**portfolio | {"rows": TEST_ROWS}, seed=seed + 1000)
    # The control keeps the case's tree size, which is what the case is about.
    size = {"num_leaves": boosting["num_leaves"]} if boosting else {}
    settings = {
        "trials": TRIALS,
        "inner_folds": 3,
        "seed": seed,
        "boosting": boosting,
        "control_ranges": size,
    }
    evaluation = evaluate(prepare(loans, target="bad", drop=NOT_FEATURES, test=fresh, **settings))
    scores = {arm: evaluation.final(arm).metrics["heldout_ks"] for arm in ARMS}
    return [{"case": case, "best": ks_statistic(fresh.bad, fresh.true_pd)} | scores]


def main() -> None:
    args = parser(__doc__).parse_args()
    results = run_steps(
        step, [(case, seed) for case in CASES for seed in SEEDS], args.work / "where-it-helps"
    )
    table = [
        {"Case": case, "Best possible KS": f"{own.best.mean():.3f}", "bce": f"{own.bce.mean():.3f}"}
        | {
            f"{arm} − bce": mean_with_error(own[arm] - own.bce)
            for arm in ("ks_default", "ks_tuned", "bce_tuned")
        }
        for case, own in results.groupby("case", sort=False)
    ]
    publish(
        args.reports / "where_it_helps.md",
        "Where the proxy helps or hurts",
        "python -m experiments.where_it_helps",
        f"KS on {TEST_ROWS:,} fresh simulated loans: the mean ± its standard error over {len(SEEDS)} portfolios. "
        f"The centre has {CENTRE['rows']:,} rows, a {CENTRE['bad_rate']:.0%} bad rate, clean labels and the default "
        f"trees; the other cases change what they name. LightGBM, {TRIALS} trials, three inner folds. "
        "The best possible KS is that of the true probabilities.",
        pd.DataFrame(table),
    )


if __name__ == "__main__":
    main()
