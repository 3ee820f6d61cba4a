"""What makes a model a language model."""

from trainer.api import Blueprint, ConfigError
from trainer_text.sequence import Tokens

#: Where a run remembers the tokenizer that it has trained.
STORED = "tokenizer"


def tokens_of(blueprint: Blueprint) -> Tokens:
    """What reads its input. Raises `ConfigError` for any other model."""
    inputs, outputs = blueprint.inputs, blueprint.outputs
    tokens = inputs[0].reads.type if len(inputs) == 1 and inputs[0].reads else None
    if not isinstance(tokens, Tokens):
        raise ConfigError("a language model has one input, of type = text.")
    units = outputs[0].spec.shape[-1] if outputs else 0
    if [(port.spec.shape, port.task) for port in outputs] != [
        ((1, tokens.length, units), "classes")
    ]:
        raise ConfigError(
            f"a language model has one output, 1:{tokens.length}:TOKENS, with a cross-entropy."
        )
    if not tokens.stored and units < tokens.vocabulary_size:
        raise ConfigError(
            f"the output has {units:,} units, and vocabulary_size is {tokens.vocabulary_size:,}."
        )
    return tokens
