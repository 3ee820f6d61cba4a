"""Finds the shape of a state that starts as zeros: the one that a step gives back unchanged."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from trainer.api import ConfigError, Graph, Ref, TensorSpec
from trainer_realizers.blocks.binding import Binding
from trainer_realizers.blocks.scopes import Scope

Shapes = dict[Ref, TensorSpec]

_MOST_GUESSES = 6
_REFINEMENTS = 3
_WIDTH_KEYS = ("unit", "mol_k", "out_dim", "filters")


def shapes_of_zeros(binding: Binding, known: Mapping[Ref, TensorSpec], scope: Scope) -> Shapes:
    """`known` has the specs of all else that the first step reads."""
    stated = {ref: zeros.spec for ref, zeros in binding.zeros.items() if zeros.spec}
    sources = {ref: zeros.fed_by for ref, zeros in binding.zeros.items() if not zeros.spec}
    if not sources:
        return stated
    step = binding.body.needed_for(sources.values())
    failure: ConfigError | None = None
    for _, guess in zip(range(_MOST_GUESSES), _guesses(step, sources, known), strict=False):
        try:
            for _ in range(_REFINEMENTS):
                result = _after_step(step, {**known, **stated, **guess}, scope)
                settled = list(guess.values()) == result
                guess = dict(zip(sources, result, strict=True))
                if settled:
                    return stated | guess
        except ConfigError as error:
            failure = failure or error
    unknown = ConfigError(
        f"found no shape for the state {next(iter(sources.values()))} that a step leaves as it is. "
        "State it as the input_shape of the input section that reads it.",
        "recurrent_input",
    )
    raise ConfigError.of([*(failure.problems if failure else ()), *unknown.problems])


def _after_step(step: Graph, inputs: Mapping[Ref, TensorSpec], scope: Scope) -> list[TensorSpec]:
    names = {ref: Ref(f"<probe {index}>") for index, ref in enumerate(inputs)}
    body = replace(scope.insert(step, names), inputs=tuple(ref.node for ref in names.values()))
    probed = scope.context.probe(body, tuple(inputs.values()))
    passed_on = dict(zip(names.values(), inputs.values(), strict=True))
    return [passed_on.get(ref) or probed.spec(ref) for ref in probed.outputs]


def _guesses(
    step: Graph, sources: Mapping[Ref, Ref], known: Mapping[Ref, TensorSpec]
) -> Iterator[Shapes]:
    """First the width of the last layer before each new state, then the shapes of the inputs."""
    widths = {ref: _last_width(step.needed_for([source])) for ref, source in sources.items()}
    yield {ref: TensorSpec([1, 1, width]) for ref, width in widths.items()}
    for spec in dict.fromkeys(known.values()):
        yield dict.fromkeys(sources, spec)
        yield {ref: spec.with_axis(1, width) for ref, width in widths.items()}


def _last_width(part: Graph) -> int:
    ordered = Graph(tuple(part.in_order())).walk()
    widths = [str(node.properties.get(key)) for node in ordered for key in _WIDTH_KEYS]
    return next((int(text) for text in reversed(widths) if text.isdecimal() and len(text) < 10), 1)
