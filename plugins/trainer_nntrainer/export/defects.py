"""What NNTrainer 0.6 refuses, and where its forward pass or its file layout is wrong."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from trainer.api import Diagnostics, Graph, Node, Ref
from trainer_nntrainer.weights.layout import slots_of

_NEED_FIXED_INPUT = ("embedding", "preprocess_l2norm", "centroid_knn")
_UNKNOWN_FUNCTIONS = {"relu6", "hard_sigmoid", "hard_swish"}


def obstacles(node: Node) -> Iterator[str]:
    """Why NNTrainer would not build or run a layer of a type that it has."""
    layer: Any = node.layer
    inputs, functions = node.input_specs, _recurrent_functions(node)
    for function in {*functions, getattr(layer, "activation", "")} & _UNKNOWN_FUNCTIONS:
        yield f"the activation {function}"
    match node.type:
        case "conv1d" | "conv2d" | "pooling2d":
            window = layer.window(inputs[0])
            room = zip(inputs[0].shape[1:], window.after, window.extent, strict=True)
            if any(length + after < extent for length, after, extent in room):
                yield "a window that is larger than the input and its trailing padding"
        case "fully_connected" if layer.lora_rank and inputs[0].shape[0] > 1:
            yield "LoRA on several channels"
        case "attention" if inputs[0].shape[-1] != inputs[1].shape[-1]:
            yield "attention whose value has another width than its query"
        case "mol_attention" if len(inputs) == 4:
            yield "the length input of mol_attention"
        case "preprocess_l2norm" if inputs[0].shape[:-1] != (1, 1):
            yield "preprocess_l2norm on more than one row"
        case "rnn" if functions & {"swish", "gelu"}:
            yield "swish or gelu in an rnn"
        case "lstm" if "softmax" in functions:
            yield "softmax in an lstm"


def deviations(node: Node, batch_size: int) -> Iterator[str]:
    """Where NNTrainer would compute something else."""
    layer: Any = node.layer
    inputs = node.input_specs
    match node.type:
        case "conv2dtranspose":
            yield (
                "NNTrainer computes conv2dtranspose correctly only for an input of the kernel's "
                "height and width, and one sample per thread."
            )
        case "matmul" if batch_size > 1 or inputs[0].shape[0] > 1:
            yield "NNTrainer's matmul fails unless batch_size is 1 and there is one channel."
        case "attention" if layer.causal_mask and inputs[0].shape[1] != inputs[1].shape[1]:
            yield "NNTrainer leaves causal_mask out when the queries and keys differ in number."
        case "multi_head_attention" if layer.dropout_rate:
            when = "in inference too" if layer.num_heads == 1 else "never"
            yield f"with num_heads = {layer.num_heads}, NNTrainer's dropout_rate applies {when}."
        case "zoneout_lstmcell" if not layer.deterministic:
            yield (
                "NNTrainer's zoneout_lstmcell never writes output 1 in inference, and trains "
                "wrongly if one of its rates is 0."
            )
    if "swish" in _recurrent_functions(node):
        yield "NNTrainer computes swish wrongly inside a recurrent layer."
    if node.frozen and not (layer.deterministic and layer.per_sample):
        yield "NNTrainer has no freeze: in training, its dropout and batch statistics go on."


def check_wiring(graph: Graph, weighted: Collection[str], diagnostics: Diagnostics) -> None:
    """Refuse what NNTrainer cannot build from the written sections, though it has each layer."""
    read = {ref for node in graph for ref in node.inputs}
    trained: set[str] = set()
    for node in graph.in_order():
        after_training = any(ref.node in trained for ref in node.inputs)
        if after_training or (node.trainable and node.name in weighted):
            trained.add(node.name)
        if after_training and node.type in _NEED_FIXED_INPUT:
            refuse(f"a trainable layer before {node.type}", node, diagnostics)
        if node.type == "split" and Ref(node.name, node.properties["split_number"] - 1) not in read:
            refuse("a split whose last part is not read. Use slice", node, diagnostics)


def check_weight_file(graph: Graph, diagnostics: Diagnostics) -> None:
    """Warn of the layers whose weights NNTrainer stores or loads in a way of its own."""
    norms = [node for node in graph.walk() if node.type == "batch_normalization"]
    if norms:
        diagnostics.warn(
            "NNTrainer reads the weights of batch_normalization from the wrong place when a model "
            "is built for inference. Build it for training, which loads them properly.",
            norms[0].origin,
        )
    for node in graph.walk():
        if node.type == "conv1d" and "bias" not in node.weight_shapes:
            diagnostics.warn(
                "NNTrainer's conv1d ignores disable_bias. The file has a bias of zeros, which "
                "NNTrainer will train.",
                node.origin,
                "disable_bias",
            )


def check_distributed_sharing(graph: Graph, diagnostics: Diagnostics) -> None:
    slots = slots_of(graph)
    copies = Counter(slot.name for slot in slots)
    for slot in slots:
        if slot.distributed and copies[slot.name] > 1:
            warn_of_own_copy(slot.node, diagnostics)


def warn_of_own_copy(node: Node, diagnostics: Diagnostics) -> None:
    message = "NNTrainer ignores shared_from with distribute, so this layer gets a copy of its own."
    diagnostics.warn(message, node.origin)


def refuse(what: str, node: Node, diagnostics: Diagnostics) -> None:
    diagnostics.error(f"NNTrainer cannot run {what}.", node.origin)


def _recurrent_functions(node: Node) -> set[str]:
    keys = ("hidden_state_activation", "recurrent_activation")
    return {getattr(node.layer, key, "") for key in keys}
