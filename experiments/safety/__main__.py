"""Are the probabilities true, and do the red flags catch what they should? A rerun resumes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from workbench import KSFocusedClassifier, simulate_portfolio
from workbench.execution.executors import InProcess
from workbench.experiment.conclusion import conclude
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.experiment.workspace import Workspace
from workbench.store.ledger import Ledger

from ..common import NOT_FEATURES, PUBLIC_SETS, Rows, cut_down, parser, public_workspace, publish, run_steps
from . import error_rates

SEEDS = {3000: 20, 30_000: 4}
PLANTED_SEEDS, PLANTED_ROWS = 5, 6000
QUICK = {"trials": 2, "holdout": 0.25}
IN_TIME = {"trials": 2, "time": "vintage"}


def true_slope(probability: np.ndarray, true_pd: np.ndarray) -> float:
    """The slope of a logistic regression of the true probabilities on the predicted log-odds."""
    design, line = np.column_stack([np.ones(len(true_pd)), logit(probability)]), np.array([0.0, 1.0])
    for _ in range(10):
        fitted = expit(design @ line)
        line += np.linalg.solve(design.T * fitted * (1 - fitted) @ design, design.T @ (true_pd - fitted))
    return float(line[1])


def slopes(rows: int, leaves: int, seed: int) -> Rows:
    loans = simulate_portfolio(rows, seed=seed).drop(columns=NOT_FEATURES)
    fresh = simulate_portfolio(8000, seed=999)
    features, unseen = loans.drop(columns="bad"), fresh[loans.columns.drop("bad")]
    predictions = {}
    for path, options in (("run", {}), ("run with refit", {"refit": True})):
        workspace = prepare(loans, target="bad", seed=seed, boosting={"num_leaves": leaves}, **options)
        workspace, ledger = cut_down(workspace, ["bce"], shipping=True), Ledger()
        model = ledger.model(evaluate(workspace, ledger).final("bce"))
        predictions[path] = model.predict_pd(unseen, force=True)
    estimator = KSFocusedClassifier(num_leaves=leaves, random_state=seed).fit(features, loans.bad)
    predictions["estimator"] = estimator.predict_proba(unseen)[:, 1]
    return [
        {
            "Rows": rows,
            "Leaves": leaves,
            "path": path,
            "slope": true_slope(np.asarray(own), fresh.true_pd.to_numpy(float)),
        }
        for path, own in predictions.items()
    ]


def _late(loans: pd.DataFrame) -> pd.Series:
    return loans.vintage >= loans.vintage.sort_values().iloc[int(0.75 * len(loans))]


def _more_bad_later(loans: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return loans.assign(
        bad=np.where(
            _late(loans), rng.random(len(loans)) < expit(logit(loans.true_pd) + 0.9), loans.bad
        ).astype(int)
    )


Plant = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]
# The fault → the flag that it should raise, the run's settings, and how it is planted.
FAULTS: dict[str, tuple[str, dict[str, Any], Plant]] = {
    "A payment made after the outcome": (
        "leak",
        QUICK,
        lambda loans, rng: loans.assign(paid=rng.lognormal(5 - 1.1 * loans.bad, 0.5)),
    ),
    "The date, as a spreadsheet's day number": (
        "time_proxy",
        IN_TIME,
        lambda loans, rng: loans.assign(
            day=(loans.vintage - pd.Timestamp("1899-12-30")).dt.days + rng.integers(28, size=len(loans))
        ),
    ),
    "A feature that moves later": (
        "shift",
        IN_TIME,
        lambda loans, rng: loans.assign(x1=loans.x1 + 1.0 * _late(loans)),
    ),
    "A bad rate that rises later": ("bad_rate", IN_TIME, _more_bad_later),
    "The same, as probabilities that are off": ("calibration", IN_TIME, _more_bad_later),
    "Large trees, never stopped": (
        "overfit",
        QUICK | {"boosting": {"num_leaves": 64, "max_rounds": 150, "patience": 0, "min_data_in_leaf": 5}},
        lambda loans, rng: loans,
    ),
    "An incumbent that knows the truth": (
        "incumbent",
        QUICK | {"incumbent": "score"},
        lambda loans, rng: loans.assign(score=-loans.true_pd),
    ),
}


def flag_kinds(workspace: Workspace) -> list[str]:
    ledger = Ledger()
    evaluate(workspace, ledger)
    return list(dict.fromkeys(flag["kind"] for flag in conclude(ledger, InProcess(workspace))["flags"]))


def planted(fault: str, seed: int) -> Rows:
    kind, settings, plant = FAULTS[fault]
    loans = plant(simulate_portfolio(PLANTED_ROWS, seed=seed), np.random.default_rng([seed, 1]))
    loans = loans.drop(columns=[name for name in NOT_FEATURES if name != settings.get("time")])
    return [
        {
            "Planted": fault,
            "Flag": kind,
            "caught": kind in flag_kinds(prepare(loans, target="bad", seed=seed, **settings)),
        }
    ]


def public(data: Path, name: str) -> Rows:
    return [{"Set": name, "Flags": ", ".join(flag_kinds(public_workspace(name, data, trials=2))) or "none"}]


CLAIMS = {
    "A healthy model gets any red flag, “worsened” or “moved”": "any",
    "Groups drawn by lot get a fairness flag": "fairness",
    "The ranking “holds”, when KS has lost a third": "weaker holds",
    "The PDs “hold”, when they are a third too high": "too high holds",
    "The PDs “hold”, when they are a third too low": "too low holds",
    "`recalibrate` goes on, when the ranking is lost": "lost recalibrates",
}
FINDINGS = {
    "KS has lost a third": "weaker caught",
    "The PDs are a third too high": "too high caught",
    "The PDs are a third too low": "too low caught",
    "A main feature has shifted": "shift caught",
    "A group is approved 0.65 times as often": "ratio caught",
    "Half of the file is training loans": "training caught",
    "A healthy model is cleared on both counts": "holds",
}


def rates(draws: pd.DataFrame, titles: dict[str, str], by: str, worst: bool = False) -> pd.DataFrame:
    """A row for each title, and a column for each value of `by`. With `worst`, the highest table's rate follows."""
    rows = []
    for title, column in titles.items():
        row = {"How often": title}
        for value, part in draws.dropna(subset=column).groupby(by, sort=False):
            cell, highest = f"{part[column].mean():.1%}", part.groupby("table")[column].mean().max()
            row[f"{value:,} loans" if by == "size" else value] = cell + (f" ({highest:.1%})" if worst else "")
        rows.append(row)
    return pd.DataFrame(rows).fillna("–")


def on_error_rates(data: Path, work: Path) -> list[str | pd.DataFrame]:
    tables = error_rates.TABLES
    cases = [(table, seed) for table in tables for seed in range(error_rates.MODELS)]
    draws = run_steps(error_rates.backtests, cases, work / "backtests", data)
    cases = [(table, size) for table in tables for size in error_rates.RUN_SIZES]
    runs = run_steps(error_rates.runs, cases, work / "runs", data)
    bad_rates = ", ".join(
        f"{table} ({error_rates.real_table(data, table)[1].mean():.1%} bad)" for table in tables
    )
    small, large = error_rates.TRAINING_ROWS
    return [
        "## How often a back-test is wrong",
        f"The features are those of {bad_rates}. The rule for rare labels was set on pakdd2010, and no other "
        "on these tables. Outcomes are drawn from a booster's "
        f"probabilities, which are thus the truth. Each table has {error_rates.MODELS} models, trained with the "
        f"default splits on {small:,} or {large:,} loans to approve 70%. Each model is back-tested on "
        f"{error_rates.DRAWS} files of each size, drawn from the other loans, so a table has "
        f"{error_rates.MODELS * error_rates.DRAWS} draws a size. lc_2018 is too small for the largest. Every file has "
        "2 to 12 groups by lot, of any size, and one of them blank.",
        "The target is at most 5%. The worst table's rate is in brackets.",
        rates(draws, CLAIMS, "size", worst=True),
        "## What it finds",
        f"The shifted feature moves by {error_rates.SHIFT} standard deviations of its normal scores. The group that is "
        "approved less is a tenth of the loans, beside eleven others. The target is at least 80% at 3,000 loans.",
        rates(draws, FINDINGS, "size"),
        "At 3,000 loans, by table. What counts is the number of bad loans, so a low bad rate needs a larger file.",
        rates(draws.query("size == 3000"), FINDINGS, "table"),
        "## How often a run raises a flag by chance",
        f"Up to {error_rates.RUNS} experiments for each of those tables and each size of test file, on {small:,} "
        "loans of the same population. They have groups by lot, and a weaker score in use today.",
        rates(runs, {"Any red flag from the data": "any"}, "size", worst=True),
    ]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    work = args.work / "safety"
    cases = [
        (rows, leaves, seed) for rows, count in SEEDS.items() for leaves in (8, 40) for seed in range(count)
    ]
    calibration = run_steps(slopes, cases, work).groupby(["Rows", "Leaves", "path"]).slope
    caught = run_steps(planted, [(fault, seed) for fault in FAULTS for seed in range(PLANTED_SEEDS)], work)
    caught = caught.groupby(["Planted", "Flag"], sort=False).caught.agg(
        lambda own: f"{own.sum()} of {len(own)}"
    )
    publish(
        args.reports / "safety.md",
        "Probabilities and red flags",
        "python -m experiments.safety --data DIR",
        *on_error_rates(args.data, work),
        "## Calibration against the truth",
        "The slope of the simulator's true probabilities on the shipped model's log-odds, on fresh loans: the "
        f"mean over {' and '.join(map(str, SEEDS.values()))} seeds at the two sizes, ± one standard error. 1 is "
        "right. `run` is its `bce` arm, and the estimator has the KS loss at "
        "its default weights.",
        calibration.agg(lambda own: f"{own.mean():.3f} ± {own.sem():.3f}")
        .unstack()
        .reset_index()
        .astype(str),
        "## Faults planted in a run",
        f"Each fault is planted in {PLANTED_SEEDS} simulated portfolios of {PLANTED_ROWS:,} loans.",
        caught.rename("Caught").reset_index(),
        "## The public sets",
        "With two trials a study. None is known to hold a leak once its experiment file has dropped the outcomes.",
        run_steps(public, [(name,) for name in PUBLIC_SETS], work, args.data),
    )


if __name__ == "__main__":
    main()
