from typing import ClassVar

import pytest
import torch
from torch import nn

from trainer.api import AddsLoss, AlongAxes, Layer, Loss, PureLayer, TensorSpec, TrainingOnly
from trainer.testing import check_layer, isolated_registry


class Subject(Layer):
    name = "subject"


class WrongShape(Subject):
    def output_specs(self, inputs):
        return [TensorSpec([1, 1, 5])]

    def forward(self, x):
        return x


class LosesABatchOfOne(Subject):
    def forward(self, x):
        return x.squeeze()


class WrongWeights(Subject):
    def weight_shapes(self, inputs):
        return {"weight": (4, 4)}

    def build(self, inputs):
        return nn.Linear(4, 4)


class GivesNan(Subject):
    def forward(self, x):
        return x.log()


class Overwrites(Subject):
    def forward(self, x):
        return x.relu_()


class Detaches(Subject):
    def forward(self, x):
        return x.detach().sin()


class Square(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x * x)
    backward = staticmethod(lambda context, gradient: gradient)


class WrongBackward(Subject):
    def forward(self, x):
        return Square.apply(x)


class Scale(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor.data


class CutsOffItsWeight(Subject):
    def build(self, inputs):
        return Scale(nn.Parameter(torch.ones(4)))


class ForgetsATensor(Subject):
    def build(self, inputs):
        return Scale(torch.randn(4))


class Random(Subject, PureLayer):
    def forward(self, x):
        return x + torch.randn_like(x)


class MixesSamples(Subject):
    def forward(self, x):
        return x - x.mean(0)


class ClaimsNotToMixSamples(MixesSamples, PureLayer): ...


class ClaimsNotToInInference(MixesSamples):
    pure_in_inference: ClassVar[bool] = True


class SummedLoss(Subject, Loss):
    def loss(self, outputs, labels):
        return (outputs - labels).square().sum()


class UnreducedLoss(Subject, Loss):
    def loss(self, outputs, labels):
        return (outputs - labels).square()


class NeedsAKey(Detaches):
    factor: float


class Nameless(Layer): ...


@pytest.mark.parametrize(
    ("layer", "complaint"),
    [
        (WrongShape, r"declares \[1, 1, 1, 5\] float32 .* gives \[1, 1, 1, 4\]"),
        (LosesABatchOfOne, "for a batch of 1"),
        (WrongWeights, "weight_shapes declares .* 'bias'"),
        (GivesNan, "NaN"),
        (Overwrites, "overwrites its input"),
        (Detaches, "gradient of input 0"),
        (WrongBackward, "gradient of input 0"),
        (CutsOffItsWeight, "gradient of factor"),
        (ForgetsATensor, "state_dict"),
        (Random, "claims to be deterministic"),
        (ClaimsNotToMixSamples, "claims to be per_sample"),
        (ClaimsNotToInInference, "claims to be pure_in_inference"),
        (MixesSamples, "distribute"),
        (SummedLoss, "mean over the batch"),
        (UnreducedLoss, "one number"),
        (NeedsAKey, 'needs the key "factor"'),
    ],
)
def test_a_broken_layer_is_caught(layer, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_layer(layer, "1:1:4")


def test_a_made_up_gradient_can_be_excused():
    check_layer(WrongBackward, "1:1:4", gradients=False)


def test_examples_keep_inputs_in_range():
    check_layer(GivesNan, torch.linspace(1, 2, 12).reshape(3, 4))


@pytest.mark.parametrize(
    "function", [lambda x: x.float().tanh().to(x.dtype), lambda x: (x @ torch.eye(4)).tanh()]
)
def test_a_layer_may_compute_in_32_bits(function):
    class Narrow(Subject):
        def forward(self, x):
            return function(x)

    class TenPercentOff(Subject):
        def forward(self, x):
            return function(x) + 0.1 * function(x).detach()

    check_layer(Narrow, (2, 3, 4))
    with pytest.raises(AssertionError, match="gradient"):
        check_layer(TenPercentOff, (2, 3, 4))


def test_a_check_leaves_the_random_numbers_alone():
    before = torch.get_rng_state()
    check_layer(WrongBackward, "1:1:4", gradients=False)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.filterwarnings("ignore::trainer.TrainerWarning")
def test_an_isolated_registry_refuses_a_plugin_that_fails():
    with pytest.raises(AssertionError, match="failed to load: Nameless needs a lower-case name"):
        isolated_registry(Nameless)


def test_an_isolated_registry_refuses_a_clash():
    with pytest.raises(AssertionError, match=r"Detaches.*Overwrites"):
        isolated_registry(Detaches, Overwrites)


def declaring(trait, function):
    class Declares(Subject):
        def declared_traits(self, inputs):
            return [trait]

        def forward(self, x):
            return function(x)

    return Declares


@pytest.mark.parametrize(
    ("trait", "function", "complaint"),
    [
        (TrainingOnly(), lambda x: 2 * x, "changes its input in inference"),
        (AlongAxes(), lambda x: x.softmax(3), "mixes values along axis 3"),
        (AlongAxes((3,)), lambda x: x.cumsum(2), "mixes values along axis 2"),
        (AlongAxes((3,)), lambda x: x.flip(2).cumsum(2).flip(2), "mixes values along axis 2"),
        (AlongAxes((3,)), lambda x: x[:, :, :2], "resizes axis 2"),
        (AddsLoss("size", 1), lambda x: (x, x > 0), "no such output"),
    ],
)
def test_an_untrue_trait_is_caught(trait, function, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_layer(declaring(trait, function), "1:3:4")


def test_a_true_trait_passes():
    check_layer(declaring(AlongAxes((-1,)), lambda x: x.softmax(3)), "1:3:4")


class TwoMinds(Subject, Loss):
    def loss(self, outputs, labels):
        return (outputs - labels).square().mean()

    def losses(self, outputs, labels):
        return (outputs - labels).abs()


class DropsAnAxis(Subject, Loss):
    def losses(self, outputs, labels):
        return (outputs - labels).square().mean(-1)


@pytest.mark.parametrize(
    ("layer", "complaint"), [(TwoMinds, "differs from loss"), (DropsAnAxis, "keep the axes")]
)
def test_unreduced_losses_must_fit(layer, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_layer(layer, "1:1:4")


class HoldsNan(Subject):
    def build(self, inputs):
        module = nn.Linear(4, 4)
        module.register_buffer("not_yet_known", torch.tensor([torch.nan]))
        return module


class LeavesTorch(Subject):
    def output_specs(self, inputs):
        return inputs

    def forward(self, x):
        return torch.from_numpy(x.numpy().round())


class SparseTable(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids.long()[:, 0])


class SparseEmbedding(Subject):
    def build(self, inputs):
        return SparseTable(5, 3, sparse=True)


def test_unusual_layers_that_train_pass():
    check_layer(HoldsNan, "1:1:4")
    check_layer(LeavesTorch, "1:1:4", gradients=False)
    check_layer(SparseEmbedding, torch.arange(32).reshape(8, 1, 1, 4) % 5)


class Triplet(Subject, Loss):
    input_count = (3, 3)

    def losses(self, anchor, near, far):
        return (anchor - near).square() - (anchor - far).square()


class Spread(Subject, Loss):
    predicts_from = property(lambda self: 0)

    def label_spec(self, inputs):
        return None

    def losses(self, x):
        return x.square()


class PicksOne(Subject, Loss):
    def label_spec(self, inputs):
        return TensorSpec([1, 1, 1], "int64")

    def losses(self, outputs, labels):
        return outputs.gather(-1, labels - 1).square()


class AddsItsSize(Subject):
    def declared_traits(self, inputs):
        return [AddsLoss("size", 1)]

    def forward(self, x):
        return x.tanh(), x.square()


def test_losses_of_other_forms_pass():
    check_layer(Triplet, *["1:1:4"] * 3)
    check_layer(Spread, "1:1:4")
    check_layer(PicksOne, "1:1:4", labels=torch.tensor([[1], [4], [2]]))
    check_layer(AddsItsSize, "1:1:4")
