"""Goes through a file's operators, and has each one's rule add its layers."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from trainer.api import DataError, Node, Registry, Translation, listing
from trainer_export.importer.draft.steps import Draft, Unsupported
from trainer_export.importer.draft.values import Operand, Value
from trainer_export.importer.rules import (
    arithmetic,
    images,
    lite,
    movement,
    products,
    quantized,
    recurrent,
    reductions,
)
from trainer_export.importer.rules.evaluation import evaluated
from trainer_export.importer.rules.target import Imitation, Results, Target
from trainer_export.importer.sources.source import Flow, Operation, Source

_FAMILIES = arithmetic, images, movement, products, quantized, recurrent, reductions
_ONNX_RULES = {kind: rule for family in _FAMILIES for kind, rule in family.RULES.items()}
_RULES = {"onnx": _ONNX_RULES, "tflite": lite.RULES}
#: What a file with shapes or settings that don't fit makes a rule raise.
_MISFITS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def refuse_unknown_operators(source: Source, registry: Registry) -> None:
    unknown = defaultdict(list)
    for operation in _on_data(source.flow, set(source.flow.inputs), source.format):
        has_rule = operation.kind in _RULES[source.format]
        if not (has_rule or _translation(source, operation, registry)):
            unknown[operation.kind].append(f'"{operation.name}"')
    if unknown:
        lines = "".join(f"\n  {kind}: {listing(nodes, 5)}" for kind, nodes in unknown.items())
        name = _translation_name(source, next(iter(unknown)))
        raise DataError(
            f"{source.path} has operators that no layer stands for. With their nodes:{lines}\n"
            f'A plugin can add one, as a Translation with a name such as "{name}".'
        )


def _on_data(flow: Flow, variables: set[str], format: str) -> Iterator[Operation]:
    """Those that need a rule. onnxruntime computes the others."""
    for operation in _needed(flow):
        bodies = _bodies(operation)
        for body in bodies:
            yield from _on_data(body, variables | set(body.inputs), format)
        if format != "onnx" or bodies or "." in operation.kind or variables & set(operation.inputs):
            yield operation
            variables.update(() if operation.kind in movement.OF_SHAPES else operation.outputs)


def _bodies(operation: Operation) -> list[Flow]:
    return [value for value in operation.attributes.values() if isinstance(value, Flow)]


def _needed(flow: Flow) -> list[Operation]:
    wanted, kept = set(flow.outputs), []
    for operation in reversed(flow.operations):
        if wanted.intersection(operation.outputs):
            wanted.update(_reads(operation))
            kept.append(operation)
    return kept[::-1]


def _reads(operation: Operation) -> Iterator[str]:
    yield from filter(None, operation.inputs)
    for body in _bodies(operation):
        yield from body.outputs
        yield from (name for inner in body.operations for name in _reads(inner))


def _translation_name(source: Source, kind: str) -> str:
    return f"from_{source.format}.{kind.lower()}"


def _translation(source: Source, operation: Operation, registry: Registry) -> Translation | None:
    found = registry.owner(Translation.kind, _translation_name(source, operation.kind))
    return found() if found and issubclass(found, Translation) else None


def _apply_onnx(call: Target) -> Results:
    has_rule = call.kind in (*recurrent.WITH_BODIES, *movement.OF_SHAPES, "Identity")
    if not (has_rule or any(isinstance(x, Value) for x in call.inputs)):
        return evaluated(call, call.inputs)
    if call.kind not in _ONNX_RULES:
        raise Unsupported(f"a use of {call.kind}, which no layer stands for")
    return _as_results(_ONNX_RULES[call.kind](call))


def _as_results(result: Any) -> Results:
    return result if isinstance(result, list | tuple) else [result]


class Walk:
    def __init__(self, source: Source, draft: Draft, batch: int, imitates: Imitation) -> None:
        self._source, self._draft = source, draft
        self._settings = source.opset, draft, batch, imitates

    def run(
        self, flow: Flow, inputs: Sequence[Operand], outer: Mapping[str, Any] | None = None
    ) -> list[Operand]:
        own: dict[str, Any] = {**flow.constants, **dict(zip(flow.inputs, inputs, strict=True))}
        scope = ChainMap(own, dict(outer or {}))
        for operation in _needed(flow):
            try:
                results = self._results(operation, scope)
            except Unsupported as error:
                raise self._refusal(operation, f"it has {error}") from None
            except _MISFITS as error:
                raise self._refusal(
                    operation, f"its inputs or settings do not fit: {error}"
                ) from error
            own.update(zip(operation.outputs, results, strict=False))
        if missing := [name for name in flow.outputs if scope.get(name) is None]:
            raise DataError(f'{self._source.path}: no layer gives "{missing[0]}".')
        return [scope[name] for name in flow.outputs]

    def _results(self, operation: Operation, scope: Mapping[str, Any]) -> Results:
        if missing := [name for name in operation.inputs if name and scope.get(name) is None]:
            raise Unsupported(f'the input "{missing[0]}", which no layer gives')
        inputs = [scope[name] if name else None for name in operation.inputs]
        head = operation.kind, inputs, operation.attributes, len(operation.outputs)
        call = Target(*head, *self._settings, _apply_onnx, partial(self.run, outer=scope))
        first_new, result = len(self._draft.steps), None
        if translation := _translation(self._source, operation, self._draft.registry):
            node = Node(operation.name, operation.kind, operation.attributes)
            result = translation.translate(node, call)
        if result is None:
            is_onnx = self._source.format == "onnx"
            result = _apply_onnx(call) if is_onnx else lite.RULES[operation.kind](call)
        results = _as_results(result)
        weight = next((name for name in operation.inputs if _is_weight(scope.get(name))), "")
        for step in self._draft.steps[first_new:]:
            if step.weights and step.values is None:
                step.label = weight
            elif isinstance(results[0], Value) and step is results[0].step:
                step.label = operation.outputs[0]
        return results

    def _refusal(self, operation: Operation, reason: str) -> DataError:
        where = f'{self._source.path}: the {operation.kind} "{operation.name}"'
        return DataError(f"{where} cannot be imported: {reason.rstrip('.')}.")


def _is_weight(x: Any) -> bool:
    return x is not None and not isinstance(x, Value) and x.dtype.kind == "f" and x.ndim > 0
