"""Measure every figure of docs/speed.md. Run it on an idle machine, with the `benchmark` extra."""

import os
import tempfile
from importlib import import_module
from pathlib import Path

from workbench import tracking
from workbench.report.cells import markdown_table

from ..common import ROOT, hardware, parser

PARTS = ("commands", "release", "large", "boosters", "exports", "studies", "calls", "kernels", "growth")


def main() -> None:
    arguments = parser(__doc__, data=True)
    arguments.add_argument("--page", type=Path, default=ROOT / "docs" / "speed.md", help="gets the tables")
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--repeats", type=int, default=3, help="of each whole command or study")
    args = arguments.parse_args()
    os.environ |= tracking.ENVIRONMENT | {"MPLBACKEND": "agg"}
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop(
        "PYTHONDONTWRITEBYTECODE", None
    )  # Both sides start from bytecode, as an installed package does.
    for part in args.only:
        rows, mark = [], f"<!-- {part} -->\n"
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(f".{part}", __package__).measure(
                args.data.absolute(), Path(scratch), args.repeats
            ):
                print(*row.values(), sep=" | ", flush=True)
                rows.append(row)
        command = f"python -m experiments.benchmark --data DIR --only {part} --repeats {args.repeats}"
        figures = f"Measured by `{command}` on {hardware()}.\n\n{markdown_table(rows)}\n"
        before, _, after = args.page.read_text("utf-8").split(mark)
        args.page.write_text(mark.join([before, figures, after]), "utf-8")


if __name__ == "__main__":
    main()
