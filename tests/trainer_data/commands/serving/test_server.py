import base64
import csv
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, Request, build_opener

import jsonschema
import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

import trainer
from trainer_data.commands.serving.server import application

TRAINING = "[model] | epochs = 1 | loss = cross | [optimizer] | type = adam\n"
HEAD = "[out] | type = fully_connected | unit = 2 | activation = softmax"
ROW = {"size": 3.5, "colour": "red"}


def client_for(model):
    return TestClient(application(model, 5000))


def png(level):
    Image.new("L", (4, 4), level).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def refusal(response):
    return response.status_code, response.json()["field"]


@pytest.fixture
def table(load, write):
    rows = (f"{n},{n % 7},{['red', 'blue'][n % 2]},{['=no', 'yes'][n % 2]}" for n in range(40))
    write("\n".join(["id,size,colour,answer", *rows]), "rows.csv")
    data = "[train_set] | type = csv | path = rows.csv | label = answer | id = id\n"
    return load(f"{TRAINING}{data}[x] | type = columns | unit = 4\n{HEAD}")


def test_rows_and_a_csv_file_give_what_predict_gives(table, run, tmp_path):
    table.fit(out=tmp_path / "run", quiet=True)
    run("predict", "run", "rows.csv", "--output", "out.csv")
    written = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    client, text = client_for(trainer.load("run")), (tmp_path / "rows.csv").read_text()
    answers = [
        client.post("/predict", json={"rows": list(csv.DictReader(text.splitlines()))[:20]}),
        client.post("/predict", content=text, headers={"content-type": "text/csv"}),
        client.post("/predict", files={"file": ("rows.csv", text)}),
    ]
    for found in (answer.json()["predictions"] for answer in answers):
        assert list(found[0]) == list(written[0])
        for ours, theirs in zip(found, written, strict=False):
            assert (ours["id"], ours["prediction"]) == (
                theirs["id"],
                theirs["prediction"].lstrip("'"),
            )
            assert ours["probability_yes"] == pytest.approx(float(theirs["probability_yes"]))


def test_bad_input_is_answered_with_its_field(table):
    client = client_for(table)
    for row, field in [
        ({"size": 1}, "colour"),
        (ROW | {"size": "large"}, "size"),
        (ROW | {"size": "1,234"}, "size"),
        (ROW | {"Size": 1}, "Size"),
        (ROW | {"colour": ["red"]}, "colour"),
    ]:
        assert refusal(client.post("/predict", json=[ROW, row])) == (422, field)
    assert refusal(client.post("/predict", json={"rows": []})) == (422, "rows")
    assert refusal(client.post("/predict", content="{")) == (400, None)
    assert client.post("/predict", json=[ROW] * 200).status_code == 413
    assert client.post("/predict", content=(b" " * 1000 for _ in range(6))).status_code == 413
    (doubt,) = client.post("/predict", json=ROW | {"colour": "green"}).json()["warnings"]
    assert "green" in doubt
    assert client.post("/predict", data=ROW).json() == client.post("/predict", json=ROW).json()


def test_the_schema_has_the_columns(table):
    content = client_for(table).get("/openapi.json").json()["paths"]["/predict"]["post"]
    schema = content["requestBody"]["content"]["application/json"]["schema"]
    jsonschema.validate({"rows": [ROW]}, schema)
    colour = schema["properties"]["rows"]["items"]["properties"]["colour"]
    assert sorted(colour["examples"]) == ["blue", "red"]
    with pytest.raises(jsonschema.ValidationError, match="'size' is a required"):
        jsonschema.validate({"rows": [{"colour": "red"}]}, schema)


@pytest.mark.parametrize("beside_a_column", [False, True])
def test_a_file_comes_as_its_content_and_never_by_its_path(load, write, tmp_path, beside_a_column):
    for n in range(10):
        (tmp_path / f"{n}.png").write_bytes(png(25 * n))
    write(
        "\n".join(["photo,size,answer", *(f"{n}.png,{n},{'ab'[n % 2]}" for n in range(10))]),
        "t.csv",
    )
    both = "[row] | type = columns | unit = 4\n"
    both += "[both] | type = concat | axis = 3 | input_layers = x, row\n"
    model = load(f"""{TRAINING}
        [train_set] | type = csv | path = t.csv | label = answer | skip_broken = true
        [x] | type = image | input_shape = 1:4:4 | column = photo | flatten = true
        {both * beside_a_column}{HEAD}
    """)
    client, path, size = client_for(model), str(tmp_path / "3.png"), {"size": 3}
    answers = [
        client.post("/predict", json={"Photo": base64.b64encode(png(75)).decode(), **size}),
        client.post("/predict", files={"photo": ("../x", png(75))}, data=size),
        *([] if beside_a_column else [client.post("/predict", content=png(75))]),
    ]
    expected = model.predict([{"photo": path, **size}])[0, 1]
    for answer in answers:
        assert answer.json()["predictions"][0]["probability_b"] == pytest.approx(expected)
    for cell in (path, base64.b64encode(path.encode()).decode()):
        rows = [{"photo": photo, **size} for photo in (cell, base64.b64encode(png(0)).decode())]
        assert refusal(client.post("/predict", json=rows)) == (422, "photo")
    named = client.post(
        "/predict", content=f"photo,size\n{path},3", headers={"content-type": "text/csv"}
    )
    assert named.status_code == 415


def test_arrays_are_checked_for_their_shape(load):
    model = load(f"[x] | type = input | input_shape = 3\n{HEAD}")
    client = client_for(model)
    (found,) = client.post("/predict", json=[[1, 2, 3]]).json()["predictions"]
    np.testing.assert_allclose(list(found.values()), model.predict(np.array([[1.0, 2, 3]]))[0])
    for bad in ([1, 2], ["1", "2", "3"], [1, None, 3], [[1], [2, 3]], "/etc/hosts"):
        assert refusal(client.post("/predict", json={"x": bad})) == (422, "x")


def test_the_command_listens_on_loopback_and_answers_many_at_once(table, tmp_path):
    command = [sys.executable, "-m", "trainer", "serve", tmp_path / "model.ini", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Serving"))
            url, opener = (
                re.search(r"http://127.0.0.1:\d+", line)[0],
                build_opener(ProxyHandler({})),
            )

            def ask(number):
                body = json.dumps(ROW | {"id": number}).encode()
                with opener.open(Request(f"{url}/predict", body)) as response:
                    return json.load(response)["predictions"][0]["id"]

            with ThreadPoolExecutor(50) as clients:
                assert list(clients.map(ask, range(50))) == list(map(str, range(50)))
            with opener.open(f"{url}/health") as response:
                assert json.load(response) == {"status": "ok"}
        finally:
            server.terminate()
