"""Writing a copy of a model whose PDs fit later loans."""

import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ..config.settings import check_address
from ..errors import WorkbenchError, in_python_terms
from ..monitoring.recalibration import FEWEST_FOR_SLOPE, Refit, fit_recalibration, recalibrated
from ..report.cells import markdown_text
from ..scoring.feed import require_unbroken
from ..scoring.files import replacing
from ..scoring.model import Model
from ..scoring.stored import require_outside_models
from ..store.folder import disk_errors
from ..store.portable import save_mlflow_model
from ..tracking.publication import LaterRun
from ..tracking.sender import NotSent, Sender, tracking_address
from .later_loans import LaterOptions, identify, score_later


class Recalibration(NamedTuple):
    """A finished recalibration."""

    model: Model
    folder: Path
    refit: Refit
    """The shift and the slope, and the metrics before and after."""
    sentences: list[str]
    model_uri: str | None
    """The new model in MLflow, if it arrived there."""


@in_python_terms
def recalibrate(
    model: Model | str | Path,
    data: Any,
    output: str | Path,
    *,
    force: bool = False,
    on_notice: Callable[[str], None] = warnings.warn,
    **settings: Any,
) -> Recalibration:
    """Write a new model with the same ranking and PDs that fit later loans, and log it to MLflow.

    Args:
        model: a model, its folder, or its address in MLflow. It is never changed.
        data: a DataFrame or a path. It needs the model's features, and outcomes.
        output: the new model's folder, which must be new or empty.
        force: goes on although the feed looks broken.
        on_notice: called with each message that does not stop the work.
        settings: `target`; and `bad`, `good`, `weight`, `group`, `encoding`, `decimal`, `sheet`, `out` and
            `tracking_uri` as for `backtest`.
    """
    options, folder = (
        LaterOptions.of(**{key: value for key, value in settings.items() if value is not None}),
        Path(output),
    )
    check_address(options.tracking_uri, "tracking_uri")
    if options.target is None:
        raise WorkbenchError("Name the column that holds the outcome with --target.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WorkbenchError(
            f"-o: {folder} exists, and a model is never replaced. Give the new one a folder of its own."
        )
    require_outside_models(folder)
    require_outside_models(options.out)
    with closing(Sender()) as sender:
        old = options.opened(model)
        loans = score_later(old, data, options)
        if loans.y is None:
            raise WorkbenchError(
                f"No loan has an outcome in {options.target!r}. Bring loans that have matured."
            )
        if not force:
            require_unbroken(loans.feed, "--force")
        refit = fit_recalibration(loans)
        new = recalibrated(loans, refit)
        with disk_errors(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder) as draft:
                save_mlflow_model(new, draft)
        sentences = [*loans.notes, *_sentences(old, new, refit)]
        metrics = {
            name: getattr(new.card.recalibrated, name)
            for name in ("rows", "bad", "bad_rate", "shift", "slope")
        }
        metrics |= {f"before_{name}": value for name, value in refit.before.items()}
        metrics |= {f"after_{name}": value for name, value in refit.after.items()}
        text = "\n\n".join(map(markdown_text, sentences))
        run = LaterRun(
            "recalibration",
            f"recalibrated: {folder.name}",
            old,
            identify(data, loans),
            metrics,
            {},
            text,
            model=new,
        )
        try:
            options.out.mkdir(parents=True, exist_ok=True)
            logged = sender.call_alone(
                "send_later_run", options.out.resolve(), tracking_address(options.tracking_uri), run
            )
        except (NotSent, OSError) as error:
            on_notice(f"The model is saved, but has not reached MLflow: {error}")
            return Recalibration(new, folder, refit, sentences, None)
    return Recalibration(new, folder, refit, sentences, f"runs:/{logged}/model")


def _sentences(old: Model, new: Model, refit: Refit) -> list[str]:
    fitted = new.card.recalibrated
    assert fitted is not None
    before, after, change = refit.before, refit.after, refit.log_loss_change
    moved = f"The log-odds are multiplied by {refit.slope:.3f} and moved by {refit.shift:+.3f}."
    if refit.slope == 1:
        moved = (
            f"A slope needs {FEWEST_FOR_SLOPE} bad borrowers and as many good ones, so only the level is moved: the "
            f"log-odds by {refit.shift:+.3f}."
        )
    finding = "a clear gain" if change.high < 0 else "no clear gain, so the old model may do as well"
    sentences = [
        f"Fitted on {fitted.rows:,} loans, {fitted.bad:,} of them bad. {moved} The ranking is the same.",
        "On rows that it was not fitted to, observed over expected goes from "
        f"{before['observed_over_expected']:.2f} to "
        f"{after['observed_over_expected']:.2f}, and log loss from {before['log_loss']:.4f} to {after['log_loss']:.4f} "
        f"({change.estimate:+.4f}, 95% interval {change.low:+.4f} to {change.high:+.4f}). That is {finding}.",
    ]
    if new.scorecard:
        scale = new.scorecard.scale
        sentences.append(
            f"The points are the same. Odds of {scale.base_odds:g} are now at {scale.base_score:.2f} "
            "points, and double "
            f"every {scale.points_to_double:.2f}."
        )
    if new.card.grades:
        sentences.append("Each grade keeps its range of PDs, so some loans change grade.")
    if new.card.cutoff_is_a_pd:
        setter = "the prices" if new.card.cutoff_by == "profit" else "you"
        sentences.append(
            f"The cut-off stays at a PD of {new.cutoff:.2%}, as {setter} set it, so other applicants pass."
        )
    elif old.cutoff is not None:
        sentences.append(
            f"The cut-off goes from a PD of {old.cutoff:.2%} to {new.cutoff:.2%}, and approves the same applicants."
        )
    return sentences
