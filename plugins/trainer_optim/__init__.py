"""The built-in optimizers and learning-rate schedulers."""

from trainer.api import Component, hookimpl
from trainer_optim.muon import CheckMuon, Muon
from trainer_optim.optimizers import Adam, AdamW, Sgd
from trainer_optim.schedulers import Constant, Cosine, Exponential, Linear, OneCycle, Plateau, Step


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [
        *(Sgd, Adam, AdamW, Muon, CheckMuon),
        *(Constant, Exponential, Step, Cosine, Linear, OneCycle, Plateau),
    ]
