"""Converts each shipped config with trainer and with the makers' converters, and prints Markdown.

Each conversion has a process of its own, since a runtime may end the one that it runs in.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import trainer

_CONFIGS = Path(__file__).parents[2] / "configs"
_NEEDS_A_RUN = "finetune.ini"
_SUFFIXES = {"litert-torch": "tflite", "tflite": "tflite", "tico": "circle", "circle": "circle"}


def _on_rows(dense: Any, x: torch.Tensor) -> Any:
    """A way around litert-torch's trouble with dense layers on four axes, which seldom helps."""
    return dense(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


def _convert(converter: str, model: Any, inputs: tuple[torch.Tensor, ...], file: Path) -> None:
    if converter == "litert-torch":
        import litert_torch

        module = model.for_export().module.eval()
        for layer in (layer for layer in module.modules() if type(layer) is torch.nn.Linear):
            vars(layer)["forward"] = partial(_on_rows, layer.forward)
        litert_torch.convert(module, inputs).export(str(file))
    elif converter == "tico":
        import tico

        tico.convert(model.for_export().module.eval(), inputs).save(str(file))
    else:
        model.export(file)


def _first_output(file: Path, inputs: list[Any]) -> Any:
    if file.suffix == ".circle":
        from onert import infer

        return infer.session(str(file)).infer(inputs)[0]
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(file))
    runtime.allocate_tensors()
    for details, array in zip(runtime.get_input_details(), inputs, strict=True):
        runtime.set_tensor(details["index"], array.astype(details["dtype"]))
    runtime.invoke()
    return runtime.get_tensor(runtime.get_output_details()[0]["index"])


def _measure(config: Path, converter: str, file: Path) -> str:
    model = trainer.load(config, overrides={"model.tensor_format": "NHWC"})
    names = [port.name for port in model.blueprint.for_prediction.inputs]
    inputs, _ = next(iter(model.data.examples().spread(1).batches(1)))  # type: ignore[union-attr]
    expected = model.predict(dict(zip(names, inputs, strict=True)))
    expected = next(iter(expected.values())) if isinstance(expected, dict) else expected
    start = time.perf_counter()
    _convert(converter, model, tuple(x.contiguous() for x in inputs), file)
    seconds = time.perf_counter() - start
    found = _first_output(file, [np.ascontiguousarray(x) for x in inputs])
    error = np.abs(found.ravel() - expected.ravel()).max()
    return f"{seconds:.0f} s" if error < 1e-4 else f"off by {error:.1g}"


def _in_a_process(config: Path, converter: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"model.{_SUFFIXES[converter]}")
        command = [sys.executable, "-m", __spec__.name, "--one", config, converter, file]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if result.returncode:
            print(config.name, converter, result.stderr[-400:], file=sys.stderr)
            return "does not run" if file.exists() else "fails"
        return result.stdout.splitlines()[-1]


def main() -> None:
    parser = argparse.ArgumentParser("make bench-converters", description=__doc__)
    parser.add_argument("--converters", nargs="+", choices=_SUFFIXES, default=list(_SUFFIXES))
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.one:
        print(_measure(Path(args.one[0]), args.one[1], Path(args.one[2])))
        return
    print(f"| Config | {' | '.join(args.converters)} |\n{'|---' * (1 + len(args.converters))}|")
    for config in sorted(path for path in _CONFIGS.glob("*.*") if path.name != _NEEDS_A_RUN):
        cells = (_in_a_process(config, converter) for converter in args.converters)
        print(f"| `{config.name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
