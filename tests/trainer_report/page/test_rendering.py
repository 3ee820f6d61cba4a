import html
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from trainer.api import Callback

MARKUP = "<script>alert(1)</script>"
CONFIG = """
[model]
epochs = 6
batch_size = 8
loss = cross

[optimizer]
type = adam
learning_rate = 0.5

[x]
type = input
input_shape = 2

[y]
type = fully_connected
unit = 3
activation = softmax
"""
X = np.random.RandomState(0).randn(60, 2)
Y = np.arange(60) % 3


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.source = (run / "report.html").read_text(encoding="utf-8")
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("callbacks", ["", "[callbacks.keep_best]"])
def test_the_matrix_is_that_of_the_resulting_weights(load, tmp_path, callbacks):
    model = load(CONFIG + callbacks)

    model.fit(X[:40], Y[:40], validation=(X[40:], Y[40:]), out=tmp_path / "run", quiet=True)

    page = Page(tmp_path / "run")
    shown = [int(count or 0) for count in re.findall(r"(\d*)</td>", page.source)]
    assert shown == confusion_matrix(Y[40:], model.predict(X[40:]).argmax(1)).ravel().tolist()
    assert "On 20 validation samples" in page.text
    assert ("kept" in page.text) == bool(callbacks)


def test_it_stands_alone_and_users_text_stays_text(load, tmp_path):
    names = [MARKUP, 'a" onclick="b', "R&D"]
    cells = ['"' + name.replace('"', '""') + '"' for name in names]
    rows = [f"{a},{b},{cells[label]}" for (a, b), label in zip(X, Y, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join([f"a,b,{MARKUP}", *rows]))

    model = load(f"{CONFIG}[train_set]\ntype = csv\npath = data.csv\nlabel = {MARKUP}")
    model.fit(out=tmp_path / "run", quiet=True)

    page = Page(tmp_path / "run")
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href", "onclick"}
    assert all(name in page.text for name in names)
    assert (tmp_path / "run" / "config.toml").read_text() in page.text


def test_values_get_a_scatter_plot(load, tmp_path):
    model = load(CONFIG.replace("cross", "mse").replace("3\nactivation = softmax", "1"))

    model.fit(X, X.sum(1), out=tmp_path / "run", quiet=True)

    page = Page(tmp_path / "run")
    assert "table" not in page.tags
    assert page.source.count('class="sample"') == 60


def test_a_run_without_labels_shows_its_terms_and_what_was_logged(load, tmp_path):
    class Rates(Callback):
        name = "rates"

        def on_step(self, run, step):
            run.log(MARKUP, step.rate)

    config = """
    [model] | epochs = 2 | batch_size = 20 | [optimizer] | type = sgd | learning_rate = 0.125
    [callbacks.rates]
    [x] | type = input | input_shape = 2
    [code] | type = fully_connected | unit = 2
    [rebuilt] | type = mse | input_layers = code, x
    [size] | type = minimize | input_layers = code
    """
    history = load(config, plugins=[Rates]).fit(X, out=tmp_path / "run", quiet=True)

    page = Page(tmp_path / "run")
    titles = re.findall(r"<h2>(.*?)</h2>", page.source)
    assert titles == ["loss", "rebuilt/loss", "size/loss", html.escape(MARKUP), "Graph", "Config"]
    assert re.findall(r"<dt>(.*?)</dt>", page.source) == ["training loss"]
    assert f"training {history['train_size/loss'][-1]:#.4g}" in page.text
    assert "logged 0.1250" in page.text
    assert "unfinished" not in page.text


def test_a_run_does_not_need_the_plugin(cli, load, tmp_path):
    load(CONFIG).fit(X, Y, out=tmp_path / "run", quiet=True)

    manifest = json.loads((tmp_path / "run/manifest.json").read_text())
    assert "report" not in [plugin["name"] for plugin in manifest["plugins"]]
    result = cli("check", "run", "--strict", "--disable-plugin", "report")
    assert (result.status, result.err) == (0, "")


def test_the_plots_of_a_table_name_its_label_columns(load, tmp_path):
    rows = np.c_[X, X[:, 0] * 2]
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="x,price,area", comments="")
    config = """[model] | epochs = 1 | loss = mse | [optimizer] | type = sgd
    [train_set] | type = csv | path = t.csv | label = area, price
    [x] | type = columns | unit = 2"""

    load(config).fit(out=tmp_path / "run", quiet=True)

    assert re.findall(r"against true, (\w+)", Page(tmp_path / "run").text) == ["area", "price"]
