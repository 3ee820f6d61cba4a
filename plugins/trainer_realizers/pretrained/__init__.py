"""`type = pretrained`: a Hugging Face image model as one layer."""

from trainer_realizers.pretrained.components import Pretrained, PretrainedModel

__all__ = ["Pretrained", "PretrainedModel"]
