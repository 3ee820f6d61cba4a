import pytest
import torch
from torch import nn, optim

from trainer.api import TrainerWarning
from trainer_optim.muon import Muon

SHAPES = {
    "first.weight": (4, 3),
    "block/tall.weight": (9, 4),
    "block/tall.bias": (9,),
    "twin.weight": (9, 4),
    "conv.weight": (5, 2, 3, 3),
    "norm.gamma": (1, 1, 5),
    "last.weight": (2, 5),
}
CONFIG = """
    [Model] | loss = mse | batch_size = 4 | epochs = {epochs}
    [Optimizer] | type = muon | learning_rate = 0.02 | {keys}
    [first] | type = fully_connected | input_shape = 3 | unit = 8
    [hidden] | type = fully_connected | unit = 8
    [last] | type = fully_connected | unit = 1
"""


def random_weights():
    random = torch.Generator().manual_seed(0)
    return {n: nn.Parameter(torch.randn(shape, generator=random)) for n, shape in SHAPES.items()}


def take_steps(weights, steppers):
    random = torch.Generator().manual_seed(1)
    for _ in range(5):
        for weight in weights.values():
            weight.grad = torch.randn(weight.shape, generator=random)
        for stepper in steppers:
            stepper.step()
    return [weight.flatten() for weight in weights.values()]


@pytest.mark.parametrize("build", ["build_named", "build_unfused"])
@pytest.mark.parametrize(
    ("adamw_layers", "hidden"),
    [
        (None, ["block/tall.weight", "twin.weight", "conv.weight"]),
        (("block", "last"), ["first.weight", "twin.weight", "conv.weight"]),
    ],
)
def test_it_is_pytorchs_muon_beside_adamw(build, adamw_layers, hidden, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)  # On a CPU ours is float32.
    muon = Muon(
        learning_rate=0.1, momentum=0.8, weight_decay=0.2, beta1=0.7, adamw_layers=adamw_layers
    )
    ours, theirs = random_weights(), random_weights()
    theirs["conv.weight"] = nn.Parameter(theirs["conv.weight"].detach().flatten(1))
    matrices, others = [theirs[n] for n in hidden], [theirs[n] for n in theirs if n not in hidden]
    references = [
        optim.Muon(matrices, 0.1, 0.2, 0.8, adjust_lr_fn="match_rms_adamw"),
        optim.AdamW(others, 0.1, (0.7, 0.999), eps=1e-8, weight_decay=0.2),
    ]

    torch.testing.assert_close(
        take_steps(ours, getattr(muon, build)(ours)), take_steps(theirs, references)
    )


def test_without_a_hidden_matrix_it_warns():
    with pytest.warns(TrainerWarning, match="no hidden matrix"):
        assert len(Muon().build_named({"only.weight": nn.Parameter(torch.eye(2))})) == 1


def test_it_learns_and_resumes(load, tmp_path):
    x = torch.randn(12, 3, generator=torch.Generator().manual_seed(0))

    def fit(epochs, **options):
        model = load(CONFIG.format(epochs=epochs, keys=""))
        return model, model.fit(x, x.sum(1), quiet=True, **options).train_loss

    fit(3, out=tmp_path / "run")
    resumed, (unbroken, losses) = fit(12, out=tmp_path / "run", resume=True)[0], fit(12)

    torch.testing.assert_close(resumed.weights, unbroken.weights, rtol=0, atol=0)
    assert losses[-1] < losses[0] / 10


def test_check_refuses_an_unknown_layer(mistakes):
    message = mistakes(CONFIG.format(epochs=1, keys="adamw_layers = first, lasst"))
    assert '"lasst" has no weights' in message


@pytest.mark.parametrize("keys", ["", "adamw_layers = first, last"])
def test_the_members_of_an_ensemble_are_treated_alike(load, keys):
    overrides = {f"{layer}.ensemble": 3 for layer in ("first", "hidden", "last")}
    overrides["last.unit"] = 4
    model = load(CONFIG.format(epochs=1, keys=keys), overrides=overrides)
    weights = {name: nn.Parameter(weight) for name, weight in model.weights.items()}
    muon, _ = model.blueprint.settings.optimizer.build_named(weights)
    taken = {id(weight) for group in muon.param_groups for weight in group["params"]}
    assert taken == {id(weights[f"hidden/member{index}.weight"]) for index in range(3)}
