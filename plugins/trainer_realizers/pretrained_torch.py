"""Where pickled modules look for their class."""

from trainer_realizers.pretrained.extractor import FeatureExtractor

__all__ = ["FeatureExtractor"]
