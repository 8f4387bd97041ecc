"""Do the other judges, and repeats, keep the verdict's promises? About 45 minutes on two cores; a rerun resumes."""

from pathlib import Path

import pandas as pd

from workbench.decision.verdicts import ADVISED_REPEATS, verdict_of
from workbench.report.cells import difference

from ..common import PUBLIC_SETS, Rows, contest_of, parser, public_workspace, publish, run_steps
from ..verdict_proof.exact import UNTOUCHED
from . import truth

TABLES = ("gmsc", "pakdd2010")
DESIGNS = ((1000, "folds", 20), (6000, "folds", 20), (6000, "holdout", 5), (30_000, "holdout", 5))
"""The rows, the split, and the most repeats."""
BOOSTERS = ("lightgbm", "xgboost")


def on_fixed_models(samples: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (judge, size), own in samples.groupby(["judge", "size"], sort=False):
        by_case = own.groupby(["table", "case"])[["covered", "false better"]].mean()
        rows.append(
            {
                "Judge": judge,
                "Rows": f"{size:,}",
                "Coverage": f"{by_case.covered.mean():.1%}",
                "Worst case": f"{by_case.covered.min():.1%} ({', '.join(by_case.covered.idxmin())})",
                "False better": f"{by_case['false better'].mean():.1%}",
            }
        )
    return pd.DataFrame(rows).sort_values("Judge", kind="stable")


def on_repeats(samples: pd.DataFrame, by: dict[str, str]) -> pd.DataFrame:
    """A row for each number of repeats, and each value of the columns `by`, which has their titles."""
    case = ["table", "size", "split", "arm", "judge"]
    once = samples[samples.repeats == 1].set_index([*case, "seed"]).half
    samples = samples.join(once.rename("once"), on=[*case, "seed"])
    samples["recipe"] = (
        samples.estimate - samples.groupby([*case, "repeats"]).true.transform("mean")
    ).abs() <= samples.half
    return pd.DataFrame(
        dict(zip([*by.values(), "Repeats"], map(str, key), strict=True))
        | {
            "Coverage": f"{own.covered.mean():.1%}",
            "Of the recipe's mean": f"{own.recipe.mean():.1%}",
            "False better": f"{own['false better'].mean():.1%}",
            "Half-width, against one": f"{(own.half / own.once).mean():.2f}",
        }
        for key, own in samples.groupby([*by, "repeats"])
    )


def public(data: Path, name: str, booster: str) -> Rows:
    workspace = public_workspace(name, data, booster=booster, repeats=ADVISED_REPEATS)
    contest, least = contest_of(workspace), workspace.experiment.least_gain
    once, mean = contest.leads_by_repeat("ks_tuned", "bce")[0], contest.lead("ks_tuned", "bce")
    return [
        {
            "Set": name,
            "Booster": booster,
            "ΔKS, once": str(difference(once)),
            "Verdict, once": verdict_of(once, least),
            "ΔKS, repeated": str(difference(mean)),
            "Verdict, repeated": verdict_of(mean, least),
            "Half-width, against one": round(mean.half_width / once.half_width, 2),
        }
    ]


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--samples", type=int, default=200, help="of each size, for models that are fixed")
    arguments.add_argument("--trainings", type=int, default=7, help="of each design and table, for repeats")
    args = arguments.parse_args()
    work = args.work / "judges"
    fixed = run_steps(truth.fixed_models, [(table,) for table in UNTOUCHED], work, args.data, args.samples)
    cases = [
        (table, *design, seed) for seed in range(args.trainings) for table in TABLES for design in DESIGNS
    ]
    repeats = run_steps(truth.repeated, cases, work, args.data)
    repeats["rival"] = repeats.arm.map(truth.RIVALS)
    study = run_steps(
        public, [(name, booster) for name in PUBLIC_SETS for booster in BOOSTERS], work, args.data
    )
    once, repeated = ((study[f"Verdict, {how}"] != "inconclusive").sum() for how in ("once", "repeated"))
    publish(
        args.reports / "judges.md",
        "Other judges, and repeats",
        "python -m experiments.judges --data DIR",
        "## Each judge",
        f"The models and the truth are those of [the proof for KS](verdict_proof.md), on {', '.join(UNTOUCHED)}. Each "
        f"of {fixed.case.nunique()} scores is set against BCE on {args.samples} fresh samples of each size, so one "
        "case's coverage is uncertain by about 1.5 points. Profit is at a cut-off that approves "
        f"{truth.PROFIT_APPROVES:.0%}, with prices that break even there. A false better is counted with each "
        "interval moved so that the truth is 0. The targets are a coverage of 93%, no case under 88%, and at most 5% "
        "false betters.",
        on_fixed_models(fixed),
        "## Repeats",
        f"Each design is {args.trainings * len(TABLES)} samples of {' or '.join(TABLES)}, with outcomes drawn from the "
        f"truth. The product trains BCE, the KS loss with {truth.TRIALS} trials, and the logistic model. Coverage "
        f"is of the tested models' mean gain over BCE, which comes from {truth.FRESH_ROWS:,} other rows and their true "
        "probabilities. The recipe's mean is that gain averaged over a table's samples. The first table pools "
        f"{', '.join(truth.JUDGES)}, and a row of it is uncertain by about 4 points.",
        on_repeats(repeats, {"size": "Rows", "split": "Split", "rival": "Against BCE"}),
        on_repeats(repeats, {"judge": "Judge", "rival": "Against BCE"}),
        f"## The public study, with {ADVISED_REPEATS} repeats",
        f"The tuned KS loss against BCE, at the default settings. Of the {len(study)} comparisons, one training "
        f"decides {once}, and {ADVISED_REPEATS} repeats decide {repeated}. "
        "The number of repeats was fixed beforehand.",
        study,
    )


if __name__ == "__main__":
    main()
