"""Millions of rows: the time and memory of a default run, and of scoring."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import lightgbm as lgb
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from workbench import load_model, simulate_portfolio

from ..common import NOT_FEATURES
from .timing import duration

MILLIONS = (1, 10)
DOUBLES = {f"x{number}": "float64" for number in range(1, 49)}  # As pandas usually writes them.


def command(*arguments: Any) -> dict[str, str]:
    """Its time, and the peak memory of all its processes together, in which a shared page counts once."""
    started, peak, worker = time.perf_counter(), 0, 0
    process = psutil.Popen(
        [sys.executable, "-m", "workbench", *map(str, arguments)], stdout=DEVNULL, stderr=DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            own, *children = (one.memory_full_info() for one in (process, *process.children(recursive=True)))
            peak = max(peak, own.pss + sum(one.pss for one in children))
            worker = max([worker, *(one.rss - one.shared for one in children)])
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    assert process.returncode == 0
    return {
        "Time": duration(time.perf_counter() - started),
        "Peak memory": f"{peak / 1e9:.2f} GB",
        "Of which one worker's own": f"{worker / 1e9:.2f} GB" if arguments[0] == "run" else "",
    }


def write_table(file: Path, millions: int) -> None:
    parts = (
        simulate_portfolio(1_000_000, numeric=48, seed=200 + part).drop(columns=NOT_FEATURES).astype(DOUBLES)
        for part in range(millions)
    )
    first = pa.Table.from_pandas(next(parts), preserve_index=False)
    with pq.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(pa.Table.from_pandas(part, preserve_index=False))


def boosters_alone(folder: Path, file: Path) -> float:
    """The seconds that LightGBM's own calls take on a file's rows, once those are read and encoded."""
    model, seconds = load_model(folder), 0.0
    boosters = [lgb.Booster(model_str=member.text) for member in model.members]
    for batch in pq.ParquetFile(file).iter_batches(500_000):
        columns = model.inputs.shared(model.read(batch.to_pandas())[0])
        started = time.perf_counter()
        for booster in boosters:
            booster.predict(columns, raw_score=True)
        seconds += time.perf_counter() - started
    return seconds


def measure(data: Path, scratch: Path, repeats: int) -> Iterator[dict[str, str]]:
    out, file = scratch / "runs", scratch / "loans.parquet"
    for millions in MILLIONS:
        write_table(file, millions)
        rows, model = f"{millions * 1_000_000:,} rows", out / str(millions) / "model"
        yield {"Work": f"run, {rows}"} | command(
            "run", file, "--target", "bad", "--out", out, "--name", millions
        )
    yield {"Work": f"predict, {rows}"} | (
        scored := command("predict", model, file, "-o", scratch / "scored.parquet")
    )
    alone = dict.fromkeys(scored, "") | {"Time": duration(boosters_alone(model, file))}
    yield {"Work": "For scale: LightGBM's own calls in that"} | alone
    yield {"Work": f"backtest, {rows}"} | command("backtest", model, file, "--target", "bad", "--out", out)
