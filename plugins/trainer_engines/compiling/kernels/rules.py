"""Collects the rules that a model has not switched off."""

from typing import Any

from trainer.api import Blueprint
from trainer_engines.compiling.failures import Uncompilable
from trainer_engines.compiling.kernels import convolution, eager, lstm, pooling
from trainer_engines.compiling.names import FEW_CHANNELS, FUSED_LSTM, TILED_POOLING
from trainer_engines.compiling.recording import Rules


def rules_for(blueprint: Blueprint) -> Rules:
    off = blueprint.rewrites_off
    return {
        **eager.RULES,
        **(dict.fromkeys(lstm.RULES, _refuse_lstm) if FUSED_LSTM in off else lstm.RULES),
        **({} if FEW_CHANNELS in off else convolution.RULES),
        **({} if TILED_POOLING in off else pooling.RULES),
    }


def _refuse_lstm(*arguments: Any) -> None:
    raise Uncompilable(f"an LSTM needs the rewrite {FUSED_LSTM}")
