"""The held-out evidence behind the defaults, on seeds that the published study does not use."""

import time
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.store.ledger import Ledger

from .common import PUBLIC_SETS, evaluate, mean_with_error, parser, public_workspace, publish, run_steps

STOCK = {"num_leaves": 31, "learning_rate": 0.1, "lambda_l2": 0, "feature_fraction": 1, "max_bin": 255}
SHARED: dict[str, dict[str, Any]] = {
    "defaults": {},
    "LightGBM's stock trees": {"boosting": STOCK},
    "4 leaves": {"boosting": {"num_leaves": 4}},
    "16 leaves": {"boosting": {"num_leaves": 16}},
    "learning rate 0.04": {"boosting": {"learning_rate": 0.04}},
    "feature fraction 1": {"boosting": {"feature_fraction": 1}},
    "255 bins": {"boosting": {"max_bin": 255}},
    "stop on KS": {"metric": "ks"},
    "stop on smoothed KS": {"metric": "smoothed_ks"},
    "refit on all rows": {"refit": True},
    "3 inner folds": {"inner_folds": 3},
}
NARROW = {"ks_weight": [0.5, 2], "var_weight": [0.05, 0.3]}
BOTH = ("bce_tuned", "ks_tuned")
# Variant → its arms, its settings and the trial counts at which it is scored.
STUDIES: dict[str, tuple[tuple[str, ...], dict[str, Any], tuple[int, ...]]] = {
    "defaults": (BOTH, {}, (1, 10, 20, 40)),
    "no pruning": (BOTH, {"pruning": False}, (20,)),
    "select and stop on KS": (("ks_tuned",), {"metric": "ks"}, (20,)),
    "the authors' ranges": (("ks_tuned",), {"ranges": NARROW}, (20,)),
    "joint tuning": (("ks_tuned",), {"joint": True}, (20,)),
}


def shared_step(data: Path, variant: str, name: str, seed: int) -> list[dict[str, Any]]:
    workspace = public_workspace(name, data, seed=seed, **SHARED[variant])
    started = time.process_time()
    arms = evaluate(workspace, ["bce"]).select("arm")
    case = {"variant": variant, "set": name, "seconds": time.process_time() - started}
    return [case | {"fold": f"{seed}/{arm.split}"} | arm.metrics for arm in arms]


def study_step(data: Path, variant: str, name: str, arm: str) -> list[dict[str, Any]]:
    _, settings, budgets = STUDIES[variant]
    ledger, rows, started = Ledger(), [], time.process_time()
    for trials in budgets:  # Each budget extends the one before.
        workspace = public_workspace(name, data, seed=103, outer_folds=3, trials=trials, **settings)
        finals = evaluate(workspace, [arm], ledger).select("arm")
        title = f"{variant}, {trials} trial{'s' * (trials > 1)}"
        case = {"variant": title, "arm": arm, "set": name, "seconds": time.process_time() - started}
        rows += [case | {"fold": final.split} | final.metrics for final in finals]
    return rows


def against(results: pd.DataFrame, reference: str) -> pd.DataFrame:
    indexed = results.set_index(["variant", "set", "fold"])
    base, rows = indexed.loc[reference], []
    for variant in results.variant.unique():
        own = indexed.loc[variant]
        ks, auc = ((own[name] - base[name]).groupby("set").mean() for name in ("heldout_ks", "heldout_auc"))
        rows.append(
            {
                "Variant": variant,
                "KS": f"{own.heldout_ks.mean():.4f}",
                "ΔKS ± s.e.": mean_with_error(ks),
                "ΔAUC ± s.e.": mean_with_error(auc),
                "Log loss": f"{own.heldout_log_loss.mean():.4f}",
                "Time": f"{own.seconds.sum() / base.seconds.sum():.2f}×",
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [(variant, name, seed) for variant in SHARED for name in PUBLIC_SETS for seed in (101, 102)]
    shared = run_steps(shared_step, cases, args.work / "defaults-shared", args.data)
    pairs = [
        (variant, name, arm) for variant in STUDIES for name in PUBLIC_SETS for arm in STUDIES[variant][0]
    ]
    studies = run_steps(study_step, pairs, args.work / "defaults-studies", args.data)
    publish(
        args.reports / "defaults.md",
        "The evidence behind the defaults",
        "python -m experiments.defaults --data DIR",
        "Held-out means over the six public sets, with LightGBM. Each row changes one thing. "
        "Standard errors are across the sets, and time is CPU time relative to the defaults.",
        "## Shared settings\n\nThe `bce` arm on five outer folds, at seeds 101 and 102.",
        against(shared, "defaults"),
        "## The loss's study\n\n`ks_tuned` on three outer folds, at seed 103. One trial is the default weights.",
        against(studies[studies.arm == "ks_tuned"], "defaults, 20 trials"),
        "## The control's study\n\n`bce_tuned` on the same folds. One trial is the shared settings.",
        against(studies[studies.arm == "bce_tuned"], "defaults, 20 trials"),
    )


if __name__ == "__main__":
    main()
