"""The options that several commands share. None means "not given", so an experiment file's value stands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _column(help_text: str, panel: str = "Columns") -> Any:
    return Option(metavar="COL", help=help_text, rich_help_panel=panel)


_FILE, _STUDY, _TEAM = "File format", "Study", "Team set-up"

Target = Annotated[str | None, _column("The column that holds the outcome.")]
Bad = Annotated[
    str | None,
    Option(
        metavar="VALUE",
        help="The target's bad value, unless it is 1, true, yes or bad.",
        rich_help_panel="Columns",
    ),
]
Drop = Annotated[list[str] | None, _column("Leave a column out. Repeatable.")]
Keep = Annotated[
    list[str] | None, _column("Keep a column that looks like an identifier or a leak. Repeatable.")
]
Categorical = Annotated[list[str] | None, _column("Read a column of codes as a category. Repeatable.")]
Time = Annotated[str | None, _column("Dates or period numbers. The latest rows are held out.")]
Group = Annotated[str | None, _column("Rows that share this value, such as a customer, are never split.")]
Weight = Annotated[str | None, _column("Sample weights.")]
Segment = Annotated[str | None, _column("Also report KS by this column.")]

Missing = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="A code for missing, such as -99999. Repeatable.", rich_help_panel=_FILE),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1252. Default: utf-8.", rich_help_panel=_FILE)
]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark, if in doubt.", rich_help_panel=_FILE)
]
DateOrder = Annotated[
    str | None, Option(metavar="dmy|mdy|ymd", help="For dates like 01/02/2024.", rich_help_panel=_FILE)
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.", rich_help_panel=_FILE)]

Test = Annotated[
    str | None, Option(metavar="FILE", help="Hold out this file's rows.", rich_help_panel=_STUDY)
]
Booster = Annotated[
    str | None, Option(metavar="NAME", help="lightgbm (default) or xgboost.", rich_help_panel=_STUDY)
]
Trials = Annotated[
    int | None, Option(metavar="N", help="Trials for the loss, and as many for BCE.", rich_help_panel=_STUDY)
]
OuterFolds = Annotated[
    int | None, Option(metavar="K", help="Nested folds in place of one holdout.", rich_help_panel=_STUDY)
]
Jobs = Annotated[
    int | None,
    Option(metavar="N", help="Workers. Default: as cores and memory allow.", rich_help_panel=_STUDY),
]
Seed = Annotated[int | None, Option(metavar="N", help="Default: 0.", rich_help_panel=_STUDY)]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="Default: the file's name.", rich_help_panel=_STUDY)
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The output folder. Default: runs.")]

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.", rich_help_panel=_TEAM)
]
Storage = Annotated[
    str | None, Option(metavar="URL", help="Keep the Optuna studies here.", rich_help_panel=_TEAM)
]
TrackingUri = Annotated[
    str | None, Option(metavar="URL", help="Log to this MLflow server.", rich_help_panel=_TEAM)
]
