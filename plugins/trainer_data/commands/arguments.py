"""The commands and their arguments. The work is done in sibling modules."""

import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import (
    Command,
    ConfigError,
    ConfigFormat,
    DataError,
    PredictionFormat,
    Registry,
    lazy_module,
    write_atomically,
)
from trainer_data.commands.pretraining import Pretraining

if TYPE_CHECKING:
    from trainer_data.commands import drafts, rendering
    from trainer_data.commands.predicting import masks, tables
else:
    masks = lazy_module("trainer_data.commands.predicting.masks")
    tables = lazy_module("trainer_data.commands.predicting.tables")
    drafts = lazy_module("trainer_data.commands.drafts")
    rendering = lazy_module("trainer_data.commands.rendering")


class Predict(Command):
    """Run a model on a file or a folder, and write its predictions."""

    name = "predict"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "input",
            metavar="INPUT",
            type=Path,
            help="a table, arrays, one sample's file, or a folder",
        )
        parser.add_argument(
            "--output",
            metavar="FILE",
            type=Path,
            required=True,
            help="a .csv, .npy or .npz file; for masks, a folder or a .png file",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        output: Path = args.output
        are_masks = output.suffix.lower() in ("", ".png") or output.is_dir()
        file_format = None if are_masks else registry.for_file(PredictionFormat, output)()
        if output.exists() and args.input.exists() and output.samefile(args.input):
            raise ConfigError(f"{output} is the input. Choose another --output.")
        model = self.load_model(args, registry)
        if file_format is None:
            count, noun = masks.write_masks(model, args.input, output), "mask"
        else:
            samples = model.data.read_file(args.input, labelled=False)
            predicted, keys = (
                model.predict(samples),
                tables.keys_of(samples, model.blueprint, args.input),
            )
            file_format.write(model, predicted, keys, output)
            count, noun = len(tables.described(model, predicted, keys)), "prediction"
        plural = "" if count == 1 else "s"
        print(f"Wrote {count:,} {noun}{plural} to {output}.", file=sys.stderr)


class Init(Command):
    """Write a first config for a table, time series, a text, or a folder of samples."""

    name = "init"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        parser.add_argument("data", metavar="DATA", type=Path, help="a table, a text or a folder")
        parser.add_argument(
            "--label",
            metavar="COLUMN",
            action="append",
            help="a column to predict; there may be several",
        )
        parser.add_argument(
            "--output", metavar="CONFIG", type=Path, required=True, help="an .ini or .toml file"
        )
        parser.add_argument(
            "--task",
            choices=("classification", "regression"),
            help="by default, text and a few whole numbers are classes",
        )
        parser.add_argument(
            "--forecast",
            metavar="STEPS",
            type=int,
            help="predict that many steps after the end of each time series",
        )
        parser.add_argument(
            "--pretrained",
            metavar="NAME",
            help="for text or images: a model on the Hugging Face hub, or a folder, to start from",
        )
        parser.add_argument(
            "--tuning",
            choices=("frozen", "lora", "full"),
            help="what of that model trains; by default, a text encoder is frozen, a language "
            "model gets lora, and an image model trains in full",
        )
        parser.add_argument(
            "--set",
            metavar="train_set.KEY=VALUE",
            action="append",
            default=[],
            type=_data_key,
            help="a key of the data set, such as encoding, decimal or window",
        )
        parser.add_argument("--force", action="store_true", help="replace CONFIG if it exists")

    def run(self, args: Namespace, registry: Registry) -> None:
        data, output = args.data, args.output
        registry.for_file(ConfigFormat, output)
        if args.tuning and not args.pretrained:
            raise ConfigError("--tuning goes with --pretrained.")
        if output.exists() and not args.force:
            raise ConfigError(f"{output} exists. Choose another --output, or add --force.")
        keys = dict(args.set) | ({} if args.forecast is None else {"forecast": args.forecast})
        model = args.pretrained
        model = str(Path(model).resolve()) if model and Path(model).is_dir() else model
        try:
            pretraining = Pretraining(model, args.tuning)
            found = drafts.drafts_for(
                data, args.label or (), args.task, keys, pretraining, registry
            )
            draft, text = rendering.first_valid(found, output, registry, checks=bool(model))
        except OSError as error:
            raise DataError(f"cannot read {error.filename}: {error.strerror}.") from None
        write_atomically(output, text)
        print(f"Wrote {output}: {draft.summary}.")
        for finding in draft.findings:
            print(finding)
        print(f"Next: trainer train {shlex.quote(str(output))}", file=sys.stderr)


def _data_key(text: str) -> tuple[str, str]:
    target, _, value = (part.strip() for part in text.partition("="))
    section, _, key = target.lower().partition(".")
    if section != "train_set" or key in ("", "type", "path") or not value:
        raise ArgumentTypeError(f'expected train_set.KEY=VALUE, not "{text}"')
    return key, value
