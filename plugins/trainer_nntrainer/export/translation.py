"""Restates each layer with the types and keys that NNTrainer has, or refuses it."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from trainer.api import Diagnostics, Loss, Node, Ref, TensorSpec
from trainer_nntrainer.export import defects
from trainer_nntrainer.export.dialect import LAYER_KEYS, LONGEST_LINE
from trainer_nntrainer.export.draft import Draft

if TYPE_CHECKING:
    from trainer.api import Model

#: These treat each row of `1:T:F` alone, so they need no `distribute`, which trains wrongly there.
_ROW_WISE = (
    *("fully_connected", "activation", "dropout", "cast", "identity", "multiout"),
    *("addition", "add", "subtract", "multiply", "divide"),
    *("pow", "sqrt", "sin", "cos", "tan", "negative"),
)
_ROW_WISE_ON_WIDTH = (
    *("concat", "split", "slice", "reduce_mean", "reduce_sum"),
    *("batch_normalization", "layer_normalization"),
)
_DISTRIBUTABLE = (
    *("rnn", "lstm", "gru", "conv1d", "conv2d", "pooling2d", "positional_encoding"),
    *("slice", "reduce_mean", "reduce_sum", "preprocess_l2norm"),
)


class Translator:
    def __init__(self, model: "Model", draft: Draft, diagnostics: Diagnostics) -> None:
        self._draft, self._diagnostics = draft, diagnostics
        self._graph, self._weights = model.blueprint.graph, model.weights
        self._batch_size = model.blueprint.settings.model.batch_size
        self._sharers = Counter(n.weight_key for n in self._graph.walk() if n.weight_shapes)
        self._refused: set[str] = set()

    def translate(self, node: Node, inputs: Sequence[Ref], per_step: bool = False) -> Sequence[Ref]:
        """Add what stands for `node` to the draft, and give its outputs there."""
        if deep := [s for s in (*node.input_specs, *node.output_specs) if len(s.shape) != 3]:
            return self._refuse(node, f"a sample of {deep[0]}: its tensors are C:H:W")
        if node.type == "distribute":
            return self._inline(node, inputs)
        if _changes_nothing(node, per_step):
            return inputs
        if node.type in ("preprocess_flip", "preprocess_translate"):
            message = f"{node.type} is left out, since in NNTrainer it gives only zeros."
            self._diagnostics.warn(message, node.origin)
            return inputs
        if node.type in ("constant", "weight") and not (per_step or self._is_true_weight(node)):
            return self._as_bias(node)
        if node.type not in LAYER_KEYS:
            hint = ". Use unroll_for in place of loop_for" if node.type == "loop" else ""
            return self._refuse(node, f'the type "{node.type}"{hint}')
        if isinstance(node.layer, Loss) and len(node.inputs) > 1:
            return self._refuse(node, f"{node.type} with a second input: labels come from its data")
        return self._restate(node, inputs, per_step)

    def _restate(self, node: Node, inputs: Sequence[Ref], per_step: bool) -> Sequence[Ref]:
        kind, keys = _type_and_keys(node)
        for key in sorted(keys.keys() - LAYER_KEYS[kind]):
            if isinstance(node.layer, Loss) and _predicts_the_same_without(node, key):
                message = f'"{key}" is left out, so NNTrainer trains on another loss.'
                self._diagnostics.warn(message, node.origin, key)
                del keys[key]
            else:
                self._refuse(node, f'the key "{key}" on {kind}')
        for obstacle in defects.obstacles(node):
            self._refuse(node, obstacle)
        for deviation in defects.deviations(node, self._batch_size):
            self._diagnostics.warn(deviation, node.origin)
        weights = {name: self._weights[f"{node.weight_key}.{name}"] for name in node.weight_shapes}
        written = node.replace(type=kind, properties=keys, inputs=self._inputs(node, inputs, keys))
        if per_step:
            written = self._over_steps(node, written)
        return self._draft.keep(written, weights, len(node.output_specs))

    def _over_steps(self, node: Node, written: Node) -> Node:
        rows = all(spec.shape[:2] == (1, 1) for spec in (*node.input_specs, *node.output_specs))
        axis = written.properties.get("axis", 3)
        on_width = 3 in (axis if isinstance(axis, tuple) else (axis,))
        if rows and node.type in _ROW_WISE:
            return written
        if rows and node.type in _ROW_WISE_ON_WIDTH and on_width:
            return written.with_properties(axis=3)
        if not (rows and node.type in _DISTRIBUTABLE):
            self._refuse(node, f"{node.type} with distribute")
        elif node.weight_shapes and self._sharers[node.weight_key] > 1:
            defects.warn_of_own_copy(node, self._diagnostics)
            written = written.replace(shared_key=f"{node.name} alone")
        return written.with_properties(distribute=True)

    def _inline(self, node: Node, inputs: Sequence[Ref]) -> Sequence[Ref]:
        assert node.body is not None
        moved = dict(zip(map(Ref, node.body.inputs), inputs, strict=True))
        for inner in node.body.in_order():
            outputs = self.translate(inner, [moved[ref] for ref in inner.inputs], per_step=True)
            moved |= {Ref(inner.name, index): ref for index, ref in enumerate(outputs)}
        return [moved[ref] for ref in node.body.outputs]

    def _inputs(self, node: Node, inputs: Sequence[Ref], keys: dict[str, Any]) -> Sequence[Ref]:
        if node.type == "multi_head_attention" and len(inputs) == 4:
            # NNTrainer does not broadcast a mask over the heads.
            copies = keys.get("num_heads", 1) // node.input_specs[3].shape[0]
            if copies > 1:
                masks = self._draft.add(node, "masks", "concat", [inputs[3]] * copies, axis=1)
                return [*inputs[:3], masks]
        if node.type not in ("concat", "addition"):
            return inputs
        # The steps of a long unrolled block don't fit on one line, so they are joined in turns.
        line: list[Ref] = []
        for index, ref in enumerate(inputs):
            if len(line) > 1 and len(", ".join(map(str, [*line, ref]))) > 0.8 * LONGEST_LINE:
                line = [self._draft.add(node, f"first-{index}", node.type, line, **keys)]
            line.append(ref)
        return line

    def _is_true_weight(self, node: Node) -> bool:
        """NNTrainer's own `weight` layer is an input of the model too."""
        if node.type != "weight" or not has_own_input(node):
            return False
        if self._batch_size > 1:
            message = "NNTrainer's weight layer gives a wrong output unless batch_size is 1."
            self._diagnostics.warn(message, node.origin)
        return True

    def _as_bias(self, node: Node) -> Sequence[Ref]:
        layer: Any = node.layer
        spec = node.output_specs[0]
        if self._draft.batch_source is None:
            return self._refuse(node, "a constant in a model without a true input")
        if node.type == "constant":
            values = torch.tensor(layer.value).float().expand(spec.size).reshape(spec.shape)
            return [self._draft.constant(node, "values", values)]
        if any(layer.penalty("weight")):
            return self._refuse(node, "a regularizer or a decay on a weight without input_shape")
        values = self._weights[f"{node.weight_key}.weight"]
        return [self._draft.constant(node, "values", values, trains=node.trainable)]

    def _refuse(self, node: Node, what: str) -> Sequence[Ref]:
        # A section's activation and flatten would repeat what was said of its layer.
        if node.origin.section not in self._refused:
            self._refused.add(node.origin.section)
            defects.refuse(what, node, self._diagnostics)
        return [Ref(node.name, index) for index in range(len(node.output_specs))]


def has_own_input(node: Node) -> bool:
    """Whether the node's section has an `input_shape` in place of a connection."""
    return node.inputs == (Ref(f"{node.name}/input"),)


def _predicts_the_same_without(loss: Node, key: str) -> bool:
    plain = loss.layer.model_copy(update={key: type(loss.layer).model_fields[key].default})
    spec = loss.input_specs[0]
    probe = torch.linspace(-2, 2, spec.size).reshape(1, *spec.shape)
    return torch.equal(loss.layer.forward(probe), plain.forward(probe))


def _changes_nothing(node: Node, per_step: bool) -> bool:
    layer: Any = node.layer
    match node.type:
        case "identity":
            return bool(node.origin.realizers)
        case "activation":
            return bool(layer.activation == "none")
        case "channel_shuffle":
            return layer.split_number in (1, node.input_specs[0].shape[0])
        case "flatten" | "reshape":
            return per_step and node.input_specs == node.output_specs
        case "input":
            return bool(node.inputs) and not (layer.normalization or layer.standardization)
    return False


def _type_and_keys(node: Node) -> tuple[str, dict[str, Any]]:
    """The keys that the user set, and those that only NNTrainer cannot do without."""
    layer: Any = node.layer
    kind, inputs, output = node.type, node.input_specs, node.output_specs[0]
    keys = {
        key: getattr(layer, key)
        for key, field in type(layer).model_fields.items()
        if key in layer.model_fields_set and getattr(layer, key) is not None
        if key in LAYER_KEYS[kind] or getattr(layer, key) != field.default
    }
    match kind:
        case "input":
            keys.pop("time_steps", None)
            keys["input_shape"] = output
        case "reshape":
            keys["target_shape"] = output
        case "weight":
            keys |= {"dim": TensorSpec([1, *output.shape]), "weight_name": "weight"}
        case "concat":
            keys.setdefault("axis", 3 if inputs[0].shape[0] > 1 else 1)
        case "split":
            keys["split_number"] = len(node.output_specs)
        case "layer_normalization":
            keys["axis"] = tuple(dict.fromkeys(layer.axis))
        case "multiout":
            keys = {}
        case "cast":
            keys["tensor_dtype"] = "FP32"
        case "positional_encoding":
            keys.setdefault("max_timestep", output.shape[1])
        case "multi_head_attention" if layer.return_attention_weight != "none":
            # `before` fails there with several heads, which never have a dropout to come before.
            keys |= {"return_attention_weight": "after"} if layer.num_heads > 1 else {}
        case "zoneout_lstmcell" if layer.hidden_state_zoneout_rate or layer.cell_state_zoneout_rate:
            keys |= {"timestep": 0, "max_timestep": 1}
        case "zoneout_lstmcell":
            kind, keys = "lstmcell", {k: v for k, v in keys.items() if "zoneout" not in k}
    return kind, keys
