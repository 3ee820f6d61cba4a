from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from tokenizers import Tokenizer

import trainer
from trainer_text import bag_statistics, bag_torch, tokenizing
from trainer_text.bag import Text

BRIEFLY = ("--set", "model.epochs=12")


def test_it_is_scikit_learns_tf_idf_of_the_tokens_and_their_pieces(notes):
    texts = [*notes.note, ""]
    learnt = bag_statistics.learn(texts, 400, None)
    tokenizer, size = tokenizing.opened(learnt["tokenizer"]), len(learnt["rarity"])

    def features(text):
        ids = tokenizer.encode(text).ids
        return [*ids, *(piece for each in ids for piece in learnt["pieces"][each] if piece)]

    reference = TfidfVectorizer(
        analyzer=features, lowercase=False, sublinear_tf=True, vocabulary=range(size)
    )
    bag = bag_torch.Bag(learnt, size)
    bag.weight.data[0] = torch.eye(size)
    ids = torch.tensor(tokenizing.as_rows(learnt["tokenizer"], texts, learnt["length"], 0))
    assert_allclose(bag(ids).detach(), reference.fit_transform(texts).toarray(), atol=1e-3)
    assert learnt == bag_statistics.learn(texts, 400, None)


@pytest.mark.parametrize(
    ("cell", "is_text"),
    [
        ("What a fine day, {}!", True),
        ("今天天气非常好我们去公园{}", True),
        ("Ann Lee {}", False),
        ("1 2 3 4 {}", False),
    ],
)
def test_free_text_is_recognized(cell, is_text):
    kind = Text.parse({})
    assert kind.recognizes("any", [cell.format(number) for number in range(9)]) == is_text
    assert not kind.recognizes("any", [cell] * 9)


def test_a_run_reads_tables_folders_and_strings_alike_and_so_does_its_export(notes, run):
    run("init", "notes.csv", "--label", "topic", "--output", "m.ini")
    run("train", "m.ini", "--out", "run", *BRIEFLY)
    Path("notes.csv").unlink()
    model, texts = trainer.load("run"), ["SOUP and cheese,\nsaid he", "the kernel", "", "🙂"]
    expected = model.predict(texts)
    assert [model.classes[number] for number in expected[:2].argmax(1)] == ["food", "code"]

    Path("new").mkdir()
    for number, text in enumerate(texts):
        Path(f"new/{number}.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    pd.DataFrame({"other": 1, "NOTE": texts}).to_csv("new.csv", index=False)
    pd.DataFrame({"other": 1, "note": texts}).to_csv("new.txt", index=False, sep="\t")
    for source in ("new", "new.csv", "new.txt"):
        assert_allclose(model.predict(source), expected, atol=1e-6)
    assert_allclose(model.predict("new/1.txt"), expected[1:2], atol=1e-6)

    run("export", "run", "m.onnx")
    ids = [each.ids for each in Tokenizer.from_file("m.tokenizer.json").encode_batch(texts)]
    session = onnxruntime.InferenceSession("m.onnx")
    assert_allclose(session.run(None, {session.get_inputs()[0].name: ids})[0], expected, atol=1e-5)


def test_text_beside_other_columns_and_the_report_escapes_it(notes, run):
    notes["urgent"] = np.random.default_rng(1).integers(2, size=len(notes))
    notes["minutes"] = 10.5 * notes.urgent + 20 * (notes.topic == "code")
    notes.drop(columns="topic").to_csv("notes.csv", index=False)
    run("init", "notes.csv", "--label", "minutes", "--output", "m.ini")
    run("train", "m.ini", "--out", "run", "--set", "model.epochs=60")
    assert trainer.load("run").evaluate("notes.csv")["mae"] < 3.5
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_a_folder_for_each_class_names_a_file_in_another_encoding(notes, run):
    for number, (text, topic) in enumerate(notes.to_numpy()):
        Path("notes", topic).mkdir(parents=True, exist_ok=True)
        Path("notes", topic, f"{number}.txt").write_text(text, encoding="utf-8")
    Path("notes/food/old.txt").write_text("Küche", encoding="cp1252")
    run("init", "notes", "--output", "m.ini")
    assert "old.txt is not utf-8 text" in run("train", "m.ini", status=2).err
    run("train", "m.ini", "--out", "run", "--set", "train_set.skip_broken=true", *BRIEFLY)
    assert (
        trainer.load("run").evaluate(notes[["note"]].set_axis(["text"], axis=1), notes.topic)[
            "accuracy"
        ]
        > 0.95
    )


def test_marks_tell_words_apart():
    pairs = ["कुल कल", "ดี ดู", "バス パス", "мой мои"]
    tokenizer = tokenizing.opened(tokenizing.train_on_words(pairs, 400))
    for one, other in map(str.split, pairs):
        assert tokenizer.encode(one).ids != tokenizer.encode(other).ids


def test_long_texts_that_recur_are_no_categories():
    texts = [f"this is the review number {n}, which three people have rated" for n in range(30)]
    assert Text().recognizes("review", texts * 3)
