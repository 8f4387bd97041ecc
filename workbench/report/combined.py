"""Several experiments in one report."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ..decision.combined import PooledLoss, data_sets, pool, smallest_gain
from ..decision.findings import Findings
from ..errors import counted
from ..plots.intervals import Row, forest
from ..plots.style import INK, PROXY
from ..store.files import write_text
from ..store.ledger import FORMAT_VERSION
from .blocks import Aside, Block, Lead, Picture, Section, Table
from .cells import NONE, Cell, count, difference, fixed, percent_change
from .document import write
from .wording import ABOUT_PROXIES, FINDINGS, TERMS, in_words


def write_combined(
    experiments: Sequence[Findings], folder: Path, notes: Sequence[Section] = ()
) -> dict[str, Any]:
    """Write the documents and summary.json into `folder`, with further sections at the end. Returns that summary."""
    losses, min_gain = pool(experiments), smallest_gain(experiments)
    headline, date = _action(losses), max(findings.evaluation.looks[-1].time[:10] for findings in experiments)
    sections = [
        Section(
            "Decision",
            "Decision",
            [
                Lead(headline),
                *_overview(losses, min_gain),
                *_on_shared_loans(experiments),
                Aside(f"{TERMS} {ABOUT_PROXIES}"),
            ],
        )
    ]
    for loss in losses:
        sections.append(
            Section(f"The {loss.name} loss", "Losses", [*_details(loss, min_gain, len(losses) > 1)])
        )
    sections.append(Section("Every arm's held-out KS", "Arms", [_arms(experiments)]))
    folder.mkdir(parents=True, exist_ok=True)
    write(
        [*sections, *notes], f"Which training loss? {counted(len(experiments), 'experiment')}, {date}", folder
    )
    combined = {
        "format_version": FORMAT_VERSION,
        "headline": headline,
        "verdict": losses[0].verdict,
        "verdicts": {loss.tuned: loss.verdict for loss in losses},
        "judge": losses[0].aim.name,
        "gain": asdict(losses[0].gain),
        "delta_ks": asdict(losses[0].delta_ks),
        "data_sets": len(set(data_sets(experiments))),
        "experiments": [findings.summary.model_dump(mode="json") for findings in experiments],
    }
    write_text(folder / "summary.json", json.dumps(combined, indent=1, allow_nan=False) + "\n")
    return combined


def _action(losses: Sequence[PooledLoss]) -> str:
    better = [loss for loss in losses if loss.verdict == "better"]
    main = max(better, key=lambda loss: loss.gain.estimate) if better else losses[0]
    sets = counted(len(set(main.data_sets)), "data set")
    effect = FINDINGS[main.verdict].format(main.aim.title.removeprefix("the "))
    finding = f"Over {sets}, the tuned {main.name} loss {effect}"
    others = "" if better else "".join(f" {sentence}" for sentence in _on_the_others(losses[1:]))
    action = (
        f"Use the {main.name} loss"
        if better
        else "Keep BCE for now"
        if main.verdict == "inconclusive"
        else "Keep BCE"
    )
    return f"{action}. {finding}: pooled {in_words(main.gain, main.aim)}.{others}"


def _on_the_others(losses: Sequence[PooledLoss]) -> Iterator[str]:
    if decided := [loss.name for loss in losses if loss.verdict != "inconclusive"]:
        yield f"A worthwhile gain is ruled out for {' and '.join(decided)}."
    if undecided := [loss.name for loss in losses if loss.verdict == "inconclusive"]:
        yield f"For {' and '.join(undecided)}, the data cannot tell."


def _on_shared_loans(experiments: Sequence[Findings]) -> Iterator[str]:
    looks = Counter[str]()
    for findings, data in zip(experiments, data_sets(experiments), strict=True):
        looks[data] += len(findings.evaluation.looks)
    if (most := max(looks.values())) > 1:
        yield (
            f"These experiments have evaluated the same loans up to {most} times. Each one's interval assumes once, so "
            "the best of them is flattered."
        )


def _overview(losses: Sequence[PooledLoss], min_gain: float) -> Iterator[Block]:
    if len(losses) == 1:
        rows = _by_experiment(losses[0])
    else:
        rows = [Row(f"{loss.tuned}, pooled", loss.gain, INK, "D") for loss in losses]
    yield Picture(
        "forest", partial(forest, rows, min_gain, losses[0].aim.gain_title), "Each tuned loss minus BCE"
    )
    table: list[dict[str, Cell]] = [
        {
            "Loss": loss.name,
            f"{loss.aim.gain_title}, pooled": difference(loss.gain),
            "Verdict": loss.verdict.replace("_", " "),
            "Experiments": count(len(loss.members)),
            "Decided": count(len(loss.members) - loss.verdicts["inconclusive"]),
            "Their verdicts": ", ".join(
                f"{times} {verdict.replace('_', ' ')}" for verdict, times in loss.verdicts.most_common()
            ),
        }
        for loss in losses
    ]
    yield Table(table, "Each tuned loss minus BCE, with its 95% interval")
    yield (
        "The pooled estimate counts each data set once: experiments on the same loans are averaged first. "
        "Its interval is the wider of a t interval across the sets and the sets' own intervals combined."
    )


def _by_experiment(loss: PooledLoss) -> list[Row]:
    rows = [
        Row(summary.name, summary.lead(loss.tuned, summary.baseline), PROXY) for summary in loss.summaries
    ]
    return [*rows, Row("pooled", loss.gain, INK, "D")]


def _details(loss: PooledLoss, min_gain: float, with_forest: bool) -> Iterator[Block]:
    if with_forest:
        yield Picture(
            f"forest_{loss.name}",
            partial(forest, _by_experiment(loss), min_gain, loss.aim.gain_title),
            f"{loss.tuned} minus BCE",
        )
    rows = [
        {
            "Experiment": summary.name,
            "Held-out rows": count(summary.tested_rows[0]),
            "Out of time": "yes" if summary.out_of_time else "no",
            loss.aim.gain_title: difference(summary.lead(loss.tuned, summary.baseline)),
            "Verdict": summary.verdicts[loss.tuned].replace("_", " "),
            "Recommended": summary.recommended,
        }
        for summary in loss.summaries
    ]
    yield Table(rows, f"{loss.tuned} minus BCE, by experiment")
    manifest = loss.members[0].manifest
    plain, control = *manifest.named("baseline"), *manifest.named("control")
    pooled: list[dict[str, Cell]] = []
    for arm, other in ((loss.tuned, plain), (loss.tuned, control), (loss.default, plain), (control, plain)):
        intervals = {
            title: loss.difference(arm, other, name)
            for name, title in (("ks", "ΔKS"), ("auc", "ΔAUC"), ("log_loss", "ΔLog loss"))
        }
        if cells := {title: difference(interval) for title, interval in intervals.items() if interval}:
            pooled.append({"Difference": f"{arm} − {other}", **cells})
    yield Table(pooled, "Pooled differences, with 95% intervals")
    costs = {
        f"{arm}, {stage}": [summary.calibration_cost(arm, metric) for summary in loss.summaries]
        for arm in (loss.tuned, loss.default)
        for stage, metric in (("raw", "raw_log_loss"), ("calibrated", "log_loss"))
    }
    names = [*(summary.name for summary in loss.summaries), "mean over data sets"]
    rows = [
        {"Experiment": name}
        | {title: percent_change([*own, loss.mean(own)][at]) for title, own in costs.items()}
        for at, name in enumerate(names)
    ]
    yield Table(rows, "Held-out log loss, relative to that of calibrated BCE; above 0 is worse")
    if terms := loss.ablations():
        rows = [{"Without": term, "Pooled ΔKS": difference(interval)} for term, interval in terms.items()]
        yield Table(rows, f"The change in held-out KS when one term leaves {loss.tuned}")


def _arms(experiments: Sequence[Findings]) -> Table:
    arms = dict.fromkeys(arm for findings in experiments for arm in findings.summary.arms)
    rows = [
        {"Experiment": s.name} | {arm: fixed(s.arms[arm]["ks"], 3) if arm in s.arms else NONE for arm in arms}
        for s in (findings.summary for findings in experiments)
    ]
    return Table(rows, "Held-out KS")
