from pathlib import Path

import pandas as pd

import trainer


def test_init_writes_a_small_net_that_tells_tones_apart_in_any_format(record, cli):
    for number in range(16):
        for name, hertz in (("low", 300), ("high", 1500)):
            record(
                f"tones/{name}/{number}.wav", hertz + 9 * number, 8000, 0.4, level=0.1 + number / 40
            )
    Path("tones/low/0.txt").write_text("a transcript")
    assert cli("init", "tones", "--output", "m.ini").status == 0
    assert cli("train", "m.ini", "--out", "run", "--set", "model.epochs=40").status == 0
    record("new/a.mp3", 350, 44_100, 0.3, channels=2)
    record("new/b.flac", 1550, 22_050, 2)
    assert cli("predict", "run", "new", "--output", "out.csv").status == 0
    assert pd.read_csv("out.csv").prediction.tolist() == ["low", "high"]
    assert trainer.load("run").blueprint.weight_count < 20_000
