import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import trainer
from trainer_realizers.pretrained.text_model import TextModel

WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *"abcdefghijklmnop"]
TEXTS = ["a b", "c " * 30, "", "d e f g h", "p ?", "b " * 14]
SIZES = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
ENCODER = {**SIZES, "intermediate_size": 8, "max_position_embeddings": 42, "pad_token_id": 1}
MODEL = """
[train_set] | type = csv | path = t.csv | label = y
[words] | type = text | length = 40
[encoder] | type = pretrained | model = tiny | {}
"""
HEAD = """
[y] | type = fully_connected | unit = 2 | activation = softmax
[model] | loss = cross | epochs = 3 | batch_size = 2
[optimizer] | type = adam | learning_rate = 0.01
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Saves a model and a tokenizer as `tiny`, and gives both."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": TEXTS, "y": [0, 1] * 3}).to_csv("t.csv", index=False)

    def save(name, settings, **marks):
        torch.manual_seed(0)
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**settings)).eval().requires_grad_(False)
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
        words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        ends = [("[CLS]", 0), ("[SEP]", 2)]
        words.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, ends)
        marks = marks or {"pad_token": "[PAD]"}
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **marks)
        for part in (model, tokenizer):
            part.save_pretrained("tiny")
        return model, tokenizer

    return save


def states_of(model, tokenizer):
    """Each text alone, so that there is no padding."""
    ids = (torch.tensor([tokenizer(text).input_ids]) for text in TEXTS)
    return [model.base_model(each).last_hidden_state[0] for each in ids]


def as_sentence_transformer(pooling, *more):
    kinds = ["Transformer", "Pooling", *more]
    modules = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in kinds]
    Path("tiny/modules.json").write_text(json.dumps(modules))
    Path("tiny/Pooling").mkdir()
    Path("tiny/Pooling/config.json").write_text(json.dumps(pooling))


@pytest.mark.parametrize("name", ["BertForMaskedLM", "RobertaModel", "MPNetModel"])
def test_the_features_are_the_mean_of_the_real_tokens(saved, load, name):
    expected = [states.mean(0) for states in states_of(*saved(name, ENCODER))]
    assert_allclose(load(MODEL.format("")).predict(TEXTS), np.stack(expected), atol=1e-5)


def test_a_sentence_transformer_pools_as_its_files_say(saved, load):
    firsts = torch.stack([states[0] for states in states_of(*saved("BertModel", ENCODER))])
    as_sentence_transformer(
        {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "Normalize"
    )
    expected = torch.nn.functional.normalize(firsts)
    assert_allclose(load(MODEL.format("")).predict(TEXTS), expected, atol=1e-5)


def test_what_cannot_be_followed_is_refused(saved, mistakes):
    saved("RobertaModel", ENCODER)
    assert "up to 40 tokens" in mistakes(MODEL.replace("40", "41").format(""))
    as_sentence_transformer({"pooling_mode": "mean"}, "Dense")
    assert "a Dense module" in mistakes(MODEL.format(""))


def test_a_frozen_encoder_sees_each_text_once_and_learns_as_without_the_cache(saved, load):
    saved("BertModel", ENCODER)
    text = MODEL.format("freeze = true") + HEAD
    cached, plain = load(text), load(text, overrides={"model.disable_rewrites": "prefix_cache"})
    with mock.patch.object(
        TextModel, "forward", autospec=True, side_effect=TextModel.forward
    ) as spy:
        losses = cached.fit(quiet=True).train_loss
    assert sum(len(call.args[1]) for call in spy.call_args_list) == len(TEXTS)
    assert losses == pytest.approx(plain.fit(quiet=True).train_loss, 1e-5)


@pytest.mark.parametrize("tuning", ["frozen", "lora", "full"])
def test_init_tunes_what_it_is_told_to_and_the_run_stands_alone(saved, cli, tuning):
    model, _ = saved("BertModel", {**ENCODER, "max_position_embeddings": 512})
    texts = [f"a b c d {letter} {other}" for letter in "efghij" for other in "klmn"]
    pd.DataFrame({"text": texts, "y": ["u", "v"] * 12}).to_csv("t.csv", index=False)
    flags = "--label", "y", "--pretrained", "tiny", "--tuning", tuning
    assert cli("init", "t.csv", *flags, "--output", "m.ini").status == 0
    assert cli("train", "m.ini", "--out", "run", "--set", "model.epochs=2").status == 0
    shutil.rmtree("tiny")
    run, name = trainer.load("run"), "encoder.layer.0.attention.self.query.weight"
    weight = run.weights[f"text_encoder.model.{name}"]
    assert torch.equal(weight, model.state_dict()[name]) == (tuning != "full")
    assert any(w.any() for n, w in run.weights.items() if "lora_b" in n) == (tuning == "lora")
    if tuning == "lora":
        run.export("m.onnx")
        ids = [each.ids for each in Tokenizer.from_file("m.tokenizer.json").encode_batch(TEXTS)]
        (found,) = onnxruntime.InferenceSession("m.onnx").run(None, {"text": ids})
        assert_allclose(found, run.predict(TEXTS), atol=1e-5)


@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "LlamaForCausalLM"])
def test_a_language_model_has_the_loss_and_the_choices_of_transformers(saved, cli, name):
    settings = {**SIZES, "intermediate_size": 8, "bos_token_id": None, "eos_token_id": None}
    model, tokenizer = saved(name, settings, eos_token="[SEP]")
    Path("book.txt").write_text(text := "a b c d e f g h " * 8)
    assert cli("init", "book.txt", "--pretrained", "tiny", "--output", "m.ini").status == 0
    ids = torch.tensor([tokenizer(text, add_special_tokens=False).input_ids])
    loss = trainer.load("m.ini").evaluate("book.txt")["loss"]
    assert loss == pytest.approx(model(ids, labels=ids).loss.item(), 1e-5)

    flags = "--prompt", "a b", "--tokens", 5, "--temperature", 0
    greedy = model.generate(ids[:, :2], max_new_tokens=5, suppress_tokens=[2], do_sample=False)
    assert cli("generate", "m.ini", *flags).out.split() == [WORDS[n] for n in greedy[0]]
    assert cli("train", "m.ini", "--out", "run", "--set", "model.epochs=5").status == 0
    assert trainer.load("run").evaluate("book.txt")["loss"] < loss
