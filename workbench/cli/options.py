"""The options that several commands share. None means "not given", so an experiment file's value stands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _column(help_text: str, panel: str = "Columns") -> Any:
    return Option(metavar="COL", help=help_text, rich_help_panel=panel)


_MAIN, _FILE, _STUDY, _TEAM, _POLICY = "Options", "File format", "Study", "Team set-up", "Lending policy"
DEFAULT_OUT = Path("runs")

Target = Annotated[str | None, _column("The column that holds the outcome.", _MAIN)]
Bad = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE",
        help="A bad status, unless it is 1, true, yes or bad. Repeatable.",
    ),
]
Good = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE",
        help="A good status. Rows that are neither are left out. Repeatable.",
        rich_help_panel="Columns",
    ),
]
Drop = Annotated[list[str] | None, _column("Leave a column out. Repeatable.", _MAIN)]
Keep = Annotated[
    list[str] | None, _column("Keep a column that looks like an identifier or a leak. Repeatable.")
]
Categorical = Annotated[list[str] | None, _column("Read a column of codes as a category. Repeatable.")]
Time = Annotated[str | None, _column("Dates or period numbers. The latest rows are held out.", _MAIN)]
Group = Annotated[str | None, _column("Rows that share this value, such as a customer, are never split.")]
Borrower = Annotated[
    str | None, _column("Rows that share this value count as one borrower's. Default: the model's column.")
]
Weight = Annotated[str | None, _column("Sample weights.")]
Segment = Annotated[str | None, _column("Also report by this column.")]
Incumbent = Annotated[str | None, _column("Today's score or grade, to be judged on the same rows.", _MAIN)]

Missing = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE",
        help="A code for missing, such as -99999; or COL=VALUE for one column. Repeatable.",
        rich_help_panel=_FILE,
    ),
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
Loss = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="ks (default), focal, smooth_ks or auc; repeatable. none trains the model with no study.",
        rich_help_panel=_STUDY,
    ),
]
Booster = Annotated[
    str | None,
    Option(metavar="NAME", help="lightgbm (default), xgboost or scorecard."),
]
Trials = Annotated[
    int | None,
    Option(
        metavar="N", help="Trials for each loss, and as many for BCE. Default: 20.", rich_help_panel=_STUDY
    ),
]
Judge = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What the verdict is about: ks (default), auc, capture@0.1, bad_rate@0.7 or profit.",
        rich_help_panel=_STUDY,
    ),
]
Repeats = Annotated[
    int | None,
    Option(
        metavar="N",
        help="Train everything N times on fresh folds and seeds, for a narrower interval. Default: 1.",
        rich_help_panel=_STUDY,
    ),
]
OuterFolds = Annotated[
    int | None,
    Option(
        metavar="K",
        help="Test every row, in K folds. Default: 4, if a holdout is too small.",
        rich_help_panel=_STUDY,
    ),
]
Holdout = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Test on one split that holds out this share, such as 0.25.",
        rich_help_panel=_STUDY,
    ),
]
Jobs = Annotated[
    int | None,
    Option(metavar="N", help="Workers. Default: as cores and memory allow.", rich_help_panel=_STUDY),
]
Seed = Annotated[int | None, Option(metavar="N", help="Default: 0.", rich_help_panel=_STUDY)]
Name = Annotated[
    str | None,
    Option("--name", metavar="NAME", help="The experiment's name. Default: the data's."),
]
Model = Annotated[
    str, Argument(metavar="MODEL", help="Such as runs/NAME/model, models:/NAME@ALIAS or runs:/ID/model.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The output folder. Default: runs.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

MaxFeatures = Annotated[
    int | None, Option(metavar="N", help="Choose at most this many features.", rich_help_panel=_POLICY)
]
Monotone = Annotated[
    str | None,
    Option(
        metavar="auto|off",
        help="auto makes risk only rise or only fall with each number.",
        rich_help_panel=_POLICY,
    ),
]
Ship = Annotated[
    str | None,
    Option(
        metavar="ARM",
        help="Ship this arm, such as logistic, whichever is recommended.",
        rich_help_panel=_POLICY,
    ),
]
Approve = Annotated[
    float | None,
    Option(
        metavar="SHARE", help="Your approval rate, such as 0.7. It sets the cut-off.", rich_help_panel=_POLICY
    ),
]
Cutoff = Annotated[
    float | None,
    Option(metavar="PD", help="The highest PD to approve, such as 0.05.", rich_help_panel=_POLICY),
]
CutoffPoints = Annotated[
    int | None,
    Option(metavar="N", help="The fewest points to approve, in a scorecard.", rich_help_panel=_POLICY),
]
LossOnBad = Annotated[
    str | None, Option(metavar="X|COL", help="What a bad loan loses.", rich_help_panel=_POLICY)
]
MarginOnGood = Annotated[
    str | None, Option(metavar="X|COL", help="What a good loan earns.", rich_help_panel=_POLICY)
]
Protected = Annotated[
    list[str] | None, _column("Never a feature. Each group's approval rate is reported. Repeatable.", _POLICY)
]

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.", rich_help_panel=_TEAM)
]
Storage = Annotated[
    str | None, Option(metavar="URL", help="Keep the Optuna studies here.", rich_help_panel=_TEAM)
]
TrackingUri = Annotated[
    str | None, Option(metavar="URL", help="Log to this MLflow server.", rich_help_panel=_TEAM)
]
