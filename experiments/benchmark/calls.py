"""Calls from Python: reading a wide table, scoring one row, and giving reasons."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lightgbm as lgb
import pandas as pd

from workbench import simulate_portfolio
from workbench.api.predict import predict_file
from workbench.config.settings import FileFormat
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.store.ledger import Ledger

from ..common import NOT_FEATURES, cut_down
from .timing import against, alternate


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    wide = scratch / "wide.csv"
    simulate_portfolio(1500, numeric=2990, categorical=10).drop(columns=NOT_FEATURES).to_csv(
        wide, index=False, float_format="%.5g"
    )
    times = alternate({"ours": partial(prepare, wide, target="bad"), "pandas": partial(pd.read_csv, wide)}, 3)
    yield against("Reading and screening 1,500 × 3,000: time relative to pandas.read_csv", *times.values())

    loans, ledger = simulate_portfolio(20_000).drop(columns=NOT_FEATURES), Ledger()
    workspace = cut_down(prepare(loans, target="bad"), ["bce"], shipping=True)
    model = ledger.model(evaluate(workspace, ledger).final("bce"))
    applicants = loans.drop(columns="bad").dropna()
    boosters = [lgb.Booster(model_str=member.text) for member in model.members]
    shared = model.inputs.shared(model.read(applicants)[0])
    columns = [model.inputs.with_rates(shared, member.rates) for member in model.members]

    def own_calls(rows: slice, **options: bool) -> list[object]:
        return [booster.predict(own[rows], **options) for booster, own in zip(boosters, columns, strict=True)]

    text = applicants.iloc[0].astype(str).to_dict()
    sides = {
        "ours": partial(model.predict_pd, text),
        "boosters": partial(own_calls, slice(1), raw_score=True),
    }
    yield against(
        "Scoring one row given as text: time relative to the boosters' own calls",
        *alternate(sides, 500).values(),
    )

    applicants.to_csv(scratch / "applicants.csv", index=False)
    sides = {
        "ours": partial(
            predict_file,
            model,
            scratch / "applicants.csv",
            scratch / "scored.csv",
            FileFormat(),
            reasons=3,
        ),
        "boosters": partial(own_calls, slice(None), pred_contrib=True),
    }
    yield against(
        f"Reasons for {len(applicants):,} rows, file to file: time relative to the boosters' own TreeSHAP",
        *alternate(sides, 3).values(),
    )
