"""Training from the start takes the steps that it took in each release."""

import json
from pathlib import Path

import pytest

import trainer

CURVES = [
    pytest.param(name, curves, id=f"{path.parent.name}-{name}")
    for path in sorted(Path(__file__).parent.glob("releases/*/curves.json"))
    for name, curves in json.loads(path.read_bytes()).items()
]


@pytest.mark.parametrize(("name", "curves"), CURVES)
def test_the_losses_are_the_recorded_ones(name, curves, project):
    model = trainer.load(project / "curves" / f"{name}.toml", overrides={"model.device": "cpu"})

    history = model.fit(quiet=True)

    for figure, recorded in curves.items():
        assert history[figure] == pytest.approx(recorded, rel=1e-5), figure
