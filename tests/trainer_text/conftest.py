import numpy as np
import pandas as pd
import pytest

WORDS = {
    "food": "bread cheese apples soup cooking Küche",
    "code": "compiler pointer kernel debugging <script> 内存",
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def notes():
    """Writes `notes.csv`, whose topic two of each note's words tell."""
    random, common = np.random.default_rng(0), ["the", "of", "a", "very", "good", "old", "Today,"]
    topics = list(WORDS) * 40
    rows = [
        [*random.choice(common, 2 + n % 9), *random.choice(WORDS[t].split(), 2)]
        for n, t in enumerate(topics)
    ]
    frame = pd.DataFrame(
        {"note": [" ".join(random.permutation(row)) for row in rows], "topic": topics}
    )
    frame.to_csv("notes.csv", index=False)
    return frame
