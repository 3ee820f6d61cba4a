import shutil
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path):
    """The configs and data that the releases were given, in another place than they were then."""
    return shutil.copytree(Path(__file__).with_name("project"), tmp_path / "moved")
