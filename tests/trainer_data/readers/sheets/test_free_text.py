from pathlib import Path

import pytest

from trainer import TrainerWarning
from trainer_data.readers.table_file import TableFile
from trainer_data.readers.tables import open_table


def texts_of(content, name="t.csv", **keys):
    Path(name).write_text(content, encoding="utf-8")
    return open_table(TableFile(Path(name), **keys)).text("text").to_pylist()


def test_a_text_is_no_total_and_no_note():
    texts = ["the food was good here"] * 5
    texts[2], texts[4] = "Total waste of my money", "Update: I would eat here again"
    rows = (f"{text},{n % 5 or ''}\n" for n, text in enumerate(texts, start=1))
    assert texts_of("text,stars\n" + "".join(rows)) == texts


def test_quotes_that_swallow_rows_are_named_and_can_be_text():
    content = 'id\ttext\n1\t"Great he said\n2\tbroken\n3\ta 15"\n4\tcake\n'
    with pytest.warns(TrainerWarning, match="t.csv:2: .* up to 4.*quotes = false"):
        texts_of(content)
    assert texts_of(content, quotes=False) == ['"Great he said', "broken", 'a 15"', "cake"]


@pytest.mark.parametrize("mark", ";,|")
def test_punctuation_does_not_split_a_single_column(mark):
    texts = [f"good food{mark} bad wine", f"my pc{mark} broken"]
    assert texts_of("\n".join(["text", *texts])) == texts


def test_empty_texts_that_are_lost_are_counted():
    with pytest.warns(TrainerWarning, match="left out: 2"):
        assert texts_of('text\ngood\n""\n""\nbad\n') == ["good", "bad"]


def test_half_an_emoji_is_replaced():
    assert texts_of('{"text": "a\\ud83d b"}\n', "t.jsonl") == ["a? b"]
