import pytest

from tests.testing.sampling import collected
from trainer.plugin.realizers import Rewrite
from trainer.testing import check_realizer
from trainer_text import tokenizing

SAMPLES = collected("REALIZERS")
DENSE = "[dense] | type = fully_connected | unit = 4"


@pytest.mark.parametrize(("name", "config"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_realizer(registry, write, tmp_path, name, config):
    write("[entry] | type = input | " + DENSE, "part.ini")
    write(DENSE, "plain.ini")
    if name == "find_tokenizers":
        write(tokenizing.train_on_words(["some words"], 260), "words.json")
    if name == "pretrained":
        from transformers import ResNetConfig

        ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1]).save_pretrained(
            tmp_path / "tiny"
        )
    check_realizer(registry.get(Rewrite, name), write(config))


def test_every_realizer_has_a_sample(registry):
    only_refuses = {"time_dist"}
    tested_with_a_file = {"backbone_layout"}
    assert {name for name, _ in SAMPLES} | only_refuses | tested_with_a_file == {
        r.name for r in registry.components(Rewrite)
    }
