import json
from pathlib import Path

import torch

from trainer import api


class RmsProp(api.Optimizer):
    name = "my_rmsprop"

    alpha: api.Fraction = 0.99

    def build(self, parameters):
        return torch.optim.RMSprop(parameters, self.learning_rate, self.alpha)


class Warmup(api.Scheduler):
    name = "warmup"

    peak: float
    steps: api.Count = 10

    def rate(self, step):
        return self.peak * min(1, (step + 1) / self.steps)


class Confidence(api.Metric):
    name = "confidence"
    tasks = ("classes",)

    def measure(self, predictions, labels, task):
        return predictions.amax(-1).sum()


class WriteJson(api.ExportFormat):
    name = "json"

    indent: int | None = None

    def write(self, model, path):
        lists = {name: weight.tolist() for name, weight in model.weights.items()}
        api.write_atomically(path, json.dumps(lists, indent=self.indent))


class ReadJson(api.WeightFormat):
    name = "json"

    def read(self, path, blueprint):
        lists = json.loads(Path(path).read_text())
        return api.Weights({name: torch.tensor(values) for name, values in lists.items()})


class Norms(api.Command):
    """Print the norm of each weight."""

    name = "norms"

    def configure(self, parser, registry):
        self.add_model_arguments(parser)

    def run(self, args, registry):
        for name, weight in self.load_model(args, registry).weights.items():
            print(name, float(weight.norm()))


@api.hookimpl
def trainer_components():
    return [RmsProp, Warmup, Confidence, WriteJson, ReadJson, Norms]
