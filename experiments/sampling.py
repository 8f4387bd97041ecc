"""Does searching a sample cost the loss more than it costs the control? A rerun resumes it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from workbench import compare, simulate_portfolio
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.report.cells import signed

from .common import (
    NOT_FEATURES,
    Rows,
    cut_down,
    mean_with_error,
    parser,
    public_workspace,
    publish,
    run_steps,
)

LOSS, CONTROL = "ks_tuned", "bce_tuned"
SIMULATED, GMSC_SAMPLE = "1,000,000 simulated rows", 15_000
CASES = [(SIMULATED, 0), *(("gmsc", seed) for seed in range(5))]


def costs(data: Path, table: str, seed: int) -> Rows:
    if table == SIMULATED:
        loans = simulate_portfolio(1_000_000, numeric=48, seed=7).drop(columns=NOT_FEATURES)
        sampled = prepare(loans, target="bad", seed=seed)
    else:
        sampled = public_workspace(table, data, seed=seed, search_rows=GMSC_SAMPLE)
    whole = replace(sampled, splits=[replace(split, sample=None) for split in sampled.splits])
    on_sample, on_all = (evaluate(cut_down(workspace, (LOSS, CONTROL))) for workspace in (sampled, whole))
    changes = {
        arm: compare(on_all.sample.y, on_sample.scores[arm].pd, on_all.scores[arm].pd)
        for arm in (LOSS, CONTROL)
    }
    return [{"table": table, "seed": seed, "changes": changes}]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = run_steps(costs, CASES, args.work / "sampling", args.data)
    cases["lead"] = [own[LOSS].estimate - own[CONTROL].estimate for own in cases.changes]
    rows = [
        {"Table": case.table, "Seed": case.seed}
        | {
            arm: f"{signed(own.estimate)} [{signed(own.low)}, {signed(own.high)}]"
            for arm, own in case.changes.items()
        }
        | {"The loss's minus the control's": signed(case.lead)}
        for case in cases.itertuples()
    ]
    publish(
        args.reports / "sampling.md",
        "What searching a sample costs",
        "python -m experiments.sampling --data DIR",
        "Each arm is searched twice: on a sample, and on all the development rows. Both winners then train on the "
        "whole table in the same way. A figure is the first one's held-out ΔKS against the second, with its 95% "
        "interval, so a negative one is a cost of sampling. The simulated table has the default sample. gmsc is "
        f"too small to be sampled by default, and gets {GMSC_SAMPLE:,} rows.",
        pd.DataFrame(rows),
        f"Over gmsc's seeds, the last column's mean is {mean_with_error(cases.lead[cases.table == 'gmsc'])}, "
        "with one standard error. An interval of no width means that both searches chose the same trial.",
    )


if __name__ == "__main__":
    main()
