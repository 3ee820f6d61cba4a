import pytest

import trainer
from trainer_tuning.search import digests

CONFIG = """
[model]
loss = mse
[train_set]
type = csv
path = year=*/part-*.csv
label = y
[x]
type = input
input_shape = 1
[out]
type = fully_connected
unit = 1
"""


@pytest.fixture
def digest_of(tmp_path):
    def digest(name, rows):
        (parts := tmp_path / name / "year=2020").mkdir(parents=True)
        (parts / "part-1.csv").write_text("x,y\n" + "1,2\n" * rows, encoding="utf-8")
        (config := parts.with_name("m.ini")).write_text(CONFIG, encoding="utf-8")
        return digests.of_data(trainer.load(config).blueprint)

    return digest


def test_parts_count_by_their_size_and_not_by_their_place(digest_of):
    assert digest_of("a[1]", 3) == digest_of("b", 3) != digest_of("a[2]", 4)
