import pytest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hidden.unti = 1 .. 4", 'Did you mean "unit"'),
        ("hiden.unit = 1 .. 4", "there is no section"),
        ("params.width = 9 .. 4", "must rise"),
        ("params.width = 0 .. 4", "unit = 0"),
        ("optimizer.learning_rate = log 0 .. 1", "above 0"),
        ("params.width = 2 .. 9 step 4", "steps must lead"),
        ("hidden.activation = relu | gleu", "gleu"),
        ("params.width = 4", "expected LOW .. HIGH"),
        ("train_set.validation_split = 0.1 .. 0.5", "what trials are scored on"),
        ("train_set.missing = mean | drop", "what trials are scored on"),
    ],
)
def test_a_mistake_has_its_line(config, run, line, message):
    said = run("check", config(f"[search]\n{line}"), status=2).err
    assert "m.ini:28" in said
    assert message in said


def test_train_uses_the_configs_own_values(config, run):
    plain = run("check", config()).out
    assert run("check", config("[search]\nparams.width = 2 .. 4")).out == plain
