import pytest

from trainer_engines.compiling import cache as caching
from trainer_engines.compiling.failures import Uncompilable


def build(library):
    library.write_text("code")
    library.with_suffix(".json").write_text("calls")


@pytest.fixture(autouse=True)
def _compiler(monkeypatch):
    monkeypatch.setattr(caching, "find_compiler", lambda: "g++")


@pytest.mark.parametrize("name", ["program.so", "program.json", "checksum"])
@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("c")])
def test_a_damaged_entry_is_built_again(name, harm):
    library = caching.cached("damaged", build)
    harm(library.with_name(name))
    assert caching.cached("damaged", build) == library
    assert (library.read_text(), library.with_suffix(".json").read_text()) == ("code", "calls")
    caching.cached("damaged", lambda _: pytest.fail("it is built a third time"))


def test_only_a_new_entry_needs_the_compiler(monkeypatch):
    library = caching.cached("warm", build)
    monkeypatch.setattr(caching, "find_compiler", lambda: None)
    monkeypatch.setenv("CXX", "absent")
    assert caching.cached("warm", build) == library
    with pytest.raises(Uncompilable, match='"absent", which CXX names'):
        caching.cached("cold", build)
