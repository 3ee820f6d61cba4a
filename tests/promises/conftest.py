import shutil
from pathlib import Path

import pytest

# The stored plugins come with tests, which test_plugins.py runs.
collect_ignore = ["releases"]


@pytest.fixture
def project(tmp_path):
    """The configs and data that the releases were given, in another place than they were then."""
    return shutil.copytree(Path(__file__).with_name("project"), tmp_path / "moved")
