import numpy as np

from trainer_data.encoders.scales import of_numbers


def test_the_bins_of_many_values_are_their_quantiles_with_the_true_ends():
    values = np.tile(np.arange(1000.0), 1000)
    values[[7, 500_000]] = -50, 1e6
    edges = of_numbers(values, 4)["edges"]
    assert (edges[0], edges[-1]) == (-50, 1e6)
    np.testing.assert_allclose(edges[1:-1], [250, 500, 750], atol=5)
