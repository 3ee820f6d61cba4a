import pytest
import torch

from trainer_engines.compiling import inductor


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("homes") / "o'hara and sons"


@pytest.fixture(autouse=True)
def _own_cache(cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


@pytest.fixture
def recordings(monkeypatch):
    """Runs each recording as it is, since Inductor takes a quarter of a minute for one."""
    made = []

    def program_for(recording, plain_results):
        made.append(str(recording.graph))
        module = torch.fx.GraphModule(torch.nn.Module(), recording.graph)
        return torch.no_grad()(lambda arguments: list(module(*arguments)))

    monkeypatch.setattr(inductor, "program_for", program_for)
    return made
