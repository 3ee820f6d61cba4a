import torch

from tests.testing.sampling import IMAGE, POSITIVE, ROW, SEQUENCE, sample

SYMBOLS = torch.tensor([[1, 2], [3, -1]]).reshape(2, 1, 1, 2)
CLASSES = torch.tensor([0, 1]).reshape(2, 1, 1, 1)
DENSE = "[dense] | type = fully_connected | input_shape = 3 | unit = 4 | activation = softmax"

LAYERS = [
    *(sample(name, ROW) for name in ("mse", "mae", "huber", "minimize")),
    *(sample(name, ROW) for name in ("cross_sigmoid", "cross_softmax", "focal")),
    *(sample(name, ROW, POSITIVE / 2) for name in ("mse", "cross_sigmoid", "focal")),
    sample("constant_derivative", ROW, gradients=False),
    sample("contrastive", ROW, labels=CLASSES),
    sample("contrastive", ROW, ROW),
    sample("cross_softmax", ROW, ROW, temperature=2),
    sample("cross_softmax", SEQUENCE, label_smoothing=0.1),
    sample("ctc", SEQUENCE, label_length=2, labels=SYMBOLS),
    sample("dice", IMAGE),
    sample("dice", SEQUENCE, predicts="softmax"),
    sample("quantile", "1:1:3", quantiles=[0.1, 0.5, 0.9]),
]

REALIZERS = [
    ("label_keys", f"[Model] | loss = cross | label_smoothing = 0.1 | {DENSE}"),
    ("loss_activation", f"[Model] | loss = focal | {DENSE}"),
]
