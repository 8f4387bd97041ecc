"""Five million rows on the other boosters: the time and memory of a default run."""

from collections.abc import Iterator
from pathlib import Path

from .large import command, write_table


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    write_table(file := scratch / "loans.parquet", 5)
    for booster in ("scorecard", "xgboost"):
        options = ["--target", "bad", "--booster", booster, "--out", scratch / "runs", "--name", booster]
        yield {"Work": f"run --booster {booster}, 5,000,000 rows"} | command("run", file, *options)
