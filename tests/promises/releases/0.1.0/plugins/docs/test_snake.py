import trainer_snake
from trainer.testing import check_layer, check_realizer

CONFIG = """
[hidden]
type = fully_connected
input_shape = 4
unit = 3
snake = true
"""


def test_layer():
    check_layer(trainer_snake.Snake, "1:1:4", keys={"frequency": 2})


def test_realizer():
    graph = check_realizer(trainer_snake.ThenSnake, CONFIG, plugins=[trainer_snake])
    assert graph["hidden/snake"].type == "snake"
