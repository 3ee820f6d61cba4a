"""Keys that say how fast, from when and towards what a section learns."""

from trainer.api import Context, Count, Field, Node
from trainer_realizers.tuning.training import Outermost


class LearningRateScale(Outermost):
    """Gives a section's weights a learning rate of their own."""

    name = "learning_rate_scale"
    gives_way = True

    learning_rate_scale: float = Field(
        1, ge=0, description="Its weights learn at this share of the rate, under any scheduler."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(rate_scale=node.rate_scale * self.learning_rate_scale)]


class TrainFromEpoch(Outermost):
    """Freezes a section for the first epochs."""

    name = "train_from_epoch"
    gives_way = True

    train_from_epoch: Count = Field(
        1, description="Before this epoch it is as with `freeze`. Epochs count from 1."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(first_epoch=max(node.first_epoch, self.train_from_epoch))]


class FreezeStatistics(Outermost):
    """Fixes the statistics of a section's batch normalization, while its weights train."""

    name = "freeze_statistics"
    gives_way = True

    freeze_statistics: bool = Field(
        False, description="Batch normalization uses its moving statistics, and leaves them alone."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(frozen_statistics=node.frozen_statistics or self.freeze_statistics)]


class LossWeight(Outermost):
    """Weighs a section's terms of the loss."""

    name = "loss_weight"
    gives_way = True

    loss_weight: float = Field(
        1, ge=0, description="A factor for its loss, also for one that `[model] loss` gives it."
    )

    def realize(self, node: Node, context: Context) -> list[Node]:
        return [node.replace(loss_weight=node.loss_weight * self.loss_weight)]
