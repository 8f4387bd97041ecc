"""Does the verdict keep its promises? About half an hour on two cores; a rerun resumes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.decision.verdicts import verdict_of, what_would_settle
from workbench.evaluation.judges import judge_of
from workbench.evaluation.measuring import Measurer
from workbench.metrics.intervals import Interval

from ..common import Rows, keep_steps, mean_with_error, parser, publish, run_steps
from . import exact
from .replications import (
    BAD_RATE,
    CONTESTS,
    DESIGNS,
    FRESH,
    ROWS,
    TRIALS,
    Replication,
    replicate,
    whole_run,
    with_more_rows,
)

MIN_GAIN = judge_of("ks").usual_gain
WHOLE_RUNS, LARGER_RUNS = 20, 5


def on_real_features(samples: pd.DataFrame) -> Rows:
    """A row for each size. The error rates are those of the same intervals around a true gap of 0, or of `MIN_GAIN`."""
    rows = []
    for size, own in samples.groupby("size"):
        covered = ((own.low <= own.true) & (own.true <= own.high)).groupby([own.table, own.case]).mean()
        paired = own.dropna(subset="hard")
        rows.append(
            {
                "Rows": f"{size:,}",
                "Coverage": f"{covered.mean():.1%}",
                "Worst case": f"{covered.min():.1%} ({', '.join(covered.idxmin())})",
                "False better": f"{share_of(own, ['better'], 0):.1%}",
                "False no gain or worse": f"{share_of(own, ['no_gain', 'worse'], MIN_GAIN):.1%}",
                "Half-width": f"{(paired.high - paired.low).mean() / 2:.4f}",
                "With a hard step": f"{paired.hard.mean():.4f}",
            }
        )
    return rows


def share_of(samples: pd.DataFrame, verdicts: list[str], gap: float) -> float:
    """How often one of these verdicts is given, with each interval moved so that the truth is `gap`."""
    moved = samples[["estimate", "low", "high"]].add(gap - samples.true, axis=0)
    return pd.Series(
        [verdict_of(Interval(*ends, 0), MIN_GAIN) in verdicts for ends in moved.to_numpy()]
    ).mean()


def comparisons(replication: Replication, seed: int) -> Iterator[dict[str, Any]]:
    """Each arm against the first: the product's interval, beside the truth."""
    base, *others = replication.truth
    measurer, y = Measurer(replication.sample), replication.sample.y
    for arm in others:
        interval = measurer.difference(replication.scores[arm], replication.scores[base])
        yield {
            "case": replication.case,
            "arm": arm,
            "seed": seed,
            "true": replication.truth[arm] - replication.truth[base],
            "estimate": interval.estimate,
            "half": interval.half_width,
            "interval": interval,
            "tested": (len(y), int(y.sum())),
            "verdict": verdict_of(interval, MIN_GAIN),
        }


def accuracy(table: pd.DataFrame) -> Rows:
    def coverage(own: pd.DataFrame, truth: Any) -> str:
        return f"{((own.estimate - truth).abs() <= own.half).mean():.0%}"

    named = table.assign(arm=table.arm.where(table.case.isin(DESIGNS), "bce"))
    return [
        {
            "Design": case,
            "Arm": arm,
            "True ΔKS": f"{own.true.mean():+.4f}",
            "Bias": mean_with_error(own.estimate - own.true),
            "Half-width": f"{own.half.mean():.4f}",
            "Coverage": coverage(own, own.true),
            "Of the recipe's mean": coverage(own, own.true.mean()),
        }
        for (case, arm), own in named.groupby(["case", "arm"], sort=False)
    ]


def false_gains(table: pd.DataFrame) -> str:
    def called_better(losses: int) -> pd.Series:
        return own.interval.map(lambda interval: verdict_of(interval, MIN_GAIN, losses) == "better")

    own = table[table.case == "no gap"]
    one, four = called_better(1), called_better(4)
    return (
        "With no gap, five models each get one of five equally useful features, and four are judged against the "
        f"first. One is called better {one.mean():.1%} of the time, and any of the four, with the adjustment for "
        f"their number, {four.groupby(own.seed).any().mean():.1%}."
    )


def advice(table: pd.DataFrame, work: Path) -> pd.DataFrame:
    """Follow the advice of inconclusive runs, and compare the interval with the promised one."""
    tuned = table[table.arm == "ks_tuned"]
    crossed, followed = tuned[tuned.case == "cross-fitted"].set_index("seed"), []
    for row in tuned[(tuned.case == "holdout") & (tuned.verdict == "inconclusive")].itertuples():
        untested = tuple(
            whole - part for whole, part in zip(crossed.tested[row.seed], row.tested, strict=True)
        )
        given = what_would_settle(row.interval, MIN_GAIN, row.tested, untested)
        if given.action == "cross_fit":
            followed.append(("Cross-fit", row.half, given.half_width, crossed.half[row.seed]))
    unsettled = crossed[crossed.verdict == "inconclusive"]
    advised = {
        row.Index: what_would_settle(row.interval, MIN_GAIN, row.tested, (0, 0))
        for row in unsettled.itertuples()
    }
    cases = [(given.rows, seed) for seed, given in advised.items() if given.action == "more_rows"][
        :LARGER_RUNS
    ]
    for (_, seed), larger in zip(cases, keep_steps(with_more_rows, cases, work / "more-rows"), strict=True):
        (result,) = comparisons(larger, seed)
        followed.append(("Get more rows", crossed.half[seed], advised[seed].half_width, result["half"]))
    columns = ["Half-width before", "Promised", "After"]
    groups = pd.DataFrame(followed, columns=["Advice", *columns]).groupby("Advice")
    return groups.mean().map("{:.4f}".format).assign(Runs=groups.size().astype(str)).reset_index()


def recommendations(runs: pd.DataFrame) -> Rows:
    return [
        {
            "Bad rate": f"{rate:.0%}",
            "Shortfall": mean_with_error(own.shortfall),
            "Recommended": ", ".join(
                f"{arm} {count}" for arm, count in own.recommended.value_counts().items()
            ),
        }
        for rate, own in runs.groupby("bad_rate")
    ]


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--samples", type=int, default=400, help="of each size, on real features")
    arguments.add_argument("--replications", type=int, default=100, help="of each simulated design")
    args = arguments.parse_args()
    work = args.work / "verdict-proof"
    tables = [(table,) for table in (*exact.FIXED_ON, *exact.UNTOUCHED)]
    samples = run_steps(exact.samples, tables, work / "exact", args.data, args.samples)
    cases = [(case, seed) for seed in range(args.replications) for case in (*DESIGNS, *CONTESTS)]
    replications = zip(keep_steps(replicate, cases, work), cases, strict=True)
    table = pd.DataFrame(row for one, (_, seed) in replications for row in comparisons(one, seed))
    runs = run_steps(
        whole_run, [(rate, seed) for seed in range(WHOLE_RUNS) for rate in (0.02, 0.1, 0.3)], work
    )
    publish(
        args.reports / "verdict_proof.md",
        "Can the verdict be trusted?",
        "python -m experiments.verdict_proof --data DIR",
        "## On real features, with an exact truth",
        "A booster is fitted to a public table, and its probabilities are taken for the truth. The product trains "
        f"its models on up to {exact.TRAINING_ROWS:,} rows with outcomes drawn from that truth, and each model's true "
        f"KS follows from the probabilities. The cases are {samples.case.nunique()} scores against BCE: "
        f"{'; '.join(samples.case.unique())}. Each is tested on {args.samples} fresh samples of each size, drawn with "
        "replacement.",
        "Coverage is of the 95% interval, as the mean over cases. A false better is counted with each interval moved "
        f"so that the true gap is 0, and a false no gain or worse with the gap at {MIN_GAIN}. A hard step counts each "
        f"row wholly on one side of the same cut-off; the two widths are from the first {exact.HARD_SAMPLES} samples.",
        f"These tables were run once, after the method was fixed: {', '.join(exact.UNTOUCHED)}.",
        pd.DataFrame(on_real_features(samples[samples.table.isin(exact.UNTOUCHED)])),
        f"The method was fixed on these: {', '.join(exact.FIXED_ON)}.",
        pd.DataFrame(on_real_features(samples[samples.table.isin(exact.FIXED_ON)])),
        "## Groups, weights, time and tuning",
        f"Each design is {args.replications} simulated portfolios of {ROWS:,} loans, {BAD_RATE:.0%} bad unless it "
        f"says otherwise, trained by the product with {TRIALS} trials a study. A model's true KS comes from "
        f"about {FRESH:,} fresh loans and their true probabilities. Coverage is of the tested models' true ΔKS "
        "against bce, and is itself uncertain by about 2 points. The recipe's mean is that ΔKS averaged over all the "
        "portfolios. ± is one standard error. In the last designs, the sides are BCE with different features.",
        pd.DataFrame(accuracy(table)),
        false_gains(table),
        "## The recommendation",
        f"The true KS of the better BCE arm minus that of the recommended arm, over {WHOLE_RUNS} whole runs at "
        "each bad rate.",
        pd.DataFrame(recommendations(runs)),
        "## What would settle it",
        "Inconclusive runs from above, run again as they advised. The promise for cross-fitting was set "
        "from these runs.",
        advice(table, work),
    )


if __name__ == "__main__":
    main()
