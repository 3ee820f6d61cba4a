"""`trainer verify`."""

from __future__ import annotations

import json
import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import Command, ConfigError, Node, Registry, lazy_module, require_extra, suggest
from trainer_export.checks.limits import MIN_SNR, TOLERANCE
from trainer_export.tflite.dialects import DIALECTS

if TYPE_CHECKING:
    from trainer_export.verify import comparison, findings, lite_file, onnx_file
    from trainer_export.verify.exported_file import ExportedFile
else:
    comparison = lazy_module("trainer_export.verify.comparison")
    findings = lazy_module("trainer_export.verify.findings")
    lite_file = lazy_module("trainer_export.verify.lite_file")
    onnx_file = lazy_module("trainer_export.verify.onnx_file")


class Verify(Command):
    """Compare an exported file with the model, layer by layer. Exits 1 if a layer diverges."""

    name = "verify"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "file", metavar="FILE", type=Path, help="an .onnx, .tflite or .circle file"
        )
        parser.add_argument(
            "--layers",
            metavar="A:B",
            default=":",
            help="an index or a name, or a range of them as in Python: conv, 2:5, -3:",
        )
        parser.add_argument(
            "--tolerance",
            type=_number,
            default=TOLERANCE,
            help="the largest error, relative where values exceed 1 (default: %(default)s)",
        )
        parser.add_argument(
            "--min-snr",
            metavar="DB",
            type=_number,
            default=MIN_SNR,
            help="for a quantized file, the lowest signal-to-noise ratio (default: %(default)s)",
        )
        parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
        # Otherwise argparse takes the range in `--layers -3:` for an option.
        parser._negative_number_matcher = re.compile(r"-\d")

    def run(self, args: Namespace, registry: Registry) -> int:
        file = _opened(args.file)
        model = self.load_model(args, registry)
        chosen = select_layers(args.layers, comparison.layers_in_order(model.blueprint.graph))
        report = comparison.compare(
            model, file, chosen, findings.Limits(args.tolerance, args.min_snr)
        )
        print(json.dumps(report.as_document()) if args.json else report.as_text())
        return 0 if report.first_divergence is None else 1


def _opened(path: Path) -> ExportedFile:
    if dialect := DIALECTS.get(path.suffix.lower()):
        dialect.require()
        return lite_file.LiteFile(path, dialect)
    require_extra("onnx", "onnx", "onnx_ir", "onnxruntime")
    return onnx_file.OnnxFile(path)


def select_layers(text: str, nodes: Sequence[Node]) -> list[int]:
    """The indices that `--layers` means. A name takes in what stands under it, as `NAME/...`."""

    def matches(word: str) -> list[int]:
        if re.fullmatch(r"[-+]?[0-9]{1,9}", word):
            if not -len(nodes) <= int(word) < len(nodes):
                raise ConfigError(f"--layers {text}: the layers are 0 to {len(nodes) - 1}.")
            return [int(word) % len(nodes)]
        found = [i for i, node in enumerate(nodes) if f"{node.name}/".startswith(f"{word}/")]
        if not found:
            hint = suggest(word, (node.name for node in nodes))
            raise ConfigError(f'--layers {text}: the model has no layer "{word}".{hint}')
        return found

    def bound(word: str) -> int | None:
        if re.fullmatch(r"[-+]?[0-9]{1,9}", word):
            return int(word)
        return matches(word)[0] if word else None

    match [word.strip().lower() for word in text.split(":")]:
        case [word]:
            return matches(word)
        case [start, stop]:
            if chosen := list(range(len(nodes))[bound(start) : bound(stop)]):
                return chosen
            raise ConfigError(f"--layers {text} holds no layer. As in Python, the end is left out.")
    raise ConfigError(f"--layers {text}: expected an index, a name or a range A:B.")


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ArgumentTypeError(f'expected a number from 0 up, not "{text}"')
    return number
