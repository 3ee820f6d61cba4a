"""The command, and the formats that let such a file be a block's source."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import (
    Blueprint,
    Command,
    ConfigError,
    ConfigFormat,
    Registry,
    WeightFormat,
    Weights,
    lazy_module,
    require_extra,
    write_config,
)
from trainer_export.tflite.dialects import TFLITE

if TYPE_CHECKING:
    from trainer_export.importer import importing
else:
    importing = lazy_module("trainer_export.importer.importing")


class Import(Command):
    """Turn an ONNX or TFLite file into a config and its weights."""

    name = "import"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="an .onnx or .tflite file")
        parser.add_argument(
            "--output",
            metavar="NAME.toml",
            type=Path,
            help="the config, with NAME.safetensors beside it (default: FILE's name, here)",
        )
        parser.add_argument(
            "--shape",
            metavar="INPUT=3:224:224",
            action="append",
            default=[],
            type=_shape,
            help="one sample of an input whose size the file leaves open",
        )
        parser.add_argument("--force", action="store_true", help="replace those two files")

    def run(self, args: Namespace, registry: Registry) -> None:
        _require_reader(args.file)
        output = args.output or Path(f"{args.file.stem}.toml")
        registry.for_file(ConfigFormat, output)
        weights = output.with_suffix(".safetensors")
        for path in (path for path in (output, weights) if path.exists() and not args.force):
            raise ConfigError(f"{path} exists. Choose another --output, or add --force.")
        imported, finding = importing.import_file(args.file, registry, dict(args.shape))
        importing.write(imported, output, weights, registry)
        layers, count = len(imported.config.layers), sum(x.size for x in imported.weights.values())
        print(f"Wrote {output} ({layers:,} layers) and {weights} ({count:,} weights). {finding}")
        words = "trainer", "predict", str(output), "INPUT", "--weights", str(weights)
        print(f"Next: {shlex.join(words)}")


class OnnxWeights(WeightFormat):
    """A whole model, under the names that `trainer import` gives. It can be a block's `source`."""

    name = "onnx"
    gives_way = True

    def layers(self, path: Path, registry: Registry) -> str:
        _require_reader(path)
        return write_config(importing.remembered(path, registry).config, Path("x.toml"), registry)

    def read(self, path: Path, blueprint: Blueprint) -> Weights:
        _require_reader(path)
        return Weights(importing.tensors_of(importing.remembered(path, blueprint.registry)))


class TfliteWeights(OnnxWeights):
    """The same for TFLite."""

    name = "tflite"
    gives_way = True


def _require_reader(path: Path) -> None:
    match path.suffix.lower():
        case ".onnx":
            require_extra("onnx", "onnx", "onnx_ir", "onnxruntime")
        case ".tflite":
            TFLITE.require()
        case _:
            raise ConfigError(f"{path}: only .onnx and .tflite files can be imported.")


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, lengths = text.rpartition("=")
    if not re.fullmatch(r"[1-9][0-9]{0,8}([:,x][1-9][0-9]{0,8})*", lengths):
        raise ArgumentTypeError(f'expected INPUT=3:224:224, not "{text}"')
    return name, tuple(map(int, re.split("[:,x]", lengths)))


ALL = (Import, OnnxWeights, TfliteWeights)
