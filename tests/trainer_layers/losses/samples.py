from tests.testing.sampling import ROW, SEQUENCE, sample

LAYERS = [
    *(sample(name, ROW) for name in ("mse", "cross_sigmoid", "cross_softmax")),
    sample("constant_derivative", ROW, gradients=False),
    sample("cross_softmax", SEQUENCE),
]
