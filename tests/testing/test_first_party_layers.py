import pytest

from tests.testing.sampling import collected
from trainer.api import Layer
from trainer.testing import check_layer, isolated_registry

SAMPLES = collected("LAYERS")


@pytest.mark.parametrize(("name", "inputs", "options"), SAMPLES)
def test_layer(name, inputs, options):
    layer = isolated_registry().get(Layer, name)
    check_layer(layer, *inputs, **options)


def test_every_layer_has_a_sample():
    """Internal layers are made by realizers, and are run by the realizers' samples."""
    assert {sample.id for sample in SAMPLES} == set(isolated_registry().names(Layer.kind))


def test_every_layer_states_its_shapes_without_torch(registry):
    for layer in (layer for layer in registry.components(Layer) if not layer.internal):
        assert layer.output_specs is not Layer.output_specs, layer
        assert layer.build is Layer.build or layer.weight_shapes is not Layer.weight_shapes, layer
