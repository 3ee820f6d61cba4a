"""Compiles and calls a file of `native/`. They need no header of torch's, so that takes seconds."""

import ctypes
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pad

from trainer_engines.compiling.cache import cached
from trainer_engines.compiling.failures import Uncompilable
from trainer_engines.compiling.toolchain import find_compiler

#: As in `product.h`.
WIDEST = 16
_FOLDER = Path(__file__).with_name("native")
_FLAGS = "-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"


def call(file: str, function: str, tensors: Sequence[Tensor | None], sizes: Sequence[int]) -> None:
    """Tensors that it writes to must be contiguous."""
    dense = [None if x is None else x.contiguous() for x in tensors]
    pointers = (ctypes.c_void_p(None if x is None else x.data_ptr()) for x in dense)
    getattr(_library(file), function)(*pointers, (ctypes.c_long * len(sizes))(*sizes))


def parts_of(samples: int) -> int:
    return min(samples, torch.get_num_threads())


def widened(x: Tensor, multiple: int = WIDEST) -> Tensor:
    """With zeros along the last axis."""
    return pad(x, (0, -x.shape[-1] % multiple)) if x.shape[-1] % multiple else x


@cache
def _library(file: str) -> ctypes.CDLL:
    def build(library: Path) -> None:
        command = [str(find_compiler()), *_FLAGS, str(_FOLDER / file), "-o", str(library)]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise Uncompilable(f"{command[0]} does not compile {file}")

    sources = [(_FOLDER / name).read_text("utf-8") for name in (file, "product.h")]
    try:
        return ctypes.CDLL(str(cached(repr((sources, _FLAGS)), build)))
    except OSError as error:
        raise Uncompilable(str(error)) from error
