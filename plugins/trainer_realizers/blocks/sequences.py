"""The shapes that a step of a recurrence sees."""

from trainer.api import ConfigError, TensorSpec

COUNTER_SPEC = TensorSpec([1, 1, 1])


def step_spec(sequence: TensorSpec, steps: int) -> TensorSpec:
    length, spec = sequence.split_time()
    if length != steps:
        message = f"the sequence {sequence} has {length} steps, and the block runs for {steps}."
        raise ConfigError(message, "input_is_sequence")
    return spec
