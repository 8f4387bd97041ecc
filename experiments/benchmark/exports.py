"""A million rows scored by an export in DuckDB, and by `predict`. Both read and write Parquet."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from workbench import simulate_portfolio
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.store.ledger import Ledger

from ..common import NOT_FEATURES, cut_down
from .commands import python
from .timing import alternate, duration

IN_DUCKDB = """
import duckdb
duckdb.sql("CREATE VIEW applicants AS FROM 'loans.parquet'")
duckdb.sql(open("model.sql", encoding="utf-8").read()).write_parquet("in-duckdb.parquet")
"""


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    loans = simulate_portfolio(1_000_000, numeric=18, seed=3).drop(columns=NOT_FEATURES)
    loans.to_parquet(scratch / "loans.parquet")
    for booster, reasons in (("scorecard", 4), ("lightgbm", 0)):
        workspace, ledger = prepare(loans[:30_000], target="bad", booster=booster, holdout=0.25), Ledger()
        model = ledger.model(evaluate(cut_down(workspace, ["bce"]), ledger).final("bce"))
        model.save(scratch / "model")
        sql = model.export(scratch / "model.sql", "duckdb").path.read_text("utf-8")
        predict = (
            "-m",
            "workbench",
            "predict",
            "model",
            "loans.parquet",
            "-o",
            "scored.parquet",
            "--reasons",
            reasons,
        )
        sides = {
            "DuckDB": partial(python, scratch, "-c", IN_DUCKDB),
            "predict": partial(python, scratch, *predict),
        }
        times = {side: duration(own.median) for side, own in alternate(sides, repeats, warm_up=False).items()}
        yield {
            "Model": f"{booster}, with 4 reasons" if reasons else booster,
            "SQL": f"{len(sql) / 1000:,.0f} kB",
        } | times
