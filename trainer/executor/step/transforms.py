"""Makes a batch ready for the engine."""

from trainer.errors import DataError
from trainer.executor.data.feed import Feed
from trainer.executor.runtime.faults import blaming
from trainer.executor.runtime.process_state import seed
from trainer.plugin.batches import Batch
from trainer.realize.blueprint import Blueprint

#: The samples at a time that a transform is shown of the training data.
_SURVEY_BATCH = 256


class Transforms:
    """Every process transforms the whole batch alike, and only then takes its share."""

    def __init__(self, blueprint: Blueprint, train: Feed) -> None:
        self._seed, self._device = blueprint.settings.model.seed, train.device
        self._functions = []
        for transform in blueprint.settings.all_transforms:
            section = blueprint.config.settings.get(f"augment.{transform.name}")
            origin = (section or blueprint.config.section("model")).origin
            batches = (part[:] for part in train.only(train.rows).in_order(_SURVEY_BATCH))
            with blaming(type(transform), blueprint, origin):
                function = transform.prepare(blueprint.inputs, blueprint.labels, batches)
            self._functions.append(blaming(type(transform), blueprint, origin)(function))

    def __call__(self, batch: Feed | Batch, step: int) -> Feed | Batch:
        """A batch that nothing has to look at stays unloaded, so that slices need less memory."""
        if not self._functions and not (isinstance(batch, Feed) and batch.is_weighted):
            return batch
        seed(f"{self._seed} {step} transforms", self._device)
        loaded = batch[:]
        for function in self._functions:
            loaded = function(loaded)
        if not len(loaded):
            raise DataError(f"the transforms have left no sample of update {step}'s batch.")
        return loaded
