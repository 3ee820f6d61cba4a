"""Chooses the layers that run with the channels innermost, which is much faster on a CPU."""

import platform

from trainer.api import Context, Graph, GraphRealizer, Node, TensorSpec
from trainer_layers.convolution import CHANNELS_LAST, Conv2dTranspose, Convolution
from trainer_layers.normalization import BatchNormalization
from trainer_layers.padding.layers import TrimPadding
from trainer_layers.pooling import Pooling2d, Upsample2d

#: The channels that fill oneDNN's widest register.
_CHANNEL_BLOCK = 16


class ChannelsLast(GraphRealizer):
    """Runs convolutions, and the pooling and batch norm behind them, with the channels innermost.

    Torch's kernels for that layout are wrong for some shapes, so it is used only for those that
    have been tested at length, and only on x86 CPUs.
    """

    name = "channels_last"
    stage = "train"
    gives_way = True
    after = ("pool_before_relu",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return graph
        if any(isinstance(node.layer, TrimPadding) for node in graph):
            return graph  # Its shapes change with each batch.
        return graph.with_nodes(
            node.replace(channels_last=True) if _suits(node) else node for node in graph
        )


def _suits(node: Node) -> bool:
    layer = node.layer
    if isinstance(layer, Convolution):
        return _suits_convolution(layer, node.input_specs[0], node.output_specs[0])
    if not isinstance(layer, BatchNormalization | Pooling2d | Upsample2d):
        return False
    if len(node.inputs) > 1:  # It reads a mask.
        return False
    image = node.input_specs[0]
    on_channels = not isinstance(layer, BatchNormalization) or layer.feature_axis(image) == 1
    return on_channels and image.memory_order == CHANNELS_LAST and _is_unambiguous(image)


def _suits_convolution(layer: Convolution, image: TensorSpec, output: TensorSpec) -> bool:
    window, (channels, _, width) = layer.window(image), image.chw
    # oneDNN gathers the cells of a strided 1x1 filter in whole blocks, and overruns fewer channels.
    overruns = window.size == (1, 1) and window.stride != (1, 1) and channels % _CHANNEL_BLOCK > 0
    is_dense = window.dilation == (1, 1) and layer.groups == 1
    is_common = is_dense and not isinstance(layer, Conv2dTranspose)
    return is_common and not overruns and width > 1 and _is_unambiguous(output)


def _is_unambiguous(image: TensorSpec) -> bool:
    """Whether the strides of a tensor of this shape tell the two layouts apart."""
    channels, _, width = image.chw
    return channels > 1 and width > 1
