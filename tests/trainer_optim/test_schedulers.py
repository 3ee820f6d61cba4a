from types import SimpleNamespace

import pytest
import torch
from torch.optim import lr_scheduler

import trainer
from trainer.api import ConfigError
from trainer_optim.schedulers import Constant, Cosine, Exponential, Linear, OneCycle, Plateau, Step

DESCENT = {"max_learning_rate": 1, "min_learning_rate": 0.2, "decay_steps": 5}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Constant(learning_rate=1), lambda o: lr_scheduler.ConstantLR(o, 1)),
        (
            Exponential(learning_rate=1, decay_rate=0.25, decay_steps=2),
            lambda o: lr_scheduler.ExponentialLR(o, 0.5),
        ),
        (
            # At a boundary the earlier rate still holds.
            Step(learning_rate=(1, 0.1, 0.01), iteration=(2, 6)),
            lambda o: lr_scheduler.MultiStepLR(o, [3, 7]),
        ),
        (Cosine(**DESCENT), lambda o: lr_scheduler.CosineAnnealingWarmRestarts(o, 5, eta_min=0.2)),
        (Linear(**DESCENT), lambda o: lr_scheduler.LinearLR(o, 1, 0.2, 5)),
    ],
)
def test_rates_are_pytorchs(ours, theirs):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = theirs(optimizer)
    for step in range(12):
        assert ours.rate(step) == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()


@pytest.mark.parametrize(
    ("rates", "iteration", "message"),
    [("1, 2", "1, 2", "one value more"), ("1, 2, 3", "2, 2", "must increase")],
)
def test_the_lists_of_step_must_fit(rates, iteration, message):
    with pytest.raises(trainer.ConfigError, match=message):
        Step.parse({"learning_rate": rates, "iteration": iteration})


def one_weight(rate):
    stepper = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], rate)
    stepper.step()
    return stepper


@pytest.mark.parametrize(("steps", "warmup"), [(100, 0.3), (17, 0.25), (2, 0.3), (9, 0.0)])
def test_one_cycle_is_pytorchs(steps, warmup):
    ours = OneCycle(max_learning_rate=0.5, warmup=warmup, start_divisor=10, end_divisor=50)
    rate, stepper = ours.rates_in(SimpleNamespace(total_steps=steps)), one_weight(1)
    theirs = torch.optim.lr_scheduler.OneCycleLR(
        stepper, 0.5, steps, pct_start=warmup, div_factor=10, final_div_factor=50
    )
    for step in range(steps):
        assert rate(step) == pytest.approx(stepper.param_groups[0]["lr"])
        stepper.step()
        theirs.step()


def test_one_cycle_needs_a_known_length():
    with pytest.raises(ConfigError, match="steps_per_epoch"):
        OneCycle(max_learning_rate=1).rates_in(SimpleNamespace(total_steps=None))


@pytest.mark.parametrize(("monitor", "mode"), [(None, "min"), ("valid_auc", "max")])
@pytest.mark.parametrize(("patience", "cooldown"), [(0, 0), (2, 0), (1, 3)])
def test_plateau_is_pytorchs(monitor, mode, patience, cooldown):
    keys = {"factor": 0.5, "patience": patience, "cooldown": cooldown, "threshold": 0.05}
    ours, stepper = (
        Plateau(learning_rate=1, monitor=monitor, min_learning_rate=0.01, **keys),
        one_weight(1),
    )
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(stepper, mode, min_lr=0.01, **keys)
    run = SimpleNamespace(
        history=[],
        figure_names=["train_loss", "valid_loss", "valid_auc"],
        higher_is_better=lambda figure: figure == "valid_auc",
    )
    walk = (0.1 * torch.randn(60, generator=torch.Generator().manual_seed(0))).cumsum(0).exp()
    for value in walk.tolist():
        assert ours.rates_in(run)(0) == stepper.param_groups[0]["lr"]
        run.history.append({monitor or "valid_loss": value})
        theirs.step(value)
    assert ours.rates_in(run)(0) == 0.01


def test_plateau_follows_a_run_through_a_resume(load, tmp_path):
    """A rate of 1 swings the weight between 0 and 2 for ever, and half of it ends that at once."""

    def fit(epochs, keys="", **options):
        return load(f"""
            [Model] | loss = mse | epochs = {epochs} | [Optimizer] | type = sgd
            [LearningRateScheduler] | type = plateau | learning_rate = 1 | factor = 0.5
            patience = 2 | {keys}
            [y] | type = fully_connected | input_shape = 1 | unit = 1 | disable_bias = true
            weight_initializer = zeros
        """).fit(torch.ones(1, 1), torch.ones(1, 1), quiet=True, **options)

    first = fit(3, out=tmp_path / "run").train_loss
    assert first + fit(6, out=tmp_path / "run", resume=True).train_loss == [1, 1, 1, 1, 1, 0]
    with pytest.raises(ConfigError, match='no figure "valid_loss"'):
        fit(1, "monitor = valid_loss")
