"""Connects a block's layers to its inputs, and cuts them down to its start and end layers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from trainer.api import (
    ConfigError,
    Context,
    Graph,
    InputLayer,
    Node,
    Ref,
    TensorSpec,
    listing,
    suggest,
)
from trainer_realizers.block_keys import BlockKeys
from trainer_realizers.layout import Layout, own_inputs, with_own_inputs
from trainer_realizers.wiring import Alias, takes_input


class Zeros(NamedTuple):
    """The first value of a state that nothing is connected to."""

    #: The output that takes its place from the second step on.
    fed_by: Ref
    spec: TensorSpec | None


class Binding(NamedTuple):
    #: Under its own names, with the block's outputs.
    body: Graph
    #: What the body's free names stand for: one entry for each input of the node, in order.
    given: Mapping[Ref, Ref]
    zeros: Mapping[Ref, Zeros]


def bind(node: Node, layout: Layout, context: Context) -> Binding:
    assert node.body is not None
    block, count = layout.block, len(node.inputs) - len(layout.captures)
    entries = [inner.name for inner in node.body if _is_entry(inner, context)]
    body = node.body.with_nodes(n.replace(inputs=()) if n.name in entries else n for n in node.body)
    for key in ("start_layers", "end_layers", *block.connection_keys):
        _require_layers(body, getattr(block, key), key, block)
    ends = block.end_layers or _ends(body, block, entries)
    body = _cut(body, ends, block)

    slots = _slots(body, block, [name for name in entries if name in body], count, context)
    if count and len(slots) != count and (slots or "input_layers" in node.origin.keys):
        names = f" ({listing(slots)})" if slots else ""
        wanted = f"{len(slots)} input{'s' * (len(slots) != 1)}{names}"
        raise ConfigError(f"{block.source.name} takes {wanted}, not {count}.", "input_layers")
    if block.start_layers and not count:
        raise ConfigError("start_layers needs something to read. Set input_layers.", "start_layers")
    inputs = [Ref(f"<input {index}>") for index in range(count)]
    bound = dict(zip(slots, inputs, strict=False))
    body = _cut(connect(_move_siblings(body, bound), bound), ends, block)
    body, zeros = _start_open_states(body, block, entries)

    for name in entries:
        if name in body and not body[name].inputs:
            _check_unbound(body[name], block)
    body = body.with_nodes(_as_alias(n) if n.name in entries and n.inputs else n for n in body)
    return Binding(body, dict(zip([*inputs, *layout.captures], node.inputs, strict=True)), zeros)


def connect(body: Graph, sources: Mapping[Ref, Ref]) -> Graph:
    """Make each slot, written `layer(i)`, read its source."""
    changed: dict[str, Node] = {}
    for (name, index), source in sorted(sources.items()):
        node = changed.get(name, body[name])
        inputs = own_inputs(node)
        if index > len(inputs):
            raise ConfigError(f'cannot connect input {index} of "{name}": it has {len(inputs)}.')
        changed[name] = with_own_inputs(node, [*inputs[:index], source, *inputs[index + 1 :]])
    return body.with_nodes(changed.get(node.name, node) for node in body)


def read_by(slot: Ref, body: Graph) -> Ref | None:
    inputs = own_inputs(body[slot.node])
    return inputs[slot.output] if slot.output < len(inputs) else None


def _is_entry(node: Node, context: Context) -> bool:
    layer = context.layer_class(node.type)
    return bool(layer and issubclass(layer, InputLayer)) and "input_layers" not in node.origin.keys


def _require_layers(
    body: Graph, refs: Iterable[Ref] | Ref | None, key: str, block: BlockKeys
) -> None:
    reaches_in = key not in ("start_layers", "recurrent_input")
    for name, _ in [refs] if isinstance(refs, Ref) else refs or ():
        if not (body.owner(name) if reaches_in else name in body):
            hint = suggest(name, (node.name for node in body))
            raise ConfigError(f'{block.source.name} has no layer "{name}".{hint}', key)


def _ends(body: Graph, block: BlockKeys, entries: Sequence[str]) -> list[Ref]:
    """The layers that nothing reads. With `start_layers`, those that one of them leads to."""
    reached: set[str | None] = {name for name, _ in block.start_layers}
    for node in body.in_order():
        if not block.start_layers or any(body.owner(r.node) in reached for r in node.inputs):
            reached.add(node.name)
    return [end.ref for end in body.ends() if end.name in reached and end.name not in entries]


def _cut(body: Graph, ends: Sequence[Ref], block: BlockKeys) -> Graph:
    if not ends:
        raise ConfigError(f"{block.source.name} has no end: no layer that nothing reads.", "source")
    if block.start_layers or block.end_layers:
        body = body.needed_for([*ends, *block.step_outputs])
        for name, _ in (*block.start_layers, *block.recurrent_input):
            if name not in body:
                raise ConfigError(f'no path leads from "{name}" to the ends.', "end_layers")
    return replace(body, outputs=tuple(ends))


def _slots(
    body: Graph, block: BlockKeys, entries: Sequence[str], count: int, context: Context
) -> list[Ref]:
    """The places that the block's inputs go to, in order."""
    if block.start_layers:
        return list(block.start_layers)
    if entries:
        states = _states(body, block)
        optional = [name for name in reversed(entries) if name in states]
        zeros = optional[: max(0, len(entries) - count)]
        return [Ref(name) for name in entries if name not in zeros]
    first = body.nodes[0]
    is_free = takes_input(first, context) and not own_inputs(first)
    return [Ref(first.name, index) for index in range(count)] if is_free else []


def _states(body: Graph, block: BlockKeys) -> set[str]:
    """The input sections that may stay without a connection, and then start as zeros."""
    return {(read_by(slot, body) or slot).node for slot in block.recurrent_input}


def _move_siblings(body: Graph, bound: Mapping[Ref, Ref]) -> Graph:
    """A skip connection around a start layer follows it to the block's input."""
    moved = {read_by(slot, body): source for slot, source in [*bound.items()][::-1]}
    return body.with_nodes(n.replace(inputs=[moved.get(r, r) for r in n.inputs]) for n in body)


def _start_open_states(
    body: Graph, block: BlockKeys, entries: Sequence[str]
) -> tuple[Graph, dict[Ref, Zeros]]:
    names: dict[Ref, Ref] = {}
    zeros = {}
    for slot, fed_by in zip(block.recurrent_input, block.recurrent_output, strict=True):
        first = read_by(slot, body)
        slot = first if first and first.node in entries else slot
        if read_by(slot, body) is None and slot not in names:
            name = names[slot] = Ref(f"<zeros {len(names)}>")
            stated = {k: v for k, v in body[slot.node].properties.items() if Alias.declares(k)}
            is_stated = stated and slot.node in entries
            zeros[name] = Zeros(fed_by, Alias.parse(stated).spec() if is_stated else None)
    return connect(body, names), zeros


def _check_unbound(entry: Node, block: BlockKeys) -> None:
    """A block that reads nothing may bring the model's inputs with it."""
    if block.start_layers:
        message = f'the ends also need "{entry.name}", which comes before start_layers.'
        raise ConfigError(message, "start_layers")
    if block.is_recurrent or "input_shape" not in entry.properties:
        raise ConfigError(f'has nothing to give to the input "{entry.name}". Set input_layers.')


def _as_alias(entry: Node) -> Node:
    only_a_name = entry.type == "input" and all(map(Alias.declares, entry.properties))
    return entry.replace(type=Alias.macro) if only_a_name else entry
