from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tokenizers import Tokenizer

import trainer
from trainer import TrainerWarning
from trainer_text import tokenizing

MODEL = """
[model] | loss = cross | epochs = 15 | batch_size = 16
[optimizer] | type = adam | learning_rate = 0.05
[train_set] | type = csv | path = notes.csv | label = topic | validation_split = 0.2
[words] | type = text | {}
[vectors] | type = embedding | in_dim = 400 | out_dim = 8
[mean] | type = reduce_mean | axis = 2
[topic] | type = fully_connected | unit = 2 | activation = softmax
"""


def test_it_learns_and_the_padding_changes_nothing(load, notes):
    model = load(MODEL.format("vocabulary_size = 400 | length = 40"))
    assert model.fit(out="run", quiet=True)["valid_accuracy"][-1] > 0.9
    longer = trainer.load("run", overrides={"words.length": 90})
    assert_allclose(longer.predict(notes.note[:9]), model.predict(notes[:9]), atol=1e-6)


def test_texts_that_are_cut_are_counted(load, notes):
    model = load(MODEL.format("vocabulary_size = 257 | length = 50"))
    sizes = notes.note.str.encode("utf-8").str.len()
    with pytest.warns(TrainerWarning, match=f"{(sizes > 50).sum()} of 80 .* has {sizes.max()}"):
        model.data.for_training()


def test_the_tokenizer_never_sees_the_validation_rows(load, notes):
    model = load(MODEL.format("vocabulary_size = 400"))
    notes.loc[model.data.for_training()[1].rows.numpy(), "note"] += " zzzz" * 9
    notes.to_csv("notes.csv", index=False)
    other = load(MODEL.format("vocabulary_size = 400"))
    other.data.for_training()
    assert other.data.learnt.fitted == model.data.learnt.fitted


def test_a_tokenizers_file_is_kept_in_the_run(load, notes):
    tokenizer = Tokenizer.from_str(tokenizing.train_on_words(notes.note, 300))
    tokenizer.save("own.json")
    model = load(MODEL.format("tokenizer = own.json"))
    model.fit(out="run", quiet=True)
    Path("own.json").unlink()
    ids = trainer.load("run").data.given(["good soup"], labelled=False)[:].inputs["words"]
    assert np.trim_zeros(ids[0].numpy()).tolist() == tokenizer.encode("good soup").ids


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("tokenizer = gone.json", "cannot read gone.json"),
        ("fetched = 1", "set by the key tokenizer"),
    ],
)
def test_a_mistake_has_its_line(mistakes, keys, message):
    assert message in mistakes(MODEL.format(keys))
