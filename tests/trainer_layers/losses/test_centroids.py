import numpy as np


def test_centroid_knn_learns_each_class_mean_without_an_optimizer(load):
    model = load("""
        [model] | batch_size = 4
        [x] | type = input | input_shape = 2:3
        [nearest] | type = centroid_knn | num_class = 3
    """)
    random, classes = np.random.default_rng(0), np.arange(11) % 3
    x = random.normal(size=(11, 2, 3)) + 5 * classes[:, None, None]
    model.fit(x, classes, quiet=True)
    means = np.stack([x[classes == index].mean(0).ravel() for index in range(3)])
    distances = np.linalg.norm(x.reshape(11, 1, 6) - means, axis=2)
    np.testing.assert_allclose(model.predict(x), -distances, rtol=1e-5)
    assert model.evaluate(x, classes)["accuracy"] == 1
    assert model.weights["nearest.counts"].tolist() == [4, 4, 3]
