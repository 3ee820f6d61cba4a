from pathlib import Path

import trainer
from trainer.testing import check_layer, check_realizer

import trainer_template
from trainer_template import Gate, Skip

EXAMPLE = Path(__file__).parent.parent / "example.ini"


def test_the_layer_keeps_its_promises():
    check_layer(Gate, "1:1:4", keys={"slope": 2.0})


def test_the_realizer_adds_a_sum():
    graph = check_realizer(Skip, EXAMPLE, plugins=[trainer_template])
    assert graph["gate/sum"].type == "addition"


def test_the_example_learns():
    model = trainer.load(EXAMPLE, plugins=[trainer_template])
    model.fit(quiet=True)
    assert model.evaluate()["accuracy"] > 0.85
