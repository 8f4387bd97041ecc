"""hscredit's losses on their own aims, the KS loss under hard conditions, and a table on which a proxy wins.

It needs the benchmark extra, and about half an hour on two cores. A rerun resumes.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from workbench.config.settings import PACKAGED
from workbench.decision.verdicts import pooled, verdict_of
from workbench.evaluation.judges import judge_of
from workbench.experiment.prepare import prepare
from workbench.experiment.workspace import Workspace
from workbench.losses.identity import trains_as_bce
from workbench.metrics.intervals import Interval
from workbench.report.cells import difference

from .common import (
    CHOSEN_ON,
    PUBLIC_SETS,
    Rows,
    as_frame,
    contest_of,
    parser,
    public_set,
    public_workspace,
    publish,
    run_steps,
)

TRIALS, MOST_ROWS, HELD_OUT = 8, 20_000, 0.3
PRICES = {"loss_on_bad": 5.0, "margin_on_good": 1.0}
# Each loss's stated aim as a judge, the arguments that point it at that aim, and what is searched.
HSCREDIT: dict[str, tuple[str, dict[str, float], dict[str, Any]]] = {
    "KSFocusedLoss": (
        "ks",
        {},
        {"ks_weight": (0, 3), "focus_weight": (0, 5), "bandwidth": (0.02, 0.5, "log")},
    ),
    "FocalLoss": ("auc", {}, {"alpha": (0.1, 0.9), "gamma": (0, 4)}),
    "AsymmetricFocalLoss": ("auc", {}, {"alpha": (0.1, 0.9), "gamma_pos": (0, 4), "gamma_neg": (0, 4)}),
    "BalancedFocalLoss": ("auc", {}, {"gamma": (0, 4), "label_smoothing": (0, 0.1)}),
    "WeightedBCELoss": ("auc", {}, {"pos_weight": (1, 10, "log")}),
    "OrdinalRankLoss": ("auc", {}, {"rank_weight": (0.1, 10, "log"), "temperature": (0.05, 1, "log")}),
    "RankingAUCProxyLoss": ("auc", {}, {"rank_weight": (0.1, 10, "log"), "margin": (0.05, 0.5)}),
    "LiftFocusedLoss": ("capture@0.1", {}, {"penalty_factor": (1, 6), "positive_class_boost": (1, 3)}),
    "TopKBadCaptureLoss": (
        "capture@0.1",
        {"top_ratio": 0.1},
        {"miss_penalty": (1, 8), "temperature": (0.02, 0.3, "log"), "bce_weight": (0.1, 3, "log")},
    ),
    "BadDebtLoss": ("bad_rate@0.7", {"target_approval_rate": 0.7}, {"bad_debt_weight": 1.0}),
    "ApprovalRateLoss": ("bad_rate@0.7", {}, {"target_bad_debt_rate": 0.05}),
    "CostSensitiveLoss": ("profit", {}, {"fn_cost": (1, 10, "log")}),
    "ProfitMaxLoss": ("profit", {"bad_debt_loss": 5.0}, {"bad_debt_loss": (1, 10, "log")}),
    "ExpectedProfitLoss": (
        "profit",
        {"revenue": 1.0, "default_cost": 5.0, "cutoff": 1 / 6},
        {"temperature": (0.02, 0.3, "log"), "bce_weight": (0.1, 3, "log")},
    ),
}
CONDITIONS = ("As they are", "10% of the labels flipped", "1% bad", "800 rows")
WINNING_ROWS = 12_000


def result_of(workspace: Workspace) -> dict[str, Any]:
    contest, tuned = contest_of(workspace), workspace.arms[-1]
    return {
        "gain": contest.lead(tuned.name, "bce"),
        "ks": contest.differences(tuned.name, "bce")["ks"],
        "least": workspace.experiment.least_gain,
        "is bce": tuned.space.is_fixed and trains_as_bce(tuned.loss),
    }


def of_hscredit(data: Path, name: str, table: str) -> Rows:
    from hscredit.core.models import losses

    (judge, arguments, ranges), (file, source) = HSCREDIT[name], public_set(table, data)
    if not source.startswith(PACKAGED) and len(frame := pd.read_csv(source, dtype=str)) > MOST_ROWS:
        source = frame.sample(MOST_ROWS, random_state=0).sort_index()
    settings = {"judge": judge, "ranges": ranges, "trials": TRIALS, "holdout": HELD_OUT}
    settings |= PRICES if judge == "profit" else {}
    workspace = prepare(file, data=source, loss=getattr(losses, name)(**arguments), **settings)
    return [{"Loss": name, "Aim": judge, "table": table} | result_of(workspace)]


def under(data: Path, condition: str, table: str) -> Rows:
    """Only the training rows are changed. The test rows stay as they are."""
    dataset, rng = public_workspace(table, data).dataset, np.random.default_rng(0)
    features, settings = as_frame(dataset)
    loans = features.assign(bad=dataset.y).sample(min(MOST_ROWS, len(features)), random_state=0)
    test, training = loans[: int(HELD_OUT * len(loans))], loans[int(HELD_OUT * len(loans)) :]
    if condition == CONDITIONS[1]:
        training = training.assign(bad=training.bad ^ (rng.random(len(training)) < 0.1))
    elif condition == CONDITIONS[2]:
        kept = max(12, int((~training.bad).sum() / 99))
        training = training[~training.bad | (training.bad.cumsum() <= kept)]
    elif condition == CONDITIONS[3]:
        training = training[:800]
    workspace = prepare(training, test=test, **settings, keep=list(features), trials=TRIALS)
    return [{"Training rows": condition, "Aim": "ks", "table": table} | result_of(workspace)]


def winning_table(rows: int = WINNING_ROWS, seed: int = 0) -> pd.DataFrame:
    """`x` raises the risk of the safe and the risky loans, and lowers that of the borderline ones."""
    rng = np.random.default_rng(seed)
    grade, x = rng.choice([-3, 0, 3], rows, p=[0.4, 0.2, 0.4]), rng.normal(size=rows)
    return pd.DataFrame(
        {"grade": grade, "x": x, "bad": rng.random(rows) < expit(grade + np.where(grade, x, -x))}
    )


def winning(loss: str, leaves: int) -> Rows:
    result = result_of(prepare(winning_table(), target="bad", loss=loss, boosting={"num_leaves": leaves}))
    verdict = verdict_of(result["gain"], result["least"])
    return [{"Loss": loss, "Leaves": leaves, "ΔKS": str(difference(result["gain"])), "Verdict": verdict}]


def pooled_by(results: pd.DataFrame, column: str) -> pd.DataFrame:
    def over_sets(intervals: pd.Series) -> Interval:
        return pooled(intervals.tolist(), intervals.index.tolist())

    rows = []
    for name, own in results.set_index("table").groupby(column, sort=False):
        # Allowing for the number of rows in the table, as one experiment with that many losses would.
        verdict = verdict_of(gain := over_sets(own.gain), own.least.mean(), results[column].nunique())
        verdicts = Counter(map(verdict_of, own.gain, own.least))
        row = {
            column: name,
            "Aim": judge_of(own.Aim.iloc[0]).title,
            "Gain on its aim": str(difference(gain)),
            "Verdict": verdict,
            "ΔKS": str(difference(over_sets(own.ks))),
            "On single sets": ", ".join(f"{count} {one}" for one, count in verdicts.most_common()),
        }
        rows.append(row | ({"Verdict": "it is BCE", "On single sets": "–"} if own["is bce"].all() else {}))
    return pd.DataFrame(rows)


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    work = args.work / "losses"
    wins = run_steps(winning, [(loss, leaves) for leaves in (2, 8) for loss in ("smooth_ks", "ks")], work)
    theirs = run_steps(
        of_hscredit, [(name, table) for table in PUBLIC_SETS for name in HSCREDIT], work, args.data
    )
    hard = run_steps(
        under, [(condition, table) for table in CHOSEN_ON for condition in CONDITIONS], work, args.data
    )
    publish(
        args.reports / "losses.md",
        "Does any loss beat BCE on its own aim?",
        "python -m experiments.losses --data DIR",
        "## hscredit's losses",
        f"Each of hscredit 0.1.2's losses is tuned with {TRIALS} trials on LightGBM, and tested against BCE on "
        f"{HELD_OUT:.0%} of each of the {len(PUBLIC_SETS)} public sets. A set is cut to {MOST_ROWS:,} rows by lot. "
        "Both sides stop on the loss's aim, or on AUC where that is KS. A loss for rare bad loans is judged "
        f"on AUC. For profit, a bad loan loses {PRICES['loss_on_bad']:g} and a good one earns "
        f"{PRICES['margin_on_good']:g}. The ranges are in the script. Gains are pooled over the sets, with 95% "
        "intervals, and higher is better. A pooled `better` allows for the number of losses; one on a single set does "
        "not, and comes by chance once in forty. AmountWeightedLoss and ExpectedValueLoss need a value for each row, "
        "and are refused.",
        pooled_by(theirs, "Loss"),
        "## The KS loss where data is poor",
        f"The same budget on {', '.join(CHOSEN_ON)}. Only the training rows are changed. With 1% bad, at least 12 bad "
        "loans are kept.",
        pooled_by(hard, "Training rows").drop(columns=["Aim", "Gain on its aim"]),
        "## A table on which a proxy wins",
        f"It is made up, with {WINNING_ROWS:,} loans in three grades. One feature raises the risk of the safe and the "
        "risky grades, and lowers that of the borderline one. Trees of two leaves must give it one effect for all. BCE "
        "settles on next to none, while a loss that looks at the cut-off takes the borderline loans' side. Trees of "
        "eight leaves can learn both effects. The other settings are the defaults.",
        wins,
    )


if __name__ == "__main__":
    main()
