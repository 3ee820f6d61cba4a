from pathlib import Path

import numpy as np
import pytest

import trainer
from trainer_text import tokenizing
from trainer_text.language import windows

VERSE = "one two three four größer ✓\n"
MODEL = """
[model] | epochs = 12 | batch_size = 8 | metrics = perplexity
[optimizer] | type = adam | learning_rate = 0.03
[train_set] | type = corpus | path = verse.txt | validation_split = 0.1
[text] | type = text | length = 8 | vocabulary_size = 270
[embed] | type = embedding | in_dim = 300 | out_dim = 16
[mix] | {}
[scores] | type = fully_connected | unit = 300
[next] | type = cross_softmax
"""
LSTM = "type = lstm | unit = 32 | return_sequences = true"


@pytest.fixture(autouse=True)
def verse(in_scratch_folder):
    Path("verse.txt").write_text(VERSE * 41, encoding="utf-8")


def test_each_label_is_the_next_token_and_the_end_validates(load, monkeypatch):
    monkeypatch.setattr(windows, "_CHARACTERS_IN_A_PIECE", 50)
    model = load(MODEL.format(LSTM))
    texts = []
    for feed in model.data.for_training():
        batch = feed[:]
        ids, counts = batch.inputs["text"].ravel(), batch.weights["next"].ravel() > 0
        labels = batch.labels["next"].ravel()[counts]
        assert ids[counts][1:].tolist() == labels[:-1].tolist()
        tokenizer = tokenizing.opened(model.data.learnt.fitted["tokenizer"])
        texts.append(tokenizer.decode(whole := [int(ids[0]), *labels.tolist()]))
        assert tokenizer.encode(texts[-1]).ids == whole
    assert "".join(texts) == VERSE * 41


def test_generate_continues_a_prompt_of_any_length(load, run):
    figures = load(MODEL.format(LSTM)).fit(out="run", quiet=True).epochs[-1]
    assert figures["valid_perplexity"] == pytest.approx(np.exp(figures["valid_loss"]), 1e-4)
    Path("verse.txt").unlink()

    def generated(prompt, *flags):
        return run("generate", "run", "--prompt", prompt, "--tokens", 25, *flags).out

    for prompt in ("one two", VERSE * 500 + "one"):
        text = generated(prompt, "--temperature", 0)[:-1]
        assert len(text) > len(prompt) + len(VERSE)
        assert (VERSE * 600).startswith(text)
    wild = [generated("", "--temperature", 9, "--top-p", 1, "--seed", seed) for seed in (1, 1, 2)]
    assert wild[0] == wild[1] != wild[2]


def test_a_model_that_sees_ahead_is_refused(load):
    attention = "type = multi_head_attention | input_layers = embed, embed, embed"
    with pytest.raises(trainer.ConfigError, match="causal = true"):
        load(MODEL.format(attention)).fit()


def test_a_model_without_a_step_for_each_token_is_refused(mistakes):
    assert "1:8:TOKENS" in mistakes(MODEL.format("type = lstm | unit = 3"))


def test_init_writes_one_for_a_text_file(run):
    assert "language model" in run("init", "verse.txt", "--output", "m.toml").out
    assert "perplexity" in run("train", "m.toml", "--set", "model.epochs=1").err


def test_a_folder_is_read_in_order_without_what_is_hidden(load):
    Path("books/.old").mkdir(parents=True)
    for name in ("10", "2", ".old/3"):
        Path(f"books/{name}.txt").write_text(name)
    assert windows.read_text(Path("books"), "utf-8", [".txt"]) == "2\n10"
    assert load(MODEL.format(LSTM)).evaluate("books")["loss"] > 0
