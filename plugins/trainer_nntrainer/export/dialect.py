"""The types, keys and names that NNTrainer 0.6 accepts in an INI file."""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from trainer.api import ConfigError, as_text

#: NNTrainer's parser has a buffer of 1024 characters, also for a continued line.
LONGEST_LINE = 1000

_DECAY = "weight_decay bias_decay"
_WEIGHTED = (
    f"{_DECAY} disable_bias weight_initializer bias_initializer weight_regularizer "
    "weight_regularizer_constant"
)
_CONVOLUTION = f"{_WEIGHTED} filters kernel_size stride dilation padding"
_NORMALIZATION = f"{_DECAY} axis epsilon gamma_initializer beta_initializer"
_RECURRENT = f"{_WEIGHTED} unit hidden_state_activation integrate_bias"
_GATED = f"{_RECURRENT} recurrent_activation"
_WITHOUT_KEYS = (
    "addition add subtract multiply divide matmul sqrt sin cos tan negative identity multiout "
    "mse cross_softmax cross_sigmoid constant_derivative"
)
_KEYS = {
    **dict.fromkeys(_WITHOUT_KEYS.split(), ""),
    **dict.fromkeys(("conv1d", "conv2d", "conv2dtranspose"), _CONVOLUTION),
    **dict.fromkeys(("concat", "reduce_mean", "reduce_sum"), "axis"),
    "activation": "activation",
    "attention": "scaled_dot_product causal_mask",
    "batch_normalization": f"{_NORMALIZATION} momentum moving_mean_initializer "
    "moving_variance_initializer",
    "cast": "tensor_dtype",
    "centroid_knn": "num_class",
    "channel_shuffle": "split_number",
    "dropout": "dropout_rate",
    "embedding": f"{_WEIGHTED} in_dim out_dim",
    "flatten": "start_dimension end_dimension",
    "fully_connected": f"{_WEIGHTED} unit lora_rank lora_alpha",
    "gru": f"{_GATED} dropout_rate reset_after return_sequences",
    "grucell": f"{_GATED} dropout_rate reset_after",
    "input": "input_shape normalization standardization",
    "layer_normalization": _NORMALIZATION,
    "lstm": f"{_GATED} dropout_rate return_sequences bidirectional",
    "lstmcell": f"{_GATED} dropout_rate",
    "mol_attention": f"{_WEIGHTED.replace('disable_bias', '')} unit mol_k",
    "multi_head_attention": f"{_WEIGHTED} num_heads projected_key_dim projected_value_dim "
    "output_shape dropout_rate return_attention_weight average_attention_weight",
    "permute": "direction",
    "pooling2d": "pooling pool_size stride padding",
    "positional_encoding": "max_timestep",
    "pow": "exponent",
    "preprocess_l2norm": "epsilon",
    "reshape": "target_shape",
    "rnn": f"{_RECURRENT} dropout_rate return_sequences",
    "rnncell": f"{_RECURRENT} dropout_rate",
    "slice": "axis start_index end_index",
    "split": "axis split_number",
    "upsample2d": "upsample kernel_size",
    "weight": f"{_WEIGHTED} dim weight_name",
    "zoneout_lstmcell": f"{_GATED} hidden_state_zoneout_rate cell_state_zoneout_rate timestep "
    "max_timestep",
}
LAYER_KEYS = {kind: frozenset(keys.split()) for kind, keys in _KEYS.items()}

_ADAM = ("beta1", "beta2", "epsilon", "torch_ref")
OPTIMIZER_KEYS = {"sgd": (), "adam": _ADAM, "adamw": (*_ADAM, "weight_decay")}
SCHEDULERS = ("constant", "exponential", "step", "cosine", "linear")

_RESERVED_NAMES = (
    *("model", "optimizer", "learningratescheduler"),
    *("train_set", "valid_set", "test_set", "dataset"),
)

Keys = Mapping[str, Any]


class SectionNames:
    """Hands out names that NNTrainer accepts, each once, as near as can be to the wanted ones."""

    def __init__(self) -> None:
        self._taken = set(_RESERVED_NAMES)

    def claim(self, wanted: str) -> str:
        name = base = re.sub(r"[^a-z0-9_./-]|(?<=^callbacks)\.", "_", wanted).lstrip("_./-")
        numbers = count(2)
        while not name or name in self._taken:
            name = f"{base or 'layer'}_{next(numbers)}"
        self._taken.add(name)
        return name


def can_spell(text: str) -> bool:
    """Spaces would be removed, and the rest would end or continue the value."""
    return not re.search(r"""[\s#;"'\\,\[\]]|\$\{""", text)


def write_sections(sections: Mapping[str, Keys]) -> str:
    blocks = []
    for name, keys in sections.items():
        lines = [f"[{name}]", *(f"{key} = {as_text(value)}" for key, value in keys.items())]
        for line in (line for line in lines if len(line.encode()) > LONGEST_LINE):
            raise ConfigError(
                f"[{name[:60]}] {line[:40]}...: NNTrainer cannot read a line of more than "
                f"{LONGEST_LINE} characters."
            )
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)
