"""A plugin with one of each thing that has to resume, and to agree between processes."""

import torch

from trainer import api


class Drifting(api.DataSet):
    name = "drifting"

    def read(self, request):
        def pieces(number):
            for size in (5, 2, 9, 5):
                x = torch.randn(size, 4).numpy() + number / 10
                yield api.Samples(x, x[:, :3].argmax(1), weights=abs(x[:, 3]))

        return api.Stream(pieces)


class Jitter(api.Transform):
    name = "jitter"

    def transform(self, batch):
        inputs = {name: x + torch.randn_like(x) / 10 for name, x in batch.inputs.items()}
        return api.Batch(inputs, batch.labels, batch.weights)


class Trail(api.Callback):
    name = "trail"

    def on_start(self, run):
        start = {"y.weight": run.model.weights["y.weight"].clone()}
        run.use_weights(run.state.setdefault(self.name, start))

    def on_step(self, run, step):
        run.state[self.name]["y.weight"].lerp_(run.model.weights["y.weight"], 0.3)
        run.log("step_loss", step.loss)


class Worst(api.Metric):
    name = "worst"

    def measure(self, predictions, labels, task):
        return (predictions - labels).abs().flatten(1).amax(1)

    def merge_measures(self, measures):
        return torch.cat(list(measures))

    def summarize(self, total, samples):
        assert len(total) == samples
        return total.median()


@api.hookimpl
def trainer_components():
    return [Drifting, Jitter, Trail, Worst]
