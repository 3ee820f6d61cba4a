"""Compiles and calls a file of `native/`. They need no header of torch's, so that takes seconds."""

import ctypes
import math
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from trainer_engines.compiling.cache import cached
from trainer_engines.compiling.failures import Uncompilable
from trainer_engines.compiling.kernels.eager import define
from trainer_engines.compiling.toolchain import find_compiler

#: As in `product.h`.
WIDEST = 16
_FOLDER = Path(__file__).with_name("native")
_FLAGS = (
    *("-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"),
    *("-shared", "-fPIC", "-fvisibility=hidden"),
)
_PREFIX = "trainer_"


def call(kernel: str, tensors: Sequence[Tensor], sizes: Sequence[int]) -> None:
    """A kernel's name starts with that of its file. The tensors must be contiguous."""
    pointers = (ctypes.c_void_p * len(tensors))(*(x.data_ptr() for x in tensors))
    library = _library(f"{kernel.partition('_')[0]}.cpp")
    getattr(library, _PREFIX + kernel)(pointers, (ctypes.c_long * len(sizes))(*sizes))


def results_of(
    kernel: str, inputs: Sequence[Tensor], shapes: Sequence[Sequence[int]], sizes: Sequence[int]
) -> list[Tensor]:
    """Calls it as an operator, which can be recorded."""
    lengths = list(map(math.prod, shapes))
    joined = _NATIVE(_PREFIX + kernel, [x.contiguous() for x in inputs], lengths, sizes)
    return [part.view(shape) for part, shape in zip(joined.split(lengths), shapes, strict=True)]


def bridges() -> dict[Any, list[str]]:
    """For Inductor. Through Python, a call would take as long as a small kernel does."""
    return {_NATIVE: [(_FOLDER / "bridge.h").read_text("utf-8")]}


def parts_of(samples: int) -> int:
    return min(samples, torch.get_num_threads())


def widened(x: Tensor, multiple: int = WIDEST) -> Tensor:
    """With zeros along the last axis."""
    return pad(x, (0, -x.shape[-1] % multiple)) if x.shape[-1] % multiple else x


def _joined_results(
    symbol: str, inputs: Sequence[Tensor], lengths: Sequence[int], sizes: Sequence[int]
) -> Tensor:
    joined = inputs[0].new_empty(sum(lengths))
    if joined.is_cpu:
        call(symbol.removeprefix(_PREFIX), [*inputs, *joined.split(list(lengths))], sizes)
    return joined


_SIGNATURE = "(str symbol, Tensor[] inputs, int[] lengths, int[] sizes) -> Tensor"
_NATIVE = define("native", _SIGNATURE, _joined_results)


@cache
def _library(file: str) -> ctypes.CDLL:
    def build(library: Path) -> None:
        command = [str(find_compiler()), *_FLAGS, str(_FOLDER / file), "-o", str(library)]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise Uncompilable(f"{command[0]} does not compile {file}")

    sources = [(_FOLDER / name).read_text("utf-8") for name in (file, "product.h")]
    try:
        # Compiled programs look its kernels up by name.
        return ctypes.CDLL(str(cached(repr((sources, _FLAGS)), build)), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise Uncompilable(str(error)) from error
