"""What the search did, and which of a loss's terms mattered."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..decision.findings import Findings
from ..learners.criterion import Criterion
from ..plots import search as plots
from ..plots.style import Lines
from ..store.manifest import ArmInfo, Range
from .blocks import Block, Heading, Picture, Table
from .cells import Cell, change, count, difference, fixed, parameter, percent, short

_EDGE = 0.03


def search(findings: Findings, lines: Lines) -> Iterator[Block]:
    """The shipping studies' trials and winners."""
    manifest = findings.manifest
    metric, tuned = Criterion.of(manifest.settings).title, manifest.named("tuned")
    studies = {arm.name: _with_eligibility(findings, arm) for arm in manifest.studied}
    budgets = ", ".join(f"{len(trials)} for {arm}" for arm, trials in studies.items())
    yours = f" Those for {tuned[0]} are your own study's." if manifest.own_study else ""
    which = ""
    if len(manifest.tested) > 1:
        which = (
            " These are the studies on all rows, which gave the shipped models; each outer fold had its own."
        )
    yield f"Trials, ranked by mean {metric} on the inner folds: {budgets}.{yours}{which}"
    if (split := manifest.splits[-1]).searched:
        yield (
            f"The trials and the ablations trained on a weighted sample of {split.searched:,} of the "
            f"{split.development:,} "
            "development rows, which favours the rarer class. The arms trained on the whole table."
        )
    if any((trials.state == "pruned").any() for trials in studies.values()):
        yield (
            "A pruned trial was stopped once it was unlikely to catch up with the best, and shows the score that it "
            "had by then. To see what each weight does, run `workbench sweep`."
        )
    if any((trials.state == "reference").any() for trials in studies.values()):
        yield "A cross marks a reference trial, such as plain BCE. It is there for comparison, and cannot win."
    yield Picture("history", partial(plots.history, studies, lines, metric), "Validation score by trial")
    for arm in manifest.studied:
        yield Heading(f"The study for {arm.name}")
        yield from _study(
            findings, arm, studies[arm.name], lines, "" if arm.name == tuned[0] else f"_{arm.name}"
        )
    yield Heading("Promised and delivered")
    yield "The best of many trials is partly the luckiest, so validation tends to promise more than new rows give."
    rows = [
        {"Arm": arm.name}
        | {
            f"Plain Δ{name.upper()} {when}": change(value)
            for name in ("ks", "auc")
            for when, value in zip(("promised", "held out"), findings.promised(arm.name, name), strict=True)
        }
        for arm in manifest.studied
        if any(findings.promised(arm.name, "auc"))
    ]
    if rows:
        yield Table(rows, f"Gains over {manifest.named('baseline')[0]}")
    yield from _ablation(findings)


def _study(findings: Findings, arm: ArmInfo, trials: Any, lines: Lines, suffix: str) -> Iterator[Block]:
    metric, colour = Criterion.of(findings.manifest.settings).title, lines[arm.name]["color"]
    final = findings.evaluation.final(arm.name)
    importances = findings.evaluation.looks[-1].importances[arm.name]
    searched = {name: bounds.log for name, bounds in arm.ranges.items() if bounds.low != bounds.high}
    if arm.loss and searched and len(trials) > 2:
        draw = partial(plots.slices, trials, searched, final.number, colour, metric)
        yield Picture(f"slices{suffix}", draw, "Validation score by weight; the star is the winner")
    rows = [
        {
            "Parameter": name,
            "Best": parameter(final.params[name]),
            "Range": _range(bounds),
            "On an edge": _edge(final.params[name], bounds),
        }
        | ({"Importance": percent(importances.get(name), 0)} if importances else {})
        for name, bounds in arm.ranges.items()
    ]
    yield Table(rows, f"The winner for {arm.name}: trial {final.number}")
    if importances:
        yield (
            "Importance is Optuna's PED-ANOVA over the "
            f"{(trials.state == 'complete').sum()} trials that ran to "
            "their end."
        )
    for reason, times in Counter(trials.reason.dropna()).most_common(3):
        yield f"{times} failed because {reason}."
    yield Table(
        [_trial_cells(trial, arm, metric) for trial in trials.to_dict("records")],
        f"Every trial for {arm.name}",
        folded=True,
    )
    if arm.loss and (link := findings.faithfulness(arm.name)):
        reading = (
            "unclear" if not link.beyond_chance else "yes" if link.correlation < 0 else "no, with a lower one"
        )
        yield (
            f"Does a lower loss go with a higher KS? Over {link.trials} complete trials, {reading}: the rank "
            f"correlation is {link.correlation:+.2f}, where a faithful proxy would give −1. Every trial is "
            "valued at the default weights."
        )
        draw = partial(plots.proxy_against_ks, trials[trials.state != "pruned"], colour)
        yield Picture(f"proxy_value{suffix}", draw, "Validation KS against the loss's value")
    if arm.loss and findings.manifest.settings.pareto:
        front = findings.pareto_front(arm.name)
        yield f"No other trial beats these on both {metric} and raw calibration. {arm.name} has the highest {metric}."
        yield Picture(
            f"pareto{suffix}", partial(plots.pareto_front, trials, front, colour, metric), "The Pareto front"
        )
        yield Table(
            [_trial_cells(trial, arm, metric) for trial in front.to_dict("records")],
            f"The Pareto front for {arm.name}",
        )


def _ablation(findings: Findings) -> Iterator[Block]:
    if not (ablations := findings.ablations()):
        return
    yield Heading("Ablation")
    if ablations[0].held_out:
        yield (
            "Each term is turned off in the winner in turn, and the result is tested on the held-out rows, "
            "which had no say in the winner. So it is at the default weights, if those rank worse than BCE."
        )
    else:
        yield (
            "Each term is turned off in the winner, on the inner folds that chose it, so even an idle term "
            "shows a small drop."
        )
    rows = [
        {
            "Arm": one.arm,
            "Without": one.term,
            "ΔKS": difference(one.held_out) if one.held_out else change(one.on_inner_folds or 0.0),
        }
        for one in ablations
    ]
    yield Table(rows, "The change in KS without each term")


def _with_eligibility(findings: Findings, arm: ArmInfo) -> Any:
    """The shipping study's trials. One that cannot win has the state "reference"."""
    manifest = findings.manifest
    records = findings.evaluation.select("trial", arm.name, manifest.shipping)
    trials = findings.trials(arm.name, manifest.shipping)
    trials["note"] = [manifest.why_it_cannot_win(record) or "" for record in records]
    return trials.assign(
        state=trials.state.mask((trials.state == "complete") & (trials.note != ""), "reference")
    )


def _trial_cells(trial: dict[str, Any], arm: ArmInfo, metric: str) -> dict[str, Cell]:
    titles = {"score": metric, "val_ks": "KS", "val_raw_calibration_error": "Raw calibration error"}
    figures = {
        title: fixed(None if trial["state"] == "failed" else trial[name]) for name, title in titles.items()
    }
    return (
        {
            "Trial": count(trial["number"]),
            "State": f"reference: {trial['note']}" if trial["state"] == "reference" else trial["state"],
        }
        | {name: parameter(trial[name]) for name in arm.ranges}
        | figures
    )


def _range(bounds: Range) -> str:
    if bounds.low == bounds.high:
        return "fixed"
    if bounds.choices:
        return ", ".join(map(str, bounds.choices))
    return f"{short(bounds.low)} to {short(bounds.high)}{', log' if bounds.log else ''}"


def _edge(value: Any, bounds: Range) -> str:
    low, high = bounds.low, bounds.high
    if value not in bounds:
        return "outside"
    if low == high or bounds.choices:
        return "no"
    place = math.log(value / low) / math.log(high / low) if bounds.log else (value - low) / (high - low)
    return "low edge" if place <= _EDGE else "high edge" if place >= 1 - _EDGE else "no"
