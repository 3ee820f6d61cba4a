"""Checks one plain node: its type, its keys, and whether its inputs fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trainer.errors import ConfigError, Problem, closest, suggest
from trainer.graph.graph import Node
from trainer.graph.layers import Container, Layer
from trainer.graph.node import Resolution
from trainer.graph.specs import Specs, TensorSpec
from trainer.limits import MAX_TENSOR_SIZE
from trainer.origin import Origin
from trainer.plugin.registry import PROPERTY, SECTION_TYPE
from trainer.realize.passes.workspace import Workspace

#: The type of a section whose include failed. That has been reported.
UNREADABLE = "<unreadable>"

_ALMOST_CERTAIN = 0.85


class Value(NamedTuple):
    """A tensor of the graph, and the section that it comes from."""

    spec: TensorSpec
    origin: Origin

    def describe(self, reader: Origin) -> str:
        location = self.origin.location
        same_file = location.file == reader.location.file
        place = f"line {location.line}" if same_file else str(location)
        return f"{self.origin.section} ({self.spec}, {place})"


def settle_unknown_keys(node: Node, workspace: Workspace) -> Node:
    """Report keys that nobody owns. An evident typo is read as meant, to avoid false errors."""
    registry = workspace.registry
    holder = registry.owner(SECTION_TYPE, node.type)
    unknown = [
        key
        for key in node.properties
        if not (holder and holder.declares(key))
        and not registry.owner(PROPERTY, key.partition(".")[0])
    ]
    if holder is None or not unknown:
        return node
    known = ["input_layers", *holder.declared_keys(), *registry.names(PROPERTY)]
    properties = dict(node.properties)
    for key in unknown:
        hint = suggest(key, known) or registry.describe_absent()
        workspace.diagnostics.error(f'unknown key "{key}".{hint}', node.origin, key)
        value, meant = properties.pop(key), closest(key, known, _ALMOST_CERTAIN)
        if meant == "input_layers":
            workspace.miswired = True
            workspace.faulty.add(node.name)
        elif meant and meant not in properties:
            properties[meant] = value
            node = node.replace(origin=node.origin.with_key(meant, node.origin.locate(key)))
    return node.replace(properties=properties)


def parse_layer(node: Node, workspace: Workspace) -> Layer | None:
    if node.resolution:
        return node.layer
    registry, diagnostics = workspace.registry, workspace.diagnostics
    layer_class = registry.owner(SECTION_TYPE, node.type)
    if node.type == UNREADABLE:
        return None
    if not node.type:
        near = closest("type", node.properties)
        hint = f' Is "{near}" meant to be it?' if near else ""
        diagnostics.error(f'needs the key "type".{hint}', node.origin, near)
    elif layer_class is None or not issubclass(layer_class, Layer):
        diagnostics.error(registry.describe_unknown(SECTION_TYPE, node.type), node.origin, "type")
    elif issubclass(layer_class, Container) and node.body is None:
        diagnostics.error(f'"{node.type}" is made by realizers only.', node.origin, "type")
    else:
        return workspace.parse(layer_class, node.properties, node.origin)
    return None


def describe_input_count(layer: Layer | type[Layer]) -> str:
    fewest, most = layer.input_count
    if most is None:
        return f"{fewest} or more inputs"
    count = str(most) if fewest == most else f"{fewest} to {most}"
    return f"{count} input{'' if count == '1' else 's'}"


def check_input_count(node: Node, layer: Layer) -> None:
    fewest, most = layer.input_count
    count = len(node.inputs)
    if count == 0 < fewest:
        raise ConfigError("has nothing to read. Give it input_layers, or an input_shape.")
    if count < fewest or (most is not None and count > most):
        wanted = describe_input_count(layer)
        raise ConfigError(f"{node.type} takes {wanted}, not {count}.", "input_layers")


def resolve(node: Node, layer: Layer, inputs: Sequence[Value], body: Specs) -> Resolution:
    specs = tuple(value.spec for value in inputs)
    if node.resolution and node.input_specs == specs:
        return node.resolution
    try:
        if isinstance(layer, Container):
            return Resolution(layer, specs, _checked(layer.outer_specs(specs, body)), {})
        outputs = _checked(layer.output_specs(specs))
        own = layer.weight_shapes(specs)
        added = {
            f"{name}_{suffix}": tuple(shape)
            for rule in node.reparametrizations
            for name in own
            for suffix, shape in (rule.additions(name, own[name]) or {}).items()
        }
        return Resolution(layer, specs, outputs, {**own, **added}, tuple(added))
    except ConfigError as error:
        raise name_inputs(error, node, inputs) from None


def name_inputs(error: ConfigError, node: Node, inputs: Sequence[Value]) -> ConfigError:
    """Say which sections a misfit is between: in place of `{inputs}`, or in a last sentence."""
    names = [value.describe(node.origin) for value in inputs[:8]]
    joined = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def complete(message: str) -> str:
        if "{inputs}" in message or not names:
            return message.replace("{inputs}", joined)
        return f"{message} It reads {joined}."

    return ConfigError.of(Problem(complete(p.message), p.origin, p.key) for p in error.problems)


def _checked(outputs: Sequence[TensorSpec]) -> Specs:
    if not isinstance(outputs, Sequence) or not all(isinstance(o, TensorSpec) for o in outputs):
        raise TypeError("output_specs must return a list of TensorSpec")
    for spec in outputs:
        if min(spec.shape, default=1) < 1:
            raise ConfigError(f"the output would be empty: {spec}.")
        if spec.size > MAX_TENSOR_SIZE:
            raise ConfigError(f"an output of {spec} is past the limit of {MAX_TENSOR_SIZE:,}.")
    return tuple(outputs)


def check_shared_weights(nodes: Sequence[Node], workspace: Workspace) -> Mapping[str, Node]:
    """Report nodes that disagree on a shared weight's shape. Gives each weight's first user."""
    first_user: dict[str, Node] = {}
    for node in nodes:
        for weight, shape in node.weight_shapes.items() if node.resolution else ():
            name = f"{node.weight_key}.{weight}"
            other = first_user.setdefault(name, node)
            if other.weight_shapes.get(weight) != shape:
                workspace.diagnostics.error(
                    f"cannot share {name} with {other.origin.section} ({other.origin.location}): "
                    f"it is {list(shape)} here and {list(other.weight_shapes.get(weight, ()))} "
                    "there.",
                    node.origin,
                    "shared_from",
                )
                break
    _warn_of_unshared(nodes, workspace)
    return first_user


def _warn_of_unshared(nodes: Sequence[Node], workspace: Workspace) -> None:
    """`shared_from` takes any name, so a wrong one would otherwise pass for a group of one."""
    if workspace.diagnostics.failed:
        return
    weighted = {node.name: node for node in nodes if node.resolution and node.weight_shapes}
    users = Counter(key for key, _ in {(n.weight_key, n.origin.section) for n in weighted.values()})
    for node in weighted.values():
        key = node.weight_key
        if "shared_from" in node.origin.keys and users[key] == 1 and key != node.name:
            named = weighted.get(key)
            hint = f' "{key}" uses those of "{named.weight_key}".' if named else ""
            message = f'shares with nothing: no other section has the weights "{key}".{hint}'
            workspace.diagnostics.warn(message, node.origin, "shared_from")
