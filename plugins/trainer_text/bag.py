"""The column type `text`: a section of `type = columns` takes it as a bag of words."""

from __future__ import annotations

import re
import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trainer.api import (
    ColumnType,
    Count,
    Field,
    Footprint,
    Node,
    PureLayer,
    Specs,
    Starter,
    StarterJob,
    TensorSpec,
    WeightShapes,
    lazy_module,
    require_extra,
)
from trainer_text.sequence import SUFFIXES, TOKENIZER_FILE, VocabularySize, are_varied

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import nn

    from trainer_text import bag_statistics, bag_torch, starters, tokenizing
else:
    bag_statistics = lazy_module("trainer_text.bag_statistics")
    bag_torch = lazy_module("trainer_text.bag_torch")
    starters = lazy_module("trainer_text.starters")
    tokenizing = lazy_module("trainer_text.tokenizing")

#: Scripts without spaces have about a word for every two characters: Thai, kana and Han.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|(?<![^\s])\W*[^\W\d_]+")
_FEWEST_WORDS = 4


class Text(ColumnType):
    """Free text. Its words and their pieces are weighted by TF-IDF, and their vectors summed.

    It needs the `text` extra.
    """

    name = "text"
    gives_way = True
    reads = "documents"
    suffixes = SUFFIXES

    vocabulary_size: VocabularySize = Field(30_000, description="The most tokens that it learns.")
    length: Count | None = Field(
        None,
        description="The tokens of a text that count. By default twice as many as the longest "
        "training text has, and at most 2,048.",
    )
    width: Count = Field(32, description="The length of a text's vector.")

    def recognizes(self, name: str, cells: Sequence[str]) -> bool:
        if len(cells) < 2 or not are_varied(cells):
            return False
        return statistics.mean(len(_WORD.findall(cell[:500])) for cell in cells) >= _FEWEST_WORDS

    def fit(self, values: NDArray[Any]) -> Any:
        require_extra("text", "tokenizers")
        return bag_statistics.learn(values.tolist(), self.vocabulary_size, self.length)

    def encode(self, values: NDArray[Any], learnt: Any) -> NDArray[Any]:
        require_extra("text", "tokenizers")
        return tokenizing.as_rows(learnt["tokenizer"], values.tolist(), learnt["length"], 0)

    def embed(self, node: Node, learnt: Sequence[Any]) -> Sequence[Node]:
        columns = [{key: each[key] for key in ("length", "rarity", "pieces")} for each in learnt]
        return [node.derive("words", EmbedWords.name, [node], columns=columns, width=self.width)]

    def companions(self, learnt: Any) -> Mapping[str, str]:
        tokenizer = tokenizing.of_length(learnt["tokenizer"], learnt["length"], 0)
        return {TOKENIZER_FILE: tokenizer.to_str()}

    def starter(self, job: StarterJob) -> Starter:
        require_extra("text", "tokenizers")
        return starters.for_job(job)


class EmbedWords(PureLayer):
    """For each of the columns that lie side by side, the TF-IDF sum of its tokens' vectors."""

    name = "embed_words"
    gives_way = internal = True

    columns: Any = Field(exclude=True, description="For each: its length, rarities and pieces.")
    width: Count = Field(description="The length of each vector.")

    @property
    def takes_any_strides(self) -> bool:
        return True

    def output_specs(self, inputs: Specs) -> Sequence[TensorSpec]:
        return [TensorSpec([*inputs[0].shape[:-1], len(self.columns) * self.width])]

    def weight_shapes(self, inputs: Specs) -> WeightShapes:
        # With a first axis of 1, it is no matrix to `muon` or `lora`.
        sizes = (len(column["rarity"]) for column in self.columns)
        return {f"{place}.weight": (1, size, self.width) for place, size in enumerate(sizes)}

    def build(self, inputs: Specs) -> nn.Module:
        return bag_torch.Bags(self.columns, self.width)

    def flops(self, inputs: Specs, outputs: Specs) -> int:
        return 2 * inputs[0].size * self.width

    def footprint(self, inputs: Specs, outputs: Specs) -> Footprint:
        counts = max(len(column["rarity"]) for column in self.columns)
        return Footprint(keeps_outputs=False, keeps=16 * inputs[0].size, scratch=counts)
