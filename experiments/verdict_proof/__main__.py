"""Does the verdict keep its promises? About an hour on two cores; a rerun resumes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.config.settings import Experiment
from workbench.decision.comparisons import Judge
from workbench.decision.verdicts import verdict_of, what_would_settle
from workbench.metrics.intervals import Interval

from ..common import (
    RELEASED,
    SMALL_SETS,
    Rows,
    keep_steps,
    mean_with_error,
    parser,
    publish,
    released_source,
    run_steps,
)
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
from .widths import half_widths

MIN_GAIN = Experiment.model_fields["min_gain"].default
TUNED_ON = 100
"""The estimator's constants were chosen on the seeds below this."""
WHOLE_RUNS, LARGER_RUNS = 30, 8


def comparisons(replication: Replication, seed: int) -> Iterator[dict[str, Any]]:
    """Each arm against the first: the product's interval, beside the truth."""
    base, *others = replication.truth
    judge, y = Judge(replication.rows, replication.scores), replication.rows.y
    for arm in others:
        interval = judge.ks_difference(*(judge.rank(replication.scores[one].order) for one in (arm, base)))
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


def marked(text: str, met: bool) -> str:
    return text if met else f"{text}, missed"


def coverage(own: pd.DataFrame, truth: Any) -> str:
    share = ((own.estimate - truth).abs() <= own.half).mean()
    return marked(f"{share:.1%}", 0.92 <= share <= 0.98)


def accuracy(groups: Iterable[tuple[Any, pd.DataFrame]]) -> pd.DataFrame:
    rows = []
    for labels, own in groups:
        error, later = own.estimate - own.true, own[own.seed >= TUNED_ON]
        rows.append(
            {
                "Case": ", ".join(labels),
                "True ΔKS": f"{own.true.mean():+.4f}",
                "Bias": marked(
                    mean_with_error(error), abs(error.mean()) <= max(0.002, abs(own.true.mean()) / 5)
                ),
                "Half-width": f"{own.half.mean():.4f}",
                "Coverage": coverage(own, own.true),
                "On untouched seeds": coverage(later, later.true) if len(later) else "–",
                "Of the recipe's mean": coverage(own, own.true.mean())
                if "cross-fitted" in labels[0] or labels[0] in CONTESTS
                else "–",
            }
        )
    return pd.DataFrame(rows)


def error_rates(table: pd.DataFrame) -> Rows:
    # Each is a title, a case, the target's true gap, the losses judged together, and the verdicts that count.
    measures = [
        ("False gain, one loss", "no gap", 0.0, 1, ["better"]),
        ("False gain, any of four", "no gap", 0.0, 4, ["better"]),
        ("False verdict of no gain, or worse", "small gap", 0.005, 1, ["no_gain", "worse"]),
        *((f"Power, {case}", case, 0.02, 1, ["better"]) for case in CONTESTS if case.startswith("large gap")),
    ]
    rows = []
    for title, case, gap, losses, counted in measures:
        own, power = table[table.case == case], title.startswith("Power")
        # With no gap the sides are alike by design, and their mean difference is only noise.
        excess = own.true.mean() - gap if gap else 0.0
        measured, at_gap = (share_of(own, counted, losses, less) for less in (0.0, excess))
        rows.append(
            {
                "Measure": title,
                "True ΔKS": f"{own.true.mean():+.4f}",
                "Rate": f"{measured:.1%}",
                "At the target's gap": marked(f"{at_gap:.1%}", at_gap >= 0.6 if power else at_gap <= 0.05),
                "Target": f"{'≥ 60%' if power else '≤ 5%'} at {gap:g}",
            }
        )
    return rows


def share_of(own: pd.DataFrame, verdicts: list[str], losses: int, less: float) -> float:
    """How often one of these verdicts is given, with every interval moved down by `less`."""
    moved = (Interval(i.estimate - less, i.low - less, i.high - less, i.standard_error) for i in own.interval)
    hits = pd.Series([verdict_of(interval, MIN_GAIN, losses) in verdicts for interval in moved], own.index)
    return (hits.groupby(own.seed).any() if losses > 1 else hits).mean()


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
            "Shortfall": marked(mean_with_error(own.shortfall), own.shortfall.mean() <= 0.003),
            "Recommended": ", ".join(
                f"{arm} {count}" for arm, count in own.recommended.value_counts().items()
            ),
        }
        for rate, own in runs.groupby("bad_rate")
    ]


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--replications", type=int, default=200)
    args = arguments.parse_args()
    work = args.work / "verdict-proof"
    cases = [(case, seed) for seed in range(args.replications) for case in (*DESIGNS, *CONTESTS)]
    replications = zip(keep_steps(replicate, cases, work), cases, strict=True)
    table = pd.DataFrame(row for one, (_, seed) in replications for row in comparisons(one, seed))
    runs = run_steps(
        whole_run, [(rate, seed) for seed in range(WHOLE_RUNS) for rate in (0.02, 0.1, 0.3)], work
    )
    widths = run_steps(
        half_widths, [(name,) for name in SMALL_SETS], work / "widths", args.data, released_source(args.work)
    )
    ratios = widths.ours / widths.released
    publish(
        args.reports / "verdict_proof.md",
        "Can the verdict be trusted?",
        "python -m experiments.verdict_proof --data DIR",
        "## Width",
        "Half-width of the 95% interval for `ks_default` − `bce` at default settings, beside that of commit "
        f"{RELEASED}, which tests one holdout with a bootstrap. The median ratio is "
        f"{marked(f'{ratios.median():.3f}', ratios.median() <= 1 / 3)}; the target is a third or less.",
        pd.DataFrame(
            {
                "Set": widths.set,
                "Half-width": widths.ours.map("{:.4f}".format),
                RELEASED: widths.released.map("{:.4f}".format),
                "Ratio": ratios.map("{:.2f}".format),
            }
        ),
        "## Coverage and bias",
        f"Each case is {args.replications} simulated portfolios of {ROWS:,} loans, {BAD_RATE:.0%} bad unless it "
        f"says otherwise, trained by the product with {TRIALS} trials a study. A model's true KS comes from "
        f"about {FRESH:,} fresh loans and their true probabilities. Coverage is of the tested models' true ΔKS; "
        "the recipe's mean is that ΔKS averaged over all the portfolios. The targets are a coverage of 92% to "
        "98%, and a bias within 0.002 or a fifth of the true gap. ± is one standard error. The estimator's "
        f"constants were chosen on the first {TUNED_ON} seeds, so the rest are also shown apart.",
        accuracy(table[table.case.isin(DESIGNS)].groupby(["case", "arm"], sort=False)),
        "In the cases below the sides are given different features, which makes a true gap between trained "
        "models. They are cross-fitted. The tuned KS loss is one side of the small gap and of the tuned large "
        "gaps, and all other sides are BCE. Tuned in full, it has the default number of trials.",
        accuracy(table[table.case.isin(CONTESTS)].groupby(["case"], sort=False)),
        "## Wrong verdicts, and power",
        "With no gap, five models each get one of five equally useful features, and four are judged against the "
        "first. The other cases' true gaps are not exactly the targets', so each rate is judged with the intervals "
        "moved by the difference.",
        pd.DataFrame(error_rates(table)),
        "## The recommendation",
        f"The true KS of the better BCE arm minus that of the recommended arm, over {WHOLE_RUNS} whole runs at "
        "each bad rate. The target is 0.003 or less.",
        pd.DataFrame(recommendations(runs)),
        "## What would settle it",
        "Inconclusive runs from above, run again as they advised.",
        advice(table, work),
    )


if __name__ == "__main__":
    main()
