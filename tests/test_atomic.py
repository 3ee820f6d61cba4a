import errno
import os
import stat
from pathlib import Path

import pytest
import torch

from trainer import RunError, api


def failing(number):
    def call(*arguments):
        raise OSError(number, os.strerror(number))

    return call


def test_a_file_system_may_refuse_chmod_and_the_sync_of_a_folder(tmp_path, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            failing(errno.EINVAL)()

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(Path, "chmod", failing(errno.EPERM))
    api.write_tensors(tmp_path / "w.safetensors", {"w": torch.ones(2)})
    assert api.read_tensors(tmp_path / "w.safetensors")[0]["w"].tolist() == [1, 1]


def test_a_sync_that_loses_data_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(RunError, match="cannot write"):
        api.write_atomically(tmp_path / "file", "text")
    assert list(tmp_path.iterdir()) == []
