"""Has Inductor turn a recording into a library, which loads without the compiler's modules."""

import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, fx

from trainer_engines.compiling.cache import cached
from trainer_engines.compiling.failures import Uncompilable, first_line
from trainer_engines.compiling.kernels.library import bridges
from trainer_engines.compiling.recording import Recording

Program = Callable[[list[Tensor]], list[Tensor]]

_OPTIONS = {
    # The layouts are the realizers' choice, which avoids those that torch's kernels get wrong.
    "layout_optimization": False,
    "aot_inductor.compile_wrapper_opt_level": "O0",
    "aot_inductor.custom_ops_to_c_shims": bridges(),
}
#: A ReLU or a maximum may fall the other way, so this is well above the error of floats.
_MOST_ERROR, _NOISE = 0.05, 1e-4


def program_for(recording: Recording, plain_results: Callable[[], Sequence[Tensor]]) -> Program:
    """A new program must give what the plain way does."""
    with torch.random.fork_rng(devices=[]):
        arguments = [x.detach() for x in recording.arguments(recording.given)]
    forms = [(x.shape, x.stride(), x.dtype) for x in arguments]
    source = repr((str(recording.graph), forms, torch.get_num_threads(), _OPTIONS))
    return _load(cached(source, partial(_build, recording, arguments, plain_results)))


def _build(
    recording: Recording,
    arguments: Sequence[Tensor],
    plain_results: Callable[[], Sequence[Tensor]],
    library: Path,
) -> None:
    try:
        _compile(fx.GraphModule(torch.nn.Module(), recording.graph), arguments, library)
        found = _load(library)([_copy(x) for x in arguments])
    except Exception as error:
        raise Uncompilable(first_line(error)) from error
    if not _agree(found, plain_results()):
        raise Uncompilable("the compiled code gives other gradients")


def _compile(module: fx.GraphModule, arguments: Sequence[Tensor], library: Path) -> None:
    from torch import _inductor  # It takes seconds.

    # Not in the cache, whose path may have a space: Inductor does not quote it.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, library.name)
        options = {**_OPTIONS, "aot_inductor.output_path": str(built)}
        with torch.no_grad(), torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
            _inductor.aot_compile(module, tuple(arguments), options=options)
        shutil.move(built, library)
        for calls in Path(scratch).glob("*.wrapper.json"):  # Of operators that stay eager.
            shutil.move(calls, library.with_suffix(".json"))


def _load(library: Path) -> Program:
    try:
        return torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1).run
    except RuntimeError as error:
        raise Uncompilable(f"{library} does not load: {first_line(error)}") from error


def _copy(x: Tensor) -> Tensor:
    is_repeated = 0 in x.stride()
    return x if is_repeated else x.new_empty_strided(x.shape, x.stride()).copy_(x)


def _agree(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    """A gradient that should be zero, as a bias's before a batch norm, is all noise."""
    noise = _NOISE * torch.nn.utils.get_total_norm(expected)
    pairs = zip(found, expected, strict=True)
    return all((a - b).norm() <= _MOST_ERROR * b.norm() + noise for a, b in pairs)
