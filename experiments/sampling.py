"""Does searching a sample cost the loss more than it costs the control? A rerun resumes it."""

from dataclasses import replace

import pandas as pd

from workbench import compare, simulate_portfolio
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.report.cells import signed

from .common import NOT_FEATURES, cut_down, parser, public_workspace, publish, run_steps

ARMS = ("ks_tuned", "bce_tuned")
CASES = [("1,000,000 simulated rows", 0), *(("gmsc", seed) for seed in range(3))]
GMSC_SAMPLE = 15_000


def costs(data, table: str, seed: int):
    if table == "gmsc":
        sampled = public_workspace(table, data, seed=seed, search_rows=GMSC_SAMPLE)
    else:
        loans = simulate_portfolio(1_000_000, numeric=48, seed=7).drop(columns=NOT_FEATURES)
        sampled = prepare(loans, target="bad", seed=seed)
    whole = replace(sampled, splits=[replace(split, sample=None) for split in sampled.splits])
    on_sample, on_all = (evaluate(cut_down(workspace, ARMS)) for workspace in (sampled, whole))
    row, changes = {"Table": table, "Seed": seed}, {}
    for arm in ARMS:
        changes[arm] = own = compare(on_all.rows.y, on_sample.scores[arm].pd, on_all.scores[arm].pd)
        row[arm] = f"{signed(own.estimate)} [{signed(own.low)}, {signed(own.high)}]"
    return [
        row
        | {"The loss's minus the control's": signed(changes[ARMS[0]].estimate - changes[ARMS[1]].estimate)}
    ]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    table: pd.DataFrame = run_steps(costs, CASES, args.work / "sampling", args.data)
    publish(
        args.reports / "sampling.md",
        "What searching a sample costs",
        "python -m experiments.sampling --data DIR",
        "Each figure is an arm's held-out ΔKS after a search on a sample, against the same arm after a "
        "search on all the "
        "development rows, with its 95% interval. Both winners then train on the whole table in the same way. The "
        "simulated table has the default sample. gmsc is too small to be sampled by default, and gets "
        f"{GMSC_SAMPLE:,} rows.",
        table,
    )


if __name__ == "__main__":
    main()
