"""`type = text`: an input of token ids, in their order."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import model_validator

from trainer.api import (
    ColumnType,
    ConfigError,
    Context,
    Field,
    Graph,
    GraphRealizer,
    InputLayer,
    Node,
    PureLayer,
    ReadsColumn,
    Specs,
    TensorSpec,
    lazy_module,
    require_extra,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from trainer_text import fetching, tokenizing
else:
    fetching = lazy_module("trainer_text.fetching")
    tokenizing = lazy_module("trainer_text.tokenizing")

SUFFIXES = (".txt", ".text", ".md")
TOKENIZER_FILE = "tokenizer.json"
#: Each byte is a token, and so is the padding.
VocabularySize = Annotated[int, Field(ge=257, le=10**6)]


def are_varied(cells: Sequence[str]) -> bool:
    """Whether they are too many to be categories. Long texts recur if several people rate each."""
    distinct = set(cells)
    are_long = len(distinct) >= 30 and sum(map(len, distinct)) >= 50 * len(distinct)
    return are_long or 2 * len(distinct) > len(cells)


class Tokens(ColumnType):
    """What a `text` section reads its column with. `stored` is a tokenizer that is not trained."""

    name = "text"
    reads = "documents"
    suffixes = SUFFIXES

    length: int
    vocabulary_size: int
    lowercase: bool
    stored: str | None = Field(repr=False)
    pad_id: int

    def recognizes(self, name: str, cells: Sequence[str]) -> bool:
        has_words = 2 * sum(" " in cell for cell in cells) > len(cells)
        return has_words and are_varied(cells)

    def fit(self, values: NDArray[Any]) -> Any:
        require_extra("text", "tokenizers")
        if self.stored:
            return None
        texts = values.tolist()
        return tokenizing.train_on_bytes(texts, self.vocabulary_size, lowercase=self.lowercase)

    def tokenizer(self, learnt: Any) -> str:
        require_extra("text", "tokenizers")
        return str(learnt or self.stored)

    def encode(self, values: NDArray[Any], learnt: Any) -> NDArray[Any]:
        stored = self.tokenizer(learnt)
        return tokenizing.as_rows(stored, values.tolist(), self.length, self.pad_id)

    def companions(self, learnt: Any) -> Mapping[str, str]:
        stored = self.tokenizer(learnt)
        return {TOKENIZER_FILE: tokenizing.of_length(stored, self.length, self.pad_id).to_str()}


class TextInput(PureLayer, InputLayer):
    """An input of the model: the ids of a text's tokens, as a padded `1:1:length`.

    It reads a table's column, a folder or a `corpus`, and needs the `text` extra.
    """

    name = "text"
    gives_way = True
    input_count = (0, 0)

    length: int = Field(128, ge=4, le=2**20, description="The tokens that a text is cut to.")
    column: str | None = Field(None, description="By default, the one that holds text.")
    tokenizer: str | None = Field(
        None,
        description="A model on the hub, its folder, or a `tokenizer.json`. By default, that of a "
        "`pretrained` section that reads this one. Without any, one is trained on the text.",
    )
    vocabulary_size: VocabularySize = Field(8000, description="The most tokens of a trained one.")
    lowercase: bool = Field(False, description="Whether a trained one ignores letter case.")
    fetched: Any = Field(None, exclude=True, description="Set for `tokenizer`: what it names.")

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        for key in {"vocabulary_size", "lowercase"} & self.model_fields_set:
            if self.tokenizer:
                raise ValueError(
                    f'{key} is for a tokenizer that is trained, not "{self.tokenizer}"'
                )
        if self.fetched is not None and not isinstance(self.fetched, Fetched):
            raise ValueError("fetched is set by the key tokenizer")
        return self

    @property
    def takes_any_strides(self) -> bool:
        return True

    def sample_shape(self) -> tuple[int, ...]:
        return (self.length,)

    def sample_dtype(self) -> str:
        return "int64"

    def sample_padding(self) -> int:
        return int(self.fetched.pad_id) if self.fetched else 0

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([1, 1, self.length], "int64")]

    def declared_traits(self, inputs: Specs) -> Iterable[object]:
        tokens = Tokens(
            length=self.length,
            vocabulary_size=self.vocabulary_size,
            lowercase=self.lowercase,
            stored=self.fetched and self.fetched.stored,
            pad_id=self.sample_padding(),
        )
        return [ReadsColumn(tokens, self.column)]

    def forward(self, x: Tensor) -> Tensor:
        return x

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 0


@dataclass(frozen=True, repr=False)
class Fetched:
    """A tokenizer's JSON, which is too long to be shown as a key's value."""

    stored: str
    pad_id: int

    def __repr__(self) -> str:
        return "true"


class FindTokenizers(GraphRealizer):
    """Gives each `text` section the tokenizer that it names, or that of the model that reads it."""

    name = "find_tokenizers"
    stage = "assemble"
    gives_way = internal = True
    after = ("previous_input",)

    def realize(self, graph: Graph, context: Context) -> Graph:
        if context.layer_class(TextInput.name) is not TextInput:
            return graph
        return graph.with_nodes(_with_tokenizer(node, graph, context) for node in graph)


def _with_tokenizer(node: Node, graph: Graph, context: Context) -> Node:
    if node.type != TextInput.name or "fetched" in node.properties:
        return node
    models = [n for n in graph.readers(node.name) if n.type == "pretrained"]
    named = [(node, "tokenizer"), *((model, "model") for model in models)]
    named = [(owner, key) for owner, key in named if key in owner.properties]
    if not named:
        return node
    (owner, key), names = named[0], [str(owner.properties[key]) for owner, key in named]
    if owner is not node and len(set(names)) > 1:
        message = "models with different tokenizers read it. Give each a text section of its own."
        raise ConfigError(message, origin=node.origin)
    path = owner.origin.locate(key).folder / names[0]

    def fetch() -> str:
        require_extra("text", "tokenizers")
        return fetching.fetch_tokenizer(str(path) if path.exists() else names[0])

    try:
        stored = context.keep(f"{names[0]}/{TOKENIZER_FILE}", fetch)
    except ConfigError as error:
        raise ConfigError(error.problems[0].message, key, owner.origin) from None
    fetched = Fetched(stored, json.loads(stored)["padding"]["pad_id"])
    return node.with_properties(tokenizer=names[0], fetched=fetched)
