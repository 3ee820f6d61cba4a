"""Trains, evaluates, saves and reopens a model from Python: `python examples/python_api.py`."""

import tempfile
from pathlib import Path

import numpy as np

import trainer

HERE = Path(__file__).parent
PLUGINS = [HERE / "spirals.py", HERE / "residual.py", HERE / "good_enough.py"]

with tempfile.TemporaryDirectory() as scratch:
    run = Path(scratch) / "spirals"
    model = trainer.load(HERE / "spirals.ini", plugins=PLUGINS, overrides={"model.seed": 1})
    history = model.fit(out=run, quiet=True)
    print(f"{len(history.train_loss)} epochs, accuracy {model.evaluate()['accuracy']:.2f}")

    reopened = trainer.load(run, plugins=PLUGINS)
    points = np.array([[0.0, 0.5], [0.0, -0.5]])
    print("arms:", reopened.predict(points).argmax(axis=1))
