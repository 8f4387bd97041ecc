"""What the search did, and which of the loss's terms mattered."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ..plots import search as plots
from ..store.records import Record
from .document import Block, Heading, Picture, Table
from .tables import short, signed
from .verdict import Findings

METRIC_NAMES = {"auc": "AUC", "ks": "KS", "smoothed_ks": "smoothed KS"}
_EDGE = 0.03
_FEWEST_FOR_CORRELATION = 5


def trials_table(records: Sequence[Record]) -> Any:
    return pd.DataFrame(
        {"split": r.split, "arm": r.arm, "number": r.number, "state": r.state, "score": r.score}
        | r.params
        | r.metrics
        | {"reason": r.reason}
        for r in records
    )


def search(findings: Findings) -> Iterator[Block]:
    evaluation = findings.evaluation
    metric = METRIC_NAMES[evaluation.settings["metric"]]
    studies = {
        arm: trials_table(evaluation.select("trial", arm, evaluation.shipping))
        for arm in ("bce_tuned", "ks_tuned")
    }
    trials, ranges = studies["ks_tuned"], evaluation.manifest["ranges"]
    yield Heading("The search")
    which = (
        " This is the last study, on all rows, which gave the shipped model."
        if len(evaluation.tested) > 1
        else ""
    )
    yield f"Each of the two studies had {len(trials)} trials, ranked by mean {metric} on the inner folds.{which}"
    if (trials.state == "pruned").any():
        yield (
            "A pruned trial was stopped once it was unlikely to catch up with the best, and shows the score that it "
            "had by then. To map the whole space, set pruning = false."
        )
    yield Picture("history", plots.history(studies, metric), "Validation score by trial")
    scales = {name: bounds["log"] for name, bounds in ranges["ks_tuned"].items()}
    winner = evaluation.final("ks_tuned").number
    yield Picture(
        "slices",
        plots.slices(trials, scales, winner, metric),
        "Validation score by weight; the star is the winner",
    )
    for arm in ("ks_tuned", "bce_tuned"):
        final, importances = evaluation.final(arm), evaluation.looks[-1]["importances"][arm]
        table = [
            {
                "Parameter": name,
                "Best": short(final.params[name]),
                "Range": f"{short(bounds['low'])} to {short(bounds['high'])}" + ", log" * bounds["log"],
                "On an edge": _edge(final.params[name], bounds),
                "Importance": f"{importances[name]:.0%}" if name in importances else "–",
            }
            for name, bounds in ranges[arm].items()
        ]
        yield Table(pd.DataFrame(table), f"The winner for {arm}: trial {final.number}")
    yield (
        "A best value on an edge may call for a wider range, unless it is a weight of 0, which turns a term off. "
        "Importance is Optuna's PED-ANOVA, and needs at least eight trials."
    )
    yield Heading("Promised and delivered", 3)
    yield "The best of many trials is partly the luckiest, so validation tends to promise more than new rows give."
    titles = {
        "val_ks": "ΔKS promised",
        "heldout_ks": "ΔKS held out",
        "val_auc": "ΔAUC promised",
        "heldout_auc": "ΔAUC held out",
    }
    yield Table(
        pd.DataFrame(
            {"Arm, against bce": arm}
            | {
                title: signed(findings.mean(arm, name) - findings.mean("bce", name))
                for name, title in titles.items()
            }
            for arm in ("ks_tuned", "bce_tuned")
        )
    )
    yield from _proxy_and_ks(trials)
    if evaluation.settings["pareto"]:
        yield from _pareto(trials, list(scales), metric)


def ablation(findings: Findings) -> Iterator[Block]:
    evaluation = findings.evaluation
    if not (removals := evaluation.select("ablation")):
        return
    winner, table = evaluation.final("ks_tuned"), []
    for record in (winner, *removals):
        row = {
            "Model": "the winner"
            if record is winner
            else f"{record.arm} from {short(winner.params[record.arm])} to {record.params[record.arm]:g}"
        }
        for title, name in (("KS", "val_ks"), ("AUC", "val_auc"), ("Raw log loss", "val_raw_log_loss")):
            value = record.metrics.get(name)
            row[title] = "failed" if value is None else f"{value:.4f}"
            row[f"Δ{title}"] = (
                "–" if value is None or record is winner else signed(value - winner.metrics[name])
            )
        table.append(row)
    yield Heading("Ablation")
    yield (
        "Each term is removed from the winner in turn, on the inner folds. The winner was chosen on those same "
        "folds, so a small drop is expected even from a term that does nothing."
    )
    if all(record.params == winner.params for record in removals):
        yield "Here the winner is plain BCE, so there is nothing to remove."
    yield Table(pd.DataFrame(table))


def _edge(value: float, bounds: Mapping[str, Any]) -> str:
    low, high = bounds["low"], bounds["high"]
    if not low <= value <= high:
        return "outside"
    if low == high or isinstance(low, bool):
        return "no"
    place = math.log(value / low) / math.log(high / low) if bounds["log"] else (value - low) / (high - low)
    return "low edge" if place <= _EDGE else "high edge" if place >= 1 - _EDGE else "no"


def _proxy_and_ks(trials: Any) -> Iterator[Block]:
    yield Heading("Does a lower loss go with a higher KS?", 3)
    complete = (
        trials[trials.state == "complete"].reindex(columns=["state", "val_proxy_value", "val_ks"]).dropna()
    )
    if min(complete.val_proxy_value.nunique(), complete.val_ks.nunique()) < _FEWEST_FOR_CORRELATION:
        yield (
            f"This needs {_FEWEST_FOR_CORRELATION} distinct complete trials, "
            f"and the study has {complete.val_ks.nunique()}."
        )
        return
    rho = complete.val_proxy_value.corr(complete.val_ks, method="spearman")
    chance = max(0.3, 1.96 / math.sqrt(len(complete) - 1))  # A few trials correlate by luck.
    reading = "Yes" if rho < -chance else "No, with a lower KS" if rho > chance else "Not clearly"
    yield (
        f"{reading}: over {len(complete)} complete trials the rank correlation is {rho:+.2f}, where a faithful proxy "
        "would give −1. Every trial's out-of-fold scores are valued at the default weights, so that they compare."
    )
    yield Picture("proxy_value", plots.proxy_against_ks(complete), "Validation KS against the loss's value")


def _pareto(trials: Any, names: list[str], metric: str) -> Iterator[Block]:
    ordered = trials[trials.state == "complete"].sort_values(
        ["val_raw_calibration_error", "score"], ascending=[True, False]
    )
    front = ordered[ordered.score > ordered.score.cummax().shift(fill_value=-math.inf)]
    yield Heading("Pareto front", 3)
    yield (
        f"No other trial beats these on both {metric} and raw calibration. "
        f"ks_tuned is the one with the highest {metric}."
    )
    yield Picture("pareto", plots.pareto_front(ordered, front, metric), "The Pareto front")
    titles = {"score": metric, "val_ks": "KS", "val_raw_calibration_error": "Raw calibration error"}
    shown = {title: front[name].map("{:.4f}".format) for name, title in titles.items()}
    yield Table(pd.DataFrame({"Trial": front.number} | shown | {name: front[name] for name in names}))
