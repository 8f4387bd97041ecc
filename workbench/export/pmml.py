"""A model as a PMML 4.4 document."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..errors import WorkbenchError
from ..scoring.names import PREFIX
from ..scoring.reasons import Reasons
from ..scoring.scorecard import Scorecard
from ..scoring.steps import Steps
from ..scoring.text import SPACE
from ..version import __version__
from .outline import REASONS, Curve, Input, Outline
from .trees import Branch, Test, Tree, tests_in

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_NUMBER = {"dataType": "double", "optype": "continuous"}
_TEXT = {"dataType": "string", "optype": "categorical"}
_SCORE, _MARGIN, _TOTAL = (f"{PREFIX}{name}" for name in ("score", "margin", "total"))


def to_pmml(outline: Outline) -> str:
    """The document, whose output fields are the model's results."""
    card, inputs = outline.model.scorecard, outline.inputs
    derived = [field for one in inputs if one.feature.levels is not None for field in _position(one)]
    if card is None:
        derived += [
            *_columns(outline),
            *(_curve(f"{PREFIX}term{at}", curve) for at, curve in enumerate(outline.curves)),
        ]
    transformations = _tag("LocalTransformations", *derived)
    document = _tag(
        "PMML",
        _tag("Header", _tag("Application", name="ks-workbench", version=__version__)),
        _tag("DataDictionary", *map(_data_field, inputs), _tag("DataField", name=_SCORE, **_NUMBER)),
        _sum_of_members(outline, transformations)
        if card is None
        else _scorecard(outline, card, transformations),
        xmlns=_NAMESPACE,
        version="4.4",
    )
    ElementTree.indent(document, " ")
    text = ElementTree.tostring(document, "unicode").replace("\r", "&#13;")  # A parser would drop a bare one.
    if found := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text):
        raise WorkbenchError(
            f"A header or a label has the character {found[0]!r}, which XML cannot hold. Export as SQL."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _data_field(one: Input) -> Element:
    if one.feature.levels is not None:
        return _tag("DataField", name=one.header, **_TEXT)
    words = [word for word, value in one.words().items() if value is None and word != "NaN"]
    blanks = (_tag("Value", value=value, property="missing") for value in ("NaN", *words, *one.blanks))
    return _tag("DataField", *blanks, name=one.header, **_NUMBER)


def _read(one: Input) -> str:
    """The field that is missing for a blank or an unseen label."""
    return one.header if one.feature.levels is None else f"{one.name}_position"


def _position(one: Input) -> Iterator[Element]:
    edges = "[" + "".join(f"\\u{ord(letter):04x}" for letter in SPACE) + "]+"
    text = _field(one.header)
    # The word None is a blank, though none may be a label.
    rewrites = {f"^{edges}|{edges}$": "", "^None$": "", r"^0+(?=\d+(\.0)?$)": "", **one.foldings()}
    for pattern, replacement in rewrites.items():
        text = _apply("replace", text, _constant(pattern), _constant(replacement))
    text = _apply("if", _apply("isNotMissing", _field(one.header)), _apply("lowercase", text))
    yield _tag("DerivedField", text, name=one.name, **_TEXT)
    yield _derived(exact := f"{one.name}_exact", _map(one.header, one.exact, None))
    known = _apply("isNotMissing", _field(exact))
    yield _derived(_read(one), _apply("if", known, _field(exact), _map(one.name, one.folded, None)))


def _columns(outline: Outline) -> Iterator[Element]:
    """The columns that the members read."""
    for one in outline.inputs:
        value = _field(_read(one))
        if one.stand_in is not None:
            value = _apply("if", _apply("isMissing", value), _constant(one.stand_in), value)
        if one.codes:
            codes = {value: at for at, code in enumerate(one.codes, 1) for value in one.equal_to(code)}
            yield _derived(f"{one.name}_code", _map(one.header, codes, 0))
            value = _apply("if", _apply("equal", _field(f"{one.name}_code"), _constant(0)), value)
        yield _derived(f"{one.name}_value", value)
        if one.blank_shift:
            blank = _apply("isMissing", _field(_read(one)))
            yield _derived(f"{one.name}_shift", _apply("if", blank, _constant(one.blank_shift), _constant(0)))
    for lookup in outline.lookups:
        yield _derived(
            lookup.name, _map(lookup.source, dict(enumerate(lookup.values[:-1])), lookup.values[-1])
        )
    for column in dict.fromkeys(curve.column for curve in outline.curves if curve.at):
        yield _tag(
            "DerivedField", _field(column), name=f"{column}_float", dataType="float", optype="continuous"
        )
        yield _derived(f"{column}_32", _field(f"{column}_float"))


def _curve(name: str, curve: Curve) -> Element:
    if not curve.at:
        return _derived(name, _map(curve.column, dict(enumerate(curve.values)), curve.blank))
    at, values = curve.at, curve.values
    if len(at) == 1:
        at, values = [at[0], at[0] + 1 + abs(at[0])], [values[0], values[0]]
    return _derived(
        name, _line(f"{curve.column}_32", at, values, outliers="asExtremeValues", mapMissingTo=curve.blank)
    )


def _sum_of_members(outline: Outline, transformations: Element) -> Element:
    terms = {f"{one.name}_shift": 1.0 for one in outline.inputs if one.blank_shift}
    terms |= {f"{PREFIX}term{at}": outline.weight for at in range(len(outline.curves))}
    predictors = (_tag("NumericPredictor", name=name, coefficient=weight) for name, weight in terms.items())
    table = _tag("RegressionTable", *predictors, intercept=outline.constant)
    models = [_tag("RegressionModel", _schema(terms), table, functionName="regression")]
    for tree, columns in outline.trees:
        used = dict.fromkeys(columns[test.column] for test in tests_in(tree))
        root = _node(tree, _tag("True"), columns, outline.weight)
        models.append(_tag("TreeModel", _schema(used), root, functionName="regression"))
    segments = (_tag("Segment", _tag("True"), model) for model in models)
    calibrator = outline.model.calibrator
    pd = _pd(_line(_MARGIN, calibrator.knots, calibrator.log_odds))
    output = _tag("Output", _predicted(_MARGIN), pd, *_ladders(outline))
    summed = _tag("Segmentation", *segments, multipleModelMethod="sum")
    return _tag(
        "MiningModel", _top_schema(outline), output, transformations, summed, functionName="regression"
    )


def _node(tree: Tree, predicate: Element, columns: Sequence[str], weight: float) -> Element:
    if not isinstance(tree, Branch):
        return _tag("Node", predicate, score=tree * weight)
    met = _node(tree.met, _predicate(tree.test, columns[tree.test.column]), columns, weight)
    return _tag("Node", predicate, met, _node(tree.otherwise, _tag("True"), columns, weight))


def _predicate(test: Test, column: str) -> Element:
    if test.bound is None:
        return _among(column, test.among or [-1], "isNotIn" if test.negated else "isIn")
    if math.isinf(test.bound):
        always = (test.bound > 0) != test.negated
        return _tag("SimplePredicate", field=column, operator="isNotMissing") if always else _tag("False")
    return _tag(
        "SimplePredicate",
        field=column,
        operator="greaterThan" if test.negated else "lessOrEqual",
        value=test.bound,
    )


def _scorecard(outline: Outline, card: Scorecard, transformations: Element) -> Element:
    reasons, characteristics = Reasons(outline.model), []
    for at, (one, steps) in enumerate(zip(outline.inputs, card.terms, strict=True)):
        # An engine lists a reason that has lost nothing, and may break ties in any way. A baseline a little under the
        # best bin drops the first, and settles the second by the table's order.
        baseline = min(steps.values) - 1.0
        for place, group in enumerate(reasons.groups, 1):
            if at in group:
                baseline = max(steps.values) - place / (len(reasons.groups) + 1) / len(group)
        texts = reasons.by_bin(at)
        attributes = (
            _tag("Attribute", predicate, partialScore=steps.values[own], reasonCode=texts[own])
            for own, predicate in _bins(one, steps)
        )
        characteristics.append(
            _tag("Characteristic", *attributes, name=one.feature.name, baselineScore=baseline)
        )
    scale = card.scale
    at_base, doubled = -math.log(scale.base_odds), -math.log(2 * scale.base_odds)
    log_odds = _line(
        _TOTAL, [scale.base_score, scale.base_score + scale.points_to_double], [at_base, doubled]
    )
    points = _tag(
        "OutputField", _field(_TOTAL), name="points", feature="transformedValue", dataType="integer"
    )
    ranked = (
        _tag("OutputField", name=f"reason_{at}", feature="reasonCode", rank=at, **_TEXT)
        for at in range(1, REASONS + 1)
    )
    return _tag(
        "Scorecard",
        _top_schema(outline),
        _tag("Output", _predicted(_TOTAL), _pd(log_odds), points, *_ladders(outline), *ranked),
        transformations,
        _tag("Characteristics", *characteristics),
        functionName="regression",
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
    )


def _bins(one: Input, steps: Steps) -> Iterator[tuple[int, Element]]:
    """Each bin with its condition. The first that holds wins."""

    def simple(operator: str, value: float) -> Element:
        return _tag("SimplePredicate", field=one.header, operator=operator, value=value)

    if steps.level_bins is not None:
        for group in range(steps.ordered):
            yield (
                group,
                _among(_read(one), [at for at, own in enumerate(steps.level_bins) if own == group], "isIn"),
            )
    else:
        for at, code in enumerate(one.codes, steps.ordered + 1):
            yield from ((at, simple("equal", value)) for value in one.equal_to(code))
        yield from ((at, simple("lessThan", one.lowest_from(edge))) for at, edge in enumerate(steps.edges))
        yield steps.ordered - 1, _tag("SimplePredicate", field=one.header, operator="isNotMissing")
    yield steps.ordered, _tag("True")


def _top_schema(outline: Outline) -> Element:
    schema = _schema(one.header for one in outline.inputs)
    schema.append(_tag("MiningField", name=_SCORE, usageType="target"))
    return schema


def _predicted(name: str) -> Element:
    return _tag("OutputField", name=name, feature="predictedValue", isFinalResult="false", **_NUMBER)


def _ladders(outline: Outline) -> Iterator[Element]:
    card = outline.model.scorecard
    for name, (rungs, last) in outline.ladders().items():
        result = _constant(last)
        for pd, value in reversed(rungs):
            within = _apply("lessOrEqual", _field("pd"), _constant(pd))
            if card is not None:
                within = _apply("greaterOrEqual", _field(_TOTAL), _constant(card.fewest_points(pd)))
            result = _apply("if", within, _constant(value), result)
        yield _tag("OutputField", result, name=name, feature="transformedValue", **_TEXT)


def _pd(log_odds: Element) -> Element:
    odds_of_good = _apply("exp", _apply("*", _constant(-1), log_odds))
    probability = _apply("/", _constant(1), _apply("+", _constant(1), odds_of_good))
    return _tag("OutputField", probability, name="pd", feature="transformedValue", **_NUMBER)


def _line(field: str, at: Sequence[float], values: Sequence[float], **options: Any) -> Element:
    knots = (_tag("LinearNorm", orig=x, norm=y) for x, y in zip(at, values, strict=True))
    return _tag("NormContinuous", *knots, field=field, **options)


def _map(field: str, values: Mapping[Any, float | None], otherwise: float | None) -> Element:
    rows = [
        _tag("row", _text("from", key), _text("to", value))
        for key, value in values.items()
        if value is not None
    ]
    fallback = {} if otherwise is None else {"mapMissingTo": otherwise, "defaultValue": otherwise}
    pair, table = _tag("FieldColumnPair", field=field, column="from"), _tag("InlineTable", *rows)
    return _tag("MapValues", pair, table, outputColumn="to", dataType="double", **fallback)


def _among(field: str, values: Sequence[int], operator: str) -> Element:
    array = _text("Array", " ".join(map(str, values)), type="real")
    return _tag("SimpleSetPredicate", array, field=field, booleanOperator=operator)


def _schema(names: Iterable[str]) -> Element:
    return _tag("MiningSchema", *(_tag("MiningField", name=name) for name in names))


def _derived(name: str, expression: Element) -> Element:
    return _tag("DerivedField", expression, name=name, **_NUMBER)


def _apply(function: str, *arguments: Element) -> Element:
    return _tag("Apply", *arguments, function=function)


def _field(name: str) -> Element:
    return _tag("FieldRef", field=name)


def _constant(value: str | float) -> Element:
    return _text("Constant", value, dataType="string" if isinstance(value, str) else "double")


def _text(name: str, content: Any, **attributes: Any) -> Element:
    element = _tag(name, **attributes)
    element.text = str(content)
    return element


def _tag(tag: str, *children: Element, **attributes: Any) -> Element:
    element = Element(tag, {key: str(value) for key, value in attributes.items()})
    element.extend(children)
    return element
