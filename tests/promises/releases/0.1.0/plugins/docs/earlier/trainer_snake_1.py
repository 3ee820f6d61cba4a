from trainer.api import Layer, hookimpl


class Snake(Layer):
    name = "snake"

    def forward(self, x):
        return x + x.sin() ** 2


@hookimpl
def trainer_components():
    return [Snake]
