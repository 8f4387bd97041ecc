"""A model as one SELECT."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..scoring.calibrator import Calibrator
from ..scoring.names import PREFIX
from ..scoring.reasons import Reasons
from ..scoring.scorecard import Scorecard
from ..scoring.steps import Steps
from .dialects import Dialect, Step
from .outline import REASONS, Curve, Input, Outline
from .trees import Branch, Test, Tree

_IN_A_SUM, _NESTED_CALLS = 40, 10  # Engines limit how deep an expression may be.
_TO_FLOAT32 = 2**29 + 1  # Veltkamp's splitting: x·K − (x·K − x) is x to 24 bits.
_MARGIN, _PD, _POINTS = (f"{PREFIX}{name}" for name in ("margin", "pd", "points"))


def to_sql(outline: Outline, dialect: Dialect, table: str) -> str:
    """The statement, which gives the table's columns and the model's results."""
    model, steps = outline.model, list(_reading(outline.inputs, dialect))
    if model.scorecard is None:
        steps += [*_columns(outline, dialect), ("margin", {_MARGIN: _margin(outline)})]
        steps.append(("pd", {_PD: f"1 / (1 + EXP(-({_log_odds(model.calibrator)})))"}))
        results = {"pd": _PD}
    else:
        more, results = _scorecard(outline, model.scorecard, dialect)
        steps += more

    def within(pd: float) -> str:
        return (
            f"{_POINTS} >= {model.scorecard.fewest_points(pd)}" if model.scorecard else f"{_PD} <= {pd:.16e}"
        )

    for name, (rungs, last) in outline.ladders().items():
        results[name] = _case(((within(pd), dialect.text(value)) for pd, value in rungs), dialect.text(last))
    return dialect.select(
        table,
        [(title, step) for title, step in steps if step],
        {name: results[name] for name in outline.results},
    )


def _reading(inputs: Sequence[Input], dialect: Dialect) -> Iterator[tuple[str, Step]]:
    """Each number, with NULL for a blank; and each label, in lower case unless it is spelled as the model knows it."""
    steps: dict[int, Step] = defaultdict(dict)
    for one in inputs:
        if one.feature.levels is None:
            expression = dialect.number(one.header, one.words(), one.feature.stored_as == "decimal")
            for blank in one.blanks:
                expression = f"NULLIF({expression}, {_number(blank)})"
            steps[0][one.name] = expression
            continue
        text, stage = f"{one.name}_text", 1
        steps[0][text] = dialect.label(one.header)
        # The word None is a blank, though none may be a label.
        expression = f"NULLIF(TRIM({text}), 'None')" if "none" in one.folded else f"TRIM({text})"
        for count, (letter, lower) in enumerate(one.foldings().items(), 1):
            expression = f"REPLACE({expression}, {dialect.text(letter)}, {dialect.text(lower)})"
            if count % _NESTED_CALLS == 0:
                steps[stage][f"{one.name}_{stage}"] = expression
                expression, stage = f"{one.name}_{stage}", stage + 1
        known = [(_is_among(text, one.exact, dialect), text)] if one.exact else []
        steps[stage][one.name] = _case(known, f"LOWER({expression})")
    for stage in sorted(steps):
        yield f"inputs{stage or ''}", steps[stage]


def _is_among(text: str, cells: Iterable[str], dialect: Dialect) -> str:
    return f"{text} IN ({', '.join(map(dialect.text, cells))})"


def _label_groups(one: Input, group_of: Sequence[int], dialect: Dialect) -> list[tuple[int, str]]:
    """The conditions for each group of a category's positions. Leading zeros of a whole number do not count."""
    spellings: dict[int, list[str]] = defaultdict(list)
    for cell, position in (one.folded | one.exact).items():
        spellings[group_of[position]].append(cell)
    tests, last = [], []
    for group, cells in sorted(spellings.items()):
        tests.append((group, _is_among(one.name, cells, dialect)))
        if whole := {cell.lstrip("0") for cell in cells if re.fullmatch(r"[0-9]+(\.0)?", cell)}:
            last.append((group, _is_among(f"LTRIM(NULLIF({one.name}, ''), '0')", sorted(whole), dialect)))
    return tests + last


def _is_code(one: Input, *codes: float) -> str:
    return f"{one.name} IN ({', '.join(_number(value) for code in codes for value in one.equal_to(code))})"


def _columns(outline: Outline, dialect: Dialect) -> Iterator[tuple[str, Step]]:
    """The columns that the members read."""
    positions, values = Step(), Step()
    for one in outline.inputs:
        if one.feature.levels is not None:
            groups = _label_groups(one, range(len(one.feature.levels)), dialect)
            positions[_read(one)] = _case(
                ((test, str(position)) for position, test in groups), "CAST(NULL AS INT)"
            )
        value = _read(one) if one.stand_in is None else f"COALESCE({_read(one)}, {_number(one.stand_in)})"
        if one.codes:
            codes = [(_is_code(one, code), str(at)) for at, code in enumerate(one.codes, 1)]
            values[f"{one.name}_code"] = _case(codes, "0")
            value = _case([(_is_code(one, *one.codes), "NULL")], value)
        values[f"{one.name}_value"] = value
    yield "positions", positions
    yield "columns", values
    yield (
        "lookups",
        {one.name: _by_position(one.source, one.values[:-1], one.values[-1]) for one in outline.lookups},
    )
    curved = dict.fromkeys(curve.column for curve in outline.curves if curve.at)
    yield "rounded", {f"{column}_32": _as_float32(column) for column in curved}


def _read(one: Input) -> str:
    """The column that is NULL for a blank or an unseen label."""
    return one.name if one.feature.levels is None else f"{one.name}_position"


def _margin(outline: Outline) -> str:
    parts = [_case(*_leaves(tree, columns)) for tree, columns in outline.trees]
    parts += map(_curve, outline.curves)
    shifts = [
        _case([(f"{_read(one)} IS NULL", _number(one.blank_shift))], "0")
        for one in outline.inputs
        if one.blank_shift
    ]
    return _sum([_number(outline.constant), *shifts, f"{_number(outline.weight)} * ({_sum(parts)})"])


def _leaves(tree: Tree, columns: Sequence[str]) -> tuple[list[tuple[str, str]], str]:
    """A tree as one flat CASE. The first WHEN that holds wins, so each names only the tests that its leaf meets."""

    def paths(node: Tree, met: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        if isinstance(node, Branch):
            yield from paths(node.met, (*met, _test(node.test, columns[node.test.column])))
            yield from paths(node.otherwise, met)
        else:
            yield " AND ".join(met), f"{node:.16e}"

    *whens, (_, otherwise) = paths(tree, ())
    return whens, otherwise


def _test(test: Test, column: str) -> str:
    if test.bound is None:
        return f"{column} {'NOT IN' if test.negated else 'IN'} ({', '.join(map(str, test.among or [-1]))})"
    if math.isinf(test.bound):
        return f"{column} IS NOT NULL" if (test.bound > 0) != test.negated else "1 = 0"
    return f"{column} {'>' if test.negated else '<='} {test.bound:.16e}"


def _curve(curve: Curve) -> str:
    if not curve.at:
        return _by_position(curve.column, curve.values, curve.blank)
    x, at, values = f"{curve.column}_32", curve.at, curve.values
    whens = [(f"{x} IS NULL", _number(curve.blank)), (f"{x} <= {_number(at[0])}", _number(values[0]))]
    whens += [
        (f"{x} <= {_number(at[piece + 1])}", _line(x, at, values, piece)) for piece in range(len(at) - 1)
    ]
    return _case(whens, _number(values[-1]))


def _as_float32(x: str) -> str:
    extremes = [(f"ABS({x}) < 1e-45", "0"), (f"ABS({x}) > 1e37", x)]  # PostgreSQL stops on an overflow.
    return _case(extremes, f"{x} * {_TO_FLOAT32} - ({x} * {_TO_FLOAT32} - {x})")


def _log_odds(calibrator: Calibrator) -> str:
    knots = calibrator.knots
    lines = [_line(_MARGIN, knots, calibrator.log_odds, piece) for piece in range(len(knots) - 1)]
    return _case(
        zip((f"{_MARGIN} <= {_number(knot)}" for knot in knots[1:-1]), lines, strict=False), lines[-1]
    )


def _scorecard(outline: Outline, card: Scorecard, dialect: Dialect) -> tuple[list[tuple[str, Step]], Step]:
    reasons, points, texts = Reasons(outline.model), Step(), Step()
    for at, (one, steps) in enumerate(zip(outline.inputs, card.terms, strict=True)):
        tests, otherwise = _bins(one, steps, dialect)
        values = [str(value) for value in steps.values]
        points[f"{one.name}_points"] = _case(
            ((test, values[own]) for own, test in tests), values[otherwise], "\n      "
        )
        if [at] in reasons.groups:
            names = [dialect.text(text) for text in reasons.by_bin(at)]
            texts[f"{one.name}_reason"] = _case(
                ((test, names[own]) for own, test in tests), names[otherwise], "\n      "
            )

    # Each reason's key is its points lost, and then its place in the table to break a tie. Under `size`, none is lost.
    size, keys, named = 10 ** len(str(len(reasons.groups))), Step(), []
    for place, (title, group) in enumerate(zip(reasons.titles, reasons.groups, strict=True), 1):
        lost = " + ".join(f"{max(card.terms[at].values)} - {outline.inputs[at].name}_points" for at in group)
        keys[f"{PREFIX}lost{place}"] = f"({lost}) * {size} + {size - place}"
        named.append(f"{outline.inputs[group[0]].name}_reason" if len(group) == 1 else dialect.text(title))
    steps_ = [("points", points), ("bins", texts), ("total", {_POINTS: " + ".join(points)} | keys)]
    scale = card.scale
    doublings = f"({_POINTS} - {_number(scale.base_score)}) / {scale.points_to_double:.12e}"
    results = {"pd": f"1 / (1 + {_number(scale.base_odds)} * POWER(2, {doublings}))", "points": _POINTS}
    for rank in range(1, REASONS + 1):
        worst, before = f"{PREFIX}worst{rank}", f"{PREFIX}worst{rank - 1}"
        left = [key if rank == 1 else f"CASE WHEN {key} < {before} THEN {key} ELSE 0 END" for key in keys]
        steps_.append((f"worst{rank}", {worst: dialect.greatest([*left, "0", "0"][: max(2, len(left))])}))
        whens = "".join(f" WHEN {key} THEN {text}" for key, text in zip(keys, named, strict=True))
        chosen = f"CASE {worst}{whens} END" if keys else "CAST(NULL AS TEXT)"
        results[f"reason_{rank}"] = f"CASE WHEN {worst} >= {size} THEN {chosen} END"
    return steps_, results


def _bins(one: Input, steps: Steps, dialect: Dialect) -> tuple[list[tuple[int, str]], int]:
    """Each bin with its condition, in the order to test them; and the bin of whatever is left."""
    if steps.level_bins is not None:
        return _label_groups(one, steps.level_bins, dialect), steps.ordered
    tests = [(steps.ordered, f"{one.name} IS NULL")]
    tests += [(at, _is_code(one, code)) for at, code in enumerate(one.codes, steps.ordered + 1)]
    tests += [(at, f"{one.name} < {_number(one.lowest_from(edge))}") for at, edge in enumerate(steps.edges)]
    return tests, steps.ordered - 1


def _by_position(column: str, values: Sequence[float | None], missing: float | None) -> str:
    texts = ["CAST(NULL AS INT)" if value is None else _number(value) for value in (*values, missing)]
    return _case(((f"{column} = {position}", text) for position, text in enumerate(texts[:-1])), texts[-1])


def _line(x: str, at: Sequence[float], values: Sequence[float], piece: int) -> str:
    slope = (values[piece + 1] - values[piece]) / (at[piece + 1] - at[piece])
    return f"{_number(values[piece])} + {_number(slope)} * ({x} - {_number(at[piece])})"


def _case(whens: Iterable[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    listed = "".join(f"{gap}WHEN {test} THEN {value}" for test, value in whens)
    return f"CASE{listed}{gap}ELSE {otherwise} END" if listed else otherwise


def _sum(parts: Sequence[str]) -> str:
    while len(parts) > _IN_A_SUM:
        parts = [f"({_sum(parts[start : start + _IN_A_SUM])})" for start in range(0, len(parts), _IN_A_SUM)]
    return "\n      + ".join(parts)


def _number(value: float) -> str:
    """A short decimal as it is. A long one gets an exponent, or DuckDB would take it for an inexact DECIMAL."""
    short = f"{value:.9g}"
    return short if float(short) == value else f"{value:.16e}"
