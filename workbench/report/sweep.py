"""A sweep's page: what was found, and then the plots and the points behind it."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..decision.sweep import Effect, SweepFindings
from ..evaluation.judges import judge_of
from ..metrics.intervals import Interval
from ..plots import sweep as plots
from ..store.files import write_text
from .blocks import Aside, Block, Lead, Picture, Section, Table
from .cells import NONE, Cell, difference, fixed, parameter, percent, short, signed
from .document import write

_SMOOTHED = (
    "KS is the mean over the folds. ΔKS is the difference from BCE in smoothed KS, which lets a loan near the cut-off "
    "count in part, so it is not quite the difference of two of those."
)


def headline(findings: SweepFindings) -> str:
    """The one instruction that follows from the points."""
    if findings.table[1:].ks.isna().all():
        return "No point of this loss could be trained. Narrow its ranges."
    turn_off, idle, search, rest = findings.instruction
    parts = [f"set {name} to {short(off)}" for name, off in turn_off.items()]
    parts += [f"{name} then does nothing" for name in idle]
    if search:
        parts.append("search " + ", and ".join(f"{name} {_span(values)}" for name, values in search.items()))
    if not parts:
        return "Keep BCE: no weight of this loss is likely to raise KS."
    if rest:
        parts.append(f"{' and '.join(rest)} {'is' if len(rest) == 1 else 'are'} unlikely to gain")
    text = "; ".join(parts)
    return f"{text[0].upper()}{text[1:]}."


def sentences(findings: SweepFindings) -> list[str]:
    """How the points compare with BCE, what each parameter does, and what the defaults do."""
    effects = (_what_it_does(findings, effect) for effect in findings.effects)
    return [*_on_the_points(findings), *effects, *_on_the_defaults(findings), *_on_the_aim(findings)]


def sections(findings: SweepFindings) -> list[Section]:
    """The findings and plots, and every point."""
    rows = [_cells(findings, row) for _, row in findings.table.iterrows()]
    return [
        Section("Findings", "Sweep", [*_first_screen(findings)]),
        Section(
            "Every point",
            "Sweep",
            [Table(rows, "Each point, out of fold, with 95% intervals"), Aside(_SMOOTHED)],
        ),
    ]


def write_sweep(findings: SweepFindings, folder: Path) -> None:
    """Write the documents, sweep.csv and, last, summary.json."""
    manifest = findings.manifest
    title = f"{manifest.settings.name}: what does each weight of {manifest.losses[0].class_name} do?"
    write(sections(findings), title, folder)
    write_text(folder / "sweep.csv", findings.table.to_csv(index=False))
    write_text(folder / "summary.json", json.dumps(findings.summary(), indent=1) + "\n")


def _first_screen(findings: SweepFindings) -> Iterator[Block]:
    plan, manifest = findings.plan, findings.manifest
    yield Lead(headline(findings))
    yield from sentences(findings)
    lines = {name: findings.line(name) for name in plan.lines}
    on_log_scale = [name for name, bounds in manifest.studied[0].ranges.items() if bounds.log]
    draw = partial(
        plots.along_ranges, lines, findings.table.iloc[0], manifest.settings.least_gain, on_log_scale
    )
    yield Picture("weights", draw, "ΔKS and calibration along each range")
    split, alone = (
        manifest.splits[0],
        "Each term is swept with the other terms off. " if len(plan.terms) > 1 else "",
    )
    sample = f"a weighted sample of {split.searched:,} of the " if split.searched else ""
    yield Aside(
        f"{alone}Bars are 95% intervals, and the dotted line is the smallest worthwhile gain. Every point is trained "
        f"to its end on the same {split.inner_folds} folds of {sample}{split.development:,} development rows, "
        f"{split.development_bad:,} of them bad, and scored out of fold. Those rows also stop the boosters, so this is "
        "a map and no verdict. “Clearly” allows for the number of points."
    )
    if plan.grid_of:
        grid = [findings.rows(numbers) for numbers in plan.grid]
        values = {name: plan.values[name] for name in plan.grid_of}
        draw = partial(plots.heat_maps, grid, [findings.clear(row) for row in grid], values)
        yield Picture("heat_map", draw, "{} against {}".format(*plan.grid_of))
    curves = {
        name: {
            f"{value:g}": findings.curves[number]
            for value, number in zip(plan.values[name], plan.lines[name], strict=True)
            if number is not None and number in findings.curves
        }
        for name in plan.terms or plan.lines
    }
    yield Picture(
        "scales", partial(plots.scales, curves, findings.curves[None]), "Raw scores against calibrated PDs"
    )
    yield Aside(
        "A raw score on the diagonal is already a PD. The further from it, the more the calibrator must undo."
    )


def _on_the_points(findings: SweepFindings) -> Iterator[str]:
    if (points := findings.table[1:].dropna(subset="ks")).empty:
        return
    clear = findings.clear(points)
    if clear.max() > 0:
        best = points.loc[points.delta_ks[clear > 0].idxmax()]
        where = _weights(best, findings.plan.values)
        yield f"The loss ranks better than BCE at {where} ({_delta(best)}). A run will test it on held-out rows."
    else:
        harm = f", and {(clear < 0).sum()} rank clearly worse" if clear.min() < 0 else ""
        yield f"None of the {len(points)} points ranks clearly better than BCE{harm}."


def _what_it_does(findings: SweepFindings, effect: Effect) -> str:
    name, row, distorted, plan = effect.name, effect.telling, effect.most_distorted, findings.plan
    at = f"at {short(row[name])}, {_delta(row)}"
    reach = max(-row.delta_ks_low, row.delta_ks_high)
    only = "only distorts the scale" if distorted is not None else "changes little"
    text = {
        "raises": f"{name} changes the ranking for the better: {at}.",
        "lowers": f"{name} changes the ranking for the worse: {at}.",
        "little": f"{name} {only}: along its range, KS stays within {reach:.3f} of BCE's.",
        "unknown": f"the data cannot tell whether {name} changes the ranking: {at}.",
    }[effect.ranking]
    line = findings.line(name).dropna(subset="ks")
    # No value of it is BCE, so a gap to BCE is the term's doing, and only the change along the line is its own.
    if name not in plan.terms and effect.ranking in ("raises", "lowers") and len(line) > 1:
        first, last = (
            f"{signed(end.delta_ks)} at {short(end[name])}" for end in (line.iloc[0], line.iloc[-1])
        )
        text = f"{name} takes ΔKS from {first} to {last}."
    others = _weights(row, [other for other in plan.values if other != name])
    text = f"With {others}, {text}" if others else text.replace("the data", "The data", 1)
    if distorted is None:
        return text
    return (
        f"{text} At {short(distorted[name])} its raw probabilities are off by {distorted.raw_calibration_error:.1%}, "
        f"against {findings.table.raw_calibration_error[0]:.1%} for BCE, and {distorted.calibration_error:.1%} once "
        "calibrated."
    )


def _on_the_defaults(findings: SweepFindings) -> Iterator[str]:
    defaults, without = findings.rows([0]).iloc[0], findings.plan.without
    if defaults.reason or not without:
        return
    text = f"With every term at its default, {_delta(defaults)}."
    rest = findings.rows(list(without.values())).set_axis(list(without)).dropna(subset="ks")
    if defaults.delta_ks_high < 0 and len(rest) and rest.delta_ks.max() > defaults.delta_ks / 2:
        term = rest.delta_ks.idxmax()
        text += f" Turning off {term} wins back most of that: {_delta(rest.loc[term])}."
    yield text


def _on_the_aim(findings: SweepFindings) -> Iterator[str]:
    if (metric := findings.manifest.settings.metric) not in ("auc", "ks", "smoothed_ks"):
        yield f"A sweep maps only KS, so all this says nothing of {judge_of(metric).title}. A run will test that."


def _weights(row: Any, names: Iterable[str]) -> str:
    return ", ".join(f"{name} = {short(row[name])}" for name in names)


def _span(values: list[float]) -> str:
    return f"at {short(values[0])}" if len(values) == 1 else f"from {short(values[0])} to {short(values[-1])}"


def _delta(row: Any) -> str:
    return f"ΔKS {signed(row.delta_ks)} [{signed(row.delta_ks_low)}, {signed(row.delta_ks_high)}]"


def _cells(findings: SweepFindings, row: Any) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"Point": row.point}
    cells |= {
        name: NONE if row.point == "bce" else parameter(float(row[name])) for name in findings.plan.values
    }
    titles = ("KS", "ΔKS", "Raw calibration error", "Calibration error")
    if row.isna().ks:
        return cells | dict.fromkeys(titles, NONE) | {"Point": f"{row.point} (failed: {row.reason})"}
    delta = difference(Interval(row.delta_ks, row.delta_ks_low, row.delta_ks_high, 0.0))
    figures = fixed(row.ks), delta, percent(row.raw_calibration_error, 2), percent(row.calibration_error, 2)
    return cells | dict(zip(titles, figures, strict=True))
