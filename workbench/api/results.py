"""A finished experiment, for Python and notebooks."""

from contextlib import closing
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..decision.findings import Findings
from ..errors import WorkbenchError, in_python_terms
from ..learners.criterion import Criterion
from ..scoring.model import Model
from ..store import LEDGER_FILE_NAME
from ..store.evaluation import UNFINISHED, published
from ..store.ledger import Ledger, require_experiment
from .mending import mend

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from optuna import Study

# The report and Optuna are imported on use: scoring a stored model needs neither.


class Results:
    """A finished experiment. Everything comes from the stored results, and nothing here trains or writes.

    Attributes:
        folder: where the experiment is.
        summary: what summary.json holds.
        findings: the typed summary, and the detail behind the report.
    """

    def __init__(self, folder: Path) -> None:
        require_experiment(folder)
        self.folder = folder.absolute()
        with closing(Ledger(folder)) as ledger:
            if ledger.manifest and ledger.manifest.sweep:
                raise WorkbenchError(
                    f"{folder} is a sweep, which has no model. Its command writes its page again."
                )
            # Its model folder may still hold an earlier look's arm.
            if (summary := published(ledger)) is None:
                raise WorkbenchError(UNFINISHED)
            self.summary: dict[str, Any] = summary
            self.findings = Findings.read(ledger, summary)

    @property
    def verdict(self) -> str | None:
        """On the first loss: better, worse, no_gain or inconclusive. None under `loss="none"`."""
        return self.findings.summary.verdict

    @property
    def verdicts(self) -> dict[str, str]:
        """On each loss, by its tuned arm."""
        return dict(self.findings.summary.verdicts)

    @property
    def recommended(self) -> str:
        """The arm to ship."""
        return self.findings.summary.recommended

    @property
    def gain(self) -> dict[str, float]:
        """The first loss over BCE in the judge's unit, where higher is better. It has the keys of `delta_ks`."""
        return asdict(self.findings.summary.gain) if self.findings.summary.gain else {}

    @property
    def delta_ks(self) -> dict[str, float]:
        """The first loss minus BCE: estimate, low, high and standard_error."""
        return dict(self.summary["delta_ks"] or {})

    @property
    def best_params(self) -> dict[str, Any]:
        """The first loss's best weights."""
        return dict(self.summary["best_params"])

    @property
    def flags(self) -> list[dict[str, Any]]:
        """The red flags: a kind, a message and columns each."""
        return [flag.model_dump() for flag in self.findings.summary.flags]

    @property
    def report(self) -> Path:
        """The path of report.html."""
        return self.folder / "report.html"

    @property
    def arms(self) -> Any:
        """A DataFrame of held-out metrics, a row for each arm."""
        return pd.DataFrame(self.summary["arms"]).T.rename_axis("arm")

    @property
    def trials(self) -> Any:
        """A DataFrame of every trial of every study. `arm` and `split` tell the studies apart."""
        return self.findings.trials()

    @property
    def scores(self) -> Any:
        """A DataFrame of held-out rows, as in scores.parquet."""
        return pd.concat(
            [table.to_pandas() for table in self.findings.evaluation.tables()], ignore_index=True
        )

    @cached_property
    def plots(self) -> dict[str, "Figure"]:
        """Each of the report's plots, by name."""
        from ..report.document import pictures
        from ..report.single import sections

        return {picture.name: picture.figure for picture in pictures(sections(self.findings))}

    @cached_property
    def studies(self) -> dict[str, "Study"]:
        """A copy in memory of every Optuna study, by the arm that it tuned. An outer fold's is under "fold-1/ARM"."""
        from ..search.studies import as_shown, name_objectives, study_in_memory

        manifest, studies = self.findings.manifest, {}
        splits = dict.fromkeys(trial.split for trial in self.findings.evaluation.select("trial"))
        for split in dict.fromkeys([manifest.shipping, *splits]):
            for arm in manifest.studied:
                trials = [
                    as_shown(one, manifest)
                    for one in self.findings.evaluation.select("trial", arm.name, split)
                ]
                pareto = manifest.settings.pareto and arm.role == "tuned"
                study = study_in_memory(
                    trials, arm.ranges, pareto, study_name=manifest.study_name(arm.name, split)
                )
                name_objectives(study, Criterion.of(manifest.settings).key)
                studies[arm.name if split == manifest.shipping else f"{split}/{arm.name}"] = study
        return studies

    @property
    def study(self) -> "Study":
        """The study of the first loss's weights that gave the shipped arm."""
        if not self.verdicts:
            raise WorkbenchError('This experiment has loss="none", and so no study. Run one with a loss.')
        return self.studies[self.findings.manifest.named("tuned")[0]]

    @cached_property
    def models(self) -> dict[str, Model]:
        """Every arm's model, by name."""
        with closing(Ledger(self.folder)) as ledger:
            return {arm.name: self.findings.model(ledger, arm.name) for arm in self.findings.manifest.arms}

    @property
    def model(self) -> Model:
        """The recommended arm's."""
        return self.models[self.recommended]

    def __repr__(self) -> str:
        return f"<Results {self.folder.name!r}: {self.verdict or 'no loss tested'}, recommended {self.recommended}>"

    def _repr_html_(self) -> str:
        from ..plots.style import lines_of
        from ..report.blocks import Aside, Section, link_to
        from ..report.document import to_html
        from ..report.first_screen import first_screen
        from ..report.wording import winners

        summary = self.findings.summary
        title = Aside(f"The experiment {summary.name}, with {summary.settings['booster']}.")
        blocks = first_screen(self.findings, lines_of(self.findings.manifest.arms))
        return to_html([Section("", "", [title, *blocks, *winners(summary), link_to(self.report)])])


@in_python_terms
def load_results(name: str | Path, out: str | Path | None = None) -> Results:
    """Open a finished experiment.

    Args:
        name: its folder, such as "runs/cards", or its name.
        out: the output folder that holds an experiment of that name. The default is "runs".
    """
    mend(folder := find_folder(name, out))
    return Results(folder)


def find_folder(name: str | Path, out: str | Path | None) -> Path:
    """The folder that `load_results` would open."""
    is_path = len(Path(name).parts) > 1 or (Path(name) / LEDGER_FILE_NAME).exists()
    return Path(name) if out is None and is_path else Path(out or "runs") / name
