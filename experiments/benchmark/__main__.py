"""Measure every speed and growth target. Run it on an idle machine, with the `benchmark` extra."""

import os
from importlib import import_module
from pathlib import Path

import pandas as pd

from workbench import tracking
from workbench.report.tables import markdown_table

from ..common import ROOT, hardware, parser

PARTS = ("kernels", "studies", "growth")
MARK = "<!-- benchmark -->\n"


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--page", type=Path, default=ROOT / "docs" / "speed.md", help="gets the table")
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--repeats", type=int, default=3, help="of each whole study")
    args = arguments.parse_args()
    os.environ |= tracking.ENVIRONMENT | {"MPLBACKEND": "agg"}
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    rows = []
    for part in args.only:
        inputs = (args.data / "taiwan.csv", args.repeats) if part == "studies" else ()
        for row in import_module(f".{part}", __package__).measure(*inputs):
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row)
    command = f"python -m experiments.benchmark --data DIR --repeats {args.repeats}"
    if tuple(args.only) == PARTS:
        figures = f"Measured by `{command}` on {hardware()}.\n\n{markdown_table(pd.DataFrame(rows))}\n"
        before, _, after = args.page.read_text("utf-8").split(MARK)
        args.page.write_text(MARK.join([before, figures, after]), "utf-8")


if __name__ == "__main__":
    main()
