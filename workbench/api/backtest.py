"""Judging a shipped model on later loans, with no training."""

import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from ..config.settings import check_address, check_name
from ..config.sources import name_from
from ..decision.summary import kinds_of
from ..errors import WorkbenchError, in_python_terms
from ..monitoring.backtest import BacktestFindings
from ..report.backtest import sections, write_backtest
from ..report.description import backtest_description
from ..report.document import to_html
from ..scoring.model import Model
from ..store.folder import locked
from ..tracking.publication import LaterRun
from ..tracking.sender import NotSent, Sender, tracking_address
from .later_loans import BacktestOptions, identify, score_later
from .models import is_address
from .reports import require_own_kind


class Backtest:
    """A finished back-test.

    Attributes:
        summary: what its summary.json holds. The keys rows, bad, ks, auc, ranking, calibration, score_psi, feature_psi,
            flags and delta_ks are also attributes. Those that need outcomes are None without them.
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
        self.delta_ks = self.summary["delta_ks"]
        self.folder, self.report = folder.absolute(), folder.absolute() / "report.html"

    def __repr__(self) -> str:
        return f"<Backtest {self.folder.name!r}: {self.rows:,} rows, flags {[flag['kind'] for flag in self.flags]}>"

    def _repr_html_(self) -> str:
        return to_html(sections(self.findings)[:1])


@in_python_terms
def backtest(
    model: Model | str | Path,
    data: Any,
    *,
    against: Model | str | Path | None = None,
    on_notice: Callable[[str], None] = warnings.warn,
    **settings: Any,
) -> Backtest:
    """Judge a model on later loans, write a report, and log an MLflow run.

    Args:
        model: a model, its folder, or its address in MLflow.
        data: a DataFrame or a path. It needs the model's features.
        against: another model in any of those forms, or a column with a score, to compare on the same loans.
        on_notice: called with each message that does not stop the work.
        settings: `target`, without which only the drift is measured; `bad` and `good`, which default to the model's
            statuses; `time`, `segment` and `protected`, to report by; `weight` and `group`; the file's `encoding`,
            `decimal`, `date_order` and `sheet`; and `name`, `out` and `tracking_uri` as for `run`. A column that
            played one of those roles in the model's experiment, or was today's score, is used without being named.
    """
    options = BacktestOptions.of(**{key: value for key, value in settings.items() if value is not None})
    check_address(options.tracking_uri, "tracking_uri")
    if options.target is None and (options.bad or options.good):
        raise WorkbenchError("--bad and --good would do nothing without --target. Add it, or remove them.")
    uri = tracking_address(options.tracking_uri)
    model = options.opened(model)
    name = check_name(
        options.name or "backtest" + (f"-{name_from(data)[:90]}" if isinstance(data, str | Path) else "")
    )
    folder = options.out / name
    require_own_kind(folder, "feature_psi", "a back-test")
    with closing(Sender()) as sender:
        loans = score_later(model, data, options, _model_or_column(against, options))
        findings = BacktestFindings(name, loans)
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
        figures |= {"delta_ks": summary.delta_ks.estimate} if summary.delta_ks else {}
        run = LaterRun(
            "backtest",
            name,
            model,
            identify(data, loans),
            {f"backtest_{key}": value for key, value in figures.items() if value is not None},
            {"flags": kinds_of(summary.flags)},
            backtest_description(findings),
            findings.curves,
            files,
        )
        try:
            sender.call_alone("send_later_run", options.out.resolve(), uri, run)
        except NotSent as error:
            on_notice(f"The back-test is saved, but has not reached MLflow: {error}")
    return Backtest(findings, folder)


def _model_or_column(against: Model | str | Path | None, options: BacktestOptions) -> Model | str | None:
    """Text is a model's if it names a folder or an address, and otherwise a column's."""
    if against is None:
        return None
    is_model = isinstance(against, Model) or is_address(against) or Path(against).is_dir()
    return options.opened(against) if is_model else str(against)
