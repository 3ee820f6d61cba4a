"""Trains small random nets with odd shapes for one step, beside hand-written float64 PyTorch.

A wrong kernel may end the interpreter, so this runs as a script: `random_nets.py FIRST COUNT`.
It prints each seed before it is tried, and `WRONG` with the config of a net that differs.
"""

import random
import sys
import tempfile
from pathlib import Path

import torch
from torch.nn import functional

import trainer

TOLERANCE = 1e-3
LENGTHS = (1, 1, 2, 3, 4, 5, 7, 8, 12)
CHANNELS = (1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32)


class Net:
    """Grows a config and, from the same draws, a list of functions of (values, weights)."""

    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        self.samples, self.layout = draw.choice([1, 2, 3, 5, 16]), draw.choice(["NCHW", "NHWC"])
        self.shapes = {"x": (draw.choice(CHANNELS), draw.choice(LENGTHS), draw.choice(LENGTHS))}
        self.sections = [f"[x] | type = input | input_shape = {_listed(self.shapes['x'], ':')}"]
        self.steps, self.last = {}, "x"
        kinds = [self.conv] * 5 + [self.norm] * 3 + [self.pool, self.activation] * 2
        kinds += [self.transposed, self.upsample, self.permute, self.join, self.shortcut, self.cut]
        for index in range(draw.randint(2, 6)):
            draw.choice(kinds)(f"n{index}", *self.shapes[self.last])

    def add(self, name, keys, shape, function, inputs=()):
        inputs = inputs or (self.last,)
        self.sections.append(f"[{name}] | input_layers = {_listed(inputs)} | type = {keys}")
        self.steps[name], self.shapes[name], self.last = (function, inputs), tuple(shape), name

    def pair(self, most):
        return self.random.randint(1, most), self.random.randint(1, most)

    def conv(self, name, _, *image):
        draw, filters = self.random, self.random.choice(CHANNELS)
        kernel = draw.choice([(1, 1), (3, 3), self.pair(4)])
        stride = draw.choice([(1, 1), (2, 2), self.pair(3)])
        dilation = draw.choice([(1, 1), (1, 1), (1, 1), self.pair(2)])
        extent = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
        before = [max(draw.choice([0, 0, 1]), (e - n + 1) // 2) for e, n in _zip(extent, image)]
        after = [cells + draw.choice([0, 0, 0, 1]) for cells in before]
        sizes = _zip(image, before, after, extent, stride)
        keys = (
            f"conv2d | filters = {filters} | kernel_size = {_listed(kernel)} | "
            f"stride = {_listed(stride)} | dilation = {_listed(dilation)} | "
            f"padding = {before[0]},{after[0]},{before[1]},{after[1]}"
        )

        def convolve(w, x):
            x = functional.pad(x, (before[1], after[1], before[0], after[0]))
            return functional.conv2d(x, w("weight"), w("bias"), stride, 0, dilation)

        self.add(
            name, keys, [filters, *((n + a + b - e) // s + 1 for n, a, b, e, s in sizes)], convolve
        )

    def transposed(self, name, _, *image):
        filters, kernel, stride = self.random.choice(CHANNELS), self.pair(3), self.pair(2)
        keys = f"conv2dtranspose | filters = {filters} | kernel_size = {_listed(kernel)}"
        self.add(
            name,
            f"{keys} | stride = {_listed(stride)}",
            [filters, *((n - 1) * s + k for n, s, k in _zip(image, stride, kernel))],
            lambda w, x: functional.conv_transpose2d(x, w("weight"), w("bias"), stride),
        )

    def norm(self, name, *shape):
        axis = self.random.choice([1, 1, 1, 2, 3])
        others = [other for other in range(4) if other != axis]

        def normalize(w, x):
            centred = x - x.mean(others, keepdim=True)
            x = centred / (centred.square().mean(others, keepdim=True) + 0.1).sqrt()
            return (x.movedim(axis, -1) * w("weight") + w("bias")).movedim(-1, axis)

        self.add(name, f"batch_normalization | axis = {axis} | epsilon = 0.1", shape, normalize)

    def pool(self, name, channels, *image):
        kind = self.random.choice(["max", "average", "global_max", "global_average"])
        if kind.startswith("global"):
            reduce = torch.amax if kind == "global_max" else torch.mean
            keys, shape = f"pooling2d | pooling = {kind}", [channels, 1, 1]
            return self.add(name, keys, shape, lambda w, x: reduce(x, (2, 3), True))
        size, stride = [min(pair) for pair in _zip(self.pair(3), image)], self.pair(2)
        pool = functional.max_pool2d if kind == "max" else functional.avg_pool2d
        keys = f"pooling2d | pooling = {kind} | pool_size = {_listed(size)}"
        return self.add(
            name,
            f"{keys} | stride = {_listed(stride)}",
            [channels, *((n - k) // s + 1 for n, k, s in _zip(image, size, stride))],
            lambda w, x: pool(x, size, stride),
        )

    def upsample(self, name, channels, *image):
        mode, factors = self.random.choice(["nearest", "bilinear"]), self.pair(2)
        self.add(
            name,
            f"upsample2d | upsample = {mode} | kernel_size = {_listed(factors)}",
            [channels, *(n * factor for n, factor in _zip(image, factors))],
            lambda w, x: functional.interpolate(x, scale_factor=factors, mode=mode),
        )

    def activation(self, name, *shape):
        kind = self.random.choice(["relu", "relu", "tanh", "gelu"])
        self.add(
            name,
            f"activation | activation = {kind}",
            shape,
            lambda w, x: getattr(functional, kind)(x),
        )

    def permute(self, name, *shape):
        order = self.random.sample([1, 2, 3], 3)
        keys = f"permute | direction = {_listed(order)}"
        self.add(name, keys, [shape[axis - 1] for axis in order], lambda w, x: x.permute(0, *order))

    def cut(self, name, *shape):
        axis = self.random.randint(1, 3)
        length = self.random.randint(1, shape[axis - 1])
        keys = f"slice | axis = {axis} | start_index = 1 | end_index = {length + 1}"
        shape = [*shape[: axis - 1], length, *shape[axis:]]
        self.add(name, keys, shape, lambda w, x: x.narrow(axis, 0, length))

    def join(self, name, channels, *image):
        other = self.random.choice([n for n, shape in self.shapes.items() if shape[1:] == image])
        shape, inputs = [channels + self.shapes[other][0], *image], (self.last, other)
        self.add(name, "concat | axis = 1", shape, lambda w, *parts: torch.cat(parts, 1), inputs)

    def shortcut(self, name, *shape):
        other = self.random.choice([n for n, known in self.shapes.items() if known == shape])
        self.add(name, "addition", shape, lambda w, a, b: a + b, (other, self.last))

    def text(self):
        lines = [
            f"[model] | loss = mse | batch_size = {self.samples} | tensor_format = {self.layout}",
            "[optimizer] | type = sgd | learning_rate = 1",
            *self.sections,
            "[row] | type = flatten",
            "[out] | type = fully_connected | unit = 2",
        ]
        return "\n".join(lines)

    def loss(self, weights, x, y):
        values = {"x": x}
        for name, (function, inputs) in self.steps.items():
            result = function(
                lambda key, name=name: weights[f"{name}.{key}"], *map(values.get, inputs)
            )
            values[name] = result.flatten().clone().view(result.shape)  # And so its gradient too.
        row = values[self.last].flatten(1)
        return (
            (functional.linear(row, weights["out.weight"], weights["out.bias"]) - y).square().mean()
        )


def error_of(net, folder, seed):
    """The largest error of a weight's step, as a share of the largest step."""
    (folder / "net.ini").write_text(net.text().replace(" | ", "\n"))
    model = trainer.load(folder / "net.ini", overrides={"model.device": "cpu"})
    torch.manual_seed(seed)
    for weight in model.weights.values():  # Biases of zero would put values on ReLU's edge.
        weight += 0.1 * torch.randn_like(weight).abs()
    x, y = torch.randn(net.samples, *net.shapes["x"]), torch.randn(net.samples, 2)
    start = {n: w.double().requires_grad_() for n, w in model.weights.items() if "running" not in n}
    net.loss(start, x.double(), y.double()).backward()
    is_image = model.blueprint.inputs[0].channels_last
    given = x.movedim(1, -1).contiguous() if is_image else x
    with torch.no_grad():
        errors = [(model.module(given) - torch.tensor(model.predict(given))).abs().max()]
    model.fit(given, y, quiet=True)
    errors += [(start[n] - start[n].grad - model.weights[n]).abs().max() for n in start]
    largest = max(weight.grad.abs().max() for weight in start.values())
    return torch.stack(errors).max().item() / (1 + largest.item())


def _listed(items, separator=","):
    return separator.join(map(str, items))


def _zip(*sequences):
    return zip(*sequences, strict=True)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first, first + count):
            print(seed, flush=True)
            net = Net(seed)
            if not (error := error_of(net, Path(scratch), seed)) <= TOLERANCE:
                print(f"WRONG by {error:.2g}: seed {seed}\n{net.text()}", flush=True)
