import pytest
import torch


@pytest.fixture
def trains_like(load):
    """One update of a dense layer `net` must be that of `formula` of its output, and give its loss.

    `net` holds the keys of that layer, and the sections that follow it.
    """

    def compare(net, x, y, formula, model="", **options):
        shape = ":".join(map(str, x.shape[1:]))
        trained = load(f"""
            [Optimizer] | type = sgd | learning_rate = 1
            [Model] | batch_size = {len(x)} | {model}
            [x] | type = input | input_shape = {shape}
            [net] | type = fully_connected | disable_bias = true | {net}
        """)
        weight = trained.weights["net.weight"].clone().requires_grad_()
        expected = formula(torch.nn.functional.linear(x, weight))
        expected.backward()

        history = trained.fit(x, y, quiet=True, **options)

        assert history.train_loss == pytest.approx([expected.item()], rel=1e-5)
        torch.testing.assert_close(trained.weights["net.weight"], weight - weight.grad)
        return trained

    return compare
