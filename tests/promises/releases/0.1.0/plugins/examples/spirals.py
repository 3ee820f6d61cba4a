"""A data set."""

import numpy as np

from trainer.api import Component, Count, DataRequest, DataSet, Field, Samples, hookimpl


class Spirals(DataSet):
    """Points on interleaved spirals. A point's class is its arm."""

    name = "spirals"

    points: Count = Field(600, description="The number of samples.")
    arms: Count = Field(3, description="The number of classes.")
    seed: int = Field(0, ge=0, description="Another seed gives other points.")

    def read(self, request: DataRequest) -> Samples:
        random = np.random.default_rng(self.seed)
        arm = np.arange(self.points) % self.arms
        radius = random.uniform(0.1, 1, self.points)
        angle = 2 * np.pi * (arm / self.arms + radius / 2) + random.normal(0, 0.1, self.points)
        points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
        return Samples(inputs=points, labels=arm)


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Spirals]
