"""The data set `corpus`, the check that a model suits it, and `trainer generate`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trainer.api import (
    Blueprint,
    Callback,
    Command,
    ConfigError,
    DataRequest,
    DataSet,
    Diagnostics,
    Extension,
    Field,
    Registry,
    Run,
    Samples,
    TableColumn,
    lazy_module,
)
from trainer_text.language.ports import STORED, tokens_of
from trainer_text.sequence import SUFFIXES

if TYPE_CHECKING:
    from trainer_text.language import sampling, windows
else:
    sampling = lazy_module("trainer_text.language.sampling")
    windows = lazy_module("trainer_text.language.windows")


class Corpus(DataSet):
    """Plain text for a language model, cut into windows whose labels are the next tokens.

    `validation_split` holds back the end of the text.
    """

    name = "corpus"
    gives_way = learns = True

    path: Path = Field(description="A file, or a folder of `.txt`, `.text` and `.md` files.")
    encoding: str = Field("utf-8", description="The text encoding, such as `cp1252` or `utf-16`.")

    def read(self, request: DataRequest) -> Samples:
        if self.held_fold():
            raise ConfigError("a corpus has no folds. Its validation_split holds back its end.")
        text = windows.read_text(self.path, self.encoding, SUFFIXES)
        return windows.samples(text, self.validation_split, request)

    def table_columns(self, request: DataRequest) -> Sequence[TableColumn]:
        (port,), tokens = request.inputs, tokens_of(request.blueprint)
        files = tokens.companions((request.fitted or {}).get(STORED)) if request.fitted else {}
        return [TableColumn(tokens.name, port.name, range(tokens.length), None, companions=files)]

    @classmethod
    def reads(cls, path: Path) -> bool:
        return path.is_dir()


class CheckCorpus(Extension):
    """Refuses a `corpus` for a model that does not predict each next token from the earlier."""

    name = "check_corpus"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        for name, data_set in blueprint.settings.data_sets.items():
            if not isinstance(data_set, Corpus):
                continue
            origin = blueprint.config.section(name).origin
            for key in {"scale", "standardize"} & data_set.model_fields_set:
                diagnostics.error(f"a corpus takes no {key}.", origin, key)
            try:
                tokens_of(blueprint)
            except ConfigError as error:
                diagnostics.error(str(error), origin, "type")
            for port in (port for port in blueprint.inputs if port.reads and port.reads.column):
                source = blueprint.graph[port.ref.node].origin
                diagnostics.error("a corpus has no columns.", source, "column")

    def callbacks(self) -> Sequence[Callback]:
        return [RefusePeeking()]


class RefusePeeking(Callback):
    name = "refuse_peeking"

    def on_start(self, run: Run) -> None:
        is_corpus = isinstance(run.model.blueprint.settings.data_sets.get("train_set"), Corpus)
        # With shards, this process could not predict alone.
        if is_corpus and not run.model.layers.shards and sampling.looks_ahead(run.model):
            raise ConfigError(
                "the model sees the tokens that it is to predict, so it would learn to copy them. "
                "Attention needs causal = true, a convolution padding = causal, and a recurrent "
                "layer must not be bidirectional."
            )


class Generate(Command):
    """Continue a text with a language model."""

    name = "generate"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "--prompt", metavar="TEXT", default="", help="the start; of a long one, the end counts"
        )
        parser.add_argument("--tokens", metavar="N", type=int, default=100, help="how many to add")
        parser.add_argument(
            "--temperature",
            metavar="T",
            type=float,
            default=0.8,
            help="0 always takes the likeliest token; 1 samples as the model predicts",
        )
        parser.add_argument(
            "--top-p",
            metavar="SHARE",
            type=float,
            default=0.95,
            help="sample from the likeliest tokens that together have this probability",
        )
        parser.add_argument("--seed", metavar="N", type=int, help="gives the same text each time")

    def run(self, args: Namespace, registry: Registry) -> None:
        if not (args.tokens >= 0 and 0 <= args.temperature < 1000 and 0 < args.top_p <= 1):
            raise ConfigError("--tokens and --temperature start at 0, and --top-p is a share.")
        if args.seed is not None and args.seed < 0:
            raise ConfigError("--seed starts at 0.")
        sampler = sampling.Sampler(self.load_model(args, registry), args.temperature, args.top_p)
        pieces = sampler.continuing(args.prompt, args.tokens, args.seed)
        print(args.prompt, end="", flush=True)
        for piece in pieces:
            print(piece, end="", flush=True)
        print()
