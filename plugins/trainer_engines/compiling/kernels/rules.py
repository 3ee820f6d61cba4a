"""Collects the rules that a model has not switched off."""

from trainer.api import Blueprint
from trainer_engines.compiling import names
from trainer_engines.compiling.kernels import (
    convolution,
    dense,
    eager,
    lstm,
    normalization,
    pooling,
    winograd,
)
from trainer_engines.compiling.recording import Rules

_BY_REWRITE = {
    names.FEW_CHANNELS: convolution.RULES,
    names.FUSED_LSTM: lstm.RULES,
    names.LINEWISE_NORM: normalization.RULES,
    names.SMALL_PRODUCTS: dense.RULES if dense.is_faster() else {},
    names.TILED_POOLING: pooling.RULES,
    names.WINOGRAD: winograd.RULES,
}


def rules_for(blueprint: Blueprint) -> list[Rules]:
    chosen = (rules for name, rules in _BY_REWRITE.items() if name not in blueprint.rewrites_off)
    return [*chosen, eager.RULES]
