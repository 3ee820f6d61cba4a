import numpy as np
import pytest
import torch

from trainer import api

NET = """
[model] | loss = mse | batch_size = 4
[optimizer] | type = mine
[out] | type = fully_connected | input_shape = 4 | unit = 1
"""
X, Y = (np.random.default_rng(0).normal(size=size) for size in [(10, 4), (10, 1)])


def optimizer(make):
    class Mine(api.Optimizer):
        name = "mine"

        def build(self, parameters):
            return make(parameters)

    return Mine


@pytest.mark.parametrize(
    ("built", "scheduled"),
    [((0.0001, 0.001), (0.001, 0.01)), ((0.01, 0.001), (0.1, 0.01)), ((0.5, 0.5), (0.01, 0.01))],
)
def test_a_schedule_keeps_the_ratio_of_groups(load, built, scheduled):
    steppers = []

    def make(parameters):
        groups = [{"params": [p], "lr": rate} for p, rate in zip(parameters, built, strict=True)]
        steppers.append(torch.optim.SGD(groups))
        return steppers[-1]

    text = NET + "[LearningRateScheduler] | type = constant | learning_rate = 0.01"
    load(text, plugins=[optimizer(make)]).fit(X, Y, quiet=True)
    assert [group["lr"] for group in steppers[-1].param_groups] == pytest.approx(scheduled)


class Decaying(torch.optim.Adam):
    def step(self):
        for group in self.param_groups:
            group["count"] = group.get("count", torch.zeros(())) + 1
            group["lr"], group["function"] = 0.05 / group["count"].item(), print
            assert isinstance(group["betas"], tuple)
        super().step()


def test_resuming_keeps_what_the_groups_hold(load, tmp_path):
    def trained(epochs, **options):
        model = load(NET, plugins=[optimizer(Decaying)], overrides={"model.epochs": epochs})
        model.fit(X, Y, quiet=True, **options)
        return model.weights

    trained(1, out=tmp_path / "run")
    resumed = trained(3, out=tmp_path / "run", resume=True)
    torch.testing.assert_close(resumed, trained(3), rtol=0, atol=0)


def test_a_snapshot_stays_as_it_was(load):
    snapshots = []

    class Keep(api.Callback):
        name = "keep"

        def on_epoch_end(self, run):
            snapshots.append(run.snapshot())

    plugins = [optimizer(torch.optim.Adam), Keep]
    load(NET + "[callbacks.keep]", plugins=plugins, overrides={"model.epochs": 2}).fit(X, Y)
    first, last = snapshots
    assert not torch.equal(first.tensors["out.weight"], last.tensors["out.weight"])
    assert [s.optimizer_state["out.weight"]["step"] for s in snapshots] == [3, 6]


class Wrapper:
    def __init__(self, parameters):
        self.base, self.count = torch.optim.Adam(parameters), 0
        self.param_groups, self.state = self.base.param_groups, self.base.state
        self.state_dict, self.load_state_dict = self.base.state_dict, self.base.load_state_dict

    def step(self):
        self.base.step()


class EveryOther(Wrapper):
    def __init__(self, parameters):
        super().__init__(parameters)
        self.state_dict = lambda: {"count": self.count}
        self.load_state_dict = vars(self).update

    def step(self):
        self.count += 1
        if self.count % 2:
            super().step()


@pytest.mark.parametrize("kind", [Wrapper, EveryOther])
def test_a_wrapper_resumes_under_a_schedule(load, tmp_path, kind):
    text = NET + "[LearningRateScheduler] | type = step | learning_rate = 0.1, 0.01 | iteration = 5"

    def trained(epochs, **options):
        model = load(text, plugins=[optimizer(kind)], overrides={"model.epochs": epochs})
        model.fit(X, Y, quiet=True, **options)
        return model.weights

    trained(1, out=tmp_path / "run")
    resumed = trained(3, out=tmp_path / "run", resume=True)
    torch.testing.assert_close(resumed, trained(3), rtol=0, atol=0)
