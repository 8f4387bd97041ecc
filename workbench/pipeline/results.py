"""A finished experiment, for Python and notebooks."""

from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..scoring.model import Model
from ..store.evaluation import Evaluation
from ..store.ledger import FILE_NAME, Ledger

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from optuna import Study

    from ..report.verdict import Findings

# The report and Optuna are imported on use: scoring a stored model needs neither.


class Results:
    """Everything comes from the stored results. Nothing here trains or writes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._evaluation = Evaluation.open(folder)
        self.summary: dict[str, Any] = dict(self._evaluation.published or {})
        """What summary.json holds."""

    @property
    def verdict(self) -> str:
        """One of better, worse, no_gain and inconclusive."""
        return str(self.summary["verdict"])

    @property
    def recommended(self) -> str:
        return str(self.summary["recommended"])

    @property
    def delta_ks(self) -> dict[str, float]:
        return dict(self.summary["delta_ks"])

    @property
    def best_params(self) -> dict[str, Any]:
        return dict(self.summary["best_params"])

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def arms(self) -> Any:
        """A DataFrame of held-out metrics, a row for each arm."""
        return pd.DataFrame(self.summary["arms"]).T.rename_axis("arm")

    @property
    def trials(self) -> Any:
        """A DataFrame of every trial of every study. `arm` tells the loss's study from the control's."""
        from ..report.search import trials_table

        return trials_table(self._evaluation.select("trial"))

    @property
    def scores(self) -> Any:
        """A DataFrame of held-out rows, as in scores.parquet."""
        return self._evaluation.scores.copy()

    @cached_property
    def plots(self) -> dict[str, "Figure"]:
        """Each of the report's plots, by name."""
        from ..report.document import Picture
        from ..report.single import blocks

        return {block.name: block.figure for block in blocks(self._findings) if isinstance(block, Picture)}

    @cached_property
    def study(self) -> "Study":
        """A copy in memory of the Optuna study over the loss's weights."""
        from ..tuning.space import Range
        from ..tuning.studies import study_in_memory

        evaluation = self._evaluation
        ranges = {name: Range(**bounds) for name, bounds in evaluation.manifest["ranges"]["ks_tuned"].items()}
        trials = evaluation.select("trial", "ks_tuned", evaluation.shipping)
        return study_in_memory(
            trials, ranges, evaluation.settings["pareto"], study_name=evaluation.settings["name"]
        )

    @cached_property
    def models(self) -> dict[str, Model]:
        with closing(Ledger(self.folder)) as ledger:
            return {arm: ledger.model(self._evaluation.final(arm)) for arm in self._evaluation.arms}

    @property
    def model(self) -> Model:
        """The recommended arm."""
        return self.models[self.recommended]

    @cached_property
    def _findings(self) -> "Findings":
        from ..report.verdict import Findings

        return Findings.of(self._evaluation)

    def __repr__(self) -> str:
        return f"<Results {self.folder.name!r}: {self.verdict}, recommended {self.recommended}>"

    def _repr_html_(self) -> str:
        from ..report.decision import arms_table, interval_picture, sentence
        from ..report.document import Lead, Table, to_html

        return to_html(
            [Lead(sentence(self.summary)), interval_picture(self.summary), Table(arms_table(self.summary))]
        )


def load_results(name: str | Path, out: str | Path | None = None) -> Results:
    """Open an experiment by its folder, such as "runs/cards", or by its name in `out` (default "runs")."""
    return Results(find_folder(name, out))


def find_folder(name: str | Path, out: str | Path | None) -> Path:
    is_path = len(Path(name).parts) > 1 or (Path(name) / FILE_NAME).exists()
    return Path(name) if out is None and is_path else Path(out or "runs") / name
