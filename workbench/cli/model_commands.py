"""The commands that take a shipped model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import WorkbenchError, counted
from . import options as o
from . import output


def predict(
    model: o.Model,
    data: Annotated[Path, Argument(metavar="DATA", help="The rows to score.")],
    destination: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv or .parquet file.")
    ],
    base_score: Annotated[
        float | None, Option(help="Add the column points, with this score at the base odds.")
    ] = None,
    base_odds: Annotated[float | None, Option(help="Good-to-bad odds at the base score, such as 50.")] = None,
    pdo: Annotated[float | None, Option(help="Points to double the odds.")] = None,
    reasons: Annotated[
        int,
        Option(
            min=0, metavar="N", help="Add the N features that raise each row's risk most.", show_default=False
        ),
    ] = 0,
    force: Annotated[bool, Option("--force", help="Score the file even if its feed looks broken.")] = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    out: o.Out = None,
    tracking_uri: o.TrackingUri = None,
) -> None:
    """Copy a file with the calibrated probability of default added as the column pd."""
    from ..api.models import load_model
    from ..api.predict import predict_file
    from ..config.settings import FileFormat
    from ..scoring.scorecard import Scale

    scale = [value for value in (base_score, base_odds, pdo) if value is not None]
    if len(scale) in (1, 2):
        raise WorkbenchError("Scorecard points need all of --base-score, --base-odds and --pdo.")
    file_format = FileFormat.of(encoding=encoding or "utf-8", decimal=decimal, sheet=sheet)
    rows, notes = predict_file(
        load_model(model, out=out, tracking_uri=tracking_uri),
        data,
        destination,
        file_format,
        Scale(*scale) if scale else None,
        reasons,
        force,
    )
    output.show_lines([f"Scored {counted(rows, 'row')} into {destination}", *notes])


def export(
    model: o.Model,
    destination: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .sql or .pmml file.")],
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="postgres (default), sqlite, duckdb, or another of sqlglot's."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table to score. Default: applicants.")
    ] = None,
    check: Annotated[
        str | None, Option(metavar="DATA", help="Also run the SQL on these rows of yours, beside predict.")
    ] = None,
    out: o.Out = None,
    tracking_uri: o.TrackingUri = None,
) -> None:
    """Write a model as SQL or PMML, with made-up rows to test it on."""
    from ..api.models import load_model

    written = load_model(model, out=out, tracking_uri=tracking_uri).export(destination, dialect, table, check)
    output.show_lines([f"Wrote {written.path}, and its test rows to {written.test_rows}.", written.checked])


def backtest(
    model: o.Model,
    data: Annotated[
        str, Argument(metavar="DATA", help="Later loans. Without --target, only their drift is measured.")
    ],
    target: o.Target = None,
    bad: o.Bad = None,
    good: o.Good = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="Also report by period.", rich_help_panel="Columns")
    ] = None,
    segment: o.Segment = None,
    protected: o.Protected = None,
    against: Annotated[
        str | None,
        Option(metavar="MODEL|COL", help="Compare with another model, or with a column of scores."),
    ] = None,
    group: o.Borrower = None,
    weight: o.Weight = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The report's folder. Default: backtest-DATA.")
    ] = None,
    out: o.Out = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    tracking_uri: o.TrackingUri = None,
    as_json: o.Json = False,
) -> None:
    """Judge a shipped model on later loans, with no training."""
    given = {key: value for key, value in locals().items() if key not in ("model", "data", "as_json")}
    from ..api.backtest import backtest as judge

    result = judge(model, data, on_notice=output.notice, **given)
    if as_json:
        print(json.dumps(result.summary, indent=1))
    else:
        output.show_backtest(result.findings, (out or o.DEFAULT_OUT) / result.folder.name)


def recalibrate(
    model: o.Model,
    data: Annotated[str, Argument(metavar="DATA", help="Later loans, with their outcomes.")],
    destination: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="A new folder for the new model.")
    ],
    target: o.Target = None,
    bad: o.Bad = None,
    good: o.Good = None,
    group: o.Borrower = None,
    weight: o.Weight = None,
    force: Annotated[bool, Option("--force", help="Go on even if the feed looks broken.")] = False,
    out: o.Out = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    tracking_uri: o.TrackingUri = None,
) -> None:
    """Write a new model with the same ranking, and PDs that fit later loans."""
    given = {key: value for key, value in locals().items() if key not in ("model", "data", "destination")}
    from ..api.recalibrate import recalibrate as refit

    result = refit(model, data, destination, on_notice=output.notice, **given)
    in_mlflow = f", and in MLflow at {result.model_uri}" if result.model_uri else ""
    output.show_lines([*result.sentences, f"Model: {result.folder}{in_mlflow}"])
