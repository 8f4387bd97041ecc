"""Judging a shipped model on later loans, with no training."""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from ..config.settings import FileFormat, Text, Texts, check_address, check_name
from ..config.sources import DATA_FRAME, name_from
from ..data.columns import Column, decide
from ..data.decimals import Marks
from ..data.roles import read_labels, read_weight
from ..data.target import Target, read_target
from ..decision.backtest import BacktestFindings, LaterLoans
from ..errors import WorkbenchError
from ..report.backtest import sections, write_backtest
from ..report.description import backtest_description
from ..report.document import to_html
from ..scoring.labels import to_labels
from ..scoring.model import Model, load_model
from ..scoring.names import Columns
from ..scoring.text import Codebook
from ..store.folder import locked
from ..tables.dates import period_names, read_times
from ..tracking.publication import LaterRun
from ..tracking.sender import NotSent, Sender, tracking_address
from .predict import Batches
from .reports import require_own_kind

_ROLES = ("target", "time", "segment", "weight")


class _Options(FileFormat):
    target: Text | None = None
    bad: Texts = ()
    good: Texts = ()
    time: Text | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    segment: Text | None = None
    weight: Text | None = None
    name: Text | None = None
    out: Path = Path("runs")
    tracking_uri: str | None = Field(None, repr=False)


class Backtest:
    """A finished back-test.

    Attributes:
        summary: what its summary.json holds. The keys rows, bad, ks, auc, ranking, calibration, score_psi, feature_psi
            and flags are also attributes. Those that need outcomes are None without them.
        folder: where it was written.
        report: the path of its report.html.
        findings: the typed summary, and the detail behind the report.
    """

    def __init__(self, findings: BacktestFindings, folder: Path) -> None:
        own, self.findings = findings.summary, findings
        self.summary: dict[str, Any] = own.model_dump(mode="json")
        self.rows, self.bad, self.ks, self.auc = own.rows, own.bad, own.ks, own.auc
        self.ranking, self.calibration = own.ranking, own.calibration
        self.score_psi, self.feature_psi, self.flags = own.score_psi, own.feature_psi, self.summary["flags"]
        self.folder, self.report = folder.absolute(), folder.absolute() / "report.html"

    def __repr__(self) -> str:
        return f"<Backtest {self.folder.name!r}: {self.rows:,} rows, flags {[flag['kind'] for flag in self.flags]}>"

    def _repr_html_(self) -> str:
        return to_html(sections(self.findings)[:1])


def backtest(
    model: Model | str | Path, data: Any, *, on_notice: Callable[[str], None] = warnings.warn, **settings: Any
) -> Backtest:
    """Judge a model on later loans, write a report, and log an MLflow run.

    Args:
        model: a model, or its folder.
        data: a DataFrame or a path. It needs the model's features.
        on_notice: called with each message that does not stop the work.
        settings: `target`, without which only the drift is measured; `bad` and `good`, which default to the model's
            statuses; `time` and `segment`, to report by; `weight`; the file's `encoding`, `decimal`, `date_order` and
            `sheet`; and `name`, `out` and `tracking_uri` as for `run`.
    """
    options = _Options.of(**{key: value for key, value in settings.items() if value is not None})
    check_address(options.tracking_uri, "tracking_uri")
    if options.target is None and (options.bad or options.good):
        raise WorkbenchError("--bad and --good would do nothing without --target. Add it, or remove them.")
    uri = tracking_address(options.tracking_uri)
    model = model if isinstance(model, Model) else load_model(model)
    name = check_name(
        options.name or "backtest" + (f"-{name_from(data)[:90]}" if isinstance(data, str | Path) else "")
    )
    folder = options.out / name
    require_own_kind(folder, "feature_psi", "a back-test")
    with closing(Sender()) as sender:
        loans = _score(model, data, options)
        findings = BacktestFindings(name, model, loans)
        summary = findings.summary
        with locked(folder):
            earlier = [file.read_bytes() for file in folder.glob("summary.json")]
            write_backtest(findings, folder)
            files = {
                file: (folder / file).read_bytes() for file in ("report.html", "report.xlsx", "summary.json")
            }
        if earlier and earlier != [files["summary.json"]]:
            on_notice(f"This replaced another back-test in {folder}. MLflow keeps each, and so would --name.")
        figures = summary.metrics | {"rows": summary.rows, "bad": summary.bad, "score_psi": summary.score_psi}
        run = LaterRun(
            "backtest",
            name,
            model.about,
            identify(data, loans),
            {f"backtest_{key}": value for key, value in figures.items() if value is not None},
            {"flags": ", ".join(dict.fromkeys(flag.kind for flag in summary.flags)) or "none"},
            backtest_description(summary),
            findings.curves,
            files,
        )
        try:
            sender.call_alone("send_later_run", options.out.resolve(), uri, run)
        except NotSent as error:
            on_notice(f"The back-test is saved, but has not reached MLflow: {error}")
    return Backtest(findings, folder)


def identify(data: Any, loans: LaterLoans) -> tuple[str, str]:
    """The loans' name, without a folder, and a fingerprint of their scores and outcomes."""
    digest = hashlib.sha256(loans.margin.tobytes() + (b"" if loans.y is None else loans.y.tobytes()))
    return Path(data).name if isinstance(data, str | Path) else DATA_FRAME, digest.hexdigest()[:16]


def _score(model: Model, data: Any, options: _Options) -> LaterLoans:
    batches, margins, parts = Batches(model, data, options), [], []
    roles = [role for role in _ROLES if getattr(options, role) is not None]
    for batch, matrix in batches:
        margins.append(model.margin_of(matrix))
        names = Columns(batch.column_names)
        parts.append(batch.select([names.require(getattr(options, role), f"--{role}") for role in roles]))
    table = pa.concat_tables(parts)
    columns = {role: (table.column(at), Codebook.of(table.field(at))) for at, role in enumerate(roles)}
    judged, y, notes = np.arange(batches.encoder.rows), None, batches.source.notes
    if options.target and to_labels(columns["target"][0], options.target)[1]:
        target = _outcomes(model, options, *columns["target"])
        judged, y, notes = target.rows, target.y, notes + target.notes
    weight = periods = None
    if options.weight:
        feature, _ = decide(
            Column(options.weight, columns["weight"][0], categorical=False),
            Marks.of([columns["weight"][0]], batches.source.dialect),
        )
        weight = read_weight(columns["weight"][0], feature)
    if options.time:
        periods = period_names(read_times(columns["time"][0], options.time, options.date_order))
    return LaterLoans(
        np.concatenate(margins),
        weight,
        periods,
        read_labels([columns["segment"]], options.segment) if options.segment else None,
        judged,
        y,
        batches.drift.drifts(),
        batches.findings(),
        notes,
    )


def _outcomes(model: Model, options: _Options, column: Any, codebook: Codebook) -> Target:
    """Read the target by the user's statuses, or else by the model's own if the column uses them."""
    name, value_labels = options.target or "", codebook.labels or model.about.get("status_labels", {})
    known = model.about.get("statuses") or {
        side: [status] for side, status in model.about.get("labels", {}).items()
    }
    present = {label.casefold() for label in to_labels(column, name, value_labels=value_labels)[1]}
    if options.bad or options.good or not known or present.isdisjoint([*known["bad"], *known["good"]]):
        return read_target(column, name, options.bad, options.good, value_labels)
    return read_target(column, name, known["bad"], known["good"], value_labels, known=True)
